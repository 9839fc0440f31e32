"""Grouping rows in the manner of AUTOWISARD.

A row trains the discriminator that responds to it best, or founds a new one if none responds enough.
That alone depends on the rows' order and splits what belongs together. So the threshold is set to found
many small discriminators, and those that share the most RAM entries are merged.

A response here is the mean, over a discriminator's rows, of the entries they share with the input. Without
the mean, a large discriminator would respond to everything and swallow the rest.
"""

from typing import Any

import numpy as np

from alnhdl.jit import kernel
from alnhdl.learn.thermometer import random_pins
from alnhdl.model.ram_lookup import read_addresses

_NODES = 128
_TUPLE_SIZES = (4, 6, 8, 12, 16, 24, 32, 48, 64)
_CROWD = 6  # tuples grow until an entry is typically addressed by this many rows
_FOUNDED = 256
_MOST_UNASKED = 30
_MOVES = 5


def find_groups(planes: np.ndarray, rows: int, wanted: int | None, seed: int) -> np.ndarray:
    """Return each row's group: about `wanted` groups, or by default as many as stand apart."""
    overlaps = _overlaps(*_entries(planes, rows, np.random.default_rng(seed)))
    small = _settled(overlaps, _founded(overlaps, max(min(rows // 4, _FOUNDED), 3 * (wanted or 1))))
    groups = _merged(_summed(_summed(overlaps, small).T, small), wanted)[small]
    return _settled(overlaps, groups)


def _entries(planes: np.ndarray, rows: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return, as [node, row], the entry that is addressed and its weight: the more crowded, the less."""
    addresses = np.empty(64 * planes.shape[1], np.uint64)
    entries, crowds = np.empty((2, _NODES, rows), np.int32)
    for size in _TUPLE_SIZES:
        for node, pins in enumerate(random_pins(rng, len(planes) - 1, _NODES, size)):
            read_addresses(planes, pins, addresses)
            _, entries[node], counts = np.unique(addresses[:rows], return_inverse=True, return_counts=True)
            crowds[node] = counts[entries[node]]
        if np.median(crowds) <= _CROWD or 4 * size >= len(planes):  # longer tuples would all be alike
            break
    return entries, (1 << 16) // crowds


@kernel
def _overlaps(entries: Any, weights: Any) -> Any:
    """Return [row, row]: the weight of the entries that two different rows both address."""
    rows = entries.shape[1]
    overlaps = np.zeros((rows, rows), np.int32)
    for row in range(rows):
        shared = overlaps[row]
        for node in range(len(entries)):
            others, entry, weight = entries[node], entries[node, row], weights[node, row]
            for other in range(rows):
                shared[other] += weight * (others[other] == entry)
        shared[row] = 0
    return overlaps


def _founded(overlaps: np.ndarray, most: int) -> np.ndarray:
    """Return each row's discriminator, under the strictest threshold that founds fewer than `most`."""
    best, passes, fails = np.empty(len(overlaps), np.int64), 1e-3, overlaps.max() + 1.0
    _one_pass(overlaps, passes, most, best)
    while fails > 1.03 * passes:
        threshold, owners = np.sqrt(passes * fails), np.empty_like(best)
        if _one_pass(overlaps, threshold, most, owners) < most:
            passes, best = threshold, owners
        else:
            fails = threshold
    return best


@kernel
def _one_pass(overlaps: Any, threshold: float, most: int, owners: Any) -> int:
    """Give each row in turn its discriminator. Return how many were founded: at most `most`."""
    founded, members, totals = 0, np.zeros(most, np.int64), np.empty(most, np.int64)
    for row in range(len(overlaps)):
        totals[:] = 0
        for earlier in range(row):
            totals[owners[earlier]] += overlaps[row, earlier]
        owner, best = (founded, threshold) if founded < most else (row % most, 0.0)
        for discriminator in range(founded):
            if totals[discriminator] > best * members[discriminator]:
                owner, best = discriminator, totals[discriminator] / members[discriminator]
        owners[row], founded = owner, max(founded, owner + 1)
        members[owner] += 1
    return founded


def _summed(matrix: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return np.array([matrix[groups == group].sum(0) for group in range(groups.max() + 1)], float)


def _settled(overlaps: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Let the rows move to the group that now responds best. A row counts for its own group too."""
    own = overlaps.max(1) + 1
    for _ in range(_MOVES):
        responses = _summed(overlaps, groups)
        responses[groups, np.arange(len(groups))] += own
        best = (responses / np.sqrt(responses.sum(1, keepdims=True))).argmax(0)
        groups = np.unique(best, return_inverse=True)[1]
    return groups


def _merged(shared: np.ndarray, wanted: int | None) -> np.ndarray:
    """Join the pair that shares most beyond chance, down to `wanted` groups or until no pair stands out."""
    links, groups = shared + 1e-9, np.arange(len(shared))
    while len(links) > (wanted or 2):
        totals = links.sum(1)
        lift = links * totals.sum() / np.outer(totals, totals)
        np.fill_diagonal(lift, 0)
        low, high = sorted(np.unravel_index(lift.argmax(), lift.shape))
        # Among many groups, some pair shares more than chance merely by lying side by side.
        if not wanted and len(links) <= _MOST_UNASKED and lift[low, high] < min(len(links) / 7, 2):
            break
        links[low] += links[high]
        links[:, low] += links[:, high]
        links = np.delete(np.delete(links, high, 0), high, 1)
        groups = np.where(groups == high, low, groups - (groups > high))
    return groups
