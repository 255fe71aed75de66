"""Nodes that take Metropolis steps, against closed forms and quadrature."""

import numpy as np
import pytest
from scipy import special, stats

import bayesweave as bw
from bayesweave.gibbs import GibbsSampler
from exact.networks import binary
from gibbs.models import assert_chance, assert_within


def ask(net, evidence, targets=None, **options):
    return GibbsSampler(net, **{"n": 32_000, "seed": 0} | options).query(targets, evidence)


def assert_moments(posterior, name, mean, var):
    assert_within(posterior, name, mean, largest_error=0.03 * var**0.5)
    assert posterior[name].var() == pytest.approx(var, rel=0.15, abs=0)


def moments(points, weights):
    points = np.asarray(points)
    mean = np.average(points, weights=weights)
    return mean, np.average((points - mean) ** 2, weights=weights)


FAMILIES = {
    "uniform": (lambda: bw.Uniform(-1, 2), stats.uniform(-1, 3)),
    "lognormal": (lambda: bw.LogNormal(mu=0, sigma=2), stats.lognorm(2)),
    "exponential": (lambda: bw.Exponential(rate=2), stats.expon(scale=0.5)),
    "gamma": (lambda: bw.Gamma(shape=0.2, rate=0.3), stats.gamma(0.2, scale=1 / 0.3)),
    "beta": (lambda: bw.Beta(0.5, 0.7), stats.beta(0.5, 0.7)),
    "student": (lambda: bw.StudentT(1.5, loc=0, scale=1), stats.t(1.5)),
    "laplace": (lambda: bw.Laplace(loc=0, scale=1), stats.laplace()),
    "weibull": (lambda: bw.Weibull(shape=3, scale=2), stats.weibull_min(3, scale=2)),
    "truncated": (lambda: bw.TruncatedNormal(0, sd=1, low=0, high=2), stats.truncnorm(0, 2)),
    "poisson": (lambda: bw.Poisson(rate=3), stats.poisson(3)),
    "binomial": (lambda: bw.Binomial(6, 0.4), stats.binom(6, 0.4)),
}


@pytest.mark.parametrize("blocks", [True, False])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_as_a_hidden_node(family, blocks):
    make, peer = FAMILIES[family]
    net = bw.Network()
    net.add("y", bw.Normal(net.add("x", make()), sd=0.7))
    points = peer.ppf((np.arange(20_000) + 0.5) / 20_000)
    expected = moments(points, stats.norm.pdf(1.5, points, 0.7))
    assert_moments(ask(net, {"y": 1.5}, blocks=blocks), "x", *expected)


@pytest.mark.parametrize("counts", [[4], np.random.default_rng(0).poisson(900, 300).tolist()])
def test_a_gamma_rate_with_poisson_children(counts):
    net = bw.Network()
    rate = net.add("rate", bw.Gamma(shape=2, rate=1))
    evidence = {net.add(f"k{at}", bw.Poisson(rate=rate)): k for at, k in enumerate(counts)}
    expected = stats.gamma(2 + sum(counts), scale=1 / (1 + len(counts)))
    assert_moments(ask(net, evidence, "rate", n=16_000), "rate", *expected.stats())


def test_interval_evidence_in_a_far_tail():
    net = bw.Network()
    net.add("Y", bw.Normal(net.add("X", bw.Normal(0, sd=1)), sd=1))
    posterior = ask(net, {"X": bw.Interval(8, np.inf)})
    assert_moments(posterior, "Y", 8.12136811224, 1.01432488344)
    assert_moments(posterior, "X", 8.12136811224, 0.01432488344)


def test_an_interval_on_a_sum():
    net = bw.Network()
    net.add("S", net.add("X", bw.Normal(0, sd=3)) + net.add("W", bw.Normal(0, sd=4)))
    posterior = ask(net, {"S": bw.Interval(30, np.inf)})
    mean, var = stats.truncnorm(6, np.inf, scale=5).stats()
    assert_moments(posterior, "S", mean, var)
    assert_moments(posterior, "X", 0.36 * mean, 0.36**2 * var + 9 * 0.64)


def test_correlated_coefficients_of_a_logistic_regression():
    rng = np.random.default_rng(0)
    inputs = rng.normal(20, 1, 40)
    outcomes = rng.random(40) < special.expit(inputs - 20)
    net = bw.Network()
    a, b = net.add("a", bw.Normal(0, sd=50)), net.add("b", bw.Normal(0, sd=50))
    for at, x in enumerate(inputs):
        net.add(f"y{at}", bw.Categorical([False, True], logits=[0, a + b * x]))
    middle, slope = np.meshgrid(np.linspace(-3, 3, 200), np.linspace(-2, 5, 200))
    logits = middle[..., None] + slope[..., None] * (inputs - 20)
    weights = special.expit(np.where(outcomes, logits, -logits)).prod(axis=-1)
    weights *= stats.norm.pdf(middle - 20 * slope, 0, 50) * stats.norm.pdf(slope, 0, 50)
    posterior = ask(net, {f"y{at}": bool(y) for at, y in enumerate(outcomes)}, ["a", "b"])
    assert_moments(posterior, "b", *moments(slope, weights))
    assert_moments(posterior, "a", *moments(middle - 20 * slope, weights))


def test_a_funnel_of_group_effects():
    seen, noise = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    net = bw.Network()
    centre, spread = net.add("centre", bw.Normal(0, sd=10)), net.add("spread", bw.Uniform(0, 30))
    for at, sd in enumerate(noise):
        net.add(f"y{at}", bw.Normal(net.add(f"x{at}", bw.Normal(centre, sd=spread)), sd=sd))
    centres, spreads = np.meshgrid(np.linspace(-30, 40, 300), np.arange(0.05, 30, 0.1))
    weights = stats.norm.pdf(seen, centres[..., None], np.hypot(spreads[..., None], noise))
    weights = weights.prod(axis=-1) * stats.norm.pdf(centres, 0, 10)
    posterior = ask(net, {f"y{at}": y for at, y in enumerate(seen)}, n=64_000)
    assert_moments(posterior, "spread", *moments(spreads, weights))
    assert_moments(posterior, "centre", *moments(centres, weights))


@pytest.mark.parametrize("blocks", [True, False])
def test_functions_and_thresholds_follow_their_parents(blocks):
    net = bw.Network()
    mode = binary(net, "mode", 0.3)
    x = net.add("x", bw.case(mode, {0: bw.Normal(0, sd=1), 1: bw.Normal(1, sd=2)}))
    square = net.add("square", x * x)
    binary(net, "alarm", [0.1, 0.8], net.add("high", square > 2))
    net.add("reading", bw.Normal(square, sd=3))
    points = np.arange(-12, 12, 1e-3)
    weights = np.stack([0.7 * stats.norm.pdf(points), 0.3 * stats.norm.pdf(points, 1, 2)])
    weights *= np.where(points**2 > 2, 0.8, 0.1) * stats.norm.pdf(2, points**2, 3)
    weights /= weights.sum()
    posterior = ask(net, {"alarm": 1, "reading": 2}, blocks=blocks)
    assert_chance(posterior, "mode", weights[1].sum())
    assert_chance(posterior, "high", weights[:, points**2 > 2].sum())
    assert_moments(posterior, "x", *moments(points, weights.sum(axis=0)))


def test_point_masses_beside_densities_and_counts():
    net = bw.Network()
    loss = net.add("loss", bw.Mixture([0.6, 0.4], [bw.PointMass(0), bw.Exponential(rate=1)]))
    net.add("report", bw.Normal(loss, sd=1))
    net.add("any", loss > 0)
    net.add(
        "catch", bw.case(binary(net, "fished", 0.5), {0: bw.PointMass(0), 1: bw.Poisson(rate=1)})
    )
    posterior = ask(net, {"report": 1, "catch": 0})
    some = 0.4 * stats.exponnorm.pdf(1, 1)
    assert_chance(posterior, "any", some / (some + 0.6 * stats.norm.pdf(1)))
    assert_chance(posterior, "fished", 1 / (1 + np.e))


def test_an_unknown_number_of_trials():
    net = bw.Network()
    net.add("hits", bw.Binomial(net.add("trials", bw.Poisson(rate=200)), 0.3))
    assert_moments(ask(net, {"hits": 250}), "trials", 250 + 140, 140)


def test_a_vector_with_a_nonlinear_child():
    net = bw.Network()
    x = net.add("x", bw.MultivariateNormal([0, 0, 0], cov=[[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]]))
    net.add("count", bw.Poisson(rate=bw.exp(x[1])))
    points = np.linspace(-6, 6, 2000)
    weights = stats.norm.pdf(points, 1, 0.75**0.5) * stats.poisson.pmf(9, np.exp(points))
    mean, var = moments(points, weights)
    posterior = ask(net, {"x": [2, np.nan, np.nan], "count": 9})
    assert_within(posterior, "x", [2, mean, 0])
    np.testing.assert_allclose(posterior["x"].cov(), np.diag([0, var, 1]), rtol=0.1, atol=0.02)


def test_a_noisy_max_of_fifty_causes():
    net = bw.Network()
    causes = [binary(net, f"c{at}", 0.02) for at in range(50)]
    effects = [[[1, 0], [0.2, 0.8]]] * 50
    net.add("effect", bw.NoisyMax([0, 1], given=causes, effects=effects, leak=[0.99, 0.01]))
    quiet = 0.99 * 0.984**49
    expected = 0.02 * (1 - 0.2 * quiet) / (1 - 0.984 * quiet)
    assert_chance(ask(net, {"effect": 1}, "c7", n=16_000), "c7", expected)


def test_steps_tune_themselves_to_any_scale():
    net = bw.Network()
    net.add("y", bw.Laplace(loc=net.add("x", bw.Normal(0, sd=1e6)), scale=1e-6))
    assert_moments(ask(net, {"y": 1}), "x", 1, 2e-12)


def test_separate_modes_are_weighed():
    net = bw.Network()
    x = net.add("x", bw.Normal(0.3, sd=1))
    net.add("y", bw.Normal(x * x, sd=0.2))
    points = np.linspace(-2, 2, 4000)
    weights = stats.norm.pdf(points, 0.3) * stats.norm.pdf(1, points**2, 0.2)
    assert_moments(ask(net, {"y": 1}, n=64_000), "x", *moments(points, weights))
    net.add("z", bw.Normal(x * x, sd=1e-5))
    assert_moments(ask(net, {"z": 1}), "x", *moments([-1, 1], stats.norm.pdf([-1, 1], 0.3)))


def test_an_exact_observation_of_a_walker_is_refused_by_name():
    net = bw.Network()
    x = net.add("x", bw.Exponential(rate=1))
    net.add("y", bw.case(binary(net, "clean", 0.5), {0: bw.Normal(x, sd=1), 1: 2 * x}))
    with pytest.raises(bw.ModelError, match=r"'y'.*no noise given 'x'"):
        ask(net, {"y": 1})


def test_a_parameter_outside_its_domain_names_the_node():
    net = bw.Network()
    net.add("count", bw.Poisson(rate=net.add("x", bw.Normal(0, sd=1))))
    with pytest.raises(bw.ModelError, match="'count'"):
        ask(net, {"count": 1})


def test_vague_priors_do_not_overflow_at_the_start():
    net = bw.Network()
    net.add("count", bw.Poisson(rate=bw.exp(net.add("x", bw.Normal(0, sd=1000)))))
    precision = net.add("precision", bw.Gamma(shape=0.001, rate=0.001))
    evidence = {net.add(f"y{at}", bw.Normal(0, var=1 / precision)): at - 4 for at in range(9)}
    posterior = ask(net, evidence | {"count": 20})
    assert_moments(posterior, "x", special.digamma(20), special.polygamma(1, 20))
    assert_moments(posterior, "precision", *stats.gamma(4.501, scale=1 / 30.001).stats())
