"""Posteriors in separate parts, of which a proposal that settles on one shows no sign."""

import numpy as np
import pytest
from scipy import special, stats

import bayesweave as bw

GRID = np.linspace(-10, 10, 2_000_001)


def assert_mean(posterior, name, log_density):
    expected = np.average(GRID, weights=special.softmax(log_density))
    assert abs(posterior[name].mean() - expected) < 4 * posterior.stderr(name)


@pytest.mark.parametrize(("mean", "sd", "reading"), [(1, 0.01, 9), (0.3, 0.001, 16)])
def test_both_roots_of_a_measured_square(mean, sd, reading):
    net = bw.Network()
    x = net.add("x", bw.Normal(mean, sd=1))
    net.add("y", bw.Normal(x * x, sd=sd))
    log_density = stats.norm.logpdf(GRID, mean) + stats.norm.logpdf(reading, GRID**2, sd)
    assert_mean(net.query(["x"], {"y": reading}, seed=0), "x", log_density)


def test_a_reading_that_may_be_an_outlier():
    net = bw.Network()
    x = net.add("x", bw.Normal(0, sd=1))
    net.add("y", bw.StudentT(3, loc=x, scale=0.01))
    log_density = stats.norm.logpdf(GRID) + stats.t.logpdf(5, 3, GRID, 0.01)
    assert_mean(net.query(["x"], {"y": 5}, seed=0), "x", log_density)


def test_any_one_loss_can_make_the_total_large():
    net = bw.Network()
    net.add("total", sum(net.add(f"loss{i}", bw.LogNormal(mu=0, sigma=1.5)) for i in range(5)))
    # Asmussen and Kroese's estimator: given the others, the last is the largest, and large enough.
    others = np.random.default_rng(0).lognormal(0, 1.5, (100_000, 4))
    expected = 5 * stats.lognorm.sf(np.maximum(others.max(1), 2000 - others.sum(1)), 1.5).mean()
    found = net.probability({"total": bw.Interval(2000, np.inf)}, seed=1, tolerance=0.03)
    assert abs(found.value - expected) < 4 * found.stderr


def test_a_rare_fault_against_a_rare_value():
    net = bw.Network()
    fault = net.add("fault", bw.Categorical([0, 1], [1 - 1e-9, 1e-9]))
    x = net.add("x", bw.case(fault, {0: bw.Gamma(shape=2, rate=1), 1: bw.Gamma(shape=20, rate=1)}))
    net.add("y", bw.StudentT(30, loc=x, scale=1))
    values = np.linspace(0, 100, 100_001)
    sound, faulty = (stats.gamma.pdf(values, a) @ stats.t.pdf(25, 30, values) for a in (2, 20))
    posterior = net.query(["fault"], {"y": 25}, seed=0, tolerance=0.001)
    assert posterior["fault"].prob(1) == pytest.approx(1 / (1 + 1e9 * sound / faulty), abs=0.005)


def test_a_rare_state_of_a_logit():
    net = bw.Network()
    x = net.add("x", bw.Normal(0, sd=1))
    fault = net.add("fault", bw.Categorical([0, 1], logits=[0, 3 * x - 25]))
    net.add("alarm", bw.Categorical([0, 1], [[1 - 1e-9, 1e-9], [0, 1]], given=[fault]))
    chance = np.average(special.expit(3 * GRID - 25), weights=stats.norm.pdf(GRID))
    posterior = net.query(["fault"], {"alarm": 1}, seed=0)
    assert posterior["fault"].prob(1) == pytest.approx(chance / (chance + 1e-9), abs=0.015)


def test_a_rare_component_of_a_mixture():
    net = bw.Network()
    x = net.add("x", bw.Mixture([1 - 1e-6, 1e-6], [bw.Normal(-5, sd=1), bw.Normal(5, sd=1)]))
    net.add("y", bw.Laplace(loc=x, scale=0.7))
    prior = np.logaddexp(stats.norm.logpdf(GRID, -5), stats.norm.logpdf(GRID, 5) + np.log(1e-6))
    assert_mean(net.query(["x"], {"y": 5}, seed=0), "x", prior + stats.laplace.logpdf(5, GRID, 0.7))


def test_a_value_outside_its_family_is_impossible():
    net = bw.Network()
    x = net.add("x", bw.Normal(0, sd=1))
    net.add("loss", bw.LogNormal(mu=x, sigma=1))
    with pytest.raises(bw.ImpossibleEvidence, match="'loss'"):
        net.query(["x"], {"loss": -1})
    assert net.probability({"loss": bw.Interval(-2, -1)}).value == 0
    rows = net.query_batch({"loss": [1, -1]}, ["x"], seed=0)
    assert rows.log_evidence == pytest.approx([stats.norm.logpdf(0, 0, 2**0.5), -np.inf], abs=0.02)


@pytest.mark.parametrize("terms", [20, 100])
def test_any_one_of_many_heavy_losses_may_be_the_huge_one(terms):
    net = bw.Network()
    net.add("total", sum(net.add(f"x{at}", bw.LogNormal(mu=0, sigma=1.5)) for at in range(terms)))
    # Asmussen and Kroese's estimator, in which the last term is the largest.
    others = np.random.default_rng(0).lognormal(0, 1.5, (20_000, terms - 1))
    needed = np.maximum(others.max(axis=1), 2000 - others.sum(axis=1))
    truth = terms * stats.lognorm.sf(needed, 1.5).mean()
    found = net.probability({"total": bw.Interval(2000, np.inf)}, seed=0, tolerance=0.03, timeout=9)
    assert found.value == pytest.approx(truth, abs=4 * found.stderr)
    assert found.stderr < 0.1 * truth


def test_a_count_is_an_event():
    net = bw.Network()
    net.add("k", bw.Poisson(rate=2))
    assert net.probability({"k": 3}, seed=0).value == pytest.approx(stats.poisson.pmf(3, 2))


@pytest.mark.parametrize("cause", ["component", "logit"])
def test_a_rare_cause_that_dominates_a_mean(cause):
    net = bw.Network()
    parts = [bw.Normal(1, sd=1), bw.Normal(1e12, sd=1)]
    if cause == "component":
        net.add("loss", bw.Mixture([1 - 1e-9, 1e-9], parts))
    else:
        odds = net.add("odds", bw.Uniform(0.5e-9, 1.5e-9))
        fault = net.add("fault", bw.Categorical([0, 1], logits=[0, bw.log(odds)]))
        net.add("loss", bw.case(fault, dict(enumerate(parts))))
    posterior = net.query("loss", seed=0)
    assert abs(posterior["loss"].mean() - 1001) < 4 * posterior.stderr("loss") < 400
