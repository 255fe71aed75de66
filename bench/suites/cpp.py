"""The main operations through C++, beside the same through Python. A ratio is what Python adds."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import bayesweave as bw

from ..harness import Bench, Contender, Missing, Table
from ..operations.shapes import SHAPES, Shape, other_families
from ..peers import Worker

SIZES = {"tiny": 8, "large": 100_000, "tenfold": 1_000_000}


def run(bench: Bench) -> None:
    bench.brief = True
    program = os.environ.get("BAYESWEAVE_CPP_BENCH", "build/bayesweave_bench")
    if not Path(program).exists():
        raise Missing(f"{program} is not built (run make bench, or set BAYESWEAVE_CPP_BENCH)")
    shapes = {shape.__name__: shape for shape in SHAPES if shape is not other_families}
    names = bench.select(shapes)
    for label in list(SIZES)[: 3 if bench.full else 1 if bench.quick else 2]:
        with bench.table(f"C++, {label} networks", "us") as table:
            for name in names:
                with tempfile.TemporaryDirectory() as folder:
                    _compare(table, name, shapes[name](SIZES[label]), program, f"{folder}/m.json")


def _compare(table: Table, shape: str, made: Shape, program: str, path: str) -> None:
    net, evidence, target = made.net, made.evidence, made.net.names[0]
    net.save(path)
    command = [program, path, target]
    for name, value in evidence.items():
        command += [name, ",".join(map(str, np.ravel(value)))]
    worker, tree = Worker(command), bw.JunctionTree(net)
    calls: dict[str, Callable[[], Any]] = {
        "load": lambda: len(bw.load(path)),
        "first query": lambda: bw.JunctionTree(net).query(None, evidence).log_evidence,
        "repeated query": lambda: tree.query(None, evidence).log_evidence,
        "one target": lambda: bw.VariableElimination(net).query(target, evidence).log_evidence,
        "most_probable": lambda: len(tree.most_probable(evidence)),
        "sample": lambda: len(bw.PriorSampler(net, 1000, seed=0).sample()),
    }
    for name, call in calls.items():
        python = {"Python": lambda call=call: Contender(call)}
        table.compare(f"{shape}: {name}", Contender(lambda name=name: worker.ask(name)), python)
