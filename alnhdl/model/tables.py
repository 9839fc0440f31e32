"""Table nodes: RAM nodes of LUT size."""

import numpy as np

from alnhdl.errors import require
from alnhdl.model.part import Part

MAX_PINS = 6


class Tables(Part, frozen=True):
    """Node i outputs bit `address` of `entries[i]`, where pin p gives bit p of the address.

    A node may read any earlier signal, nodes of its own layer included. Spare pins read ZERO.
    """

    pins: np.ndarray  # [node, pin]
    entries: np.ndarray  # [node], uint64

    def __post_init__(self) -> None:
        self._freeze("pins", np.int32, 2)
        self._freeze("entries", np.uint64, 1)
        require(len(self.pins) == len(self.entries), "each table node needs one table")
        require(1 <= self.pins.shape[1] <= MAX_PINS, f"a table node has 1 to {MAX_PINS} pins")

    def __len__(self) -> int:
        return len(self.entries)

    def check(self, first: int) -> None:
        own = first + np.arange(len(self))[:, None]
        require(np.all((self.pins >= 0) & (self.pins < own)), "a table node reads a later signal")

    def fill(self, planes: np.ndarray, first: int, rows: int) -> None:
        """Write this layer's signals, which start at `first`."""
        from alnhdl.model.planes import fill_tables

        fill_tables(planes, first, self.pins, self.entries, rows)
