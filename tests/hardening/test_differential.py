"""Every static algorithm against the reference, on BAYESWEAVE_MODELS awkward random models."""

import copy
import os

import numpy as np
import pytest

import bayesweave as bw
import reference
from hardening.differential import SAMPLERS, Comparison, Tally
from hardening.hard_models import hard_case
from support import to_network


def test_every_algorithm_agrees_with_the_reference():
    bw.set_threads(1)
    count, tally = int(os.environ.get("BAYESWEAVE_MODELS", "48")), Tally()
    for seed in range(count):
        Comparison(hard_case(seed), tally).run()
    print(tally)
    assert not tally.faults
    for method, outcomes in tally.outcomes.items():
        assert outcomes["answered"] > count / 5, method
    for method in ["net.sample", *SAMPLERS]:
        # Many comparisons together show a bias that no single one does.
        assert np.sqrt(np.mean(np.square(tally.errors[method]))) < 1.1, method


def planted(shift):
    """Faults, by method, when the product is given a first table whose logits are off."""
    tally = Tally()
    for seed in range(0, 48, 4):
        case = hard_case(seed)
        nodes = copy.deepcopy(case.model.nodes)
        nodes[0].table[0] *= np.exp(shift)
        nodes[0].table /= nodes[0].table.sum()
        Comparison(case, tally, to_network(reference.Model(nodes))).run()
    return {method for method, outcomes in tally.outcomes.items() if outcomes["FAULT"]}, tally


@pytest.mark.parametrize(("shift", "missed"), [(1, set()), (1e-5, {"net.sample", *SAMPLERS})])
def test_a_planted_bias_is_found(shift, missed):
    caught, tally = planted(shift)
    assert caught >= set(tally.outcomes) - missed - {"most_probable"}
