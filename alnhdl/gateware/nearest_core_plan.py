"""A VG-RAM arranged for block RAM, and read back from it."""

from typing import cast

import numpy as np

from alnhdl.gateware.banked_signals import Gather, wiring_bank
from alnhdl.gateware.banked_sizes import Room, Sizes, round_up
from alnhdl.gateware.banks import Bank, Column, from_image, settings_bank
from alnhdl.gateware.nearest_core_search import NearestSearch
from alnhdl.gateware.sequential import Plan
from alnhdl.model import Model, Nearest, replace
from alnhdl.model.heads import Quantity
from alnhdl.model.nearest import SPAN

_FEWEST_TO_LEARN = 128  # patterns that a learning core has room for, before its headroom


class NearestPlan(Plan):
    """Each part of a neuron, SPAN synapses, has a run of words; each word holds `lanes` patterns of it."""

    remedy = "train it with fewer neurons, synapses or rows"

    def __init__(self, model: Model, lanes: int) -> None:
        self.memory = cast(Nearest, model.scorer)
        (self.neurons, self.synapses), self.stored = self.memory.pins.shape, len(self.memory.values)
        self.largest = int(self.memory.values.max(initial=1))
        if self.learns and isinstance(model.head, Quantity):
            self.largest = max(self.largest, (1 << model.output_width) - 1)
        self.require_room_for(self.memory.pins.size * self.stored)
        super().__init__(model, lanes, self.memory.pins, self.neurons * self.largest)
        self.copies, self.parts = min(lanes, 4), -(-self.synapses // SPAN)

    def sizes(self, room: Room) -> Sizes:
        stored = room.count(max(self.stored, 1))
        if self.learns and room.headroom > 1:
            stored = max(stored, self.stored * 5 // 4, room.count(_FEWEST_TO_LEARN))
        return {
            "stored patterns": round_up(stored, self.lanes),  # first: the software rule reads capacity[0]
            **super().sizes(room),
            "neurons": room.side(self.neurons, 1024),
            "synapses to a neuron": room.side(self.parts, 4) * SPAN,
            "synapses in all": self.neurons * self.parts * SPAN,
            "bits in a stored value": 1 if self.largest == 1 else room.bits(self.largest),
        }

    def rows(self, sizes: Sizes) -> int:
        return sizes["stored patterns"] // self.lanes

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        most, rows, word = sizes["stored patterns"], self.rows(sizes), SPAN * self.lanes
        synapses, total, scores = self.parts * SPAN, sizes["synapses in all"], sizes["scores"]
        bits = np.zeros((self.neurons, most, synapses), np.uint8)
        if self.stored:
            bits[:, : self.stored] = np.unpackbits(self.memory.patterns.view(np.uint8), 2, synapses, "little")
        words = bits.reshape(self.neurons, rows, self.lanes, self.parts, SPAN).transpose(0, 3, 1, 4, 2)
        values = Column(sizes["bits in a stored value"], self.memory.values, scores)
        slots, depth = self.encoder.slots[self.memory.pins], total // SPAN * rows
        return super().banks(sizes) | {
            "settings": settings_bank(
                last_neuron=(range(sizes["neurons"]), self.neurons - 1),
                last_beat=(range(sizes["synapses to a neuron"] // self.copies), synapses // self.copies - 1),
                neuron_words=(range(depth + 1), self.parts * rows),
                last_score=(range(scores + 1), self.model.score_count - 1),
            ),
            "fill": settings_bank(stored=(range(most + 1), self.stored)),
            "wiring": wiring_bank(slots, synapses, total, self.copies, sizes["stored signals"]),
            "patterns": Bank(depth, {"bits": Column(1, words.reshape(-1, word), word)}),
            "values": Bank(most, {"row": values}),
        }

    def scratch(self, sizes: Sizes) -> list[tuple[int, int]]:
        return [*super().scratch(sizes), (sizes["stored patterns"].bit_length(), sizes["neurons"])]

    def cycles(self, sizes: Sizes) -> int:
        rows = self.rows(sizes) + 2 if self.learns else max(-(-self.stored // self.lanes), 1)
        search = rows * self.parts + NearestSearch.latency(self.lanes)
        neuron = self.parts * SPAN // self.copies + Gather.LATENCY + search + 2
        return self.neurons * (neuron + self.model.score_count) + 4


class LearningNearestPlan(NearestPlan):
    learns = True

    def learned(self, sizes: Sizes, image: bytes) -> Nearest:
        state = from_image(self.banks(sizes), image)
        stored, rows = int(state["fill"]["stored"][0, 0]), self.rows(sizes)
        words = state["patterns"]["bits"][: self.neurons * self.parts * rows]
        words = words.reshape(self.neurons, self.parts, rows, SPAN, self.lanes)
        bits = words.transpose(0, 2, 4, 1, 3).reshape(self.neurons, rows * self.lanes, -1)
        padded = np.zeros((self.neurons, stored, round_up(self.synapses, 64)), np.uint8)
        padded[..., : self.synapses] = bits[:, :stored, : self.synapses]
        patterns = np.packbits(padded, 2, "little").view(np.uint64)
        values = state["values"]["row"][:stored, : self.model.score_count]
        return replace(self.memory, patterns=patterns, values=values)
