"""The adapting ALN core: it answers a pattern and learns from one in every clock."""

from dataclasses import replace
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.utils import exact_log2

from alnhdl.errors import require
from alnhdl.gateware.adaptive_trees_rule import AdaptingTrees, as_number, chain_of
from alnhdl.gateware.core import Core, CoreOptions
from alnhdl.gateware.parallel import ParallelCore
from alnhdl.gateware.words import WIDEST_WORD
from alnhdl.model import Model
from alnhdl.model.teaching import can_adapt, lessons, readout, trees_of, untrained, with_counters

# The trees never stall, since their enable reaches every node: a queue takes the answers that are under way.
_QUEUE = 4


class AdaptiveTreesCore(Core):
    """Adapting trees, then the model's vote and head as a parallel core. The image is a byte per counter.

    An update waits for `Trees.delay` more samples, however long they take to come. An access to `state`
    first applies the waiting updates; a reset drops them.
    """

    arch = "adaptive"
    learns = True
    takes = "bits"
    cycles_per_sample = 1

    def __init__(self, model: Model, options: CoreOptions) -> None:
        leaves = trees_of(model).leaves.size
        advice = f"and this model has {leaves:,}; train it with --set gates=N"
        require(leaves <= WIDEST_WORD, f"the adaptive core holds at most {WIDEST_WORD:,} leaves, {advice}")
        self.tail = ParallelCore(readout(model), replace(options, arch="parallel", blank=False), takes="bits")
        self.latency, self.capacity = 2 + self.tail.latency, _capacity(model)
        super().__init__(model, options, len(model.encoder), has_state=True)

    @classmethod
    def accepts(cls, model: Model) -> bool:
        return can_adapt(model)

    @classmethod
    def image(cls, model: Model, capacity: tuple[int, ...]) -> bytes:
        message = "the adaptive core was built for trees with other wiring; build the gateware for this model"
        require(cls.accepts(model) and capacity == _capacity(model), message)
        return trees_of(model).counters.ravel()[chain_of(trees_of(model))].tobytes()

    @classmethod
    def restore(cls, model: Model, capacity: tuple[int, ...], image: bytes) -> Model:
        trees, size = trees_of(model), len(cls.image(model, capacity))
        require(len(image) == size, f"the core's state has {len(image):,} bytes, not {size:,}")
        counters = np.frombuffer(image, np.uint8)[np.argsort(chain_of(trees))]
        return with_counters(model, counters.reshape(trees.counters.shape))

    def elaborate(self, platform: Any) -> Module:
        m, sample, course = Module(), self.i.payload, lessons(self.model)
        start = untrained(self.model) if self.options.blank else self.model
        m.submodules.trees = trees = AdaptingTrees(trees_of(start), len(sample.data))
        m.submodules.queue = queue = SyncFIFO(width=len(trees.roots), depth=_QUEUE)
        m.submodules.tail = tail = self.tail
        wiring.connect(m, tail.o, wiring.flipped(self.o))
        m.d.comb += [tail.i.payload.data.eq(queue.r_data), tail.i.valid.eq(queue.r_rdy)]
        m.d.comb += [queue.r_en.eq(tail.i.ready), queue.w_data.eq(trees.roots), trees.bits.eq(sample.data)]

        taken, width = self.i.valid & self.i.ready, exact_log2(course.table.shape[1])
        desired = (
            Const(as_number(row), len(row)).bit_select(sample.label[low : low + width], 1)
            for row, low in zip(course.table, course.lows.tolist(), strict=True)
        )
        m.d.comb += trees.desired.eq(Cat(desired))
        m.d.sync += [queue.w_en.eq(taken), trees.step.eq(taken)]
        m.d.sync += trees.learn.eq(taken & sample.learn & (sample.label < course.labels))
        at_home = self._serve_state(m, trees)
        m.d.comb += self.i.ready.eq(at_home & (queue.level < _QUEUE - 1))
        return m

    def _serve_state(self, m: Module, trees: AdaptingTrees) -> Any:
        """Turn the ring of counters to each address. Return whether all are back in their own nodes."""
        state, size = self.state, self.capacity[0]
        position, away = Signal(range(size), reset_less=True), Signal(reset_less=True)
        written, data = Signal(), Signal.like(trees.chain_in)
        m.d.comb += [
            state.read_data.eq(trees.chain_out),
            trees.chain_in.eq(Mux(written, data, trees.chain_out)),
        ]
        m.d.sync += [trees.shift.eq(0), written.eq(0), state.ready.eq(0), data.eq(state.write_data)]
        with m.If(trees.shift):
            m.d.sync += [
                position.eq(Mux(position == size - 1, 0, position + 1)),
                away.eq(position != size - 1),
            ]
        with m.Elif(trees.step | state.ready):
            pass
        with m.Elif(~state.valid):
            m.d.sync += trees.shift.eq(away & self.i.valid)
        with m.Elif(trees.pending):
            m.d.sync += trees.step.eq(1)
        with m.Elif(state.address >= size):
            m.d.sync += state.ready.eq(1)
        with m.Else():
            found = state.address == position
            m.d.sync += [trees.shift.eq(1), state.ready.eq(found), written.eq(found & state.write)]
        return ~away & ~trees.shift & ~state.valid


def _capacity(model: Model) -> tuple[int, ...]:
    """Return the number of counters, and a mark of all that is fixed in the logic."""
    return trees_of(model).counters.size, int.from_bytes(untrained(model).digest[:4], "little")
