"""Cutting a netlist into pipeline stages."""

from collections.abc import Sequence

from alnhdl.netlist.cells import Cell

LEVELS_PER_STAGE = 4  # of the default pipeline


def levels(cells: Sequence[Cell]) -> list[int]:
    """Count, for each cell, the cells on the longest path from an input to its outputs."""
    reached: dict[int, int] = {}
    result = []
    for cell in cells:
        level = 1 + max((reached.get(pin, 0) for pin in cell.pins), default=0)
        reached |= dict.fromkeys(cell.outputs, level)
        result.append(level)
    return result


def latest_levels(cells: Sequence[Cell]) -> list[int]:
    """Return each cell's level, counted back from 0, if all come as late as their readers allow."""
    needed: dict[int, int] = {}
    result = []
    for cell in reversed(cells):
        level = min(needed.get(output, 1) for output in cell.outputs) - 1
        needed |= {pin: min(level, needed.get(pin, level)) for pin in cell.pins}
        result.append(level)
    return result[::-1]


def default_depth(cells: Sequence[Cell]) -> int:
    return -(-max(levels(cells), default=1) // LEVELS_PER_STAGE)


def stages(cells: Sequence[Cell], depth: int) -> list[int]:
    """Return how many of the `depth` rows of registers come before each cell. The last row ends the core.

    Each cell goes as early as it can, which needs few registers because the logic narrows toward its output.
    Once every level has its row, the next one registers the inputs.
    """
    found = levels(cells)
    deepest = max(found, default=0)
    return found if depth > deepest else [(level - 1) * depth // deepest for level in found]
