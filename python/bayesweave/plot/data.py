"""What each picture shows, as a dict of arrays. Nothing here needs matplotlib.

A `name` is a variable or, as in "x[0]", one component of a vector.
"""

from __future__ import annotations

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayesweave.arguments import Name, to_name
from bayesweave.distributions import Categorical, Empirical, Mixture, PointMass
from bayesweave.errors import EvidenceError
from bayesweave.samples import Samples

if TYPE_CHECKING:
    from bayesweave.results import Posterior

Arrays: TypeAlias = dict[str, NDArray[Any]]

_POINTS = 400
_MOST_COMPONENTS = 12
_MOST_DOTS = 2000
_MOST_WHOLE_VALUES = 200


def _split(name: Name, known: Iterable[str]) -> tuple[str, int | None]:
    name = to_name(name)
    part = None if name in known else re.fullmatch(r"(.+)\[(\d+)\]", name)
    return (part[1], int(part[2])) if part else (name, None)


def _scalar(name: str, values: NDArray[Any], part: int | None) -> NDArray[Any]:
    """From an array with a row for each draw or step."""
    if values.ndim == 1 and part is None:
        return values
    if values.ndim == 2 and part is not None and part < values.shape[1]:
        return values[:, part]
    raise EvidenceError(f"pick one scalar of {name!r}: a vector's is named like '{name}[0]'")


def marginal(posterior: Posterior, name: Name) -> Arrays:
    """Of a discrete variable: `states`, `probs` and `stderr`.

    Of a continuous one: its `density` at the points `x`; the weighted densities of a mixture's
    heaviest `components`, a row each; and any single values, `atoms`, with their `masses`.
    """
    name, part = _split(name, posterior)
    distribution = posterior[name]
    if isinstance(distribution, Categorical):
        states = np.array([str(state) for state in distribution.states])
        return {"states": states, "probs": distribution.probs, "stderr": posterior.stderr(name)}
    _scalar(name, np.zeros((1, distribution._dimension) if distribution._dimension else 1), part)
    if part is not None:
        distribution = distribution.marginal(part)

    atoms, masses, smooth = _parts(distribution)
    x = np.zeros(0)
    if smooth:
        ends = np.array([each.ppf([0.001, 0.999]) for _, each in smooth[:_MOST_COMPONENTS]])
        # Each component has points of its own, so that a narrow one keeps its peak.
        own = np.linspace(ends[:, 0], ends[:, 1], 40).ravel()
        x = np.union1d(np.linspace(ends.min(), ends.max(), _POINTS), own)
    curves = [weight * each.pdf(x) for weight, each in smooth]
    shown = curves[:_MOST_COMPONENTS] if len(curves) > 1 else []
    return {
        "x": x,
        "density": sum(curves, np.zeros(len(x))),
        "components": np.reshape(shown, (len(shown), len(x))),
        "atoms": atoms,
        "masses": masses,
    }


def _parts(distribution: Any) -> tuple[NDArray[Any], NDArray[Any], list[tuple[float, Any]]]:
    """Single values and their probabilities, and weighted distributions with densities."""
    if isinstance(distribution, Empirical):
        draws, weights = distribution.draws, distribution.weights
        values, places, counts = np.unique(draws, return_inverse=True, return_counts=True)
        masses = np.bincount(places, weights)
        is_count = len(values) <= _MOST_WHOLE_VALUES and np.all(values == np.round(values))
        is_atom = is_count | ((counts > 1) & (masses > 0.01))
        rest = ~is_atom[places]
        if not rest.any():
            return values, masses, []
        smooth = Empirical(draws[rest], weights[rest]) if is_atom.any() else distribution
        return values[is_atom], masses[is_atom], [(weights[rest].sum(), smooth)]
    weighted: list[tuple[float, Any]] = [(1.0, distribution)]
    if isinstance(distribution, Mixture):
        weighted = list(zip(distribution.weights, distribution.components, strict=True))
    weighted.sort(key=lambda entry: -entry[0])
    points = [
        (w, each.mean()) for w, each in weighted if isinstance(each, PointMass) or not each.var()
    ]
    values, places = np.unique([value for _, value in points], return_inverse=True)
    masses = np.bincount(places, [weight for weight, _ in points], len(values))
    return values, masses, [(w, each) for w, each in weighted if each.var() and w > 1e-6]


def joint(posterior: Posterior, x: Name, y: Name) -> Arrays:
    """Of two continuous scalars: some `draws`, and the `weights`, `means` and `covariances` of the
    heaviest Gaussians, or of one with the moments of a sampled answer."""
    known = posterior._targets.layout.network()
    (first, i), (second, j) = (_split(name, known.names()) for name in (x, y))
    places = []
    for name, part in (first, i), (second, j):
        if known.handle(name).states:
            raise EvidenceError(
                f"{name!r} is discrete, and a joint plot needs continuous variables"
            )
        size = known.handle(name).dimension
        start = 0 if name == first else known.handle(first).dimension or 1
        places.append(
            start + int(_scalar(name, np.arange(size)[None] if size else np.zeros(1), part)[0])
        )
    if places[0] == places[1]:
        raise EvidenceError(f"a joint plot needs two scalars, but {first!r} is given twice")
    both = posterior.joint([first, second]).marginal(places)
    weights, parts = np.ones(1), [both]
    if isinstance(both, Mixture):
        heaviest = np.argsort(-both.weights)[:_MOST_COMPONENTS]
        weights, parts = both.weights[heaviest], [both.components[at] for at in heaviest]
    return {
        "weights": weights,
        "means": np.array([each.mean() for each in parts]),
        "covariances": np.array([each.cov() for each in parts]),
        "draws": both.sample(_MOST_DOTS, seed=0),
    }


def _find(samples: Samples, name: Name) -> tuple[Any, int | None]:
    if not isinstance(samples, Samples):
        raise EvidenceError(
            f"this picture is of draws, from `sample`, not of a {type(samples).__name__}"
        )
    name, part = _split(name, samples.names)
    return samples._network.handle(name), part


def _series(samples: Samples, name: Name, state: Any) -> NDArray[np.float64]:
    """Sweeps by chains: a scalar's draws, a variable's codes, or whether it is in `state`."""
    handle, part = _find(samples, name)
    values = _scalar(handle.name, samples._core.column(handle.name), part)
    if state is not None:
        values = values == handle.state_finder()(state)
    chains = getattr(samples, "chains", 1)
    return values[: len(values) - len(values) % chains].reshape(-1, chains).astype(float)


def trace(samples: Samples, name: Name) -> Arrays:
    """The `values`, or state positions, of each chain, a row each, at every `sweep`."""
    values = _series(samples, name, None).T
    return {"sweep": np.arange(values.shape[1]), "values": values}


def default_state(samples: Samples, name: Name) -> Any:
    """The one whose probability `convergence` follows: the last, or None if there are none."""
    states = _find(samples, name)[0].states
    return states[-1] if states else None


def convergence(samples: Samples, name: Name, state: Any = None) -> Arrays:
    """The `estimate` of a mean, or of the probability of `state`, and its `stderr` after `draws`.

    The error allows for weights, and between several chains for autocorrelation.
    """
    values = _series(samples, name, default_state(samples, name) if state is None else state)
    sweeps, chains = values.shape
    ends = np.unique(np.geomspace(min(sweeps, 10), sweeps, 200).round().astype(int)) - 1
    if chains > 1:
        means = values.cumsum(axis=0)[ends] / (ends[:, None] + 1)
        estimate, stderr = means.mean(axis=1), means.std(axis=1, ddof=1) / np.sqrt(chains)
    else:
        weights = np.exp(samples.log_weights - samples.log_weights.max())
        centre = np.average(values[:, 0], weights=weights)
        offsets = values[:, 0] - centre
        ends = ends[weights.cumsum()[ends] > 1e-100]
        sums = [
            np.cumsum(weights**w * offsets**p)[ends]
            for w, p in ((1, 0), (1, 1), (2, 0), (2, 1), (2, 2))
        ]
        shift = sums[1] / sums[0]
        spread = sums[4] - 2 * shift * sums[3] + shift**2 * sums[2]
        estimate, stderr = centre + shift, np.sqrt(np.maximum(spread, 0)) / sums[0]
    return {"draws": (ends + 1) * chains, "estimate": estimate, "stderr": stderr}


def track(result: Any, name: Name) -> Arrays:
    """A filter's `time` steps, with `states` and `probs` (steps by states), or `mean` and `std`."""
    name, part = _split(name, result.names)
    time = np.array(result.times)
    if states := result._layout.place(name)[0]:
        return {
            "time": time,
            "states": np.array([str(s) for s in states]),
            "probs": result.probs(name),
        }
    mean, std = (_scalar(name, values, part) for values in (result.mean(name), result.std(name)))
    return {"time": time, "mean": mean, "std": std}
