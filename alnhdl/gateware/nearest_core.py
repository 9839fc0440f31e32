"""VG-RAM in block RAM: each neuron's stored patterns are searched in turn, `lanes` of them a cycle."""

from typing import Any

from amaranth import Array, Cat, Const, Module, Mux, Signal
from amaranth.utils import exact_log2

from alnhdl.gateware.banked_signals import Gather, count_round, delayed
from alnhdl.gateware.banks import new_memory
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.nearest_core_plan import LearningNearestPlan, NearestPlan
from alnhdl.gateware.nearest_core_search import NearestSearch
from alnhdl.gateware.sequential import Parts, SequentialCore
from alnhdl.model import Labels, Model, Nearest, replace
from alnhdl.model.heads import Quantity
from alnhdl.model.nearest import SPAN
from alnhdl.netlist.family import Family


class NearestCore(SequentialCore):
    """Finds each neuron's nearest pattern, then adds the winners' values, score after score."""

    arch = "banked"
    plan_type = NearestPlan

    @classmethod
    def accepts(cls, model: Model) -> bool:
        return isinstance(model.scorer, Nearest) and not model.layers

    @classmethod
    def default_lanes(cls, model: Model, family: Family) -> int:
        return 1 if family.name == "ice40" else 8

    def score(self, m: Module, parts: Parts) -> None:
        plan, ports, most = self.plan, parts.ports, self.sizes["stored patterns"]
        settings, stored = ports["settings"].data, ports["fill"].data.stored
        synapses = self.sizes["synapses to a neuron"]
        m.submodules.gather = gather = Gather(ports["wiring"], parts.store, synapses)
        m.submodules.search = search = NearestSearch(synapses, plan.lanes, most)
        last_part = settings.last_beat[exact_log2(SPAN // plan.copies) :]
        m.d.comb += [gather.last_beat.eq(settings.last_beat), search.last_part.eq(last_part)]
        m.d.comb += [gather.rewind.eq(parts.start), search.clear.eq(gather.done)]
        m.d.comb += [search.query.eq(gather.collect(m)), search.stored.eq(stored)]
        m.d.comb += search.word.eq(ports["patterns"].data.bits)

        appends, neuron = parts.learn & (stored != most), Signal.like(settings.last_neuron)
        fsm = self._visit_neurons(m, parts, gather, search, neuron, appends)
        m.submodules.winners = winners = new_memory(len(search.winner), self.sizes["neurons"], self.family)
        writer = winners.write_port()
        m.d.comb += [writer.addr.eq(neuron), writer.data.eq(search.winner), writer.en.eq(fsm.ongoing("note"))]
        voted = self._vote(m, parts, fsm.ongoing("found"), winners.read_port())
        self._append(m, parts, search.spread, fsm.ongoing("append"), voted & appends)

    def _visit_neurons(
        self, m: Module, parts: Parts, gather: Gather, search: NearestSearch, neuron: Signal, appends: Any
    ) -> Any:
        """Address each neuron's stored words, then those that take a new pattern. Return the FSM."""
        settings, address = parts.ports["settings"].data, parts.ports["patterns"].address
        rows, part = self.plan.rows(self.sizes), Signal.like(search.part)
        base, offset, row = Signal.like(address), Signal.like(address), Signal(range(rows + 1))
        latency, split = NearestSearch.latency(search.lanes), exact_log2(search.lanes)
        wait, last_row = Signal(range(latency)), delayed(m, Mux(search.stored, search.stored - 1, 0)[split:])

        def next_part() -> Any:
            m.d.sync += offset.eq(Mux(part == search.last_part, 0, offset + rows))
            return count_round(m, part, search.last_part)

        with m.FSM() as fsm:
            with m.State("idle"), m.If(parts.start):
                m.d.sync += base.eq(0)
                m.next = "ask"
            with m.State("ask"):
                m.d.sync += row.eq(0)
                m.next = "gather"
            with m.State("gather"), m.If(gather.done):
                m.next = "search"
            with m.State("search"), m.If(next_part()), m.If(count_round(m, row, last_row)):
                m.next = "drain"
            with m.State("drain"), m.If(count_round(m, wait, latency - 1)):
                m.d.sync += row.eq(search.stored[split:])
                m.next = "note"
                with m.If(appends):
                    m.next = "fetch"
            with m.State("fetch"):
                m.next = "append"
            with m.State("append"):
                m.next = "fetch"
                with m.If(next_part()):
                    m.next = "note"
            with m.State("note"):
                m.d.sync += base.eq(base + settings.neuron_words)
                m.next = "ask"
                with m.If(count_round(m, neuron, settings.last_neuron)):
                    m.next = "found"
            with m.State("found"):
                m.next = "idle"
        m.d.comb += [address.eq(base + offset + row), gather.start.eq(fsm.ongoing("ask"))]
        m.d.sync += [search.part.eq(part), search.valid.eq(fsm.ongoing("search"))]
        return fsm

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
        column = Array(values.items("row"))[delayed(m, score, 2)]
        m.d.sync += head.term.eq(Mux(parts.ports["fill"].data.stored, column, 0))
        return marks.all()

    def _append(self, m: Module, parts: Parts, spread: Signal, pattern_due: Any, value_due: Any) -> None:
        """Only a learning core appends."""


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
        return replace(model, scorer=plan.learned(sizes, image))

    def value_row(self, label: Signal) -> list[Any]:
        """What is stored for a label: its bits, its level, or a 1 for its class."""
        if isinstance(self.model.head, Labels):
            return list(label)
        if isinstance(self.model.head, Quantity):  # under a ratio, the second score counts
            return [label, Const(1)][: self.sizes["scores"]]
        return [label == score for score in range(self.sizes["scores"])]

    def _append(self, m: Module, parts: Parts, spread: Signal, pattern_due: Any, value_due: Any) -> None:
        fill, patterns, values = (parts.ports[name] for name in ("fill", "patterns", "values"))
        stored, lanes, bits = fill.data.stored, self.plan.lanes, self.sizes["bits in a stored value"]
        lane = Signal(lanes)
        m.d.comb += lane.eq(1 << stored[: exact_log2(lanes)])
        own, old = lane.replicate(len(spread) // lanes), Mux(pattern_due, patterns.data.bits, 0)
        m.d.comb += [patterns.write.eq(pattern_due), patterns.write_data.eq(old & ~own | spread & own)]

        # The count grows last, so a reset in mid-sample leaves no half of a pattern.
        row = Cat(Cat(value, Const(0, bits))[:bits] for value in self.value_row(parts.label))
        m.d.comb += [values.write.eq(value_due), values.write_data.eq(row)]
        m.d.comb += [fill.write.eq(value_due), fill.write_data.eq(stored + 1)]
        with m.If(value_due):
            m.d.comb += values.address.eq(stored)
        m.d.comb += self.full.eq(stored == self.sizes["stored patterns"])
