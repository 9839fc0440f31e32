"""The encode-on-arrival front end, which keeps only the encoder bits that the model reads."""

from collections import defaultdict
from typing import Any, NamedTuple

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory

from alnhdl.gateware.core import Core
from alnhdl.gateware.front_ends import FrontEnd
from alnhdl.gateware.words import WIDEST_WORD, features_of
from alnhdl.model import Model, Test
from alnhdl.model.layout import code_range


class Question(NamedTuple):
    """Is `(code ^ flip) & mask >= least`, for this field's code? Most encoder bits take this one form."""

    field: int
    flip: int
    mask: int
    least: int


class BitCollector(FrontEnd):
    """Feeds a core that takes `bits`.

    Each lane has a few comparators. A program in block RAM tells them what to ask of each word, and each
    shifts its answers into a register of its own. By default there are enough to take a word every clock.
    With fewer `comparators` a lane, a word takes several clocks and must be held until it is taken.
    """

    def __init__(self, inner: Core, beat: int | None, comparators: int | None = None) -> None:
        super().__init__(inner, beat)
        self._needs = {bit: _questions(self.model, bit) for bit in bits_read(self.model)}
        asked = defaultdict(list)
        for question in sorted({question for needs in self._needs.values() for question in needs}):
            asked[question.field].append(question)
        share = comparators or max(map(len, asked.values()), default=1)
        features = features_of(self.model.layout)
        lanes = beat or len(features)
        # What each (lane, comparator) asks at each step, and the steps that finish a word.
        self._program: dict[tuple[int, int], dict[int, Question]] = defaultdict(dict)
        self._finishes: list[bool] = []
        for start in range(0, len(features), lanes):
            word = [asked[field] for field in features[start : start + lanes]]
            for lane, questions in enumerate(word):
                for turn, question in enumerate(questions):
                    self._program[lane, turn % share][len(self._finishes) + turn // share] = question
            self._finishes += [False] * ((max(map(len, word)) - 1) // share) + [True]
        self.cycles_per_sample = max(inner.cycles_per_sample, len(self._finishes))

    def elaborate(self, platform: Any) -> Module:
        m, sink, lanes = self._module(), self.inner.i, self._lanes()
        steps = len(self._finishes)
        program = _Program(steps)
        finishes, last = program.field(self._finishes), program.field(np.arange(steps) == steps - 1)
        free = program.ready & (~sink.valid | sink.ready)
        m.d.comb += [self.i.ready.eq(free & finishes), program.step.eq(free & self.i.valid)]
        with m.If(sink.ready):
            m.d.sync += sink.valid.eq(0)
        with m.If(program.step & last):
            m.d.sync += sink.valid.eq(1)
            self._hold_label(m)
        answers: dict[Question, Value] = {}
        for (lane, _), questions in self._program.items():
            idle = next(iter(questions.values()))  # repeating a question keeps the program's bits constant
            _, flip, mask, least = np.array([questions.get(step, idle) for step in range(steps)]).T
            skip = _trailing_zeros(int(np.bitwise_or.reduce(least)))  # low bits that decide nothing
            flip, mask, least = (program.field(values >> skip) for values in (flip, mask, least))
            answer = (lanes[lane][skip:] ^ flip) & mask >= least
            asks, pending = program.field(np.isin(np.arange(steps), list(questions))), [*questions.values()]
            while pending:  # one register, but for Amaranth's limit on its width
                kept = Signal(min(len(pending), WIDEST_WORD), reset_less=True)
                with m.If(program.step & asks):
                    m.d.sync += kept.eq(Cat(answer, kept))
                answers |= {pending.pop(): bit for bit in kept}
                answer = kept[-1]
        bits = [Const(0)] * len(self.model.encoder)
        for bit, needs in self._needs.items():
            bits[bit] = _encoder_bit(self.model, bit, [answers[question] for question in needs])
        m.d.comb += sink.payload.data.eq(Cat(bits))
        program.build(m)
        return m


class _Program:
    """A looping list of steps in a ROM, which stores no bit that is constant or a copy of another."""

    def __init__(self, steps: int) -> None:
        self.step, self.ready = Signal(), Signal()
        self._steps = steps
        self._columns: dict[bytes, Signal] = {}

    def field(self, values: Any) -> Value:
        """Return a value that is `values[n]` during step n."""
        values = np.asarray(values, np.int64)
        bits = []
        for digit in range(int(values.max()).bit_length()):
            column = (values >> digit & 1).astype(np.uint8)
            if column.min() == column.max():
                bits.append(Const(int(column[0]), 1))
            else:
                bits.append(self._columns.setdefault(column.tobytes(), Signal(reset_less=True)))
        return Cat(bits)

    def build(self, m: Module) -> None:
        if not self._columns:
            m.d.comb += self.ready.eq(1)
            return
        # Block RAM is slow to answer, so it is read two steps ahead, through a register.
        address, filled = Signal(range(self._steps)), Signal(2)
        advance = self.step | ~self.ready
        m.d.comb += self.ready.eq(filled[1])
        with m.If(advance):
            m.d.sync += [
                address.eq(Mux(address == self._steps - 1, 0, address + 1)),
                filled.eq(Cat(1, filled)),
            ]
        table = np.array([np.frombuffer(column, np.uint8) for column in self._columns]).T
        signals = list(self._columns.values())
        for start in range(0, len(signals), WIDEST_WORD):
            part = slice(start, start + WIDEST_WORD)
            rows = [
                int.from_bytes(row.tobytes(), "little") for row in np.packbits(table[:, part], 1, "little")
            ]
            rom = Memory(shape=len(signals[part]), depth=self._steps, init=rows)
            m.submodules += rom
            port = rom.read_port()
            m.d.comb += [port.addr.eq(address), port.en.eq(advance)]
            with m.If(advance):
                m.d.sync += Cat(signals[part]).eq(port.data)


def bits_read(model: Model) -> list[int]:
    """Return the encoder bits that some part of the model is wired to, but for noise."""
    wired = [np.zeros(0, int)]
    for part in (*model.layers, model.scorer):
        if hasattr(part, "leaves"):
            wired.append(part.leaves.ravel() >> 1)
        else:
            wired.append((part.pins if hasattr(part, "pins") else part.signals).ravel())
    bits = np.flatnonzero(model.encoder.tests != Test.NOISE)
    return np.intersect1d(bits, np.concatenate(wired) - 1).tolist()


def _questions(model: Model, bit: int) -> list[Question]:
    """Return what must be kept of a row to give one encoder bit."""
    test, index, operand = _test_of(model, bit)
    field = model.layout.fields[index]
    (low, high), ones = code_range(field), (1 << field.width) - 1
    if test == Test.AT_LEAST:  # flipping the sign bit makes a signed code count from 0
        return [Question(index, -low, ones, operand - low)] if low < operand <= high else []
    if test == Test.EQUALS:
        return (
            [Question(index, ~operand & ones, ones, ones)] if field.width and low <= operand <= high else []
        )
    if test == Test.BIT:
        return [Question(index, 0, 1 << operand, 1 << operand)]
    whole = (index, operand) if test == Test.LESS else (index,)
    return [Question(at, 0, 1 << n, 1 << n) for at in whole for n in range(model.layout.fields[at].width)]


def _encoder_bit(model: Model, bit: int, answers: list[Value]) -> Value:
    test, index, operand = _test_of(model, bit)

    def code(at: int, bits: list[Value]) -> Value:
        return Cat(bits).as_signed() if bits and model.layout.fields[at].signed else Cat(bits)

    width = model.layout.fields[index].width
    if test == Test.LESS:
        return code(index, answers[:width]) < code(operand, answers[width:])
    if test == Test.WALK:
        return Cat(code(index, answers) >= cut for cut in model.encoder.walks[operand]).xor()
    if answers:
        return answers[0]
    lowest = code_range(model.layout.fields[index])[0]
    return Const(lowest >= operand if test == Test.AT_LEAST else lowest == operand, 1)


def _test_of(model: Model, bit: int) -> tuple[Test, int, int]:
    encoder = model.encoder
    return Test(encoder.tests[bit]), int(encoder.fields[bit]), int(encoder.operands[bit])


def _trailing_zeros(value: int) -> int:
    return (value & -value).bit_length() - 1
