"""Distributions and factors of about `size` numbers."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import bayesweave as bw

from ..harness import close
from ..peers import module
from . import Operation


def _same_draws(ours: Any, theirs: Any) -> bool:
    error = np.std(theirs, axis=0) / np.sqrt(len(theirs))
    gap = np.mean(ours, axis=0) - np.mean(theirs, axis=0)
    return len(ours) < 30 or bool(np.all(abs(gap) <= 10 * error))


def _near(ours: Any, theirs: Any) -> bool:
    return np.allclose(ours, theirs, rtol=1e-7, atol=1e-9)


def tables(size: int) -> Iterator[Operation]:
    rng, side = np.random.default_rng(size), max(round(size ** (1 / 3)), 2)
    a, b, c = rng.random((side, side)), rng.random((side, side)), rng.random((side,) * 3)
    bits, long = rng.random((2,) * (size.bit_length() - 1)), rng.random(size)
    left, right = bw.Table(["a", "b"], a), bw.Table(["b", "c"], b)
    cube, line = bw.Table(["a", "b", "c"], c), bw.Table(["a"], long)
    names = [f"v{at}" for at in range(bits.ndim)]
    binary, odd = bw.Table(names, bits), tuple(range(1, bits.ndim, 2))
    cases: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "construction": (lambda: bw.Table(["a", "b", "c"], c), lambda: c * (c.min() >= 0)),
        "outer product": (lambda: left * right, lambda: a[:, :, None] * b),
        "product": (lambda: cube * cube, lambda: c * c),
        "product on one axis": (lambda: line * line, lambda: long * long),
        "quotient": (lambda: cube / left, lambda: c / a[:, :, None]),
        "sum over the first axis": (lambda: cube.marginalize(["a"]), lambda: c.sum(0)),
        "sum over the last axis": (lambda: cube.marginalize(["c"]), lambda: c.sum(2)),
        "sum over one long axis": (lambda: line.marginalize(["a"]), long.sum),
        "sum over binary axes": (lambda: binary.marginalize(names[1::2]), lambda: bits.sum(odd)),
        "maximum": (lambda: cube.maximize(["b"]), lambda: c.max(1)),
        "reduce": (lambda: cube.reduce({"b": 1}), lambda: c[:, 1].copy()),
        "reorder": (lambda: cube.reorder(["c", "a", "b"]), lambda: c.transpose(2, 0, 1).copy()),
        "normalized": (cube.normalized, lambda: c / c.sum()),
        "values": (lambda: cube.values, c.copy),
        "log_values": (lambda: cube.log_values, lambda: np.log(c)),
        "eliminate": (lambda: bw.eliminate([left, right], ["a", "c"]), lambda: a @ b),
    }
    for name, (ours, theirs) in cases.items():
        work = bits.size if "binary" in name else c.size
        yield Operation(name, work, ours, "NumPy", theirs, _same_table)


def _same_table(ours: Any, theirs: Any) -> bool:
    return close(getattr(ours, "values", ours), theirs)


def scalars(size: int) -> Iterator[Operation]:
    stats, rng, size = module("scipy.stats"), np.random.default_rng(size), max(size // 30, 3)
    weights, levels = rng.dirichlet(np.ones(5)), rng.random(size)
    chances = rng.dirichlet(np.ones(300))
    pairs = {
        "Normal": (bw.Normal(3, sd=7), stats.norm(3, 7)),
        "Gamma": (bw.Gamma(7.5, rate=2), stats.gamma(7.5, scale=0.5)),
        "Beta": (bw.Beta(0.7, 12), stats.beta(0.7, 12)),
        "StudentT": (bw.StudentT(4.5), stats.t(4.5)),
        "Weibull": (bw.Weibull(0.8), stats.weibull_min(0.8)),
        "TruncatedNormal": (bw.TruncatedNormal(0, sd=1, low=2), stats.truncnorm(2, np.inf)),
        "Poisson": (bw.Poisson(60), stats.poisson(60)),
        "Binomial": (bw.Binomial(500, 0.1), stats.binom(500, 0.1)),
        "Categorical": (
            bw.Categorical(range(300), chances),
            stats.rv_discrete(values=(range(300), chances)),
        ),
    }
    for name, (ours, theirs) in pairs.items():
        points = ours.sample(size, seed=0)
        density = "logpmf" if name == "Categorical" else "logpdf"
        their_density = getattr(theirs, "logpmf", None) or theirs.logpdf
        yield _call(f"{name}.{density}", getattr(ours, density), their_density, points)
        yield _call(f"{name}.cdf", ours.cdf, theirs.cdf, points)
        yield _call(f"{name}.ppf", ours.ppf, theirs.ppf, levels[: max(size // 10, 3)])
        yield _call(
            f"{name}.sample", ours.sample, lambda n, d=theirs: d.rvs(size=n, random_state=rng), size
        )._replace(work=size, check=_same_draws)

    mixture = bw.Mixture(weights, [bw.Normal(at, sd=at + 1) for at in range(5)])
    peer = stats.Mixture([stats.Normal(mu=at, sigma=at + 1) for at in range(5)], weights=weights)
    points = mixture.sample(size, seed=0)
    yield _call("Mixture.logpdf", mixture.logpdf, peer.logpdf, points)
    yield _call("Mixture.cdf", mixture.cdf, peer.cdf, points)
    yield _call("Mixture.ppf", mixture.ppf, peer.icdf, levels[: max(size // 10, 3)])
    yield _call(
        "Empirical.ppf",
        lambda x: bw.Empirical(x).ppf([0.1234, 0.5678]),
        lambda x: np.quantile(x, [0.1234, 0.5678], method="inverted_cdf"),
        points,
    )._replace(peer="NumPy")
    loss, lognormal = bw.Normal(0, sd=1).transform(bw.exp), stats.lognorm(1)
    yield _call("transform(exp).cdf", loss.cdf, lognormal.cdf, levels[: max(size // 10, 3)])


def _call(name: str, ours: Callable[..., Any], theirs: Callable[..., Any], x: Any) -> Operation:
    return Operation(name, np.size(x), lambda: ours(x), "SciPy", lambda: theirs(x), _near)


def gaussians(size: int) -> Iterator[Operation]:
    rng, n = np.random.default_rng(size), 2 * max(round((4 * size) ** (1 / 3)), 1)
    root, mean, half = rng.normal(size=(n, 2 * n)), rng.normal(size=n), n // 2
    cov, x, y = root @ root.T / n, slice(half), slice(half, n)
    wider = cov + np.eye(n)
    normal, other = bw.MultivariateNormal(mean, cov=cov), bw.MultivariateNormal(0 * mean, cov=wider)
    factor, seen = bw.Canonical({"x": half, "y": half}, cov, mean, 0), rng.normal(size=half)
    given, matrix = dict(zip(range(half, n), seen, strict=True)), root[:, :n].copy()

    def schur() -> Any:
        return cov[x, x] - cov[x, y] @ np.linalg.solve(cov[y, y], cov[y, x])

    def divergence() -> Any:
        scaled = np.linalg.solve(wider, np.c_[cov, mean])
        logs = np.linalg.slogdet(wider)[1] - np.linalg.slogdet(cov)[1]
        return (np.trace(scaled) + mean @ scaled[:, -1] - n + logs) / 2

    cases: dict[str, tuple[Callable[[], Any], Callable[[], Any]]] = {
        "entropy": (
            lambda: bw.MultivariateNormal(mean, cov=cov).entropy(),
            lambda: np.log(np.linalg.cholesky(cov).diagonal() * np.sqrt(2 * np.pi * np.e)).sum(),
        ),
        "condition": (lambda: normal.condition(given).cov(), schur),
        "affine": (lambda: normal.affine(matrix).cov(), lambda: matrix @ cov @ matrix.T),
        "kl_divergence": (lambda: normal.kl_divergence(other), divergence),
        "Canonical.marginalize": (lambda: factor.marginalize(["y"]).K, schur),
        "Canonical.to_normal": (lambda: factor.to_normal().cov(), lambda: np.linalg.inv(cov)),
    }
    for name, (ours, theirs) in cases.items():
        yield Operation(name, n**3, ours, "NumPy", theirs, _near)
    yield Operation(
        "Canonical product", n**2, lambda: (factor * factor).K, "NumPy", lambda: cov + cov
    )
    yield Operation("marginal", n**2, lambda: normal.marginal(range(half)).cov())
    yield Operation("independent_sum", n**2, lambda: bw.independent_sum(normal, other).cov())
    count = max(round(size**0.5), 3)
    mixture = bw.Mixture(np.ones(count) / count, [bw.Normal(m, sd=1) for m in rng.random(count)])
    yield Operation("Mixture.collapse", count**2, lambda: mixture.collapse(2))
