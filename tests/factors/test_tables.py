import functools
import operator
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bayesweave as bw
from bayesweave.factors import (
    Canonical,
    Table,
)

SIZES = {"a": 2, "b": 3, "c": 1, "d": 5, "e": 40, "f": 67}


def random_table(rng):
    names = [str(name) for name in rng.permutation(list(SIZES))[: rng.integers(5)]]
    shape = [SIZES[name] for name in names]
    return Table(names, rng.random(shape) * (rng.random(shape) > 0.2))


def einsum(*tables, keep):
    inputs = ",".join("".join(table.variables) for table in tables)
    return np.einsum(f"{inputs}->{''.join(keep)}", *(table.values for table in tables))


@pytest.mark.parametrize("seed", range(40))
def test_operations_agree_with_numpy(seed):
    rng = np.random.default_rng(seed)
    left, right = random_table(rng), random_table(rng)
    product = left * right
    names = product.variables
    assert names == list(dict.fromkeys(left.variables + right.variables))
    assert_array_equal(product.values, einsum(left, right, keep=names))

    gone = [name for name in reversed(names) if rng.random() < 0.5]
    axes = tuple(map(names.index, gone))
    assert_allclose(product.marginalize(gone).values, product.values.sum(axis=axes), rtol=1e-12)
    assert_array_equal(product.maximize(gone).values, product.values.max(axis=axes))
    states = {name: rng.integers(SIZES[name]) for name in gone}
    index = tuple(states.get(name, slice(None)) for name in names)
    assert_array_equal(product.reduce(states).values, product.values[index])
    assert_array_equal(product.reorder(names[::-1]).values, product.values.T)
    assert np.exp(product.log_mass()) == pytest.approx(product.values.sum())

    support = Table(right.variables, right.values > 0)
    assert_allclose((product / right).values, (left * support).values, rtol=1e-15)


def test_a_long_product_does_not_underflow():
    on, off = Table(["c"], [0.1, 0.9]), Table(["c"], [0.9, 0.1])
    halfway = functools.reduce(operator.mul, [on] * 1000, Table(["c"], [0.3, 0.7]))
    assert_allclose(halfway.log_values, np.log([0.3, 0.7]) + 1000 * np.log([0.1, 0.9]))
    assert halfway.reduce({"c": 0}).normalized().values == 1
    assert_allclose((halfway / halfway).values, 1)
    product = functools.reduce(operator.mul, [off] * 1000, pickle.loads(pickle.dumps(halfway)))
    assert product.log_mass() == pytest.approx(-2407.94560865, abs=1e-8)
    assert_allclose(product.normalized().values, [0.3, 0.7], rtol=1e-11)


@pytest.mark.parametrize("seed", range(10))
def test_any_range_of_entries_agrees_with_logs(seed):
    rng = np.random.default_rng(seed)
    a, b = rng.normal(size=(2, 4, 4)) * 4.0**seed
    a[0] = -np.inf
    product = Table(["x", "y"], a, log=True) * Table(["y", "z"], b, log=True)
    terms = a[:, :, None] + b
    assert_allclose(product.marginalize("y").log_values, np.logaddexp.reduce(terms, 1), atol=1e-12)
    assert_allclose(product.maximize("y").log_values, terms.max(axis=1), atol=1e-12)


def test_extreme_entries_survive():
    values = [5e-324, 1e-200, 0, 1.7e308]
    table = Table(["a"], values)
    assert table.values.tolist() == values
    assert (table * table).log_mass() == pytest.approx(2 * np.log(1.7e308))


def test_labels_are_matched_as_labels():
    table = Table(["a", "b"], [[1, 2], [3, 4]], states={"a": [1, 0]})
    assert table.reduce({"a": 0, "b": 0}).values == 3
    assert (Table(["a"], [1, 1]) * table).states == {"a": [1, 0]}
    assert pickle.loads(pickle.dumps(table)).states == table.states
    assert "states={'a': [1, 0]}" in repr(table)


T = Table(["a"], [1, 0], states={"a": ["no", "yes"]})


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (lambda: Table(["a"], [1, -1]), bw.ModelError),
        (lambda: Table(["a"], [1, np.nan]), bw.ModelError),
        (lambda: Table(["a"], [np.inf], log=True), bw.ModelError),
        (lambda: Table(["a"], []), bw.ModelError),
        (lambda: Table(["a"], [[1]]), bw.ModelError),
        (lambda: Table(["a", "a"], [[1]]), bw.ModelError),
        (lambda: Table(["a"], [1], states={"a": ["x", "y"]}), bw.ModelError),
        (lambda: T * Table(["a"], [1, 2, 3]), bw.ModelError),
        (lambda: T * Table(["a"], [1, 2], states={"a": ["yes", "no"]}), bw.ModelError),
        (lambda: T * Canonical(["a"], 1, 0), bw.ModelError),
        (lambda: Table(["a"], [1, 1]) / T, bw.ModelError),
        (lambda: T.marginalize(["z"]), bw.EvidenceError),
        (lambda: T.marginalize(["a", "a"]), bw.EvidenceError),
        (lambda: T.reorder([]), bw.EvidenceError),
        (lambda: T.reduce({"a": 0}), bw.EvidenceError),
        (lambda: Table(["a"], [1, 1]).reduce({"a": 2}), bw.EvidenceError),
        (lambda: Table(["a"], [0, 0]).normalized(), bw.ImpossibleEvidence),
        (lambda: Table(["a"], np.ones(10**5)) * Table(["b"], np.ones(10**5)), bw.TooLarge),
    ],
)
def test_errors_name_the_variable(call, error):
    with pytest.raises(error, match="'a'"):
        call()


@pytest.mark.parametrize("shape", [(5003,), (3, 4099), (2053, 3), (7, 61, 59), (70_001, 2)])
@pytest.mark.parametrize("scale", [1, 1e-300])
def test_axes_that_do_not_fit_a_tile(shape, scale):
    rng, names = np.random.default_rng(0), list("abc"[: len(shape)])
    values = rng.random(shape)
    values.flat[1] *= scale
    table = Table(names, values)
    assert_allclose((table * table).log_values, 2 * np.log(values))
    assert_array_equal(table.reorder(names[::-1]).values, values.T)
    assert_allclose(table.normalized().values, values / values.sum())
    for axis, name in enumerate(names):
        assert_allclose(table.marginalize([name]).values, values.sum(axis))
        assert_array_equal(table.maximize([name]).values, values.max(axis))
        along = np.expand_dims(rng.random(shape[axis]), tuple(range(1, len(shape) - axis)))
        assert_allclose((table / Table([name], along.ravel())).values, values / along)
    assert_array_equal(table.values, values)


@pytest.mark.parametrize("scale", [1, 1e-140, 1e-300])
@pytest.mark.parametrize("keep", ["ace", "eca", "sace", "csea"])
def test_a_sum_that_is_a_stack_of_matrix_products(keep, scale):
    rng = np.random.default_rng(0)
    left, right = rng.random((5, 17, 3, 4)), rng.random((4, 6, 3, 5, 3))
    factors = bw.Table(list("basd"), scale * left), bw.Table(list("dcsbe"), scale * right)
    expected = np.log(np.einsum(f"basd,dcsbe->{keep}", left, right)) + 2 * np.log(scale)
    np.testing.assert_allclose(bw.eliminate(factors, list(keep)).log_values, expected, rtol=1e-12)
