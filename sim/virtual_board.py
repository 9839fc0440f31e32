"""A whole board design in a simulator, with its UART pins behind a pseudo-terminal."""

import os
import select
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.back import rtlil
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from alnhdl.errors import require
from alnhdl.gateware import uart
from alnhdl.gateware.board_design import BoardDesign, default_replay_rows
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.cores import bare_core, core_class
from alnhdl.gateware.sequential import SequentialCore
from alnhdl.gateware.verilog import rtlil_to_verilog
from alnhdl.host.transport import POLL_SECONDS
from alnhdl.model import Model
from alnhdl.netlist.family import GENERIC
from alnhdl.sim import simulators
from alnhdl.sim.compiled import Machine
from alnhdl.tools.cache import scratch

DIVISOR = 1  # clocks a bit: the shortest there is
_BATCH = 32  # bytes that go each way between two visits to Python
_IDLE = (1 << 10 * _BATCH) - 1


class Cable(wiring.Component):
    """A serial adapter on a design's pins, which raises `call` once for every batch of bytes.

    Between calls it puts `levels` on the line, and gathers `got` bytes in `received`, the newest highest.
    `asleep` says that nothing happened, so nothing will until the host speaks.
    """

    def __init__(self, design: BoardDesign) -> None:
        self._design = design
        gathering = {"received": Out(8 * _BATCH), "got": Out(range(_BATCH + 1))}
        super().__init__(
            gathering | {"levels": In(10 * _BATCH, init=_IDLE), "asleep": Out(1), "call": Out(1)}
        )

    def elaborate(self, _platform: Any) -> Module:
        m, design = Module(), self._design
        m.submodules.design, m.submodules.listener = design, (listener := uart.Receiver(design.divisor))
        # Calls come every 10 * _BATCH bit times: no more than _BATCH bytes can arrive in between.
        phase, position, byte = Signal(range(design.divisor)), Signal(range(10 * _BATCH)), Signal(8)
        m.d.comb += listener.line.eq(design.tx)
        m.d.sync += [phase.eq(phase + 1), self.call.eq(0), design.rx.eq(self.levels.bit_select(position, 1))]
        with m.If(self.call):
            m.d.sync += [self.got.eq(0), self.asleep.eq(1)]
        with m.If(phase == design.divisor - 1):
            m.d.sync += [phase.eq(0), position.eq(position + 1)]
            with m.If(position == 10 * _BATCH - 1):
                m.d.sync += [position.eq(0), self.call.eq(1)]
        with m.If(listener.takes):
            m.d.sync += byte.eq(Cat(byte[1:], listener.bit))
        with m.If(listener.done):
            m.d.sync += [self.received.eq(Cat(self.received[8:], byte)), self.got.eq(self.got + 1)]
            with m.If(self.call):
                m.d.sync += self.got.eq(1)
        with m.If(design.link.busy | ~design.rx | ~design.tx):
            m.d.sync += self.asleep.eq(0)
        return m


@dataclass
class Terminal:
    """The simulator's bench: it moves bytes between a `Cable` and a pseudo-terminal, for ever."""

    note: Path  # gets the terminal's name

    def steps(self, read: Callable[[str], str], ready: Callable[[int], object]) -> Iterator[dict[str, int]]:
        import tty

        ours, theirs = os.openpty()  # theirs stays open, so that hosts can come and go
        try:
            tty.setraw(theirs)
            os.set_blocking(ours, False)
            parent = os.getppid()
            yield {"levels": _IDLE}
            self.note.write_text(os.ttyname(theirs))
            ready(1)
            while os.getppid() == parent:
                with suppress(BlockingIOError):  # nobody is listening, and a UART does not wait
                    os.write(ours, _received(read))
                data, asleep = b"", read("asleep") == "1"
                if select.select([ours], [], [], 0.5 if asleep else 0)[0]:
                    data = os.read(ours, _BATCH)
                if data or not asleep:
                    yield {"levels": _levels(data)}
        finally:
            os.close(ours)
            os.close(theirs)


class VirtualPort:
    """A simulated board in this process, as far as `SerialBoard` needs it to be a serial port."""

    name = "the virtual port"

    def __init__(self, design: BoardDesign) -> None:
        self._machine = Machine(rtlil.convert(Cable(design), emit_src=False), until="call")
        self._to_board, self._to_host = bytearray(), bytearray()
        self._exchange()

    @property
    def in_waiting(self) -> int:
        return len(self._to_host)

    def write(self, data: bytes) -> None:
        self._to_board += data

    def read(self, size: int = 1) -> bytes:
        deadline = time.monotonic() + POLL_SECONDS
        while not self._to_host and time.monotonic() < deadline:
            if self._to_board or self._machine.get("asleep") == "0":
                self._exchange()
            else:
                time.sleep(POLL_SECONDS)
        data = bytes(self._to_host[:size])
        del self._to_host[:size]
        return data

    def close(self) -> None:
        """The board lives on, and another host may use the port."""

    def _exchange(self) -> None:
        self._machine.set("levels", _levels(self._to_board[:_BATCH]))
        del self._to_board[:_BATCH]
        self._machine.run()
        self._to_host += _received(self._machine.get)


def virtual_design(model: Model, options: CoreOptions, replay_rows: int | None = None) -> BoardDesign:
    """Return the board's design, with a short baud divider, and portable logic for the vendor's cells."""
    kind = core_class(model, options.arch)
    if not issubclass(kind, SequentialCore):  # that has no such cells, and its family sets its capacity
        if kind.learns and replay_rows is None:
            replay_rows = default_replay_rows(bare_core(model, options, "bits"), options.family)
        options = replace(options, family=GENERIC)
    return BoardDesign(model, options, DIVISOR, replay_rows)


def serve(design: BoardDesign, announce: Callable[[str], object], simulator: str = "llvm") -> None:
    """Simulate the design until interrupted. `announce` gets its serial port's path once it answers."""
    require(hasattr(os, "openpty"), "a virtual board needs pseudo-terminals; on Windows, use WSL")
    cable = Cable(design)
    with scratch() as folder:
        terminal: Any = Terminal(folder / "port")

        def ready(news: int) -> None:
            if news:
                announce(terminal.note.read_text())

        source = rtlil.convert(cable, "harness", emit_src=False)
        if simulator == "icarus":
            require(simulators.has_icarus(), "iverilog is not on PATH; leave out --simulator")
            (folder / "board.v").write_text(rtlil_to_verilog(source))
            command = simulators.build_icarus([folder / "board.v"], folder, False)
            simulators.play_under_cocotb(terminal, command, folder, ready)
            return
        machine = Machine(source, until="call")
        for inputs in terminal.steps(machine.get, ready):
            machine.set("levels", inputs["levels"])
            machine.run()


def _levels(data: bytes | bytearray) -> int:
    """Return the line's level at each bit time of a batch: a start bit, the byte, a stop bit, and so on."""
    return _IDLE ^ sum((1 | (byte ^ 0xFF) << 1) << 10 * place for place, byte in enumerate(data))


def _received(read: Callable[[str], str]) -> bytes:
    return int(read("received"), 2).to_bytes(_BATCH, "little")[_BATCH - int(read("got"), 2) :]
