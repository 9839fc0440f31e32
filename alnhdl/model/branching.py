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

    Complements are folded into the jumps. No walk meets a step twice.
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
    # Upward: which side of each node is asked first (the smaller), and the leaf at which that side starts.
    entry = FIRST_STEP + np.arange(leaves.size, dtype=np.int32)
    size = np.ones(leaves.size, np.int32)
    levels = []
    for depth in reversed(range(leaves.shape[1].bit_length() - 1)):
        left_alone, right_alone = functions[:, (1 << depth) - 1 : (2 << depth) - 1].reshape(-1, 2).T
        is_gate = left_alone == right_alone
        first = 2 * np.arange(len(is_gate)) + np.where(is_gate, size[1::2] < size[::2], right_alone)
        gates = np.flatnonzero(is_gate)
        levels.append((first, first[gates], 1 - left_alone[gates], entry[first[gates] ^ 1]))
        entry, size = entry[first], size[first] + is_gate * size[first ^ 1]

    # Downward: children inherit their parent's exits, but where the first leaves a gate open, the other runs.
    jumps, live = np.tile(np.arange(2, dtype=np.int32), (len(leaves), 1)), np.ones(len(leaves), bool)
    for first, first_of_gate, undecided, other_entry in reversed(levels):
        asked = np.zeros(2 * len(first), bool)
        asked[first] = asked[first_of_gate ^ 1] = True
        jumps, live = jumps.repeat(2, 0), live.repeat(2) & asked
        jumps[first_of_gate, undecided] = other_entry

    literals, jumps = leaves.ravel()[live], jumps[live]
    jumps = np.where(literals[:, None] & 1, jumps[:, ::-1], jumps)
    step_of = np.cumsum(np.append([False, True], live), dtype=np.int32)
    return Program(
        starts=step_of[entry],
        signals=np.pad(literals >> 1, (FIRST_STEP, 0)),
        jumps=step_of[np.concatenate([[[0, 0], [1, 1]], jumps])],
    )
