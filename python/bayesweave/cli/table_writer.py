"""Writes batches of columns as CSV or Parquet."""

import contextlib
import io
import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bayesweave import _core
from bayesweave.cli.cells import arrow, is_text
from bayesweave.cli.table_reader import is_parquet
from bayesweave.errors import FormatError

_SEPARATORS = {"": ",", ".csv": ",", ".txt": ",", ".tsv": "\t"}


class _Sink(io.RawIOBase):
    def __init__(self, replacement: _core.Replacement) -> None:
        self._replacement = replacement

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        self._replacement.write(content := bytes(data))
        return len(content)


def write_table(path: str | None, batches: Iterable[dict[str, Any]]) -> None:
    """To standard output if there is no path. A file appears whole or not at all."""
    if path is None:
        _write(sys.stdout.buffer, ",", batches)
        return
    name = path.lower().removesuffix(".gz")
    if not is_parquet(path) and Path(name).suffix not in _SEPARATORS:
        raise FormatError(f"{path}: a table's name ends in .csv, .tsv, either and .gz, or .parquet")
    replacement = _core.Replacement(os.fsencode(path))
    try:
        compression = "gzip" if name != path.lower() else None
        with arrow().output_stream(_Sink(replacement), compression, 1 << 20) as sink:
            _write(sink, _SEPARATORS.get(Path(name).suffix), batches)
        replacement.commit()
    finally:
        replacement.discard()


def _write(sink: Any, separator: str | None, batches: Iterable[dict[str, Any]]) -> None:
    """Parquet if there is no separator."""
    pa, writer = arrow(), None
    with contextlib.ExitStack() as stack:
        for columns in batches:
            table = pa.table(columns)
            if separator:
                names = _as_text("", pa.array(table.column_names)).to_pylist()
                table = pa.table(list(map(_as_text, table.column_names, table.columns)), names)
            if writer is None and separator:
                options = pa.csv.WriteOptions(delimiter=separator)
                writer = stack.enter_context(
                    pa.csv.CSVWriter(sink, table.schema, write_options=options)
                )
            elif writer is None:
                writer = stack.enter_context(pa.parquet.ParquetWriter(sink, table.schema))
            writer.write_table(table)


def _as_text(name: str, column: Any) -> Any:
    """Puts an apostrophe before text that a spreadsheet would run as a formula."""
    pa = arrow()
    if pa.types.is_dictionary(column.type):
        whole = column.unify_dictionaries().combine_chunks()
        return _as_text(name, whole.dictionary).take(whole.indices)
    if not pa.types.is_primitive(column.type) and not pa.types.is_decimal(column.type):
        try:
            column = column.cast(pa.large_string())
        except pa.ArrowException:
            raise FormatError(f"the column {name!r} is not text; write Parquet") from None
    if not is_text(column):
        return column
    is_number = pa.compute.match_substring_regex(column, r"^[-+]?[\d.]+$")
    guarded = pa.compute.replace_substring_regex(
        column, r"^([-+=@\t\r])", r"'\1", max_replacements=1
    )
    return pa.compute.if_else(is_number, column, guarded)
