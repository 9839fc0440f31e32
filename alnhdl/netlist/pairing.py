"""Putting two functions in one dual-output LUT."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

from alnhdl.netlist import truth
from alnhdl.netlist.cells import Cell, Lut
from alnhdl.netlist.pipeline import levels


def pair_luts(cells: list[Cell], size: int) -> list[Cell]:
    """Join LUTs that have at most `size` pins between them. The widest have the least choice, so go first."""
    for widest in range(size, 2, -1):
        cells = _pair_some(cells, size, widest if widest > 3 else 0)
    return cells


def _pair_some(cells: Sequence[Cell], size: int, widest: int) -> list[Cell]:
    """Make the pairs in which one LUT has at least `widest` pins.

    Cells are visited level by level. A LUT waits for a partner until something reads it, and the pair
    takes the later one's place, so no loop can form.
    """
    order = sorted(zip(levels(cells), cells, strict=True), key=lambda pair: (pair[0], -len(pair[1].pins)))
    placed: dict[int, Cell] = {}
    waiting: dict[int, tuple[int, Lut]] = {}  # by output
    offers = defaultdict(list)  # (pins in all, some of them) -> outputs of LUTs that have waited

    def partner(pins: list[int]) -> int | None:
        for count in range(size, 0 if len(pins) >= widest else widest - 1, -1):
            least = max(len(pins) + count - size, 0)
            for common in range(min(len(pins), count), least - 1, -1):
                for shared in combinations(pins, common):
                    outputs = offers.get((count, shared), [])
                    while outputs:
                        if (output := outputs.pop()) in waiting:
                            return output
        return None

    for place, (_, cell) in enumerate(order):
        for pin in cell.pins:
            waiting.pop(pin, None)
        placed[place] = cell
        if isinstance(cell, Lut) and len(cell.outputs) == 1 and len(cell.pins) <= size:
            pins = sorted(cell.pins)
            if (found := partner(pins)) is not None:
                earlier, other = waiting.pop(found)
                del placed[earlier]
                placed[place] = _join(other, cell)
            else:
                waiting[cell.outputs[0]] = place, cell
                for common in range(len(pins) + 1):
                    for shared in combinations(pins, common):
                        offers[len(pins), shared].append(cell.outputs[0])
    return list(placed.values())


def _join(first: Lut, second: Lut) -> Lut:
    pins = sorted({*first.pins, *second.pins})
    variables = dict(zip(pins, truth.variables(len(pins)), strict=True))
    tables = (truth.look_up(lut.tables[0], *(variables[pin] for pin in lut.pins)) for lut in (first, second))
    mask = truth.all_ones(len(pins))
    return Lut(
        tuple(pins), tuple(table & mask for table in tables), first.outputs + second.outputs, second.part
    )
