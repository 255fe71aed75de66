"""A discrete node with many independent causes."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core
from bayesweave.arguments import to_name
from bayesweave.distributions.base import (
    Distribution,
    HandleOf,
    discrete_parents,
    ordered,
    state_counts,
)
from bayesweave.errors import EvidenceError, ModelError
from bayesweave.evidence import Label
from bayesweave.expressions import Handle, to_numbers


class NoisyMax(Distribution, family=_core.Family.NOISY_MAX):
    """The highest of `states`, listed from lowest to highest, that any one cause brings about.

    `effects` has an entry for each `given` parent, as a list or as a dict by name: a row of
    probabilities over `states` for each state of the parent. An entry may be a dict from the
    parent's states to rows, where a state left out has no effect. `leak` is the row of all other
    causes. With two states (a noisy OR), a row may be just the chance of the higher one.
    """

    def __init__(
        self,
        states: Iterable[Label],
        *,
        given: Handle | Sequence[Handle],
        effects: Any,
        leak: Any = None,
    ) -> None:
        self.states = ordered(states, "the states of a NoisyMax")
        self.given = discrete_parents(given)
        self.effects, self.leak = effects, leak

    def _row(self, value: Any, what: str) -> NDArray[np.float64]:
        size = len(self.states)
        row = np.eye(1, size)[0] if value is None else to_numbers(value)
        if row is not None and row.ndim == 0 and size == 2:
            row = np.array([1 - row, row])
        if row is None or row.shape != (size,):
            raise ModelError(
                f"{what} must be {size} numbers, one for each state, not {value!r:.80}"
            )
        return row

    def _rows(self, parent: Handle, count: int, effect: Any) -> list[NDArray[np.float64]]:
        what = f"the effect of {parent.name!r}"
        if isinstance(effect, Mapping):
            try:
                find = parent._handle.state_finder()
                rows = {find(label): row for label, row in effect.items()}
            except EvidenceError as error:
                raise ModelError(str(error)) from None
            if len(rows) < len(effect):
                raise ModelError(f"{what} names a state twice")
            return [self._row(rows.get(state), what) for state in range(count)]
        table = to_numbers(effect)
        if table is None or table.shape != (count, len(self.states)):
            raise ModelError(
                f"{what} must be a table of {count} by {len(self.states)} numbers, or a dict from "
                f"its states to rows, not {effect!r:.80}"
            )
        return list(table)

    def _conditional(self) -> _core.Conditional:
        effects = self.effects
        if isinstance(effects, Mapping):
            by_name = {to_name(key): effect for key, effect in effects.items()}
            if strangers := by_name.keys() ^ {parent.name for parent in self.given}:
                raise ModelError(f"{min(strangers)!r} is in only one of given= and effects=")
            effects = [by_name[parent.name] for parent in self.given]
        effects = ordered(effects, "the effects of a NoisyMax")
        if len(effects) != len(self.given):
            raise ModelError(f"effects= needs an entry for each of {len(self.given)} parents")
        entries = zip(self.given, state_counts(self.given), effects, strict=True)
        rows = np.array([row for entry in entries for row in self._rows(*entry)])
        handles = [parent._handle for parent in self.given]
        return _core.noisy_max(self.states, handles, rows, self._row(self.leak, "the leak"))

    @classmethod
    def _from_conditional(cls, conditional: _core.Conditional, handle_of: HandleOf) -> Self:
        given = [handle_of(parent.name) for parent in conditional.given]
        rows = conditional.numbers.reshape(-1, len(conditional.states))
        leak, *effects = np.split(rows, np.cumsum([1, *state_counts(given)])[:-1])
        states: list[Any] = conditional.states
        return cls(states, given=given, effects=effects, leak=leak[0])

    def __repr__(self) -> str:
        return f"<NoisyMax of {list(self.states)}, given {len(self.given)} parents>"
