"""How exact inference grows with threads and nodes."""

import numpy as np

import bayesweave as bw

from ..data import networks
from ..harness import Bench, Contender, cpu_count

THREADED = ["diabetes", "munin4", "barley", "link", "munin1"]


def run(bench: Bench) -> None:
    with bench.table("Planning and all marginals, 100,000 nodes", "ns a node") as table:
        for shape in bench.select(["chain", "star", "ladder"]):
            small = {"10,000 nodes": lambda shape=shape: _cold(shape, 10_000)}
            table.compare(shape, _cold(shape, 100_000), small)
    paths = networks("*.bif.gz")
    threads = cpu_count()
    target = 1.7 if threads == 2 else None
    with bench.table(f"Exact inference on {threads} threads", "ms", each=target) as table:
        for name in bench.select(THREADED if threads > 1 else []):
            net = bw.load(paths[name])
            one = {"one thread": lambda net=net: _on_threads(net, 1)}
            table.compare(name, _on_threads(net, threads), one, np.array_equal)


def _cold(shape: str, size: int) -> Contender:
    """Every node is in its first state with probability 0.3, whatever the size."""
    net, nodes = bw.Network(), []
    rows = np.array([[0.65, 0.35], [0.15, 0.85]])
    for at in range(size):
        given = {"chain": nodes[-1:], "star": nodes[:1], "ladder": nodes[-2:]}[shape]
        table = [[0.3, 0.7], rows, (rows + rows[:, None]) / 2][len(given)]
        nodes.append(net.add(f"x{at}", bw.Categorical([0, 1], table, given=given)))
    return Contender(lambda: bw.JunctionTree(net).query(), size, lambda post: post[nodes[-1]].probs)


def _on_threads(net: bw.Network, threads: int) -> Contender:
    engine = bw.JunctionTree(net)

    def query() -> bw.Posterior:
        bw.set_threads(threads)
        return engine.query()

    return Contender(query, summary=lambda post: np.concatenate([post[k].probs for k in post]))
