"""Belief propagation on tables: trees, loops, clusters and refusals."""

import itertools

import numpy as np
import pytest

import bayesweave as bw
import reference
from exact.networks import binary, chain, grid
from support import data_path, to_evidence, to_network

from .flooding import loopy

XOR = [[0, 1], [1, 0]]


def star(chances, children=2000):
    net = bw.Network()
    hub = binary(net, "C", 0.7)
    for child in range(children):
        binary(net, f"E{child}", chances, hub)
    return net


def frustrated():
    net = bw.Network()
    roots = [binary(net, f"R{at}", p) for at, p in enumerate([0.6, 0.55, 0.52, 0.58, 0.65])]
    return net, {
        binary(net, a.name + b.name, [[0.02, 0.98], [0.98, 0.02]], a, b).name: 1
        for a, b in itertools.combinations(roots, 2)
    }


def assert_matches(post, truth, names, tolerance=1e-11):
    for name in names:
        np.testing.assert_allclose(post[name].probs, truth.probs(name), atol=tolerance)
    assert post.log_evidence == pytest.approx(truth.log_evidence, abs=tolerance)


def test_an_answer_that_says_it_is_exact_is():
    labels = []
    for seed in range(150):
        model = reference.random_discrete(seed, 8, max_parents=2, max_states=4, zeros=0.3)
        evidence = reference.random_evidence(model, seed, seed % 5, soft=True)
        post = bw.BeliefPropagation(to_network(model), damping=0.5).query(
            None, to_evidence(evidence)
        )
        labels.append(post.exact)
        if post.exact:
            assert_matches(post, reference.posterior(model, evidence), model.names)
            assert post.convergence == (0, 0, 0, 0, 0)
    assert 30 < sum(labels) < 140


@pytest.mark.parametrize("damping", [None, 0.6])
def test_loops_reach_the_textbook_fixed_point(damping):
    with_loops = 0
    for seed in range(16):
        model = reference.random_discrete(seed, 9, max_states=5)
        evidence = reference.random_evidence(model, seed, 3, soft=True, among=model.names[5:])
        engine = bw.BeliefPropagation(to_network(model), damping=damping, tolerance=1e-12)
        post = engine.query(None, to_evidence(evidence))
        beliefs, log_evidence = loopy(model, evidence)
        for name, belief in beliefs.items():
            np.testing.assert_allclose(post[name].probs, belief, atol=1e-10)
        assert post.log_evidence == pytest.approx(log_evidence, abs=1e-10)
        with_loops += post.convergence.iterations > 0
    assert with_loops > 7


def test_evidence_far_below_the_smallest_double():
    evidence = {f"E{child}": 1 - child % 2 for child in range(2000)} | {"E1999": 1}
    post = bw.BeliefPropagation(star([0.4, 0.6])).query(None, evidence)
    assert post.exact
    assert post["C"].prob(1) == pytest.approx(0.84, rel=1e-11)
    assert post.log_evidence == pytest.approx(-1426.89321209, abs=1e-8)


def test_a_state_that_underflows_and_then_recovers():
    evidence = {f"E{child}": int(child < 1000) for child in range(2000)}
    post = bw.BeliefPropagation(star([0.1, 0.9])).query("C", evidence)
    assert post["C"].prob(1) == pytest.approx(0.7, rel=1e-11)
    assert post.log_evidence == pytest.approx(-2407.94560865, abs=1e-8)


@pytest.mark.parametrize("largest_cluster", [None, 2])
def test_underflow_in_a_loop_is_not_impossible(largest_cluster):
    net = bw.Network()
    a = binary(net, "A", 1e-200)
    binary(net, "C", [[0, 0], [0, 1e-200]], a, binary(net, "B", [0, 1e-200], a))
    post = bw.BeliefPropagation(net, largest_cluster=largest_cluster).query(None, {"C": 1})
    assert post["A"].prob(1) == 1
    assert post.log_evidence == pytest.approx(3 * np.log(1e-200))


def test_rare_cause_and_exclusive_or():
    net = bw.Network()
    binary(net, "E", [5e-13, 5e-4], binary(net, "A", 1e-9))
    binary(net, "Z", XOR, binary(net, "X", 0.3), binary(net, "Y", 0.6))
    post = bw.BeliefPropagation(net).query(None, {"E": 1, "Z": 1})
    assert post["A"].prob(1) == pytest.approx(0.50000000025, rel=1e-12)
    assert post["X"].prob(1) == pytest.approx(2 / 9)


def test_long_chain():
    post = bw.BeliefPropagation(chain(100_000), max_iterations=1).query("X0", {"X99999": 1})
    assert post["X0"].prob(1) == pytest.approx(0.360093951748, abs=1e-10)


def test_one_state_and_likelihoods_of_any_scale():
    net = bw.Network()
    a = binary(net, "A", 0.75)
    only = net.add("one", bw.Categorical(["only"], [[1], [1]], given=[a]))
    binary(net, "B", [[0.1, 0.8]], only, a)
    for scale in (1, 1e-320, 1e308):
        seen = {"B": bw.Likelihood({0: scale, 1: scale / 4}), "one": bw.Likelihood({"only": 0.5})}
        post = bw.BeliefPropagation(net).query(None, seen)
        assert post["A"].prob(0) == pytest.approx(37 / 85)
        assert post["one"].probs.tolist() == [1]
        assert post.log_evidence == pytest.approx(np.log(0.53125 * 0.5) + np.log(scale))


def test_contradiction_away_from_the_target():
    net = bw.Network()
    a = binary(net, "A", 0.5)
    binary(net, "C", [0, 0.5], binary(net, "B", [0, 0.5], a))
    binary(net, "Q", [0.2, 0.7], a)
    engine = bw.BeliefPropagation(net)
    with pytest.raises(bw.ImpossibleEvidence, match=r"'[BC]'"):
        engine.query("Q", {"A": 0, "C": 1})
    assert engine.query("Q", {"A": 1, "C": 1})["Q"].prob(1) == pytest.approx(0.7)


@pytest.mark.parametrize("prior", [0.5, 0.3])
def test_contradiction_that_messages_cannot_see(prior):
    net = bw.Network()
    a = binary(net, "A", prior)
    binary(net, "D", XOR, binary(net, "B", [0, 1], a), binary(net, "C", [0, 1], a))
    with pytest.raises(bw.ImpossibleEvidence):
        bw.BeliefPropagation(net).query("A", {"D": 1})


def test_oscillation_raises_and_damping_ends_it():
    net, evidence = frustrated()
    with pytest.raises(bw.ConvergenceError, match="5000 iterations at damping 0") as caught:
        bw.BeliefPropagation(net, damping=0).query("R0", evidence)
    assert caught.value.result.convergence.residual > 0.1
    assert caught.value.result["R0"].probs.sum() == pytest.approx(1)
    for damping in (None, 0.5, 0.9):
        post = bw.BeliefPropagation(net, damping=damping).query("R0", evidence)
        assert not post.exact
        assert "approximate" in repr(post)
        assert post["R0"].prob(1) == pytest.approx(0.540453532395, abs=0.04)
    post = bw.BeliefPropagation(net, largest_cluster=32).query("R0", evidence)
    assert post.exact
    assert post["R0"].prob(1) == pytest.approx(0.540453532395)


def test_a_grid_too_wide_for_exact_inference():
    net = grid(40)
    assert bw.BeliefPropagation(net).query("39,39")["39,39"].prob(1) == pytest.approx(
        0.5 - 0.2 * _grid_influence(40)
    )
    errors = []
    for size in (None, 64):
        post = bw.BeliefPropagation(net, largest_cluster=size).query("0,0", {"39,39": 1})
        assert not post.exact
        errors.append(abs(post["0,0"].prob(1) - 0.394708463087))
    assert errors[1] < errors[0] < 0.06


def _grid_influence(side):
    """The tables are linear in the parents, so the prior follows from a recursion on means."""
    share = np.ones((side, side))
    for row, column in list(np.ndindex(side, side))[1:]:
        given = [share[at] for at in [(row - 1, column), (row, column - 1)] if min(at) >= 0]
        share[row, column] = 0.98 * np.mean(given)
    return share[-1, -1]


def test_larger_clusters_are_more_accurate():
    errors = dict.fromkeys((None, 16, 64, 10**6), 0.0)
    for seed in range(20):
        model = reference.random_discrete(seed, 40, max_states=2, max_parents=4)
        net = to_network(model)
        evidence = reference.random_evidence(model, seed, 8, among=model.names[30:])
        truth = bw.VariableElimination(net).query(None, evidence)
        for size in errors:
            post = bw.BeliefPropagation(net, largest_cluster=size).query(None, evidence)
            errors[size] += sum(abs(post[name].probs - truth[name].probs).max() for name in truth)
    assert errors[None] > errors[16] > errors[64] > 1e-9 > errors[10**6]


def test_joint_by_the_chain_rule():
    net = bw.Network()
    a = binary(net, "A", 0.3)
    b, c = binary(net, "B", [0.2, 0.7], a), binary(net, "C", [0.1, 0.6], a)
    binary(net, "D", [[0.1, 0.5], [0.6, 0.9]], b, c)
    post = bw.BeliefPropagation(net).query(None, {"D": 1})
    joint = post.joint(["A", "B"]).values
    exact = bw.JunctionTree(net).query(None, {"D": 1}).joint(["A", "B"]).values
    np.testing.assert_allclose(joint.sum(axis=1), post["A"].probs)
    # Given A there is no loop.
    np.testing.assert_allclose(joint[:, 0] / joint[:, 1], exact[:, 0] / exact[:, 1])


@pytest.mark.parametrize(
    "options",
    [
        {"damping": 1},
        {"damping": -0.1},
        {"damping": "some"},
        {"tolerance": np.nan},
        {"max_iterations": 0},
        {"components": 0},
        {"components": 2.5},
        {"largest_cluster": 0},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(bw.ModelError, match=next(iter(options))):
        bw.BeliefPropagation(chain(2), **options)


def test_clusters_settle_what_damping_cannot():
    net = bw.load(data_path("networks", "link.bif.gz"))
    parents = {parent for name in net.names for parent in net.parents(name)}
    draws, sizes = net.sample(12, seed=0), set()
    for row in range(12):
        evidence = {name: draws[name][row] for name in net.names if name not in parents}
        post = bw.BeliefPropagation(net).query(None, evidence)
        assert post.convergence.residual <= 1e-8 and not post.exact
        assert all(post[name].prob(draws[name][row]) > 0 for name in net.names)
        sizes.add(post.convergence.largest_cluster)
    assert 0 in sizes and len(sizes) > 1
