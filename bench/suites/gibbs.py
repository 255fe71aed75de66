"""Gibbs sampling beside JAGS, with every leaf observed.

Our times include planning, starting, the warm-up and the diagnostics of a query for every variable.
JAGS's are of its sweeps alone, with no monitor. An effective sample is ArviZ's, of the draws of the
slowest variable, with no credit for Rao-Blackwellisation.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import bayesweave as bw
import reference
from bayesweave.gibbs import GibbsSampler
from support import to_network

from ..data import networks
from ..harness import Bench, Contender, Table
from ..jags import Jags, to_bugs
from ..models import read_model
from ..peers import module

# JAGS misses a mode of waste, so no results compare there.
PUBLISHED = ["alarm", "child", "hepar2", "ecoli70", "magic-niab"]
SLOW = ["child", "magic-niab"]
QUICK = ["hepar2", "ecoli70"]
SWEEPS, CHAINS, WARMUP = 100_000, 64, 400
JAGS_UPDATES, FEWEST_JAGS_SWEEPS = 200_000, 1000


def run(bench: Bench) -> None:
    module("arviz")
    makers: dict[str, Callable[[], reference.Model]] = {
        name: functools.partial(read_model, networks()[name]) for name in PUBLISHED
    }
    makers |= {"sensor grid": _sensor_grid, "switching walk": _switching_walk}
    names = [n for n in bench.select(makers, SLOW) if n in QUICK or bench.only or not bench.quick]
    cases = {name: _Case(makers[name](), 0.3 if bench.quick else 1) for name in names}
    with bench.table("Gibbs, one variable at a time", "ns an update", each=20) as table:
        for name, case in cases.items():
            case.compare_updates(table, name)
    with bench.table("Gibbs, default settings", "us an effective sample", each=20) as table:
        for name, case in cases.items():
            case.compare_samples(table, name)


def _binary(name: str, chance: Any, *parents: str) -> reference.Discrete:
    return reference.Discrete(name, [0, 1], np.stack([1 - np.array(chance), chance], -1), parents)


def _sensor_grid(side: int = 26) -> reference.Model:
    """Too wide for exact inference."""
    nodes = []
    for row, column in np.ndindex(side, side):
        given = [f"{r},{c}" for r, c in [(row - 1, column), (row, column - 1)] if min(r, c) >= 0]
        share = np.indices([2] * len(given)).mean(axis=0) if given else 0.5
        nodes.append(_binary(f"{row},{column}", 0.1 + 0.8 * share, *given))
        nodes.append(_binary(f"seen {row},{column}", [0.3, 0.7], f"{row},{column}"))
    return reference.Model(nodes)


def _switching_walk(steps: int = 50) -> reference.Model:
    """Its posterior is a mixture of 2^50 Gaussians."""
    nodes: list[Any] = [reference.normal("x0", 0, 1)]
    for t in range(1, steps + 1):
        nodes.append(_binary(f"s{t}", 0.3))
        nodes.append(reference.normal(f"x{t}", [0, 1], [0.25, 1], {f"x{t - 1}": 1}, [f"s{t}"]))
        nodes.append(reference.normal(f"y{t}", 0, 4, {f"x{t}": 1}))
    return reference.Model(nodes)


class Estimate(NamedTuple):
    """Of each unobserved node. A state counts as its position."""

    means: np.ndarray
    variances: np.ndarray
    ess: np.ndarray


def _estimate(chains: list[np.ndarray]) -> Estimate:
    ess = [module("arviz").ess(draws.astype(float), method="mean") for draws in chains]
    return Estimate(*np.array([(draws.mean(), draws.var()) for draws in chains]).T, np.array(ess))


def _agree(ours: Estimate, theirs: Estimate) -> bool:
    """Within six standard errors, and a few draws more for the sake of rare states."""
    share = 1 / ours.ess + 1 / np.minimum(ours.ess, theirs.ess)
    limits = 6 * np.sqrt(ours.variances * share) + 4 * share
    return bool(np.all(abs(ours.means - theirs.means) <= limits))


class _Case:
    def __init__(self, model: reference.Model, scale: float) -> None:
        self.model, self.net, self.n = model, to_network(model), round(SWEEPS * scale)
        self.draw = reference.prior_sample(model, 1, np.random.default_rng(0)).values
        inner = {parent for name in model.names for parent in self.net.parents(name)}
        self.free = [name for name in model.names if name in inner]
        self.evidence = {
            name: states[values[0]] if (states := self.net.states(name)) else values[0]
            for name, values in self.draw.items()
            if name not in inner
        }
        self.jags_sweeps = max(round(JAGS_UPDATES * scale / len(inner)), FEWEST_JAGS_SWEEPS)

    def compare_updates(self, table: Table, name: str) -> None:
        run, estimate = self.ours(chains=CHAINS, warmup=WARMUP, blocks=False)
        updates = (self.n + CHAINS * WARMUP) * len(self.free)

        def peer() -> Contender:
            sweep, found = self.jags()
            return Contender(sweep, self.jags_sweeps * len(self.free), lambda _: found)

        table.compare(name, Contender(run, updates, lambda _: estimate), {"JAGS": peer}, _agree)

    def compare_samples(self, table: Table, name: str) -> None:
        run, estimate = self.ours()

        def peer(modules: str) -> Contender:
            sweep, found = self.jags(modules)
            return Contender(sweep, found.ess.min() / 4, lambda _: found)

        peers = {"JAGS": lambda: peer(""), "JAGS with glm": lambda: peer("glm")}
        table.compare(name, Contender(run, estimate.ess.min(), lambda _: estimate), peers, _agree)

    def ours(self, **options: Any) -> tuple[Callable[[], Any], Estimate]:
        sampler = GibbsSampler(self.net, self.n, **options)

        def run() -> Any:
            try:
                return sampler.query(None, self.evidence, seed=0)
            except bw.ConvergenceError as error:
                return error.result

        posterior = sampler.sample(self.evidence, seed=0).to_arviz().posterior
        return run, _estimate([posterior[name].values for name in self.free])

    def jags(self, modules: str = "") -> tuple[Callable[[], Any], Estimate]:
        """Its timed sweeps, and what four times as many find."""
        code, data = to_bugs(self.model)
        names = {name: f"v{at}" for at, name in enumerate(self.model.names)}
        first = {name: int(bool(self.net.states(name))) for name in names}
        values = {name: self.draw[name][0] + first[name] for name in names}
        data |= {names[name]: values[name] for name in self.evidence}
        peer = Jags(code, data, {names[name]: values[name] for name in self.free}, modules)
        draws = peer.draws([names[name] for name in self.free], 4 * self.jags_sweeps)
        chains = [row - first[name] for name, row in zip(self.free, draws, strict=True)]
        return lambda: peer.update(self.jags_sweeps), _estimate(chains)
