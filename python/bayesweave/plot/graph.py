"""The network, with each node's posterior inside its box. Lengths are in points."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweave.errors import TooLarge
from bayesweave.plot import data
from bayesweave.plot.layout import Point, layered
from bayesweave.plot.style import FAINT, MAIN, OBSERVED, axes
from bayesweave.report import moment_text, printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayesweave.network import Network
    from bayesweave.results import Posterior

MOST_NODES = 500
_FONT, _LINE, _PAD, _GAP = 9.0, 12.0, 5.0, 14.0
_BAR, _CURVE = 40.0, 26.0
_MOST_ROWS, _LONGEST = 8, 28
_LARGEST_INCHES = 60


@dataclass
class _Box:
    title: str
    observed: bool
    rows: list[tuple[str, str, float | None]] = field(default_factory=list)
    """Text on the left and on the right, and the length of a bar between them."""
    curve: data.Arrays | None = None

    def size(self) -> Point:
        widths = [
            _width(left) + _width(right) + _PAD + (0 if bar is None else _BAR + _PAD)
            for left, right, bar in self._widest()
        ]
        height = _LINE * (1 + len(self.rows)) + (_CURVE if self.curve else 0)
        return max(_width(self.title, "bold"), *widths, 0) + 2 * _PAD, height + 2 * _PAD

    def _widest(self) -> list[tuple[str, str, float | None]]:
        """Bars line up, so every row leaves room for the longest label."""
        left = max((row[0] for row in self.rows), key=_width, default="")
        return [(left, right, bar) for _, right, bar in self.rows]


def _width(text: str, weight: Any = "normal") -> float:
    from matplotlib.font_manager import FontProperties
    from matplotlib.textpath import text_to_path

    font = FontProperties(size=_FONT, weight=weight)
    return 1.08 * text_to_path.get_text_width_height_descent(text, font, ismath=False)[0]


def _short(text: object) -> str:
    """Without its middle, since long names often differ only at the end."""
    line, half = printable(" ".join(str(text).split())), _LONGEST // 2
    return line if len(line) <= _LONGEST else f"{line[:half]}…{line[1 - half :]}"


def _spread(mean: float | None, sd: float | None) -> str:
    """The mean has digits down to the first of the deviation."""
    if mean is None:
        return "undefined"
    digits = np.floor(np.log10(abs(mean))) - np.floor(np.log10(sd)) + 1 if mean and sd else 0
    return f"{mean:.{np.clip(digits, 3, 12):.0f}g} ± {moment_text(sd, 2)}"


def _box(name: str, posterior: Posterior | None, observed: bool) -> _Box:
    box = _Box(_short(name), observed)
    if posterior is None or name not in posterior:
        return box
    summary = posterior.summary(name)
    if "states" in summary:
        probs = np.array(summary["probs"])
        shown = np.sort(np.argsort(-probs, kind="stable")[: _MOST_ROWS - (len(probs) > _MOST_ROWS)])
        bars = [(summary["states"][at], probs[at]) for at in shown]
        if len(shown) < len(probs):
            bars.append((f"{len(probs) - len(shown)} others", np.delete(probs, shown).sum()))
        box.rows = [(_short(state), f"{p:.1%}", p) for state, p in bars]
    elif isinstance(summary["mean"], list):
        parts = list(enumerate(zip(summary["mean"], summary["sd"], strict=True)))
        box.rows = [(f"[{at}]", _spread(*part), None) for at, part in parts[:_MOST_ROWS]]
    elif summary["sd"] == 0:
        box.rows = [("value", f"{summary['mean']:.7g}", None)]
    else:
        box.rows = [("mean, sd", _spread(summary["mean"], summary["sd"]), None)]
        try:
            box.curve = data.marginal(posterior, name)
        except TooLarge:
            box.curve = None
    return box


def network(net: Network, posterior: Posterior | None = None, *, ax: Axes | None = None) -> Axes:
    """The graph, parents above children, with each target's marginal and the evidence in orange."""
    if len(net) > MOST_NODES:
        raise TooLarge(f"a picture may have {MOST_NODES} nodes, not {len(net)}; use to_dot")
    observed = set(posterior.observed) if posterior is not None else set()
    is_own = ax is None
    ax = axes(ax)
    boxes = {name: _box(name, posterior, name in observed) for name in net}
    sizes = {name: box.size() for name, box in boxes.items()}
    layout = layered({name: net.parents(name) for name in net}, sizes, _GAP)

    corners = [(0.0, 0.0)] * (not boxes) + [point for arc in layout.arcs for point in arc]
    for name, (x, y) in layout.tops.items():
        corners += [(x - sizes[name][0] / 2, y), (x + sizes[name][0] / 2, y + sizes[name][1])]
        _draw_box(ax, boxes[name], x - sizes[name][0] / 2, y, *sizes[name])
    for arc in layout.arcs:
        _draw_arc(ax, arc)
    low, high = np.min(corners, axis=0) - _PAD, np.max(corners, axis=0) + _PAD
    ax.set(xlim=(low[0], high[0]), ylim=(high[1], low[1]), aspect="equal")
    ax.set_axis_off()
    if is_own and (figure := ax.get_figure(root=True)):
        inches = (high - low) / 72
        figure.set_size_inches(*inches * min(1, _LARGEST_INCHES / inches.max()) + 0.1)
    return ax


def _draw_arc(ax: Axes, points: list[Point]) -> None:
    from matplotlib.patches import PathPatch, Polygon
    from matplotlib.path import Path

    vertices, codes = points[:2], [Path.MOVETO, Path.LINETO]
    for above, start, end in zip(points[1::2], points[2::2], points[3::2], strict=False):
        middle = (above[1] + start[1]) / 2
        vertices += [(above[0], middle), (start[0], middle), start, end]
        codes += [Path.CURVE4] * 3 + [Path.LINETO]
    ax.add_artist(PathPatch(Path(vertices, codes), fill=False, color=FAINT, linewidth=0.9))
    x, y = points[-1]
    ax.add_artist(Polygon([(x, y), (x - 2.5, y - 6), (x + 2.5, y - 6)], color=FAINT, linewidth=0))


def _draw_box(ax: Axes, box: _Box, left: float, top: float, width: float, height: float) -> None:
    from matplotlib.patches import FancyBboxPatch, Rectangle

    from bayesweave.plot.scaled_text import ScaledText

    def write(text: str, x: float, line: int, **options: Any) -> None:
        y = top + _PAD + _LINE * (line + 0.5)
        ax.add_artist(ScaledText(x, y, text, _FONT, va="center", **options))

    colour = OBSERVED if box.observed else MAIN
    fill = "#fff3e6" if box.observed else "white"
    ax.add_artist(
        FancyBboxPatch(
            (left, top),
            width,
            height,
            "round,pad=0,rounding_size=4",
            edgecolor=colour,
            facecolor=fill,
        )
    )
    write(box.title, left + width / 2, 0, ha="center", weight="bold")
    start = left + 2 * _PAD + max((_width(row[0]) for row in box.rows), default=0)
    for line, (label, number, bar) in enumerate(box.rows, 1):
        write(label, left + _PAD, line)
        write(number, left + width - _PAD, line, ha="right")
        if bar is not None:
            corner = start, top + _PAD + _LINE * (line + 0.15)
            ax.add_artist(Rectangle(corner, _BAR * bar, 0.7 * _LINE, color=colour, linewidth=0))
    if box.curve is None:
        return
    bottom = top + height - _PAD
    span = np.r_[box.curve["x"], box.curve["atoms"]]
    for key, values, draw in ("x", "density", ax.fill_between), ("atoms", "masses", ax.vlines):
        if len(box.curve[key]):
            x = np.interp(
                box.curve[key], (span.min(), span.max()), (left + _PAD, left + width - _PAD)
            )
            draw(
                x,
                bottom,
                bottom - (_CURVE - 3) * box.curve[values] / box.curve[values].max(),
                color=colour,
                linewidth=0.8,
            )
