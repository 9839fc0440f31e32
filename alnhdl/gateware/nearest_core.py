"""VG-RAM in block RAM: each neuron's stored patterns are searched in turn, `lanes` of them a cycle."""

from typing import Any, NamedTuple

import numpy as np
from amaranth import Array, Cat, Const, Module, Mux, Signal
from amaranth.utils import exact_log2

from alnhdl.gateware.banked_signals import Gather, count_round, delayed, wiring_bank
from alnhdl.gateware.banked_sizes import Room, Sizes
from alnhdl.gateware.banks import Bank, Column, from_image, new_memory, settings_bank
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.nearest_core_search import NearestSearch
from alnhdl.gateware.sequential import Parts, Plan, SequentialCore
from alnhdl.model import Labels, Level, Model, Nearest, replace
from alnhdl.netlist.family import Family

_WIDEST_WORD = 256
_FEWEST_TO_LEARN = 128  # patterns that a learning core has room for, before its headroom


class Geometry(NamedTuple):
    """A neuron's patterns are `rows` of `parts` words, each word `span` synapses of every lane."""

    rows: int
    parts: int
    span: int

    @property
    def synapses(self) -> int:
        return self.parts * self.span


class NearestPlan(Plan):
    learns = False
    remedy = "train it with fewer neurons, synapses or rows"

    def __init__(self, model: Model, lanes: int) -> None:
        self.memory: Any = model.scorer
        self.neurons, self.stored, _ = self.memory.patterns.shape
        self.largest = int(self.memory.values.max(initial=1))
        if self.learns and isinstance(model.head, Level):
            self.largest = max(self.largest, (1 << model.output_width) - 1)
        super().__init__(model, lanes, self.memory.pins, self.neurons * self.largest)
        self.require_room_for(self.memory.pins.size * self.stored)
        self.copies = min(lanes, 4)

    def sizes(self, room: Room) -> Sizes:
        stored = max(self.stored, _FEWEST_TO_LEARN if self.learns and room.headroom > 1 else 1)
        own = {"neurons": self.neurons, "synapses to a neuron": self.memory.pins.shape[1]}
        own["bits in a stored value"] = (
            self.largest.bit_length() if self.largest == 1 else room.bits(self.largest)
        )
        # A learning core's first size is what the software rule takes for its capacity.
        return (
            {"stored patterns": -(-room.count(stored) // self.lanes) * self.lanes} | super().sizes(room) | own
        )

    def geometry(self, sizes: Sizes) -> Geometry:
        synapses = sizes["synapses to a neuron"]
        parts = -(-synapses // _WIDEST_WORD)
        span = -(-synapses // (parts * self.copies)) * self.copies
        return Geometry(sizes["stored patterns"] // self.lanes, parts, span)

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        shape, most, scores = self.geometry(sizes), sizes["stored patterns"], sizes["scores"]
        bits = np.zeros((self.neurons, most, shape.synapses), np.uint8)
        bits[:, : self.stored] = np.unpackbits(
            self.memory.patterns.view(np.uint8), 2, shape.synapses, "little"
        )
        words = (
            bits.reshape(-1, self.lanes, shape.synapses)
            .transpose(0, 2, 1)
            .reshape(-1, shape.span * self.lanes)
        )
        slots, beats = self.encoder.slots[self.memory.pins], shape.synapses // self.copies
        return super().banks(sizes) | {
            "settings": settings_bank(
                last_neuron=(range(sizes["neurons"] + 1), self.neurons - 1),
                last_score=(range(scores + 1), self.model.score_count - 1),
            ),
            "fill": settings_bank(stored=(range(most + 1), self.stored)),
            "wiring": wiring_bank(slots, sizes["neurons"], beats, self.copies, sizes["stored signals"]),
            "patterns": Bank(
                sizes["neurons"] * shape.rows * shape.parts, {"bits": Column(1, words, words.shape[1])}
            ),
            "values": Bank(
                most, {"row": Column(sizes["bits in a stored value"], self.memory.values, scores)}
            ),
        }

    def scratch(self, sizes: Sizes) -> list[tuple[int, int]]:
        return [*super().scratch(sizes), (sizes["stored patterns"].bit_length(), sizes["neurons"])]

    def cycles(self, sizes: Sizes) -> int:
        shape = self.geometry(sizes)
        rows = shape.rows if self.learns else max(-(-self.stored // self.lanes), 1)
        search = (rows + 2 * self.learns) * shape.parts + NearestSearch.latency(shape.span, self.lanes)
        neuron = shape.synapses // self.copies + Gather.LATENCY + search + 3
        return self.neurons * (neuron + self.model.score_count) + 3


class NearestCore(SequentialCore):
    """Finds each neuron's nearest pattern, then adds the winners' values, score after score."""

    arch = "banked"
    plan_type = NearestPlan

    @classmethod
    def accepts(cls, model: Model) -> bool:
        return isinstance(model.scorer, Nearest) and not model.layers

    @classmethod
    def default_lanes(cls, model: Model, family: Family) -> int:
        memory: Any = model.scorer
        word = _WIDEST_WORD // 8 if family.name == "ice40" else _WIDEST_WORD
        return min(1 << max((word // memory.pins.shape[1]).bit_length() - 1, 0), 8)

    def score(self, m: Module, parts: Parts) -> None:
        plan, sizes, ports = self.plan, self.sizes, parts.ports
        shape, stored, last_neuron = (
            plan.geometry(sizes),
            ports["fill"].data.stored,
            ports["settings"].data.last_neuron,
        )
        m.submodules.gather = gather = Gather(ports["wiring"], parts.store, shape.synapses // plan.copies)
        m.submodules.search = search = NearestSearch(
            shape.span, shape.parts, plan.lanes, sizes["stored patterns"]
        )
        m.submodules.winners = winners = new_memory(len(search.winner), sizes["neurons"], self.options.family)
        writer, patterns = winners.write_port(), ports["patterns"]
        neuron, part = Signal.like(last_neuron), Signal(range(shape.parts))
        base, row = Signal.like(patterns.address), Signal(range(shape.rows + 1))
        rows_used, last_row = (stored + plan.lanes - 1) // plan.lanes, Signal.like(row)
        wait = Signal(range(NearestSearch.latency(shape.span, plan.lanes) + 1))
        appends, searched = parts.learn & (stored != sizes["stored patterns"]), Signal()

        m.d.comb += [
            gather.rewind.eq(parts.start),
            search.clear.eq(gather.done),
            search.query.eq(gather.tuple),
        ]
        m.d.comb += [search.stored.eq(stored), search.word.eq(patterns.data.bits)]
        m.d.comb += [writer.addr.eq(neuron), writer.data.eq(search.winner)]
        m.d.comb += patterns.address.eq(base + row * shape.parts + part)
        m.d.sync += [search.part.eq(part), last_row.eq(Mux(stored == 0, 0, rows_used - 1))]
        with m.FSM() as fsm:
            with m.State("idle"), m.If(parts.start):
                m.d.sync += base.eq(0)
                m.next = "ask"
            with m.State("ask"):
                m.next = "gather"
            with m.State("gather"), m.If(gather.done):
                m.d.sync += row.eq(0)
                m.next = "search"
            with m.State("search"), m.If(count_round(m, part, shape.parts - 1)):
                with m.If(count_round(m, row, last_row)):
                    m.next = "drain"
            with (
                m.State("drain"),
                m.If(count_round(m, wait, NearestSearch.latency(shape.span, plan.lanes) - 1)),
            ):
                m.d.sync += row.eq(stored // plan.lanes)
                m.next = "note"
                with m.If(appends):
                    m.next = "fetch"
            with m.State("fetch"):
                m.next = "append"
            with m.State("append"):
                m.next = "fetch"
                with m.If(count_round(m, part, shape.parts - 1)):
                    m.next = "note"
            with m.State("note"):
                m.d.sync += base.eq(base + shape.rows * shape.parts)
                m.next = "ask"
                with m.If(count_round(m, neuron, last_neuron)):
                    m.d.comb += searched.eq(1)
                    m.next = "idle"
        m.d.comb += [gather.start.eq(fsm.ongoing("ask")), writer.en.eq(fsm.ongoing("note"))]
        m.d.sync += search.valid.eq(fsm.ongoing("search"))
        voted = self._vote(m, parts, searched, winners.read_port())
        self._append(m, parts, search.spread, fsm.ongoing("append"), voted & appends)

    def _vote(self, m: Module, parts: Parts, start: Signal, winners: Any) -> Any:
        """Give the head each winner's value for each score. Return a pulse after the last one is read."""
        settings, values, head = parts.ports["settings"].data, parts.ports["values"], parts.head
        voting, neuron, score = Signal(), Signal.like(settings.last_neuron), Signal.like(settings.last_score)
        with m.If(start):
            m.d.sync += voting.eq(1)
        with m.If(voting), m.If(count_round(m, neuron, settings.last_neuron)):
            m.d.sync += voting.eq(~count_round(m, score, settings.last_score))
        marks = delayed(m, Cat(voting, neuron == settings.last_neuron, score == settings.last_score), 3)
        m.d.comb += [winners.addr.eq(neuron), values.address.eq(winners.data)]
        m.d.comb += Cat(head.valid, head.last, head.final).eq(marks)
        bits, row = self.sizes["bits in a stored value"], values.data.row
        column = Array(row.word_select(at, bits) for at in range(len(row) // bits))[delayed(m, score, 2)]
        m.d.sync += head.term.eq(Mux(parts.ports["fill"].data.stored == 0, 0, column))
        return marks.all()

    def _append(self, m: Module, parts: Parts, spread: Signal, pattern_due: Any, value_due: Any) -> None:
        """Only a learning core appends."""


class LearningNearestPlan(NearestPlan):
    learns = True


class LearningNearestCore(NearestCore):
    """Appends each taught sample to every neuron, with its label's values, until it is `full`."""

    arch = "adaptive"
    learns = True
    plan_type = LearningNearestPlan
    learned_columns = (("fill", "stored"), ("patterns", "bits"), ("values", "row"))

    def __init__(self, model: Model, options: CoreOptions) -> None:
        super().__init__(model, options)
        self.full = Signal()

    @classmethod
    def restore(cls, model: Model, capacity: tuple[int, ...], image: bytes) -> Model:
        plan, sizes = cls.fit(model, capacity)
        state, shape = from_image(plan.banks(sizes), image), plan.geometry(sizes)
        stored, synapses = int(state["fill"]["stored"][0, 0]), plan.memory.pins.shape[1]
        words = state["patterns"]["bits"].reshape(-1, shape.rows, shape.synapses, plan.lanes)[: plan.neurons]
        bits = words.swapaxes(2, 3).reshape(plan.neurons, -1, shape.synapses)[:, :stored, :synapses]
        octets = np.packbits(np.pad(bits, ((0, 0), (0, 0), (0, -synapses % 64))), 2, "little")
        values = state["values"]["row"][:stored, : model.score_count]
        return replace(
            model,
            scorer=replace(plan.memory, patterns=np.ascontiguousarray(octets).view(np.uint64), values=values),
        )

    def value_row(self, label: Signal) -> list[Any]:
        """What is stored for a label: its bits, its level, or a 1 for its class."""
        if isinstance(self.model.head, Labels):
            return list(label)
        return (
            [label]
            if isinstance(self.model.head, Level)
            else [label == at for at in range(self.sizes["scores"])]
        )

    def _append(self, m: Module, parts: Parts, spread: Signal, pattern_due: Any, value_due: Any) -> None:
        fill, patterns, values = (parts.ports[name] for name in ("fill", "patterns", "values"))
        stored, lanes, bits = fill.data.stored, self.plan.lanes, self.sizes["bits in a stored value"]
        own_lane = (Const(1) << stored[: exact_log2(lanes)])[:lanes].replicate(len(spread) // lanes)
        old = Mux(pattern_due, patterns.data.bits, 0)
        m.d.comb += [
            patterns.write.eq(pattern_due),
            patterns.write_data.eq(old & ~own_lane | spread & own_lane),
        ]
        m.d.comb += [
            fill.write.eq(value_due),
            fill.write_data.stored.eq(stored + 1),
            values.write.eq(value_due),
        ]
        m.d.comb += values.write_data.eq(
            Cat((value | Const(0, bits))[:bits] for value in self.value_row(parts.label))
        )
        with m.If(value_due):
            m.d.comb += values.address.eq(stored)
        m.d.comb += self.full.eq(stored == self.sizes["stored patterns"])
