"""Classic WiSARD in block RAM: each node's tuple is gathered `lanes` pins a cycle, then looked up."""

from typing import cast

from amaranth import Cat, Module, Mux, Signal

from alnhdl import limits
from alnhdl.gateware.banked_signals import Gather, count_round, delayed, wiring_bank
from alnhdl.gateware.banked_sizes import Room, Sizes, round_up
from alnhdl.gateware.banks import Bank, from_image, settings_bank
from alnhdl.gateware.ram_core_lookup import HashedTables, SparseTables
from alnhdl.gateware.sequential import Parts, Plan, SequentialCore
from alnhdl.model import ArgMax, HashedRams, Model, SparseRams, replace
from alnhdl.netlist.family import Family


class RamPlan(Plan):
    def __init__(self, model: Model, lanes: int) -> None:
        self.rams = cast(HashedRams | SparseRams, model.scorer)
        super().__init__(model, lanes, self.rams.pins)
        self.copies, self.nodes = lanes, self.rams.pins[..., 0].size
        self.pins = round_up(self.rams.pins.shape[2], lanes)
        self.beats = self.pins // lanes
        self.tables: HashedTables | SparseTables
        if isinstance(self.rams, HashedRams):
            self.tables = HashedTables(self.rams, lanes, self.learns)
            self.remedy = "train it with fewer nodes or fewer entries"
        else:
            self.tables = SparseTables(self.rams)
            self.remedy = "train it with Bloom filters in place of exact tables (--set exact=false)"

    def sizes(self, room: Room) -> Sizes:
        hashed = isinstance(self.tables, HashedTables)  # a key takes memory for every pin that it might have
        own = {
            "RAM nodes": room.side(self.nodes, 2 * self.nodes),
            "pins to a node": room.side(self.pins, limits.TUPLE_SIZE) if hashed else self.pins,
            "pins in all": room.depth(self.nodes * self.beats) * self.lanes,
        }
        return super().sizes(room) | own | self.tables.sizes(room)

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        rams, nodes, entry_bits = self.rams, range(sizes["RAM nodes"]), sizes["bits in an entry"]
        beats = sizes["pins to a node"] // self.lanes
        rule = {"threshold": (entry_bits, rams.threshold or 0), "ceiling": (entry_bits, rams.ceiling)}
        settings = settings_bank(
            last_node=(nodes, self.nodes - 1),
            last_member=(nodes, rams.pins.shape[1] - 1),
            last_beat=(range(beats + 1), self.beats - 1),
            last_tick=(range(beats + self.tables.timing(sizes).period), self.period(sizes) - 1),
            **(rule if self.learns else {}),
        )
        slots = self.encoder.slots[rams.pins].reshape(self.nodes, -1)
        wiring = wiring_bank(slots, self.pins, sizes["pins in all"], self.lanes, sizes["stored signals"])
        return super().banks(sizes) | {"settings": settings, "wiring": wiring} | self.tables.banks(sizes)

    def period(self, sizes: Sizes) -> int:
        """Cycles from one node to the next. Gathering a tuple overlaps looking up the one before."""
        return max(self.beats, self.tables.timing(sizes).period)

    def cycles(self, sizes: Sizes) -> int:
        last_node = self.beats + Gather.LATENCY + self.tables.timing(sizes).latency
        return (self.nodes - 1) * self.period(sizes) + last_node + 1


class RamCore(SequentialCore):
    """Runs discriminators of Bloom filters, dense RAMs or exact sparse tables."""

    arch = "banked"
    plan_type = RamPlan

    @classmethod
    def accepts(cls, model: Model) -> bool:
        return isinstance(model.scorer, HashedRams | SparseRams) and not model.layers

    @classmethod
    def default_lanes(cls, model: Model, family: Family) -> int:
        return 1 if family.name == "ice40" else 4

    def score(self, m: Module, parts: Parts) -> None:
        plan, sizes, settings, head = self.plan, self.sizes, parts.ports["settings"].data, parts.head
        m.submodules.gather = gather = Gather(parts.ports["wiring"], parts.store, sizes["pins to a node"])
        running, tick = Signal(), Signal.like(settings.last_tick)
        asked, node, member = (Signal.like(settings.last_node) for _ in range(3))
        with m.If(parts.start):
            m.d.sync += running.eq(1)
        with m.If(running), m.If(count_round(m, tick, settings.last_tick)):
            m.d.sync += running.eq(~count_round(m, asked, settings.last_node))
        m.d.comb += [gather.rewind.eq(parts.start), gather.start.eq(running & (tick == 0))]
        m.d.comb += gather.last_beat.eq(settings.last_beat)

        discriminator, marks = Signal.like(parts.label), Signal(3)
        with m.If(gather.done):
            last = count_round(m, member, settings.last_member)
            final = count_round(m, node, settings.last_node)
            m.d.sync += discriminator.eq(Mux(final, 0, discriminator + last))
            m.d.comb += marks.eq(Cat(1, last, final))
        teach = parts.learn & (parts.label == discriminator)
        entry = plan.tables.look_up(m, sizes, parts.ports, gather, node, teach)
        m.d.sync += head.term.eq(entry >= settings.threshold if self.learns else entry)
        marks = delayed(m, marks, plan.tables.timing(sizes).latency + 1)
        m.d.comb += Cat(head.valid, head.last, head.final).eq(marks)


class LearningRamPlan(RamPlan):
    learns = True


class LearningRamCore(RamCore):
    """Keeps the counts. A taught sample adds 1 to each entry that it addresses in its label's discriminator.

    The bleaching threshold is part of the image, and the image of a blank model clears the core.
    """

    arch = "adaptive"
    learns = True
    plan_type = LearningRamPlan
    learned_columns = (("filters", "entries"),)

    @classmethod
    def accepts(cls, model: Model) -> bool:
        bleaches = isinstance(model.scorer, HashedRams) and model.scorer.threshold is not None
        return bleaches and isinstance(model.head, ArgMax) and not model.layers

    @classmethod
    def restore(cls, model: Model, capacity: tuple[int, ...], image: bytes) -> Model:
        plan, sizes = cls.fit(model, capacity)
        state, old = from_image(plan.banks(sizes), image), plan.rams.counts
        counts = state["filters"]["entries"].ravel()[: old.size].reshape(old.shape)
        rule = {name: int(state["settings"][name][0, 0]) for name in ("threshold", "ceiling")}
        return replace(model, scorer=replace(plan.rams, counts=counts, **rule))
