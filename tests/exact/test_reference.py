"""Random discrete networks against the NumPy reference."""

import itertools

import numpy as np
import pytest

import bayesweave as bw
import reference
from support import to_evidence, to_network

ENGINES = [bw.VariableElimination, bw.JunctionTree]


def problem(seed):
    """Sizes run from tables of a few entries to cliques of several tiles."""
    rng = np.random.default_rng(seed)
    nodes, states, parents = [(7, 3, 3), (16, 2, 6), (9, 5, 4), (5, 13, 3)][seed % 4]
    model = reference.random_discrete(
        seed, nodes, max_states=states, max_parents=parents, zeros=rng.choice([0, 0.3, 0.8])
    )
    evidence = reference.random_evidence(model, seed, rng.integers(5), soft=True)
    return model, evidence, rng


def some(rng, names, most=3):
    return [str(name) for name in rng.choice(names, rng.integers(1, most + 1), replace=False)]


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(60))
def test_marginals_joints_and_log_evidence(engine, seed):
    model, evidence, rng = problem(seed)
    expected = reference.posterior(model, evidence)
    order = some(rng, model.names, len(model.names)) if seed % 3 == 0 else None
    solver = engine(to_network(model), order=order)
    for targets in (None, some(rng, model.names)):
        post = solver.query(targets, to_evidence(evidence))
        assert post.exact
        assert post.method == engine.__name__
        assert list(post) == (targets or model.names)
        for name in post:
            np.testing.assert_allclose(post[name].probs, expected.probs(name), rtol=1e-10)
        assert post.log_evidence == pytest.approx(expected.log_evidence, abs=1e-10)
    names = some(rng, model.names, 4)
    joint = post.joint(names).values.ravel()
    np.testing.assert_allclose(joint, expected.joint(names).ravel(), rtol=1e-10)


@pytest.mark.parametrize("seed", range(40))
def test_most_probable_values_reach_the_maximum(seed):
    model, evidence, rng = problem(seed)
    expected = reference.posterior(model, evidence)
    solver = bw.JunctionTree(to_network(model))
    for targets in (None, some(rng, model.names, 4)):
        best = solver.most_probable(to_evidence(evidence), targets=targets)
        assert set(best) == set(targets or model.names)
        table = expected.joint(list(best))
        cell = tuple(model[name].states.index(label) for name, label in best.items())
        assert table[cell] == pytest.approx(table.max(), rel=1e-10)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("seed", range(12))
def test_evidence_is_refused_exactly_when_it_is_impossible(engine, seed):
    model = reference.random_discrete(seed, 8, zeros=0.7)
    solver = engine(to_network(model))
    target, *observed = np.random.default_rng(seed).permutation(model.names)[:4].tolist()
    possible = reference.posterior(model).joint(observed) > 0
    labels = itertools.product(*(model[name].states for name in observed))
    for values, allowed in zip(labels, possible.ravel(), strict=True):
        evidence = dict(zip(observed, values, strict=True))
        if allowed:
            assert solver.query(target, evidence)[target].probs.sum() == pytest.approx(1)
        else:
            with pytest.raises(bw.ImpossibleEvidence, match="|".join(observed)):
                solver.query(target, evidence)


@pytest.mark.parametrize("engine", ENGINES)
@pytest.mark.parametrize("scale", [1e-170, 1e170])
@pytest.mark.parametrize("seed", range(8))
def test_likelihoods_beyond_the_range_of_doubles(engine, scale, seed):
    model, _, rng = problem(seed)
    weights = {
        node.name: {state: rng.uniform(0.1, 1) for state in node.states} for node in model.nodes
    }
    expected = reference.posterior(model, {k: reference.Likelihood(v) for k, v in weights.items()})
    evidence = {
        name: bw.Likelihood({state: weight * scale for state, weight in row.items()})
        for name, row in weights.items()
    }
    solver = engine(to_network(model))
    post = solver.query(None, evidence)
    for name in post:
        np.testing.assert_allclose(post[name].probs, expected.probs(name), rtol=1e-10)
    shift = len(weights) * np.log(scale)
    assert post.log_evidence == pytest.approx(expected.log_evidence + shift, abs=1e-9)
    assert solver.most_probable(evidence) == expected.most_probable()
