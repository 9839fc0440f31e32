"""Kernels that read large RAM nodes. A threshold of 0 adds the entries themselves.

Every inner loop runs along the samples, so that it is free of branches and compiles to vector steps.
"""

from typing import Any

import numpy as np

from alnhdl.jit import kernel

_BYTE = np.uint64(255)


@kernel
def read_addresses(planes: Any, pins: Any, out: Any) -> None:
    """Write to `out[sample]` up to 64 pins as the bits of one number. `out` has 64 places a word."""
    words = planes.shape[1]
    square = np.zeros((64, words), np.uint64)
    for pin in range(len(pins)):
        source, line = planes[pins[pin]], square[pin]
        for word in range(words):
            line[word] = source[word]
    flat, size, mask = square.ravel(), 32, np.uint64(0xFFFFFFFF)
    while size and words:  # transpose each word's square of bits by swapping ever smaller blocks
        shift, run = np.uint64(size), size * words
        for start in range(0, len(flat), 2 * run):
            low, high = flat[start : start + run], flat[start + run : start + 2 * run]
            for place in range(run):
                swapped = (low[place] >> shift ^ high[place]) & mask
                low[place] ^= swapped << shift
                high[place] ^= swapped
        size >>= 1
        mask ^= mask << np.uint64(size)
    for word in range(words):
        lanes = out[64 * word : 64 * word + 64]
        for lane in range(64):
            lanes[lane] = square[lane, word]


@kernel
def hash_addresses(addresses: Any, byte_hashes: Any, slots: Any) -> None:
    """Write one hash of each address to `slots`, as the XOR of a looked-up word for each of its bytes."""
    slots[:] = 0
    for byte in range(len(byte_hashes)):
        words, shift = byte_hashes[byte], np.uint64(8 * byte)
        for sample in range(len(addresses)):
            slots[sample] ^= words[addresses[sample] >> shift & _BYTE]


@kernel
def _respond(entries: Any, threshold: int, scores: Any) -> None:
    for sample in range(len(scores)):
        scores[sample] += np.int32(entries[sample] >= threshold) if threshold else entries[sample]


@kernel
def sparse_scores(planes: Any, pins: Any, starts: Any, keys: Any, counts: Any, threshold: int) -> Any:
    samples, nodes = 64 * planes.shape[1], pins.shape[1]
    scores, addresses = np.zeros((len(pins), samples), np.int32), np.empty(samples, np.uint64)
    places, entries = np.empty(samples, np.uint64), np.empty(samples, np.int32)
    for node in range(len(pins) * nodes):
        left = starts[node + 1] - starts[node]
        if not left:
            continue
        read_addresses(planes, pins[node // nodes, node % nodes], addresses)
        places[:] = starts[node]
        while left > 1:  # one step of every sample's binary search
            half = np.uint64(left >> 1)
            for sample in range(samples):
                places[sample] += half * np.uint64(keys[places[sample] + half] <= addresses[sample])
            left -= left >> 1
        for sample in range(samples):
            entries[sample] = counts[places[sample]] * (keys[places[sample]] == addresses[sample])
        _respond(entries, threshold, scores[node // nodes])
    return scores


@kernel
def hashed_scores(planes: Any, pins: Any, byte_hashes: Any, counts: Any, threshold: int) -> Any:
    samples = 64 * planes.shape[1]
    scores, addresses = np.zeros((len(pins), samples), np.int32), np.empty(samples, np.uint64)
    slots, entries = np.empty(samples, np.uint32), np.empty(samples, np.int32)
    for target in range(len(pins)):
        for node in range(pins.shape[1]):
            read_addresses(planes, pins[target, node], addresses)
            table = counts[target, node]
            entries[:] = (1 << 31) - 1
            for index in range(len(byte_hashes)):
                hash_addresses(addresses, byte_hashes[index], slots)
                for sample in range(samples):
                    entries[sample] = min(entries[sample], np.int32(table[slots[sample]]))
            _respond(entries, threshold, scores[target])
    return scores
