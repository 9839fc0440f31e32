"""Virtual boards and bad cables, for the tests of the link."""

import random
import signal
import subprocess
import sys
from contextlib import contextmanager

from alnhdl.gateware.core import CoreOptions
from alnhdl.sim.virtual_board import VirtualPort, virtual_design

ALNHDL = [sys.executable, "-m", "alnhdl"]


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


def port_of(model, arch=None, replay_rows=None, **options):
    return VirtualPort(virtual_design(model, CoreOptions(arch, **options), replay_rows))


class BadCable:
    """Drops a byte, flips a bit or adds a stray byte, both ways, once in every `spacing` bytes or so."""

    def __init__(self, port, spacing, seed=0):
        self.port, self.spacing, self.faults, self._random = port, spacing, 0, random.Random(seed)

    def __getattr__(self, name):
        return getattr(self.port, name)

    def write(self, data):
        return self.port.write(self._damaged(data))

    def read(self, size=1):
        return self._damaged(self.port.read(size))

    def _damaged(self, data):
        result = bytearray()
        for byte in data:
            if self._random.random() * self.spacing < 1:
                self.faults += 1
                flipped, stray = byte ^ 1 << self._random.randrange(8), self._random.choice(b"\0\x7d\x7e\xff")
                result += bytes(self._random.choice([[], [flipped], [stray, byte]]))
            else:
                result.append(byte)
        return bytes(result)


class Unplugged(BadCable):
    """Fails in the middle of a frame, after `spacing` bytes."""

    def _damaged(self, data):
        return data

    def write(self, data):
        self.port.write(data[: self.spacing])
        self.spacing -= len(data)
        if self.spacing < 0:
            raise OSError("unplugged")
