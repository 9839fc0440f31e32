"""How much room a reloadable core leaves beyond the model that it is built for."""

from dataclasses import dataclass
from math import ceil

Sizes = dict[str, int]  # each name reads well in "the model needs 12 <name>"


def round_up(count: int, step: int) -> int:
    return -(-count // step) * step


@dataclass(frozen=True)
class Room:
    """Turns what a model needs into what a core holds. `Room()` leaves each figure as it is."""

    headroom: float = 1
    block_depth: int = 1

    def count(self, needed: int) -> int:
        return ceil(needed * self.headroom)

    def depth(self, needed: int) -> int:
        """Words of a memory: all that its blocks hold."""
        return round_up(self.count(needed), self.block_depth)

    def addresses(self, needed: int) -> int:
        """All that the bits of an address can name."""
        return needed if self.headroom == 1 else 1 << (self.count(needed) - 1).bit_length()

    def side(self, needed: int, enough: int) -> int:
        """One side of a memory whose area has its own limit, so that another shape may fill it."""
        return needed if self.headroom == 1 else max(needed, min(4 * needed, enough))

    def bits(self, largest: int) -> int:
        """Bits of a number that may grow with the model."""
        return max(self.count(largest).bit_length(), 1)
