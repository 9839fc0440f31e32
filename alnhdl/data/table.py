"""A table of cells, and finding its header among the rows of a text file or a sheet."""

from array import array
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice
from typing import Self, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from alnhdl import limits
from alnhdl.data.dataset import CELLS, Reading
from alnhdl.data.header import LABEL_NAMES, Row, find_header, is_comment, usual_width
from alnhdl.data.numerals import is_number
from alnhdl.errors import InputError, require
from alnhdl.model.layout import numbered_names
from alnhdl.progress import log

TEXT = pa.large_string()

_TOTALS = ("total", "totals", "grand total", "sum")
_SAMPLE_ROWS = 200
_BATCH_CELLS = 1 << 20

Item = TypeVar("Item")


@dataclass(frozen=True)
class Table:
    names: list[str]
    columns: list[pa.ChunkedArray]  # text as written, without surrounding spaces; or a typed file's numbers
    lines: np.ndarray
    named: bool = True
    unit: str = "line"
    nominal: Collection[str] = ()  # columns that the file declares to hold classes
    delimiter: str = ""

    def named_label(self) -> list[int]:
        """Return the column whose name says that it is the label, if there is one."""
        lowered = [name.lower() for name in self.names]
        return [lowered.index(name) for name in LABEL_NAMES if name in lowered][:1]

    def place(self, row: int, column: int) -> str:
        return f"{self.unit} {self.lines[row]}, column {self.names[column]!r}"

    def take(self, keep: np.ndarray) -> Self:
        if keep.all():
            return self
        mask = pa.array(keep)
        return replace(self, columns=[column.filter(mask) for column in self.columns], lines=self.lines[keep])

    def without_totals(self) -> Self:
        """Drop a last row that calls itself a total, if one of its numbers is the sum of those above."""
        last = len(self.lines) - 1
        titled = last > 1 and self.columns and self.columns[0][last].as_py().lower().strip(" :") in _TOTALS
        if not (titled and any(map(_ends_in_its_sum, self.columns[1:]))):
            return self
        log.info(f"Skipping {self.unit} {self.lines[last]}, which holds totals.")
        return self.take(np.arange(last + 1) < last)

    def without_blank_rows(self) -> Self:
        filled = np.zeros(len(self.lines), bool)
        for column in self.columns:
            filled |= _filled(column)
            if filled.all():
                break
        return self.take(filled)


def table_from_rows(
    rows: Iterable[Row], reading: Reading, known: Collection[str] = (), unit: str = "line"
) -> Table:
    """Skip any title, find the header, and gather the cells. `known` are the names that a model expects."""
    rows = iter(rows)
    sample = [
        (line, [cell.strip() for cell in cells])
        for line, cells in sample_of(rows, lambda row: len(row[1]), 20_000)
    ]
    require(any(any(cells) for _, cells in sample), "it is empty")
    width = usual_width([cells for _, cells in sample])
    limits.at_most(width, limits.COLUMNS, "columns")
    header, start = find_header(sample, width, reading, known, unit)
    width = max(width, len(header or ()))
    columns, lines = gather(_even(chain(sample[start:], rows), width, header, unit), width)
    names = [*header, *[""] * (width - len(header))] if header else [""] * width
    used = [
        i for i in range(width) if names[i] or _filled(columns[i]).any()
    ]  # spreadsheets pad with empty ones
    if not header and used:  # without names, a column is known by its place
        used = list(range(width) if width in (len(known) - 1, len(known)) else range(used[0], used[-1] + 1))
    names = checked_names([names[i] for i in used]) if header else numbered_names(len(used))
    return Table(names, [columns[i] for i in used], lines, bool(header), unit).without_totals()


def sample_of(rows: Iterator[Item], size: Callable[[Item], int], enough: int) -> list[Item]:
    """Take the first rows: fewer if they are large."""
    sample, total = [], 0
    for row in islice(rows, _SAMPLE_ROWS):
        sample.append(row)
        total += size(row)
        if total > enough and (len(sample) >= 12 or total > 20 * enough):
            break
    return sample


def checked_names(given: Sequence[str]) -> list[str]:
    names = [name.strip() or f"unnamed {index + 1}" for index, name in enumerate(given)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(
            f"two columns are named {twice[0]!r}; rename one, or if that row is data, pass --no-header"
        )
    return names


def gather(rows: Iterable[Row], width: int) -> tuple[list[pa.ChunkedArray], np.ndarray]:
    """Turn rows into columns, a batch at a time, so that few cells are Python strings at once."""
    batches, lines = [], array("q")
    cells: list[str] = []
    for line, row in rows:
        lines.append(line)
        cells += row
        if len(cells) >= _BATCH_CELLS:
            limits.at_most(len(lines), limits.ROWS, "rows")
            limits.at_most(len(lines) * width, CELLS, "cells")
            batches.append(_by_column(cells, width))
            cells = []
    batches.append(_by_column(cells, width))
    heights = [len(batch) // width for batch in batches]
    columns = [
        pa.chunked_array(
            [batch.slice(index * height, height) for batch, height in zip(batches, heights, strict=True)]
        )
        for index in range(width)
    ]
    return columns, np.array(lines, np.int64)


def _by_column(cells: list[str], width: int) -> pa.Array:
    order = np.arange(len(cells)).reshape(-1, width).T.ravel()
    return pc.utf8_trim_whitespace(pa.array(cells, TEXT)).take(order)


def _ends_in_its_sum(column: pa.ChunkedArray) -> bool:
    numbers = pd.to_numeric(pc.replace_substring(column, ",", ".").to_numpy(), errors="coerce")
    return bool(numbers[-1] and np.isclose(np.nansum(numbers[:-1]), numbers[-1], rtol=0.005, atol=0))


def _filled(column: pa.ChunkedArray) -> np.ndarray:
    filled = pc.not_equal(column, "") if column.type == TEXT else column.is_valid()
    return filled.to_numpy(zero_copy_only=False)


def _even(rows: Iterable[Row], width: int, header: list[str] | None, unit: str) -> Iterator[Row]:
    """Pass on the rows that are data, and refuse one that has cells too few or too many."""
    first = header[0] if header and len(header) > 1 and not is_number(header[-1]) else None
    for line, cells in rows:
        if len(cells) != width:
            if is_comment(cells) or not "".join(cells).strip():
                continue
            padded = len(cells) > width and not "".join(cells[width:]).strip()
            if not padded and not (header and len(cells) == len(header)):
                raise InputError(
                    f"{unit} {line} has {len(cells)} cell{'s' * (len(cells) != 1)} where {width} are expected"
                    f" (it starts {cells[0][:40]!r}); mend it, or name the right --delimiter"
                )
            cells = (cells + [""] * width)[:width]
        if cells[0] == first and header and [cell.strip() for cell in cells[: len(header)]] == header:
            log.info(f"Skipping {unit} {line}, which repeats the header.")
        else:
            yield line, cells
