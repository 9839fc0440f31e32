"""A UART (8 data bits, no parity, 1 stop bit) that deals in single bits, so that it holds no byte."""

from typing import Any

from amaranth import Module, Signal
from amaranth.lib import cdc, wiring
from amaranth.lib.wiring import In, Out


class Receiver(wiring.Component):
    """Pulses `takes` for each data `bit`, lowest first, and `done` in the stop bit."""

    line: In(1, init=1)  # type: ignore[valid-type]
    bit: Out(1)  # type: ignore[valid-type]
    takes: Out(1)  # type: ignore[valid-type]
    done: Out(1)  # type: ignore[valid-type]

    def __init__(self, divisor: int) -> None:
        self.divisor = divisor
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.synchronizer = cdc.FFSynchronizer(self.line, self.bit, init=1)
        busy, position = Signal(), Signal(4, reset_less=True)
        tick = _ticks(m, busy, self.divisor, first=self.divisor * 3 // 2)  # in the middle of each bit
        m.d.comb += [self.takes.eq(tick & ~position[3]), self.done.eq(tick & position[3])]
        with m.If(~busy):
            m.d.sync += [busy.eq(~self.bit), position.eq(0)]
        with m.Elif(tick):
            m.d.sync += [busy.eq(~position[3]), position.eq(position + 1)]
        return m


class Transmitter(wiring.Component):
    """On `start`, sends the `bit` that is offered at each `position`, pulsing `takes`; then pulses `done`."""

    start: In(1)  # type: ignore[valid-type]
    bit: In(1)  # type: ignore[valid-type]
    position: Out(3)  # type: ignore[valid-type]
    takes: Out(1)  # type: ignore[valid-type]
    done: Out(1)  # type: ignore[valid-type]
    line: Out(1, init=1)  # type: ignore[valid-type]

    def __init__(self, divisor: int) -> None:
        self.divisor = divisor
        super().__init__()

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        busy, position = Signal(), Signal(4, reset_less=True)
        tick = _ticks(m, busy, self.divisor, first=self.divisor)
        m.d.comb += [
            self.position.eq(position),
            self.takes.eq(tick & ~position[3]),
            self.done.eq(tick & position[3] & position[0]),
        ]
        with m.If(~busy):
            m.d.sync += [busy.eq(self.start), self.line.eq(~self.start), position.eq(0)]
        with m.Elif(tick):
            m.d.sync += [busy.eq(~self.done), self.line.eq(self.bit | position[3]), position.eq(position + 1)]
        return m


def _ticks(m: Module, running: Signal, period: int, first: int) -> Any:
    """Return a pulse `first` clocks after `running` was last low, and every `period` clocks from then."""
    if first == 1:
        return running
    timer = Signal(range(-1, first - 1), reset_less=True)  # it counts down past 0, so its sign is the pulse
    with m.If(~running):
        m.d.sync += timer.eq(first - 2)
    with m.Elif(timer[-1]):
        m.d.sync += timer.eq(period - 2)
    with m.Else():
        m.d.sync += timer.eq(timer - 1)
    return timer[-1] & running
