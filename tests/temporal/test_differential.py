"""Exact filters, and propagation on polytrees, against the reference on random models.

The models have zeros, zero variances and extreme scales. BAYESWEAVE_MODELS sets their count.
"""

import os
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesweave as bw
import reference
from propagation.polytrees import random_polytree
from support import to_evidence, to_network

MODELS = int(os.environ.get("BAYESWEAVE_MODELS", 48))
STEPS = 3
# Discrete nodes, continuous nodes, and whether the latter depend on the step before.
KINDS = {
    "tables": (3, 0, False),
    "emissions": (1, 2, False),
    "kalman": (0, 3, True),
    "switching": (1, 2, True),
}


def random_table(rng, shape):
    table = rng.random(shape) * rng.choice([0, 1e-60, 1], shape, p=[0.2, 0.1, 0.7])
    np.put_along_axis(table, rng.integers(shape[-1], size=(*shape[:-1], 1)), 1, axis=-1)
    return table / table.sum(axis=-1, keepdims=True)


def random_slices(rng, discrete, continuous, carries):
    """The nodes of the first slice and of the later ones."""
    states = {f"d{at}": int(rng.integers(2, 4)) for at in range(discrete)}
    sizes = {f"x{at}": int(rng.choice([1, 1, 2, 3, 6])) for at in range(continuous)}
    singular = rng.choice([0, 0.4])

    def pick(counts, before, is_later, most):
        options = [(name, counts[name]) for name in counts if name < before]
        options += [(f"previous({name})", counts[name]) for name in counts if is_later]
        return dict(
            [options[at] for at in rng.permutation(len(options)) if rng.random() < 0.7][:most]
        )

    def table(name, is_later):
        given = pick(states, name, is_later, 3)
        chances = random_table(rng, (*given.values(), states[name]))
        return reference.Discrete(name, list(range(states[name])), chances, tuple(given))

    def gaussian(name, is_later):
        given, switches = (
            pick(sizes, name, is_later and carries, 3),
            pick(states, name, is_later, 1),
        )
        shape, inputs = (*switches.values(), sizes[name]), sum(given.values())
        root = rng.normal(size=(*shape, sizes[name])) / 4 + np.eye(sizes[name])
        root *= rng.random((*shape[:-1], 1, sizes[name])) >= singular
        weights = rng.normal(size=(*shape, inputs)) * (rng.random((*shape, inputs)) < 0.8)
        return reference.Gaussian(
            name,
            rng.normal(size=shape),
            weights / np.sqrt(inputs + 1),
            root @ np.swapaxes(root, -1, -2),
            tuple(given),
            tuple(switches),
            vector=sizes[name] > 1,
        )

    return [
        [*(table(name, is_later) for name in states), *(gaussian(name, is_later) for name in sizes)]
        for is_later in (False, True)
    ]


def present(name):
    return name.removeprefix("previous(").removesuffix(")")


def random_units(rng, nodes):
    """Half the time, each scalar gets a unit of its own, from 1e-30 to 1e30."""
    reach = rng.choice([0, 30])
    return {n.name: 10 ** rng.uniform(-reach, reach, n.size) for n in nodes if hasattr(n, "size")}


def in_units(node, units):
    if node.name not in units:
        return node
    own = units[node.name]
    inputs = np.concatenate([[], *(units[present(parent)] for parent in node.parents)])
    return replace(
        node,
        intercept=node.intercept * own,
        weights=node.weights * own[:, None] / inputs,
        cov=node.cov * np.outer(own, own),
    )


def unrolled(first, later, steps):
    def at(time, node):
        def timed(*names):
            return tuple(f"{present(name)}[{time - (name != present(name))}]" for name in names)

        switches = {"switches": timed(*node.switches)} if hasattr(node, "switches") else {}
        return replace(node, name=timed(node.name)[0], parents=timed(*node.parents), **switches)

    return reference.Model(at(t, node) for t in range(steps) for node in (later if t else first))


def to_dynamic(first, later):
    def root(node):
        name = f"previous({node.name})"
        if isinstance(node, reference.Discrete):
            return reference.Discrete(name, node.states, np.eye(len(node.states))[0])
        size = node.size
        return reference.Gaussian(name, [0] * size, [[]] * size, np.eye(size), vector=node.vector)

    slices = first, [*map(root, first), *later]
    return bw.DynamicNetwork.from_slices(*(to_network(reference.Model(own)) for own in slices))


def assert_marginal(found, truth, name, unit):
    """`found` is probabilities, or a mean and a covariance."""
    if unit is None:
        assert_allclose(found, truth.probs(name), atol=1e-7, err_msg=name)
        return
    for ours, theirs, scale in zip(
        found, truth.moments(name), [unit, np.outer(unit, unit)], strict=True
    ):
        scaled = theirs / scale
        tolerance = 1e-6 * (1 + np.abs(scaled).max())
        assert_allclose(np.reshape(ours, scale.shape) / scale, scaled, atol=tolerance, err_msg=name)


def check_filters(kind, seed):
    rng = np.random.default_rng([seed, list(KINDS).index(kind)])
    slices = random_slices(rng, *KINDS[kind])
    units = random_units(rng, slices[0])
    slices = [[in_units(node, units) for node in nodes] for nodes in slices]
    dyn, whole = to_dynamic(*slices), unrolled(*slices, STEPS)
    draw = reference.prior_sample(whole, 1, rng).values
    data = {name: np.array([draw[f"{name}[{t}]"][0] for t in range(STEPS)], float) for name in dyn}
    chance = rng.uniform(0.1, 0.7)
    for column in data.values():
        column[rng.random(column.shape) > chance] = np.nan

    def seen(steps):
        cells = {f"{name}[{t}]": data[name][t] for name in dyn for t in range(steps)}
        return {name: cell for name, cell in cells.items() if not np.isnan(cell).all()}

    def assert_step(track, row, truth, time):
        assert track.exact
        for name in dyn:
            moments = name in units and (track.mean(name)[row], track.cov(name)[row])
            found = moments or track.probs(name)[row]
            assert_marginal(found, truth, f"{name}[{time}]", units.get(name))

    online = dyn.online(components=100)
    filtered, smoothed = online.filter(data), online.smooth(data)
    for time in range(STEPS):
        truth = reference.posterior(whole, seen(time + 1))
        assert_step(filtered, time, truth, time)
        total = filtered.log_likelihoods[: time + 1].sum()
        assert total == pytest.approx(truth.log_evidence, rel=1e-6, abs=1e-6)
        if time == 0:
            online.filter({name: column[:1] for name, column in data.items()})
            assert_step(online.forecast(STEPS - 1), -1, truth, STEPS - 1)
    for time in range(STEPS):
        assert_step(smoothed, time, truth, time)
    assert smoothed.log_evidence == pytest.approx(truth.log_evidence, rel=1e-6, abs=1e-6)

    path = online.most_probable(data)
    states = {f"{n}[{t}]": path[n][t] for n in dyn if n not in units for t in range(STEPS)}
    given = reference.posterior(whole, seen(STEPS) | states)
    for name, unit in units.items():
        means = [given.mean(f"{name}[{t}]") for t in range(STEPS)]
        assert_allclose(path[name] / unit, means / unit, rtol=1e-6, atol=1e-6)
    # Paths may tie, so they are compared by their density. The reference's needs plain units.
    if states and all(unit[0] == 1 for unit in units.values()):
        best = truth.most_probable()
        if any(best[name] != state for name, state in states.items()):
            assert height(whole, given.most_probable()) >= height(whole, best, slack=1e-6)


def height(model, values, slack=0):
    """Of the joint density at a point: its count of point masses, and then its log."""
    found = reference.posterior(model, values)
    dense = found._dense[tuple(values[name] for name in found._switches)]
    return dense.point_masses, found.log_evidence - slack


def random_table_polytree(rng, count):
    nodes, trees = [], []
    for at in range(count):
        joined = [trees.pop(rng.integers(len(trees))) for _ in range(rng.integers(4)) if trees]
        parents = [tree[rng.integers(len(tree))] for tree in joined]
        states = list(range(rng.integers(1, 4)))
        table = random_table(rng, [*(len(parent.states) for parent in parents), len(states)])
        nodes.append(reference.Discrete(f"d{at}", states, table, tuple(p.name for p in parents)))
        trees.append([nodes[-1], *(member for tree in joined for member in tree)])
    return reference.Model(nodes)


def check_propagation(kind, seed):
    rng = np.random.default_rng(seed)
    if kind == "tables":
        model = random_table_polytree(rng, 8)
    else:
        switches = 0.5 if kind == "hybrid" else 0
        model = random_polytree(seed, 5, switches=switches, vectors=True, deterministic=0.3)
    units = random_units(rng, model.nodes)
    model = reference.Model(in_units(node, units) for node in model.nodes)
    evidence = reference.random_evidence(model, seed, rng.integers(5), soft=True)
    if kind == "tables":
        # These may be impossible, or far less likely than the smallest double.
        evidence |= {n.name: int(rng.choice(n.states)) for n in model.nodes if rng.random() < 0.3}
    engine = bw.BeliefPropagation(to_network(model), components=64)
    try:
        truth = reference.posterior(model, evidence)
    except reference.ImpossibleEvidence:
        with pytest.raises(bw.ImpossibleEvidence):
            engine.query(None, to_evidence(evidence))
        return
    post = engine.query(None, to_evidence(evidence))
    assert post.exact
    assert post.log_evidence == pytest.approx(truth.log_evidence, rel=1e-6, abs=1e-6)
    for node in model.nodes:
        own = post[node.name]
        if node.name in units:
            found = own.mean(), own.cov() if node.vector else own.var()
            assert_marginal(found, truth, node.name, units[node.name])
        else:
            assert_allclose(own.probs, truth.probs(node.name), rtol=1e-6, atol=1e-290)


def check_all(check, kind, count):
    for seed in range(count):
        try:
            check(kind, seed)
        except (AssertionError, bw.Error) as error:
            raise AssertionError(f"{check.__name__}({kind!r}, {seed})") from error


@pytest.mark.parametrize("kind", KINDS)
def test_filters_smoothers_forecasts_and_paths(kind):
    check_all(check_filters, kind, MODELS // len(KINDS))


@pytest.mark.parametrize("kind", ["tables", "gaussian", "hybrid"])
def test_propagation_on_polytrees(kind):
    check_all(check_propagation, kind, MODELS // 3)
