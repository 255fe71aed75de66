"""Loopy belief propagation: speed beside pyAgrum, error on each network, and a large grid.

Every leaf is observed, at the values of a prior draw.
"""

import time
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

import bayesweave as bw

from ..data import networks
from ..harness import Bench, Contender, print_row, with_memory
from ..peers import pyagrum, to_pyagrum

_TIMED = ["alarm", "child", "hailfinder", "hepar2", "andes", "water", "pigs"]
_CLUSTERS = [1000, 100_000]


def run(bench: Bench) -> None:
    paths = networks()
    timed = bench.select(_TIMED[:4] if bench.quick else _TIMED)
    with bench.table("Loopy propagation", "us a node and iteration", overall=50) as table:
        for name in timed:
            _compare(table, name, bw.load(paths[name]))
    judged = bench.select(paths, slow=set(paths) - set(_TIMED[:4]))
    header = ["network", "iterations", "ms", "mean", "worst", "log evidence"]
    header += [f"worst, clusters of {size:,}" for size in _CLUSTERS]
    draws = 2 if bench.quick else 10
    rows = (_error_row(name, bw.load(paths[name]), draws) for name in judged)
    if judged:
        _print_table(f"Error of propagation, over {draws} draws", header, rows)
    if bench.select(["grid"]):
        header = ["side", "iterations", "updates a node", "ms", "added MB"]
        _print_table("Grids", header, map(_grid_row, [50] if bench.quick else [75, 150, 300]))


def _print_table(title: str, header: list[str], rows: Iterable[list[str]]) -> None:
    print(f"\n### {title}\n")
    print_row(header)
    print_row(["---"] + ["---:"] * (len(header) - 1))
    for row in rows:
        print_row(row)


def _leaf_evidence(net: bw.Network, count: int) -> Iterator[dict[str, Any]]:
    parents = {parent for name in net.names for parent in net.parents(name)}
    draws = net.sample(count, seed=0)
    columns = {name: draws[name] for name in net.names if name not in parents}
    return ({name: column[row] for name, column in columns.items()} for row in range(count))


def _compare(table: Any, name: str, net: bw.Network) -> None:
    """Both times are of whole queries. Ours is divided by its updates of tables in loops alone."""
    evidence = next(_leaf_evidence(net, 1))
    engine = bw.BeliefPropagation(net)

    def peer() -> Contender:
        gum, theirs = pyagrum(), to_pyagrum(net)
        positions = {key: net.states(key).index(value) for key, value in evidence.items()}

        def infer() -> Any:
            gum.initRandom(1)  # It visits the nodes in random order.
            inference = gum.LoopyBeliefPropagation(theirs)
            inference.setEpsilon(1e-12)
            inference.setMinEpsilonRate(0)
            inference.setEvidence(positions)
            inference.makeInference()
            return inference

        return Contender(
            infer,
            work=len(net.names) * infer().nbrIterations(),
            summary=lambda done: np.hstack([done.posterior(key).tolist() for key in net.names]),
        )

    ours = Contender(
        lambda: engine.query(None, evidence),
        work=engine.query(None, evidence).convergence.updates,
        summary=lambda post: np.hstack([post[key].probs for key in net.names]),
    )
    table.compare(name, ours, {"pyAgrum": peer}, lambda a, b: np.allclose(a, b, atol=1e-4))


def _errors(post: bw.Posterior, truth: bw.Posterior, names: list[str]) -> list[float]:
    """Of each variable: in its probabilities, or in its mean and sd in units of the true sd."""
    errors = []
    for name in names:
        ours, exact = post[name], truth[name]
        if isinstance(exact, bw.Categorical):
            errors.append(np.abs(ours.probs - exact.probs).max())
        elif exact.std() > 0:
            gaps = ours.mean() - exact.mean(), ours.std() - exact.std()
            errors.append(np.abs(gaps).max() / exact.std())
    return errors


def _error_row(name: str, net: bw.Network, draws: int) -> list[str]:
    exact = bw.JunctionTree(net)
    engines = [bw.BeliefPropagation(net)]
    engines += [
        bw.BeliefPropagation(net, largest_cluster=size, tolerance=1e-4, max_iterations=100)
        for size in _CLUSTERS
    ]
    errors: list[list[float]] = [[] for _ in engines]
    failures = [0] * len(engines)
    iterations, seconds, gaps = [], [], []
    for evidence in _leaf_evidence(net, draws):
        truth = exact.query(None, evidence)
        for at, engine in enumerate(engines):
            start = time.thread_time()
            try:
                post = engine.query(None, evidence)
            except bw.ConvergenceError:
                failures[at] += 1
                continue
            if at == 0:
                seconds.append(time.thread_time() - start)
                iterations.append(post.convergence.iterations)
                gaps.append(abs(post.log_evidence - truth.log_evidence))
            errors[at] += _errors(post, truth, [key for key in net.names if key not in evidence])
    worst = [
        (_small(max(own)) if own else "n/a") + (f" ({failed} raised)" if failed else "")
        for own, failed in zip(errors, failures, strict=True)
    ]
    work = [f"{np.median(iterations):.0f}", f"{1e3 * np.median(seconds):.2f}"]
    return [name, *work, _small(np.mean(errors[0])), worst[0], _small(np.mean(gaps)), *worst[1:]]


def _small(error: float) -> str:
    return "0" if error < 1e-12 else f"{error:.2g}"


def _grid_row(side: int) -> list[str]:
    """Each cell tends to follow those above it and to its left. The last is observed."""
    net = bw.Network()
    for row, column in np.ndindex(side, side):
        given = [net[key] for key in (f"{row - 1},{column}", f"{row},{column - 1}") if key in net]
        chance = 0.01 + 0.98 * np.indices([2] * len(given)).mean(axis=0) if given else 0.3
        probs = np.stack([1 - chance, chance], -1)
        net.add(f"{row},{column}", bw.Categorical([0, 1], probs, given=given))
    evidence = {f"{side - 1},{side - 1}": 1}
    start = time.thread_time()
    post, added = with_memory(lambda: bw.BeliefPropagation(net).query(None, evidence))
    seconds, report = time.thread_time() - start, post.convergence
    cells = side, report.iterations, report.updates / side**2, 1e3 * seconds, added or np.nan
    return [f"{cell:,.0f}" for cell in cells]
