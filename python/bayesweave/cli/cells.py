"""Reads a table's cells as labels and numbers, however a spreadsheet spelt them."""

from __future__ import annotations

import contextlib
import unicodedata
from collections.abc import Sequence
from typing import Any

from bayesweave.errors import FormatError

_NEVER_A_STATE = ["", "#N/A", "?"]
_BLANK_AMONG_CODES = [*_NEVER_A_STATE, "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null"]
_BLANK_UNLESS_A_STATE = [*_BLANK_AMONG_CODES, "None"]


def arrow() -> Any:
    try:
        import pyarrow.compute
        import pyarrow.csv
        import pyarrow.parquet
    except ImportError as error:
        raise ImportError('table files need PyArrow: install the "tables" extra') from error
    return pyarrow


def decoded(column: Any) -> Any:
    is_encoded = arrow().types.is_dictionary(column.type)
    return column.cast(column.type.value_type) if is_encoded else column


def is_text(column: Any) -> bool:
    types = arrow().types
    return bool(types.is_string(column.type) or types.is_large_string(column.type))


def _folded(text: str) -> str:
    """Without case, padding, or the apostrophe that keeps a cell from being a formula."""
    return unicodedata.normalize("NFC", text).strip().removeprefix("'").casefold()


class Spellings:
    """Finds the known text that a cell is, or else the only one that it resembles."""

    def __init__(self, known: Sequence[str]) -> None:
        self._exact = set(known)
        self._alike: dict[str, set[str]] = {}
        for text in known:
            self._alike.setdefault(_folded(text), set()).add(text)

    def find(self, cell: str) -> str | None:
        if cell.strip() in self._exact and cell not in self._exact:
            return cell.strip()
        alike = {cell} if cell in self._exact else self._alike.get(_folded(cell), set())
        return next(iter(alike)) if len(alike) == 1 else None


class _DecimalMark:
    """Learns a file's mark from its cells, and refuses a number such as 1,234 while in doubt."""

    def __init__(self, usual: str, given: str | None) -> None:
        self._usual, self._given = usual, given
        self._certain: set[str] = set()
        self._doubtful: dict[str, str] = {}  # by mark: the first such cell, for the message

    def with_points(self, name: str, column: Any) -> Any:
        compute = arrow().compute
        mark = self._given or self._learn(name, column)
        group = "," if mark == "." else "."
        is_grouped = compute.match_substring_regex(
            column, rf"^[-+]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{mark}]\d*)?$"
        )
        column = compute.if_else(is_grouped, compute.replace_substring(column, group, ""), column)
        if mark == ".":
            return column
        return compute.replace_substring_regex(
            column, r"^([-+]?\d*),(\d+([eE][-+]?\d+)?)$", r"\1.\2"
        )

    def _learn(self, name: str, column: Any) -> str:
        compute = arrow().compute

        def first(pattern: str) -> str | None:
            found = column.filter(compute.match_substring_regex(column, f"^[-+]?{pattern}$"))
            return str(found[0]) if len(found) else None

        for mark, group in (".", ","), (",", "."):
            if not compute.any(compute.match_substring(column, mark)).as_py():
                continue
            not_three_after = rf"[\d{group}]*[{mark}](\d{{1,2}}|\d{{4,}})"
            no_group_before = rf"(0?|\d{{4,}}|.*[{group}]\d+)[{mark}]\d+"
            if mark not in self._certain and first(
                rf"({not_three_after}|{no_group_before})([eE].*)?"
            ):
                self._certain.add(mark)
            if mark not in self._doubtful and (cell := first(rf"[1-9]\d{{0,2}}[{mark}]\d{{3}}")):
                self._doubtful[mark] = f"column {name!r}: {cell}"
        for mark, cell in self._doubtful.items():
            # Where the separator and the other cells disagree, thousands are not taken on trust.
            is_decimal = self._certain == {mark} or (not self._certain and mark == self._usual)
            if not is_decimal and self._certain != {self._usual}:
                raise FormatError(f"{cell} may be thousands or not; set --decimal")
        return "," if "," in (self._certain or self._usual) else "."


class Cells:
    """Converts the columns of one file. `separator` is None for Parquet."""

    def __init__(self, separator: str | None, missing: Sequence[str], decimal: str | None) -> None:
        self._arrow, self._is_csv, self._missing = arrow(), separator is not None, list(missing)
        self._mark = _DecimalMark("," if separator == ";" else ".", decimal)

    def labels(self, name: str, column: Any, states: Sequence[Any]) -> Any:
        """A cell such as NA is a state if the variable has one so called, and otherwise blank."""
        column = self._flat(name, column)
        if not is_text(column):
            return self._without_marked(column)
        known, encoded = Spellings([str(state) for state in states]), column.dictionary_encode()
        cells = [known.find(cell) or cell.strip() for cell in encoded.dictionary.to_pylist()]
        blanks = {*self._missing, *(m for m in _BLANK_UNLESS_A_STATE if known.find(m) is None)}
        spelled = self._arrow.array([None if cell in blanks else cell for cell in cells], "string")
        return self._arrow.chunked_array([spelled.take(encoded.indices)])

    def numbers(self, name: str, column: Any) -> Any:
        """Text that is no number stays text, for the caller to refuse by its row."""
        column = decoded(column)
        if is_text(column):
            column = self._mark.with_points(name, self._blanked(column, _BLANK_UNLESS_A_STATE))
            try:
                column = column.cast("double")
            except self._arrow.ArrowInvalid:
                return column.to_numpy(zero_copy_only=False)
        return self._without_marked(column)

    def typed(self, name: str, column: Any, is_discrete: bool) -> Any:
        """Numbers if every cell that is not blank is one, and otherwise text.

        Codes of states stay text if numbers would merge some, as they would 1.1 and 1.10.
        """
        compute, column = self._arrow.compute, self._flat(name, column)
        if not is_text(column):
            return self._without_marked(column)
        numbers = self.numbers(name, column)
        blanks = _NEVER_A_STATE
        if isinstance(numbers, self._arrow.ChunkedArray):
            blanks = _BLANK_AMONG_CODES
            count = compute.count_distinct
            if not is_discrete or count(numbers) == count(self._blanked(column, blanks)):
                return numbers
        texts = self._blanked(column, blanks)
        if self._is_csv:
            texts = compute.replace_substring_regex(texts, r"^'([-+=@])", r"\1")
        return self._arrow.chunked_array([texts])

    def _flat(self, name: str, column: Any) -> Any:
        """Text is decoded; other categories stay so, since that is what makes them discrete."""
        if self._arrow.types.is_nested(column.type):
            raise FormatError(f"the column {name!r} holds {column.type}, not one value a row")
        return plain if is_text(plain := decoded(column)) else column

    def _blanked(self, column: Any, markers: Sequence[str]) -> Any:
        compute = self._arrow.compute
        column = compute.utf8_trim_whitespace(column)
        is_blank = compute.is_in(column, self._arrow.array([*markers, *self._missing], column.type))
        return compute.if_else(is_blank, None, column)

    def _without_marked(self, column: Any) -> Any:
        """Blanks the numbers that `missing` spells."""
        pa = self._arrow
        for marker in self._missing:
            with contextlib.suppress(ValueError, pa.ArrowNotImplementedError):
                value = pa.scalar(float(marker.replace(",", "."))).cast(decoded(column).type)
                if not pa.types.is_boolean(value.type):
                    column = pa.compute.if_else(pa.compute.equal(column, value), None, column)
        return pa.chunked_array([column])
