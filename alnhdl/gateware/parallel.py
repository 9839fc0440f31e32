"""The parallel core: the whole model in logic, one sample every clock."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

from amaranth import Cat, Const, Module, Mux, Signal, Value

from alnhdl.gateware.core import Core, CoreOptions, score_width
from alnhdl.gateware.primitives import add_cell
from alnhdl.model import Model
from alnhdl.model.encoder import NOISE_BITS
from alnhdl.netlist import pipeline
from alnhdl.netlist.cells import TRUE, Cell, Netlist, input_bit
from alnhdl.netlist.family import Family
from alnhdl.netlist.lowering import is_all_logic, lower, noise_step

_PIECE_BITS = 64


class ParallelCore(Core):
    """Answers `latency` clocks after a sample. All stages wait together while an answer is not taken.

    With a pipeline of 0 the core is combinational, and the handshake passes straight through.
    """

    arch = "parallel"
    cycles_per_sample = 1

    def __init__(self, model: Model, options: CoreOptions, takes: Literal["row", "bits"] = "row") -> None:
        super().__init__(model, options, model.layout.width if takes == "row" else len(model.encoder))
        self.takes = takes
        score_bits = score_width(model) if options.scores else 0
        self.lowered = lower(model, options.family, encoded=takes == "bits", score_bits=score_bits)
        cells = self.lowered.netlist.cells
        self.levels = max(pipeline.levels(cells), default=0)  # more stages than this gain no speed
        self.latency = pipeline.default_depth(cells) if options.pipeline is None else options.pipeline
        self.noise = Signal(NOISE_BITS if model.encoder.noisy else 0)
        self.next_noise = Signal.like(self.noise)
        self.wires = Wires([self.i.payload.data, self.noise])

    @classmethod
    def accepts(cls, model: Model) -> bool:
        return is_all_logic(model)

    def elaborate(self, platform: Any) -> Module:
        m, family = Module(), self.options.family
        advance = Signal()
        if self.latency:
            valid = Signal(self.latency)
            m.d.comb += [advance.eq(self.o.ready | ~valid[-1]), self.o.valid.eq(valid[-1])]
            m.d.sync += valid.eq(Mux(advance, Cat(self.i.valid, valid[:-1]), valid))
        else:
            m.d.comb += [advance.eq(self.o.ready), self.o.valid.eq(self.i.valid)]
        answer = self.wires.build(m, family, self.lowered.netlist, self.latency, advance)
        m.d.comb += [self.i.ready.eq(advance), self.o.payload.eq(answer)]
        if len(self.noise):
            m.d.comb += self.next_noise.eq(Wires([self.noise]).build(m, family, noise_step(family)))
            m.d.sync += self.noise.eq(Mux(self.i.valid & advance, self.next_noise, self.noise))
        return m


class Wires:
    """The values of a netlist's literals, in each pipeline stage that reads them."""

    def __init__(self, inputs: Sequence[Value]) -> None:
        # Amaranth copies a whole value for each use of one of its bits, so a wide row is first cut up.
        self._row = Cat(inputs)
        self._pieces = [Signal(_PIECE_BITS, name=f"in{at}") for at in range(0, len(self._row), _PIECE_BITS)]
        self._stages: dict[int, int] = {}  # where each cell's output is made
        self._values: dict[int, list[Value]] = {}  # from that stage on
        self._registers: list[tuple[Signal, Value]] = []

    def at(self, literal: int, stage: int = 0) -> Value:
        if literal <= TRUE:
            return Const(literal, 1)
        values, delay = self._delayed(literal), stage - self._stages.get(literal, 0)
        while len(values) <= delay:
            register = Signal(name=f"n{literal}_{len(values)}", reset_less=True)
            self._registers.append((register, values[-1]))
            values.append(register)
        return values[delay]

    def pin(self, cell: Cell, stage: int, literal: int) -> Value:
        """Return what a cell's pin is joined to. `prove` cuts the wires here."""
        return self.at(literal, stage)

    def build(self, m: Module, family: Family, netlist: Netlist, depth: int = 0, advance: Any = 1) -> Value:
        """Add the cells and `depth` rows of registers that load on `advance`. Return the outputs."""
        m.d.comb += Cat(self._pieces).eq(self._row)
        for cell, stage in zip(netlist.cells, pipeline.stages(netlist.cells, depth), strict=True):
            self._stages |= dict.fromkeys(cell.outputs, stage)
            add_cell(m, family, cell, partial(self.pin, cell, stage))
        outputs = Cat(self.at(literal, depth) for literal in netlist.outputs)
        if self._registers:
            m.d.sync += [register.eq(Mux(advance, value, register)) for register, value in self._registers]
        return outputs

    def _delayed(self, literal: int) -> list[Value]:
        if literal not in self._values:
            self._values[literal] = [self._source(literal)]
        return self._values[literal]

    def _source(self, literal: int) -> Value:
        if literal & 1 or (bit := input_bit(literal)) >= len(self._row):
            return Signal(name=f"n{literal}")
        return self._pieces[bit // _PIECE_BITS][bit % _PIECE_BITS]
