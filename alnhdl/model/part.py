"""What the parts of a model share.

Parts exchange one-bit *signals*, numbered in one sequence: signal 0 is the constant 0, then come the
encoder's bits, then each layer's outputs. In software a signal is a *plane*: a row of uint64 words
that holds its value for 64 samples a word, the first sample in the lowest bit.
"""

import math
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import force_setattr, replace

from alnhdl.errors import require

__all__ = ["ZERO", "Part", "replace", "within"]

ZERO = 0


class Part(msgspec.Struct, frozen=True, eq=False, dict=True, tag=True, forbid_unknown_fields=True):
    """A frozen piece of a model. It checks itself when it is made, and so when it is loaded."""

    def _freeze(self, name: str, dtype: Any, dimensions: int) -> None:
        """Replace an array-like attribute by a read-only array of `dtype`."""
        given, what = np.asarray(getattr(self, name)), f"{type(self).__name__}.{name}"
        require(given.ndim == dimensions, f"{what} must have {dimensions} dimensions")
        array = given.astype(dtype, order="C", copy=given.flags.writeable or not given.flags.aligned)
        require(array.dtype == given.dtype or np.array_equal(array, given), f"{what} is out of range")
        array.flags.writeable = False
        force_setattr(self, name, array)

    def _freeze_scaling(self) -> None:
        """Make `zero` and `scale` floats, as loading does, so that a model's digest survives its file."""
        zero, scale = (float(getattr(self, name)) for name in ("zero", "scale"))
        require(math.isfinite(zero) and 0 < scale < math.inf, f"no scaling has zero {zero} and scale {scale}")
        force_setattr(self, "zero", zero)
        force_setattr(self, "scale", scale)


def within(values: np.ndarray, stop: int) -> bool:
    """Tell whether every value indexes a sequence of `stop` items."""
    return not values.size or (int(values.min()) >= 0 and int(values.max()) < stop)
