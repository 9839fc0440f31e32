"""The reloadable encoder: a program in block RAM that turns features into signals, one a cycle.

Signals get *slots* in the order in which they are made. First come the steps, which run while the
features arrive; then the comparisons between two stored features; then the noise.
"""

from enum import IntEnum
from typing import Any

import numpy as np
from amaranth import Array, Module, Mux, Shape, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from alnhdl.gateware.banked_sizes import Room, Sizes
from alnhdl.gateware.banks import Bank, Column, Ports, new_memory, settings_bank
from alnhdl.model import Layout, Model, Test
from alnhdl.model.encoder import NOISE_BITS, NOISE_SEED, NOISE_SHIFTS
from alnhdl.netlist.family import Family

_MAX_ADVANCE = 3  # features that one step can take


class Step(IntEnum):
    ABOVE = 0
    EQUALS = 1
    MASKED = 2  # the code and the operand share a set bit
    FLIP = 3  # makes no signal, but inverts the next one if the code is above the operand


def feature_shapes(layout: Layout) -> list[Shape]:
    return [Shape(field.width, field.signed) for field in layout.fields if field.width]


def _code_range(layout: Layout) -> range:
    return range(int(layout.ranges.min()), int(layout.ranges.max()) + 1)


class EncoderPlan:
    """The program that makes those of `signals` that are encoder bits.

    `slots[signal]` is a signal's slot: 0 for the constant, and for every signal that is not made here.
    """

    def __init__(self, model: Model, signals: np.ndarray) -> None:
        self.encoder, self.codes = model.encoder, _code_range(model.layout)
        self.present = np.diff(model.layout.offsets) > 0
        self.arrivals = np.cumsum(self.present)  # features that have come once a field has
        self.slots, self.slot_count = np.zeros(model.signals, np.int64), 1
        self.steps: list[tuple[int, int, int]] = []  # (features to take first, step, operand)
        self.pairs: list[tuple[int, int]] = []  # (feature, whether it is compared with the one before)
        self._taken = 0

        bits = np.unique(signals[(signals > 0) & (signals <= len(self.encoder))]) - 1
        tests = self.encoder.tests[bits]
        self._add_step(1, Step.ABOVE, self.codes[-1])
        single = bits[(tests != Test.LESS) & (tests != Test.NOISE)]
        for bit in single[np.argsort(self.encoder.fields[single], kind="stable")].tolist():
            self._add_test(bit)
        self._add_step(int(self.arrivals[-1]), Step.FLIP, self.codes[-1])
        for bit in bits[tests == Test.LESS].tolist():
            self._add_comparison(bit)
        noisy = bits[tests == Test.NOISE]
        self.noise_bits = NOISE_BITS if noisy.size else 0
        self.slots[noisy + 1] = self.slot_count + self.encoder.operands[noisy]
        self.slot_count += self.noise_bits

    @property
    def cycles(self) -> int:
        """From the first feature to `done`, if the features come without a gap."""
        return sum(max(step[0], 1) for step in self.steps) + len(self.pairs) + self.noise_bits + 5

    def sizes(self, room: Room) -> Sizes:
        return {
            "encoder steps": room.depth(len(self.steps)),
            "comparisons between features": room.depth(len(self.pairs)),
            "noise bits": self.noise_bits,
        }

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        most_steps, most_pairs = sizes["encoder steps"], sizes["comparisons between features"]
        advances, steps, operands = zip(*self.steps, strict=True)
        program = {
            "advance": Column(range(_MAX_ADVANCE + 1), advances),
            "step": Column(range(len(Step)), steps),
            "operand": Column(self.codes, operands),
        }
        banks = {
            "encoder_settings": settings_bank(
                last_step=(range(most_steps), len(self.steps) - 1),
                pairs=(range(max(most_pairs, 1) + 1), len(self.pairs)),
                noisy=(1, self.noise_bits > 0),
            ),
            "encoder_steps": Bank(most_steps, program),
        }
        if most_pairs:
            features, compares = np.array(self.pairs, np.int64).reshape(-1, 2).T
            columns = {"feature": Column(range(self.arrivals[-1] + 1), features), "emit": Column(1, compares)}
            banks["encoder_pairs"] = Bank(most_pairs, columns)
        return banks

    def _add_step(self, arrival: int, step: Step, operand: int) -> None:
        while arrival - self._taken > _MAX_ADVANCE:
            self._add_step(self._taken + _MAX_ADVANCE, Step.FLIP, self.codes[-1])
        self.steps.append((max(arrival - self._taken, 0), step, operand))
        self._taken = max(arrival, self._taken)

    def _add_test(self, bit: int) -> None:
        test, field = self.encoder.tests[bit], self.encoder.fields[bit]
        operand, low, high = int(self.encoder.operands[bit]), self.codes[0], self.codes[-1]
        cuts = self.encoder.walks[operand] if test == Test.WALK else (operand,)
        if not self.present[field]:  # its code is always 0
            cuts = (low,) * (operand == 0 if test == Test.EQUALS else sum(cut <= 0 for cut in cuts))
        elif test == Test.BIT:
            return self._add_signal(bit, [], Step.MASKED, 1 << operand)
        elif test == Test.EQUALS:
            if low <= operand <= high:
                return self._add_signal(bit, [], Step.EQUALS, operand)
            cuts = ()
        flips = [cut - 1 for cut in cuts if low < cut <= high]
        if sum(cut <= low for cut in cuts) % 2:  # every code is either `low` or above it
            return self._add_signal(bit, [*flips, low], Step.EQUALS, low)
        return self._add_signal(bit, flips[:-1], Step.ABOVE, flips[-1] if flips else high)

    def _add_signal(self, bit: int, flips: list[int], step: Step, operand: int) -> None:
        arrival = int(self.arrivals[self.encoder.fields[bit]])
        for flip in flips:
            self._add_step(arrival, Step.FLIP, flip)
        self._add_step(arrival, step, operand)
        self._give_slot(bit)

    def _add_comparison(self, bit: int) -> None:
        # Features are stored from address 1, so that address 0 gives the code of a field without width.
        fields = [self.encoder.fields[bit], self.encoder.operands[bit]]
        left, right = (self.arrivals[fields] * self.present[fields]).tolist()
        if not self.pairs or self.pairs[-1][0] != left:
            self.pairs.append((left, 0))
        self.pairs.append((right, 1))
        self._give_slot(bit)

    def _give_slot(self, bit: int) -> None:
        self.slots[bit + 1] = self.slot_count
        self.slot_count += 1


def encoder_scratch(layout: Layout, sizes: Sizes) -> list[tuple[int, int]]:
    """Return the (width, depth) of the memory for a whole row, if the encoder needs one."""
    row = Shape.cast(_code_range(layout)).width, len(feature_shapes(layout)) + 1
    return [row] if sizes["comparisons between features"] else []


class BankedEncoder(wiring.Component):
    """Takes a row on `features` and gives its signals on `bit`, where `emit` is high, in slot order.

    `done` pulses after the last one. The next row is taken after `resume`, while `enable` is high.
    """

    def __init__(self, layout: Layout, sizes: Sizes, ports: Ports, family: Family) -> None:
        self.layout, self.sizes, self.ports, self.family = layout, sizes, ports, family
        self.shapes = feature_shapes(layout)
        features = stream.Signature(max(shape.width for shape in self.shapes))
        inputs = {"features": In(features), "enable": In(1), "resume": In(1)}
        super().__init__(inputs | {"bit": Out(1), "emit": Out(1), "done": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m, settings = Module(), self.ports["encoder_settings"].data
        code, arrived = self._receive(m)
        m.d.sync += self.emit.eq(0)
        finished = self._run_steps(m, code, settings.last_step)
        if "encoder_pairs" in self.ports:
            finished = self._compare_pairs(m, code, arrived, finished, settings.pairs)
        if self.sizes["noise bits"]:
            finished = self._add_noise(m, finished, settings.noisy)
        m.d.sync += self.done.eq(finished)
        return m

    def _receive(self, m: Module) -> tuple[Signal, Signal]:
        """Return the latest feature's code, and how many features have come."""
        code, arrived = Signal(_code_range(self.layout)), Signal(range(len(self.shapes) + 1))
        word, shapes = self.features.payload, list(dict.fromkeys(self.shapes))
        readings = [word[: s.width].as_signed() if s.signed else word[: s.width] for s in shapes]
        reading = readings[0]
        if len(shapes) > 1:
            kinds = [shapes.index(shape) for shape in self.shapes]
            m.submodules.kinds = table = new_memory(len(shapes).bit_length(), len(kinds), self.family, kinds)
            kind = table.read_port(domain="comb")
            m.d.comb += kind.addr.eq(arrived)
            reading = Array(readings)[kind.data]
        with m.If(self.resume):
            m.d.sync += arrived.eq(0)
        with m.Elif(self.features.valid & self.features.ready):
            m.d.sync += [code.eq(reading), arrived.eq(arrived + 1)]
        return code, arrived

    def _run_steps(self, m: Module, code: Signal, last_step: Any) -> Any:
        program, features = self.ports["encoder_steps"], self.features
        index, taken, waiting = Signal.like(program.address), Signal(range(_MAX_ADVANCE)), Signal()
        running, advance = self.enable & ~waiting, program.data.advance
        issue = running & ((advance == 0) | features.valid & (advance == taken + 1))
        last = index == last_step
        m.d.comb += features.ready.eq(running & (advance != 0))
        m.d.comb += program.address.eq(Mux(issue, Mux(last, 0, index + 1), index))

        step, operand = Signal.like(program.data.step), Signal.like(code)
        issued, flipped, finished = Signal(), Signal(), Signal()
        m.d.sync += [index.eq(program.address), issued.eq(issue), finished.eq(issue & last)]
        with m.If(issue):
            m.d.sync += [taken.eq(0), waiting.eq(last)]
            m.d.sync += [step.eq(program.data.step), operand.eq(program.data.operand)]
        with m.Elif(running & features.valid):
            m.d.sync += taken.eq(taken + 1)
        with m.If(self.resume):
            m.d.sync += waiting.eq(0)

        by_bits = Mux(step == Step.MASKED, (code & operand).any(), code > operand)
        answer = flipped ^ Mux(step == Step.EQUALS, code == operand, by_bits)
        with m.If(issued):
            flips = step == Step.FLIP
            m.d.sync += [self.bit.eq(answer), self.emit.eq(~flips), flipped.eq(answer & flips)]
        return finished

    def _compare_pairs(self, m: Module, code: Signal, arrived: Signal, start: Any, count: Any) -> Any:
        program = self.ports["encoder_pairs"]
        m.submodules.row = row = new_memory(*encoder_scratch(self.layout, self.sizes)[0], self.family)
        reader, writer = row.read_port(), row.write_port()
        m.d.sync += writer.en.eq(self.features.valid & self.features.ready)
        m.d.comb += [writer.addr.eq(arrived), writer.data.eq(code), reader.addr.eq(program.data.feature)]

        index, running, emits, finished = Signal.like(count), Signal(), Signal(), Signal()
        left, right = Signal.like(code), Signal.like(code)
        m.d.comb += [program.address.eq(index), right.eq(reader.data)]
        active, more = start | running, index != count
        m.d.sync += [running.eq(active & more), index.eq(Mux(active & more, index + 1, 0))]
        m.d.sync += [emits.eq(running & program.data.emit), left.eq(right)]
        m.d.sync += finished.eq(active & ~more)
        with m.If(emits):
            m.d.sync += [self.bit.eq(left < right), self.emit.eq(1)]
        return finished

    def _add_noise(self, m: Module, start: Any, noisy: Any) -> Any:
        noise, index, running = Signal(NOISE_BITS, init=NOISE_SEED), Signal(range(NOISE_BITS)), Signal()
        finished = running & index.all()
        with m.If(running):
            m.d.sync += [self.bit.eq(noise.bit_select(index, 1)), self.emit.eq(1), index.eq(index + 1)]
        m.d.sync += running.eq(start & noisy | running & ~finished)
        left, right, left_again = NOISE_SHIFTS
        stepped = (noise ^ noise.shift_left(left))[:NOISE_BITS]
        stepped ^= stepped.shift_right(right)
        with m.If(self.resume):
            m.d.sync += noise.eq(stepped ^ stepped.shift_left(left_again))
        return finished | start & ~noisy
