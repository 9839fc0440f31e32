"""The scorers of classic WiSARD: discriminators of RAM nodes too large for a LUT."""

from functools import cached_property

import numpy as np

from alnhdl import limits
from alnhdl.errors import require
from alnhdl.model.part import Part, within


class Rams(Part, frozen=True):
    """Score d adds, over its nodes, 1 where the addressed entry is at least `threshold` (bleaching).

    With `threshold` None it adds the entries themselves, as Regression WiSARD does.
    """

    pins: np.ndarray  # [discriminator, node, pin]; pin p gives bit p of the address
    counts: np.ndarray
    threshold: int | None
    ceiling: int  # entries saturate here

    def __post_init__(self) -> None:
        self._freeze("pins", np.int32, 3)
        require(self.pins.size and 1 <= self.ceiling < 1 << 31, "the RAM nodes are empty")
        require(self.threshold is None or 1 <= self.threshold <= self.ceiling, "no such bleaching threshold")
        limits.at_most(self.pins.shape[2], limits.TUPLE_SIZE, "bits in a tuple")

    def _freeze_counts(self, dimensions: int) -> None:
        self._freeze("counts", np.min_scalar_type(self.ceiling), dimensions)
        require(within(self.counts, self.ceiling + 1), "a RAM entry is past its ceiling")

    @staticmethod
    def _each_alone(array: np.ndarray) -> np.ndarray:
        """Make each node a discriminator of its own."""
        return array.reshape(-1, 1, array.shape[2])

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each score's (lowest, highest) value."""
        discriminators, nodes, _ = self.pins.shape
        return np.tile([0, nodes * (self.ceiling if self.threshold is None else 1)], (discriminators, 1))

    def check(self, signals: int) -> None:
        require(within(self.pins, signals), "a RAM node reads no signal")


class SparseRams(Rams, frozen=True):
    """Exact tables that list only the addresses seen in training; every other entry is 0."""

    starts: np.ndarray  # node n, counted through all discriminators, owns keys[starts[n] : starts[n + 1]]
    keys: np.ndarray  # addresses, rising within a node; `counts` runs beside them

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze("starts", np.int64, 1)
        self._freeze("keys", np.uint64, 1)
        self._freeze_counts(1)
        starts = self.starts
        whole = len(starts) == self.pins[..., 0].size + 1 and starts[0] == 0 and starts[-1] == len(self.keys)
        require(whole and np.all(starts[1:] >= starts[:-1]), "the sparse tables overlap")
        require(len(self.keys) == len(self.counts), "each address needs one count")
        falls = np.flatnonzero(self.keys[1:] <= self.keys[:-1]) + 1
        require(np.isin(falls, starts).all(), "a sparse table is out of order")
        require(within(self.keys, 1 << self.pins.shape[2]), "an address is wider than its tuple")

    def scores(self, planes: np.ndarray) -> np.ndarray:
        from alnhdl.model.ram_lookup import sparse_scores

        return sparse_scores(planes, self.pins, self.starts, self.keys, self.counts, self.threshold or 0)

    def entries(self, planes: np.ndarray) -> np.ndarray:
        """Return the addressed entries, as [discriminator, node, sample]."""
        from alnhdl.model.ram_lookup import sparse_scores

        alone = sparse_scores(planes, self._each_alone(self.pins), self.starts, self.keys, self.counts, 0)
        return alone.reshape(*self.pins.shape[:2], -1)


class HashedRams(Rams, frozen=True):
    """Counting Bloom filters: an entry is the least of `counts[discriminator, node, slot]` over the hashes.

    Hash h gives the slot by XOR of `hashes[h, p]` over the pins p that are 1 (H3). A plain dense RAM is
    the case of one hash with `hashes[0, p] == 1 << p`.
    """

    hashes: np.ndarray  # [hash, pin]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._freeze("hashes", np.uint32, 2)
        self._freeze_counts(3)
        slots = self.counts.shape[2]
        require(self.counts.shape[:2] == self.pins.shape[:2], "each RAM node needs one filter")
        require(slots.bit_count() == 1, "a filter's entries must be a power of two")
        require(len(self.hashes) and self.hashes.shape[1] == self.pins.shape[2], "each pin needs its hashes")
        require(within(self.hashes, slots), "a hash points past its filter")

    @cached_property
    def byte_hashes(self) -> np.ndarray:
        return tabulate_hashes(self.hashes)

    def scores(self, planes: np.ndarray) -> np.ndarray:
        from alnhdl.model.ram_lookup import hashed_scores

        return hashed_scores(planes, self.pins, self.byte_hashes, self.counts, self.threshold or 0)

    def entries(self, planes: np.ndarray) -> np.ndarray:
        """Return the addressed entries, as [discriminator, node, sample]."""
        from alnhdl.model.ram_lookup import hashed_scores

        pins, counts = self._each_alone(self.pins), self._each_alone(self.counts)
        return hashed_scores(planes, pins, self.byte_hashes, counts, 0).reshape(*self.pins.shape[:2], -1)


def tabulate_hashes(hashes: np.ndarray) -> np.ndarray:
    """Return [hash, byte of the address, value]: what that byte adds, by XOR, to the slot."""
    words = np.pad(hashes, ((0, 0), (0, -hashes.shape[1] % 8))).reshape(len(hashes), -1, 1, 8)
    is_set = np.arange(256)[:, None] >> np.arange(8) & 1
    return np.bitwise_xor.reduce(words * is_set, axis=3).astype(np.uint32)
