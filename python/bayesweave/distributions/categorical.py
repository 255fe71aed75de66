"""Distributions over labelled states."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from bayesweave import _core
from bayesweave.arguments import Seed, to_count, to_seed
from bayesweave.distributions.base import (
    Distribution,
    HandleOf,
    by_configuration,
    discrete_parents,
    numbers,
    ordered,
    snapshot,
    state_counts,
)
from bayesweave.distributions.continuous import points
from bayesweave.distributions.gaussian import PointMass
from bayesweave.distributions.mixture import Mixture
from bayesweave.errors import EvidenceError, ModelError
from bayesweave.evidence import Label
from bayesweave.expressions import Expression, Handle, from_terms, to_numbers, to_terms
from bayesweave.samples import label_array


class Categorical(Distribution, family=_core.Family.CATEGORICAL):
    """One of some states, by probabilities or by logits.

    Either has an axis for each `given` parent and the states last, or is a dict from the parents'
    states to rows.

    On its own, its states are ordered by value if every label is a number, and else as listed.
    """

    given: tuple[Handle, ...] = ()
    logits: Any = None
    _name = "Categorical"

    def __init__(
        self,
        states: Iterable[Label],
        probs: Any = None,
        *,
        given: Handle | Sequence[Handle] = (),
        logits: Any = None,
    ) -> None:
        if (probs is None) == (logits is None):
            raise ModelError("a Categorical takes either probabilities or logits=")
        self.states = ordered(states, "the states of a Categorical")
        if logits is None:
            self.probs = snapshot(probs)
        else:
            self.logits = snapshot(logits)
        self.given = discrete_parents(given)

    @cached_property
    def probs(self) -> Any:
        """As given, or what one row of constant logits comes to; None for other logits."""
        logits = None if self.given else to_numbers(self.logits)
        return None if logits is None else _core.softmax(logits).reshape(logits.shape)

    def prob(self, state: Label) -> float:
        # Only a query's result has a name of its own, and its probabilities need no check.
        if "_name" in self.__dict__ and type(state) in (str, int, bool) and state in self.states:
            position = self.states.index(state)
            if type(self.states[position]) is type(state):
                return self.probs.item(position)  # type: ignore[no-any-return]
        return self._built.probability(state)

    def pmf(self, x: Any) -> Any:
        """The probability of each label. If labels are numbers, that of any other number is 0."""
        return _for_labels(self._built.pmf, x)

    pdf = pmf

    def logpmf(self, x: Any) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.pmf(x))

    logpdf = logpmf

    def cdf(self, x: Any) -> Any:
        return _for_labels(self._built.cdf, x)

    def sf(self, x: Any) -> Any:
        return _for_labels(self._built.sf, x)

    def ppf(self, q: Any) -> Any:
        """The first state, in order, whose cdf is at least `q`."""
        chances = points(q)
        codes = self._built.ppf(chances).reshape(chances.shape)
        return label_array(self.states)[codes] if chances.ndim else self.states[int(codes)]

    def mean(self) -> float:
        """Of labels that are numbers."""
        return self._built.mean()

    def var(self) -> float:
        return self._built.variance()

    def std(self) -> float:
        return math.sqrt(self.var())

    def entropy(self) -> float:
        """In nats."""
        return self._built.entropy()

    def transform(self, function: Callable[[Expression], Any]) -> Any:
        """The distribution of a monotone `function(X)`, for labels that are numbers."""
        self.mean()  # Refuses labels that are not numbers.
        atoms = [PointMass(float(state)) for state in self.states]
        return Mixture(self.probs, atoms).transform(function)

    def sample(self, n: int, seed: Seed = None) -> Any:
        """An array of labels."""
        codes = self._built.sample(to_count(n, "n", least=0), to_seed(seed))
        return label_array(self.states).take(codes)

    @cached_property
    def _built(self) -> _core.Categorical:
        if self.given or self.probs is None:
            raise ModelError(
                "this Categorical depends on variables; add it to a network and query that"
            )
        probs = numbers(self.probs, "a probability")
        if probs.ndim != 1:
            raise ModelError(f"probabilities of shape {probs.shape} need parents, as given=")
        return _core.Categorical(self.states, probs, self._name)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_built"}

    def __repr__(self) -> str:
        values = f"{self.probs}" if self.logits is None else f"logits={self.logits}"
        given = f", given={list(self.given)}" if self.given else ""
        return f"Categorical({list(self.states)}, {values}{given})"

    def _conditional(self) -> _core.Conditional:
        table = self.probs if self.logits is None else self.logits
        count = len(self.states)
        shape = (*state_counts(self.given), count)
        if not isinstance(table, np.ndarray) and isinstance(table, Mapping):
            table = by_configuration(self.given, table)
            shape = (len(table), count)
        constant = to_numbers(table) if self.logits is None else None
        entries: Any = np.asarray(to_terms(table)) if constant is None else constant
        if entries.shape != shape:
            raise ModelError(
                f"its table has shape {entries.shape}, where its parents and states need {shape}"
            )
        parents = [parent._handle for parent in self.given]
        if constant is not None:
            return _core.categorical_table(self.states, constant, parents)
        form = _core.Form.PLAIN if self.logits is None else _core.Form.LOGITS
        rows = [
            _core.categorical(self.states, form, row) for row in entries.reshape(-1, count).tolist()
        ]
        return _core.choose(parents, rows) if parents else rows[0]

    @classmethod
    def _from_conditional(cls, conditional: _core.Conditional, handle_of: HandleOf) -> Self:
        states: list[Any] = conditional.states
        if conditional.form is _core.Form.TABLE:
            given = [handle_of(parent.name) for parent in conditional.given]
            return cls(states, conditional.numbers.reshape(*state_counts(given), -1), given=given)
        row = from_terms(conditional.parameters, (len(states),))
        return (
            cls(states, logits=row) if conditional.form is _core.Form.LOGITS else cls(states, row)
        )


def _for_labels(function: Callable[[list[Any]], Any], labels: Any) -> Any:
    try:
        array = np.asarray(labels, dtype=object)
    except ValueError:
        raise EvidenceError("the rows of an array have different lengths") from None
    results = function(array.ravel().tolist())
    return results.reshape(array.shape) if array.ndim else results.item()
