"""Posteriors in separate parts, against quadrature. Small steps leave a light part for good."""

import numpy as np
import pytest
from scipy import special, stats

import bayesweave as bw

GRID = np.linspace(-10, 10, 400_001)
norm = stats.norm


def outlier(net, vague=False):
    net.add("y", bw.StudentT(3, loc=net.add("x", bw.Normal(0, sd=1)), scale=0.01))
    evidence = {"y": 5}
    if vague:
        precision = net.add("precision", bw.Gamma(shape=0.001, rate=0.001))
        evidence |= {net.add(f"z{at}", bw.Normal(0, var=1 / precision)): at for at in range(4)}
    return evidence, norm.logpdf(GRID) + stats.t.logpdf(5, 3, GRID, 0.01)


def square(net, mean=1, reading=9):
    x = net.add("x", bw.Normal(mean, sd=1))
    net.add("y", bw.Normal(x * x, sd=0.01))
    return {"y": reading}, norm.logpdf(GRID, mean) + norm.logpdf(reading, GRID**2, 0.01)


def flagged_outlier(net):
    x = net.add("x", bw.Laplace(loc=0, scale=1))
    faulty = net.add("faulty", bw.Categorical([0, 1], [0.99, 0.01]))
    net.add("y", bw.case(faulty, {0: bw.Normal(x, sd=0.001), 1: bw.Normal(0, sd=10)}))
    chances = 0.99 * norm.pdf(3, GRID, 0.001) + 0.01 * norm.pdf(3, 0, 10)
    return {"y": 3}, stats.laplace.logpdf(GRID) + np.log(chances)


def two_readings(net):
    x = net.add("x", bw.Normal(0, sd=3))
    readings = {"a": (-4, 0.001), "b": (4, 0.01)}
    logs = norm.logpdf(GRID, 0, 3)
    for name, (value, scale) in readings.items():
        net.add(name, bw.StudentT(2, loc=x, scale=scale))
        logs = logs + stats.t.logpdf(value, 2, GRID, scale)
    return {name: value for name, (value, _) in readings.items()}, logs


def mixed_prior(net):
    parts = [bw.Normal(-3, sd=0.01), bw.Normal(4, sd=0.5)]
    net.add("y", bw.Laplace(loc=net.add("x", bw.Mixture([0.5, 0.5], parts)), scale=1))
    prior = np.logaddexp(norm.logpdf(GRID, -3, 0.01), norm.logpdf(GRID, 4, 0.5))
    return {"y": -2}, prior + stats.laplace.logpdf(-2, GRID)


def wave(net):
    x = net.add("x", bw.Normal(0.5, sd=2))
    net.add("y", bw.Normal(bw.sin(x), sd=0.01))
    return {"y": 0.3}, norm.logpdf(GRID, 0.5, 2) + norm.logpdf(0.3, np.sin(GRID), 0.01)


def two_coordinates(net):
    """Only a step of both at once changes the sign of a square."""
    x = net.add("x", bw.Normal(1, sd=1))
    copy = net.add("copy", bw.Normal(x, sd=0.05))
    net.add("y", bw.Normal(copy * copy, sd=0.2))
    weights = norm.pdf(GRID, 1, np.hypot(1, 0.05)) * norm.pdf(6, GRID**2, 0.2)
    return {"y": 6}, 1 + (np.average(GRID, weights=weights) - 1) / (1 + 0.05**2)


CASES = {
    "outlier": outlier,
    "outlier beside a vague prior": lambda net: outlier(net, vague=True),
    "square": square,
    "square with a root far from the prior": lambda net: square(net, 2.5, 1),
    "flagged outlier": flagged_outlier,
    "two readings": two_readings,
    "mixed prior": mixed_prior,
    "wave": wave,
    "two coordinates": two_coordinates,
}


def true_mean(known):
    return np.average(GRID, weights=special.softmax(known)) if np.ndim(known) else known


@pytest.mark.parametrize("case", CASES)
def test_a_light_mode_gets_its_weight(case):
    net = bw.Network()
    evidence, known = CASES[case](net)
    posterior = bw.GibbsSampler(net, seed=0).query("x", evidence)
    assert abs(posterior["x"].mean() - true_mean(known)) < 4 * posterior.stderr("x")
    assert posterior.stderr("x") < 0.05 * posterior["x"].std()


def test_each_of_many_readings_may_be_an_outlier():
    net = bw.Network()
    for at in range(30):
        net.add(f"y{at}", bw.StudentT(3, loc=net.add(f"x{at}", bw.Normal(0, sd=1)), scale=0.01))
    truth = true_mean(norm.logpdf(GRID) + stats.t.logpdf(5, 3, GRID, 0.01))
    targets = [f"x{at}" for at in range(30)]
    posterior = bw.GibbsSampler(net, 32_000, seed=0).query(
        targets, {f"y{at}": 5 for at in range(30)}
    )
    assert posterior.means().mean() == pytest.approx(truth, abs=0.003)
