"""`alnhdl flash`."""

import shlex
from pathlib import Path
from typing import Any

import click

from alnhdl.cli.build_options import BuildOptions, build_options
from alnhdl.cli.common import board_option, core_options, json_option, model_argument, show
from alnhdl.errors import require
from alnhdl.progress import log


@click.command("flash")
@model_argument
@board_option(required=True)
@click.option("--write-flash", is_flag=True, help="Write the flash, so that the design survives power-off.")
@click.option("--dry-run", is_flag=True, help="Build, and print the programmer's command without running it.")
@core_options
@build_options
@json_option
def command(
    model_path: Path,
    board: str,
    write_flash: bool,
    dry_run: bool,
    options: Any,
    building: BuildOptions,
    as_json: bool,
) -> None:
    """Build a bitstream if needed, and load it with the board's usual programmer."""
    from alnhdl.boards import board_named
    from alnhdl.flow.flashing import program, programmer_command, require_programmer
    from alnhdl.model import load

    require(options.family.name == "generic", "--target is not for flash: a board has its family")
    model, chosen = load(model_path), board_named(board)
    programmer = programmer_command(chosen, write_flash=write_flash)
    if not dry_run:
        require_programmer(programmer)
    built, bitstream = building.build(model, model_path, chosen, options)
    words = [*programmer, str(bitstream.absolute())]
    if not dry_run:
        program(chosen, bitstream, write_flash=write_flash)
        log.info(f"The {chosen.name} holds the {built.core.arch} core. Send it rows with `alnhdl run`.")
    if dry_run or as_json:
        show({"command": words, "bitstream": bitstream, "arch": built.core.arch}, as_json, shlex.join(words))
