"""How many neurons and stored rows make the best of a VG-RAM's memory."""

from dataclasses import dataclass

from alnhdl import limits
from alnhdl.errors import require
from alnhdl.learn.wiring import KIB

FEWEST_NEURONS = 12
_WIRING_BITS = 30  # what a core stores for a synapse besides its patterns


@dataclass(frozen=True)
class Sizes:
    synapses: int
    rows: int
    copies: int  # patterns stored for each row
    classes: int
    value_bits: int  # stored beside each pattern

    def bits(self, neurons: int, rows: int) -> int:
        """Return the block RAM that a core needs."""
        patterns = rows * self.copies
        return neurons * self.synapses * (patterns + _WIRING_BITS) + patterns * self.value_bits

    def neurons(self, room: int, useful: int) -> int:
        """Return how many neurons can hold every row in `room` bits; a vote needs a few, room or not."""
        values = self.bits(0, self.rows)
        return max(min((room - values) // (self.bits(1, self.rows) - values), useful), FEWEST_NEURONS)

    def stored(self, room: int, neurons: int) -> int:
        """Return how many rows so many neurons can hold."""
        fixed = self.bits(neurons, 0)
        return min((room - fixed) // (self.bits(neurons, 1) - fixed), self.rows)

    def within(self, room: int, neurons: int, may_drop_neurons: bool) -> tuple[int, int]:
        """Return (neurons, rows) that keep to `room`, giving up neurons before the rows get too few."""
        while may_drop_neurons and neurons > 1:
            if self.stored(room, neurons) >= min(self.rows, 8 * max(neurons, self.classes)):
                break
            neurons -= 1
        shortage = f"{room / KIB:.4g} KiB has no room for a pattern of {neurons} x {self.synapses} bits"
        require(self.stored(room, neurons) > 0, shortage)
        return neurons, self.stored(room, neurons)

    def check(self, neurons: int, rows: int) -> None:
        limits.at_most(neurons * self.synapses, limits.SIGNALS, "synapses")
        words = neurons * rows * self.copies * -(-self.synapses // 64)
        limits.at_most(8 * words, limits.MODEL_BYTES, "bytes of patterns")
