"""What every family shares as a node, and choice by discrete parents."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core
from bayesweave.arguments import is_iterable
from bayesweave.errors import EvidenceError, ModelError
from bayesweave.expressions import (
    Expression,
    Handle,
    deferring,
    is_scalar_operand,
    to_numbers,
    to_terms,
)

HandleOf: TypeAlias = Callable[[str], Handle]


class Distribution:
    """A constructor only stores its parameters. They are checked when the distribution is added to
    a network, so that the error can name the node, or when it is first used on its own."""

    _families: ClassVar[dict[_core.Family, type[Distribution]]] = {}

    def __init_subclass__(cls, family: _core.Family | None = None) -> None:
        if family is not None:
            Distribution._families[family] = cls

    def _conditional(self) -> _core.Conditional:
        raise ModelError(f"a {type(self).__name__} cannot be a node")

    @classmethod
    def _from_conditional(cls, conditional: _core.Conditional, handle_of: HandleOf) -> Distribution:
        return cls._families[conditional.family]._from_conditional(conditional, handle_of)


def scalar_term(value: Any, what: str) -> _core.Expression:
    terms = to_terms(value)
    if isinstance(terms, np.ndarray):
        raise ModelError(f"{what} must be a scalar, not of shape {terms.shape}")
    return terms


def scalar_operand(value: Any, what: str) -> Any:
    """As `scalar_term`, for the core's functions that also take a number as it is."""
    built = value._built if isinstance(value, Expression) else value
    return built if is_scalar_operand(built) else scalar_term(value, what)


def numbers(value: Any, what: str) -> NDArray[np.float64]:
    """A parameter of a distribution that is used on its own."""
    array = to_numbers(value)
    if array is None:
        raise ModelError(f"{what} depends on variables; add it to a network and query that")
    return array


def number(value: Any, what: str) -> float:
    if is_scalar_operand(value):
        return float(value)
    array = numbers(value, what)
    if array.ndim:
        raise ModelError(f"{what} must be a scalar, not of shape {array.shape}")
    return float(array)


def ordered(values: Any, what: str) -> tuple[Any, ...]:
    """Refuses a set, whose order, and so its pairing with numbers, differs from run to run."""
    if type(values) is not list and (
        isinstance(values, (str, set, frozenset)) or not is_iterable(values)
    ):
        raise ModelError(f"{what} are a list, not {values!r}")
    return tuple(values)


def read_only(array: NDArray[Any]) -> NDArray[Any]:
    array.setflags(write=False)
    return array


def snapshot(value: Any) -> Any:
    """A copy of an array of numbers, which later changes to it leave alone. Else the value."""
    try:
        is_array = type(value) is list or not isinstance(value, (float, int, Mapping))
        array = to_numbers(value) if is_array else None
    except ModelError:
        return value  # refused at first use, where the node is known
    if array is None:
        return value
    return read_only(array if type(value) is list else array.copy())


def to_conditional(value: Any, *, continuous: bool = False) -> _core.Conditional:
    """Of a distribution or a deterministic value. A comparison is discrete unless `continuous`."""
    if isinstance(value, Distribution):
        return value._conditional()
    terms = to_terms(value)
    if not isinstance(terms, np.ndarray):
        return _core.point_mass(terms) if continuous else _core.deterministic(terms)
    if terms.ndim != 1:
        raise ModelError(f"a node is a scalar or a vector, not of shape {terms.shape}")
    return _core.vector_point_mass(terms.tolist())


def node_conditional(name: str, value: Any) -> _core.Conditional:
    """As `to_conditional`, with the node's name in any error."""
    try:
        return to_conditional(value)
    except ModelError as error:
        error.args = (f"node {name!r}: {error}",)
        raise
    except RecursionError:
        raise ModelError(f"node {name!r}: its cases nest too deeply") from None


def discrete_parents(parents: Handle | Sequence[Handle]) -> tuple[Handle, ...]:
    listed = tuple(parents) if isinstance(parents, (list, tuple)) else (parents,)
    for parent in listed:
        if not isinstance(parent, Handle):
            raise ModelError(f"a parent is a handle, as net.add or net[name] gives, not {parent!r}")
    return listed


def state_counts(parents: Sequence[Handle]) -> tuple[int, ...]:
    counts = tuple([parent._handle.state_count for parent in parents])
    if 0 in counts:
        raise ModelError(f"{parents[counts.index(0)].name!r} is continuous, so it has no states")
    return counts


def by_configuration(parents: Sequence[Handle], entries: Mapping[Any, Any]) -> list[Any]:
    """The values of a dict from the parents' states, with the last parent varying fastest."""
    # The usual dict lists the states in order. Equal labels may differ in type, as 1 and True do.
    states = parents[0].states if len(parents) == 1 else ()
    if states and [*map(type, entries)] == [*map(type, states)] and tuple(entries) == states:
        return list(entries.values())
    counts = state_counts(parents)
    finders = [parent._handle.state_finder() for parent in parents]
    found: dict[tuple[int, ...], Any] = {}
    for key, value in entries.items():
        labels = key if isinstance(key, tuple) else (key,)
        if len(labels) != len(parents):
            raise ModelError(f"the key {key!r} needs a state for each of {list(parents)}")
        try:
            codes = tuple(find(label) for find, label in zip(finders, labels, strict=True))
        except EvidenceError as error:
            raise ModelError(str(error)) from None
        if codes in found:
            raise ModelError(f"the key {key!r} repeats another")
        found[codes] = value
    configurations = itertools.product(*map(range, counts))
    if len(found) < math.prod(counts):
        missing = next(codes for codes in configurations if codes not in found)
        named = (f"{p.name} = {p.states[code]!r}" for p, code in zip(parents, missing, strict=True))
        raise ModelError(f"nothing is given for {', '.join(named)}")
    return [found[codes] for codes in configurations]


class Case(Distribution, family=_core.Family.CASE):
    """A distribution for each configuration of some discrete parents. `case` makes one."""

    _chosen: _core.Conditional | None = None

    def __init__(self, given: Sequence[Handle], cases: Mapping[Any, Any]) -> None:
        self.given = tuple(given)
        self.cases = dict(cases)

    def __repr__(self) -> str:
        return f"case({list(self.given)}, {self.cases})"

    def _conditional(self) -> _core.Conditional:
        if self._chosen is None:  # It is kept, since nested cases may share this one many times.
            options = [*map(to_conditional, by_configuration(self.given, self.cases))]
            self._chosen = _core.choose([parent._handle for parent in self.given], options)
        return self._chosen

    def __reduce__(self) -> tuple[Any, ...]:
        return Case, (self.given, self.cases)

    @classmethod
    def _from_conditional(cls, conditional: _core.Conditional, handle_of: HandleOf) -> Self:
        given = [handle_of(parent.name) for parent in conditional.given]
        keys = given[0].states if len(given) == 1 else itertools.product(*(p.states for p in given))
        options = (Distribution._from_conditional(each, handle_of) for each in conditional.cases)
        return cls(given, dict(zip(keys, options, strict=True)))


def case(parents: Handle | Sequence[Handle], cases: Mapping[Any, Any]) -> Any:
    """Picks by discrete parents: a distribution if any case is one, else an expression.

    Keys are states, or tuples of states for several parents. Every configuration needs one.
    """
    given = discrete_parents(parents)
    if not isinstance(cases, (dict, Mapping)):
        raise ModelError(f"the cases of {list(given)} must be a dict from states to values")
    for option in cases.values():
        if isinstance(option, Distribution):
            return Case(given, cases)
    return _select(given, dict(cases))


@deferring
def _select(given: Sequence[Handle], cases: Mapping[Any, Any]) -> Expression:
    options = [np.asarray(to_terms(option)) for option in by_configuration(given, cases)]
    try:
        stacked = np.stack(np.broadcast_arrays(*options), axis=-1)
    except ValueError:
        raise ModelError(f"the cases of {list(given)} have different shapes") from None
    handles = [parent._handle for parent in given]
    picked = [_core.select(handles, row) for row in stacked.reshape(-1, len(options)).tolist()]
    return Expression(np.array(picked, dtype=object).reshape(stacked.shape[:-1])[()])
