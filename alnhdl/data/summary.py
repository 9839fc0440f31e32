"""Telling the user how each column is taken, and which values a model was not trained for."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np

from alnhdl.data.formats import listing
from alnhdl.model import Category, Field, Layout, Number
from alnhdl.model.coding import distinct_texts, numbers_of, unclipped
from alnhdl.model.layout import Word

_LINES = 60


def count_features(layout: Layout) -> int:
    """Count the data's columns that the core takes."""
    return sum(layout.fields[indices[0]].width > 0 for indices in layout.columns.values())


def describe_columns(layout: Layout) -> list[str]:
    """Return a line for each column; past a screenful, a line for each kind of column."""
    brief = len(layout.columns) > _LINES
    groups = defaultdict(list)
    for name, indices in layout.columns.items():
        field = layout.fields[indices[0]]
        words = f"free text, a bit for each of {len(indices):,} words"
        groups[
            words if isinstance(field, Word) else describe_field(field, brief), "" if brief else name
        ].append(name)
    if layout.image_shape and len(groups) == 1:
        pixels = " x ".join(map(str, layout.image_shape))
        return [f"{pixels} pixels: {describe_field(layout.fields[0])}"]
    return [f"{listing(names, 4)}: {kind}" for (kind, _), names in groups.items()]


def describe_field(field: Field, brief: bool = False) -> str:
    bits = f"{field.width} bit{'s' * (field.width != 1)}"
    if not field.width:
        return f"left out, as it is {getattr(field, 'reason', '') or 'not used'}"
    if isinstance(field, Word):
        return "1 if the text has this word"
    if isinstance(field, Category):
        return f"category, {bits}" + ("" if brief else f" ({listing(field.categories, 5)})")
    kind = "whole number" if (field.zero, field.scale) == (0, 1) else "real number"
    gaps = "" if field.min <= field.missing <= field.max else ", with a code for missing values"
    return f"{kind}, {bits}{'' if brief else f', {_range(field)}'}{gaps}"


def surprises(layout: Layout, rows: Any) -> list[str]:
    """Describe the values that saturate, are unseen categories, or are missing where training had none."""
    if isinstance(rows, np.ndarray) and layout.coder.passes_untouched(rows.dtype):
        return []
    notes = []
    for name, column, indices in layout.coder.columns(rows):
        field = layout.fields[indices[0]]
        if not isinstance(field, Word):
            found = _unseen(field, column) if isinstance(field, Category) else _unusual(field, column)
            notes += [f"Column {name!r}: {note}." for note in found]
    return [*notes[:10], f"And {len(notes) - 10:,} more such notes."] if len(notes) > 11 else notes


def _unseen(field: Category, column: Any) -> Iterator[str]:
    which, texts = distinct_texts(column)
    if unseen := [i for i, text in enumerate(texts) if text and field.code(text) >= len(field.categories)]:
        shown = listing((texts[index] for index in unseen), 3)
        yield f"an unseen category in {_rows(np.isin(which, unseen))} ({shown}), taken as unknown"


def _unusual(field: Number, column: Any) -> Iterator[str]:
    exact = unclipped(numbers_of(column, field.name), field.zero, field.scale)
    if (outside := (exact < field.min) | (exact > field.max)).any():
        yield f"out of range in {_rows(outside)}, clipped to its range of {_range(field)}"
    if field.min <= field.missing <= field.max and (gaps := np.isnan(exact)).any():
        yield f"missing in {_rows(gaps)}, taken as {_value(field, field.missing)}"


def _range(field: Number) -> str:
    return f"{_value(field, field.min)} to {_value(field, field.max)}"


def _value(field: Number, code: int) -> str:
    return str(code) if (field.zero, field.scale) == (0, 1) else f"{field.zero + field.scale * code:.5g}"


def _rows(mask: np.ndarray) -> str:
    count, first = np.count_nonzero(mask), int(np.argmax(mask)) + 1
    return f"row {first:,}" if count == 1 else f"{count:,} rows, from row {first:,}"
