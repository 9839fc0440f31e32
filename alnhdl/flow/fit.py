"""Training to a size that only the tools can confirm: a routed board design, or a core with a front end."""

import math
from collections.abc import Callable

from alnhdl.boards import Board
from alnhdl.errors import CheckFailed, require
from alnhdl.flow.bitstream import Tools
from alnhdl.flow.building import DoesNotFit, close_timing
from alnhdl.flow.sizing import LINK_CELLS, parallel_cells, routable_cells
from alnhdl.flow.synthesis import synthesize
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.cores import build_core
from alnhdl.model import Model, replace
from alnhdl.netlist.cost import count_luts
from alnhdl.netlist.family import Family
from alnhdl.progress import log
from alnhdl.tools.running import ToolTimedOut

Cost = Callable[[Model], int]
Train = Callable[[int, Cost], Model]

MOST_CELLS = 12_000  # past this, place and route takes longer than the last tenth of a point is worth
_SHRINK, _ATTEMPTS = 0.88, 6


def fit_front_end(train: Train, family: Family, luts: int, cost: Cost) -> Model:
    """Keep to `luts` with the front end of a very wide row, which `cost` leaves out and Yosys must count."""
    markup = 1.0

    def marked_up(model: Model) -> int:
        return math.ceil(markup * cost(model))

    for _ in range(_ATTEMPTS):
        model = train(luts, marked_up)
        size = synthesize(build_core(model, CoreOptions("parallel", family))).luts
        if size <= luts:
            return replace(model, training=model.training | {"luts": size})
        log.info(f"Training a smaller model, since this one takes {size:,} LUTs with its front end.")
        markup = size / cost(model) / _SHRINK
    raise CheckFailed(f"with the front end that so wide a row needs, no model tried fits {luts:,} LUTs")


def fit_board(train: Train, board: Board, luts: int | None = None) -> Model:
    """Return a model of `train(budget, cost)` that has been built, so that its bitstream is in the cache.

    `luts` is a ceiling on the exported core as well, and lifts the one of `MOST_CELLS`.
    """
    link = LINK_CELLS[board.family_name]
    room = (routable_cells(board) if luts else min(routable_cells(board), MOST_CELLS)) - link
    require(room > 0, f"the {board.name} is too small for the serial link, which takes {link} logic cells")

    def cost(model: Model) -> int:
        """With two ceilings, the nearer one counts, on the scale of `luts`."""
        cells = parallel_cells(model, board) - link
        return max(count_luts(model, board.family), math.ceil(cells * luts / room)) if luts else cells

    for _ in range(_ATTEMPTS):
        model = train(luts or room, cost)
        try:
            close_timing(model, board, CoreOptions("parallel", board.family), None, None, Tools())
        except (DoesNotFit, ToolTimedOut) as shortage:
            room = int(_SHRINK * (parallel_cells(model, board) - link))
            log.info(f"Training a smaller model, since this one fails: {shortage}.")
        else:
            return model
    raise CheckFailed(
        f"no model of {_ATTEMPTS} tried could be routed on the {board.name}; set a ceiling with --luts"
    )
