"""Exact counts of the addresses that RAM nodes have seen, and the scorers made from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from alnhdl.jit import kernel, spread
from alnhdl.model import HashedRams, SparseRams, Tables, Votes
from alnhdl.model.ram_lookup import hash_addresses, read_addresses
from alnhdl.model.rams import tabulate_hashes

_SCRAMBLE = 0x1F3D5B79
_LOW = (1 << 32) - 1


@dataclass(frozen=True)
class Tally:
    """One discriminator: for each node, the addresses seen and the weight of the rows at each."""

    pins: np.ndarray  # [node, pin]
    nodes: list[tuple[np.ndarray, np.ndarray]]

    @classmethod
    def empty(cls, pins: np.ndarray) -> Self:
        return cls(pins.astype(np.int32), [(np.zeros(0, np.uint64), np.zeros(0, np.float32))] * len(pins))

    def added(self, planes: np.ndarray, weights: np.ndarray) -> Self:
        """Count more rows. Negative weights take rows out again."""
        addresses, weights = np.empty(64 * planes.shape[1], np.uint64), weights.astype(np.float32)
        nodes = zip(self.pins, self.nodes, strict=True)
        return type(self)(self.pins, [_add(planes, pins, addresses, weights, *node) for pins, node in nodes])

    def filters(self, byte_hashes: np.ndarray, entries: int) -> np.ndarray:
        """Return [node, slot]: the highest count among the addresses that hash to the slot.

        Adding the counts would let rare addresses gang up on the threshold. This way an address passes it
        exactly when a plain Bloom filter of the addresses that truly do would say so.
        """
        filters = np.zeros((len(self.pins), entries), np.float32)
        for node, table in zip(self.nodes, filters, strict=True):
            _raise_slots(*node, byte_hashes, table)
        return filters


def whole(counts: np.ndarray, ceiling: int) -> np.ndarray:
    """Round weighted counts up, so that a light row still leaves a mark, but not float dust."""
    return np.clip(np.ceil(counts - np.float32(0.01)), 0, ceiling).astype(np.min_scalar_type(ceiling))


def sparse_rams(tallies: Sequence[Tally], threshold: int | None, ceiling: int) -> SparseRams:
    keys, counts = [], []
    for addresses, weights in (node for tally in tallies for node in tally.nodes):
        order = np.argsort(addresses)
        keys.append(addresses[order])
        counts.append(whole(weights[order], ceiling))
    pins, starts = np.array([tally.pins for tally in tallies]), np.cumsum([0, *map(len, keys)])
    return SparseRams(pins, np.concatenate(counts), threshold, ceiling, starts, np.concatenate(keys))


def bloom_rams(
    tallies: Sequence[Tally], hashes: np.ndarray, entries: int, threshold: int | None, ceiling: int
) -> HashedRams:
    byte_hashes = tabulate_hashes(hashes)
    counts = spread(lambda tally: whole(tally.filters(byte_hashes, entries), ceiling), tallies)
    return HashedRams(
        np.array([tally.pins for tally in tallies]), np.array(counts), threshold, ceiling, hashes
    )


def draw_hashes(rng: np.random.Generator, count: int, tuple_size: int, entries: int) -> np.ndarray:
    """Return [hash, pin] of H3 words. Where a filter has room for every address, it is a plain RAM."""
    if 1 << tuple_size <= entries:
        return 1 << np.arange(tuple_size)[None]
    return rng.integers(1, entries, (count, tuple_size))


def as_logic(rams: HashedRams, first: int) -> tuple[Tables, Votes]:
    """Turn plain RAMs of LUT size into table nodes, from signal `first` on: one for each bit of an entry."""
    entries = rams.counts if rams.threshold is None else (rams.counts >= rams.threshold).astype(np.uint8)
    digits = np.arange(max(int(entries.max()).bit_length(), 1))
    tables = table_words(entries[:, :, None] >> digits[:, None] & 1)
    targets, nodes, digit = np.indices(tables.shape).reshape(3, -1)
    votes = Votes(first + np.arange(tables.size), targets, 1 << digit, np.zeros(len(tables), int))
    return Tables(rams.pins[targets, nodes], tables.ravel()), votes


def table_words(bits: np.ndarray) -> np.ndarray:
    """Pack the last axis, of up to 64 entries, as `Tables` keeps them."""
    return np.bitwise_or.reduce(bits.astype(np.uint64) << np.arange(bits.shape[-1], dtype=np.uint64), axis=-1)


@kernel
def _add(planes: Any, pins: Any, addresses: Any, weights: Any, old_keys: Any, old_sums: Any) -> Any:
    """Return one node's (addresses, sums) with the rows added, by way of an open hash table."""
    read_addresses(planes, pins, addresses)
    most = min(len(old_keys) + len(weights), 1 << min(len(pins), 40))
    keys, sums, size = np.empty(most, np.uint64), np.zeros(most, np.float64), 64
    while size < 4 * most:
        size *= 2
    places, used = np.full(size, -1, np.int32), 0
    for item in range(len(old_keys) + len(weights)):
        row = item - len(old_keys)
        key = old_keys[item] if row < 0 else addresses[row]
        folded = np.int64(key >> np.uint64(32)) * 1021 + np.int64(key & np.uint64(_LOW))
        mixed = (folded & _LOW) * _SCRAMBLE
        slot = (mixed >> 29 ^ mixed >> 13) & (size - 1)
        while places[slot] >= 0 and keys[places[slot]] != key:
            slot = (slot + 1) & (size - 1)
        place = used if places[slot] < 0 else places[slot]
        used += place == used
        places[slot], keys[place] = place, key
        sums[place] += old_sums[item] if row < 0 else weights[row]
    return keys[:used].copy(), sums[:used].astype(np.float32)


@kernel
def _raise_slots(keys: Any, sums: Any, byte_hashes: Any, table: Any) -> None:
    slots = np.empty(len(keys), np.uint32)
    for index in range(len(byte_hashes)):
        hash_addresses(keys, byte_hashes[index], slots)
        for key in range(len(keys)):
            table[slots[key]] = max(table[slots[key]], sums[key])
