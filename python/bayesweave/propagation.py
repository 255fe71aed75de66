"""Belief propagation on discrete, linear Gaussian and hybrid networks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

from bayesweave import _core
from bayesweave.arguments import Names, core_network, optional_number, to_count, to_names, to_number
from bayesweave.engine import Engine
from bayesweave.errors import ConvergenceError
from bayesweave.evidence import Evidence
from bayesweave.progress import Reporter, reporting
from bayesweave.results import Posterior

if TYPE_CHECKING:
    from bayesweave.network import Network


class Convergence(NamedTuple):
    """What propagation did about the loops. All zero if there were none."""

    iterations: int
    updates: int
    """Of factors, each of which sends all its messages."""
    residual: float
    """The most that any factor's inputs have moved since its last update."""
    damping: float
    """At the end."""
    largest_cluster: float
    """The size of the clusters that were used, or 0."""


class PropagatedPosterior(Posterior):
    """A posterior whose `log_evidence` is Bethe's estimate unless it is `exact`."""

    __slots__ = ("_convergence",)

    @property
    def convergence(self) -> Convergence:
        return getattr(self, "_convergence", None) or Convergence(*_core.convergence(self._core))

    def __reduce__(self) -> tuple[Any, ...]:
        return *super().__reduce__(), (None, {"_convergence": self.convergence})


class BeliefPropagation(Engine):
    """Passes messages on the network as it is now. Threads may share an engine.

    An answer is exact, and says so, if the part that matters has no loop and no mixture was
    collapsed. Messages that do not settle raise `ConvergenceError`.

    `damping` is the share of its old value that a message in a loop keeps; by default it starts at
    0 and rises when needed. `tolerance` bounds the last change of a probability, of a mean in
    standard deviations, and of a variance as a share. `max_iterations` counts sweeps over the
    loops. `components` is the most Gaussians in a message. `largest_cluster` joins tables into
    junction trees whose cliques have at most that many entries; if the whole query fits, the
    answer is exact. By default clusters are used only if automatic damping fails.
    """

    def __init__(
        self,
        network: Network,
        *,
        damping: float | None = None,
        tolerance: float = 1e-8,
        max_iterations: int = 5000,
        components: int = 8,
        largest_cluster: float | None = None,
    ) -> None:
        self._build(
            _core.BeliefPropagation,
            core_network(network),
            optional_number(damping, "damping"),
            to_number(tolerance, "tolerance"),
            to_count(max_iterations, "max_iterations"),
            to_count(components, "components"),
            optional_number(largest_cluster, "largest_cluster"),
        )

    def query(
        self,
        targets: Names | None = None,
        evidence: Evidence | None = None,
        *,
        progress: Reporter = None,
    ) -> PropagatedPosterior:
        """The posterior of each target; of every variable if `targets` is None."""
        try:
            with reporting(progress):
                answer = self._core.query(to_names(targets), evidence)
        except ConvergenceError as error:
            if error.result is not None:
                error.result = PropagatedPosterior(error.result._core, None, self._recipe)
            raise
        posterior = PropagatedPosterior(answer, self._targets, self._recipe)
        self._targets = posterior._targets
        return posterior

    def __repr__(self) -> str:
        return f"<BeliefPropagation on {self._core.size():,} variables>"
