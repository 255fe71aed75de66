"""Exact inference on discrete, linear Gaussian and hybrid networks."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

from bayesweave import _core
from bayesweave.arguments import (
    Names,
    core_network,
    is_iterable,
    list_names,
    optional_number,
    to_names,
)
from bayesweave.batch import BatchPosterior
from bayesweave.engine import Engine
from bayesweave.errors import ModelError
from bayesweave.evidence import Evidence
from bayesweave.executors import spread_rows
from bayesweave.factors import Factor
from bayesweave.progress import Reporter, reporting
from bayesweave.results import Posterior
from bayesweave.tables import to_cases

if TYPE_CHECKING:
    from concurrent.futures import Executor

    from bayesweave.network import Network


class Cost(NamedTuple):
    """What one run of a planned query takes."""

    operations: float
    """Roughly nanoseconds on one thread."""
    bytes: float
    largest_clique: float
    """Entries of the largest table of discrete states."""


class ExactEngine(Engine):
    """Answers queries on the network as it is now. Plans are kept, and threads may share an engine.

    A query that would need more than `memory_limit` bytes (by default half of what the process may
    use) raises `TooLarge` before allocating. `order` lists variables to eliminate first.
    """

    _core: _core.ExactEngine
    _core_type: ClassVar[type]

    def __init__(
        self, network: Network, *, memory_limit: float | None = None, order: Names | None = None
    ) -> None:
        limit = optional_number(memory_limit, "memory_limit")
        self._build(self._core_type, core_network(network), limit, to_names(order))

    def query(self, targets: Names | None = None, evidence: Evidence | None = None) -> Posterior:
        """The posterior of each target; of every variable if `targets` is None."""
        posterior = Posterior(
            self._core.query(to_names(targets), evidence), self._targets, self._recipe
        )
        self._targets = posterior._targets
        return posterior

    def query_batch(
        self,
        table: Any,
        targets: Names | None = None,
        *,
        progress: Reporter = None,
        executor: Executor | None = None,
    ) -> BatchPosterior:
        """Answers each row of a table as one case, in which a blank cell is unobserved."""
        network, names = self._snapshot, to_names(targets)
        with reporting(progress):
            if executor is None:
                return BatchPosterior(self._core.query_batch(names, to_cases(network, table)))
            return BatchPosterior(spread_rows(executor, self._recipe, network, table, names))

    def log_evidence(self, evidence: Evidence) -> float:
        """The natural log of the evidence's probability or density."""
        return self._core.log_evidence(evidence)

    def most_probable(
        self, evidence: Evidence | None = None, *, targets: Names | None = None
    ) -> dict[str, Any]:
        """The jointly most probable value of every variable.

        With `targets`, which are discrete, it is of those alone, and the rest are summed out.
        """
        return self._core.most_probable(to_names(targets), evidence)

    def cost(self, targets: Names | None = None, evidence: Evidence | None = None) -> Cost:
        """Plans a query without running it."""
        cost = self._core.cost(to_names(targets), evidence)
        return Cost(cost.operations, cost.bytes, cost.largest_clique)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} on {self._core.network().size():,} variables>"


class VariableElimination(ExactEngine):
    """Plans each query on the part of the network that it needs, sliced by its evidence.

    A later query with the same targets and observed variables reuses the plan.
    """

    _core_type = _core.VariableElimination


class JunctionTree(ExactEngine):
    """Compiles one tree for a whole discrete network, which then serves any evidence.

    Where that tree is dearer than a plan of the query's own, or does not fit, it plans as
    `VariableElimination` does.
    """

    _core_type = _core.JunctionTree


def eliminate(factors: Iterable[Factor], keep: Names = ()) -> Factor:
    """The product of the factors, with every variable but those in `keep` integrated or summed out.

    The result is not normalised, and has its variables in the order of `keep`.
    """
    listed: list[Any] = list(factors) if is_iterable(factors) else [factors]
    for factor in listed:
        if not isinstance(factor, Factor):
            raise ModelError(f"eliminate takes factors, not a {type(factor).__name__}")
    return _core.eliminate(listed, list_names(keep))
