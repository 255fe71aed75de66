"""Joint draws from a network."""

from __future__ import annotations

import importlib
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core
from bayesweave.arguments import Name, to_name
from bayesweave.errors import EvidenceError, ModelError
from bayesweave.report import MOST_ROWS, Printed, Table, column_parts
from bayesweave.tables import unique_columns

if TYPE_CHECKING:
    import pandas
    import polars


def label_array(states: Sequence[Any]) -> NDArray[Any]:
    """Labels in NumPy's own type if they are all of one, so that none is retyped."""
    return np.array(states, dtype=None if len(set(map(type, states))) == 1 else object)


class Samples(Printed):
    """Draws of every variable. Arrays of numbers and codes are views of the core's memory."""

    def __init__(self, core: _core.Samples) -> None:
        self._core = core
        self._network = core.network()

    def __len__(self) -> int:
        return self._core.size()

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    @property
    def names(self) -> list[str]:
        return self._network.names()

    def __getitem__(self, name: Name) -> NDArray[Any]:
        """Labels or numbers, with a row for each draw."""
        name = to_name(name)
        column = self._core.column(name)
        states = self._network.handle(name).states
        return label_array(states).take(column) if states else column

    def codes(self, name: Name) -> NDArray[np.signedinteger[Any]]:
        """The position of each draw's state among the variable's states."""
        name = to_name(name)
        if not self._network.handle(name).states:
            raise EvidenceError(f"{name!r} is continuous, so it has no codes")
        return self._core.column(name)

    @property
    def log_weights(self) -> NDArray[np.float64]:
        """Zeros if the draws are unweighted."""
        weights = self._core.log_weights()
        return weights if len(weights) else np.broadcast_to(0.0, len(self))

    @property
    def ess(self) -> float:
        """The effective sample size."""
        return self._core.ess()

    def to_pandas(self) -> pandas.DataFrame:
        """A column for each scalar, without copying, and `log_weight` if the draws are weighted."""
        import pandas

        def categorical(codes: NDArray[Any], states: list[Any]) -> Any:
            labels = label_array(states)
            if len(set(states)) < len(states):  # pandas takes 1 and True for one category.
                return labels.take(codes)
            return pandas.Categorical.from_codes(codes, labels, validate=False)

        return pandas.DataFrame(self._columns(categorical), copy=False)

    def to_polars(self) -> polars.DataFrame:
        """As `to_pandas`. Text labels make an Enum column; only numbers are not copied."""
        import polars

        def categorical(codes: NDArray[Any], states: list[Any]) -> Any:
            labels = label_array(states)
            if labels.dtype.kind in "bi":
                return labels.take(codes)
            texts = [str(state) for state in states]
            if len(set(texts)) < len(texts):
                raise ModelError(f"Polars cannot tell the labels {states} apart; use to_pandas")
            return polars.Series(texts, dtype=polars.Enum(texts)).gather(codes)

        return polars.DataFrame(self._columns(categorical))

    def to_arviz(self) -> Any:
        """ArviZ's container, with the draws as its posterior and states as their positions."""
        if len(self._core.log_weights()):
            raise ModelError("ArviZ would ignore the weights; net.sample gives unweighted draws")
        arviz = importlib.import_module("arviz")
        if taken := {"chain", "draw"}.intersection(self.names):
            raise ModelError(
                f"ArviZ keeps the name {taken.pop()!r} for itself; rename the variable"
            )
        posterior = {name: self._by_chain(self._core.column(name)) for name in self.names}
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "More chains|Found chain dimension")
            data = arviz.convert_to_inference_data(posterior)
        for name in self.names:
            if states := self._network.handle(name).states:
                data.posterior[name].attrs["states"] = [str(state) for state in states]
        return data

    def _by_chain(self, column: NDArray[Any]) -> NDArray[Any]:
        return column[np.newaxis]

    def _columns(self, categorical: Callable[[NDArray[Any], list[Any]], Any]) -> dict[str, Any]:
        return unique_columns(self._named_columns(categorical))

    def _named_columns(
        self, categorical: Callable[[NDArray[Any], list[Any]], Any]
    ) -> list[tuple[str, Any]]:
        columns: list[tuple[str, Any]] = []
        for name in self.names:
            values, states = self._core.column(name), self._network.handle(name).states
            if values.ndim == 2:
                columns += [(f"{name}[{at}]", part) for at, part in enumerate(values.T)]
            else:
                columns.append((name, categorical(values, states) if states else values))
        if len(weights := self._core.log_weights()):
            columns.append(("log_weight", weights))
        return columns

    def _parts(self) -> list[str | Table]:
        def first_labels(codes: NDArray[Any], states: list[Any]) -> list[Any]:
            return [states[code] for code in codes[:MOST_ROWS]]

        return column_parts(self._headline(), dict(self._named_columns(first_labels)))

    def _headline(self) -> str:
        kind = "weighted draws" if len(self._core.log_weights()) else "draws"
        return f"{len(self):,} {kind} of {self._network.size():,} variables"


class Chains(Samples):
    """Draws from Markov chains, a sweep at a time: draw `i` belongs to chain `i % chains`."""

    def __init__(self, core: _core.Samples, chains: int, diagnostics: _core.Diagnostics) -> None:
        super().__init__(core)
        self.chains = chains
        self._diagnostics = diagnostics

    @property
    def ess(self) -> float:
        """The least effective sample size of any state or scalar."""
        return (self._diagnostics.ess or 0) * len(self) / self._diagnostics.draws

    @property
    def rhat(self) -> float | None:
        """The largest split R-hat of any state or scalar."""
        return self._diagnostics.rhat

    def by_chain(self, name: Name) -> NDArray[Any]:
        """Labels or numbers, chains by sweeps, without a last sweep that only some chains have."""
        return self._by_chain(self[name])

    def _by_chain(self, column: NDArray[Any]) -> NDArray[Any]:
        whole = column[: len(self) - len(self) % self.chains]
        return whole.reshape(-1, self.chains, *column.shape[1:]).swapaxes(0, 1)

    def _headline(self) -> str:
        return f"{super()._headline()} from {self.chains:,} chains, R-hat {self.rhat:.3f}"
