"""The summary of a whole run, as Markdown and as a chart."""

import statistics
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .harness import OURS, digits, target

Record = dict[str, Any]


def _tables(results: Record) -> Iterator[tuple[str, Record]]:
    for name, suite in results["suites"].items():
        yield from ((name, table) for table in suite["tables"] if table["rows"])


def _ratios(table: Record) -> list[float]:
    return [row["ratio"] for row in table["rows"] if row["ratio"]]


def _span(values: list[float], suffix: str = "") -> str:
    return " to ".join(dict.fromkeys(digits(end(values)) + suffix for end in (min, max)))


def _line(suite: str, table: Record) -> list[str]:
    rows, ratios = table["rows"], _ratios(table)
    ours = [row["figures"][OURS] for row in rows]
    theirs = [row["figures"][row["peer"]] for row in rows if row["peer"]]
    peers = [row["peer"] for row in rows if row["peer"]]
    peers += [f"{name} (not installed)" for row in rows for name in row["absent"]]
    ratio = f"{digits(statistics.geometric_mean(ratios))}x" if ratios else ""
    peaks = [[f["megabytes"] for f in own if f["megabytes"] is not None] for own in (ours, theirs)]
    return [
        suite,
        table["title"],
        str(len(rows)),
        f"{_span([own['median'] for own in ours])} {table['unit']}",
        f"±{statistics.median(own['spread'] for own in ours):.0%}",
        " / ".join(f"{max(own):,.0f}" if own else "n/a" for own in peaks),
        ", ".join(dict.fromkeys(peers)),
        f"{ratio} ({_span(ratios, 'x')})" if len(ratios) > 1 else ratio,
        target(table),
        table["verdict"],
    ]


def summary(results: Record) -> str:
    header = ["Suite", "Work", "Cases", "Ours", "Median spread", "Peak MB, ours / peer's"]
    header += ["Fastest peer", "Ratio (range)", "Target", "Verdict"]
    rows = [header, ["---"] * len(header), *(_line(*each) for each in _tables(results))]
    lines = ["## Summary", "", results["machine"], "", *(f"| {' | '.join(r)} |" for r in rows), ""]
    for name, suite in results["suites"].items():
        lines += [f"- {name} was skipped: {suite['skipped']}."] * bool(suite["skipped"])
        lines += [f"- **{name} failed**: {failure}." for failure in suite["failures"]]
    seconds = ", ".join(f"{name} {suite['seconds']}" for name, suite in results["suites"].items())
    return "\n".join([*lines, f"- Seconds taken: {seconds}.", ""])


def draw(results: Record, path: Path) -> None:
    """A line for each table that has a target, and a dot for each of its cases."""
    tables = [table for _, table in _tables(results) if _ratios(table) and target(table)]
    path.unlink(missing_ok=True)
    try:
        from matplotlib.figure import Figure
    except ImportError:
        print("\nNo chart is drawn: matplotlib is not installed.")
        return
    if not tables:
        return
    figure = Figure(figsize=(11, 1.5 + 0.3 * len(tables)), layout="constrained")
    axes = figure.subplots()
    for line, table in enumerate(tables):
        ratios = _ratios(table)
        marks = [
            ("a case", ratios, "o", 18, "#8fb4d9"),
            ("geometric mean", [statistics.geometric_mean(ratios)], "D", 30, "#17466f"),
            ("target for each case", [table["each"] or float("nan")], "|", 200, "#c4510a"),
            ("target for the mean", [table["overall"] or float("nan")], "|", 200, "black"),
        ]
        for label, values, marker, size, colour in marks:
            where = [line] * len(values)
            axes.scatter(values, where, size, colour, marker=marker, label=None if line else label)
    axes.axvline(1, color="0.5", linewidth=1)
    axes.set(xscale="log", xlabel="Times as fast as the fastest peer", ylim=(len(tables), -1))
    axes.xaxis.set_major_formatter("{x:,g}x")
    axes.tick_params(which="minor", labelbottom=False)
    axes.set_yticks(range(len(tables)), [table["title"] for table in tables])
    axes.grid(color="0.92")
    axes.set_axisbelow(True)
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    figure.savefig(path, dpi=110)
