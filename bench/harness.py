"""Timing side by side, and tables of the ratios."""

import contextlib
import ctypes
import importlib
import json
import math
import os
import platform
import re
import statistics
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import bayesweave as bw

OURS = "bayesweave"
_SCALES = {"s": 1.0, "ms": 1e3, "us": 1e6, "ns": 1e9}
_SHORTEST_RUN = 0.01  # seconds; a quicker call is repeated
_FEWEST_RUNS, _MOST_RUNS = 3, 7
_PATIENCE = 0.5  # seconds, after which the fewest runs of a contender will do


class Missing(Exception):
    """A peer or a data file is not on this machine."""


class Unsupported(Exception):
    """A peer cannot do this case."""


class Timed(NamedTuple):
    """What a call returns when it keeps its own time, as one in another process must."""

    seconds: float
    result: Any
    elsewhere: bool = False  # in another process, whose memory is not measured


@dataclass
class Contender:
    """`run` is timed. It does `work` units of work, and `summary` of its result is checked."""

    run: Callable[[], Any]
    work: float = 1
    summary: Callable[[Any], Any] = lambda result: result

    def time(self) -> Timed:
        start = time.perf_counter()
        result = self.run()
        return result if isinstance(result, Timed) else Timed(time.perf_counter() - start, result)


def close(ours: Any, theirs: Any) -> bool:
    """The default check: arrays of one shape that agree to nine digits."""
    return np.shape(ours) == np.shape(theirs) and np.allclose(ours, theirs, rtol=1e-9, atol=1e-12)


@dataclass
class Bench:
    """One suite's options and results, which are saved to `log` as they come."""

    quick: bool = False
    full: bool = False
    only: list[str] = field(default_factory=list)
    log: Path | None = None
    cases: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    tables: list[dict[str, Any]] = field(default_factory=list)
    skipped: str | None = None
    brief: bool = False  # set by a suite of very many rows: the fewest runs will do

    def select(self, cases: Iterable[str], slow: Iterable[str] = ()) -> list[str]:
        """The cases that --only leaves. The `slow` ones need it, or --full."""
        left_out = set() if self.full else set(slow)
        chosen = [c for c in cases if (c in self.only if self.only else c not in left_out)]
        self.cases += chosen
        return chosen

    @contextlib.contextmanager
    def table(
        self, title: str, unit: str, *, overall: float | None = None, each: float | None = None
    ) -> Iterator["Table"]:
        """`unit` starts with s, ms, us or ns, as in "ns a value".

        The targets are ratios to the fastest peer: `overall` for the geometric mean, `each` for
        every case.
        """
        record = {"title": title, "unit": unit, "overall": overall, "each": each, "rows": []}
        self.tables.append(record | {"verdict": "not judged: unfinished"})
        table = Table(self, self.tables[-1])
        yield table
        table.conclude()

    def save(self) -> None:
        if self.log:
            kept = {key: getattr(self, key) for key in ("cases", "failures", "tables", "skipped")}
            self.log.with_suffix(".new").write_text(json.dumps(kept))
            self.log.with_suffix(".new").replace(self.log)


class Table:
    """Prints each row as soon as it is measured."""

    def __init__(self, bench: Bench, record: dict[str, Any]) -> None:
        self._bench, self._record = bench, record
        self._doubts = {"this is a quick run": None} if bench.quick else {}
        self.rows: list[dict[str, Any]] = record["rows"]

    def compare(
        self,
        case: str,
        ours: Contender,
        peers: Mapping[str, Callable[[], Contender]],
        check: Callable[[Any, Any], bool] = close,
    ) -> None:
        """Adds a row.

        A peer is a function that sets it up, and may raise `Missing` or `Unsupported`. `check`
        takes our summary and a peer's.
        """
        contenders, absent = {OURS: ours}, []
        for name, prepare in peers.items():
            try:
                contenders[name] = prepare()
            except Missing as reason:
                absent.append(name)
                self._doubts[str(reason)] = None
            except Unsupported:
                pass
        scale = _SCALES[self._record["unit"].split()[0]]
        summaries, figures = _measure(contenders, self._bench, scale)
        rivals = sorted(set(contenders) - {OURS}, key=lambda name: figures[name]["median"])
        wrong = [name for name in rivals if not check(summaries[OURS], summaries[name])]
        row = {"case": case, "figures": figures, "absent": absent, "peer": None, "ratio": None}
        verdict = "n/a"
        if wrong:
            verdict = f"results differ from {', '.join(wrong)}"
            self._bench.failures.append(f"{self._record['title']}, {case}: {verdict}")
            self._doubts[f"results differ on {case}"] = None
        elif rivals:
            row |= {"peer": rivals[0]}
            row |= {"ratio": figures[rivals[0]]["median"] / figures[OURS]["median"]}
            verdict = f"{digits(row['ratio'])}x"
        if not self.rows:
            print(f"\n### {self._record['title']} ({self._record['unit']})\n")
            print_row(["case", OURS, "peers", "ratio"])
            print_row(["---", "---:", "---", "---:"])
        others = [f"{name} {_cell(figures[name])}" for name in rivals]
        others += [f"{name} not installed" for name in absent]
        print_row([case, _cell(figures[OURS]), "; ".join(others), verdict])
        self.rows.append(row)
        self._bench.save()

    def conclude(self) -> None:
        ratios = {row["case"]: row["ratio"] for row in self.rows if row["ratio"]}
        overall, each = self._record["overall"] or 0, self._record["each"] or 0
        mean = statistics.geometric_mean(ratios.values()) if ratios else math.nan
        missed = ["overall"] * (mean < overall)
        missed += [f"on {case}" for case, ratio in ratios.items() if ratio < each]
        verdict = f"missed {'; '.join(missed)}" if missed else "met"
        if self._doubts or not ratios:
            verdict = f"not judged: {'; '.join(self._doubts) or 'no peer ran'}"
        self._record["verdict"] = verdict if overall or each else ""
        self._bench.save()
        if self.rows:
            lines = [f"Geometric mean: {digits(mean)}x."] * bool(ratios)
            lines += [f"Target {target(self._record)}: {verdict}."] * bool(overall or each)
            print("\n" + " ".join(lines), flush=True)


def run_suite(name: str, bench: Bench) -> None:
    suite = importlib.import_module(f"{__package__}.suites.{name}")
    print(f"\n## {name}\n\n{suite.__doc__}", flush=True)
    bw.set_threads(1)
    try:
        suite.run(bench)
    except Missing as reason:
        bench.skipped = str(reason)
        print(f"\nSkipped: {reason}.")
    bench.save()


def _measure(
    contenders: Mapping[str, Contender], bench: Bench, scale: float
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The summary and memory of a warm-up call, and the time of a unit of work in later runs."""
    summaries, figures, repeats, runs = {}, {}, {}, {}
    for name, contender in contenders.items():
        (seconds, result, elsewhere), megabytes = with_memory(contender.time)
        summaries[name] = contender.summary(result)
        del result
        figures[name] = {"runs": [], "megabytes": None if elsewhere else megabytes}
        if seconds < _SHORTEST_RUN:  # timed again, as the first call may have been far slower
            start = time.perf_counter()
            contender.time()
            seconds = time.perf_counter() - start
        repeats[name] = math.ceil(_SHORTEST_RUN / max(seconds, 1e-6))
        affordable = 0 if bench.quick or bench.brief else _PATIENCE / max(seconds, 1e-6)
        runs[name] = _MOST_RUNS if bench.full else max(affordable, _FEWEST_RUNS)
    for run in range(1, _MOST_RUNS + 1):
        for name, contender in contenders.items():
            if run <= runs[name]:
                seconds = statistics.fmean(contender.time().seconds for _ in range(repeats[name]))
                figures[name]["runs"].append(scale * seconds / contender.work)
    for own in figures.values():
        own["median"] = statistics.median(own["runs"])
        own["spread"] = (max(own["runs"]) - min(own["runs"])) / (2 * own["median"])
    return summaries, figures


def with_memory(call: Callable[[], Any]) -> tuple[Any, float | None]:
    """The result, and the most megabytes that the call added. Only Linux with glibc tells."""

    def peak() -> float:
        status = Path("/proc/self/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    try:
        ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse freed pages unseen
        Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    except (AttributeError, OSError):
        return call(), None
    before = peak()
    return call(), max(peak() - before, 0)


def _cell(figures: dict[str, Any]) -> str:
    memory = "" if figures["megabytes"] is None else f", {figures['megabytes']:,.0f} MB"
    return f"{digits(figures['median'])} ±{figures['spread']:.0%}{memory}"


def target(table: dict[str, Any]) -> str:
    labels = {"overall": "overall", "each": "on each"}
    return " and ".join(f"{table[key]:g}x {label}" for key, label in labels.items() if table[key])


def digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 99.95 else f"{value:#.3g}"


def print_row(cells: list[str]) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def cpu_count() -> int:
    """The CPUs that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe_machine() -> str:
    build, info = bw.build_info(), Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    return (
        f"{model[1] if model else platform.machine()}, {cpu_count()} CPUs, {platform.system()}, "
        f"Python {platform.python_version()}, NumPy {np.__version__}, "
        f"bayesweave {build['version']} ({build['isa']}, compiler {build['compiler']}).\n"
        "Times are medians, ± half the range of the runs, on one thread unless stated. Memory is "
        "the most that a first call adds. A ratio is the fastest peer's time over ours."
    )
