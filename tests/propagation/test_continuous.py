"""Belief propagation on Gaussian and hybrid networks."""

import _thread
import dataclasses
import threading

import numpy as np
import pytest
from scipy import stats

import bayesweave as bw
import reference
from exact.networks import binary
from support import to_evidence, to_network
from temporal.models import evidence_of, jumps_among_outliers

from .flooding import loopy_gaussian
from .polytrees import random_polytree, switching_walk, worst_error


def assert_exact(post, model, evidence):
    truth = reference.posterior(model, evidence)
    assert post.exact
    for node in model.nodes:
        if isinstance(node, reference.Discrete):
            np.testing.assert_allclose(post[node.name].probs, truth.probs(node.name), atol=1e-9)
            continue
        spread = post[node.name].cov() if node.vector else post[node.name].var()
        np.testing.assert_allclose(post[node.name].mean(), truth.mean(node.name), atol=1e-8)
        np.testing.assert_allclose(np.ravel(spread), truth.cov(node.name).ravel(), atol=1e-8)
    assert post.log_evidence == pytest.approx(truth.log_evidence, abs=1e-8)


@pytest.mark.parametrize("deterministic", [0, 0.4])
def test_gaussian_polytrees_are_exact(deterministic):
    for seed in range(40):
        model = random_polytree(seed, 10, switches=0, vectors=True, deterministic=deterministic)
        evidence = reference.random_evidence(model, seed, seed % 5, soft=True)
        post = bw.BeliefPropagation(to_network(model), damping=0.5).query(None, evidence)
        assert_exact(post, model, evidence)


@pytest.mark.parametrize("deterministic", [0, 0.3])
def test_hybrid_polytrees_are_exact_with_enough_components(deterministic):
    for seed in range(30):
        model = random_polytree(seed, 6, vectors=seed % 2 == 1, deterministic=deterministic)
        evidence = reference.random_evidence(model, seed, seed % 4, soft=True)
        engine = bw.BeliefPropagation(to_network(model), components=64)
        assert_exact(engine.query(None, to_evidence(evidence)), model, evidence)


def test_more_components_are_more_accurate():
    errors = {1: [], 2: [], 8: []}
    for seed in range(30):
        model = random_polytree(seed, 12, vectors=seed % 2 == 1)
        net = to_network(model)
        evidence = reference.random_evidence(model, seed, 3, among=model.names[-6:])
        truth = bw.VariableElimination(net).query(None, evidence)
        for components, own in errors.items():
            post = bw.BeliefPropagation(net, components=components).query(None, evidence)
            own.append(worst_error(post, truth))
            assert own[-1] < 1e-9 or not post.exact
    assert np.mean(errors[1]) > 3 * np.mean(errors[2]) > 9 * np.mean(errors[8])
    assert max(errors[8]) < 0.02


def test_collapsing_keeps_the_moments_of_a_prior():
    post = bw.BeliefPropagation(switching_walk(), components=1).query("X30")
    assert not post.exact
    assert post["X30"].mean() == pytest.approx(9)
    assert post["X30"].var() == pytest.approx(1 + 30 * (0.475 + 0.21))


def test_a_billion_components():
    post = bw.BeliefPropagation(switching_walk()).query(None, {"Y": 20})
    assert not post.exact
    for step in range(1, 31):
        assert post[f"S{step}"].prob(1) == pytest.approx(0.408606147613, abs=1e-4)
    jumps = np.arange(31)
    density = stats.norm.pdf(20, jumps, np.sqrt(9.5 + 0.75 * jumps)) @ stats.binom.pmf(
        jumps, 30, 0.3
    )
    assert post.log_evidence == pytest.approx(np.log(density), abs=1e-4)


@pytest.mark.parametrize("damping", [None, 0.5])
def test_gaussian_loops_have_exact_means(damping):
    with_loops = 0
    for seed in range(25):
        model = reference.random_gaussian(seed, 9, vectors=True)
        evidence = reference.random_evidence(model, seed, 3, soft=True, among=model.names[4:])
        post = bw.BeliefPropagation(to_network(model), damping=damping).query(None, evidence)
        truth = reference.posterior(model, evidence)
        for name in model.names:
            np.testing.assert_allclose(post[name].mean(), truth.mean(name), atol=1e-6)
        with_loops += post.convergence.iterations > 0
    assert with_loops > 15


def test_gaussian_loops_reach_the_textbook_variances():
    for seed in range(10):
        model = reference.random_gaussian(seed, 9)
        evidence = reference.random_evidence(model, seed, 3, among=model.names[5:])
        post = bw.BeliefPropagation(to_network(model)).query(None, evidence)
        for name, variance in loopy_gaussian(model, evidence).items():
            assert post[name].var() == pytest.approx(variance, rel=1e-6)


def test_hybrid_loops_are_near_and_one_cluster_is_exact():
    errors = []
    for seed in range(20):
        model = reference.random_hybrid(seed, 4, 6, max_parents=2)
        net = to_network(model)
        evidence = reference.random_evidence(model, seed, 3, among=model.names[-6:])
        truth = bw.BeliefPropagation(net, largest_cluster=1e6).query(None, evidence)
        assert_exact(truth, model, evidence)
        for size in (None, 2):
            post = bw.BeliefPropagation(net, largest_cluster=size).query(None, evidence)
            errors.append(worst_error(post, truth, spreads=False))
    assert np.median(errors) < 0.15


def test_a_likelihood_that_widens_the_posterior():
    """Its two modes merge into a Gaussian wider than the prior: the quotient is improper."""
    model = reference.Model(
        [
            reference.Discrete("S", [0, 1], np.array([0.3, 0.7])),
            reference.normal("X", 0, 1),
            reference.normal("Y", [-3, 3], [0.1, 0.1], {"X": [1, 1]}, ["S"]),
        ]
    )
    truth = reference.posterior(model, {"Y": 0.0})
    assert truth.var("X") > 5
    post = bw.BeliefPropagation(to_network(model), components=1).query(None, {"Y": 0})
    assert not post.exact
    assert post["X"].mean() == pytest.approx(truth.mean("X"))
    assert 0.5 < post["X"].var() <= 1
    assert post.log_evidence == pytest.approx(truth.log_evidence)
    assert_exact(bw.BeliefPropagation(to_network(model)).query(None, {"Y": 0}), model, {"Y": 0.0})


def test_a_rare_component_that_the_evidence_picks_survives():
    net, x = bw.Network(), 0
    for step in range(12):
        jump = binary(net, f"S{step}", 1e-9)
        x = net.add(
            f"X{step}", bw.case(jump, {0: bw.Normal(x, sd=0.1), 1: bw.Normal(x + 50, sd=1)})
        )
    net.add("Y", bw.Normal(x, sd=0.1))
    post = bw.BeliefPropagation(net, components=2).query(None, {"Y": 50})
    assert worst_error(post, bw.VariableElimination(net).query(None, {"Y": 50})) < 0.01


def sums():
    net = bw.Network()
    x, w = net.add("X", bw.Normal(0, var=1)), net.add("W", bw.Normal(0, var=4))
    net.add("S", x + w)
    net.add("T", 2 * x + 2 * w)
    net.add("U", 3 * net["S"])
    return net


@pytest.mark.parametrize("evidence", [{"S": 3}, {"S": 3, "U": 9}])
def test_an_exact_sum(evidence):
    post = bw.BeliefPropagation(sums()).query("X", evidence)
    assert post.exact
    assert (post["X"].mean(), post["X"].var()) == pytest.approx((0.6, 0.8))
    assert post.log_evidence == pytest.approx(-2.62365748942)


def test_redundant_sums_raise_or_are_right():
    engine = bw.BeliefPropagation(sums(), max_iterations=200)
    for evidence in ({"S": 3, "U": 9.001}, {"S": 3, "T": 7}):
        with pytest.raises(bw.ImpossibleEvidence):
            engine.query("X", evidence)
    # Round this loop the variance shrinks for ever.
    with pytest.raises(bw.ConvergenceError):
        engine.query("X", {"S": 3, "T": 6})


@pytest.mark.parametrize(
    ("mean", "prior", "noise", "seen", "expected"),
    [(1e9, 1e-6, 1e-6, 1e9 + 2**-9, (1e9 + 2**-10, 5e-7)), (0, 1e12, 1e-12, 1, (1, 1e-12))],
)
def test_extreme_units(mean, prior, noise, seen, expected):
    net = bw.Network()
    net.add("Y", bw.Normal(net.add("X", bw.Normal(mean, var=prior)), var=noise))
    post = bw.BeliefPropagation(net).query("X", {"Y": seen})
    assert (post["X"].mean(), post["X"].var()) == pytest.approx(expected, rel=1e-15, abs=0)
    assert post.log_evidence == pytest.approx(stats.norm.logpdf(seen, mean, (prior + noise) ** 0.5))


def test_units_do_not_change_a_collapsed_answer():
    model = random_polytree(3, 12)
    evidence = reference.random_evidence(model, 3, 3, among=model.names[-6:])
    answers = []
    for unit in (1, 2.0**-60, 2.0**60):
        nodes = [
            dataclasses.replace(node, intercept=node.intercept * unit, cov=node.cov * unit**2)
            if isinstance(node, reference.Gaussian)
            else node
            for node in model.nodes
        ]
        engine = bw.BeliefPropagation(to_network(reference.Model(nodes)), components=2)
        post = engine.query(None, {name: value * unit for name, value in evidence.items()})
        answers.append(post.means() / unit)
    np.testing.assert_allclose(answers[1:], [answers[0]] * 2, atol=1e-7)


def test_long_chains_and_wide_sums():
    net = bw.Network()
    x = net.add("X0", bw.Normal(0, var=1))
    for step in range(1, 5000):
        x = net.add(f"X{step}", bw.Normal(0.5 * x, var=0.75))
    terms = [net.add(f"U{at}", bw.Normal(0, var=1)) for at in range(999)]
    net.add("Y", sum(terms, x))
    post = bw.BeliefPropagation(net).query(["X0", "X4999", "U7"], {"Y": 100})
    np.testing.assert_allclose(post.means(), [0, 0.1, 0.1], atol=1e-12)
    np.testing.assert_allclose(post.variances(), [1, 0.999, 0.999])
    assert post.log_evidence == pytest.approx(stats.norm.logpdf(100, 0, 1000**0.5))


def switched(chance, off, on):
    net = bw.Network()
    net.add("X", bw.case(binary(net, "M", chance), {0: off, 1: on}))
    return net


def test_a_marginal_is_a_mixture():
    net = switched(0.1, bw.Normal(0, var=1), bw.Normal(2, var=4))
    net.add("Y", bw.Normal(net["X"], var=1))
    post = bw.BeliefPropagation(net).query(None, {"Y": 3})
    assert post["M"].prob(1) == pytest.approx(0.3762795)
    assert post.log_evidence == pytest.approx(-3.1488196)
    parts = [(part.mean(), part.var()) for part in post["X"].components]
    np.testing.assert_allclose(parts, [(1.5, 0.5), (2.8, 0.8)])
    assert (post["Y"].mean(), post["Y"].var()) == (3, 0)


def test_a_point_mass_outranks_a_density():
    engine = bw.BeliefPropagation(switched(0.3, bw.Normal(0, var=0), bw.Normal(0, var=1)))
    assert engine.query("M", {"X": 0})["M"].prob(1) == 0
    assert engine.query("M", {"X": 0}).log_evidence == pytest.approx(np.log(0.7))
    assert engine.query("M", {"X": 1e-9})["M"].prob(1) == 1


def test_a_value_between_collapsed_point_masses_is_impossible():
    net = switched(0.3, bw.Normal(0, var=0), bw.Normal(1, var=0))
    net.add("Y", 2 * net["X"])
    with pytest.raises(bw.ImpossibleEvidence):
        bw.BeliefPropagation(net, components=1).query("M", {"Y": 1})


def test_densities_far_below_the_smallest_double():
    net = switched(0.3, bw.Normal(0, var=1), bw.Normal(0.02, var=1))
    post = bw.BeliefPropagation(net).query("M", {"X": 50})
    assert post["M"].prob(1) == pytest.approx(0.538051816191, rel=1e-11)
    assert post.log_evidence == pytest.approx(-1250.50331093, abs=1e-8)


def test_other_kinds_are_refused_only_where_they_matter():
    net = switched(0.3, bw.Normal(0, var=1), bw.Normal(1, var=1))
    net.add("square", net["X"] ** 2)
    engine = bw.BeliefPropagation(net)
    with pytest.raises(bw.ModelError, match=r"'square'.*sampler"):
        engine.query()
    with pytest.raises(bw.ModelError, match=r"'X'.*interval"):
        engine.query("M", {"X": bw.Interval(0, 1)})
    assert engine.query("X")["X"].mean() == pytest.approx(0.3)


def test_joint_of_a_switch_and_a_value_in_a_loop():
    net = switched(0.3, bw.Normal(0, var=1), bw.Normal(2, var=1))
    net.add("Y", bw.case(net["M"], {0: bw.Normal(net["X"], var=1), 1: bw.Normal(-net["X"], var=2)}))
    post = bw.BeliefPropagation(net).query(None, {"Y": 1})
    joint = post.joint(["X", "M"])
    assert not post.exact
    np.testing.assert_allclose(joint.table.values, post["M"].probs)
    # Given M there is no loop.
    assert joint.given({"M": 1}).mean() == pytest.approx(1)
    assert joint.given({"M": 0}).var() == pytest.approx(0.5)


def test_a_long_run_stops_on_an_interrupt():
    engine = bw.BeliefPropagation(sums(), tolerance=0, max_iterations=10**6)
    timer = threading.Timer(0.1, _thread.interrupt_main)
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        engine.query("X", {"S": 3, "T": 6})
    assert engine.query("X", {"S": 3})["X"].mean() == pytest.approx(0.6)


@pytest.mark.parametrize("chance", [1e-7, 0.01])
@pytest.mark.parametrize("seed", range(2))
def test_a_merged_likelihood_does_not_magnify_a_wide_component(seed, chance):
    dyn = jumps_among_outliers(chance)
    y = np.random.default_rng(seed).normal(size=40) + 3 * (np.arange(40) >= 20)
    post = bw.BeliefPropagation(dyn.unroll(40)).query(None, evidence_of({"y": y}))
    close = dyn.smooth({"y": y}, components=16)
    gaps = [post[f"x[{time}]"].mean() for time in range(40)] - close.mean("x")
    assert np.max(np.abs(gaps) / close.std("x")) < 0.1
    assert post.log_evidence == pytest.approx(close.log_evidence, abs=0.05)
