"""The banked core: table nodes in block RAM, a row of `lanes` nodes at a time and a pin each cycle."""

from typing import cast

import numpy as np
from amaranth import Array, Cat, Module, Mux, Signal

from alnhdl.gateware.banked_signals import count_round, delayed
from alnhdl.gateware.banked_sizes import Room, Sizes, round_up
from alnhdl.gateware.banks import Bank, Column, settings_bank
from alnhdl.gateware.sequential import Parts, Plan, SequentialCore
from alnhdl.model import ZERO, Model, Tables, Votes
from alnhdl.netlist.family import Family

_COPY = 0b10  # the table of a node that repeats its first pin


def _signal_tables(model: Model) -> tuple[np.ndarray, np.ndarray]:
    """Return pins and a table that give each signal; those of the encoder are copies of themselves."""
    layers = cast(tuple[Tables, ...], model.layers)
    # With two pins or more, one empty row is enough time for a result to reach the store.
    width = max([2, *(layer.pins.shape[1] for layer in layers)])
    pins, tables = np.full((model.signals, width), ZERO), np.full(model.signals, _COPY, np.uint64)
    pins[:, 0] = np.arange(model.signals)
    for layer, first in zip(layers, model.firsts, strict=False):
        own, count = slice(first, first + len(layer)), layer.pins.shape[1]
        pins[own, :count], tables[own] = layer.pins, layer.entries & np.uint64((1 << (1 << count)) - 1)
    return pins, tables


def _hidden_levels(pins: np.ndarray, first_node: int, voters: np.ndarray) -> list[np.ndarray]:
    """Return the nodes that the voters read, directly or not. No level reads itself or a later one."""
    heights, sources = np.full(len(pins), -1), pins.tolist()
    heights[voters] = 0
    for node in range(len(pins) - 1, first_node - 1, -1):
        if heights[node] >= 0:
            heights[sources[node]] = np.maximum(heights[sources[node]], heights[node] + 1)
    heights[:first_node] = -1
    return [np.flatnonzero(heights == height) for height in range(heights.max(), 0, -1)]


class BankedPlan(Plan):
    """Rows of hidden nodes, whose results are stored; then a node for each vote, score after score."""

    def __init__(self, model: Model, lanes: int) -> None:
        votes = cast(Votes, model.scorer)
        self.copies = self.row_bits = lanes
        pins, tables = _signal_tables(model)

        def rows(items: np.ndarray, spare: int = 0) -> np.ndarray:
            count = max(-(-len(items) // lanes), 1) + spare
            return np.pad(items, (0, count * lanes - len(items))).reshape(count, lanes)

        levels = [rows(level, spare=1) for level in _hidden_levels(pins, model.firsts[0], votes.signals)]
        order = np.argsort(votes.targets, kind="stable")
        by_score = np.split(order, np.searchsorted(votes.targets[order], range(1, model.score_count)))
        voting = [rows(votes.signals[own]) for own in by_score]
        nodes = np.concatenate(levels + voting)
        super().__init__(model, lanes, pins[nodes])

        self.hidden_rows = sum(map(len, levels))
        hidden, slots = nodes[: self.hidden_rows].ravel(), self.encoder.slots.copy()
        first_slot = round_up(self.slot_count, lanes)
        slots[hidden[hidden != ZERO]] = first_slot + np.flatnonzero(hidden != ZERO)
        self.slot_count = first_slot + len(hidden)
        self.slots, self.tables = slots[pins[nodes]], tables[nodes]
        weights = np.concatenate([rows(votes.weights[own]) for own in by_score])
        self.weights = np.pad(weights, ((self.hidden_rows, 0), (0, 0)))
        self.ends = np.isin(np.arange(len(nodes)), self.hidden_rows - 1 + np.cumsum(list(map(len, voting))))

    def sizes(self, room: Room) -> Sizes:
        return super().sizes(room) | {
            "nodes and votes": room.depth(len(self.slots)) * self.lanes,
            "pins to a node": self.slots.shape[2],
            "bits in a vote's weight": max(room.bits(int(self.weights.max())), 3 * (room.headroom > 1)),
        }

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        lanes, rows, pins = self.lanes, sizes["nodes and votes"] // self.lanes, sizes["pins to a node"]
        by_pin = self.slots.transpose(0, 2, 1).reshape(len(self.slots), -1)
        columns = {
            "slots": Column(range(sizes["stored signals"]), by_pin, pins * lanes),
            "tables": Column(1 << pins, self.tables, lanes),
            "weights": Column(sizes["bits in a vote's weight"], self.weights, lanes),
            "ends_score": Column(1, self.ends),
        }
        settings = settings_bank(
            hidden_rows=(range(rows), self.hidden_rows),
            last_row=(range(rows), len(self.slots) - 1),
        )
        return super().banks(sizes) | {"settings": settings, "nodes": Bank(rows, columns)}

    def cycles(self, sizes: Sizes) -> int:
        return len(self.slots) * sizes["pins to a node"] + 4


class BankedCore(SequentialCore):
    """Runs table nodes under a vote. Each lane has a bank of nodes and its own copy of the signals."""

    arch = "banked"
    plan_type = BankedPlan

    @classmethod
    def accepts(cls, model: Model) -> bool:
        return isinstance(model.scorer, Votes) and all(isinstance(layer, Tables) for layer in model.layers)

    @classmethod
    def default_lanes(cls, model: Model, family: Family) -> int:
        if family.name == "ice40":  # each lane takes five blocks or more, of 16 to 32
            return 1
        return 4 if family.name == "gowin" or model.signals < 1000 else 8

    def score(self, m: Module, parts: Parts) -> None:
        nodes, settings, store = parts.ports["nodes"], parts.ports["settings"].data, parts.store
        lanes, pins, row = self.plan.lanes, self.sizes["pins to a node"], nodes.address
        running, pin = Signal(), Signal(range(pins))
        with m.If(parts.start):
            m.d.sync += running.eq(1)
        with m.If(running), m.If(count_round(m, pin, pins - 1)), m.If(count_round(m, row, settings.last_row)):
            m.d.sync += running.eq(0)

        # A cycle later the row has come, and each lane asks for one signal.
        by_pin = Array(nodes.data.slots.word_select(index, len(store.slots)) for index in range(pins))
        m.d.comb += store.slots.eq(by_pin[delayed(m, pin)])
        marks = Cat(1, row < settings.hidden_rows, row == settings.last_row)
        marks = delayed(m, Mux(pin == pins - 1, marks, 0))
        tables, weights, ends = Signal.like(nodes.data.tables), Signal.like(nodes.data.weights), Signal()
        with m.If(marks[0]):
            m.d.sync += [tables.eq(nodes.data.tables), weights.eq(nodes.data.weights)]
            m.d.sync += ends.eq(nodes.data.ends_score)

        # Two cycles after that, the last pin's signal has joined the others.
        read, (whole, hidden, final) = Signal(pins * lanes), delayed(m, marks, 2)
        m.d.sync += read.eq(Cat(read[lanes:], store.bits))
        results = (tables.word_select(at, 1 << pins).bit_select(read[at::lanes], 1) for at in range(lanes))
        m.d.comb += [store.row.eq(Cat(results)), store.push_row.eq(hidden)]

        weight_bits, votes, head = len(weights) // lanes, Signal.like(weights), parts.head
        with m.If(whole):
            m.d.sync += votes.eq(weights & Cat(result.replicate(weight_bits) for result in store.row))
        terms = [votes.word_select(lane, weight_bits) for lane in range(lanes)]
        while len(terms) > 1:
            terms = [left + right for left, right in zip(terms[::2], terms[1::2], strict=True)]
        m.d.sync += head.term.eq(terms[0])
        m.d.comb += Cat(head.valid, head.last, head.final).eq(delayed(m, Cat(whole, ends, final), 2))
