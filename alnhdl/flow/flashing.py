"""Handing a bitstream to the board's programmer."""

import shutil
from pathlib import Path

from alnhdl.boards import Board
from alnhdl.errors import CheckFailed, require
from alnhdl.progress import log, progress_bar
from alnhdl.tools.running import ToolFailed, run_program

_PACKAGES = {
    "iceprog": "`sudo apt install fpga-icestorm`, or from the OSS CAD Suite",
    "openFPGALoader": "`sudo apt install openfpgaloader`, or `brew install openfpgaloader`",
    "dfu-util": "`sudo apt install dfu-util`, or `brew install dfu-util`",
}
_TIME_LIMIT = 600


def programmer_command(board: Board, *, write_flash: bool = False) -> list[str]:
    """Return the command, but for the file. It loads volatile memory if the board can and may."""
    programmer = board.programmer
    command = programmer.flash if write_flash or not programmer.volatile else programmer.volatile
    require(command, f"board {board.name} has no `flash` command under [programmer]")
    return list(command)


def require_programmer(command: list[str]) -> None:
    if not shutil.which(command[0]):
        how = f" with {_PACKAGES[command[0]]}" if command[0] in _PACKAGES else ""
        raise CheckFailed(f"the board's programmer, {command[0]}, is not on PATH: install it{how}")


def program(board: Board, bitstream: Path, *, write_flash: bool = False) -> None:
    command = programmer_command(board, write_flash=write_flash)
    require_programmer(command)
    lasting = tuple(command) == board.programmer.flash
    log.info(
        f"Writing the {'flash' if lasting else 'volatile memory'} of the {board.name} with {command[0]}."
    )
    try:
        with progress_bar(command[0], None) as bar:
            bar.bar_format = "{desc}: {elapsed}"
            whole = [*command, str(bitstream.absolute())]
            run_program(command[0], whole, Path.cwd(), seconds=_TIME_LIMIT, watch=lambda _news: bar.update(0))
    except ToolFailed as failure:
        advice = (
            f"Check that the {board.name} is plugged in with a data cable, that nothing else has it open, "
            "and that you may use its USB device (on Linux, through a udev rule or the plugdev group)."
        )
        raise CheckFailed(f"{failure}\n{advice} {board.programmer.hint}".strip()) from failure
