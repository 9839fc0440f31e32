"""Virtual boards and bad cables, for the tests of the link."""

import random
import signal
import subprocess
import sys
from contextlib import contextmanager

import serial

from alnhdl.host.transport import POLL_SECONDS

ALNHDL = [sys.executable, "-c", "from alnhdl.cli.main import main; main()"]


@contextmanager
def virtual_board(path, *options, board="icebreaker"):
    """Give the serial port of `alnhdl virtual-board` for a model file."""
    command = [*ALNHDL, "-q", "virtual-board", str(path), "--board", board, *options]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            port = process.stdout.readline().strip()
            assert port, "the virtual board did not start"
            yield port
        finally:
            process.send_signal(signal.SIGTERM)


class BadCable(serial.Serial):
    """A port that drops, flips and inserts bytes both ways, each with probability `rate`."""

    def __init__(self, name, rate, seed=0):
        super().__init__(name, timeout=POLL_SECONDS)
        self.rate, self.faults, self._random = rate, 0, random.Random(seed)

    def write(self, data):
        return super().write(self._damaged(data))

    def read(self, size=1):
        return self._damaged(super().read(size))

    def _damaged(self, data):
        result = bytearray()
        for byte in data:
            if self._random.random() < 3 * self.rate:
                self.faults += 1
                flipped, stray = byte ^ 1 << self._random.randrange(8), self._random.choice(b"\0\x7d\x7e\xff")
                result += bytes(self._random.choice([[], [flipped], [stray, byte]]))
            else:
                result.append(byte)
        return bytes(result)
