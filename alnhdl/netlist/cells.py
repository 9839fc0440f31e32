"""The cells of a mapped netlist.

A wire is named by a *literal*: an even number is a net, and the next odd number is its complement.
Net 0 is the constant 0, and input bit i is net `2 * (i + 1)`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

PARTS = ("encoder", "nodes", "counters", "head", "handshake")
FALSE, TRUE = 0, 1
Word = Sequence[int]  # the literals of an unsigned number, lowest bit first


def input_net(bit: int) -> int:
    return 2 * (bit + 1)


def input_bit(net: int) -> int:
    return net // 2 - 1


def constant_word(value: int, width: int) -> list[int]:
    return [value >> place & 1 for place in range(width)]


class Lut(NamedTuple):
    """One function of `pins`, or two where the family's LUT has two outputs.

    Two functions have five pins between them. With a sixth, the second must be the first with that pin at 0.
    """

    pins: tuple[int, ...]
    tables: tuple[int, ...]
    outputs: tuple[int, ...]
    part: str  # one of PARTS


class Stage(NamedTuple):
    """One place of a carry chain: `sum = propagate ^ carry`, `carry = carry if propagate else generate`.

    `propagate` is the LUT's first table. `generate` is its second, unless it comes in on the `bypass`
    pin, which leaves the second table free to drive the LUT's one entry in `outputs`.
    """

    lut: Lut
    sum: int
    carry: int
    bypass: int | None = None


@dataclass(frozen=True)
class Chain:
    carry_in: int
    stages: tuple[Stage, ...]

    @cached_property
    def outputs(self) -> tuple[int, ...]:
        return tuple(net for stage in self.stages for net in (stage.sum, stage.carry, *stage.lut.outputs))

    @cached_property
    def pins(self) -> tuple[int, ...]:
        """What the chain reads from other cells."""
        own = {FALSE, TRUE, *self.outputs}
        read = [self.carry_in, *(pin for s in self.stages for pin in (*s.lut.pins, s.bypass or FALSE))]
        return tuple(pin for pin in read if pin not in own)


Cell = Lut | Chain


class Netlist(NamedTuple):
    cells: list[Cell]  # each comes after those that it reads
    outputs: list[int]
