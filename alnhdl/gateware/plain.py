"""A model's parts in Amaranth, straight from their definitions: what `prove` holds the parallel core against.

Nothing here is shared with the optimized lowering, and nothing here is meant to be small.
"""

from collections.abc import Sequence

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value

from alnhdl.model import Labels, Level, Model, Tables, Test, Trees
from alnhdl.model.encoder import NOISE_BITS, NOISE_SHIFTS


def encoder_bit(model: Model, bit: int, row: Value, noise: Value) -> Value:
    encoder, layout = model.encoder, model.layout

    def code(field: int) -> Value:
        bits = row[layout.offsets[field] : layout.offsets[field + 1]]
        return bits.as_signed() if layout.fields[field].signed and len(bits) else bits

    value, operand = code(int(encoder.fields[bit])), int(encoder.operands[bit])
    match encoder.tests[bit]:
        case Test.AT_LEAST:
            return value >= operand
        case Test.EQUALS:
            return value == operand
        case Test.BIT:
            return value[operand]
        case Test.LESS:
            return value < code(operand)
        case Test.WALK:
            return Cat(value >= cut for cut in encoder.walks[operand]).xor()
    return noise[operand]


def next_noise(noise: Value) -> Value:
    first, second, third = NOISE_SHIFTS
    noise = noise ^ noise.shift_left(first)[:NOISE_BITS]
    noise = noise ^ noise.shift_right(second)
    return noise ^ noise.shift_left(third)[:NOISE_BITS]


def node(m: Module, layer: Tables | Trees, index: int, signals: Sequence[Value]) -> Value:
    if isinstance(layer, Tables):
        address = Cat(signals[pin] for pin in layer.pins[index].tolist())
        return Const(int(layer.entries[index]), 64).bit_select(address, 1)
    trees = range(index * layer.vote, (index + 1) * layer.vote)
    return total([_tree(m, layer, tree, signals) for tree in trees]) > layer.vote // 2


def _tree(m: Module, trees: Trees, tree: int, signals: Sequence[Value]) -> Value:
    """Evaluate all the nodes of one depth at once. In bit-reversed order, the left children come first."""
    order = np.arange(trees.leaves.shape[1]).reshape((2,) * trees.depth).T.ravel()
    leaves = trees.leaves[tree, order]
    values = Cat(signals[leaf >> 1] for leaf in leaves.tolist()) ^ _constant(leaves & 1)
    while half := len(values) // 2:
        order = order[:half] // 2
        left_alone, right_alone = map(_constant, trees.functions[tree, half - 1 + order].T)
        left, right = Signal(half), Signal(half)  # Amaranth would walk a reused expression once for each use
        m.d.comb += Cat(left, right).eq(values)
        values = left & right | left & left_alone | right & right_alone
    return values


def _constant(bits: np.ndarray) -> Const:
    return Const(int.from_bytes(np.packbits(bits, bitorder="little"), "little"), len(bits))


def total(values: Sequence[Value]) -> Value:
    half = len(values) // 2
    return total(values[:half]) + total(values[half:]) if half else values[0] if values else Const(0)


def answer(head: Labels | Level, scores: Sequence[Value]) -> Value:
    if isinstance(head, Labels):
        return Cat(score >= cut for score, cut in zip(scores, head.thresholds.tolist(), strict=True))
    level, highest = scores[0].shift_right(head.shift), (1 << head.width) - 1
    return Mux(level < 0, 0, Mux(level > highest, highest, level))
