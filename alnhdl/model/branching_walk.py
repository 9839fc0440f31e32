"""Running a branching program in software, one row at a time."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel
from alnhdl.model.branching import FIRST_STEP
from alnhdl.model.model import Model
from alnhdl.model.trees import Trees

_BLOCK_ROWS = 256


@kernel
def walk(planes: Any, first: int, rows: int, vote: int, starts: Any, signals: Any, jumps: Any) -> int:
    """Write the trees' signals for the first `rows` rows, and return how many leaves that took."""
    visited = 0
    planes[first : first + len(starts) // vote] = 0
    for row in range(rows):
        word, lane = row >> 6, np.uint64(1) << np.uint64(row & 63)
        for output in range(len(starts) // vote):
            ayes = 0
            for tree in range(output * vote, (output + 1) * vote):
                step = np.uint32(starts[tree])  # unsigned indices spare the test for a negative one
                while step >= FIRST_STEP:
                    value = planes[np.uint32(signals[step]), word] & lane != 0
                    step = np.uint32(jumps[step, np.uint32(value)])
                    visited += 1
                ayes += int(step)
            if 2 * ayes > vote:
                planes[first + output, word] |= lane
    return visited


def leaves_visited(model: Model, codes: np.ndarray) -> tuple[float, int]:
    """Return the leaves that lazy evaluation visits for a row, on average, and all the model's leaves."""
    layers = [
        (t, first) for t, first in zip(model.layers, model.firsts, strict=False) if isinstance(t, Trees)
    ]
    visited = 0
    for start in range(0, len(codes), _BLOCK_ROWS):
        block = codes[start : start + _BLOCK_ROWS]
        planes = model.planes(block)
        visited += sum(walk(planes, first, len(block), t.vote, *t.program) for t, first in layers)
    return visited / max(len(codes), 1), sum(trees.leaves.size for trees, _ in layers)
