"""Deciding, from the training rows, what each column is and how the core takes it."""

import math
import re
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from alnhdl import limits
from alnhdl.data.formats import KINDS, fixed_format, formats_by_column
from alnhdl.data.scaling import integer_field, is_whole, number_field, scaled_bytes
from alnhdl.errors import InputError, require
from alnhdl.model import Category, Field, Layout, Number, replace
from alnhdl.model.coding import as_rows, distinct_texts, is_frame, numbers_of
from alnhdl.model.layout import Unused, Word, numbered_names, words_of

CATEGORIES = 1023  # the commonest are kept; the rest share the code of an unseen one
VOCABULARY = 1024
IDENTIFIER = "an identifier"
ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uid|uuid|key|no|nr|serial)\.?$|^id[\W_]|^unnamed|^(#|idx|index|row|row_?(id|num\w*))$)"
    r"|[a-z](Id|ID)$"
)

_PIXELS = 64  # fewer columns than this are never taken for a flattened image
_SAMPLE_CELLS = 1 << 20
_RISING_ROWS = 10  # in fewer rows, a measurement may rise by chance
_PROSE_WORDS = 8
_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_TIME = r"\d\d?:\d\d(:\d\d([.,]\d+)?)? ?([ap]m)? ?(z|utc|gmt|[+-]\d\d:?\d\d)?"
_DAY = (
    r"\d{4}[-/.]\d\d?[-/.]\d\d?|\d{4}-\d\d|\d\d?[-/.]\d\d?[-/.]\d\d(\d\d)?"
    rf"|\d\d?\.?[- ]{_MONTH}[- ,]+\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}}"
)
_DATE = re.compile(rf"([a-z]{{3,9}},? )?({_DAY})([t ,]+{_TIME})?|{_TIME}", re.IGNORECASE)


def infer_layout(features: Any, formats: Mapping[str, str] | None = None) -> Layout:
    """Choose a field for each column of a frame or an array, or for each pixel of a stack of images.

    `formats` maps names or globs to what `--input` takes. Only a frame is searched for identifiers.
    """
    rows = as_rows(features)
    require(rows.ndim and len(rows), "there are no rows")
    require(rows.ndim <= 4, f"an array of shape {rows.shape} is neither a table nor a stack of images")
    count = math.prod(rows.shape[1:])
    limits.at_most(len(rows), limits.ROWS, "rows")
    limits.at_most(count, limits.COLUMNS, "columns")
    require(count, "there is no column to learn from")
    named = is_frame(rows) and any(isinstance(name, str) for name in rows.columns)
    names = [str(name).strip() for name in rows.columns] if named else numbered_names(count)
    require(len(set(names)) == count, "two columns have the same name")
    fixed = formats_by_column(formats or {}, names)
    if pixels := _pixel_layout(rows, names, fixed):
        return pixels
    columns = [column for _, column in rows.items()] if is_frame(rows) else list(rows.reshape(-1, count).T)
    chosen = [
        _fields(name, column, fixed.get(name), is_frame(rows))
        for name, column in zip(names, columns, strict=True)
    ]
    if not any(fields[0].width for fields in chosen):
        chosen = [_last_resort(fields[0], column) for fields, column in zip(chosen, columns, strict=True)]
    if not any(fields[0].width for fields in chosen):
        reasons = "; ".join(
            f"{fields[0].name!r} is {getattr(fields[0], 'reason', '')}" for fields in chosen[:5]
        )
        raise InputError(f"there is no column to learn from: {reasons}. --input COLUMN=FORMAT keeps one")
    return Layout(tuple(field for fields in chosen for field in fields))


def _pixel_layout(rows: Any, names: list[str], fixed: dict[str, str]) -> Layout | None:
    """Give all pixels of an image one format, also those that training only saw dark."""
    kinds = set(rows.dtypes.tolist()) if is_frame(rows) else {rows.dtype}
    if not all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in kinds):
        return None
    if set(fixed.values()) & set(KINDS) or (rows.ndim <= 2 and len(names) < _PIXELS):
        return None
    sample = np.asarray(rows[:: len(rows) * len(names) // _SAMPLE_CELLS + 1], np.result_type(*kinds))
    shape = rows.shape[1:] if rows.ndim > 2 else _square_image(sample)
    if sample.dtype == np.uint8 and (rows.ndim > 2 or sample.max() > 127):
        shared = integer_field("", 0, 255)
    elif shape:
        axis = {"axis": None} if is_frame(rows) else {}
        extremes = np.array([rows.min(**axis), rows.max(**axis)], sample.dtype)  # NaN if a pixel is missing
        values = np.append(sample, extremes)
        require(np.isfinite(values).any(), "the images have no values")
        shared = scaled_bytes(values) or number_field("", values)
    else:
        return None
    fields = (
        fixed_format(name, fixed[name]) if name in fixed else replace(shared, name=name) for name in names
    )
    return Layout(tuple(fields), shape)


def _square_image(sample: np.ndarray) -> tuple[int, ...]:
    """Recognize flattened images: each value is like the next and the one a row on, but not half a row on."""
    side = math.isqrt(sample.shape[1])
    if side * side != sample.shape[1] or len(sample) < 8 or not np.all(np.abs(sample) < 1e15):
        return ()
    centred = sample[:256] - sample[:256].mean(0, dtype=float)
    power = np.mean(centred**2) or 1.0
    beside, apart, below = (
        np.mean(centred[:, lag:] * centred[:, :-lag]) / power for lag in (1, side // 2, side)
    )
    return (side, side) if min(beside, below) > max(apart, 0) + 0.15 else ()


def _fields(name: str, column: Any, fixed: str | None, find_identifiers: bool) -> list[Field]:
    if fixed == "ignore":
        return [Unused.because(name, "ignored by --input")]
    if fixed == "text":
        return _words(name, _text_counts(column))
    if fixed == "category":
        return [_category(name, _text_counts(column))]
    if column.dtype.kind in "mM":
        return [Unused.because(name, "a date or time")]
    require(column.dtype.kind != "c", f"column {name!r} holds complex numbers")
    if fixed:
        return [_number(name, numbers_of(column, name), fixed_format(name, fixed), False)]
    if column.dtype.kind in "biuf" or _holds_numbers(column):
        return [_number(name, numbers_of(column, name), None, find_identifiers)]
    return _text_fields(name, _text_counts(column))


def _holds_numbers(column: Any) -> bool:
    from pandas.api.types import infer_dtype

    return infer_dtype(column) in ("integer", "floating", "mixed-integer-float", "decimal", "boolean")


def _number(name: str, values: np.ndarray, fixed: Number | None, find_identifiers: bool) -> Field:
    if not np.isfinite(values).any():
        return fixed or Unused.because(name, "empty")
    if find_identifiers and len(values) > 2 and is_whole(values):
        rises = len(values) >= _RISING_ROWS and np.all(values[1:] > values[:-1])
        if rises or (ID_NAME.search(name) and len(np.unique(values)) == len(values)):
            return Unused.because(name, IDENTIFIER)
    return number_field(name, values, fixed)


def _text_counts(column: Any) -> Counter[str]:
    which, texts = distinct_texts(column)
    counts: Counter[str] = Counter()
    for text, count in zip(texts, np.bincount(which, minlength=len(texts)).tolist(), strict=True):
        if text:
            counts[text] += count
    return counts


def _text_fields(name: str, counts: Counter[str]) -> list[Field]:
    sample = list(counts)[:: len(counts) // 200 + 1]
    if not sample:
        return [Unused.because(name, "empty")]
    if np.mean([bool(_DATE.fullmatch(text)) for text in sample]) >= 0.9:
        return [Unused.because(name, "a date or time")]
    if len(counts) > counts.total() / 2 and np.mean([len(words_of(text)) for text in sample]) >= _PROSE_WORDS:
        return _words(name, counts)
    if len(counts) > 2 and len(counts) >= 0.95 * counts.total():
        return [Unused.because(name, IDENTIFIER)]
    return [_category(name, counts)]


def _last_resort(field: Field, column: Any) -> list[Field]:
    """With nothing else to learn from, rising numbers are a measurement and short texts are prose."""
    if not isinstance(field, Unused) or field.reason != IDENTIFIER:
        return [field]
    if column.dtype.kind in "iuf":
        return [
            field if ID_NAME.search(field.name) else number_field(field.name, numbers_of(column, field.name))
        ]
    return _words(field.name, _text_counts(column))


def _category(name: str, counts: Counter[str]) -> Category:
    kept = sorted(sorted(counts, key=lambda text: (-counts[text], text))[:CATEGORIES])
    return Category(name, max(len(kept).bit_length(), 1), tuple(kept), unknown=len(kept), missing=len(kept))


def _words(name: str, counts: Counter[str]) -> list[Field]:
    """Keep the words that best split the rows: those nearest to being in half of them."""
    rows: Counter[str] = Counter()
    for text, count in counts.items():
        rows.update(dict.fromkeys(words_of(text), count))
    total = counts.total()
    useful = [word for word, count in rows.items() if (1 if total > 20 else 0) < count < total]
    kept = sorted(sorted(useful, key=lambda word: (abs(2 * rows[word] - total), word))[:VOCABULARY])
    words: list[Field] = [Word(f"{name}:{word}", 1, 0, 1, column=name, word=word) for word in kept]
    return words or [Unused.because(name, "text in which no word tells rows apart")]
