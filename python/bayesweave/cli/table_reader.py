"""Reads CSV as spreadsheets save it, and Parquet, in batches, through PyArrow."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import re
import sys
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from typing import Any

from bayesweave.cli.cells import Spellings, arrow
from bayesweave.errors import FormatError
from bayesweave.formats.source import Source

_HEAD_BYTES = 1 << 20
_HEAD_ROWS = 100
_BATCH_ROWS = 1 << 15
_TOTAL = r"(?i)^\s*(grand )?(total|sum)s?:?\s*$"


def is_parquet(path: str) -> bool:
    return path.lower().endswith((".parquet", ".pq"))


class TableReader:
    """The header is the early row that has most of the `wanted` names. CSV cells come as text."""

    def __init__(self, path: str, wanted: Sequence[str], encoding: str | None = None) -> None:
        self._arrow, self._path, self._wanted = arrow(), path, Spellings(wanted)
        self._encoding, self._skipped = encoding, 0
        self.separator: str | None = None
        try:
            cells = self._parquet_header() if is_parquet(path) else self._csv_header()
        except (self._arrow.ArrowException, csv.Error, FormatError, LookupError) as error:
            raise FormatError(f"{path}: {error}") from None
        self._header = [self._wanted.find(cell) or cell.strip() for cell in cells]
        self.names = [name for name in self._header if name]
        counts = Counter(self.names)
        if twice := [name for name in wanted if counts[name] > 1]:
            raise FormatError(f"{path}: two columns are called {twice[0]!r}")

    def require(self, names: Sequence[str]) -> None:
        if absent := [name for name in names if name not in self.names]:
            raise FormatError(f"{self._path} has no column {absent[0]!r}, only {self.names}")

    def batches(self) -> Iterator[dict[str, Any]]:
        """Columns by name. There is at least one batch, or an error."""
        rows = 0
        try:
            for batch in self._csv_batches() if self.separator else self._parquet_batches():
                rows += len(batch)
                yield {name: c for name, c in zip(self._header, batch.columns, strict=True) if name}
        except (self._arrow.ArrowException, csv.Error, UnicodeError) as error:
            advice = "; name the file's --encoding" if re.search("UTF8|codec", str(error)) else ""
            raise FormatError(f"{self._path}: {error}{advice}") from None
        if not rows:
            raise FormatError(f"{self._path} has no rows under its header")

    def whole(self, names: Sequence[str]) -> dict[str, Any]:
        """Refuses a spreadsheet's closing row of totals, which would distort any estimate."""
        names = [self.names[0], *names]
        batches = [[batch[name] for name in names] for batch in self.batches()]
        first, *columns = map(self._arrow.concat_arrays, zip(*batches, strict=True))
        if self.separator:
            is_total = self._arrow.compute.match_substring_regex(first, _TOTAL)
            if is_total[-1].as_py() and is_total.true_count == 1:
                raise FormatError(f"{self._path} ends in a row of totals, {first[-1]}; delete it")
        return dict(zip(names[1:], columns, strict=True))

    def _parquet_header(self) -> list[str]:
        """Without the column in which pandas saves an index that has no name."""
        names = self._arrow.parquet.read_schema(self._path).names
        return ["" if re.fullmatch(r"__index_level_\d+__", name) else name for name in names]

    def _parquet_batches(self) -> Iterator[Any]:
        yield from self._arrow.parquet.ParquetFile(self._path).iter_batches(_BATCH_ROWS)

    def _head(self) -> str:
        with self._arrow.input_stream(self._path) as stream:
            head = stream.read(_HEAD_BYTES)
        if self._encoding:
            return codecs.getincrementaldecoder(self._encoding)().decode(head).lstrip("\ufeff")
        source = Source(head if len(head) < _HEAD_BYTES else head[: head.rfind(b"\n")])
        self._encoding = "utf-8" if source.encoding() in ("ascii", "utf_8") else source.encoding()
        return source.decoded()

    def _csv_header(self) -> list[str]:
        """A row as wide as those below it beats a title that happens to name variables."""
        text, best = self._head(), ((False, 0), [""])
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator)
            rows = [(row, reader.line_num) for row in itertools.islice(reader, _HEAD_ROWS + 3)]
            rows = [(row, line) for row, line in rows if "".join(row).strip()]
            for at, (row, line) in enumerate(rows[:_HEAD_ROWS]):
                found = len(set(map(self._wanted.find, row)) - {None})
                below = [len(later) for later, _ in rows[at + 1 : at + 4]]
                score = set(below) == {len(row)}, found
                if found and score > best[0]:
                    best, self.separator, self._skipped = (score, row), separator, line
        if self.separator is None:
            raise FormatError(f"none of the first {_HEAD_ROWS} rows names any of the variables")
        return best[1]

    def _csv_batches(self) -> Iterator[Any]:
        pa, numbered = self._arrow, [str(at) for at in range(len(self._header))]
        blank_rows, last_cell = 0, ""
        for batch in pa.csv.open_csv(
            self._path,
            pa.csv.ReadOptions(
                column_names=numbered,
                skip_rows=self._skipped,
                encoding=self._encoding,
                use_threads=False,
            ),
            pa.csv.ParseOptions(
                delimiter=self.separator,
                newlines_in_values=True,
                ignore_empty_lines=len(numbered) > 1,
                invalid_row_handler=lambda row: (
                    "error" if row.text.strip(f"{self.separator} \t\x1a") else "skip"
                ),
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(numbered, pa.string())),
        ):
            last_cell = batch.columns[-1][-1].as_py() if len(batch) else last_cell
            joined = pa.compute.binary_join_element_wise(*batch.columns, "")
            filled = batch.filter(pa.compute.not_equal(pa.compute.utf8_trim_whitespace(joined), ""))
            blank_rows += len(batch) - len(filled)
            yield filled
        if re.search("[\r\n]", last_cell):
            self._check_quotes()
        if blank_rows:
            print(f"bayesweave: passed over {blank_rows:,} rows of empty cells", file=sys.stderr)

    def _check_quotes(self) -> None:
        """PyArrow lets a quote that is never closed swallow the rest of the file."""
        with io.TextIOWrapper(
            self._arrow.input_stream(self._path), self._encoding, newline=""
        ) as text:
            try:
                rows = itertools.islice(text, self._skipped, None)
                deque(csv.reader(rows, delimiter=self.separator or ",", strict=True), maxlen=0)
            except csv.Error as error:
                raise FormatError(f"{self._path}: a quote is not closed ({error})") from None
