"""The computer's side of the serial link."""

from alnhdl.host.serial_board import ReplayReport, SerialBoard
from alnhdl.host.transport import LinkError

__all__ = ["LinkError", "ReplayReport", "SerialBoard"]
