"""What the pictures share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from bayesweave.report import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAIN = "#2a6fbb"
FAINT = "#8a8f98"
OBSERVED = "#d9730d"


def axes(ax: Axes | None, size: tuple[float, float] = (6, 3.6)) -> Axes:
    """`ax`, or those of a new figure of this size in inches."""
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError('pictures need matplotlib: install the "plot" extra') from error
    fresh = pyplot.subplots(figsize=size, layout="constrained")[1]
    fresh.spines[["top", "right"]].set_visible(False)
    return fresh


def plain(text: object) -> str:
    """Keeps matplotlib from reading a label as a formula."""
    return printable(text).replace("$", r"\$")
