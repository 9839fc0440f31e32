"""Truth tables as integers: bit `address` is the output, and pin p gives bit p of the address.

Python's bitwise operators work on whole tables, so `a & ~b` of two tables is the table of that function.
"""

from collections.abc import Sequence
from functools import cache


@cache
def all_ones(pins: int) -> int:
    return (1 << (1 << pins)) - 1


@cache
def variables(pins: int) -> tuple[int, ...]:
    """Return the table of each pin by itself."""
    return tuple(sum(1 << a for a in range(1 << pins) if a >> pin & 1) for pin in range(pins))


def look_up(table: int, *inputs: int) -> int:
    """Return the table of `table` with other tables on its pins."""
    values = [-(table >> address & 1) for address in range(1 << len(inputs))]
    for select in inputs:
        values = [low ^ (low ^ high) & select for low, high in zip(values[::2], values[1::2], strict=True)]
    return values[0]


def without_idle_pins(table: int, pins: Sequence[int]) -> tuple[int, tuple[int, ...]]:
    """Drop the pins that the output does not depend on."""
    used = [p for p, mask in enumerate(variables(len(pins))) if (table ^ table << (1 << p)) & mask]
    if len(used) < len(pins):
        kept = dict(zip(used, variables(len(used)), strict=True))
        table = look_up(table, *(kept.get(p, 0) for p in range(len(pins)))) & all_ones(len(used))
    return table, tuple(pins[p] for p in used)


def invert_pin(table: int, pin: int, pins: int) -> int:
    mask, step = variables(pins)[pin], 1 << pin
    return (table & mask) >> step | (table << step) & mask


def cofactors(table: int, low_pins: int, pins: int) -> list[int]:
    """Cut a table into one table of its `low_pins` lowest pins for each value of the others."""
    return [table >> start & all_ones(low_pins) for start in range(0, 1 << pins, 1 << low_pins)]


def mux(select: int, low: int, high: int) -> int:
    return low & ~select | high & select


def parity(*inputs: int) -> int:
    result = 0
    for table in inputs:
        result ^= table
    return result


def majority(a: int, b: int, c: int) -> int:
    return a & b | c & (a | b)
