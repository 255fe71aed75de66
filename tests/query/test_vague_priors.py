"""Models in the style of the BUGS examples, half of whose prior draws of a precision are zero."""

import numpy as np
import pytest
from scipy import special, stats

import bayesweave as bw


def precision(net, name):
    return net.add(name, bw.Gamma(shape=0.001, rate=0.001))


@pytest.fixture(scope="module")
def measurements():
    """With a flat prior on the mean, it is a Student t about the average."""
    values = np.array([104, 98, 101, 110, 95, 99, 103, 107])
    net = bw.Network()
    mean, tau = net.add("mean", bw.Normal(0, var=1e8)), precision(net, "tau")
    seen = {net.add(f"y{at}", bw.Normal(mean, var=1 / tau)): y for at, y in enumerate(values)}
    return net, seen, stats.t(7, values.mean(), stats.sem(values))


def test_every_question_is_answered(measurements):
    net, seen, truth = measurements
    posterior = net.query("mean", seen, seed=0, tolerance=0.01)
    assert posterior.method == net.explain("mean", seen, seed=0).method == "GibbsSampler"
    assert abs(posterior["mean"].mean() - truth.mean()) < 4 * posterior.stderr("mean")
    assert posterior["mean"].std() == pytest.approx(truth.std(), rel=0.04)
    chance = net.probability({"mean": bw.Interval(104, np.inf)}, seen, seed=0)
    assert abs(chance.value - truth.sf(104)) < 4 * chance.stderr
    assert stats.kstest(net.sample(5000, seen, seed=0)["mean"], truth.cdf).pvalue > 0.001


def test_variance_components_far_from_the_start():
    groups = 1500 + np.random.default_rng(0).normal([[-90], [-40], [0], [30], [100]], 30, (5, 3))
    net = bw.Network()
    centre = net.add("centre", bw.Normal(0, var=1e10))
    within, between, seen = precision(net, "within"), precision(net, "between"), {}
    for group, values in enumerate(groups):
        level = net.add(f"level{group}", bw.Normal(centre, var=1 / between))
        for at, value in enumerate(values):
            seen[net.add(f"y{group} {at}", bw.Normal(level, var=1 / within))] = value
    # Even in their logs, with the levels and the centre integrated out.
    inner, outer = np.meshgrid(np.geomspace(1e-5, 0.1, 200), np.geomspace(1e-8, 1e4, 400))
    of_mean = 1 / outer + 1 / (3 * inner)
    logs = 5 * np.log(inner) - inner * 3 * groups.var(axis=1).sum() / 2 - 0.001 * outer
    logs -= 2 * np.log(of_mean) + 5 * groups.mean(axis=1).var() / (2 * of_mean)
    posterior = net.query("within", seen, seed=0, tolerance=0.03)
    truth = np.average(inner, weights=special.softmax(logs))
    assert abs(posterior["within"].mean() - truth) < 4 * posterior.stderr("within")


def test_a_fault_of_the_model_is_still_named():
    net = bw.Network()
    net.add("count", bw.Poisson(rate=net.add("x", bw.Normal(0, sd=1))))
    for ask in net.query, lambda _, *rest, seed: net.sample(10, *rest, seed=seed):
        with pytest.raises(bw.ModelError, match="'count'"):
            ask("x", {"count": 1}, seed=0)
