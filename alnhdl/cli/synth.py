"""`alnhdl synth`."""

from pathlib import Path
from typing import Any

import click

from alnhdl.cli.build_options import BuildOptions, build_options
from alnhdl.cli.common import board_option, core_options, json_option, model_argument, show
from alnhdl.errors import CheckFailed, require
from alnhdl.progress import log


@click.command("synth")
@model_argument
@board_option()
@core_options
@build_options
@json_option
def command(model_path: Path, board: str | None, options: Any, building: BuildOptions, as_json: bool) -> None:
    """Count a core's cells for a --target family, or build a bitstream for a --board."""
    from alnhdl.model import load

    targeted = options.family.name != "generic"
    require(bool(board) != targeted, "give either --board NAME or --target ice40|ecp5|gowin|xc7")
    model = load(model_path)
    result = (
        _for_board(model, model_path, board, options, building)
        if board
        else _for_family(model, options, building)
    )
    show(result, as_json)


def _for_family(model: Any, options: Any, building: BuildOptions) -> dict[str, Any]:
    from alnhdl.atomic import write_atomically
    from alnhdl.flow.synthesis import synthesize
    from alnhdl.gateware.cores import build_core

    require(building.clock is None and building.replay_rows is None, "--clock and --replay-rows need --board")
    core = build_core(model, options)
    log.info(f"Synthesizing the {core.arch} core for {options.family.name}.")
    size = synthesize(core, native=building.native)
    for name in ("core.v", "netlist.v") if building.folder else ():
        write_atomically(building.output_folder() / name, (size.folder / name).read_bytes())
    result = {"arch": core.arch, "luts": size.luts, "ffs": size.ffs, "brams": size.brams}
    return result | {"latency_cycles": core.latency, "cycles_per_sample": core.cycles_per_sample}


def _for_board(
    model: Any, model_path: Path, name: str, options: Any, building: BuildOptions
) -> dict[str, Any]:
    from alnhdl.boards import board_named
    from alnhdl.flow.delay import pin_to_pin_ns

    board = board_named(name)
    built, bitstream = building.build(model, model_path, board, options)
    core, build = built.core, built.build
    result = {
        "board": board.name,
        "arch": core.arch,
        "luts": build.luts,
        "ffs": build.ffs,
        "brams": build.brams,
    }
    result |= {
        "logic_cells": build.logic_cells,
        "clock_mhz": built.clock_mhz,
        "fmax_mhz": round(build.fmax_mhz, 2),
    }
    result |= {"latency_cycles": core.latency, "cycles_per_sample": core.cycles_per_sample}
    if core.arch == "parallel" and not core.latency:
        log.info("Placing the combinational core alone, to time it from pin to pin.")
        try:
            result["pin_to_pin_ns"] = round(pin_to_pin_ns(model, board, building.tools), 2)
        except CheckFailed as reason:
            log.warning(f"There is no pin-to-pin delay for this core on this chip: {reason}.")
    log.info(f"Timing is met. `alnhdl flash` with the same options puts it on the {board.name}.")
    return result | {"bitstream": bitstream}
