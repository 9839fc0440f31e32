"""Putting two functions in one dual-output LUT."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Sequence
from functools import partial
from itertools import combinations

from alnhdl.netlist import truth
from alnhdl.netlist.cells import PARTS, Cell, Lut
from alnhdl.netlist.pipeline import latest_levels, levels

# What a LUT is and what it looks for, best first. It fits any LUT that is something it looks for.
_Keys = tuple[Sequence[Hashable], Sequence[Hashable]]
_SHARED_PINS = 5


def pair_luts(cells: list[Cell]) -> list[Cell]:
    """Pair LUTs in rounds. The widest have the least choice, so they go first."""
    for sizes in ((5, 1), (4, 1), (3, 3)):  # the gates of a match or an adder were made one after the other
        cells = _pair_some(cells, range(len(cells)), partial(_overlap_keys, *sizes), {"counters", "head"})
    for timing in (levels, latest_levels):  # elsewhere such halves are too rare to be worth the time
        cells = _pair_some(cells, timing(cells), _half_keys, {"encoder"})
    for widest in (5, 4, 3, 2):  # a LUT meets only strangers near its own level, to keep the logic shallow
        for timing in (latest_levels, levels):
            cells = _pair_some(cells, timing(cells), partial(_overlap_keys, widest, 1))
    return cells


def _overlap_keys(widest: int, narrowest: int, lut: Lut) -> _Keys:
    """Match a LUT of `widest` pins with one of at least `narrowest`, if they have five between them."""
    pins, own = sorted(lut.pins), len(lut.pins)
    counts = range(widest, narrowest - 1, -1) if own == widest else [widest] * (narrowest <= own < widest)
    spare = _SHARED_PINS - own
    shares = [(count, some) for count in counts for some in combinations(pins, max(count - spare, 0))]
    return [(own, some) for _, some in shares], shares


def _half_keys(lut: Lut) -> _Keys:
    """Match a six-pin LUT with what it gives when one pin is 0. For a threshold, that is the next one up."""
    wide = len(lut.pins) > _SHARED_PINS
    functions = [_lower_half(lut, pin) for pin in lut.pins] if wide else [(lut.tables[0], lut.pins)]
    return [(wide, function) for function in functions], [(not wide, function) for function in functions]


def _lower_half(lut: Lut, low_pin: int) -> tuple[int, tuple[int, ...]]:
    others = [pin for pin in lut.pins if pin != low_pin]
    return truth.without_idle_pins(_table_over(lut, [*others, low_pin]) & truth.all_ones(len(others)), others)


def _pair_some(
    cells: Sequence[Cell], times: Sequence[int], keys: Callable[[Lut], _Keys], parts: Container[str] = PARTS
) -> list[Cell]:
    """Visit the cells in order of time, and join the LUTs whose keys match.

    A LUT waits for a partner until something reads it, and the pair takes the later one's place,
    so no loop can form.
    """
    order = sorted(zip(times, cells, strict=True), key=lambda pair: (pair[0], -len(pair[1].pins)))
    placed: dict[int, Cell] = {}
    waiting: dict[int, tuple[int, Lut]] = {}  # by output
    offers: defaultdict[Hashable, list[int]] = defaultdict(list)

    def partner(wanted: Sequence[Hashable]) -> tuple[int, Lut] | None:
        for outputs in filter(None, map(offers.get, wanted)):
            while outputs:
                if found := waiting.pop(outputs.pop(), None):
                    return found
        return None

    for place, (_, cell) in enumerate(order):
        for pin in cell.pins:
            waiting.pop(pin, None)
        placed[place] = cell
        if (
            isinstance(cell, Lut)
            and len(cell.outputs) == 1
            and len(cell.pins) <= _SHARED_PINS + 1
            and cell.part in parts
        ):
            offered, wanted = keys(cell)
            if found := partner(wanted):
                del placed[found[0]]
                placed[place] = _join(found[1], cell)
            elif offered:
                waiting[cell.outputs[0]] = place, cell
                for key in offered:
                    offers[key].append(cell.outputs[0])
    return list(placed.values())


def _join(*luts: Lut) -> Lut:
    wide, narrow = sorted(luts, key=lambda lut: -len(lut.pins))
    pins = sorted({*wide.pins, *narrow.pins})
    if len(pins) > _SHARED_PINS:
        pins.sort(key=lambda pin: _lower_half(wide, pin) == (narrow.tables[0], narrow.pins))
    tables = (_table_over(wide, pins), _table_over(narrow, pins))
    return Lut(tuple(pins), tables, wide.outputs + narrow.outputs, wide.part)


def _table_over(lut: Lut, pins: Sequence[int]) -> int:
    variables = dict(zip(pins, truth.variables(len(pins)), strict=True))
    return truth.look_up(lut.tables[0], *(variables[pin] for pin in lut.pins)) & truth.all_ones(len(pins))
