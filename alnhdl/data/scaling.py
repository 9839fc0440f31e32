"""Choosing the width and the scaling of a numeric column."""

import math

import numpy as np

from alnhdl import limits
from alnhdl.model import Number, replace
from alnhdl.model.coding import unclipped

REAL_BITS = (8, 24)
_QUANTILES = 256  # this many should get codes of their own
_TAIL = 400  # one row in this many, at each end, may be an outlier


def number_field(name: str, values: np.ndarray, fixed: Number | None = None) -> Number:
    """Fit a field to a column that has at least one finite value, or fit `fixed`'s missing code to it."""
    gaps = values.dtype.kind == "f" and bool(np.isnan(values).any())
    ordered = np.sort(
        values[np.isfinite(values)] if values.dtype.kind == "f" else values, kind=_sort_for(values)
    )
    if fixed:
        field = replace(fixed, name=name)
    elif is_whole(ordered) and max(-int(ordered[0]), int(ordered[-1])) < 1 << limits.FIELD_BITS - 2:
        field = integer_field(name, int(ordered[0]), int(ordered[-1]) + gaps)
    else:
        field = _real_field(name, ordered.astype(float), gaps)
    if gaps and field.max > field.min:
        return replace(field, max=field.max - 1, missing=field.max)
    median = unclipped(ordered[[len(ordered) // 2]], field.zero, field.scale)[0]
    return replace(field, missing=int(min(max(float(median), field.min), field.max)))


def integer_field(name: str, lowest: int, highest: int) -> Number:
    if lowest >= 0:
        width = max(highest.bit_length(), 1)
        return Number(name, width, 0, (1 << width) - 1)
    width = max((~lowest).bit_length(), max(highest, 0).bit_length()) + 1
    return Number(name, width, -(1 << width - 1), (1 << width - 1) - 1, signed=True)


def scaled_bytes(values: np.ndarray) -> Number | None:
    """Recognize pixels that were bytes before they were divided by 255, and give them their bytes back."""
    if is_whole(values) or not np.isfinite(values).all():
        return None
    low, step = float(values.min()), (float(values.max()) - float(values.min())) / 255
    if not 0 < step < math.inf or np.abs(((values - low) / step + 0.5) % 1 - 0.5).max() > 0.01:
        return None
    return Number("", 8, 0, 255, zero=low, scale=step)


def is_whole(values: np.ndarray) -> bool:
    return values.dtype.kind != "f" or bool(np.all(values == np.floor(values)))


def _sort_for(values: np.ndarray) -> "np._SortKind | None":
    return "stable" if values.itemsize == 1 else None  # a radix sort


def _real_field(name: str, ordered: np.ndarray, gaps: bool) -> Number:
    ordered = _without_outliers(ordered.clip(-1e300, 1e300))
    low, high = float(ordered[0]), float(ordered[-1])
    # The fewer the rows and the longer the tail, the further past them new values will fall.
    margin = (high - low or abs(low) or 1.0) * min(max(10 / len(ordered), 0.01), 0.5)
    below, above = margin + np.diff(ordered, append=high)[[0, max(len(ordered) - 2, 0)]] * min(
        100 / len(ordered), 2
    )
    low, high = max(low - below, 0.0) if low >= 0 else low - below, high + above
    middle_half = ordered[len(ordered) * 3 // 4] - ordered[len(ordered) // 4] or math.inf
    step = min(_fine_step(ordered), _fine_step(np.unique(ordered)), middle_half / 32, high - low)
    step = max(step, math.ulp(0))
    width = min(max(math.ceil(math.log2(high - low or step) - math.log2(step)), REAL_BITS[0]), REAL_BITS[1])
    top = (1 << width) - 1
    scale = max((high - low) / (top - gaps), math.ulp(0))
    return Number(name, width, 0, top, zero=low, scale=scale)


def _without_outliers(ordered: np.ndarray) -> np.ndarray:
    """Drop the few values that lie so far from the rest that they would take most of the codes."""
    tail = max(len(ordered) // _TAIL, 1)
    if len(ordered) < 8 or ordered[tail] == ordered[-1 - tail]:
        return ordered
    low, high = ordered[tail], ordered[-1 - tail]
    reach = (high - low) * max(200 / len(ordered), 0.25)
    return ordered[(low - reach <= ordered) & (ordered <= high + reach)]


def _fine_step(ordered: np.ndarray) -> float:
    """Return the distance between neighbouring quantiles where the values are densest, bar chance ties."""
    count = min(max(len(ordered) // 8, 1), _QUANTILES)
    steps = np.sort(np.diff(np.unique(ordered[np.linspace(0, len(ordered) - 1, count + 1).astype(int)])))
    return float(steps[len(steps) // 16]) if len(steps) else math.inf
