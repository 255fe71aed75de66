"""Prior sampling and likelihood weighting. A value is one node of one draw, observed or not."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import bayesweave as bw
import reference

from ..bnlearn import Bnlearn
from ..data import networks
from ..harness import Bench, Contender, Table, Unsupported
from ..models import read_model
from ..peers import pyagrum, to_pyagrum

CONTINUOUS = ["ecoli70", "magic-niab", "waste", "healthcare"]
WEIGHTED = ["asia", "alarm", "hailfinder", "hepar2", "andes", "pigs", "munin2", *CONTINUOUS]
QUICK = ["asia", "alarm", "hepar2", "ecoli70", "waste", "healthcare"]
SLOW = ["diabetes", "link", "munin", "munin4"]
OBSERVED_LEAVES = 3
# Fewer draws of a large network would measure bnlearn's cost for a call, not for a value.
VALUES, FEWEST_DRAWS = 10**7, 100_000
# The slow contenders draw this share of the values.
PYAGRUM_SHARE, REFERENCE_SHARE = 1 / 40, 1 / 500


def run(bench: Bench) -> None:
    paths = networks()
    scale = 0.1 if bench.quick else 1
    discrete = [name for name in paths if name not in CONTINUOUS]
    for title, cases, observed, each in [
        ("Prior sampling, discrete", discrete, 0, 6),
        ("Prior sampling, Gaussian and hybrid", CONTINUOUS, 0, None),
        ("Likelihood weighting", WEIGHTED, OBSERVED_LEAVES, None),
    ]:
        with bench.table(title, "ns a value", overall=10, each=each) as table:
            for case in bench.select(cases, SLOW):
                if case in QUICK or bench.only or not bench.quick:
                    _Case(paths[case], scale, observed).compare(table, case)


class Estimate(NamedTuple):
    """Of each unobserved node. A state counts as its position."""

    ess: float
    means: np.ndarray
    variances: np.ndarray | None = None


def _estimate(columns: list[np.ndarray], log_weights: np.ndarray) -> Estimate:
    weights = np.exp(log_weights - log_weights.max())
    weights /= weights.sum()
    means = np.array([weights @ column for column in columns])
    variances = [
        weights @ (column - mean) ** 2 for column, mean in zip(columns, means, strict=True)
    ]
    return Estimate(1 / np.sum(weights**2), means, np.array(variances))


class _Case:
    """One network and its evidence, for each contender."""

    def __init__(self, path: Path, scale: float, observed: int) -> None:
        self.net, self.model = bw.load(path), read_model(path)
        self.values = VALUES * scale
        self.n = max(self.count(1), round(FEWEST_DRAWS * scale))
        inner = {parent for name in self.net.names for parent in self.net.parents(name)}
        leaves = [name for name in self.model.names if name not in inner]
        self.evidence = reference.random_evidence(self.model, 0, observed, among=leaves)
        self.free = [name for name in self.model.names if name not in self.evidence]
        self.discrete = {node.name: len(node.states) for node in self.model.discrete}

    def compare(self, table: Table, case: str) -> None:
        peers = {"bnlearn": self.bnlearn, "pyAgrum": self.pyagrum, "NumPy reference": self.numpy}
        table.compare(case, self.ours(), peers, self.agree)

    def agree(self, ours: Estimate, theirs: Estimate) -> bool:
        """Within six standard errors, and a few draws more for the sake of rare states."""
        share = 1 / ours.ess + 1 / theirs.ess
        spans = np.array([self.discrete.get(name, 1) - 1 for name in self.free])
        limits = 6 * np.sqrt(ours.variances * share) + 4 * spans * share + 1e-9
        return bool(np.all(abs(ours.means - theirs.means) <= limits))

    def count(self, share: float) -> int:
        return math.ceil(self.values * share / len(self.model.names))

    def contender(
        self, n: int, run: Callable[[], Any], summary: Callable[[Any], Estimate]
    ) -> Contender:
        return Contender(run, n * len(self.model.names), summary)

    def ours(self) -> Contender:
        n = self.n
        kind = bw.LikelihoodWeighting if self.evidence else bw.PriorSampler
        sampler = kind(self.net, n=n, seed=0)

        def summary(draws: Any) -> Estimate:
            columns = [draws.codes(v) if v in self.discrete else draws[v] for v in self.free]
            return _estimate(columns, draws.log_weights if self.evidence else np.zeros(n))

        return self.contender(n, lambda: sampler.sample(self.evidence or None), summary)

    def bnlearn(self) -> Contender:
        n, peer = self.n, Bnlearn(self.model)
        call = f"rbn(fit, {n})"
        if self.evidence:
            nodes, evidence = peer.names(self.free), peer.evidence(self.evidence)
            call = f'cpdist(fit, nodes = {nodes}, {evidence}, method = "lw", n = {n})'
        ess, *means = peer.time(call, "means(result)").result
        estimate = Estimate(ess, np.array(means))
        return self.contender(n, lambda: peer.time(call), lambda _: estimate)

    def pyagrum(self) -> Contender:
        """Its weighted sampler keeps no draws, so it only takes part in prior sampling."""
        if self.model.continuous or self.evidence:
            raise Unsupported
        n, gum, net = self.count(PYAGRUM_SHARE), pyagrum(), to_pyagrum(self.net)
        gum.initRandom(1)

        def draw() -> Any:
            generator = gum.BNDatabaseGenerator(net)
            generator.drawSamples(n)
            return generator

        def summary(generator: Any) -> Estimate:
            column = {name: index for index, name in enumerate(generator.varOrderNames())}
            columns = [[generator.samplesAt(i, column[v]) for i in range(n)] for v in self.free]
            return _estimate(list(np.array(columns)), np.zeros(n))

        return self.contender(n, draw, summary)

    def numpy(self) -> Contender:
        n = max(self.count(REFERENCE_SHARE), 30)
        return self.contender(
            n,
            lambda: reference.likelihood_weighting(self.model, self.evidence, n, seed=0),
            lambda draws: _estimate([draws.values[name] for name in self.free], draws.log_weights),
        )
