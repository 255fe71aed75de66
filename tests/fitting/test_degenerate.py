"""Data that do not determine the parameters, with and without blanks elsewhere."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

import bayesweave as bw
from fitting.parameters import flatten, regression

X = np.random.default_rng(0).normal(size=40)
Y = 1 + 2 * X + np.random.default_rng(1).normal(size=40)


@pytest.fixture(params=["complete", "blanks"])
def fit(request):
    """A further row that has only the first column brings in EM, and changes no conditional."""

    def run(structure, table, **options):
        if request.param == "blanks":
            first = next(iter(table))
            table = {n: [*cells, cells[0] if n == first else None] for n, cells in table.items()}
        net = bw.fit(structure, table, **options)
        assert np.isfinite(flatten(net)).all()
        assert net.report.log_likelihood == pytest.approx(net.log_likelihood(table).sum(), 1e-5)
        return net

    return run


def test_a_configuration_without_rows(fit):
    table = {"a": ["p"] * 40, "b": X > 0, "x": X, "y": Y}
    net = fit({"b": ["a"], "y": ["a", "x"]}, table, states={"a": ["p", "q", "r"]})
    assert_allclose(net.distribution("b").probs[1:], 0.5)
    assert_allclose(regression(net, "y", a="q"), regression(net, "y", a="p"))
    assert sorted(net.report.notes) == [
        "'b' given a = 'q' (and 1 more) has no rows, so its states are equally likely",
        "'y' given a = 'q' (and 1 more) has no rows, so it takes the regression over all rows",
    ]


def test_a_configuration_with_one_row_takes_the_pooled_variance(fit):
    net = fit({"y": ["a"]}, {"a": ["p"] * 39 + ["q"], "y": Y})
    assert_allclose(regression(net, "y", a="q"), [Y[-1], Y[:-1].var()], 1e-3)
    assert "too few rows" in net.report.notes[0]


def test_a_constant_column(fit):
    net = fit({"c": ["x"], "y": ["c", "x"]}, {"x": X, "c": [0.1] * 40, "y": Y})
    assert regression(net, "c") == [0.1, 0, 0]
    slope, intercept = np.polyfit(X, Y, 1)
    assert_allclose(regression(net, "y")[:3], [intercept, 0, slope], 1e-6)
    assert "'c' is constant" in net.report.notes[0]
    assert "slope zero on 'c'" in net.report.notes[1]


def test_collinear_parents_and_an_exact_fit(fit):
    net = fit({"twin": ["x"], "y": ["x", "twin"]}, {"x": X, "twin": 0.3 * X + 7, "y": Y})
    slope, intercept = np.polyfit(X, Y, 1)
    assert_allclose(regression(net, "y")[:3], [intercept, slope, 0], 1e-6)
    assert_allclose(regression(net, "twin"), [7, 0.3, 0], atol=1e-7)
    assert "'twin' is fitted exactly" in net.report.notes[0]
    assert "slope zero on 'twin'" in net.report.notes[1]


def test_one_row(fit):
    net = fit({"b": ["a"], "x": ["b"]}, {"a": ["p"], "b": [True], "x": [3.0]})
    assert flatten(net) == [1, 1, 3, 0]


def test_values_too_small_to_square_are_not_called_constant(fit):
    with pytest.raises(bw.EvidenceError, match=r"'y'.*too little"):
        fit({"y": ["x"]}, {"x": X, "y": Y * 1e-170})
    assert regression(fit({"y": ["x"]}, {"x": X, "y": [1e-170] * 40}), "y") == [1e-170, 0, 0]
    small, usual = (fit({"y": ["x"]}, {"x": X, "y": Y * unit}) for unit in (1e-140, 1))
    assert_allclose(
        regression(small, "y"), regression(usual, "y") * np.array([1e-140, 1e-140, 1e-280]), 1e-3
    )


@pytest.mark.parametrize("kind", ["M8[ns]", "M8[D]", "m8[ns]"])
@pytest.mark.parametrize("discrete", [(), "when"])
def test_times_are_neither_states_nor_numbers(kind, discrete):
    with pytest.raises(bw.EvidenceError, match="'when' holds dates"):
        bw.fit({"when": []}, {"when": np.array([1, 2, 1], kind)}, discrete=discrete)
