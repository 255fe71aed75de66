import contextlib
import pickle
from functools import partial

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, special, stats

import bayesweave as bw
from families.members import IDS, INF, MEMBERS, SCIPY, is_uniform, log_density, uniform_scores

each_member = pytest.mark.parametrize(("family", "arguments"), MEMBERS, ids=IDS)
CHANCES = np.array([1e-12, 1e-6, 0.003, 0.1, 0.37, 0.52, 0.8, 0.999])


@each_member
def test_agrees_with_scipy(family, arguments):
    ours, theirs = family(**arguments), SCIPY[family](**arguments)
    x = np.r_[theirs.ppf(CHANCES[1:]), theirs.isf(CHANCES[1:]), -3, 0, 0.5, 1, 2]
    with np.errstate(all="ignore"):
        assert_allclose(ours.logpdf(x), log_density(theirs, x), rtol=1e-9, atol=1e-12)
        assert_allclose(ours.cdf(x), theirs.cdf(x), rtol=2e-9, atol=1e-300)
        assert_allclose(ours.sf(x), theirs.sf(x), rtol=2e-9, atol=1e-300)
    assert_allclose(ours.ppf(CHANCES), theirs.ppf(CHANCES), rtol=1e-9, atol=1e-15)
    assert_allclose(ours.isf(CHANCES[1:]), theirs.isf(CHANCES[1:]), rtol=1e-9, atol=1e-15)
    assert ours.support() == theirs.support() == tuple(ours.ppf([0, 1]))
    assert list(ours.pdf([-INF, INF])) == [0, 0]
    assert list(ours.cdf([-INF, INF])) == list(ours.sf([INF, -INF])) == [0, 1]
    if arguments.get("df", 3) > 2:
        assert_allclose([ours.mean(), ours.var()], theirs.stats(), rtol=1e-9)
    assert pickle.loads(pickle.dumps(ours)).cdf(x[2]) == ours.cdf(x[2])


@each_member
def test_draws_follow_the_distribution(family, arguments):
    draws = family(**arguments).sample(100_003, seed=1)
    assert is_uniform(uniform_scores(SCIPY[family](**arguments), draws))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (bw.Gamma(2.7, rate=1.02), SCIPY[bw.Gamma](2.7, 1)),
        (bw.Poisson(250.7), SCIPY[bw.Poisson](250)),
    ],
)
def test_a_planted_bias_is_caught(ours, theirs):
    assert not is_uniform(uniform_scores(theirs, ours.sample(100_003, seed=1)))


def test_huge_parameters_keep_their_digits():
    """SciPy's own formulas cancel here."""
    with mpmath.workdps(50):
        n, k, log, log_gamma = mpmath.mpf(10**13), 10**13 + 2 * 10**6, mpmath.log, mpmath.loggamma
        poisson = k * log(n) - n - log_gamma(k + 1)
        binomial = log_gamma(2 * n + 1) - log_gamma(k + 1) - log_gamma(2 * n - k + 1)
        binomial -= 2 * n * log(2)
    assert bw.Poisson(1e13).logpmf(k) == pytest.approx(float(poisson), abs=1e-11)
    assert bw.Binomial(2e13, 0.5).logpmf(k) == pytest.approx(float(binomial), abs=1e-11)
    x = np.array([-5, -1, 0.3, 7])
    assert_allclose(bw.StudentT(1e15).sf(x), bw.Normal(0, sd=1).sf(x), rtol=1e-10)


@pytest.mark.parametrize(
    "ours", [bw.Poisson(1e15), bw.Binomial(1e15, 0.3), bw.Gamma(1e15, rate=1), bw.Beta(1e15, 1e14)]
)
def test_huge_parameters_draw_well(ours):
    scores = (ours.sample(50_000, seed=2) - ours.mean()) / ours.std()
    assert is_uniform(bw.Normal(0, sd=1).cdf(scores))
    assert (ours.ppf(0.975) - ours.mean()) / ours.std() == pytest.approx(1.959964, abs=1e-5)


def test_tiny_shapes_stay_inside_the_support():
    assert bw.Gamma(0.001, rate=0.001).sample(10_000, seed=0).min() > 0
    draws = bw.Beta(1e-5, 3e-5).sample(10_000, seed=0)
    assert 0 < draws.min() < draws.max() < 1
    assert draws.mean() == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize("ours", [bw.Poisson(7.5), bw.Binomial(30, 0.4)])
def test_a_count_is_the_quantile_of_its_own_tail(ours):
    counts = np.arange(24)
    assert np.array_equal(ours.ppf(ours.cdf(counts)), counts)
    assert np.array_equal(ours.isf(ours.sf(counts)), counts)
    assert ours.pmf(2.5) == 0
    assert ours.transform(lambda k: 2 * k + 1).var() == pytest.approx(4 * ours.var())
    capped = ours.transform(lambda k: -bw.sqrt(bw.minimum(k, 3)))
    assert capped.pdf(-np.sqrt([1.5, 2, 3])) == pytest.approx([0, ours.pmf(2), ours.sf(2)])


@pytest.mark.parametrize(
    ("ours", "value"),
    [(bw.Poisson(0), 0), (bw.Binomial(0, 0.3), 0), (bw.Binomial(5, 0), 0), (bw.Binomial(5, 1), 5)],
)
def test_counts_that_are_certain(ours, value):
    assert set(ours.sample(100, seed=0)) == {value} == {ours.ppf(0.3)}
    assert list(ours.pmf([value - 1, value, value + 1])) == [0, 1, 0]
    assert list(ours.cdf([value - 1, value])) == [0, 1]


@pytest.mark.parametrize("shape", [1e-3, 9e-5, 1e-9, 1e-20, 1e-200])
def test_the_upper_tail_under_a_small_shape(shape):
    def upper(density, x, high):  # by quadrature in the log of x
        return integrate.quad(lambda u: density(np.exp(u)), np.log(x), np.log(high), epsabs=0)[0]

    for x in 1e-30, 1e-3, 0.15, 0.9:
        expected = upper(lambda t: t**shape * np.exp(-t), x, 80) / special.gamma(shape)
        assert bw.Gamma(shape, rate=1).sf(x) == pytest.approx(expected, rel=1e-9, abs=0)
        expected = upper(lambda t: t**shape * (1 - t) ** 3, x, 1) / special.beta(shape, 4)
        assert bw.Beta(shape, 4).sf(x) == pytest.approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("score", [2.9e3, 3.1e3, 1e9, 1e200])
@pytest.mark.parametrize("side", [1, -1])
def test_the_shape_of_a_normal_cut_far_out(score, side):
    """It tends to an exponential, cut at 3, with an error of 1 / score^2."""
    low, high = sorted([0, side * 6 / score])
    ours = bw.TruncatedNormal(-side * 2 * score, sd=2, low=low, high=high)
    limit, x = stats.truncexpon(3), np.array([1e-3, 0.5, 2.9])
    inner, outer, ppf, isf = (
        (ours.cdf, ours.sf, ours.ppf, ours.isf)
        if side > 0
        else (ours.sf, ours.cdf, ours.isf, ours.ppf)
    )
    unit, close = side * 2 / score, partial(np.testing.assert_allclose, rtol=2e-6)
    close(ours.pdf(x * unit) * abs(unit), limit.pdf(x))
    close([inner(x * unit), outer(x * unit)], [limit.cdf(x), limit.sf(x)])
    close([ppf(limit.cdf(x)), isf(limit.sf(x))], [x * unit] * 2)
    assert is_uniform(limit.cdf(ours.sample(20_000, seed=0) / unit))


def test_a_normal_cut_far_out_is_exponential():
    ours = bw.TruncatedNormal(0, sd=1, low=1e4)
    assert (ours.mean() - 1e4, ours.std()) == pytest.approx((1e-4, 1e-4), rel=1e-6)
    assert bw.TruncatedNormal(0, sd=1e-9, low=1, high=2).ppf(0.3) == pytest.approx(1)
    assert is_uniform(np.exp(-1e4 * (ours.sample(20_000, seed=0) - 1e4)))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bw.Gamma(-1, rate=1).mean(), "Gamma: the shape is -1"),
        (lambda: bw.Binomial(2.5, 0.5).pmf(1), "n is 2.5, but must be a whole number"),
        (lambda: bw.Poisson(np.nan).sample(1), "rate is nan"),
        (lambda: bw.TruncatedNormal(0, sd=1, low=2, high=1).mean(), "below high"),
        (lambda: bw.StudentT(1).mean(), "no mean"),
        (lambda: bw.Beta([1, 2], 1).mean(), "must be a scalar"),
    ],
)
def test_bad_parameters(call, message):
    with pytest.raises(bw.ModelError, match=message):
        call()


@pytest.mark.parametrize(
    "family",
    [
        lambda a, b: bw.LogNormal(-a, sigma=b),
        lambda a, b: bw.StudentT(a, scale=b),
        lambda a, b: bw.Weibull(a, scale=b),
        lambda a, b: bw.TruncatedNormal(-a, sd=b, low=1, high=2),
        lambda a, _: bw.Poisson(a),
    ],
)
def test_extreme_parameters_give_a_number_or_an_error(family):
    sizes, points = [5e-324, 1e-200, 1, 1e5, 1e15, 1e308], [0, 1e-200, 1, 1.5, 1e308]
    for distribution in (family(a, b) for a in sizes for b in sizes):
        for method in "mean", "var", "pdf", "cdf", "sf":
            with contextlib.suppress(bw.ModelError):
                arguments = [] if method in ("mean", "var") else [points]
                assert not np.isnan(getattr(distribution, method)(*arguments)).any()
        with contextlib.suppress(bw.ModelError):
            (low, high), draws = distribution.support(), distribution.sample(8, seed=0)
            assert low <= draws.min() <= draws.max() <= high
