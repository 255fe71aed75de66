"""Large sampling work on several threads, beside the same on one, with identical results."""

import contextlib
from collections.abc import Callable
from typing import Any

import numpy as np

import bayesweave as bw
import reference
from support import to_network

from ..data import networks
from ..harness import Bench, Contender, Missing, Table, cpu_count
from ..models import read_model

PUBLISHED = ["alarm", "munin2", "waste"]


def run(bench: Bench) -> None:
    if cpu_count() == 1:
        raise Missing("this process may use only one CPU")
    models = {
        "random-discrete": lambda: reference.random_discrete(0, 200, max_states=4),
        "random-gaussian": lambda: reference.random_gaussian(0, 100),
        "random-hybrid": lambda: reference.random_hybrid(0, 40, 60),
    }
    with contextlib.suppress(Missing):
        paths = networks()
        models |= {name: lambda name=name: read_model(paths[name]) for name in PUBLISHED}
    powers = [2**power for power in range(1, cpu_count().bit_length())]
    for threads in sorted({*powers, cpu_count()}):
        target = 1.7 if threads == 2 else None
        with bench.table(f"Sampling on {threads} threads", "ns a value", each=target) as table:
            for case in bench.select(models):
                _compare(
                    table,
                    case,
                    models[case](),
                    threads,
                    10**8 if bench.full else 10**7 if bench.quick else 3 * 10**7,
                )


def _compare(table: Table, case: str, model: reference.Model, threads: int, values: int) -> None:
    net, n = to_network(model), values // len(model.names)
    *targets, last = model.names
    evidence = reference.random_evidence(model, 0, 1, among=[last])
    prior, weighting = bw.PriorSampler(net, n=n), bw.LikelihoodWeighting(net, n=n)

    def on(count: int, work: Callable[[], Any], summary: Callable[[Any], Any]) -> Contender:
        def call() -> Any:
            bw.set_threads(count)
            return work()

        return Contender(call, n * len(model.names), summary)

    def row(label: str, work: Callable[[], Any], summary: Callable[[Any], Any]) -> None:
        one = {"one thread": lambda: on(1, work, summary)}
        table.compare(f"{case}, {label}", on(threads, work, summary), one, np.array_equal)

    row("prior draws", lambda: prior.sample(seed=0), lambda draws: draws[last])
    row(
        "weighted query",
        lambda: weighting.query(targets, evidence, seed=0),
        lambda p: p.log_evidence,
    )
