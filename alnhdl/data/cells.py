"""Telling numbers from text in a table's columns, whichever way the numbers are written."""

import re
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alnhdl.data.dataset import Reading
from alnhdl.data.table import MISSING, Table
from alnhdl.errors import InputError

# Among numbers these mean "no value"; among texts they may be real categories.
_NO_NUMBER = (
    "-",
    "--",
    "–",
    "—",
    ".",
    "none",
    "nil",
    "na",
    "n/a",
    "n.a.",
    "null",
    "nan",
    "missing",
    "\\n",
    "#div/0!",
    "#value!",
)
_GROUP = "[ '’\u00a0\u202f]"
_STYLES = {
    ".": re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}((,|{_GROUP})\d{{3}})+)(\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?",
        re.I | re.A,
    ),
    ",": re.compile(
        rf"[-+]?((\d+|[1-9]\d{{0,2}}((\.|{_GROUP})\d{{3}})+)(,\d*)?|,\d+)(e[-+]?\d+)?|[-+]?inf(inity)?",
        re.I | re.A,
    ),
}
_SIGNS = re.compile(r"^'|[$€£¥]\s?|\s?[$€£¥%]$")
_TRUTHS = {"true": "1", "false": "0"}


class Cells:
    """Reads the columns of one table, which share their missing-value marks and their decimal mark."""

    def __init__(self, table: Table, reading: Reading) -> None:
        self.table, self.reading = table, reading
        self._missing = pa.array(["", *(reading.missing or MISSING)], pa.large_string())

    def present(self, index: int, keep: Iterable[str] = ()) -> pa.Array:
        """Return a column with nulls for its missing values. The texts in `keep` are never missing."""
        column = self.table.columns[index]
        if pa.types.is_floating(column.type):
            return pc.if_else(pc.is_nan(column), None, column)
        if pa.types.is_integer(column.type):
            return column
        marks = (
            self._missing.filter(pc.invert(pc.is_in(self._missing, pa.array(keep, pa.large_string()))))
            if keep
            else self._missing
        )
        absent = pc.is_in(column, marks)
        return pc.if_else(absent, None, column) if absent.true_count else column

    def texts(self, index: int, keep: Iterable[str] = ()) -> np.ndarray:
        """Return a column as objects: texts, and None where one is missing."""
        return self.present(index, keep).cast(pa.large_string()).to_numpy(zero_copy_only=False)

    def values(self, index: int) -> np.ndarray:
        """Return a column as numbers if that is what it holds, else as texts."""
        numbers = self.numbers(index, required=False)
        return self.texts(index) if numbers is None else numbers

    def numbers(self, index: int, *, required: bool) -> np.ndarray | None:
        """Return integers, or floats with NaN. Text among numbers is refused; a column of text gives None."""
        column = self.present(index)
        if not pa.types.is_large_string(column.type):
            return column.to_numpy(zero_copy_only=False)
        plain = _plain_numbers(column)
        if plain is not None and (plain.dtype.kind == "i" or not self._points_group(column)):
            return plain
        encoded = column.dictionary_encode()
        texts = [_bare(text) for text in encoded.dictionary.to_pylist()]
        if required:
            texts = [_TRUTHS.get(text.lower(), text) for text in texts]
        which = encoded.indices.fill_null(len(texts)).to_numpy()
        is_number = np.array(
            [any(style.fullmatch(text) for style in _STYLES.values()) for text in texts], bool
        )
        is_text = ~is_number & np.array([text.lower() not in _NO_NUMBER for text in texts], bool)
        if not required and not _mostly_numbers(
            is_number, is_text, np.bincount(which, minlength=len(texts) + 1)[:-1]
        ):
            return None
        mark = self._decimal_mark(index, texts, which)
        wrong = is_text | is_number & np.array([not _STYLES[mark].fullmatch(text) for text in texts], bool)
        if wrong.any():
            row = int(np.argmax(np.append(wrong, False)[which]))
            cell = column[row].as_py()[:60]
            fixes = (
                "if it means no value, pass it to --missing"
                if is_text[which[row]]
                else f"the decimal mark is {mark!r}; see --decimal"
            )
            if not required and is_text[which[row]]:
                fixes += (
                    f"; if the column holds categories, pass --input '{self.table.names[index]}=category'"
                )
            raise InputError(f"{self.table.place(row, index)}: {cell!r} is not a number; {fixes}")
        noise = re.compile(rf"{_GROUP}|{'[.]' if mark == ',' else ','}|^\+")
        spelled = [
            noise.sub("", text).replace(",", ".") if good else None
            for text, good in zip(texts, is_number, strict=True)
        ]
        return _plain_numbers(pa.array(spelled, pa.large_string()).take(encoded.indices))

    def _points_group(self, column: pa.Array) -> bool:
        """Tell whether a column such as 1.234 and 56 counts thousands, as it does beside decimal commas."""
        if self.reading.decimal:
            return self.reading.decimal == ","
        return not _marks_shown(column[:200].drop_null().to_pylist()) and self._table_marks == {","}

    def _decimal_mark(self, index: int, texts: list[str], which: np.ndarray) -> str:
        if self.reading.decimal:
            return self.reading.decimal
        for marks in (_marks_shown(texts), self._table_marks):
            if len(marks) == 1:
                return next(iter(marks))
        doubtful = [place for place, text in enumerate(texts) if "," in text and _STYLES[","].fullmatch(text)]
        if not doubtful:
            return "."
        row = int(np.argmax(which == doubtful[0]))
        problem = (
            "is among numbers with a decimal point"
            if _marks_shown(texts)
            else "may have decimals or thousands"
        )
        raise InputError(
            f"{self.table.place(row, index)}: {texts[doubtful[0]]!r} {problem}; pass --decimal , or --decimal ."
        )

    @cached_property
    def _table_marks(self) -> set[str]:
        columns = (column for column in self.table.columns[:200] if pa.types.is_large_string(column.type))
        return _marks_shown(_bare(text) for column in columns for text in column[:500].unique().to_pylist())


def _bare(text: str) -> str:
    """Drop a currency or percent sign, and spell a minus plainly."""
    text = _SIGNS.sub("", text.replace("−", "-"))
    return f"-{text[1:-1]}" if re.fullmatch(r"\([\d.,]+\)", text) and "." in text else text


def _marks_shown(texts: Iterable[str]) -> set[str]:
    """Return each decimal mark without which one of the texts would not be a number."""
    fits = ([mark for mark, style in _STYLES.items() if style.fullmatch(text)] for text in texts)
    return {marks[0] for marks in fits if len(marks) == 1}


def _mostly_numbers(is_number: np.ndarray, is_text: np.ndarray, counts: np.ndarray) -> bool:
    """Tell numbers with a few mistakes among them from categories, of which some may be numbers."""
    numbers, texts = counts[is_number].sum(), counts[is_text].sum()
    if not numbers or numbers <= texts:
        return False
    return bool(numbers >= 19 * texts or is_number.sum() >= 8 * is_text.sum())


def _plain_numbers(column: pa.Array) -> np.ndarray | None:
    for kind in (pa.int64(), pa.float64()):
        try:
            column[:64].cast(kind)  # a cast that fails is slow, so fail on a few cells
            return column.cast(kind).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
    return None
