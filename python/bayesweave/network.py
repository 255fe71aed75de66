"""Building a network, and asking it questions."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core, factors, graphs
from bayesweave.answers import Explanation, Probability
from bayesweave.arguments import (
    Name,
    Names,
    Seed,
    is_name,
    is_text,
    list_names,
    optional_seed,
    query_options,
    to_count,
    to_name,
    to_names,
)
from bayesweave.batch import BatchPosterior
from bayesweave.distributions.base import Distribution, node_conditional
from bayesweave.engine import Recipe
from bayesweave.errors import ModelError
from bayesweave.evidence import Evidence, Label
from bayesweave.executors import spread_rows
from bayesweave.expressions import Expression, Handle
from bayesweave.progress import Reporter, reporting
from bayesweave.results import Posterior, Targets, ask_network
from bayesweave.samples import Samples
from bayesweave.tables import to_cases

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Network:
    """A Bayesian network. Its arcs follow from the handles that its distributions mention."""

    def __init__(self) -> None:
        self._core = _core.Network()
        self._handles: dict[str, Handle] = {}
        self._engine: _core.Inference | None = None
        self._targets: Targets | None = None

    @classmethod
    def _from_core(cls, core: _core.Network) -> Network:
        network = cls()
        network._core = core
        return network

    def add(self, name: str, distribution: Distribution | Expression | Any) -> Handle:
        """Adds a node, which is deterministic if it is given an expression, and returns its handle.

        A malformed node raises `ModelError` and leaves the network as it was.
        """
        if not is_text(name):
            raise ModelError(f"a node's name is a string, not {name!r}")
        self._engine = self._targets = None
        core = self._core.add(name, node_conditional(name, distribution))
        handle = self._handles[name] = Handle(core, name)
        return handle

    def do(self, interventions: Mapping[Any, Any]) -> Network:
        """A new network in which these nodes are held at a value or have another distribution."""
        if not isinstance(interventions, Mapping):
            raise ModelError(
                f"do takes a dict from names to values or distributions, not {interventions!r:.80}"
            )
        changes = []
        for key, value in interventions.items():
            handle = self[key]
            if isinstance(value, Distribution | Expression | list | tuple) or np.ndim(value):
                changes.append((handle.name, node_conditional(handle.name, value)))
            else:
                changes.append((handle.name, _core.fixed_at(handle._handle, value)))
        return self._from_core(self._core.intervene(changes))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes the network, in one step, in the format that the extension picks.

        Only .json holds every network; the others raise `FormatError` for what they cannot hold.
        """
        from bayesweave import formats

        formats.save(self, path)

    def copy(self) -> Network:
        """A network that changes apart from this one, and in which this one's handles are valid."""
        return self._from_core(self._core.copy())

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Network:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return self._from_core, (self._core,)

    def __getitem__(self, name: Name) -> Handle:
        name = to_name(name)
        if name not in self._handles:
            self._handles[name] = Handle(self._core.handle(name), name)
        return self._handles[name]

    def __contains__(self, name: object) -> bool:
        return is_name(name) and self._core.has(to_name(name))

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __len__(self) -> int:
        return self._core.size()

    def __repr__(self) -> str:
        return f"<Network of {len(self):,} variables>"

    @property
    def names(self) -> list[str]:
        """Parents before children."""
        return self._core.names()

    def states(self, name: Name) -> list[Label]:
        """Empty for a continuous variable."""
        return list(self[name].states)

    def parents(self, name: Name) -> list[str]:
        """In the order of `given`, then of first use."""
        return self._core.parents(to_name(name))

    def distribution(self, name: Name) -> Any:
        """The node's distribution, in terms of this network's handles."""
        return Distribution._from_conditional(
            self._core.conditional(to_name(name)), self.__getitem__
        )

    def kind(self, name: Name) -> str:
        """What the node was found to be: "table", "linear gaussian" or "general"."""
        return self._core.kind(to_name(name)).name.lower().replace("_", " ")

    def factors(self) -> list[Any]:
        """A factor for each node, whose product is the joint density."""
        return factors.network_factors(self)

    def joint_gaussian(self) -> Any:
        """The joint distribution of a linear Gaussian network, with its scalars in node order."""
        return factors.joint_gaussian(self)

    def to_dot(self) -> str:
        """The graph in Graphviz's language."""
        return graphs.to_dot(self)

    def to_networkx(self) -> Any:
        """The graph as a `networkx.DiGraph`, whose nodes have `states` and `kind`."""
        return graphs.to_networkx(self)

    def _inference(self) -> _core.Inference:
        """Keeps its plans until the next node is added."""
        if self._engine is None:
            self._engine = _core.Inference(self._core)
        return self._engine

    def query(
        self,
        targets: Names | None = None,
        evidence: Evidence | None = None,
        *,
        seed: Seed = None,
        tolerance: float | None = None,
        timeout: float | None = None,
        progress: Reporter = None,
    ) -> Posterior:
        """The posterior of each target; of every variable if `targets` is None.

        It is exact wherever the model and the memory allow, as the result's `exact` and `method`
        say. Otherwise a sampler runs until no standard error is above `tolerance` (0.003, of a
        probability or in standard deviations), or for `timeout` seconds (30).
        """
        origin = None
        if not (seed is tolerance is timeout is None):
            seed = optional_seed(seed)
            origin = functools.partial(ask_network, seed=seed, tolerance=tolerance, timeout=timeout)
        options = query_options(seed, tolerance, timeout)
        with reporting(progress):
            core = self._inference().query(to_names(targets), evidence, options)
        posterior = Posterior(core, self._targets, origin)
        self._targets = posterior._targets
        return posterior

    def explain(
        self,
        targets: Names | None = None,
        evidence: Evidence | None = None,
        *,
        seed: Seed = None,
        tolerance: float | None = None,
        timeout: float | None = None,
    ) -> Explanation:
        """Which algorithm `query` would run, why, and at what cost."""
        core = self._inference().explain(
            to_names(targets), evidence, query_options(seed, tolerance, timeout)
        )
        return Explanation(core.method, core.exact, core.reason, core.seconds, core.bytes)

    def probability(
        self,
        event: Evidence,
        evidence: Evidence | None = None,
        *,
        seed: Seed = None,
        tolerance: float | None = None,
        timeout: float | None = None,
        progress: Reporter = None,
    ) -> Probability:
        """That everything in `event` holds: labels, sets of labels and intervals.

        If it has to be sampled, `tolerance` is relative (0.01), however rare the event is.
        """
        options = query_options(seed, tolerance, timeout)
        with reporting(progress):
            core = self._inference().probability(event, evidence, options)
        found = core.diagnostics
        return Probability(core.value, core.standard_error, found.exact, found.method)

    def most_probable(
        self, evidence: Evidence | None = None, *, targets: Names | None = None
    ) -> dict[str, Any]:
        """The jointly most probable value of every variable.

        With `targets`, which are discrete, it is of those alone, and the rest are summed out.
        """
        return self._inference().engine_for(evidence).most_probable(to_names(targets), evidence)

    def sample(
        self,
        n: int,
        evidence: Evidence | None = None,
        *,
        seed: Seed = None,
        progress: Reporter = None,
    ) -> Samples:
        """Unweighted draws of every variable: exact ones wherever exact inference is possible."""
        with reporting(progress):
            return Samples(
                self._inference().sample(to_count(n, "n"), evidence, query_options(seed))
            )

    def query_batch(
        self,
        table: Any,
        targets: Names | None = None,
        *,
        seed: Seed = None,
        tolerance: float | None = None,
        timeout: float | None = None,
        progress: Reporter = None,
        executor: Executor | None = None,
    ) -> BatchPosterior:
        """Answers each row of a table as `query` would. A blank cell is unobserved."""
        with reporting(progress):
            return self._batch(table, to_names(targets), executor, seed, tolerance, timeout)

    def log_likelihood(
        self,
        table: Any,
        *,
        seed: Seed = None,
        tolerance: float | None = None,
        timeout: float | None = None,
        progress: Reporter = None,
        executor: Executor | None = None,
    ) -> NDArray[np.float64]:
        """The log probability or density of each row, with its blank cells summed out.

        A row that has to be sampled has a standard error of at most `tolerance` (0.01).
        """
        with reporting(progress):
            return self._batch(table, None, executor, seed, tolerance, timeout).log_evidence

    def _batch(
        self,
        table: Any,
        names: list[str] | None,
        executor: Executor | None,
        seed: Seed,
        *limits: Any,
    ) -> BatchPosterior:
        """No `names` asks for the log evidence alone. `limits` are the tolerance and timeout."""
        given = optional_seed(seed), *limits
        options = query_options(*given)
        if executor is None:
            cases = to_cases(self._core, table)
            return BatchPosterior(self._inference().query_batch(names, cases, options))
        recipe = Recipe(_core.Inference, ())
        return BatchPosterior(spread_rows(executor, recipe, self._core, table, names, given))

    def mutual_information(
        self, target: Name, candidates: Names | None = None, evidence: Evidence | None = None
    ) -> dict[str, float]:
        """What observing each candidate would tell about the target, in nats, largest first.

        By default the candidates are all the other unobserved variables. A value is infinite where
        one variable fixes a continuous part of the other.
        """
        engine = self._inference().engine_for(evidence)
        values = _core.mutual_information(engine, to_name(target), to_names(candidates), evidence)
        return dict(sorted(values, key=lambda entry: -entry[1]))

    def d_separated(self, first: Names, second: Names, given: Names | None = None) -> bool:
        """Whether the graph makes `first` independent of `second` once `given` is observed."""
        observed = [] if given is None else list_names(given)
        return self._inference().d_separated(to_names(first), to_names(second), observed)

    def markov_blanket(self, name: Name) -> list[str]:
        """The variable's parents, its children and their other parents."""
        return self._inference().markov_blanket(to_name(name))
