"""Exact inference on discrete networks, beside pyAgrum.

Every query observes another tenth of the variables, and every marginal asked for is read.
"""

import functools
import gzip
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

import bayesweave as bw

from ..data import networks
from ..discrete import labelled, on_new_cases, pyagrum_engines, pyagrum_marginals, random_cases
from ..harness import Bench, Contender, Table, Unsupported
from ..peers import pyagrum, to_pyagrum

QUICK = ["alarm", "hepar2", "pathfinder", "andes"]
SLOW = ["link", "munin", "munin1", "munin4"]  # pyAgrum takes up to seconds a query
SHARE = 0.1


def run(bench: Bench) -> None:
    paths = networks("*.bif.gz")
    names = bench.select(QUICK if bench.quick and not bench.only else paths, SLOW)
    nets = {name: bw.load(paths[name]) for name in names}
    with bench.table("All marginals, beside pyAgrum", "us a query", overall=40, each=4) as table:
        for name, net in nets.items():
            _all_marginals(table, name, net)
    with bench.table("One target", "us a query", each=2) as table:
        for name, net in nets.items():
            _one_target(table, name, net)
    first = bench.table("First query: load, plan, answer", "ms", each=2)
    with first as table, tempfile.TemporaryDirectory() as folder:
        for name, net in nets.items():
            path = Path(folder, f"{name}.bif")
            path.write_bytes(gzip.decompress(paths[name].read_bytes()))
            _first_query(table, name, net, str(path))


def _peers(contender: Callable[[Any], Contender]) -> dict[str, Callable[[], Contender]]:
    return {name: functools.partial(contender, make) for name, make in pyagrum_engines().items()}


def _all_marginals(table: Table, name: str, net: bw.Network) -> None:
    engine, names = bw.JunctionTree(net), net.names
    count = int(np.clip(1e6 // engine.cost().operations, 1, 20))

    def ours(evidence: dict[str, Any]) -> list[Any]:
        posterior = engine.query(None, evidence)
        return [posterior[name].probs for name in names]

    def peer(make: Callable[[Any], Any]) -> Contender:
        theirs = make(to_pyagrum(net))
        answer = functools.partial(pyagrum_marginals, theirs, names=names)
        return on_new_cases(answer, random_cases(net, SHARE), count)

    cases = (labelled(net, case) for case in random_cases(net, SHARE))
    table.compare(name, on_new_cases(ours, cases, count), _peers(peer))


def _one_target(table: Table, name: str, net: bw.Network) -> None:
    engine = bw.JunctionTree(net)

    def questions(convert: Callable[[Any], Any]) -> Iterator[tuple[str, Any]]:
        rng, names = np.random.default_rng(0), net.names
        for case in random_cases(net, SHARE):
            hidden = [name for name in names if name not in case]
            yield hidden[rng.integers(len(hidden))], convert(case)

    def peer(make: Callable[[Any], Any]) -> Contender:
        theirs = make(to_pyagrum(net))

        def answer(question: tuple[str, Any]) -> list[Any]:
            theirs.setTargets({question[0]})
            return pyagrum_marginals(theirs, question[1], [question[0]])

        return on_new_cases(answer, questions(dict), 5)

    def ours(question: tuple[str, Any]) -> list[Any]:
        return [engine.query(*question)[question[0]].probs]

    asked = questions(functools.partial(labelled, net))
    table.compare(name, on_new_cases(ours, asked, 5), _peers(peer))


def _first_query(table: Table, name: str, net: bw.Network, path: str) -> None:
    case, names = next(random_cases(net, SHARE)), net.names
    evidence = labelled(net, case)

    def ours() -> list[Any]:
        posterior = bw.JunctionTree(bw.load(path)).query(None, evidence)
        return [posterior[name].probs for name in names]

    def peer(make: Callable[[Any], Any]) -> Contender:
        gum = pyagrum()
        try:
            gum.loadBN(path)
        except gum.GumException as error:
            raise Unsupported from error
        return Contender(
            lambda: pyagrum_marginals(make(gum.loadBN(path)), case, names), summary=np.concatenate
        )

    # pyAgrum reads single precision.
    check = functools.partial(np.allclose, rtol=0, atol=1e-4)
    table.compare(name, Contender(ours, summary=np.concatenate), _peers(peer), check)
