"""What the engines share: they pickle as their network and options, and as their stream."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

from bayesweave import _core
from bayesweave.arguments import Names, Seed, to_names, to_seed
from bayesweave.errors import ConvergenceError
from bayesweave.evidence import Evidence
from bayesweave.executors import spread_orders
from bayesweave.progress import Reporter, reporting
from bayesweave.results import Posterior, Targets

if TYPE_CHECKING:
    from concurrent.futures import Executor

_STREAMS = threading.Lock()
_SEED_STEP = 0x9E3779B97F4A7C15  # odd, so that a stream does not repeat


@dataclass(frozen=True)
class Recipe:
    """The core's class of an engine, and its arguments after the network."""

    kind: Callable[..., Any]
    options: tuple[Any, ...]
    call: tuple[Any, ...] = ()
    """The arguments of one query after the evidence."""

    def build(self, network: _core.Network) -> Any:
        return self.kind(network, *self.options)

    def __call__(self, network: _core.Network, targets: list[str], evidence: Evidence) -> Any:
        return self.build(network).query(targets, evidence, *self.call)


class Engine:
    """Plans are not pickled: the copy makes its own."""

    _core: Any
    _targets: Targets | None = None

    def _build(self, kind: Callable[..., Any], network: Any, *options: Any) -> None:
        """`network` is the core's."""
        self._snapshot, self._recipe = network.copy(), Recipe(kind, options)
        self._core = self._recipe.build(self._snapshot)

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key not in ("_core", "_targets")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._core = self._recipe.build(self._snapshot)


class Sampler(Engine):
    """Works on a snapshot of the network. Each call advances the stream; `seed=` restarts it.

    An `executor`, given here or to a call, spreads the work and does not change the answer.
    """

    def __init__(self, seed: Seed, executor: Executor | None) -> None:
        self._seed = to_seed(seed)
        self._executor = executor

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_executor": None}

    def query(
        self,
        targets: Names | None = None,
        evidence: Evidence | None = None,
        *,
        seed: Seed = None,
        progress: Reporter = None,
        executor: Executor | None = None,
    ) -> Posterior:
        """Estimates the targets' posteriors (None: all), in memory that does not grow with `n`."""
        names, own_seed = to_names(targets), self._next_seed(seed)
        spread = self._spread(executor, names, evidence)
        origin = Recipe(self._recipe.kind, self._recipe.options, (own_seed, None))
        try:
            with reporting(progress):
                return Posterior(self._core.query(names, evidence, own_seed, spread), None, origin)
        except ConvergenceError as error:
            if isinstance(error.result, Posterior):
                error.result._origin = origin
            raise

    def _sample(
        self, evidence: Evidence | None, seed: Seed, progress: Reporter, executor: Executor | None
    ) -> Any:
        spread = self._spread(executor, [], evidence)
        with reporting(progress):
            return self._core.sample(evidence, self._next_seed(seed), spread)

    def _next_seed(self, restart: Seed) -> int:
        """The core gets a seed for each call, so that a call can be replayed."""
        first = None if restart is None else to_seed(restart)
        with _STREAMS:
            seed = self._seed if first is None else first
            self._seed = (seed + _SEED_STEP) % 2**64
        return seed

    def _spread(
        self, executor: Executor | None, targets: list[str], evidence: Evidence | None
    ) -> Callable[[list[bytes]], Iterator[bytes]] | None:
        executor = self._executor if executor is None else executor
        if executor is None:
            return None
        return partial(spread_orders, executor, self._recipe, self._snapshot, targets, evidence)
