"""Telling numbers from text in a table's columns."""

from collections.abc import Collection
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from alnhdl.data import numerals
from alnhdl.data.dataset import Reading
from alnhdl.data.table import TEXT, Table
from alnhdl.errors import InputError

_TRUTHS = {"true": "1", "false": "0"}
_MEASURED = 20  # this many distinct numbers with one unit are a measurement, not categories


class Cells:
    """Reads the columns of one table, which share their missing-value marks and their decimal mark."""

    def __init__(self, table: Table, reading: Reading) -> None:
        self.table, self.reading = table, reading

    def present(self, index: int, keep: Collection[str] = ()) -> pa.Array:
        """Return a column with nulls for its missing values. The texts in `keep` are never missing."""
        column = self.table.columns[index].combine_chunks()
        if column.type == TEXT:
            absent = pc.is_in(column, pa.array(self.reading.absent.difference(keep), TEXT))
        else:
            absent = pc.is_null(column, nan_is_null=True)
        return pc.if_else(absent, None, column) if absent.true_count else column

    def texts(self, index: int, keep: Collection[str] = ()) -> np.ndarray:
        """Return a column as objects: texts, and None where one is missing."""
        return self.present(index, keep).cast(TEXT).to_numpy(zero_copy_only=False)

    def values(self, index: int) -> np.ndarray:
        """Return a column as numbers if that is what it holds, else as texts."""
        numbers = self.numbers(index, f"--input '{self.table.names[index]}=category'")
        return self.texts(index) if numbers is None else numbers

    def numbers(self, index: int, as_text: str | None = None) -> np.ndarray | None:
        """Return integers, or floats with NaN. Text among numbers is refused.

        With `as_text`, the option that would keep the column as text, a column of text gives None.
        """
        column = self.present(index)
        numbers = _plain_numbers(column)
        if numbers is None or (
            column.type == TEXT and numbers.dtype.kind == "f" and self._points_group(column)
        ):
            numbers = self._written_numbers(index, column, as_text)
        sentinels = [
            float(numerals.plain(mark, "."))
            for mark in self.reading.missing
            if "." in numerals.marks_of(mark)
        ]
        if numbers is not None and sentinels and (absent := np.isin(numbers, sentinels)).any():
            return np.where(absent, np.nan, numbers)
        return numbers

    def _written_numbers(self, index: int, column: pa.Array, as_text: str | None) -> np.ndarray | None:
        encoded = column.dictionary_encode()
        distinct = encoded.dictionary.to_pylist()
        if as_text and not any(
            any(map(str.isdigit, text[:3])) for text in distinct[:: len(distinct) // 500 + 1]
        ):
            return None
        texts = [
            numerals.bare(text) if as_text else _TRUTHS.get(text.lower()) or numerals.bare(text)
            for text in distinct
        ]
        if not as_text or len(texts) >= _MEASURED:
            texts = numerals.without_unit(texts)
        marks = [numerals.marks_of(text) for text in texts]
        which = encoded.indices.fill_null(len(texts)).to_numpy()
        is_number = np.array(marks, object).astype(bool)
        is_text = ~is_number & np.array([not numerals.NO_NUMBER.fullmatch(text) for text in texts], bool)
        if as_text and not _mostly_numbers(
            is_number, is_text, np.bincount(which, minlength=len(texts) + 1)[:-1]
        ):
            return None

        def refuse(wrong: np.ndarray | list[bool], problem: str) -> None:
            if np.any(wrong):
                row = int(np.argmax(np.append(wrong, False)[which]))
                raise InputError(f"{self.table.place(row, index)}: {column[row].as_py()[:60]!r} {problem}")

        other = f"; if the column is not numbers, pass {as_text}" if as_text else ""
        refuse(is_text, f"is not a number; if it means no value, pass it to --missing{other}")
        mark = self._decimal_mark(numerals.marks_needed(marks))
        if not mark:
            refuse(
                is_number & np.array(["," in text for text in texts], bool),
                "may have decimals or thousands; pass --decimal , or --decimal .",
            )
        mark = mark or "."
        refuse(
            [bool(fits) and mark not in fits for fits in marks],
            f"is not a number with the decimal mark {mark!r}; see --decimal",
        )
        spelled = [
            numerals.plain(text, mark) if fits else None for text, fits in zip(texts, marks, strict=True)
        ]
        return _plain_numbers(pa.array(spelled, TEXT).take(encoded.indices))

    def _points_group(self, column: pa.Array) -> bool:
        """Tell whether a column such as 1.234 and 56 counts thousands, as it does beside decimal commas."""
        if self.reading.decimal:
            return self.reading.decimal == ","
        return self._table_marks == {","} and all(
            "," in numerals.marks_of(text) for text in column.drop_null().to_pylist()
        )

    def _decimal_mark(self, needed: set[str]) -> str | None:
        if self.reading.decimal:
            return self.reading.decimal
        if needed or len(self._table_marks) == 1:
            return max(needed or self._table_marks)
        return "," if self.table.delimiter == ";" else None  # that is why such a file has semicolons

    @cached_property
    def _table_marks(self) -> set[str]:
        columns = (column for column in self.table.columns[:100] if column.type == TEXT)
        texts = {text[:60] for column in columns for text in column[:100].to_pylist()}
        return numerals.marks_needed(numerals.marks_of(numerals.bare(text)) for text in texts)


def _mostly_numbers(is_number: np.ndarray, is_text: np.ndarray, counts: np.ndarray) -> bool:
    """Tell numbers with a few mistakes among them from categories, of which some may be numbers."""
    numbers, texts = counts[is_number].sum(), counts[is_text].sum()
    return bool(numbers > texts and (numbers >= 19 * texts or is_number.sum() >= 8 * is_text.sum()))


def _plain_numbers(column: pa.Array) -> np.ndarray | None:
    if column.type != TEXT:
        return column.to_numpy(zero_copy_only=False)
    for kind in (pa.int64(), pa.float64()):
        try:
            column[:64].cast(kind)  # a cast that fails is slow, so fail on a few cells
            return column.cast(kind).to_numpy(zero_copy_only=False)
        except pa.ArrowInvalid:
            continue
    return None
