"""The reference against published numbers and closed forms, and its samplers against it."""

import math
import re
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import reference
from reference import Discrete, Gaussian, Likelihood, Model, normal, posterior
from reference.published import WASTE_ANSWERS, WASTE_COLUMNS

PAIR = Model(
    [
        Discrete("A", ["a0", "a1"], [0.25, 0.75]),
        Discrete("B", ["b0", "b1"], [[0.9, 0.1], [0.2, 0.8]], ["A"]),
    ]
)


def test_it_never_imports_the_product():
    for path in Path(reference.__file__).parent.glob("*.py"):
        assert not re.search(r"(import|from) (bayesweave|support)", path.read_text())


@pytest.mark.parametrize(WASTE_COLUMNS, WASTE_ANSWERS)
def test_waste(evidence, means, sds, stable, intact, log_evidence):
    post = posterior(reference.waste(), evidence)
    assert_allclose([post.mean(name) for name in ("E", "D", "Mout")], means, atol=1e-9)
    assert_allclose(np.sqrt([post.var(name) for name in ("E", "D", "Mout")]), sds, atol=1e-9)
    assert post.prob("B", "stable") == pytest.approx(stable, abs=1e-10)
    assert post.prob("F", "intact") == pytest.approx(intact, abs=1e-10)
    assert post.log_evidence == pytest.approx(log_evidence, abs=1e-11)


@pytest.mark.parametrize(
    ("seen", "expected", "mass"),
    [
        ("b0", 0.6, 0.375),
        ({"b0", "b1"}, 0.25, 1),
        (Likelihood({"b0": 0.8, "b1": 0.2}), 37 / 85, 0.425),
    ],
)
def test_each_kind_of_discrete_evidence(seen, expected, mass):
    post = posterior(PAIR, {"B": seen})
    assert post.prob("A", "a0") == pytest.approx(expected)
    assert post.log_evidence == pytest.approx(math.log(mass))


def test_joint_axes_follow_the_request():
    assert_allclose(posterior(PAIR).joint(["B", "A"]), [[0.225, 0.15], [0.025, 0.6]])


def test_most_probable_is_the_joint_maximum():
    first = Discrete("A", [0, 1], [0.4, 0.6])
    second = Discrete("B", [0, 1], [[1, 0], [0.28 / 0.6, 0.32 / 0.6]], ["A"])
    assert posterior(Model([first, second])).most_probable() == {"A": 0, "B": 0}
    narrow = normal("X", [5, 1], [0.01, 1], switches=["A"])
    assert posterior(Model([first, narrow])).most_probable() == {"A": 0, "X": 5}


def test_gaussian_chain():
    model = Model([normal("X", 1, 4), normal("Y", 3, 1, {"X": 2}), normal("Z", 0, 0.25, {"Y": -1})])
    mean, cov = posterior(model, {"Z": -7}).moments("X", "Y")
    assert_allclose(mean * 69, [133, 481])
    assert_allclose(cov * 69, [[20, 8], [8, 17]])


def test_partly_missing_vector():
    x = Gaussian("x", [0, 0], np.zeros((2, 0)), [[2, 1], [1, 2]])
    z = Gaussian("z", [0, 0], np.eye(2), np.eye(2), ["x"])
    post = posterior(Model([x, z]), {"z": [3, np.nan]})
    assert_allclose(post.mean("x"), [2, 1])
    assert_allclose(post.cov("x") * 3, [[2, 1], [1, 5]])


def test_redundant_and_contradictory_exact_observations():
    sums = [normal("S", 0, 0, {"X": 1, "W": 1}), normal("T", 0, 0, {"X": 2, "W": 2})]
    model = Model([normal("X", 0, 1), normal("W", 0, 4), *sums])
    for evidence in ({"S": 3}, {"T": 6, "S": 3}):
        post = posterior(model, evidence)
        assert_allclose([post.mean("X"), post.var("X")], [0.6, 0.8])
        assert post.log_evidence == pytest.approx(-2.62365748942)
    with pytest.raises(reference.ImpossibleEvidence):
        posterior(model, {"S": 3, "T": 7})


def test_mixture_components():
    mode = Discrete("M", [0, 1], [0.9, 0.1])
    model = Model([mode, normal("X", [0, 2], [1, 4], switches=["M"]), normal("Y", 0, 1, {"X": 1})])
    post = posterior(model, {"Y": 3})
    parts = [(part.weight, part.mean.item(), part.cov.item()) for part in post.components("X")]
    assert_allclose(parts, [(0.6237205, 1.5, 0.5), (0.3762795, 2.8, 0.8)], atol=1e-7)
    assert post.log_evidence == pytest.approx(-3.1488196)
    assert posterior(model, {"M": 0}).cdf("X", 1) == pytest.approx(0.841344746069)


def test_a_point_mass_outranks_a_density():
    model = Model([Discrete("M", [0, 1], [0.7, 0.3]), normal("X", 0, [0, 1], switches=["M"])])
    assert posterior(model, {"X": 0}).prob("M", 1) == 0
    assert posterior(model, {"X": 0.5}).prob("M", 1) == 1


@pytest.mark.parametrize("seed", range(20))
def test_random_evidence_is_possible(seed):
    model = reference.random_hybrid(seed, zeros=0.5, vectors=True, deterministic=0.5)
    evidence = reference.random_evidence(model, seed, count=5, soft=True)
    assert len(evidence) == 5
    assert math.isfinite(posterior(model, evidence).log_evidence)


def assert_draws_agree(model, draws, post):
    for node in model.discrete:
        error = draws.probs(node.name, len(node.states)) - post.probs(node.name)
        assert np.all(abs(error) < 2 / math.sqrt(draws.ess))
    for node in model.continuous:
        error = draws.mean(node.name) - post.mean(node.name)
        assert np.all(abs(error) < 4 * np.sqrt(post.var(node.name) / draws.ess) + 1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_likelihood_weighting_agrees_with_enumeration(seed):
    model = reference.random_hybrid(seed, 2, 3, vectors=True, zeros=0.2)
    evidence = reference.random_evidence(model, seed, soft=True)
    draws, post = (
        reference.likelihood_weighting(model, evidence, 1000, seed),
        posterior(model, evidence),
    )
    assert_draws_agree(model, draws, post)
    assert draws.log_mean_weight == pytest.approx(post.log_evidence, abs=4 / math.sqrt(draws.ess))


def test_prior_and_rejection_sampling_agree_with_enumeration():
    model = reference.waste()
    assert_draws_agree(model, reference.prior_sample(model, 1000, 0), posterior(model))
    evidence = {"B": Likelihood({"b0": 0.8, "b1": 0.2})}
    draws = reference.rejection_sample(PAIR, evidence, 2000, 0)
    assert_draws_agree(PAIR, draws, posterior(PAIR, evidence))
