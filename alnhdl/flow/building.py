"""From a model to a bitstream that meets timing: choosing the core, its pipeline and the clock."""

import math
from dataclasses import dataclass, replace
from pathlib import Path

from alnhdl.boards import Board
from alnhdl.errors import CheckFailed, require
from alnhdl.flow.bitstream import Build, Tools, build_bitstream
from alnhdl.flow.sizing import fitting_cores, refusal
from alnhdl.gateware.board_design import BoardDesign
from alnhdl.gateware.core import Core, CoreOptions
from alnhdl.gateware.pll import Clocking, clockings, nearest_clocking
from alnhdl.gateware.protocol import BAUD
from alnhdl.model import Model
from alnhdl.netlist import pipeline
from alnhdl.netlist.lowering import lower
from alnhdl.progress import log
from alnhdl.tools.running import ToolTimedOut

_LEVEL_NS = {"ice40": 3.0, "ecp5": 1.7, "gowin": 2.5}  # a LUT and its wires
_NEAR_MISS = 0.9  # of the clock: another placement may well meet it
_MORE_PLACEMENTS = 2
_SMALL_DESIGN = 2000  # logic cells


class DoesNotFit(CheckFailed):
    """Its message is the shortage."""


@dataclass(frozen=True)
class Bitstream:
    path: Path  # in the cache
    core: Core
    clock_mhz: float
    build: Build


def build_for_board(
    model: Model,
    board: Board,
    options: CoreOptions = CoreOptions(),  # noqa: B008 - frozen
    *,
    clock_mhz: float | None = None,
    replay_rows: int | None = None,
    tools: Tools = Tools(),  # noqa: B008
) -> Bitstream:
    """Build the first core that fits. Without `clock_mhz` it runs from the oscillator, or slower."""
    require(not options.scores, "--scores is for --target: the serial link carries only answers")
    require(options.input_beat is None, "--input-beat is for --target: the serial link sets a board's input")
    if clock_mhz:
        _clocking(board, clock_mhz)
    shortages = {}
    for candidate in fitting_cores(model, board, options):
        try:
            return close_timing(model, board, candidate, clock_mhz, replay_rows, tools)
        except DoesNotFit as shortage:
            log.info(f"The {candidate.arch} core {shortage}.")
            shortages[str(candidate.arch)] = str(shortage)
        except ToolTimedOut as late:
            raise CheckFailed(
                f"{late}: allow more with --time-limit, choose another core with --arch, "
                f"or train a smaller model with --board {board.spelling}"
            ) from late
    raise refusal(model, board, shortages)


def close_timing(
    model: Model,
    board: Board,
    options: CoreOptions,
    clock_mhz: float | None,
    replay_rows: int | None,
    tools: Tools,
) -> Bitstream:
    """Build one core. While it is too slow, slow a clock left to us, deepen it, or place it anew."""
    clocking, placements = _clocking(board, clock_mhz), _MORE_PLACEMENTS
    deepest = 0
    if options.arch == "parallel" and options.pipeline is None:
        levels = max(pipeline.levels(lower(model, board.family, encoded=True).netlist.cells), default=1)
        per_stage = max(1000 / clocking.mhz / (board.level_ns or _LEVEL_NS[board.family_name]) - 1, 1)
        options, deepest = replace(options, pipeline=math.ceil(levels / per_stage)), levels + 1
    while True:
        design = BoardDesign(model, options, round(clocking.mhz * 1e6 / BAUD), replay_rows)
        stages = f", in {options.pipeline} pipeline stage{'s' * (options.pipeline != 1)}" if deepest else ""
        log.info(f"Building the {options.arch} core for the {board.name} at {clocking.mhz:g} MHz{stages}.")
        build = build_bitstream(design, board, clocking, tools)
        if build.nearly_routed and placements:
            log.info(f"It {build.shortage}, so it is placed anew.")
            placements -= 1
            # An older router2 sticks on a wire or two, so a small design's last try is with router1.
            tuned = placements > 0 or build.logic_cells > _SMALL_DESIGN
            tools = replace(tools, seed=tools.seed + 1, tuned=tuned)
            continue
        if build.shortage:
            raise DoesNotFit(build.shortage)
        if build.bitstream:
            return Bitstream(build.bitstream, design.core, clocking.mhz, build)
        log.info(f"It reaches only {build.fmax_mhz:.1f} MHz.")
        reached, depth = build.fmax_mhz / clocking.mhz, options.pipeline or 0
        slower = [
            each
            for each in clockings(clocking.family, clocking.oscillator_mhz)
            if each.mhz < 0.88 * build.fmax_mhz
        ]
        if not clock_mhz and slower:  # the serial line is slower than any core, so little is lost
            clocking = max(slower, key=lambda each: round(each.mhz, 6))
        elif depth < deepest:
            options = replace(options, pipeline=min(math.ceil(1.25 * depth / reached), deepest))
        elif reached > _NEAR_MISS and placements:
            tools, placements = replace(tools, seed=tools.seed + 1), placements - 1
        else:
            deeper = ", or a deeper --pipeline" if options.arch == "parallel" and not deepest else ""
            raise CheckFailed(
                f"timing is missed: the design reaches {build.fmax_mhz:.1f} MHz of {clocking.mhz:g}; "
                f"use --clock {math.floor(0.9 * build.fmax_mhz)}{deeper}"
            )


def _clocking(board: Board, mhz: float | None) -> Clocking:
    return nearest_clocking(board.family_name, board.oscillator_mhz, mhz or board.oscillator_mhz)
