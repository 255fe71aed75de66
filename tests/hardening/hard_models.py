"""Small random models with everything that is legal and awkward, and evidence for them."""

from dataclasses import dataclass

import numpy as np

import reference
from hybrid.checks import in_other_units


@dataclass
class Case:
    """`units[name]` is the size of one unit of the model before it was rescaled."""

    seed: int
    model: reference.Model
    evidence: dict
    units: dict
    plain: tuple  # the model and the evidence before they were rescaled, and the shifts
    rare: bool  # some table has an entry too small to be drawn
    degenerate: bool  # some covariance is singular


def _make_rare(rng, node):
    table = node.table
    small = (rng.random(table.shape) < 0.3) & (table < table.max(axis=-1, keepdims=True))
    table[small] *= 10.0 ** -rng.choice([6, 12, 100, 300], small.sum())
    table /= table.sum(axis=-1, keepdims=True)


def _vary_noise(rng, node):
    """Each state of the switches gets its own: none, a singular one, a narrow one or a wide one."""
    for state in np.ndindex(node.cov.shape[:-2]):
        # Powers of two keep a product of rank one exactly singular.
        column = rng.choice([-2, -1, 0, 0.5, 1], node.size)
        cov = node.cov[state]
        options = [cov * 0, np.outer(column, column), cov * 1e-4, cov * 100, cov, cov]
        node.cov[state] = options[rng.integers(len(options))]


def hard_case(seed):
    rng = np.random.default_rng([seed, 2])
    discrete, continuous = [(6, 0), (0, 5), (2, 3), (3, 3)][seed % 4]
    model = reference.random_hybrid(
        seed,
        discrete,
        continuous,
        max_states=4 if continuous == 0 else 2 + (discrete == 2),
        zeros=rng.choice([0, 0.3, 0.6]),
        vectors=rng.random() < 0.4,
        deterministic=rng.choice([0, 0, 0.5]),
    )
    if rng.random() < 0.3:
        for node in model.continuous:
            _vary_noise(rng, node)
    evidence = reference.random_evidence(model, seed, rng.integers(5), soft=True)
    if rng.random() < 0.2:  # Values from two draws may contradict each other.
        evidence |= reference.random_evidence(model, seed + 2**32, 2)
    if rare := bool(discrete and rng.random() < 0.25):  # The evidence may now be very unlikely.
        for node in model.discrete:
            _make_rare(rng, node)
    degenerate = any(
        np.any(np.linalg.matrix_rank(node.cov) < node.size) for node in model.continuous
    )
    reach = rng.choice([0, 30, 230])  # up to 1e69 either way, and so 1e138 in a slope
    units = {n.name: 2.0 ** rng.integers(-reach, reach + 1, n.size) for n in model.continuous}
    offset = 0 if degenerate else rng.choice([0, 1000])
    shifts = {name: unit * rng.normal(0, offset, len(unit)) for name, unit in units.items()}
    moved = in_other_units(model, evidence, units, shifts)
    return Case(seed, *moved, units, (model, evidence, shifts), rare, degenerate)
