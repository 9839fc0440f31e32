"""A VG-RAM arranged for block RAM, and read back from it."""

from typing import NamedTuple, cast

import numpy as np

from alnhdl.gateware.banked_signals import Gather, wiring_bank
from alnhdl.gateware.banked_sizes import Room, Sizes, round_up
from alnhdl.gateware.banks import Bank, Column, from_image, settings_bank
from alnhdl.gateware.nearest_core_search import NearestSearch
from alnhdl.gateware.sequential import Plan
from alnhdl.model import Model, Nearest, replace
from alnhdl.model.heads import Quantity

WIDEST_WORD = 256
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
    remedy = "train it with fewer neurons, synapses or rows"

    def __init__(self, model: Model, lanes: int) -> None:
        self.memory = cast(Nearest, model.scorer)
        (self.neurons, self.synapses), self.stored = self.memory.pins.shape, len(self.memory.values)
        self.largest = int(self.memory.values.max(initial=1))
        if self.learns and isinstance(model.head, Quantity):
            self.largest = max(self.largest, (1 << model.output_width) - 1)
        self.require_room_for(self.memory.pins.size * self.stored)
        super().__init__(model, lanes, self.memory.pins, self.neurons * self.largest)
        self.copies = min(lanes, 4)

    def sizes(self, room: Room) -> Sizes:
        stored = room.count(max(self.stored, 1))
        if self.learns and room.headroom > 1:
            stored = max(stored, self.stored * 5 // 4, room.count(_FEWEST_TO_LEARN))
        return {
            "stored patterns": round_up(stored, self.lanes),  # first: the software rule reads capacity[0]
            **super().sizes(room),
            "neurons": self.neurons,
            "synapses to a neuron": self.synapses,
            "bits in a stored value": 1 if self.largest == 1 else room.bits(self.largest),
        }

    def geometry(self, sizes: Sizes) -> Geometry:
        synapses = sizes["synapses to a neuron"]
        parts = -(-synapses // WIDEST_WORD)
        span = round_up(synapses, parts * self.copies) // parts
        return Geometry(sizes["stored patterns"] // self.lanes, parts, span)

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        shape, most = self.geometry(sizes), sizes["stored patterns"]
        neurons, scores, word = sizes["neurons"], sizes["scores"], shape.span * self.lanes
        bits = np.zeros((self.neurons, most, shape.synapses), np.uint8)
        if self.stored:
            octets = self.memory.patterns.view(np.uint8)
            bits[:, : self.stored] = np.unpackbits(octets, 2, shape.synapses, "little")
        words = bits.reshape(-1, self.lanes, shape.synapses).swapaxes(1, 2).reshape(-1, word)
        values = Column(sizes["bits in a stored value"], self.memory.values, scores)
        slots, beats = self.encoder.slots[self.memory.pins], shape.synapses // self.copies
        return super().banks(sizes) | {
            "settings": settings_bank(
                last_neuron=(range(neurons + 1), self.neurons - 1),
                last_score=(range(scores + 1), self.model.score_count - 1),
            ),
            "fill": settings_bank(stored=(range(most + 1), self.stored)),
            "wiring": wiring_bank(slots, neurons, beats, self.copies, sizes["stored signals"]),
            "patterns": Bank(neurons * shape.rows * shape.parts, {"bits": Column(1, words, word)}),
            "values": Bank(most, {"row": values}),
        }

    def scratch(self, sizes: Sizes) -> list[tuple[int, int]]:
        return [*super().scratch(sizes), (sizes["stored patterns"].bit_length(), sizes["neurons"])]

    def cycles(self, sizes: Sizes) -> int:
        shape = self.geometry(sizes)
        rows = shape.rows if self.learns else max(-(-self.stored // self.lanes), 1)
        search = (rows + 2 * self.learns) * shape.parts + NearestSearch.latency(shape.span, self.lanes)
        neuron = shape.synapses // self.copies + Gather.LATENCY + search + 2
        return self.neurons * (neuron + self.model.score_count) + 4


class LearningNearestPlan(NearestPlan):
    learns = True

    def learned(self, sizes: Sizes, image: bytes) -> Nearest:
        state, shape = from_image(self.banks(sizes), image), self.geometry(sizes)
        stored = int(state["fill"]["stored"][0, 0])
        words = state["patterns"]["bits"].reshape(-1, shape.rows, shape.synapses, self.lanes)
        bits = words.swapaxes(2, 3).reshape(len(words), -1, shape.synapses)
        padded = np.zeros((self.neurons, stored, round_up(self.synapses, 64)), np.uint8)
        padded[..., : self.synapses] = bits[: self.neurons, :stored, : self.synapses]
        patterns = np.packbits(padded, 2, "little").view(np.uint64)
        values = state["values"]["row"][:stored, : self.model.score_count]
        return replace(self.memory, patterns=patterns, values=values)
