"""Lowering the encoder's tests."""

import operator
from collections import defaultdict

from alnhdl.model import Encoder, Layout, Test
from alnhdl.model.encoder import NOISE_BITS, NOISE_SEED, NOISE_SHIFTS
from alnhdl.netlist.cells import FALSE, Word, input_net
from alnhdl.netlist.comparators import at_least, greater
from alnhdl.netlist.logic import Logic
from alnhdl.netlist.wide_gates import wide_gate


def encoder_bits(logic: Logic, encoder: Encoder, layout: Layout, noise: Word) -> list[int]:
    """Return the literal of each encoder bit, for a network whose first inputs are the row."""
    tests = list(zip(encoder.tests.tolist(), encoder.fields.tolist(), encoder.operands.tolist(), strict=True))
    lowest = layout.ranges[:, 0].tolist()

    def code(field: int) -> list[int]:
        return [input_net(bit) for bit in range(*layout.offsets[field : field + 2])]

    def ordered(field: int) -> list[int]:
        """Return the code counted from its lowest value, which inverts a sign bit."""
        word = code(field)
        return [*word[:-1], word[-1] ^ 1] if lowest[field] else word

    cuts = defaultdict(set)
    for test, field, operand in tests:
        if test == Test.AT_LEAST:
            cuts[field].add(operand - lowest[field])
        elif test == Test.WALK and layout.fields[field].width > logic.family.lut_size + 2:
            cuts[field].update(cut - lowest[field] for cut in encoder.walks[operand])
    reached = {field: at_least(logic, ordered(field), sorted(cuts[field])) for field in cuts}

    def walk(field: int, steps: list[int]) -> int:
        word = ordered(field)
        if len(word) > logic.family.lut_size + 2:
            return wide_gate(logic, operator.xor, [FALSE, *(reached[field][step] for step in steps)])
        table = 0
        for step in steps:
            table ^= -1 << min(max(step, 0), 1 << len(word))
        return logic.look_up(table, word)

    def less(left: int, right: int) -> int:
        width = 1 + max(layout.fields[left].width, layout.fields[right].width)
        a, b = ((code(f) + [code(f)[-1] if lowest[f] else FALSE] * width)[:width] for f in (left, right))
        return greater(logic, [*b[:-1], b[-1] ^ 1], [*a[:-1], a[-1] ^ 1])

    def bit(test: int, field: int, operand: int) -> int:
        match test:
            case Test.AT_LEAST:
                return reached[field][operand - lowest[field]]
            case Test.EQUALS:
                return _equals(logic, ordered(field), operand - lowest[field])
            case Test.BIT:
                return input_net(layout.offsets[field] + operand)
            case Test.LESS:
                return less(field, operand)
            case Test.WALK:
                return walk(field, [cut - lowest[field] for cut in encoder.walks[operand]])
        return noise[operand]

    return [bit(*test) for test in tests]


def _equals(logic: Logic, word: Word, value: int) -> int:
    agrees = [literal ^ ~value >> place & 1 for place, literal in enumerate(word)]
    return wide_gate(logic, operator.and_, [*agrees, int(0 <= value < 1 << len(word))])


def noise_word(first_input: int) -> list[int]:
    """Return the noise. Its register holds it XOR the seed, since some families' flip-flops start at 0."""
    return [input_net(first_input + bit) ^ NOISE_SEED >> bit & 1 for bit in range(NOISE_BITS)]


def next_noise(logic: Logic) -> list[int]:
    """Return the next value of the noise register, for a network whose inputs are that register."""
    word = noise_word(0)
    for shift, direction in zip(NOISE_SHIFTS, (-1, 1, -1), strict=True):
        moved = (bit + direction * shift for bit in range(NOISE_BITS))
        others = [word[bit] if 0 <= bit < NOISE_BITS else FALSE for bit in moved]
        word = [logic.apply(operator.xor, *pair) for pair in zip(word, others, strict=True)]
    return [literal ^ NOISE_SEED >> bit & 1 for bit, literal in enumerate(word)]
