"""`alnhdl load`."""

from pathlib import Path
from typing import Any

import click

from alnhdl.cli.common import json_option, model_argument, show
from alnhdl.cli.serial_options import port_options
from alnhdl.gateware.protocol import model_hash
from alnhdl.host.serial_board import SerialBoard
from alnhdl.model import load


@click.command("load")
@model_argument
@port_options
@click.option("--blank", is_flag=True, help="Load only the wiring, which clears an adaptive core.")
@json_option
def command(model_path: Path, connection: dict[str, Any], blank: bool, as_json: bool) -> None:
    """Send a model to a running banked, lazy or adaptive core, without synthesis."""
    model = load(model_path)
    with SerialBoard(**connection) as board:
        board.load(model, blank=blank)
    result = {"hash": model_hash(model).hex(), "arch": board.identity.arch, "blank": blank}
    show(
        result,
        as_json,
        f"The board's {result['arch']} core now holds model {result['hash']}{', blank' * blank}.",
    )
