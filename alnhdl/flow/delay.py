"""The pin-to-pin delay of a combinational core, placed alone on a board's chip."""

import json
from pathlib import Path

from amaranth import Module

from alnhdl.boards import Board
from alnhdl.errors import CheckFailed
from alnhdl.flow.bitstream import Tools
from alnhdl.flow.routing import nextpnr_command, place_and_route
from alnhdl.flow.synthesis import RECIPES
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.cores import build_core
from alnhdl.gateware.verilog import DEFAULT_NAME, to_verilog
from alnhdl.model import Model
from alnhdl.tools.cache import cached, scratch
from alnhdl.tools.running import run_yosys, tool_identity

_CONSTRAINTS = {"ice40": "--pcf", "ecp5": "--lpf"}


def pin_to_pin_ns(model: Model, board: Board, tools: Tools) -> float:
    """Return nextpnr's longest path from an input pin to an output pin. It chooses the pins itself."""
    if board.family_name not in _CONSTRAINTS:
        raise CheckFailed(f"nextpnr does not choose pins on {board.family_name}")
    verilog = to_verilog(build_core(model, CoreOptions("parallel", board.family, pipeline=0)))
    files = board.new_platform().prepare(Module()).files
    command = nextpnr_command(json.loads(files["build_top.json"])["commands"][1])
    at = command.index(_CONSTRAINTS[board.family_name])
    command = command[:at] + command[at + 2 :]
    recipe = RECIPES[board.family_name]
    steps = recipe.script.format(f"{recipe.command} -top {DEFAULT_NAME}")
    script = f"read_verilog core.v; {steps}; write_json top.json"

    def build(entry: Path) -> None:
        with scratch() as folder:
            (folder / "core.v").write_text(verilog, encoding="utf-8")
            run_yosys(script, folder, native=tools.native)
            routed = place_and_route(command, folder, native=tools.native, seconds=tools.seconds)
        paths = [path["path"] for path in routed.critical_paths if path["from"] == path["to"] == "<async>"]
        (entry / "delay").write_text(
            str(max((sum(step["delay"] for step in path) for path in paths), default=0))
        )

    versions = [tool_identity(name, native=tools.native) for name in ("yosys", command[0])]
    return float((cached([verilog, script, *command, *versions], build) / "delay").read_text())
