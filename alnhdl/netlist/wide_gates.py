"""AND, OR and XOR of many inputs, and trees of them, packed into LUTs."""

import operator
from collections.abc import Callable, Collection, Sequence
from functools import reduce

from alnhdl.model.collapse import Gate
from alnhdl.netlist.logic import Logic


def wide_gate(
    logic: Logic, operation: Callable[[int, int], int], inputs: Sequence[int], inline: Collection[int] = ()
) -> int:
    """Pack the inputs into LUTs, largest first; then the fullest LUT's output goes where there is room.

    The gates of `inline` have no other reader, so they may share a LUT. The root is left as empty as can be.
    """
    size, inline = logic.family.lut_size, set(inline)
    bins: list[tuple[set[int], list[int]]] = []

    def place(literal: int) -> None:
        needed = logic.support([literal], inline)
        for pins, members in bins:
            if len(pins | needed) <= size:
                pins |= needed
                members.append(literal)
                return
        bins.append((needed, [literal]))

    for literal in sorted(inputs, key=lambda literal: -len(logic.support([literal], inline))):
        place(literal)
    while True:
        _, members = bins.pop(max(range(len(bins)), key=lambda index: len(bins[index][0])))
        output = logic.apply(lambda *tables: reduce(operation, tables), *members, inline=inline)
        if not bins:
            return output
        inline.discard(output)
        place(output)


def gate_tree(logic: Logic, tree: Gate | int, signals: Sequence[int]) -> int:
    """Lower a collapsed ALN tree, whose leaves are literals of the model's `signals`."""
    if isinstance(tree, int):
        return signals[tree >> 1] ^ tree & 1
    inputs = [gate_tree(logic, child, signals) for child in tree.inputs]
    own = [literal for literal, child in zip(inputs, tree.inputs, strict=True) if isinstance(child, Gate)]
    own = [literal for literal in own if len(logic.support([literal], own)) <= logic.family.lut_size]
    return wide_gate(logic, operator.or_ if tree.is_or else operator.and_, inputs, own)
