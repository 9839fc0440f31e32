"""`alnhdl virtual-board`."""

import signal
from pathlib import Path

import click

from alnhdl.cli.common import (
    arch_option,
    blank_option,
    board_option,
    lanes_option,
    model_argument,
    pipeline_option,
)


@click.command("virtual-board")
@model_argument
@board_option(required=True)
@arch_option
@blank_option
@pipeline_option
@lanes_option
@click.option("--replay-rows", type=click.IntRange(0), help="Training rows that an adaptive core can store.")
@click.option(
    "--simulator",
    type=click.Choice(["llvm", "icarus"]),
    default="llvm",
    show_default=True,
    help="Icarus runs the Verilog, far more slowly.",
)
def command(
    model_path: Path,
    board: str,
    arch: str | None,
    blank: bool,
    pipeline: int | None,
    lanes: int | None,
    replay_rows: int | None,
    simulator: str,
) -> None:
    """Simulate the whole board design behind a serial port. Print its path, and serve until interrupted."""
    from alnhdl.boards import board_named
    from alnhdl.errors import CheckFailed
    from alnhdl.flow.sizing import fitting_cores
    from alnhdl.gateware.core import CoreOptions
    from alnhdl.model import load
    from alnhdl.progress import log
    from alnhdl.sim.virtual_board import serve, virtual_design

    model, chosen = load(model_path), board_named(board)
    options = CoreOptions(arch, chosen.family, pipeline, blank=blank, lanes=lanes)
    try:
        options = fitting_cores(model, chosen, options)[0]
    except CheckFailed as reason:
        log.warning(f"This is only for simulation, since {reason}")
    design = virtual_design(model, options, replay_rows)

    def announce(port: str) -> None:
        click.echo(port)
        log.info(f"A virtual {chosen.name} with the {design.core.arch} core is on {port}. Ctrl-C ends it.")

    signal.signal(signal.SIGINT, signal.default_int_handler)  # a script's `&` starts us with it ignored
    try:
        serve(design, announce, simulator)
    except KeyboardInterrupt:
        log.info("The virtual board is off.")
