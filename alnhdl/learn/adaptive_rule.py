"""Armstrong's adaptation, modelled on atree. `gateware/adaptive_trees.py` is the same rule in logic.

A sample is answered, and `delay` samples later it is learned from, with the node values that it had:

- A tree learns from a wrong answer, and from the next ALERT_SAMPLES right ones. Its root is then responsible.
- A child is responsible if its parent is, and either its sibling was wrong or it decides the parent.
- A responsible node whose inputs differed moves that pair's counter one step toward the desired output.
"""

from typing import Any

import numpy as np

from alnhdl.jit import kernel, spread, thread_count
from alnhdl.model import Trees
from alnhdl.model.teaching import ALERT_SAMPLES, level_order

_GROUP_NODES = 4096  # trees run side by side in groups of about this size, which stay in the cache
_NODE_STEPS_A_CALL = 1 << 26


class Adaptation:
    """Trees that are adapting. Each has its own state, so the result is the same on any number of cores."""

    def __init__(self, trees: Trees) -> None:
        count = len(trees.leaves)
        groups = min(count, max(trees.gates // _GROUP_NODES, thread_count()))
        edges = np.arange(groups + 1) * count // groups
        self._groups = [_Group(trees, slice(*edges[group : group + 2])) for group in range(groups)]
        self.samples_a_call = int(np.clip(_NODE_STEPS_A_CALL // trees.gates, 16, 4096))

    def present(self, bits: np.ndarray, desired: np.ndarray, learn: np.ndarray) -> np.ndarray:
        """Answer each row of `bits` (a byte a signal) and learn. The other arrays are [sample, tree]."""
        learn = np.broadcast_to(learn, desired.shape)
        roots = spread(lambda g: g.present(bits, desired[:, g.trees], learn[:, g.trees]), self._groups)
        return np.concatenate(roots, 1)

    def settle(self) -> np.ndarray:
        """Apply the updates that are still delayed, end each tree's alert, and return `Trees.counters`."""
        return np.concatenate([group.settle() for group in self._groups])


class _Group:
    """Some trees in one array, so that a whole level is one vector loop.

    With T trees, the level of `size` nodes fills places `size` to `2 * size`, from the T roots on. The
    children of place p are at `p + size` and `p + 2 * size`.
    """

    def __init__(self, trees: Trees, chosen: slice) -> None:
        self.trees, self.counter_bits = chosen, trees.counter_bits
        self.nodes, leaves = level_order(trees.depth)
        literals = trees.leaves[chosen, leaves].T.ravel()
        self.signals, self.flips = (literals >> 1).astype(np.uint32), (literals & 1).astype(np.uint8)
        count = chosen.stop - chosen.start
        self.counters = np.zeros((2, len(literals)), np.uint8)
        self.counters[:, count:] = trees.counters[chosen, self.nodes].T.reshape(2, -1)
        self.alerts = np.zeros(count, np.uint8)
        # A ring that remembers each sample until its update: all node values, and what it asked for.
        self.values = np.zeros((trees.delay + 1, 2 * len(literals)), np.uint8)
        self.asked = np.zeros((trees.delay + 1, 2, count), np.uint8)
        self.clock = 0

    def present(self, bits: np.ndarray, desired: np.ndarray, learn: np.ndarray) -> np.ndarray:
        asks = np.ascontiguousarray(np.stack([desired, learn], 1), np.uint8)
        state = (self.counters, self.counter_bits, self.alerts, self.values, self.asked, self.clock)
        self.clock += len(bits)
        return _present(bits, asks, self.signals, self.flips, *state)

    def settle(self) -> np.ndarray:
        delay, count = len(self.values) - 1, len(self.alerts)
        nothing = np.zeros((delay, count), np.uint8)
        self.present(np.zeros((delay, int(self.signals.max()) + 1), np.uint8), nothing, nothing)
        self.alerts[:] = 0
        return self.counters[:, count:].reshape(2, -1, count).T[:, np.argsort(self.nodes)]


@kernel
def _present(
    bits: Any,
    asks: Any,
    signals: Any,
    flips: Any,
    counters: Any,
    counter_bits: int,
    alerts: Any,
    values: Any,
    asked: Any,
    clock: int,
) -> Any:
    count, leaves = len(alerts), len(signals)
    roots = np.empty((len(bits), count), np.uint8)
    responsible, desired = np.empty(2 * leaves, np.uint8), np.empty(leaves, np.uint8)
    half, top = np.uint8(1 << counter_bits - 1), np.uint8((1 << counter_bits) - 1)
    for sample in range(len(bits)):
        now, due = (clock + sample) % len(values), (clock + sample + 1) % len(values)
        row, leaf_values = bits[sample], values[now, leaves:]
        for leaf in range(leaves):
            leaf_values[leaf] = row[signals[leaf]] ^ flips[leaf]
        _answer(values[now], counters[0], counters[1], half, count)
        learning = False
        for tree in range(count):
            roots[sample, tree] = values[now, count + tree]
            asked[now, 0, tree], asked[now, 1, tree] = asks[sample, 0, tree], asks[sample, 1, tree]
            desired[tree], learn = asked[due, 0, tree], asked[due, 1, tree] != 0
            wrong = values[due, count + tree] != desired[tree]
            responsible[count + tree] = learns = learn and (wrong or alerts[tree] > 0)
            if learns:
                alerts[tree] = ALERT_SAMPLES if wrong else alerts[tree] - 1
                learning = True
        if learning:
            _learn(values[due], counters[0], counters[1], half, top, count, responsible, desired)
    return roots


@kernel
def _answer(values: Any, left_counters: Any, right_counters: Any, half: Any, count: int) -> None:
    size = np.uint64(len(values) // 4)  # unsigned indices spare the test for a negative one
    while size >= count:
        for node in range(size, size + size):
            left, right = values[node + size] != 0, values[node + size + size] != 0
            left_alone, right_alone = left_counters[node] >= half, right_counters[node] >= half
            values[node] = left & (right | left_alone) | right & right_alone
        size >>= np.uint64(1)


@kernel
def _learn(
    values: Any,
    left_counters: Any,
    right_counters: Any,
    half: Any,
    top: Any,
    count: int,
    responsible: Any,
    desired: Any,
) -> None:
    size = np.uint64(count)
    while size < len(desired):
        lefts, rights = values[size + size :], values[size + size + size :]
        own, to_left, to_right = (
            responsible[size:],
            responsible[size + size :],
            responsible[size + size + size :],
        )
        left_level, right_level = left_counters[size:], right_counters[size:]
        for node in range(size):
            left, right, wanted, learns = (
                lefts[node] != 0,
                rights[node] != 0,
                desired[node] != 0,
                own[node] != 0,
            )
            left_alone, right_alone = left_level[node] >= half, right_level[node] >= half
            to_left[node] = learns & ((right != wanted) | (not right_alone if right else left_alone))
            to_right[node] = learns & ((left != wanted) | (not left_alone if left else right_alone))
        _step(left_level, lefts, rights, own, desired, top, size)
        _step(right_level, rights, lefts, own, desired, top, size)
        for node in range(size):
            desired[size + node] = desired[node]
        size += size


@kernel
def _step(counters: Any, ones: Any, zeros: Any, responsible: Any, desired: Any, top: Any, size: Any) -> None:
    for node in range(size):
        moves, counter = responsible[node] & (ones[node] > zeros[node]), counters[node]
        up, down = (desired[node] != 0) & (counter < top), (desired[node] == 0) & (counter > 0)
        counters[node] = counter + (moves & up) - (moves & down)
