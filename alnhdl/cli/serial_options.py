"""The options of the commands that talk to a board."""

import click

from alnhdl.cli.common import options_as
from alnhdl.gateware.protocol import BAUD
from alnhdl.host.serial_board import TIMEOUT

port_options = options_as(
    "connection",
    dict,
    ["port", "timeout"],
    click.option("--port", required=True, metavar="PORT", help=f"The board's serial port ({BAUD:,} baud)."),
    click.option(
        "--timeout",
        type=click.FloatRange(0, 86400, min_open=True),
        default=TIMEOUT,
        metavar="SECONDS",
        show_default=True,
        help="How long to keep trying without a good answer.",
    ),
)
