"""Every public operation, on generated inputs: tiny, large and ten times that.

Where there is no peer, "a copy" moves one double for each unit of the work: a limit that nothing
reaches, which serves to rank the operations. Each shape of network gets the main operations, and
two get all of them; with --full, every shape does. A case for --only is a group of operations.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

import bayesweave as bw

from ..harness import OURS, Bench, Contender, Table, digits, print_row
from ..operations import Operation, algebra, networks, shapes

SIZES = {"tiny": 8, "large": 100_000, "tenfold": 1_000_000}
THOROUGH = [shapes.deep_chain, shapes.gaussian_chain]
WORST = 25
LARGEST_COPY = 10**7
# Caches alone can double the time of a unit of work.
TOLERABLE_GROWTH = 2.5
# Seconds on the large input, above which the tenfold one needs --full.
SLOW = 0.05

Group = Callable[[int], Iterator[Operation]]


def run(bench: Bench) -> None:
    bench.brief = True
    groups: dict[str, Group] = {
        group.__name__: group
        for group in (algebra.tables, algebra.scalars, algebra.gaussians, networks.series)
    }
    for shape in shapes.SHAPES:
        thorough = bench.full or shape in THOROUGH
        groups[shape.__name__] = functools.partial(_on_shape, shape, thorough)
    groups["commands"] = networks.commands
    rows: dict[str, dict[str, Any]] = {}
    for name in bench.select(groups):
        with bench.table(f"Operations: {name.replace('_', ' ')}", "us") as table:
            for label, size in list(SIZES.items())[: 1 if bench.quick else None]:
                if (name, label) == ("commands", "large") and not bench.full:
                    continue  # starting Python would be most of it
                for operation in groups[name](size):
                    own = rows.setdefault(f"{name}: {operation.name}", {})
                    large = own["large"]["figures"][OURS]["median"] if "large" in own else 0
                    if bench.full or large < 1e6 * SLOW:
                        own |= _compare(table, operation, label)
    _rank(rows)


def _on_shape(
    make: Callable[[int], shapes.Shape], thorough: bool, size: int
) -> Iterator[Operation]:
    shape = make(size)
    yield Operation("build", shape.work, lambda: make(size))
    yield from networks.core(shape)
    if thorough:
        yield from networks.rest(shape)


def _compare(table: Table, operation: Operation, label: str) -> dict[str, Any]:
    name, work, ours, peer, theirs, check = operation
    rival = Contender(theirs)
    if theirs is None:
        source = np.ones(min(int(work), LARGEST_COPY))
        copy = functools.partial(np.copyto, np.ones_like(source), source)
        peer, rival, check = "a copy", Contender(copy, len(source) / work), lambda *_: True
    try:
        table.compare(f"{name}, {label}", Contender(ours), {peer: lambda: rival}, check)
    except bw.Error as error:
        print_row([f"{name}, {label}", "refused", type(error).__name__, "n/a"])
        return {}
    row = table.rows[-1]
    row["work"] = work
    if theirs is None:  # a copy is no peer, and stays out of the summary
        row |= {"copies": 1 / row["ratio"], "peer": None, "ratio": None}
    return {label: row}


def _rank(rows: dict[str, dict[str, Any]]) -> None:
    def unit_time(row: dict[str, Any]) -> float:
        return row["figures"][OURS]["median"] / row["work"]

    beside, alone, growth = {}, {}, {}
    for name, own in rows.items():
        for label, row in own.items():
            if "copies" in row and label == "large":
                alone[name] = row["copies"]
            elif (row["ratio"] or 1) < 1:
                beside[f"{name}, {label} ({row['peer']})"] = 1 / row["ratio"]
        if {"large", "tenfold"} <= set(own):
            growth[name] = unit_time(own["tenfold"]) / unit_time(own["large"])
    growth = {name: factor for name, factor in growth.items() if factor > TOLERABLE_GROWTH}
    for title, factors in [
        ("Slower than a peer", beside),
        ("Dearer for each unit of work at ten times the size", growth),
        ("Farthest from a copy, on the large input", dict(_sorted(alone)[:WORST])),
    ]:
        print(f"\n### {title}\n\n| operation | factor |\n| --- | ---: |")
        for name, factor in _sorted(factors):
            print_row([name, f"{digits(factor)}x"])


def _sorted(factors: dict[str, float]) -> list[tuple[str, float]]:
    return sorted(factors.items(), key=lambda item: -item[1])
