"""The answer to a query."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core, marginals, pickling
from bayesweave.arguments import Name, Names, is_name, to_name, to_names
from bayesweave.distributions import Categorical
from bayesweave.errors import EvidenceError, ModelError
from bayesweave.report import Printed, Table, posterior_parts

_allocate = object.__new__


class Targets(dict[Any, tuple[str, tuple[Any, ...], slice]]):
    """The name and states of each target and its place in an answer, found when first asked for.

    An engine keeps one for as long as its answers share a layout.
    """

    __slots__ = ("layout",)

    def __init__(self, layout: _core.Layout) -> None:
        self.layout = layout

    def __missing__(self, name: Name) -> tuple[str, tuple[Any, ...], slice]:
        states, start, stop = self.layout.place(to_name(name))
        entry = self[name] = to_name(name), tuple(states), slice(start, stop)
        return entry


class Posterior(Printed, Mapping[str, Any]):
    """The posterior distribution of each target, by name, and how it was found."""

    __slots__ = ("_core", "_kept", "_origin", "_targets", "_values")

    def __init__(
        self,
        core: _core.Posterior,
        targets: Targets | None = None,
        origin: pickling.Origin | None = None,
        kept: dict[str, Any] | None = None,
    ) -> None:
        layout = core.layout()
        if targets is None or targets.layout is not layout:
            targets = Targets(layout)
        self._core = core
        self._kept = kept
        self._origin = origin
        self._targets = targets
        self._values = core.values()

    def __getitem__(self, name: Name) -> Any:
        try:
            own_name, states, place = self._targets[name]
        except TypeError:  # It cannot be hashed, so it is no name.
            own_name, states, place = self._targets[to_name(name)]
        if not states:
            if self._kept:
                return self._kept[own_name]
            return marginals.continuous_marginal(self._core, own_name, self._values[place])
        # Reading the marginals of a small network takes longer than finding them: skip the checks.
        marginal = _allocate(Categorical)
        marginal.states = states
        marginal.probs = self._values[place]
        marginal._name = own_name
        return marginal

    def __contains__(self, name: Any) -> bool:
        return is_name(name) and self._targets.layout.has(to_name(name))

    def get(self, name: Any, default: Any = None) -> Any:
        return self[name] if name in self else default  # noqa: SIM401

    def __iter__(self) -> Iterator[str]:
        return iter(self._targets.layout.names())

    def __len__(self) -> int:
        return self._targets.layout.size()

    def means(self) -> NDArray[np.float64]:
        """Of every scalar of the continuous targets, in their order."""
        return self._core.means()

    def variances(self) -> NDArray[np.float64]:
        """In the order of `means`."""
        return self._core.variances()

    def joint(self, names: Names) -> Any:
        """The joint posterior of any variables, computed when asked for."""
        if isinstance(names, set | frozenset):
            raise EvidenceError("a joint needs its variables in order, so a list and not a set")
        return marginals.joint(self, to_names(names))

    def stderr(self, name: Name) -> Any:
        """The standard error of each state's probability, or of the mean. Zero if exact."""
        name = to_name(name)
        errors = self._core.standard_error(name)
        handle = self._targets.layout.network().handle(name)
        return errors if handle.states or handle.dimension else float(errors[0])

    @property
    def log_evidence(self) -> float:
        """The natural log of the evidence's probability or density."""
        try:
            return self._core.log_evidence()
        except ModelError as error:
            cause = str(error).partition(";")[0]
            raise ModelError(f"{cause}; Network.log_likelihood samples the log evidence") from None

    @property
    def log_evidence_stderr(self) -> float:
        return self._core.diagnostics().log_evidence_error

    @property
    def observed(self) -> list[str]:
        """The variables that have evidence."""
        return self._core.observed()

    @property
    def method(self) -> str:
        return self._core.diagnostics().method

    @property
    def exact(self) -> bool:
        return self._core.diagnostics().exact

    @property
    def draws(self) -> int:
        """How many draws the answer rests on; 0 if it was not sampled."""
        return self._core.diagnostics().draws

    @property
    def ess(self) -> float | None:
        """The effective sample size; None if the answer was not sampled."""
        return self._core.diagnostics().ess

    @property
    def pareto_k(self) -> float | None:
        """The shape of the tail of an importance sampler's weights; None for other methods."""
        return self._core.diagnostics().pareto_k

    @property
    def rhat(self) -> float | None:
        """The largest split R-hat; None unless the answer came from Markov chains."""
        return self._core.diagnostics().rhat

    def summary(self, name: Name) -> dict[str, Any]:
        """A target's states and probabilities, or its mean and spread, as plain Python values.

        A moment that draws cannot tell is None.
        """
        own_name, states, place = self._targets[to_name(name)]
        values, errors = self._values[place], self._core.errors()
        errors = errors[place] if len(errors) else np.zeros(len(values))
        if states:
            return {"states": list(states), "probs": values.tolist(), "stderr": errors.tolist()}
        size = self._targets.layout.network().handle(own_name).dimension
        width = size or 1
        sd = np.sqrt(values[width :: width + 1])
        summary: dict[str, Any] = {}
        for key, numbers in ("mean", values[:width]), ("sd", sd), ("stderr", errors[:width]):
            parts = [None if np.isnan(number) else number for number in numbers.tolist()]
            summary[key] = parts if size else parts[0]
        return summary

    def _parts(self) -> list[str | Table]:
        return posterior_parts(self, most=50)

    def __reduce__(self) -> tuple[Any, ...]:
        # Asking again would give other draws: the query may have had no seed, or run out of time.
        kept = {name: self[name] for name in self if not (self.exact or self._targets[name][1])}
        stored = pickling.stored(self._core, self._origin or ask_network)
        return _restored, (type(self), stored, kept)


def _restored(kind: type[Posterior], stored: tuple[Any, ...], kept: dict[str, Any]) -> Posterior:
    return kind(pickling.restored(*stored), None, stored[-1], kept)


def ask_network(
    core: _core.Network, targets: list[str], evidence: Any, **options: Any
) -> _core.Posterior:
    """The origin of an answer from `Network.query`."""
    from bayesweave.network import Network

    return Network._from_core(core).query(targets, evidence, **options)._core
