"""Everything that goes on a board: a core, its front end and the serial link."""

from dataclasses import replace
from typing import Any

from amaranth import Module, ResetInserter
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from alnhdl.errors import require
from alnhdl.gateware import protocol
from alnhdl.gateware.core import Core, CoreOptions
from alnhdl.gateware.cores import bare_core, core_class, with_front_end
from alnhdl.gateware.link import Link
from alnhdl.gateware.replay import Replay, rows_that_fit
from alnhdl.model import Model
from alnhdl.netlist.family import Family

# The block RAM that a stored training set gets by default: about a quarter of a small part's.
_REPLAY_BITS = {"ice40": 1 << 15, "gowin": 1 << 17}
_REPLAY_BITS_ELSEWHERE = 1 << 18
_CROWDED_ICE40 = 12  # block RAMs in a core; past this, the link's usual four may not fit beside it
_MOST_REPLAY_ROWS = 1 << 16  # so that the errors of 65,535 epochs fit their counter


def default_replay_rows(core: Core, family: Family) -> int:
    bits = _REPLAY_BITS.get(family.name, _REPLAY_BITS_ELSEWHERE)
    return min(rows_that_fit(core, bits), 1 << 12) if core.learns else 0


class BoardDesign(wiring.Component):
    """Serves `model` on `rx` and `tx`, at `divisor` clocks a bit.

    `core` is the core without its front end. An adaptive one can store and replay `replay_rows` rows.
    """

    def __init__(
        self, model: Model, options: CoreOptions, divisor: int, replay_rows: int | None = None
    ) -> None:
        require(divisor >= 1, "the clock is slower than the serial line")
        if replay_rows:
            require(core_class(model, options.arch).learns, "--replay-rows needs --arch adaptive")
            require(0 < replay_rows <= _MOST_REPLAY_ROWS, f"--replay-rows is at most {_MOST_REPLAY_ROWS:,}")
        self.divisor = divisor
        self.core = core = bare_core(model, replace(options, input_beat=1, scores=False), "bits")
        if replay_rows is None:
            replay_rows = default_replay_rows(core, options.family)
        replay = Replay(core, replay_rows) if replay_rows else None
        self.identity = protocol.Identity(
            core=type(core).__name__,
            arch=core.arch,
            inputs=protocol.inputs_hash(model.layout),
            output_width=model.output_width,
            reloadable=hasattr(core, "state"),
            capacity=tuple(map(int, core.capacity)),
            replay_rows=replay_rows,
        )
        origin = protocol.model_hash(model)
        greeting = protocol.greeting(origin, protocol.BLANK if options.blank else origin, self.identity)
        self._front = with_front_end(replay or core, beat=1, comparators=1)  # the line leaves time to spare
        crowded = options.family.name == "ice40" and getattr(core, "block_rams", 0) > _CROWDED_ICE40
        self.link = Link(self._front, replay, greeting, divisor, spare_block_ram=crowded)
        super().__init__({"rx": In(1, init=1), "tx": Out(1, init=1)})

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.link = self.link
        m.submodules.core = ResetInserter(self.link.reset)(self._front)
        m.d.comb += [self.link.rx.eq(self.rx), self.tx.eq(self.link.tx)]
        return m
