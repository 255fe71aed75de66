"""Results as tables, in text and in HTML."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    from bayesweave.results import Posterior

MOST_ROWS, _MOST_COLUMNS = 5, 10

Table: TypeAlias = Sequence[Sequence[str]]
"""A header, then rows."""


def posterior_parts(posterior: Posterior, most: int | None = None) -> list[str | Table]:
    """A line on the method, then a table for each kind of target, for the first `most` targets."""
    summaries = {name: posterior.summary(name) for name in itertools.islice(posterior, most)}
    columns = 4 if posterior.ess is not None else 3
    parts: list[str | Table] = [_headline(posterior)]
    for header, rows in (
        (("variable", "state", "probability", "stderr"), list(_discrete_rows(summaries))),
        (("variable", "mean", "sd", "stderr"), list(_continuous_rows(summaries))),
    ):
        if rows:
            parts.append([row[:columns] for row in (header, *rows)])
    if len(summaries) < len(posterior):
        parts.append(f"and {len(posterior) - len(summaries):,} more variables")
    return parts


def column_parts(
    headline: str, columns: Mapping[str, Any], most: int = MOST_ROWS
) -> list[str | Table]:
    """The first rows of the first columns."""
    shown = dict(itertools.islice(columns.items(), _MOST_COLUMNS))
    rows = zip(*(list(column[:most]) for column in shown.values()), strict=True)
    cells = [[f"{c:.6g}" if isinstance(c, float) else printable(c) for c in row] for row in rows]
    more = [f"and {len(columns) - len(shown):,} more columns"] if len(columns) > len(shown) else []
    return [headline, [list(map(printable, shown)), *cells], *more] if shown else [headline]


def as_text(parts: Iterable[str | Table]) -> str:
    def aligned(rows: Table) -> str:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)

    return "\n\n".join(part if isinstance(part, str) else aligned(part) for part in parts)


def as_html(parts: Iterable[str | Table]) -> str:
    from html import escape

    def row(cells: Sequence[str], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    def table(rows: Table) -> str:
        body = "".join(row(cells, "td") for cells in rows[1:])
        return f"<table><thead>{row(rows[0], 'th')}</thead><tbody>{body}</tbody></table>"

    inner = "".join(f"<p>{escape(p)}</p>" if isinstance(p, str) else table(p) for p in parts)
    # These classes keep a notebook from typesetting text between dollar signs.
    return f'<div class="tex2jax_ignore mathjax_ignore">{inner}</div>'


class Printed:
    """Gives a result its forms for a terminal and for a notebook."""

    __slots__ = ()

    def _parts(self) -> list[str | Table]:
        raise NotImplementedError

    def __repr__(self) -> str:
        return as_text(self._parts())

    def _repr_html_(self) -> str:
        return as_html(self._parts())


def moment_text(moment: float | None, digits: int) -> str:
    return "undefined" if moment is None else f"{moment:.{digits}g}"


def _headline(posterior: Posterior) -> str:
    line = f"{posterior.method} ({'exact' if posterior.exact else 'approximate'})"
    if posterior.ess is not None:
        line += f": {posterior.draws:,} draws, effective sample size {posterior.ess:,.0f}"
    return line


def printable(label: object) -> str:
    text = str(label)
    return text if text.isprintable() else repr(text)


def _discrete_rows(summaries: dict[str, dict[str, Any]]) -> Iterator[tuple[str, ...]]:
    for name, summary in summaries.items():
        for at, state in enumerate(summary.get("states", ())):
            numbers = f"{summary['probs'][at]:.6g}", f"{summary['stderr'][at]:.2g}"
            yield printable(name) if at == 0 else "", printable(state), *numbers


def _continuous_rows(summaries: dict[str, dict[str, Any]]) -> Iterator[tuple[str, ...]]:
    for name, summary in summaries.items():
        if "states" in summary:
            continue
        numbers = summary["mean"], summary["sd"], summary["stderr"]
        parts = {name: numbers}
        if isinstance(summary["mean"], list):
            parts = {f"{name}[{at}]": row for at, row in enumerate(zip(*numbers, strict=True))}
        for label, (mean, sd, stderr) in parts.items():
            yield (
                printable(label),
                moment_text(mean, 6),
                moment_text(sd, 6),
                moment_text(stderr, 2),
            )
