"""The clocked half of the bench. It feeds a core and gathers its answers, so Python runs once a batch."""

from collections.abc import Callable
from typing import Any

from amaranth import Cat, Instance, Module, Mux, ResetInserter, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from alnhdl.gateware.core import Core
from alnhdl.sim.bench import Mode, Sizes

_BATCH_BITS = 2048  # Verilator's VPI moves no more than this in one read
_LFSR_TAPS = 0x80200003


class Harness(wiring.Component):
    """Offers the first `count` of `words`, and shifts each answer into `answers`, the newest lowest.

    It raises `call` for a cycle when it has `taken` the whole batch, has `got` the answers `wanted`, or is
    `stuck` because nothing moved for `patience` cycles. The bench then sets the next batch before the
    clock rises again, so the core sees no pause. The input idles, and the output stalls, on `idle` and
    `stall` cycles in 16. `unsteady` stays high once a stalled answer has changed or been withdrawn.
    """

    def __init__(self, core: Core, stand_in: Callable[[Signal], Instance] | None = None) -> None:
        """`stand_in`, given the reset, returns an instance that drives the core's signals in its place."""
        self._core, self._stand_in = core, stand_in
        word = -(-len(Value.cast(core.i.payload)) // 8) * 8
        answer = max(len(Value.cast(core.o.payload)), 8)
        self.sizes = Sizes(word, max(_BATCH_BITS // word, 1), answer, max(_BATCH_BITS // answer, 1))
        inputs = {"words": word * self.sizes.words, "count": 16, "wanted": 16, "patience": 32}
        inputs |= {"idle": 5, "stall": 5, "mode": 2, "reset": 1, "restart": 1}
        outputs = {"answers": answer * self.sizes.answers, "taken": 16, "got": 16}
        outputs |= {"call": 1, "stuck": 1, "unsteady": 1, "accepted_at": 48, "first_at": 48, "last_at": 48}
        super().__init__(
            {name: In(width) for name, width in inputs.items()}
            | {name: Out(width) for name, width in outputs.items()}
        )

    def elaborate(self, _platform: Any) -> Module:
        m = Module()
        stand_in = self._stand_in
        m.submodules.core = stand_in(self.reset) if stand_in else ResetInserter(self.reset)(self._core)
        dice = Signal(32, init=0x2545F491)
        m.d.sync += dice.eq((dice >> 1) ^ Mux(dice[0], _LFSR_TAPS, 0))
        word, offered = Signal(self.sizes.word_bits), Signal()
        accepted, answer, answered = self._connect(m, word, offered, dice[16:20] >= self.stall)

        taken, got = Mux(self.call, 0, self.taken), Mux(self.call, 0, self.got)
        takes = Signal()
        m.d.comb += takes.eq((~offered | accepted) & (taken < self.count) & (dice[:4] >= self.idle))
        with m.If(takes):
            batch = self.words.word_select(taken, len(word)) if self.sizes.words > 1 else self.words
            m.d.sync += [word.eq(batch), offered.eq(1)]
        with m.Elif(accepted | self.reset):
            m.d.sync += offered.eq(0)
        with m.If(answered):
            m.d.sync += self.answers.eq(Cat(answer, self.answers))

        quiet = Signal(32)
        stuck = ~self.call & (quiet >= self.patience)
        drained, full = takes & (taken + 1 == self.count), answered & (got + 1 == self.wanted)
        m.d.sync += [
            quiet.eq(quiet + 1),
            self.taken.eq(taken + takes),
            self.got.eq(got + answered),
            self.stuck.eq(stuck),
            self.call.eq(stuck),
        ]
        # Under `If`, an unknown value from the core counts as false and does not spread to the bench.
        with m.If(drained | full):
            m.d.sync += self.call.eq(1)
        with m.If(accepted | answered | self.call):
            m.d.sync += quiet.eq(0)
        self._keep_time(m, accepted, answered)
        return m

    def _connect(self, m: Module, word: Signal, offered: Signal, listening: Value) -> tuple[Signal, ...]:
        """Route words to the samples' stream or, a byte each, to the state port."""
        core, streaming = self._core, self.mode == Mode.SAMPLES
        accepted, answer, answered = Signal(), Signal(self.sizes.answer_bits), Signal()
        m.d.comb += [
            core.i.payload.eq(word),
            core.i.valid.eq(offered & streaming),
            core.o.ready.eq(listening),
            answer.eq(core.o.payload),
        ]
        with m.If(core.i.valid & core.i.ready):
            m.d.comb += accepted.eq(1)
        with m.If(core.o.valid & core.o.ready & ~self.reset):
            m.d.comb += answered.eq(1)
        if state := getattr(core, "state", None):
            m.d.comb += [
                state.valid.eq(offered & ~streaming),
                state.write.eq(self.mode == Mode.WRITE_STATE),
                state.write_data.eq(word),
            ]
            with m.If(state.valid & state.ready):
                m.d.comb += [accepted.eq(1), answered.eq(1), answer.eq(Mux(state.write, 0, state.read_data))]
                m.d.sync += state.address.eq(state.address + 1)
            with m.If(self.restart):
                m.d.sync += state.address.eq(0)

        waiting, held = Signal(), Signal.like(answer)
        m.d.sync += [waiting.eq(core.o.valid & ~core.o.ready & ~self.reset), held.eq(answer)]
        with m.If(waiting & ~self.reset & (~core.o.valid | (held != answer))):
            m.d.sync += self.unsteady.eq(1)
        return accepted, answer, answered

    def _keep_time(self, m: Module, accepted: Signal, answered: Signal) -> None:
        """Note the cycle of the last word, and of the first and last answers since `restart`."""
        cycle, begun = Signal(48), Signal()
        m.d.sync += cycle.eq(cycle + 1)
        with m.If(accepted):
            m.d.sync += self.accepted_at.eq(cycle)
        with m.If(answered):
            m.d.sync += [self.last_at.eq(cycle), begun.eq(1)]
            with m.If(~begun):
                m.d.sync += self.first_at.eq(cycle)
        with m.If(self.restart):
            m.d.sync += begun.eq(0)
