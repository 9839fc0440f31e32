"""Finding where a table starts, under any title, and whether it has a header."""

import re
from collections import Counter
from collections.abc import Collection
from itertools import pairwise

from alnhdl.data.dataset import Reading
from alnhdl.data.numerals import is_number
from alnhdl.errors import InputError
from alnhdl.progress import log

LABEL_NAMES = ("label", "class", "target")

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

_JUDGED_COLUMNS = 200


def is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#")


def usual_width(rows: list[list[str]]) -> int:
    """Return the commonest number of cells in a row; of two as common, the later, since titles come first."""
    widths = Counter(len(cells) for cells in reversed(rows) if any(cells) and not is_comment(cells))
    return widths.most_common(1)[0][0] if widths else max(map(len, rows))


def find_header(
    sample: list[Row], width: int, reading: Reading, known: Collection[str], unit: str
) -> tuple[list[str] | None, int]:
    """Return the header, if there is one, and the index of the first row of data."""
    rows = [cells for _, cells in sample]
    filled = [sum(map(bool, cells)) * (len(cells) >= width and not any(cells[width:])) for cells in rows]
    start = next((index for index, count in enumerate(filled) if 2 * count > max(filled)), 0)
    while start + 1 < len(rows) and is_comment(rows[start]) and not any(map(is_number, rows[start][1:])):
        if len(rows[start]) == width and not is_comment(rows[start + 1]):
            break
        start += 1
    body = [cells for cells in rows[start + 1 :] if len(cells) >= width]
    if body and reading.header is not False and _is_title_above(rows[start], body, reading, known):
        start = rows.index(body.pop(0), start + 1)
    header, titles = None, start
    if reading.header is not False:
        found = _is_header(rows[start][:width], body, reading, known)
        if start and not found and (header := _odd_header(sample[start - 1], width, body, unit)):
            titles -= 1
        elif found or reading.header:
            header, start = rows[start], start + 1
    while not header and start and _is_sparse_data(rows[start - 1], width):
        titles = start = start - 1
    if skipped := [line for line, cells in sample[:titles] if any(cells)]:
        log.info(f"Skipping the title above the table, to {unit} {skipped[-1]}.")
    if not header:
        return None, start
    if start < len(rows) and _holds_units(rows[start][:width], body[1:], reading):
        log.info(f"Skipping {unit} {sample[start][0]}, which holds units and no numbers.")
        start += 1
    header = [header[0].removeprefix("# "), *header[1:]]
    while len(header) > width and not header[-1]:
        header.pop()
    return header, start


def _is_title_above(
    first: list[str], body: list[list[str]], reading: Reading, known: Collection[str]
) -> bool:
    """Spot a title with as many cells as the header below it. Units, unlike names, repeat or leave gaps."""
    second = body[0][: min(map(len, body))]
    if any(cell in known or cell.lower() in LABEL_NAMES for cell in first) or first == second:
        return False
    if len(set(second)) < len(second) or not all(cell[:1].isalpha() for cell in second):
        return False
    texts = _texts_above(second, body[1:], reading)
    return any(_is_numeric(column) for _, column in texts) and not any(
        cell in column for cell, column in texts
    )


def _is_sparse_data(cells: list[str], width: int) -> bool:
    """Tell a row with many cells missing from a title."""
    filled = [cell for cell in cells if cell]
    return bool(filled) and (is_number(filled[0]) or (len(cells) == width and not cells[0]))


def _odd_header(row: Row, width: int, body: list[list[str]], unit: str) -> list[str] | None:
    """Look at the row above the data, which is not as wide or as full as the data is."""
    line, cells = row
    cells = cells[1:] if cells[0] == "#" else cells  # numpy.savetxt's
    if sum(map(bool, cells)) < 2 or any(map(is_number, cells)):
        return None
    if len(cells) <= width and not any(any(other[len(cells) :]) for other in body):
        return cells  # only the data's lines end in a delimiter
    if len(cells) == width - 1 and len({other[0] for other in body}) == len(body):
        return ["", *cells]  # R leaves its row names unnamed
    if 2 * len(cells) >= width and not is_comment(cells):
        raise InputError(
            f"{unit} {line} has {len(cells)} names, but the rows below have {width} cells;"
            " name the right --delimiter, or if it is a title, pass --no-header"
        )
    return None


def _texts_above(first: list[str], body: list[list[str]], reading: Reading) -> list[tuple[str, list[str]]]:
    """Pair each text of a row with the cells below it."""
    absent = reading.absent
    texts = [index for index, cell in enumerate(first) if cell not in absent and not is_number(cell)]
    return [
        (first[index], [cells[index] for cells in body if cells[index] not in absent])
        for index in sorted({*texts[:_JUDGED_COLUMNS], *texts[-1:]})
    ]


def _is_numeric(column: list[str]) -> bool:
    return 2 * sum(map(is_number, column[:40])) > len(column[:40])


def _holds_units(first: list[str], body: list[list[str]], reading: Reading) -> bool:
    if any(map(is_number, first)):
        return False
    if set("".join(first)) == {"-"}:  # a rule, or "no unit" all along, unless dashes mark gaps here
        return sum(map(bool, first)) >= 2 and not any("-" in cells for cells in body)
    units = [
        cell
        for cell, column in _texts_above(first, body, reading)
        if _is_numeric(column) and cell.strip("-.")
    ]
    return len(units) >= 2


def _is_header(first: list[str], body: list[list[str]], reading: Reading, known: Collection[str]) -> bool:
    texts = _texts_above(first, body, reading)
    strangers = [(cell, column) for cell, column in texts if cell.casefold() not in map(str.casefold, column)]
    if any(cell in known or cell.lower() in LABEL_NAMES or _is_numeric(column) for cell, column in strangers):
        return True
    numbers = [cell for cell in first if is_number(cell)]
    if not numbers and first in body and any(_is_numeric(column) for _, column in texts):
        return True  # files joined end to end, each with its header
    if not numbers:  # only a column whose values recur can show that the first does not belong
        telling, odd = (
            sum(2 * len(set(column)) <= len(column) for _, column in some) for some in (texts, strangers)
        )
        return 2 * odd > telling or (len(strangers) == len(texts) > 0 and bool(body or not known))
    if len(strangers) < len(texts) or len(numbers) < 2 or not body:
        return False
    # Columns named by numbers: positions, years or wavelengths. They step evenly, and data does not.
    fractions = any("." in cell for cells in body for cell in cells)
    striking = len(numbers) > 5 or (numbers[0] == "0" and (fractions or len(numbers) > 3))
    even = _steps_evenly(numbers) and not all(_steps_evenly(cells[: len(numbers)]) for cells in body[:3])
    return even and (striking or (bool(strangers) and len(numbers) > 2))


def _steps_evenly(cells: list[str]) -> bool:
    if not all(re.fullmatch(r"\d{1,9}(\.\d+)?", cell) for cell in cells):
        return False
    steps = {round(float(after) - float(before), 6) for before, after in pairwise(cells)}
    return len(steps) == 1 and min(steps) > 0
