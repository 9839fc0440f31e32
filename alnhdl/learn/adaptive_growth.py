"""Growing a tree that adaptation has left with errors.

Counters can only choose among the leaves that chance has wired. But each LEFT or RIGHT node hides a spare
subtree: rewired as one wide gate, and let back in, it mends some rows and changes no others.
"""

from collections.abc import Iterator

import numpy as np

from alnhdl.model import Trees, replace
from alnhdl.model.planes import run_tree

_PLACES_TRIED = 48


def grow(
    trees: Trees, chosen: np.ndarray, planes: np.ndarray, desired: np.ndarray, rows: np.ndarray
) -> Trees:
    """Mend the chosen trees as far as they have room. `desired[tree]` and the `rows` in use are planes."""
    leaves, counters = trees.leaves.copy(), trees.counters.copy()
    literals = np.stack([planes, ~planes], 1).reshape(-1, planes.shape[1])
    values = np.empty((2 * leaves.shape[1] - 1, planes.shape[1]), np.uint64)
    for tree in chosen:
        functions = trees.functions[tree].copy()
        while True:
            run_tree(planes, leaves[tree], functions, values)
            wrong = (values[0] ^ desired[tree]) & rows
            if not (graft := next(_grafts(functions, values, wrong, rows, literals), None)):
                break
            node, is_or, inputs = graft
            _write_gate(leaves[tree], functions, 2 * node + 1 + int(functions[node, 0]), 1 - is_or, inputs)
            functions[node] = is_or
        changed = functions != trees.functions[tree]
        counters[tree, changed] = functions[changed] * ((1 << trees.counter_bits) - 1)
    return replace(trees, leaves=leaves, counters=counters)


def _grafts(
    functions: np.ndarray, values: np.ndarray, wrong: np.ndarray, rows: np.ndarray, literals: np.ndarray
) -> Iterator[tuple[int, int, list[int]]]:
    """Yield (a LEFT or RIGHT node, whether to make it an OR, the inputs of the gate on its spare side)."""
    nodes = len(functions)
    decides = np.empty_like(values)  # the rows in which flipping a node would flip the root
    decides[0] = rows
    for depth in range(nodes.bit_length()):
        level = np.arange((1 << depth) - 1, (2 << depth) - 1)
        for side in (0, 1):
            sibling, alone = values[2 * level + 2 - side], functions[level, :, None] != 0
            open_rows = np.where(alone[:, side], ~sibling, 0) | np.where(alone[:, 1 - side], 0, sibling)
            decides[2 * level + 1 + side] = decides[level] & open_rows
    spare = np.flatnonzero(functions[:, 0] != functions[:, 1])
    # An AND can change only the rows in which the node says 1, and an OR only the others.
    reach = decides[spare, None] & np.stack([values[spare], ~values[spare]], 1)
    mended, harmed = _count(reach & wrong), _count(reach & ~wrong)
    room = (nodes + 1) >> (np.log2(spare + 1).astype(int) + 1)
    promise = mended * np.minimum(room[:, None] / np.log2(2 + harmed), 1)
    for place in np.argsort(-promise, axis=None, kind="stable")[:_PLACES_TRIED]:
        index, is_or = divmod(int(place), 2)
        inputs = _conjunction(
            literals, reach[index, is_or] & wrong, reach[index, is_or] & ~wrong, room[index]
        )
        if inputs:
            yield int(spare[index]), is_or, [literal ^ 1 ^ is_or for literal in inputs]


def _conjunction(literals: np.ndarray, wanted: np.ndarray, unwanted: np.ndarray, room: int) -> list[int]:
    """Return at most `room` literals that all hold in some wanted rows and in no unwanted one, or none."""
    chosen: list[int] = []
    while len(chosen) < room and wanted.any():
        kept, stray = _count(literals & wanted), _count(literals & unwanted)
        useful = (kept > 0) & (stray < max(_count(unwanted), 1))
        if not useful.any():
            break
        chosen.append(int(np.argmax(useful * kept / (kept + stray + 1))))
        wanted, unwanted = wanted & literals[chosen[-1]], unwanted & literals[chosen[-1]]
        if not unwanted.any():
            return chosen
    return []


def _write_gate(leaves: np.ndarray, functions: np.ndarray, node: int, is_or: int, inputs: list[int]) -> None:
    """Make the subtree at `node` one wide gate, leaving what it does not need as spare."""
    if node >= len(functions):
        (leaves[node - len(functions)],) = inputs
        return
    room = len(leaves) >> (node + 1).bit_length()
    functions[node] = is_or if len(inputs) > room else (1, 0)
    _write_gate(leaves, functions, 2 * node + 1, is_or, inputs[:room])
    if len(inputs) > room:
        _write_gate(leaves, functions, 2 * node + 2, is_or, inputs[room:])


def _count(planes: np.ndarray) -> np.ndarray:
    return np.bitwise_count(planes).sum(-1, dtype=np.int64)
