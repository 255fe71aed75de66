import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import bayesweave as bw


def random_mixture(count, size, seed=0):
    rng = np.random.default_rng(seed)
    roots = rng.normal(size=(count, size, size + 2))
    parts = zip(3 * rng.normal(size=(count, size)), roots @ roots.swapaxes(1, 2), strict=True)
    components = [bw.MultivariateNormal(mean, cov=cov) for mean, cov in parts]
    return bw.Mixture(rng.dirichlet(np.ones(count)), components)


def test_scalar_mixture_agrees_with_scipy():
    weights, means, sds = np.array([[0.2, 0.5, 0.3], [-30, 1, 4], [0.1, 2, 0.7]])
    ours = bw.Mixture(weights, [bw.Normal(m, sd=s) for m, s in zip(means, sds, strict=True)])
    theirs = stats.norm(means, sds)
    x = np.linspace(-200, 200, 1001)
    logs = special.logsumexp(theirs.logpdf(x[:, None]), b=weights, axis=1)
    assert_allclose(ours.logpdf(x), logs, rtol=1e-13)
    assert_allclose(ours.cdf(x), theirs.cdf(x[:, None]) @ weights, rtol=1e-12, atol=1e-300)
    assert_allclose(ours.sf(x), theirs.sf(x[:, None]) @ weights, rtol=1e-12, atol=1e-300)
    assert ours.mean() == pytest.approx(weights @ means)
    assert ours.var() == pytest.approx(weights @ (sds**2 + means**2) - ours.mean() ** 2)
    chances = np.r_[10.0 ** -np.arange(1, 300, 7), np.linspace(0.01, 0.99, 99)]
    assert_allclose(ours.cdf(ours.ppf(chances)), chances, rtol=1e-11)
    assert_allclose(ours.sf(ours.isf(chances)), chances, rtol=1e-11)
    assert ours.ppf([0, 1]).tolist() == [-np.inf, np.inf]
    assert ours.pdf([-np.inf, np.inf]).tolist() == [0, 0]
    draws = ours.sample(100_000, seed=0)
    assert stats.kstest(draws, ours.cdf).pvalue > 1e-3 > stats.kstest(draws + 0.05, ours.cdf).pvalue


def test_point_masses_and_other_families():
    ours = bw.Mixture(
        [0.3, 0.5, 0.2, 0], [bw.PointMass(1), bw.Uniform(0, 4), bw.PointMass(7), bw.PointMass(9)]
    )
    assert_allclose(ours.pdf([1, 2, 5, 7, 9]), [np.inf, 0.125, 0, np.inf, 0])
    assert_allclose(ours.cdf([1 - 1e-12, 1, 5, 7]), [0.125, 0.425, 0.8, 1])
    assert_array_equal(ours.ppf([0, 0.13, 0.42, 0.81, 1]), [0, 1, 1, 7, 7])
    assert ours.ppf(0.55) == pytest.approx(2)
    assert_allclose([ours.mean(), ours.var()], [2.7, 0.3 + 8 / 3 + 9.8 - 2.7**2])
    draws = ours.sample(50_000, seed=0)
    assert_allclose(
        [np.mean(draws == 1), np.mean(draws == 7), np.mean(draws < 1)],
        [0.3, 0.2, 0.125],
        atol=0.007,
    )


def test_vector_mixture():
    ours = random_mixture(4, 2)
    parts = [stats.multivariate_normal(part.mean(), part.cov()) for part in ours.components]
    x = ours.sample(100_000, seed=0)
    assert_allclose(ours.pdf(x[:20]), ours.weights @ [part.pdf(x[:20]) for part in parts])
    assert ours.cdf([1, 0]) == pytest.approx(np.mean((x <= [1, 0]).all(axis=1)), abs=0.005)
    assert_allclose(ours.mean(), x.mean(axis=0), atol=0.04)
    assert_allclose(ours.cov(), np.cov(x.T), atol=0.15)
    assert stats.kstest(x[:, 1], ours.marginal(1).cdf).pvalue > 1e-3


def test_the_joint_is_the_marginal_times_the_conditional():
    ours = random_mixture(5, 3)
    for x in np.array([[0.5, -1, 2], [0, 200, 0]]):
        parts = ours.marginal(1).logpdf(x[1]) + ours.condition({1: x[1]}).logpdf(x[[0, 2]])
        assert parts == pytest.approx(ours.logpdf(x))


def test_a_point_mass_outranks_a_density():
    ours = bw.Mixture(
        [0.01, 0.99], [bw.PointMass([0, 5]), bw.MultivariateNormal([0, 0], cov=np.eye(2))]
    )
    assert ours.condition({0: 0}).mean() == [5]
    assert ours.condition({0: 1e-3}).mean() == [0]
    with pytest.raises(bw.ImpossibleEvidence):
        bw.Mixture([1], [bw.PointMass([0, 5])]).condition({0: 1})


def collapse_by_search(mixture, count):
    def merge(a, b):
        weight = a[0] + b[0]
        mean = (a[0] * a[1] + b[0] * b[1]) / weight
        return (
            weight,
            mean,
            sum(w * (S + np.outer(m - mean, m - mean)) for w, m, S in (a, b)) / weight,
        )

    def volume(part):
        return part[0] * np.linalg.slogdet(part[2])[1]

    def cost(pair):
        a, b = parts[pair[0]], parts[pair[1]]
        return volume(merge(a, b)) - volume(a) - volume(b)

    parts = [
        (w, c.mean(), c.cov()) for w, c in zip(mixture.weights, mixture.components, strict=True)
    ]
    while len(parts) > count:
        i, j = min(itertools.combinations(range(len(parts)), 2), key=cost)
        parts[i] = merge(parts[i], parts.pop(j))
    return parts


@pytest.mark.parametrize(("size", "count"), [*itertools.product([1, 3], [1, 2, 5, 14])])
def test_collapse_merges_the_cheapest_pair_first(size, count):
    full = random_mixture(14, size, seed=count)
    ours = full.collapse(count)
    weights, means, covariances = zip(*collapse_by_search(full, count), strict=True)
    assert_allclose(ours.weights, weights)
    assert_allclose([part.mean() for part in ours.components], means)
    assert_allclose([part.cov() for part in ours.components], covariances)
    assert_allclose(ours.cov(), full.cov())


def test_collapse_takes_point_masses():
    ours = bw.Mixture([0.25] * 4, [bw.PointMass(x) for x in (0, 5, 0, 5.1)]).collapse(k=3)
    assert ours.weights.tolist() == [0.5, 0.25, 0.25]
    assert all(isinstance(part, bw.PointMass) for part in ours.components)
    assert_allclose([part.mean() for part in ours.collapse(2).components], [0, 5.05])


@pytest.mark.parametrize(
    ("weights", "components", "message"),
    [
        ([0.5, 0.6], [bw.PointMass(0)] * 2, "mixture: the sum .* is 1.1"),
        ([1.5, -0.5], [bw.PointMass(0)] * 2, "from 0 to 1"),
        ([1], [bw.PointMass(0)] * 2, "one weight for each"),
        ([], [], "at least one"),
        ([1], [3], "continuous distribution"),
        ([0.5, 0.5], [bw.PointMass(0), bw.PointMass([0, 1])], "one length"),
    ],
)
def test_bad_input(weights, components, message):
    with pytest.raises(bw.ModelError, match=message):
        bw.Mixture(weights, components).mean()


def test_a_mixture_of_counts_has_a_mass_function():
    few, many, points = bw.Poisson(1), bw.Poisson(5), np.array([-1, 0, 0.5, 1, 2, 30])
    both = bw.Mixture([0.25, 0.75], [few, many])
    assert_allclose(both.pdf(points), 0.25 * few.pdf(points) + 0.75 * many.pdf(points))
    inflated = bw.Mixture([0.4, 0.6], [bw.PointMass(0), both])
    assert_allclose(inflated.pdf(points), 0.4 * (points == 0) + 0.6 * both.pdf(points))
    for density in bw.Normal(0, sd=1), bw.Exponential(rate=1):
        assert bw.Mixture([0.5, 0.5], [few, density]).pdf(2) == np.inf
