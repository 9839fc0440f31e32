"""Scoring every possible source of a pin in one pass over a sample of rows.

A sample is a list of *draws*: twice a row's index, plus 1 if the row wants the node's output low.
"""

from typing import Any

import numpy as np

from alnhdl.jit import kernel
from alnhdl.wide import BITS, WORDS, add_where, load, repeat, store

GROUP = 8  # draws that are added at once
_RUN = 31 * GROUP  # draws that the eight counter planes can hold


@kernel
def sort_draws(draws: Any, address: Any, padding: int, ordered: Any, starts: Any, totals: Any) -> None:
    """Bucket the draws by their row's address, and total each bucket's wishes: +1 for high, -1 for low.

    Each bucket is filled up to a whole number of groups with the row `padding`, which is all zeros.
    """
    counts = np.zeros(2 * len(totals), np.uint32)
    for draw in draws:
        counts[np.uint32(2 * address[draw >> np.uint32(1)] + (draw & 1))] += 1
    ends = np.empty(len(totals), np.uint32)
    starts[0] = 0
    for bucket in range(len(totals)):
        high, low = np.int64(counts[2 * bucket]), np.int64(counts[2 * bucket + 1])
        totals[bucket], ends[bucket] = high - low, starts[bucket]
        starts[bucket + 1] = starts[bucket] + (high + low + GROUP - 1) // GROUP * GROUP
        for spare in range(starts[bucket] + high + low, starts[bucket + 1]):
            ordered[spare] = 2 * padding
    for draw in draws:
        bucket = address[draw >> np.uint32(1)]
        ordered[ends[bucket]] = draw
        ends[bucket] += 1


@kernel
def _add(a: Any, b: Any, c: Any) -> Any:
    return a ^ b ^ c, a & b | c & (a ^ b)


@kernel
def correlate(rows: Any, ordered: Any, starts: Any, agreement: Any) -> None:
    """For each bucket and signal of a block, count the draws it agrees with, less the others."""
    digits, padding = np.empty(8 * WORDS, np.uint64), 2 * (len(rows) - 1)

    def agreeing(index: int) -> Any:
        draw = np.int64(ordered[np.uint64(index)])
        return load(rows, (draw >> 1) * WORDS) ^ repeat(-(draw & 1))

    for bucket in range(len(starts) - 1):
        start, stop = starts[bucket], starts[bucket + 1]
        count = stop - start
        while count and ordered[start + count - 1] == padding:
            count -= 1
        for signal in range(BITS):
            agreement[bucket, signal] = -count
        for run in range(start, stop, _RUN):
            d0 = d1 = d2 = d3 = d4 = d5 = d6 = d7 = repeat(0)
            for at in range(run, min(run + _RUN, stop), GROUP):  # carry-save addition
                d0, two_a = _add(d0, agreeing(at), agreeing(at + 1))
                d0, two_b = _add(d0, agreeing(at + 2), agreeing(at + 3))
                d1, four_a = _add(d1, two_a, two_b)
                d0, two_a = _add(d0, agreeing(at + 4), agreeing(at + 5))
                d0, two_b = _add(d0, agreeing(at + 6), agreeing(at + 7))
                d1, four_b = _add(d1, two_a, two_b)
                d2, carry = _add(d2, four_a, four_b)
                d3, carry = d3 ^ carry, d3 & carry
                d4, carry = d4 ^ carry, d4 & carry
                d5, carry = d5 ^ carry, d5 & carry
                d6, d7 = d6 ^ carry, d7 ^ d6 & carry
            for digit, plane in enumerate((d0, d1, d2, d3, d4, d5, d6, d7)):
                store(digits, digit * WORDS, plane)
            for digit in range(8):
                if (stop - run) >> digit:
                    for part in range(WORDS):
                        add_where(
                            agreement, bucket * BITS + 64 * part, digits[digit * WORDS + part], 2 << digit
                        )
