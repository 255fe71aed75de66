"""Fitting a network's parameters to a table."""

from __future__ import annotations

import graphlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bayesweave import _core, tables
from bayesweave.arguments import (
    Names,
    Seed,
    is_iterable,
    is_real,
    is_text,
    list_names,
    to_count,
    to_name,
    to_number,
    to_seed,
)
from bayesweave.errors import ConvergenceError, EvidenceError, ModelError
from bayesweave.evidence import Label
from bayesweave.network import Network
from bayesweave.progress import Reporter, reporting

_MOST_STATES = 32_000
_MANY_NUMBERS = 20  # more distinct numbers than this, beside a few words, are unlikely to be labels
_NUMBER = re.compile(r"\s*[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?\s*")


@dataclass(frozen=True)
class FitReport:
    """How a network was fitted."""

    rows: int
    rows_used: int
    """Those with a positive weight and some value."""
    incomplete_rows: int
    """Used rows that lack the value of some variable."""
    log_likelihoods: tuple[float, ...]
    """After each iteration. Complete data takes one."""
    converged: bool
    notes: tuple[str, ...]
    """What was done where the data do not determine a parameter."""

    @property
    def log_likelihood(self) -> float:
        """Of the table, under the fitted network."""
        return self.log_likelihoods[-1]

    @property
    def iterations(self) -> int:
        return len(self.log_likelihoods)

    def __str__(self) -> str:
        lines = [f"Used {self.rows_used:,} of {self.rows:,} rows."]
        if self.incomplete_rows:
            lines.append(
                f"EM on {self.incomplete_rows:,} incomplete rows "
                f"{'converged' if self.converged else 'had not converged'} "
                f"by iteration {self.iterations:,}."
            )
        lines.append(f"Log likelihood: {self.log_likelihood:.10g}.")
        return "\n".join([*lines, *(f"{note}." for note in self.notes)])


class FittedNetwork(Network):
    """What `fit` returns: a network with a `report`."""

    def __init__(self, core: _core.Network, report: FitReport) -> None:
        super().__init__()
        self._core = core
        self.report = report

    @classmethod
    def _from_core(cls, core: _core.Network) -> Network:
        """The report does not describe a network derived from this one."""
        return Network._from_core(core)

    def copy(self) -> FittedNetwork:
        return FittedNetwork(self._core.copy(), self.report)

    __copy__ = copy

    def __reduce__(self) -> tuple[Any, ...]:
        return FittedNetwork, (self._core, self.report)


def fit(
    structure: Mapping[str, Names] | Network,
    table: Any,
    *,
    discrete: Names = (),
    states: Mapping[str, Iterable[Label] | int] | None = None,
    hidden: Names = (),
    weights: str | ArrayLike | None = None,
    prior: float = 0,
    pseudocount: float = 0,
    tolerance: float = 1e-8,
    max_iterations: int = 10_000,
    starts: int = 10,
    seed: Seed = 0,
    progress: Reporter = None,
) -> FittedNetwork:
    """The most likely tables and linear Gaussian nodes for a table, by EM if it has blanks.

    `structure` maps children to their parents, or is a network whose arcs and states are kept.
    Text, boolean and categorical columns are discrete, as are those in `discrete` or `states`.
    `hidden` variables have no column; EM then keeps the best of `starts` random starts.
    `weights` is a column's name or a number for each row. `prior` is a count of imaginary rows,
    and `pseudocount` is added to every cell of every table.

    If an iteration still adds more than `tolerance` to the log likelihood of a mean row after
    `max_iterations`, it raises `ConvergenceError`, whose `result` is the network so far.
    """
    parents = _read_structure(structure)
    if not isinstance(states, Mapping | None):
        raise ModelError("states is a dict from a variable's name to its labels or their count")
    labels = {to_name(name): _list_states(name, given) for name, given in (states or {}).items()}
    forced, unseen = set(list_names(discrete)), set(list_names(hidden))
    columns = tables.read_columns(table)
    for option, names in (
        ("discrete", forced - set(columns)),
        ("states", labels),
        ("hidden", unseen),
    ):
        if unknown := sorted(set(names) - set(parents)):
            raise ModelError(f"{option} names {unknown[0]!r}, which is not in the structure")
    if isinstance(structure, Network):
        labels = {name: structure.states(name) for name in parents} | labels
    rows = len(next(iter(columns.values()), ()))
    if rows == 0:
        raise EvidenceError("the table has no rows")

    arrays: dict[str, NDArray[Any]] = {}
    factorized = {}
    for name in parents:
        if name in unseen:
            if name in forced and not labels.get(name):
                raise ModelError(f"{name!r} is hidden and discrete, so give its states in states=")
            continue
        column = _column(columns, name, "; list it in hidden= if it is never observed")
        if name in forced or (labels[name] if name in labels else not tables.is_numeric(column)):
            values, _ = factorized[name] = tables.factorize(name, column)
            if not labels.get(name):
                labels[name] = _find_states(name, column, values, name in forced)
        else:
            array = arrays[name] = tables.to_values(name, column)
            if np.isnan(array[0]).all() and np.isnan(array).all():
                raise _no_values(name)

    outline = _core.outline_network([(n, labels.get(n, []), parents[n]) for n in parents])
    for name in list(factorized):
        arrays[name] = tables.to_codes(outline.handle(name), *factorized.pop(name))
    with reporting(progress):
        core, summary, failure = _core.fit(
            outline,
            _core.CaseTable(outline, rows, arrays),
            _read_weights(weights, columns, rows),
            to_number(prior, "prior"),
            to_number(pseudocount, "pseudocount"),
            to_number(tolerance, "tolerance"),
            to_count(max_iterations, "max_iterations"),
            to_count(starts, "starts"),
            to_seed(seed),
        )
    report = FitReport(
        summary.rows,
        summary.rows_used,
        summary.incomplete_rows,
        tuple(summary.log_likelihoods),
        summary.converged,
        tuple(summary.notes),
    )
    network = FittedNetwork(core, report)
    if failure:
        raise ConvergenceError(failure, network)
    return network


def _read_structure(structure: Mapping[str, Names] | Network) -> dict[str, list[str]]:
    """Every variable's parents, which come before it."""
    if isinstance(structure, Network):
        parents = {name: structure.parents(name) for name in structure}
        if vectors := [name for name in parents if structure._core.handle(name).dimension]:
            raise ModelError(f"{vectors[0]!r} is a vector; fit a variable for each component")
        order: Iterable[str] = parents
    elif isinstance(structure, Mapping):
        parents = {to_name(child): list_names(given) for child, given in structure.items()}
        try:
            order = list(graphlib.TopologicalSorter(parents).static_order())
        except graphlib.CycleError as error:
            raise ModelError(f"the structure has a cycle: {' -> '.join(error.args[1])}") from None
    else:
        raise ModelError("a structure is a dict from each child to its parents, or a network")
    if not parents:
        raise ModelError("the structure has no variables")
    for child, given in parents.items():
        if len(set(given)) < len(given):
            raise ModelError(f"{child!r} lists a parent twice")
    return {name: parents.get(name, []) for name in order}


def _column(columns: dict[str, tables.Column], name: str, advice: str = "") -> tables.Column:
    if name not in columns:
        raise EvidenceError(
            f"the table has no column {name!r}, only {list(columns)!r:.600}{advice}"
        )
    return columns[name]


def _no_values(name: str) -> EvidenceError:
    return EvidenceError(f"the column {name!r} is all blank; list it in hidden= if that is meant")


def _list_states(name: str, given: Any) -> list[Label]:
    if isinstance(given, int | np.integer) and is_real(given) and 0 < given <= _MOST_STATES:
        return list(range(given))
    if (
        is_iterable(given)
        and not isinstance(given, str | set | frozenset)
        and (listed := list(given))
    ):
        return [_to_label(name, label) for label in listed]
    raise ModelError(f"the states of {name!r} are a list of labels or a count, not {given!r}")


def _to_label(name: str, value: Any) -> Label:
    """A reader turns whole numbers beside blanks into floats. A fraction becomes its text."""
    if isinstance(value, np.generic) and value.dtype.kind not in "mM":
        value = float(value) if isinstance(value, np.floating) else value.item()
    if isinstance(value, bool) or (isinstance(value, str) and is_text(value)):
        return value
    if isinstance(value, int | float):
        return int(value) if abs(value) < 2**63 and value == int(value) else str(value)
    raise EvidenceError(f"{name!r} has the value {value!r:.80}, but a state is text or a number")


def _find_states(name: str, column: tables.Column, values: list[Any], forced: bool) -> list[Label]:
    """In a categorical column's own order; otherwise sorted."""
    values = [value for value in values if not tables.is_blank_cell(value)]
    if not values:
        raise _no_values(name)
    if not tables.has_own_order(column):
        words = [value for value in values if not _NUMBER.fullmatch(str(value))]
        if not forced and 0 < len(words) <= 3 and len(values) - len(words) > _MANY_NUMBERS:
            raise EvidenceError(
                f"the column {name!r} holds numbers and also {words[0]!r}; read that as a blank, "
                "or list the column in discrete="
            )
        values.sort(key=lambda v: (0, v) if is_real(v) else (1, str(v)))
    if len(values) > _MOST_STATES:
        raise EvidenceError(f"{name!r} has {len(values):,} states; the most is {_MOST_STATES:,}")
    return [_to_label(name, value) for value in values]


def _read_weights(
    weights: str | ArrayLike | None, columns: dict[str, tables.Column], rows: int
) -> NDArray[np.float64]:
    if weights is None:
        return np.empty(0)
    if not isinstance(weights, str):
        weights, columns = "weights", tables.read_columns({"weights": weights})
    array = tables.to_values(weights, _column(columns, weights))
    if array.shape != (rows,):
        raise EvidenceError(f"there are {array.size} weights for {rows} rows")
    return array
