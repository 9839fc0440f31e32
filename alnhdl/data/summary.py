"""Telling the user how each column is taken, and which values a model was not trained for."""

from collections import defaultdict
from typing import Any

import numpy as np

from alnhdl.data.formats import listing
from alnhdl.model import Category, Field, Layout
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
    low, high = (
        f"{field.zero + field.scale * code:.{10 if field.scale == 1 else 4}g}"
        for code in (field.min, field.max)
    )
    gaps = "" if field.min <= field.missing <= field.max else ", with a code for missing values"
    return f"{kind}, {bits}{'' if brief else f', {low} to {high}'}{gaps}"


def surprises(layout: Layout, rows: Any) -> list[str]:
    """Describe the values that saturate, are unseen categories, or are missing where training had none."""
    if getattr(rows, "dtype", None) == np.uint8 and layout.coder.passes_untouched(rows.dtype):
        return []
    notes = []
    for name, column, indices in layout.coder.columns(rows):
        field = layout.fields[indices[0]]
        if isinstance(field, Category):
            which, texts = distinct_texts(column)
            if unseen := [
                index
                for index, text in enumerate(texts)
                if text and field.code(text) >= len(field.categories)
            ]:
                shown = listing((texts[index] for index in unseen), 3)
                notes.append(
                    f"{name!r}: an unseen category in {_rows(np.isin(which, unseen))} ({shown}), taken as unknown"
                )
        elif not isinstance(field, Word):
            exact = unclipped(numbers_of(column, name), field.zero, field.scale)
            if (outside := (exact < field.min) | (exact > field.max)).any():
                low, high = (field.zero + field.scale * code for code in (field.min, field.max))
                notes.append(
                    f"{name!r}: out of range in {_rows(outside)}, clipped to {low:.6g} to {high:.6g}"
                )
            if field.min <= field.missing <= field.max and (gaps := np.isnan(exact)).any():
                notes.append(
                    f"{name!r}: missing in {_rows(gaps)}, taken as {field.zero + field.scale * field.missing:.6g}"
                )
    return [*notes[:10], f"and {len(notes) - 10:,} more such notes"] if len(notes) > 11 else notes


def _rows(mask: np.ndarray) -> str:
    count, first = np.count_nonzero(mask), int(np.argmax(mask)) + 1
    return f"row {first:,}" if count == 1 else f"{count:,} rows, from row {first:,}"
