"""Exact inference on discrete networks, beside the circuits of compiled-knowledge.

A single query observes another tenth of the variables; in a table, 70% of the cells are blank.
"""

import functools
import itertools
from typing import Any

import numpy as np

import bayesweave as bw

from ..data import networks
from ..discrete import Case, Circuit, labelled, on_new_cases, random_cases
from ..harness import Bench, Contender, Table, Timed

PEER = "compiled-knowledge"
QUICK = ["alarm", "hepar2"]
SLOW = ["andes", "pigs"]  # to compile
BATCHES = ["alarm", "hepar2", "hailfinder"]
CASES = 50


def run(bench: Bench) -> None:
    paths = networks("*.bif.gz")
    names = bench.select(QUICK if bench.quick and not bench.only else Circuit.NETWORKS, SLOW)
    nets = {name: bw.load(paths[name]) for name in names}

    @functools.cache
    def circuit(name: str) -> Circuit:
        return Circuit(name, nets[name], _cases(nets[name], 0.1))

    with bench.table("All marginals, beside a circuit", "us a query", each=2) as table:
        for name, net in nets.items():
            table.compare(name, _queries(net), {PEER: lambda name=name: circuit(name).contender()})
    with bench.table("Planning, beside one compilation", "ms", each=10) as table:
        for name, net in nets.items():
            peer = {PEER: lambda name=name: _recorded(circuit(name).compile_seconds)}
            ours = Contender(lambda net=net: bw.JunctionTree(net).cost())
            table.compare(name, ours, peer, check=lambda cost, _: cost.operations > 0)
    with bench.table("A table of cases, all marginals", "us a row", each=20) as table:
        for name in filter(nets.__contains__, BATCHES):
            _batch(table, name, nets[name], 20_000 if bench.quick else 100_000)


def _cases(net: bw.Network, share: float) -> list[Case]:
    return list(itertools.islice(random_cases(net, share), CASES))


def _recorded(seconds: float) -> Contender:
    return Contender(lambda: Timed(seconds, None, elsewhere=True))


def _queries(net: bw.Network) -> Contender:
    engine, names = bw.JunctionTree(net), net.names

    def answer(evidence: dict[str, Any]) -> list[Any]:
        posterior = engine.query(None, evidence)
        return [posterior[name].probs for name in names]

    cases = [labelled(net, case) for case in _cases(net, 0.1)]
    return on_new_cases(answer, itertools.cycle(cases), CASES)


def _batch(table: Table, name: str, net: bw.Network, rows: int) -> None:
    """The table ends with the rows that the peer answers."""
    import pandas

    cases = [*itertools.islice(random_cases(net, 0.3, seed=1), rows - CASES), *_cases(net, 0.3)]
    codes = pandas.DataFrame(cases, columns=net.names).fillna(-1).astype(int)
    frame = pandas.DataFrame(
        {node: pandas.Categorical.from_codes(codes[node], net.states(node)) for node in net.names}
    )

    def ours() -> list[Any]:
        answers = net.query_batch(frame)
        return [answers[node][-1] for node in net.names]

    peer = {PEER: lambda: Circuit(name, net, cases[-CASES:]).contender()}
    table.compare(name, Contender(ours, rows, np.concatenate), peer)
