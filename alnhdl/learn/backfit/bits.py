"""A matrix of bits held both ways round: by signal for evaluating nodes, by row for scoring sources."""

from typing import Any, NamedTuple

import numpy as np

from alnhdl.jit import kernel
from alnhdl.wide import BITS, WORDS, load, repeat, store


class Bits(NamedTuple):
    planes: np.ndarray  # [signal, word]
    rows: np.ndarray  # [block of 512 signals, row, word]; a last row of zeros serves as padding


def aligned(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Return an uninitialized array that starts on a cache line."""
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    raw = np.empty(size + 64, np.uint8)
    start = -raw.ctypes.data % 64
    return raw[start : start + size].view(dtype).reshape(shape)


def blocks_for(count: int) -> int:
    return -(-count // BITS)


def empty_bits(signals: int, rows: int) -> Bits:
    """Make room for a multiple of 512 rows."""
    blocks = blocks_for(signals)
    words = (rows // BITS | 1) * WORDS  # an odd number of cache lines, or planes would evict each other
    bits = Bits(aligned((blocks * BITS, words), np.uint64), aligned((blocks, rows + 1, WORDS), np.uint64))
    bits.rows[:, rows] = 0
    return bits


@kernel
def _transpose_squares(squares: Any, at: int) -> None:
    """Transpose eight interleaved squares of 64 by 64 bits, by swapping ever smaller blocks."""
    size, pattern = 32, 0xFFFFFFFF
    while size:
        shift, mask = repeat(size), repeat(pattern)
        for pair in range(32):
            first = at + WORDS * (pair + (pair & -size))
            low, high = load(squares, first), load(squares, first + WORDS * size)
            swapped = (low >> shift ^ high) & mask
            store(squares, first, low ^ swapped << shift)
            store(squares, first + WORDS * size, high ^ swapped)
        size >>= 1
        pattern ^= pattern << size


@kernel
def planes_to_rows(planes: Any, rows: Any, first_block: int, start: int, stop: int) -> None:
    """Bring rows `start` to `stop` up to date with the planes, from `first_block` on."""
    squares = np.empty((WORDS, 64, WORDS), np.uint64)
    for block in range(first_block, len(rows)):
        for base in range(start, stop, BITS):
            for signal in range(BITS):
                store(
                    squares,
                    WORDS * signal,
                    load(planes, (BITS * block + signal) * planes.shape[1] + base // 64),
                )
            for part in range(WORDS):
                _transpose_squares(squares, BITS * part)
            for row in range(BITS):
                for part in range(WORDS):
                    rows[block, base + row, part] = squares[part, row & 63, row >> 6]


@kernel
def take_rows(source: Any, chosen: Any, planes: Any, rows: Any) -> None:
    """Fill a smaller matrix with the chosen rows of `source`."""
    squares = np.empty((WORDS, 64, WORDS), np.uint64)
    for block in range(len(rows)):
        for base in range(0, len(chosen), BITS):
            for row in range(BITS):
                line = load(source, (block * source.shape[1] + chosen[base + row]) * WORDS)
                store(rows, (block * rows.shape[1] + base + row) * WORDS, line)
                store(squares, WORDS * row, line)
            for part in range(WORDS):
                _transpose_squares(squares, BITS * part)
            for signal in range(BITS):
                for part in range(WORDS):
                    planes[BITS * block + signal, base // 64 + part] = squares[part, signal & 63, signal >> 6]
