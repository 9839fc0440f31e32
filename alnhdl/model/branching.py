"""Lazy evaluation: trees as a branching program, which skips every subtree that cannot matter."""

from typing import NamedTuple

import numpy as np

FIRST_STEP = 2  # steps 0 and 1 are the two ends: the tree's output


class Program(NamedTuple):
    """One step for each leaf that can be reached. A tree's steps are adjacent, and in the trees' order.

        step = starts[tree]
        while step >= FIRST_STEP:
            step = jumps[step, value of signals[step]]
        output = step

    Complements are folded into the jumps. Jumps go forward, and unless a step is its tree's last, one of its
    two goes to the very next step.
    """

    starts: np.ndarray  # [tree]
    signals: np.ndarray  # [step]
    jumps: np.ndarray  # [step, 2]

    @property
    def steps(self) -> int:
        """The leaves that LEFT and RIGHT nodes do not cut off."""
        return len(self.signals) - FIRST_STEP


def branching_program(leaves: np.ndarray, functions: np.ndarray) -> Program:
    """Compile `Trees.leaves` and `Trees.functions`, a level at a time. `Trees.program` keeps the result."""
    # Upward: the leaves that can be reached under each node, and which side is asked first (the smaller).
    size, levels = np.ones(leaves.size, np.int32), []
    for depth in reversed(range(leaves.shape[1].bit_length() - 1)):
        left_alone, right_alone = functions[:, (1 << depth) - 1 : (2 << depth) - 1].reshape(-1, 2).T
        is_gate = left_alone == right_alone
        first = 2 * np.arange(len(is_gate)) + np.where(is_gate, size[1::2] < size[::2], right_alone)
        levels.append((first, first[is_gate], size[first[is_gate]], 1 - left_alone[is_gate]))
        size = size[first] + is_gate * size[first ^ 1]

    # Downward: children inherit their parent's exits, but where the first leaves a gate open, the other runs.
    starts = (FIRST_STEP + np.cumsum(size) - size).astype(np.int32)
    entry, exits, live = starts, np.tile(np.arange(2, dtype=np.int32), (len(size), 1)), size > 0
    for first, first_of_gate, first_size, undecided in reversed(levels):
        asked = np.zeros(2 * len(first), bool)
        asked[first] = asked[first_of_gate ^ 1] = True
        entry, exits, live = entry.repeat(2), exits.repeat(2, 0), live.repeat(2) & asked
        entry[first_of_gate ^ 1] += first_size
        exits[first_of_gate, undecided] = entry[first_of_gate ^ 1]

    literals, steps, exits = leaves.ravel()[live], entry[live], exits[live]
    signals = np.zeros(FIRST_STEP + len(steps), np.int32)
    jumps = np.arange(len(signals), dtype=np.int32)[:, None].repeat(2, 1)
    signals[steps], jumps[steps] = literals >> 1, np.where(literals[:, None] & 1, exits[:, ::-1], exits)
    return Program(starts, signals, jumps)
