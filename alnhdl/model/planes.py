"""Bit-sliced kernels: each operation on a word serves 64 samples."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel

ONE = np.uint64(1)
NONE = np.uint64(0)
ALL = ~NONE
_FEW_ROWS = 16  # are quicker to look up one by one than to pass through every entry of a table


@kernel
def _pick(select: Any, low: Any, high: Any) -> Any:
    return low ^ ((low ^ high) & select)


@kernel
def _entry(table: Any, address: int) -> Any:
    return ALL if table >> np.uint64(address) & ONE else NONE


@kernel
def _look_up_two(table: Any, base: int, a: Any, b: Any) -> Any:
    low = _pick(a, _entry(table, base), _entry(table, base + 1))
    return _pick(b, low, _pick(a, _entry(table, base + 2), _entry(table, base + 3)))


@kernel
def look_up(planes: Any, pins: Any, table: Any, out: Any, start: int) -> None:
    """Write one table node's plane, from word `start` on, to `out`, sixteen entries at a time."""
    count = len(pins)
    a, b = planes[pins[0], start:], planes[pins[1] if count > 1 else 0, start:]
    c, d = planes[pins[2] if count > 2 else 0, start:], planes[pins[3] if count > 3 else 0, start:]
    e, f = planes[pins[4] if count > 4 else 0, start:], planes[pins[5] if count > 5 else 0, start:]
    for quarter in range(1 << max(count - 4, 0)):
        part = table >> np.uint64(16 * quarter)
        keep = ALL if quarter else NONE
        flip_e, flip_f = NONE if quarter & 1 else ALL, NONE if quarter & 2 else ALL
        for w in range(len(out)):
            low = _pick(c[w], _look_up_two(part, 0, a[w], b[w]), _look_up_two(part, 4, a[w], b[w]))
            high = _pick(c[w], _look_up_two(part, 8, a[w], b[w]), _look_up_two(part, 12, a[w], b[w]))
            out[w] = out[w] & keep | _pick(d[w], low, high) & (e[w] ^ flip_e) & (f[w] ^ flip_f)


@kernel
def fill_tables(planes: Any, first: int, pins: Any, entries: Any, rows: int) -> None:
    for node in range(len(pins)):
        if rows > _FEW_ROWS:
            look_up(planes, pins[node], entries[node], planes[first + node], 0)
        elif rows:
            word = NONE
            for row in range(rows):
                address = NONE
                for pin in range(pins.shape[1]):
                    address |= (planes[pins[node, pin], 0] >> np.uint64(row) & ONE) << np.uint64(pin)
                word |= (entries[node] >> address & ONE) << np.uint64(row)
            planes[first + node, 0] = word


@kernel
def run_tree(planes: Any, leaves: Any, functions: Any, values: Any, start: int = 0) -> None:
    """Write the plane of each node and leaf of one tree to `values`, in heap order."""
    nodes = len(functions)
    for leaf in range(len(leaves)):
        source, out, flip = (
            planes[leaves[leaf] >> 1, start:],
            values[nodes + leaf],
            ALL if leaves[leaf] & 1 else NONE,
        )
        for w in range(len(out)):
            out[w] = source[w] ^ flip
    for node in range(nodes - 1, -1, -1):
        left, right, out = values[2 * node + 1], values[2 * node + 2], values[node]
        left_alone, right_alone = ALL if functions[node, 0] else NONE, ALL if functions[node, 1] else NONE
        for w in range(len(out)):
            out[w] = left[w] & (right[w] | left_alone) | right[w] & right_alone


@kernel
def fill_trees(planes: Any, first: int, leaves: Any, functions: Any, vote: int) -> None:
    words = planes.shape[1]
    values = np.empty((2 * leaves.shape[1] - 1, words), np.uint64)
    more_than = np.empty((vote // 2 + 1, words), np.uint64)  # a count of the ayes, in unary
    for tree in range(len(leaves)):
        if tree % vote == 0:
            more_than[:] = NONE
        run_tree(planes, leaves[tree], functions[tree], values, 0)
        for count in range(vote // 2, -1, -1):
            for w in range(words):
                more_than[count, w] |= values[0, w] & (more_than[count - 1, w] if count else ALL)
        for w in range(words):
            planes[first + tree // vote, w] = more_than[vote // 2, w]


@kernel
def count_votes(planes: Any, signals: Any, targets: Any, weights: Any, bias: Any, digits: int) -> Any:
    words = planes.shape[1]
    counts, carry = np.zeros((len(bias), digits, words), np.uint64), np.empty(words, np.uint64)
    for vote in range(len(signals)):
        source, count = planes[signals[vote]], counts[targets[vote]]
        carry[:] = NONE
        for digit in range(digits):
            total, present = count[digit], ALL if weights[vote] >> digit & 1 else NONE
            for w in range(words):
                old, added = total[w], source[w] & present
                total[w] = old ^ added ^ carry[w]
                carry[w] = old & added | carry[w] & (old ^ added)
    scores = np.empty((len(bias), 64 * words), np.int32)
    for target in range(len(bias)):
        score = scores[target]
        score[:] = bias[target]
        for digit in range(digits):
            halves = counts[target, digit].view(np.uint32)
            for half in range(2 * words):
                bits, lanes = halves[half], score[32 * half : 32 * half + 32]
                for lane in range(len(lanes)):
                    lanes[lane] += np.int32((bits >> np.uint32(lane) & 1) << digit)
    return scores


@kernel
def first_highest(scores: Any) -> Any:
    """An argmax down the scores that runs along the samples, several times as fast as NumPy's."""
    best, winners = np.empty(scores.shape[1], np.int32), np.zeros(scores.shape[1], np.int64)
    for target in range(len(scores)):
        for sample in range(len(best)):
            ahead = (target == 0) | (scores[target, sample] > best[sample])
            best[sample] = scores[target, sample] if ahead else best[sample]
            winners[sample] = target if ahead else winners[sample]
    return winners
