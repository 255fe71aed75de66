"""Turns a dict of arrays, or a pandas, Polars or PyArrow table, into columns for the core."""

from __future__ import annotations

import numbers
import re
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from bayesweave import _core
from bayesweave.arguments import to_name
from bayesweave.errors import EvidenceError, ModelError
from bayesweave.expressions import Expression

Column: TypeAlias = Any
"""A NumPy array, a `pandas.Categorical` or a narwhals series."""
Positions: TypeAlias = NDArray[np.signedinteger[Any]]


def read_columns(table: Any) -> dict[str, Column]:
    """The table's columns, which have one length."""
    if isinstance(table, Mapping):
        columns = {to_name(key): _as_column(to_name(key), table[key]) for key in table}
    else:
        import narwhals.stable.v2 as nw

        try:
            frame = nw.from_native(table, eager_only=True)
        except (TypeError, ValueError) as error:
            raise EvidenceError(
                f"a table is a dict of arrays or a pandas, Polars or PyArrow table: {error}"
            ) from None
        if frame.implementation.is_pandas():
            columns = {str(name): _from_pandas(each) for name, each in frame.to_native().items()}
        else:
            columns = {str(name): frame.get_column(name) for name in frame.columns}
    lengths = {len(column): name for name, column in columns.items()}
    if len(lengths) > 1:
        described = ", ".join(f"{name!r} has {length}" for length, name in lengths.items())
        raise EvidenceError(f"the columns differ in their number of rows: {described}")
    return columns


def _from_pandas(series: Any) -> Column:
    """The usual kinds skip narwhals, whose wrapper costs as much as fitting 100,000 cells."""
    if isinstance(series.dtype, np.dtype) and series.dtype.kind != "O":
        return series.to_numpy()
    if series.dtype.name == "category":
        return series.array
    import narwhals.stable.v2 as nw

    return nw.from_native(series, series_only=True)


def _is_categorical(column: Column) -> bool:
    return hasattr(column, "codes")


def _as_column(name: str, values: Any) -> Column:
    if not isinstance(values, np.ndarray | list | tuple | range):
        import narwhals.stable.v2 as nw

        series = nw.from_native(values, series_only=True, pass_through=True)
        if isinstance(series, nw.Series):
            return _from_pandas(series.to_native()) if series.implementation.is_pandas() else series
    if isinstance(values, np.ma.MaskedArray) and values.dtype.kind not in "mMV":
        values = np.where(np.ma.getmaskarray(values), np.array(None), values.data)
    # Objects, since NumPy would turn a list of text and NaN into text.
    try:
        array = values if isinstance(values, np.ndarray) else np.array(values, dtype=object)
    except ValueError:
        raise EvidenceError(f"the cells of the column {name!r} differ in shape") from None
    if array.ndim == 0:
        raise EvidenceError(f"the column {name!r} is one value, not a value for each row")
    return array


def _is_blank(value: Any) -> bool:
    """None, NaN, or one of pandas's own missing values."""
    try:
        same = value == value
    except ArithmeticError:  # a signalling NaN
        return True
    if isinstance(same, Expression) or (isinstance(same, np.ndarray) and same.ndim):
        return False
    return value is None or not (same is True or same is np.True_)


class _Numbering(dict[Any, int]):
    """Gives each new value the next number."""

    def __missing__(self, value: Any) -> int:
        if _is_blank(value):
            return -1
        number = self[value] = len(self)
        return number


def is_blank_cell(value: Any) -> bool:
    """Text of nothing but spaces is blank too."""
    return not value.strip() if isinstance(value, str) else _is_blank(value)


def is_numeric(column: Column) -> bool:
    """Whether the column holds numbers and blanks alone. Booleans and categories are no numbers."""
    if _is_categorical(column):
        return False
    if not isinstance(column, np.ndarray):
        import narwhals.stable.v2 as nw

        if column.dtype not in (nw.Object, nw.Unknown):
            return bool(column.dtype.is_numeric())
        column = column.to_numpy()
    if column.dtype != object:
        return column.dtype.kind in "iuf"
    return all(
        not isinstance(cell, bool) if isinstance(cell, numbers.Number) else is_blank_cell(cell)
        for cell in column.flat
    )


def has_own_order(column: Column) -> bool:
    """Whether the column's type lists its categories."""
    if isinstance(column, np.ndarray) or _is_categorical(column):
        return _is_categorical(column)
    import narwhals.stable.v2 as nw

    if column.implementation.is_polars():
        return bool(column.dtype == nw.Enum)
    return column.dtype in (nw.Categorical, nw.Enum)


def _refuse_times(name: str, array: NDArray[Any]) -> None:
    """NumPy would hand them over as integers, in whatever unit the array has."""
    if array.dtype.kind in "mM":
        raise EvidenceError(
            f"the column {name!r} holds dates or durations; turn them into numbers or text"
        )


def _factorize_array(column: NDArray[Any]) -> tuple[list[Any], Positions]:
    if column.ndim > 1 or column.dtype.kind == "V":
        raise TypeError("a cell has several values")
    if column.dtype.kind in "SU":
        firsts, positions = _core.number_by_bytes(column)
        return column[firsts].tolist(), positions
    if column.dtype.kind in "biu" and len(column):
        low, high = int(column.min()), int(column.max())
        if high - low < 2**16 and high < 2**63:
            offsets = np.subtract(column, low, dtype=np.int64)
            present = np.bincount(offsets) > 0
            values = (np.flatnonzero(present) + low).astype(column.dtype).tolist()
            return values, offsets if present.all() else (present.cumsum() - 1).take(offsets)
    numbering = _Numbering()
    codes = _core.number_objects(column.astype(object, copy=False), numbering)
    return list(numbering), codes


def _factorize_series(name: str, column: Column) -> tuple[list[Any], Positions]:
    """Each library is quickest by its own means."""
    import narwhals.stable.v2 as nw

    native, kind = column.to_native(), column.dtype
    if column.implementation.is_pandas_like():
        codes, distinct = native.factorize()
        return distinct.tolist(), codes
    if kind not in (nw.String, nw.Categorical, nw.Enum):
        is_plain = kind.is_float() or not column.null_count()  # Else integers would become floats.
        return factorize(
            name, column.to_numpy() if is_plain else _as_column(name, column.to_list())
        )
    if column.implementation.is_pyarrow():
        array = native.dictionary_encode().unify_dictionaries().combine_chunks()
        indices = array.indices
        if indices.null_count or str(indices.type).startswith("u"):
            indices = indices.cast("int32").fill_null(-1)
        return array.dictionary.to_pylist(), indices.to_numpy()
    polars = nw.get_native_namespace(column)
    if kind != nw.Enum:
        native = native.cast(polars.String)
        native = native.cast(polars.Enum(native.drop_nulls().unique(maintain_order=True)))
    positions = native.to_physical().cast(polars.Int32)
    positions = positions.fill_null(-1) if positions.has_nulls() else positions
    return native.dtype.categories.to_list(), positions.to_numpy()


def factorize(name: str, column: Column) -> tuple[list[Any], Positions]:
    """A column's distinct values, and each row's position among them, which is -1 for a blank.

    A categorical column keeps its own order, and may have values that no row has.
    """
    try:
        if isinstance(column, np.ndarray):
            _refuse_times(name, column)
            return _factorize_array(column)
        if not _is_categorical(column):
            return _factorize_series(name, column)
        categories = column.categories
        if categories.inferred_type == "interval":  # from pandas.cut
            categories = categories.astype(str)
        return categories.tolist(), column.codes
    except TypeError as error:
        raise EvidenceError(f"the column {name!r} does not hold labels: {error}") from None


def to_codes(handle: _core.Handle, values: list[Any], positions: Positions) -> NDArray[np.int16]:
    """From a factorized column, the position of each row's state, or -1 for a blank."""
    codes, find = np.full(len(values) + 1, -1, np.int16), handle.state_finder()
    for at, value in enumerate(values):
        try:
            codes[at] = find(value)
        except EvidenceError as error:
            rows = np.flatnonzero(positions == at)
            if len(rows) and not is_blank_cell(value):
                raise EvidenceError(f"row {rows[0]}, column {handle.name!r}: {error}") from None
    if codes[:-1].tolist() == list(range(len(values))):
        return np.ascontiguousarray(positions, np.int16)
    return codes.take(positions)


def to_values(name: str, column: Column) -> NDArray[np.float64]:
    """Numbers, with NaN for a blank. A column of vectors gives rows by components."""
    array = column if isinstance(column, np.ndarray) else column.to_numpy()
    if array.dtype.kind in "iuf":
        return np.ascontiguousarray(array, dtype=np.float64)
    _refuse_times(name, array)
    rows = [_to_number(name, row, cell) for row, cell in enumerate(array.tolist())]
    try:
        return np.array(np.broadcast_arrays(*rows) if _is_ragged(rows) else rows, dtype=np.float64)
    except ValueError:
        raise EvidenceError(f"the vectors in the column {name!r} differ in length") from None


def _is_ragged(rows: list[Any]) -> bool:
    """Whether blank cells, and nothing else, stand between vectors of one length."""
    lengths = {len(row) if isinstance(row, list) else 0 if row != row else -1 for row in rows}
    return len(lengths) == 2 and min(lengths) == 0


def _to_number(name: str, row: int, cell: Any) -> Any:
    if isinstance(cell, list | tuple) or (isinstance(cell, np.ndarray) and cell.ndim):
        return [_to_number(name, row, part) for part in cell]
    if is_blank_cell(cell):
        return np.nan
    try:
        if not isinstance(
            cell, bool | np.bool_ | np.complexfloating | np.datetime64 | np.timedelta64
        ):
            return float(cell)
    except (TypeError, ValueError, OverflowError):
        pass
    raise EvidenceError(f"row {row}, column {name!r}: {cell!r:.80} is not a number")


def to_cases(network: _core.Network, table: Any) -> _core.CaseTable:
    return _core.CaseTable(network, *to_arrays(network, table))


def to_arrays(network: _core.Network, table: Any) -> tuple[int, dict[str, NDArray[Any]]]:
    """The count of rows, and each variable's codes or values.

    Every column must name a variable, or a vector's component, as in `x[0]`.
    """
    columns = read_columns(table)
    rows = len(next(iter(columns.values()), ()))
    arrays: dict[str, NDArray[Any]] = {}
    for name, column in columns.items():
        part = None if network.has(name) else re.fullmatch(r"(.+)\[(\d{1,9})\]", name)
        if part is None:
            handle = network.handle(name)
            if handle.states:
                arrays[name] = to_codes(handle, *factorize(name, column))
                continue
            array = to_values(name, column)
            if handle.dimension and array.ndim == 1 and np.isnan(array).all():
                continue
            arrays[name] = array
            continue
        vector, at, values = network.handle(part[1]), int(part[2]), to_values(name, column)
        if at >= vector.dimension or vector.name in columns or values.ndim != 1:
            raise EvidenceError(f"the column {name!r} is no separate component of {vector.name!r}")
        if vector.name not in arrays:
            arrays[vector.name] = np.full((rows, vector.dimension), np.nan)
        arrays[vector.name][:, at] = values
    return rows, arrays


def unique_columns(columns: list[tuple[str, Any]]) -> dict[str, Any]:
    """The columns of a table to be written, of which none may hide another."""
    named: dict[str, Any] = {}
    for name, column in columns:
        if name in named:
            raise ModelError(f"two columns would be called {name!r}; rename that variable")
        named[name] = column
    return named
