"""A table of cells, and finding its header among the rows of a text file or a sheet."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise
from typing import Self, TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alnhdl import limits
from alnhdl.data.dataset import CELLS, Reading
from alnhdl.errors import InputError, require
from alnhdl.model.layout import numbered_names
from alnhdl.progress import log

LABEL_NAMES = ("label", "class", "target")
MISSING = ("?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>")
NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)

_SAMPLE_ROWS = 200
_BATCH_CELLS = 1 << 20

Item = TypeVar("Item")
Row = tuple[int, list[str]]  # the line on which it starts, and its cells


@dataclass(frozen=True)
class Table:
    names: list[str]
    columns: list[pa.Array]  # text as written, without surrounding spaces; or the numbers of a typed file
    lines: np.ndarray
    named: bool = True
    unit: str = "line"
    nominal: Collection[str] = ()  # columns that the file declares to hold classes

    def place(self, row: int, column: int) -> str:
        return f"{self.unit} {self.lines[row]}, column {self.names[column]!r}"

    def take(self, keep: np.ndarray) -> Self:
        if keep.all():
            return self
        mask = pa.array(keep)
        return replace(self, columns=[column.filter(mask) for column in self.columns], lines=self.lines[keep])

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
    widths = Counter(len(cells) for _, cells in reversed(sample) if any(cells) and not _is_comment(cells))
    width = widths.most_common(1)[0][0] if widths else len(sample[0][1])
    limits.at_most(width, limits.COLUMNS, "columns")
    header, start = _find_header(sample, width, reading, known, unit)
    width = max(width, len(header or ()))
    columns, lines = gather(_even(chain(sample[start:], rows), width, header, unit), width)
    names = [*header, *[""] * (width - len(header))] if header else [""] * width
    # Spreadsheets pad tables with empty columns.
    used = [i for i in range(width) if names[i] or _filled(columns[i]).any()]
    if not header and known:
        used = list(range(width)) if width in (len(known) - 1, len(known)) else used
    names = checked_names([names[i] for i in used]) if header else numbered_names(len(used))
    return Table(names, [columns[i] for i in used], lines, bool(header), unit)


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


def gather(rows: Iterable[Row], width: int) -> tuple[list[pa.Array], np.ndarray]:
    """Turn rows into columns, a batch at a time, so that few cells are Python strings at once."""
    batches, lines = [pa.array([], pa.large_string())], []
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
        pa.concat_arrays(
            [batch.slice(index * height, height) for batch, height in zip(batches, heights, strict=True)]
        )
        for index in range(width)
    ]
    return columns, np.array(lines, np.int64)


def _by_column(cells: list[str], width: int) -> pa.Array:
    order = np.arange(len(cells)).reshape(-1, width).T.ravel()
    return pc.utf8_trim_whitespace(pa.array(cells, pa.large_string())).take(order)


def _filled(column: pa.Array) -> np.ndarray:
    filled = (
        pc.not_equal(column, "").fill_null(False)
        if pa.types.is_large_string(column.type)
        else column.is_valid()
    )
    return filled.to_numpy(zero_copy_only=False)


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#")


def _even(rows: Iterable[Row], width: int, header: list[str] | None, unit: str) -> Iterator[Row]:
    """Pass on the rows that are data, and refuse one that has cells too few or too many."""
    first = header[0] if header and len(header) > 1 and not NUMBER.fullmatch(header[-1]) else None
    for line, cells in rows:
        if len(cells) != width:
            if _is_comment(cells) or not "".join(cells).strip():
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


def _find_header(
    sample: list[Row], width: int, reading: Reading, known: Collection[str], unit: str
) -> tuple[list[str] | None, int]:
    """Return the header, if there is one, and the index of the first row of data."""
    rows = [cells for _, cells in sample]
    fullest = max(sum(map(bool, cells)) for cells in rows if len(cells) >= width)
    start = next(
        index
        for index, cells in enumerate(rows)
        if len(cells) >= width and 2 * sum(map(bool, cells)) > fullest
    )
    while (
        _is_comment(rows[start])
        and start + 1 < len(rows)
        and (len(rows[start]) != width or _is_comment(rows[start + 1]))
    ):
        start += 1
    body = [cells for cells in rows[start + 1 :] if len(cells) >= width]
    header = None
    if reading.header is not False:
        found = _is_header(rows[start][:width], body, reading, known)
        header = _odd_header(sample[start - 1], width, body, unit) if start and not found else None
        if not header and (found or reading.header):
            header, start = rows[start], start + 1
    while not header and start and _is_sparse_data(rows[start - 1], width):
        start -= 1
    titles = start - bool(header)
    if skipped := [line for line, cells in sample[:titles] if any(cells)]:
        log.info(f"Skipping the title above the table, to {unit} {skipped[-1]}.")
    if header:
        header = [header[0].removeprefix("# "), *header[1:]]
        while len(header) > width and not header[-1]:
            header.pop()
    return header, start


def _is_sparse_data(cells: list[str], width: int) -> bool:
    """Tell a row with many cells missing from a title."""
    filled = [cell for cell in cells if cell]
    return bool(filled) and (bool(NUMBER.fullmatch(filled[0])) or (len(cells) == width and not cells[0]))


def _odd_header(row: Row, width: int, body: list[list[str]], unit: str) -> list[str] | None:
    """Look at the row above the data, which is not as wide or as full as the data is."""
    line, cells = row
    cells = cells[1:] if cells[0] == "#" else cells  # numpy.savetxt's
    if sum(map(bool, cells)) < 2 or any(map(NUMBER.fullmatch, cells)):
        return None
    if len(cells) <= width and not any(any(other[len(cells) :]) for other in body):
        return cells  # only the data's lines end in a delimiter
    if len(cells) == width - 1 and len({other[0] for other in body}) == len(body):
        return ["", *cells]  # R leaves its row names unnamed
    if 2 * len(cells) >= width and not _is_comment(cells):
        raise InputError(
            f"{unit} {line} has {len(cells)} names, but the rows below have {width} cells;"
            " name the right --delimiter, or if it is a title, pass --no-header"
        )
    return None


def _is_header(first: list[str], body: list[list[str]], reading: Reading, known: Collection[str]) -> bool:
    absent = {"", *(reading.missing or MISSING)}
    columns = [[cells[index] for cells in body if cells[index] not in absent] for index in range(len(first))]
    texts = [
        (cell, column)
        for cell, column in zip(first, columns, strict=True)
        if cell not in absent and not NUMBER.fullmatch(cell)
    ]
    strangers = [(cell, column) for cell, column in texts if cell.casefold() not in map(str.casefold, column)]
    if any(cell in known or cell.lower() in LABEL_NAMES for cell, _ in strangers):
        return True
    if any(
        column and 2 * sum(bool(NUMBER.fullmatch(cell)) for cell in column) > len(column)
        for _, column in strangers
    ):
        return True
    numbers = [cell for cell in first if NUMBER.fullmatch(cell)]
    if not numbers:
        return bool(texts) and len(strangers) == len(texts) and bool(body or not known)
    if len(strangers) < len(texts) or len(numbers) < 3 or not body:
        return False
    # Columns named by numbers: positions, years or wavelengths. They step evenly, and data does not.
    return (
        _steps_evenly(numbers)
        and not any(_steps_evenly(cells[: len(numbers)]) for cells in body[:3])
        and (bool(strangers) or len(numbers) > 5 or numbers[0] == "0")
    )


def _steps_evenly(cells: list[str]) -> bool:
    if not all(re.fullmatch(r"\d{1,9}(\.\d+)?", cell) for cell in cells):
        return False
    steps = {round(float(after) - float(before), 6) for before, after in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0
