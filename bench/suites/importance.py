"""Importance sampling beside likelihood weighting in the same time, and the time of rare events.

Every leaf is observed, at the values of one prior draw. An error is the root mean square over all
hidden states' probabilities and over several draws of the evidence. Where weighting gives no
estimate at all, its answer is taken to be the prior.
"""

import time
from typing import Any

import numpy as np
from scipy import stats

import bayesweave as bw

from ..data import networks
from ..harness import Bench, print_row


def run(bench: Bench) -> None:
    _rare_events(bench)
    print("\n### Error in the same time (target: a tenth of weighting's)\n")
    print_row(["case", "proposal", "seconds", "importance", "weighting", "no estimate", "ratio"])
    print_row(["---"] * 2 + ["---:"] * 5)
    for case in bench.select(["andes", "pathfinder", "munin2"], slow=["pathfinder", "munin2"]):
        net = bw.load(networks()[case])
        for label, solves in ("default", True), ("propagation alone", False):
            rows = [_errors(net, seed, solves) for seed in range(8 if bench.full else 2)]
            seconds, ours, theirs, failed = np.mean(rows, axis=0)
            figures = [f"{seconds:.2f}", f"{ours**0.5:.2g}", f"{theirs**0.5:.2g}", f"{failed:.0%}"]
            ratio = f"{(theirs / ours) ** 0.5:.1f}x" if ours > 1e-24 else "solved exactly"
            print_row([case, label, *figures, ratio])


def _errors(net: bw.Network, seed: int, solves: bool) -> tuple[float, float, float, bool]:
    hidden = sorted({parent for child in net for parent in net.parents(child)})
    draw = net.sample(1, seed=seed)
    evidence = {name: draw[name][0] for name in set(net) - set(hidden)}

    def answer(engine: Any) -> tuple[float, Any]:
        start = time.perf_counter()
        try:
            post = engine.query(hidden, evidence)
        except bw.ConvergenceError as error:
            post = error.result
        return time.perf_counter() - start, post

    def error(post: Any) -> float:
        post = post or net.query(hidden)
        return float(np.mean(np.concatenate([post[n].probs - exact[n].probs for n in hidden]) ** 2))

    exact = net.query(hidden, evidence)
    seconds, ours = answer(bw.ImportanceSampler(net, seed=seed, rao_blackwellise=solves))
    rate = 200_000 / answer(bw.LikelihoodWeighting(net, n=200_000))[0]
    theirs = answer(bw.LikelihoodWeighting(net, n=int(rate * seconds), seed=seed))[1]
    return seconds, error(ours), error(theirs), theirs is None


def _rare_events(bench: Bench) -> None:
    net = bw.Network()
    storm = net.add("storm", bw.Categorical([0, 1], [0.9, 0.1]))
    surge = net.add("surge", bw.Normal(2 * storm, var=1 + 1.25 * storm))
    net.add("loss", bw.LogNormal(mu=1 + surge / 2, sigma=0.4))
    net.add("total", sum(net.add(f"part{at}", bw.Exponential(rate=1)) for at in range(10)))
    net.add("worst", bw.maximum(*(net.add(name, bw.Normal(0, sd=1)) for name in "xy")))
    events = {
        "loss": (500, {"surge": bw.Interval(3, np.inf)}, 1.343134e-6),
        "total": (33, {}, stats.gamma.sf(33, 10)),
        "worst": (5, {}, 2 * stats.norm.sf(5)),
    }
    print("\n### Rare events (target: within 5% in under a second)\n")
    print_row(["case", "probability", "worst error of 10", "seconds"])
    print_row(["---"] + ["---:"] * 3)
    for case in bench.select(events):
        low, evidence, truth = events[case]
        start = time.perf_counter()
        found = [
            net.probability({case: bw.Interval(low, np.inf)}, evidence, seed=s) for s in range(10)
        ]
        worst = max(abs(each.value / truth - 1) for each in found)
        print_row(
            [case, f"{truth:.2g}", f"{worst:.1%}", f"{(time.perf_counter() - start) / 10:.3f}"]
        )
