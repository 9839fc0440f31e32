"""Raw rows to codes: the only step that happens outside the gateware."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from alnhdl.errors import InputError, require
from alnhdl.model.layout import Category, Layout, Number, Word, words_of

_BLOCK_CELLS = 1 << 16  # the floats of one block stay in the cache


def is_frame(rows: Any) -> bool:
    return hasattr(rows, "columns") and hasattr(rows, "iloc")


def as_rows(rows: Any) -> Any:
    """Return a pandas frame as it is, and anything else as a frame or an array."""
    if is_frame(rows) or type(rows) is np.ndarray:
        return rows
    if hasattr(rows, "to_pandas"):
        return rows.to_pandas()
    try:
        array = np.asarray(rows.toarray() if hasattr(rows, "toarray") else rows)
    except ValueError as error:
        raise InputError("the rows differ in length") from error
    return np.array(rows, object) if array.dtype.kind in "US" else array  # numbers beside text stay numbers


def spell(value: Any) -> str:
    """Return a category's name. A column of whole numbers turns to floats when one is missing."""
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value).strip()


def distinct_texts(column: Any) -> tuple[np.ndarray, list[str]]:
    """Return each row's index into a list of the column's texts, in which a missing value is ""."""
    import pandas as pd

    try:
        indices, values = pd.factorize(column)
    except TypeError as error:
        raise InputError(f"a cell must be a number or a text: {error}") from error
    return np.where(indices < 0, len(values), indices), [*map(spell, values.tolist()), ""]


def numbers_of(column: Any, name: str) -> np.ndarray:
    """Return a column as integers or floats, with NaN for a missing value."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.asarray(column)
    import pandas as pd

    try:
        numbers = pd.to_numeric(pd.Series(column, dtype=object))
    except (ValueError, TypeError) as error:
        raise InputError(f"column {name!r} must hold numbers: {error}") from error
    require(numbers.dtype.kind != "c", f"column {name!r} holds complex numbers")
    return numbers.to_numpy() if numbers.dtype.kind in "biuf" else numbers.to_numpy(float, na_value=np.nan)


class Coder:
    """A layout's scaling, as arrays with an item for each field."""

    def __init__(self, layout: Layout) -> None:
        self.layout, fields = layout, layout.fields
        self.zero = np.array([getattr(field, "zero", 0.0) for field in fields])
        self.scale = np.array([getattr(field, "scale", 1.0) for field in fields])
        self.low, self.high, self.missing = np.array(
            [(f.min, f.max, f.missing) for f in fields], np.int64
        ).T.copy()
        self.scaled = (self.zero != 0) | (self.scale != 1)
        self.numeric = not any(isinstance(field, Category | Word) for field in fields)
        self._limits: dict[np.dtype, tuple[np.ndarray, np.ndarray] | None] = {}
        self._whole = not self.scaled.any() and self.low.max() <= 0 <= self.high.min()
        self._float_limits = self.low.astype(float), self.high.astype(float)

    def codes(self, rows: Any) -> np.ndarray:
        rows = self._arranged(rows)
        if isinstance(rows, np.ndarray) and self.numeric and rows.dtype.kind in "biuf":
            return self._table_codes(rows)
        codes = np.zeros((len(rows), len(self.layout.fields)), self.layout.dtype)
        for name, column, indices in self.columns(rows):
            field = self.layout.fields[indices[0]]
            if isinstance(field, Word):
                codes[:, indices] = self._word_bits(column, indices)
            elif isinstance(field, Category):
                which, texts = distinct_texts(column)
                codes[:, indices[0]] = np.array([field.code(text) for text in texts])[which]
            else:
                codes[:, indices[0]] = _number_codes(field, numbers_of(column, name))
        return codes

    def columns(self, rows: Any) -> Iterator[tuple[str, Any, list[int]]]:
        """Yield the name, the values and the fields of each column that the core takes."""
        rows = self._arranged(rows)
        by_name = {str(name).strip(): column for name, column in rows.items()} if is_frame(rows) else {}
        matched = self._matches_by_name(by_name)
        for position, (name, indices) in enumerate(self.layout.columns.items()):
            if not self.layout.fields[indices[0]].width:
                continue
            if matched:
                require(name in by_name, f"the model needs a column named {name!r}")
                yield name, by_name[name], indices
            else:
                yield name, rows.iloc[:, position] if by_name else rows[:, position], indices

    def passes_untouched(self, dtype: np.dtype) -> bool:
        """Tell whether every value of this type is its own code."""
        return self.numeric and self._whole and dtype.kind in "iu" and self._integer_limits(dtype) is None

    def _matches_by_name(self, names: Any) -> bool:
        columns = self.layout.columns
        if self.layout.named:
            return any(name in columns for name in names) or not all(name.isdigit() for name in names)
        return next(iter(columns)) in names and next(reversed(columns)) in names

    def _arranged(self, rows: Any) -> Any:
        """Check the number of columns, and flatten images."""
        rows, count = as_rows(rows), len(self.layout.columns)
        if is_frame(rows):
            names = [str(name).strip() for name in rows.columns.tolist()]
            require(len(set(names)) == len(names), "two columns have the same name")
            by_name = self._matches_by_name(names)
            require(by_name or len(names) == count, f"the model takes {count} columns, not {len(names)}")
            if self.numeric and (not by_name or names == list(self.layout.columns)):
                kinds = set(rows.dtypes.tolist())
                if len(kinds) == 1 and all(isinstance(kind, np.dtype) for kind in kinds):
                    return rows.to_numpy()
            return rows
        if rows.ndim == 2 and rows.shape[1] == count:
            return rows
        shape = self.layout.image_shape
        if (
            rows.ndim == 0
            or rows.size != len(rows) * count
            or (rows.ndim > 2 and shape and rows.shape[1:3] != shape[:2])
        ):
            wanted = f"images of shape {shape}" if shape else f"rows of {count} columns"
            hint = "; put a single one in a list" if rows.size == count else ""
            raise InputError(f"the model takes {wanted}, not an array of shape {rows.shape}{hint}")
        return rows.reshape(len(rows), count)

    def _table_codes(self, table: np.ndarray) -> np.ndarray:
        if table.dtype.kind == "b":
            table = table.view(np.uint8)
        if self.passes_untouched(table.dtype):
            return table.astype(self.layout.dtype, copy=False)
        whole = self._whole and table.dtype.kind != "f"
        limits = self._integer_limits(table.dtype) if whole else None
        codes = np.empty(table.shape, self.layout.dtype)
        step = _BLOCK_CELLS // table.shape[1] + 1
        for start in range(0, len(table), step):
            block = table[start : start + step]
            codes[start : start + step] = (
                np.minimum(np.maximum(block, limits[0]), limits[1]) if limits else self._scale(block)
            )
        if not whole and self.layout.dtype == np.int64:  # floats cannot hold every code
            for index, field in enumerate(self.layout.fields):
                assert isinstance(field, Number)
                codes[:, index] = _number_codes(field, table[:, index])
        return codes

    def _scale(self, block: np.ndarray) -> np.ndarray:
        exact = unclipped(block, self.zero, self.scale)
        np.maximum(exact, self._float_limits[0], out=exact)
        np.minimum(exact, self._float_limits[1], out=exact)
        np.copyto(exact, self.missing, where=np.isnan(exact))
        return exact

    def _integer_limits(self, dtype: np.dtype) -> tuple[np.ndarray, np.ndarray] | None:
        """Return each field's limits as `dtype`, or None if no value of that type can pass them."""
        if dtype not in self._limits:
            lowest, highest = np.iinfo(dtype).min, min(np.iinfo(dtype).max, np.iinfo(np.int64).max)
            safe = self.low.max() <= lowest and highest <= self.high.min()
            limits = np.maximum(self.low, lowest).astype(dtype), np.minimum(self.high, highest).astype(dtype)
            self._limits[dtype] = None if safe else limits
        return self._limits[dtype]

    def _word_bits(self, column: Any, indices: list[int]) -> np.ndarray:
        places = {getattr(self.layout.fields[index], "word"): place for place, index in enumerate(indices)}  # noqa: B009
        which, texts = distinct_texts(column)
        bits = np.zeros((len(texts), len(indices)), np.uint8)
        for row, text in zip(bits, texts, strict=True):
            row[[places[word] for word in words_of(text) if word in places]] = 1
        return bits[which]


def unclipped(values: np.ndarray, zero: Any, scale: Any) -> np.ndarray:
    """Return `floor((x - zero) / scale + 0.5)`, in doubles."""
    with np.errstate(over="ignore"):  # a huge value saturates like any other
        exact = np.subtract(values, zero, dtype=float)
        exact /= scale
    exact += 0.5
    return np.floor(exact, out=exact)


def _number_codes(field: Number, values: np.ndarray) -> np.ndarray:
    if values.dtype.kind == "f" or (field.zero, field.scale) != (0, 1):
        exact = np.clip(unclipped(values, field.zero, field.scale), -(2.0**62), 2.0**62)
        gaps = np.isnan(exact)
        return np.where(
            gaps, field.missing, np.where(gaps, 0, exact).astype(np.int64).clip(field.min, field.max)
        )
    if values.dtype == np.uint64:
        values = np.minimum(values, 1 << 62)
    return values.astype(np.int64).clip(field.min, field.max)
