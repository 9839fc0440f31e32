"""Tables in text: CSV, TSV and their kin, and ARFF."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path

from alnhdl import limits
from alnhdl.data.arrays import open_bytes
from alnhdl.data.dataset import Reading
from alnhdl.data.header import Row, usual_width
from alnhdl.data.numerals import is_number
from alnhdl.data.table import Table, checked_names, gather, sample_of, table_from_rows
from alnhdl.errors import InputError, require

LINE_LENGTH = 1 << 25

_DELIMITERS = (",", "\t", ";", "|", " ")  # the first wins a tie
_ARFF_CELL = re.compile(r"""'((?:\\.|[^'\\])*)'|"((?:\\.|[^"\\])*)"|([^\s,{}]+(?:[ ]+[^\s,{}]+)*)""")
_ARFF_WORD = r"""('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^\s,{}]+)"""


def read_delimited(path: Path, reading: Reading, known: Collection[str]) -> Table:
    lines = _lines(path, reading)
    head = sample_of(lines, len, 200_000)
    named = {"tab": "\t", "\\t": "\t", "space": " "}.get(reading.delimiter or "", reading.delimiter)
    require(
        named is None or (len(named) == 1 and named not in '"\r\n'),
        "--delimiter takes one character, tab or space",
    )
    delimiter = named or max(_DELIMITERS, key=lambda candidate: _fit(head, candidate, known))
    return replace(table_from_rows(_rows(chain(head, lines), delimiter), reading, known), delimiter=delimiter)


def _lines(path: Path, reading: Reading) -> Iterator[str]:
    with open_bytes(path) as raw, io.TextIOWrapper(raw, reading.codec, newline="") as file:
        while line := file.readline(LINE_LENGTH + 1):
            limits.at_most(len(line), LINE_LENGTH, "characters in a line")
            require("\0" not in line, "it is not a table of text; if it is one in UTF-16, pass --encoding")
            yield line


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[Row]:
    csv.field_size_limit(LINE_LENGTH)
    if delimiter == " ":
        lines = (line.strip().replace("\t", " ") for line in lines)
    raw: list[str] = []  # the lines of the row being read

    def noted() -> Iterator[str]:
        for text in lines:
            raw.append(text)
            yield text

    line = 1
    for cells in csv.reader(noted(), delimiter=delimiter, skipinitialspace=True):
        if len(raw) > 1 or (cells and cells[-1].endswith(("\n", "\r"))):
            _check_quotes(raw, delimiter, line)
        if cells:
            yield line, cells
        line += len(raw)
        raw.clear()


def _check_quotes(raw: list[str], delimiter: str, line: int) -> None:
    """Be strict with a row of several lines: a stray quote would swallow the rows after it unnoticed."""
    try:
        next(csv.reader(raw, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise InputError(f"line {line} opens a quote that is not closed at the end of a cell") from error


def _fit(head: list[str], delimiter: str, known: Collection[str]) -> float:
    """Score a delimiter by the rows of equal width that it makes, and by the numbers and names in them."""
    rows: list[list[str]] = []
    with suppress(InputError):  # the sample may end inside a quoted cell
        for _, cells in _rows(head, delimiter):
            rows.append(cells)
    if not rows:
        return 0
    width = usual_width(rows)
    even = [[cell.strip() for cell in cells[:100]] for cells in rows if len(cells) == width]
    if width == 1 and not (even and even[0][0] in known):
        return 0.01
    numbers = sum(is_number(cell) for cells in even[:40] for cell in cells)
    names = any(cell in known for cells in even[:10] for cell in cells)
    score = len(even) / len(rows) + numbers / min(len(rows), 40) + 1000 * names
    if delimiter == " " and not numbers:  # words have spaces between them too
        return score / 2 if len(even) > 0.9 * len(rows) else 0
    return score


def read_arff(path: Path, reading: Reading, known: Collection[str]) -> Table:
    """Read Weka's format, dense or sparse. SciPy's reader takes neither sparse rows nor string columns."""
    numbered = enumerate((line.strip() for line in _lines(path, reading)), 1)
    lines = ((number, line) for number, line in numbered if line and not line.startswith("%"))
    names, defaults, nominal = [], [], set()
    for number, line in lines:
        if line.lower().startswith("@data"):
            break
        if match := re.fullmatch(rf"@attribute\s+{_ARFF_WORD}\s*(.+)", line, re.IGNORECASE):
            names.append(_arff_cells(match[1])[0])
            values = _arff_cells(match[2]) if match[2].startswith("{") else []
            defaults.append(values[0] if values else "0")
            nominal |= {names[-1]} if values else set()
        else:
            require(
                line.lower().startswith("@relation"), f"line {number} is not @relation, @attribute or @data"
            )
    require(names, "it declares no @attribute")
    columns, numbers = gather((_arff_row(number, line, defaults) for number, line in lines), len(names))
    return Table(checked_names(names), columns, numbers, nominal=nominal)


def _arff_row(number: int, line: str, defaults: list[str]) -> Row:
    if line.startswith("{"):
        cells = defaults.copy()
        for index, value in re.findall(rf"(\d+)\s+{_ARFF_WORD}", line):
            require(
                len(index) < 10 and int(index) < len(cells), f"line {number}: there is no attribute {index}"
            )
            cells[int(index)] = _arff_cells(value)[0]
    else:
        cells = _arff_cells(line) if "'" in line or '"' in line or "\t" in line else line.split(",")
    require(
        len(cells) == len(defaults),
        f"line {number} has {len(cells)} cells where {len(defaults)} are expected",
    )
    return number, cells


def _arff_cells(text: str) -> list[str]:
    escapes = {"n": "\n", "t": "\t", "r": "\r"}
    return [
        bare or re.sub(r"\\(.)", lambda match: escapes.get(match[1], match[1]), single or double)
        for single, double, bare in _ARFF_CELL.findall(text)
    ]
