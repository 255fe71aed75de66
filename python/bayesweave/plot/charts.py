"""Charts of marginals, joints, chains and tracks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweave.arguments import Name, to_name
from bayesweave.errors import EvidenceError
from bayesweave.plot import data
from bayesweave.plot.style import FAINT, MAIN, axes, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesweave.results import Posterior
    from bayesweave.samples import Samples

_Z95 = 1.959964
_MOST_CHAINS, _MOST_MASSES = 8, 6


def marginal(posterior: Posterior, name: Name, *, ax: Axes | None = None) -> Axes:
    """Bars with 95% error bars; or a density, with a mixture's components and any point masses."""
    return _marginals(ax, name, [("", MAIN, data.marginal(posterior, name))])


def prior_posterior(
    prior: Posterior, posterior: Posterior, name: Name, *, ax: Axes | None = None
) -> Axes:
    """The marginals of two answers, such as those without and with evidence."""
    layers = [("prior", FAINT, prior), ("posterior", MAIN, posterior)]
    shown = [(label, colour, data.marginal(each, name)) for label, colour, each in layers]
    ax = _marginals(ax, name, shown)
    ax.legend(frameon=False, loc="best" if "states" in shown[0][2] else "upper right")
    return ax


def _marginals(ax: Axes | None, name: Name, layers: list[tuple[str, str, data.Arrays]]) -> Axes:
    if "states" in layers[0][2]:
        states = list(dict.fromkeys(state for _, _, shown in layers for state in shown["states"]))
        ax = axes(ax, (6, min(40, 1.2 + 0.25 * len(states) * len(layers))))
        height = 0.8 / len(layers)
        for at, (label, colour, shown) in enumerate(layers):
            rows = np.array([states.index(state) for state in shown["states"]]) - 0.4
            rows += (at + 0.5) * height
            errors = _Z95 * shown["stderr"] if shown["stderr"].any() else None
            ax.barh(rows, shown["probs"], height, xerr=errors, color=colour, label=label)
        ax.set_yticks(range(len(states)), [plain(state) for state in states])
        ax.set(xlabel="probability", ylabel=plain(to_name(name)), ylim=(len(states) - 0.5, -0.5))
        return ax
    ax = axes(ax)
    has_density, masses = any(len(shown["x"]) for _, _, shown in layers), []
    for label, colour, shown in layers:
        ax.plot(shown["x"], shown["density"], color=colour, label=label)
        ax.fill_between(shown["x"], shown["density"], color=colour, alpha=0.15, linewidth=0)
        for curve in shown["components"] if len(layers) == 1 else ():
            ax.plot(shown["x"], curve, color=colour, linewidth=0.8, linestyle="--")
        # Beside a density, a point mass has no height of its own, so its probability is written.
        scale = shown["density"].max(initial=0) or 1
        heights = shown["masses"]
        if has_density and len(heights):
            heights = heights / heights.max() * scale
        ax.vlines(shown["atoms"], 0, heights, color=colour)
        ax.plot(shown["atoms"], heights, "o", color=colour, markersize=4)
        if has_density and len(heights):
            likeliest = np.sort(np.argsort(-shown["masses"])[:_MOST_MASSES])
            masses += [
                f"{label} P({shown['atoms'][at]:.4g}) = {shown['masses'][at]:.2g}"
                for at in likeliest
            ]
    corner = (0.02, "left") if len(layers) > 1 else (0.98, "right")  # clear of the legend
    ax.text(corner[0], 0.98, "\n".join(masses), ha=corner[1], va="top", transform=ax.transAxes)
    ax.set(xlabel=plain(to_name(name)), ylabel="density" if has_density else "probability")
    ax.set_ylim(bottom=0)
    return ax


def joint(posterior: Posterior, x: Name, y: Name, *, ax: Axes | None = None) -> Axes:
    """Draws of two continuous scalars, and the 50% and 95% ellipses of each Gaussian component."""
    shown = data.joint(posterior, x, y)
    ax = axes(ax, (5, 4.2))
    ax.scatter(
        shown["draws"][:, 0], shown["draws"][:, 1], s=3, color=FAINT, alpha=0.4, linewidths=0
    )
    angles = np.linspace(0, 2 * np.pi, 120)
    for weight, mean, covariance in zip(
        shown["weights"], shown["means"], shown["covariances"], strict=True
    ):
        variances, directions = np.linalg.eigh(covariance)
        ring = directions * np.sqrt(variances.clip(0)) @ np.array([np.cos(angles), np.sin(angles)])
        strength = 0.25 + 0.75 * weight / shown["weights"].max()
        for level, style in (0.5, "-"), (0.95, "--"):
            points = mean[:, None] + np.sqrt(-2 * np.log1p(-level)) * ring
            ax.plot(*points, color=MAIN, alpha=strength, linestyle=style, linewidth=1.2)
    ax.set(xlabel=plain(to_name(x)), ylabel=plain(to_name(y)))
    return ax


def trace(samples: Samples, name: Name, *, ax: Axes | None = None) -> Axes:
    """The path of each of the first eight chains."""
    shown = data.trace(samples, name)
    ax = axes(ax)
    ax.plot(shown["sweep"], shown["values"][:_MOST_CHAINS].T, linewidth=0.6, alpha=0.7)
    ax.set(xlabel="sweep", ylabel=plain(to_name(name)))
    return ax


def convergence(samples: Samples, name: Name, state: Any = None, *, ax: Axes | None = None) -> Axes:
    """A running mean, or probability of `state` (by default the last), in its 95% band."""
    state = data.default_state(samples, name) if state is None else state
    shown = data.convergence(samples, name, state)
    ax = _band(axes(ax), shown["draws"], shown["estimate"], shown["stderr"])
    label = to_name(name) if state is None else f"P({to_name(name)} = {state})"
    # Under two decades, the labels of a logarithmic axis run into each other.
    scale = "log" if shown["draws"][-1] >= 100 * shown["draws"][0] else "linear"
    ax.set(xscale=scale, xlabel="draws", ylabel=plain(label))
    return ax


def track(result: Any, name: Name, *, observed: Any = None, ax: Axes | None = None) -> Axes:
    """A filter's or smoother's mean in a band of 1.96 deviations, or its stacked probabilities.

    `observed` is a value for each step, to draw as dots.
    """
    shown = data.track(result, name)
    if observed is not None and len(observed) != len(shown["time"]):
        raise EvidenceError(f"observed has {len(observed)} values for {len(shown['time'])} steps")
    ax = axes(ax, (7, 3.2))
    if "states" in shown:
        areas = ax.stackplot(shown["time"], shown["probs"].T, step="mid")
        ax.legend(
            areas,
            [plain(state) for state in shown["states"]],
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
        )
        ax.set_ylim(0, 1)
    else:
        _band(ax, shown["time"], shown["mean"], shown["std"])
    if observed is not None:
        ax.plot(shown["time"], np.asarray(observed, dtype=float), ".", color=FAINT, markersize=4)
    ax.set(xlabel="time step", ylabel=plain(to_name(name)))
    return ax


def _band(ax: Axes, x: Any, centre: Any, deviation: Any) -> Axes:
    ax.fill_between(
        x, centre - _Z95 * deviation, centre + _Z95 * deviation, color=MAIN, alpha=0.2, linewidth=0
    )
    ax.plot(x, centre, color=MAIN)
    return ax
