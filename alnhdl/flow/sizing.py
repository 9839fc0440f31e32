"""Telling, without synthesis, which of a model's cores a board has room for."""

from dataclasses import dataclass, replace
from functools import lru_cache

from alnhdl.boards import Board, all_boards
from alnhdl.errors import CheckFailed
from alnhdl.gateware.bit_collector import bits_read
from alnhdl.gateware.core import CoreOptions, TooLarge
from alnhdl.gateware.cores import archs_of, bare_core, core_class
from alnhdl.model import Model, Tables, Trees
from alnhdl.netlist.cost import netlist_luts
from alnhdl.netlist.family import Family
from alnhdl.netlist.lowering import lower

# Measured on placed designs: the link, the front end's control, the clock and the reset.
LINK_CELLS = {"ice40": 430, "ecp5": 400, "gowin": 400}
_NODE_CELLS = (0, 3, 3, 3, 3, 5, 8)  # roughly, by a table's pins, with its share of the rest
_SLOW_TO_LOWER = 40_000  # cells; a model past this, and past the chip, is refused on that rough count
_BLOCK_RAM_CORE_CELLS = 2000  # usual for the whole design around a core that works from block RAM
_LUTS_PER_ADAPTING_NODE = 5  # at least; it may be twice that
# The share of a chip's logic cells that a parallel design can fill and still be routed. An iCE40's wires
# are scarce, and a larger one needs longer ones, so its share falls with its size from that of the UP5K.
_ROUTABLE = {"ice40": 0.58, "ecp5": 0.7, "gowin": 0.5}
_UP5K_CELLS, _FALL, _FULL = 5280, 0.34, 0.95


@dataclass(frozen=True)
class Candidate:
    options: CoreOptions
    shortage: str = ""
    crowded: bool = False  # worth a try, but unlikely to place and route


def routable_cells(board: Board) -> int:
    scale = (_UP5K_CELLS / board.luts) ** _FALL if board.family_name == "ice40" else 1
    return int(board.luts * min(_ROUTABLE[board.family_name] * scale, _FULL))


def parallel_cells(model: Model, board: Board) -> int:
    """Estimate the logic cells of the whole board design around the parallel core."""
    return _parallel_cells(model, board.family)


@lru_cache(maxsize=3)
def _parallel_cells(model: Model, family: Family) -> int:
    luts, stored = (
        netlist_luts(lower(model, family, encoded=True).netlist, family).total(),
        len(bits_read(model)),
    )
    # Only on iCE40 does a flip-flop use up the LUT beside it.
    return LINK_CELLS[family.name] + (luts + stored if family.name == "ice40" else max(luts, stored))


def fitting_cores(model: Model, board: Board, options: CoreOptions) -> list[CoreOptions]:
    """Return the cores worth building, the most promising first, or say what would fit instead."""
    archs = [core_class(model, options.arch).arch] if options.arch else _frozen_archs(model)
    candidates = [
        _candidate(model, board, replace(options, arch=arch, family=board.family)) for arch in archs
    ]
    if hopeful := [each for each in candidates if not each.shortage]:
        return [each.options for each in sorted(hopeful, key=lambda each: each.crowded)]
    raise refusal(model, board, {str(each.options.arch): each.shortage for each in candidates})


def refusal(model: Model, board: Board, shortages: dict[str, str]) -> CheckFailed:
    """Return the error for a model whose cores have these shortages, with the ways out."""
    lines = [f"the model does not fit the {board.name}:"]
    lines += [f"  its {arch} core {shortage}" for arch, shortage in shortages.items()]
    for arch in _frozen_archs(model):
        if arch not in shortages and _fits(model, board, arch):
            lines.append(f"Its {arch} core fits: use --arch {arch}.")
    larger = (each for each in sorted(all_boards(), key=lambda each: each.luts) if each.luts > board.luts)
    for other in larger:
        if fitting := next((arch for arch in shortages if _fits(model, other, arch)), None):
            lines.append(f"The {other.name} has room for its {fitting} core.")
            break
    budget = max(routable_cells(board) - LINK_CELLS[board.family_name], 0)
    room = f"about {budget:,} logic cells and {board.memory_bits // 8192} KiB of block RAM"
    lines.append(f"`alnhdl train --board {board.spelling}` makes a model that fits, within {room}.")
    return CheckFailed("\n".join(lines))


def _frozen_archs(model: Model) -> list[str]:
    """A core that learns is built only on request."""
    archs = archs_of(model) or [core_class(model, None).arch]
    return [arch for arch in archs if arch != "adaptive"] or archs


def _fits(model: Model, board: Board, arch: str) -> bool:
    candidate = _candidate(model, board, CoreOptions(arch, board.family))
    return not (candidate.shortage or candidate.crowded)


def _candidate(model: Model, board: Board, options: CoreOptions) -> Candidate:
    gates = sum(layer.gates for layer in model.layers if isinstance(layer, Trees))
    if options.arch == "parallel":
        tables = [layer.pins.shape for layer in model.layers if isinstance(layer, Tables)]
        guess = gates // 8 + sum(nodes * _NODE_CELLS[pins] for nodes, pins in tables)
        cells = guess if guess > max(board.luts, _SLOW_TO_LOWER) else parallel_cells(model, board)
        shortage = (
            f"takes about {cells:,} logic cells of the chip's {board.luts:,}" if cells > board.luts else ""
        )
        return Candidate(options, shortage, crowded=cells > routable_cells(board))
    luts = _LUTS_PER_ADAPTING_NODE * gates if options.arch == "adaptive" else 0
    if shortage := board.shortage(luts, 0, 0):
        return Candidate(options, shortage.replace("takes", "takes at least"))
    try:
        core = bare_core(model, options, "bits")
    except TooLarge as error:
        return Candidate(options, f"is too large: {error}")
    shortage = board.shortage(0, 0, getattr(core, "block_rams", 0))
    return Candidate(options, shortage, crowded=max(2 * luts, _BLOCK_RAM_CORE_CELLS) > routable_cells(board))
