"""States of a switch under which the evidence needs narrow or distant continuous values."""

import numpy as np
import pytest
from scipy import special, stats

import bayesweave as bw
import reference
from support import to_network


def assert_agrees(found, truth, names):
    for name in names:
        own, expected = found.summary(name), truth.summary(name)
        key = "probs" if "probs" in own else "mean"
        assert np.all(np.abs(np.subtract(own[key], expected[key])) <= 4.5 * np.array(own["stderr"]))


@pytest.mark.parametrize("seed", range(3))
def test_a_reading_that_is_either_precise_or_vague(seed):
    net = bw.Network()
    x = net.add("x", bw.Laplace(loc=0, scale=1))
    precise = net.add("precise", bw.Categorical([0, 1], [0.5, 0.5]))
    net.add("y", bw.case(precise, {0: bw.Normal(x, sd=10), 1: bw.Normal(x, sd=1e-7)}))
    grid = np.linspace(-20, 20, 4001)
    vague = stats.laplace.pdf(grid) @ stats.norm.pdf(3, grid, 10) / 100
    posterior = net.query("precise", {"y": 3}, seed=seed)
    truth = 1 / (1 + vague / stats.laplace.pdf(3))
    assert abs(posterior["precise"].prob(1) - truth) < 4 * posterior.stderr("precise")[1] < 0.02


def test_a_narrow_component_of_an_observed_mixture():
    net = bw.Network()
    x = net.add("x", bw.Normal(0, sd=1))
    net.add("y", bw.Mixture([0.5, 0.5], [bw.Normal(x, sd=10), bw.Normal(x, sd=1e-6)]))
    truth = np.average([3 / 101, 3], weights=stats.norm.pdf(3, 0, [101**0.5, 1]))
    posterior = net.query("x", {"y": 3}, seed=0)
    assert abs(posterior["x"].mean() - truth) < 4 * posterior.stderr("x")


@pytest.mark.parametrize("seed", [3, 57, 64, 132, 169])
def test_evidence_far_out_in_random_hybrids(seed):
    model = reference.random_hybrid(seed, 5, 8)
    evidence = reference.random_evidence(model, seed, 4 + seed % 3)
    evidence = {k: 4 * v if isinstance(v, float) else v for k, v in evidence.items()}
    net = to_network(model)
    found = bw.ImportanceSampler(net, 30_000, rao_blackwellise=False, seed=seed).query(
        None, evidence
    )
    assert_agrees(found, net.query(None, evidence), set(net.names) - set(evidence))


@pytest.mark.parametrize("seed", range(2))
def test_a_light_case_below_an_exact_source(seed):
    net = bw.Network()
    x = net.add("x", bw.Normal(0, sd=1))
    net.add("first", bw.Normal(x, sd=1))
    precise = net.add("precise", bw.Categorical([0, 1], [0.995, 0.005]))
    reading = bw.case(precise, {0: bw.Normal(x, sd=3), 1: bw.Normal(x, sd=1e-6)})
    net.add("second", bw.Mixture([1], [reading]))
    masses = stats.norm.pdf(1, 0, np.sqrt([9.5, 0.5])) * [0.995, 0.005]
    posterior = net.query("precise", {"first": 0, "second": 1}, seed=seed)
    error = posterior["precise"].prob(1) - masses[1] / masses.sum()
    assert abs(error) < 4 * posterior.stderr("precise")[1] < 0.004


def narrow_case_beside_a_ring(thickness):
    """The ring makes weighting poor, and `precise` narrows three scalars at once."""
    net = bw.Network()
    precise = net.add("precise", bw.Categorical([0, 1], [0.5, 0.5]))
    for at in range(3):
        x = net.add(f"x{at}", bw.Laplace(loc=0, scale=1))
        net.add(f"y{at}", bw.case(precise, {0: bw.Normal(0, sd=2), 1: bw.Normal(x, sd=1e-4)}))
    u, v = (net.add(name, bw.Normal(0, sd=1)) for name in "uv")
    net.add("ring", bw.Normal(u * u + v * v, sd=thickness))
    return net, dict.fromkeys(["y0", "y1", "y2", "ring"], 1.0)


def test_a_sink_that_hides_a_case_gives_way_to_a_less_even_proposal():
    net, evidence = narrow_case_beside_a_ring(0.03)
    posterior = bw.ImportanceSampler(net, 1_000_000, seed=0).query("precise", evidence)
    truth = 1 / (1 + (stats.norm.pdf(1, 0, 2) / stats.laplace.pdf(1)) ** 3)
    assert abs(posterior["precise"].prob(1) - truth) < 4 * posterior.stderr("precise")[1] < 0.2


def test_chains_that_miss_a_case_are_caught_by_weighted_draws():
    net, evidence = narrow_case_beside_a_ring(0.03)
    with pytest.raises(bw.ConvergenceError, match="sampling disagree about 'precise'"):
        net.query("precise", evidence, seed=0, tolerance=0.03)


@pytest.mark.parametrize("sampler", [bw.GibbsSampler, bw.ImportanceSampler, bw.LikelihoodWeighting])
def test_equal_draws_have_an_error_unless_the_variable_is_fixed(sampler):
    net = bw.Network()
    fault = net.add("fault", bw.Categorical([False, True], [0.5, 0.5]))
    net.add("reading", bw.case(fault, {False: bw.Normal(0, sd=1), True: bw.Normal(5, sd=1)}))
    net.add("alarm", bw.Categorical([False, True], [[1, 0], [0, 1]], given=fault))
    net.add("loss", bw.case(fault, {False: bw.Normal(3, sd=0), True: bw.Normal(50, sd=1)}))
    net.add("twice", 2 * net["reading"])
    net.add("excess", bw.maximum(net.add("load", bw.Laplace(loc=0, scale=1)) - 14, 0))
    engine = sampler(net, 4000, seed=0)
    posterior = engine.query(["loss", "twice", "excess"], {"reading": 0})
    error = posterior["loss"].mean() - 3 - 47 * special.expit(-12.5)
    assert abs(error) < 4 * posterior.stderr("loss")
    assert posterior.stderr("loss") < 0.05
    assert posterior["excess"].mean() == 0
    assert np.exp(-14) / 2 < posterior.stderr("excess") < 0.05
    assert posterior.stderr("twice") == 0
    assert engine.query("loss", {"reading": 0, "alarm": False}).stderr("loss") == 0


def test_a_second_root_among_many_scalars():
    net = bw.Network()
    x = net.add("x", bw.Normal(1, sd=1))
    net.add("y", bw.Normal(x * x, sd=0.01))
    others = sum(net.add(f"u{at}", bw.Normal(0, sd=1)) for at in range(100))
    net.add("z", bw.Laplace(loc=others, scale=50))
    grid = np.linspace(-4, 4, 100_001)
    logs = stats.norm.logpdf(grid, 1) + stats.norm.logpdf(4, grid**2, 0.01)
    posterior = bw.ImportanceSampler(net, 50_000, seed=0).query("x", {"y": 4, "z": 0})
    assert abs(posterior["x"].mean() - grid @ special.softmax(logs)) < 4 * posterior.stderr("x")


def test_the_log_evidence_says_where_to_find_it():
    net = bw.Network()
    net.add("target", bw.Normal(0, sd=1))
    net.add("count", bw.Poisson(rate=net.add("rate", bw.Gamma(shape=2, rate=1))))
    with pytest.raises(bw.ModelError, match="log_likelihood"):
        _ = bw.GibbsSampler(net, 4000, seed=0).query("target", {"count": 1}).log_evidence
