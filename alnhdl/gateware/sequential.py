"""The frame of every core that works from block RAM: encoder, signal store, its own scoring, head."""

import zlib
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from amaranth import Module, Signal
from amaranth.lib import wiring

from alnhdl.errors import require
from alnhdl.gateware.banked_encoder import BankedEncoder, EncoderPlan, encoder_scratch, feature_shapes
from alnhdl.gateware.banked_heads import HEADS, HeadPlan, SerialHead
from alnhdl.gateware.banked_signals import SignalStore
from alnhdl.gateware.banked_sizes import Room, Sizes
from alnhdl.gateware.banks import Bank, Memories, Ports, block_rams, block_shapes, to_image
from alnhdl.gateware.core import Core, CoreOptions, TooLarge
from alnhdl.model import ArgMax, Model
from alnhdl.netlist.family import Family

MEMORY_BITS = 1 << 24
LANES = (1, 2, 4, 8, 16, 32, 64)
_HEADROOMS = (1.02, 1.25, 1.5, 2)
# Blocks in each family's chips, less a few for the link. Headroom never asks for a larger chip.
_CHIP_BLOCKS = {
    "ice40": (14, 28),
    "gowin": (24, 42),
    "ecp5": (30, 52, 100, 190),
    "xc7": (38, 96),
    "generic": (38,),
}


class Plan:
    """A model arranged for a sequential core. Subclasses add their scorer's sizes and banks."""

    learns = False
    copies = 1  # of the signal store
    row_bits = 1  # signals that the store takes at once
    remedy = "train a smaller model"

    def __init__(self, model: Model, lanes: int, signals: np.ndarray, largest_sum: int = 0) -> None:
        """`signals` lists every signal that the core reads."""
        self.model, self.lanes = model, lanes
        self.encoder, self.head = EncoderPlan(model, signals), HeadPlan(model, largest_sum)
        self.slot_count = self.encoder.slot_count

    def sizes(self, room: Room) -> Sizes:
        signals = room.addresses(max(self.slot_count, 2 * self.row_bits))
        return self.encoder.sizes(room) | self.head.sizes(room) | {"stored signals": signals}

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        return self.encoder.banks(sizes) | self.head.banks(sizes)

    def scratch(self, sizes: Sizes) -> list[tuple[int, int]]:
        """Return the (width, depth) of each memory that is no part of the image."""
        store = self.row_bits, sizes["stored signals"] // self.row_bits
        return [store] * self.copies + encoder_scratch(self.model.layout, sizes)

    def cycles(self, sizes: Sizes) -> int:
        """From `start` to the last term, at most."""
        raise NotImplementedError

    def blocks(self, sizes: Sizes, family: Family) -> int:
        memories = [(bank.width, bank.depth) for bank in self.banks(sizes).values()] + self.scratch(sizes)
        self.require_room_for(sum(width * depth for width, depth in memories))
        return sum(block_rams(width, depth, family) for width, depth in memories)

    def require_room_for(self, bits: int) -> None:
        if bits > MEMORY_BITS:
            needed = f"the model needs {bits / 1e6:,.1f} Mbit of block RAM"
            raise TooLarge(f"{needed}, past the limit of {MEMORY_BITS / 1e6:.1f}; {self.remedy}")


def _roomiest(plan: Plan, family: Family) -> tuple[Sizes, int]:
    """Return the largest sizes that fit the smallest chip that holds the model, and their blocks."""
    least, *roomier = (plan.sizes(Room(headroom, block_shapes(family)[0][0])) for headroom in _HEADROOMS)
    needed = plan.blocks(least, family)
    share = 2 / 3 if plan.learns else 1  # a board that learns also stores rows to replay
    chip = next((share * blocks for blocks in _CHIP_BLOCKS[family.name] if needed <= blocks), 0)
    for sizes in reversed(roomier) if needed <= chip else ():
        if (blocks := plan.blocks(sizes, family)) <= chip:
            return sizes, blocks
    return least, needed


@dataclass(frozen=True)
class Parts:
    """What a core's scoring works with. It owns the store's `slots` and rows, and the head's inputs."""

    ports: Ports
    start: Signal  # pulses when the encoder's signals can be read
    store: SignalStore
    head: SerialHead
    label: Signal  # these two hold until the answer has been taken
    learn: Signal


class SequentialCore(Core):
    """Takes one sample at a time, a feature a word. All of the model but its layout is in the image."""

    takes = "features"
    plan_type: Any  # a Plan, made from (model, lanes)
    learned_columns: ClassVar[tuple[tuple[str, str], ...]] = ()  # (bank, column): all 0 in a blank core

    def __init__(self, model: Model, options: CoreOptions) -> None:
        self.family = family = options.family
        lanes = self.default_lanes(model, family) if options.lanes is None else options.lanes
        require(lanes in LANES, f"--lanes must be one of {', '.join(map(str, LANES))}")
        picks_one = isinstance(model.head, ArgMax)
        require(picks_one or not options.scores, "--scores needs a model that picks one class")
        self.plan = plan = self.plan_type(model, lanes)
        self.sizes, self.block_rams = _roomiest(plan, family)
        self.banks = plan.banks(self.sizes)
        for bank, column in self.learned_columns if options.blank else ():
            self.banks[bank] = self.banks[bank].without(column)
        self.capacity = (*self.sizes.values(), *self._marks(plan), lanes)
        features = feature_shapes(model.layout)
        self.cycles_per_sample = plan.encoder.cycles + plan.cycles(self.sizes) + plan.head.cycles(self.sizes)
        self.latency = self.cycles_per_sample - len(features)
        super().__init__(model, options, max(shape.width for shape in features), has_state=True)

    @classmethod
    def default_lanes(cls, model: Model, family: Family) -> int:
        return 1

    @classmethod
    def image(cls, model: Model, capacity: tuple[int, ...]) -> bytes:
        plan, sizes = cls.fit(model, capacity)
        return to_image(plan.banks(sizes))

    @classmethod
    def fit(cls, model: Model, capacity: tuple[int, ...]) -> tuple[Any, Sizes]:
        """Return the model's plan and the sizes that `capacity` stands for, or say why it does not fit."""
        advice = "; build the gateware for this model"
        other_kind = f"the core was built for another kind of model{advice}"
        require(cls.accepts(model) and capacity[-4:-3] == (cls._kind(model),), other_kind)
        *held, _, head, layout, lanes = capacity
        plan = cls.plan_type(model, lanes)
        needs, (_, own_head, own_layout) = plan.sizes(Room()), cls._marks(plan)
        require(len(held) == len(needs), other_kind)
        require(head == own_head, f"the core was built for another task{advice}")
        require(layout == own_layout, f"the core was built for another input layout{advice}")
        sizes = dict(zip(needs, held, strict=True))
        over = [name for name in needs if needs[name] > sizes[name]]
        short = [f"{needs[name]:,} {name} (the core holds {sizes[name]:,})" for name in over]
        require(not short, f"the model needs {', '.join(short)}{advice}")
        return plan, sizes

    @classmethod
    def _kind(cls, model: Model) -> int:
        return zlib.crc32(f"{cls.arch} {type(model.scorer).__name__}".encode())

    @classmethod
    def _marks(cls, plan: Plan) -> tuple[int, int, int]:
        """Return what a loaded model must share with the one that the core was built for."""
        layout = zlib.crc32(repr(feature_shapes(plan.model.layout)).encode())
        return cls._kind(plan.model), HEADS.index(plan.head.kind), layout

    def score(self, m: Module, parts: Parts) -> None:
        """Add the logic that gives the head its terms after `parts.start`."""
        raise NotImplementedError

    def elaborate(self, platform: Any) -> Module:
        m, plan, sizes, family = Module(), self.plan, self.sizes, self.family
        m.submodules.memories = memories = Memories(self.banks, family)
        m.submodules.encoder = encoder = BankedEncoder(self.model.layout, sizes, memories.ports, family)
        m.submodules.store = store = SignalStore(sizes["stored signals"], plan.copies, plan.row_bits, family)
        m.submodules.head = head = plan.head.kind(sizes, memories.ports, self.o.payload.shape())
        wiring.connect(m, wiring.flipped(self.state), memories.state)
        wiring.connect(m, head.o, wiring.flipped(self.o))

        answered, features = self.o.valid & self.o.ready, encoder.features
        m.d.comb += [features.payload.eq(self.i.payload.data), features.valid.eq(self.i.valid)]
        m.d.comb += [self.i.ready.eq(features.ready), encoder.enable.eq(memories.settled)]
        m.d.comb += [store.push.eq(encoder.emit), store.bit.eq(encoder.bit)]
        m.d.comb += [store.clear.eq(answered), encoder.resume.eq(answered)]

        label, learn = Signal(self.model.output_width), Signal()
        if self.learns:
            with m.If(self.i.valid & self.i.ready):
                m.d.sync += [label.eq(self.i.payload.label), learn.eq(self.i.payload.learn)]
        self.score(m, Parts(memories.ports, encoder.done, store, head, label, learn))
        return m
