"""Frames on the serial line: flags, escapes and the CRC, all worked one bit at a time to stay small."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from alnhdl.gateware import uart
from alnhdl.gateware.protocol import (
    CRC_POLYNOMIAL,
    CRC_RESIDUE,
    ESCAPE,
    ESCAPE_BIT,
    FLAG,
    SLOT_BYTES,
    SLOTS,
    Op,
)

HEADER_AT = -2  # a frame's header and count stand before byte 0, which is its payload's first
_ALL_ONES = 0xFFFFFFFF


class Inbox(wiring.Component):
    """Keeps the requests that arrive whole, and shows the oldest until `release`.

    `data` follows `address` within two clocks. `hello` pulses as soon as a HELLO has arrived.
    """

    def __init__(self, divisor: int) -> None:
        self.divisor = divisor
        reading = {"pending": Out(1), "address": In(range(SLOT_BYTES)), "data": Out(8), "release": In(1)}
        super().__init__({"rx": In(1, init=1), "hello": Out(1)} | reading)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.uart = line = uart.Receiver(self.divisor)
        m.submodules.slots = slots = Memory(shape=8, depth=SLOTS * SLOT_BYTES, init=[])
        write, read = slots.write_port(), slots.read_port()
        newest, oldest = Signal(range(SLOTS)), Signal(range(SLOTS))
        index = Signal(range(SLOT_BYTES), init=SLOT_BYTES + HEADER_AT, reset_less=True)
        byte, crc = Signal(8, reset_less=True), Signal(32, init=_ALL_ONES, reset_less=True)
        escaped, is_data, is_hello = (Signal(reset_less=True) for _ in range(3))
        m.d.comb += [
            line.line.eq(self.rx),
            write.addr.eq(Cat(index, newest)),
            write.data.eq(byte ^ escaped << ESCAPE_BIT),
            read.addr.eq(Cat(self.address, oldest)),
            read.en.eq(~write.en),  # else synthesis adds logic for a clash that cannot happen
            self.data.eq(read.data),
            self.pending.eq(newest != oldest),
        ]
        with m.If(self.release):
            m.d.sync += oldest.eq(oldest + 1)
        with m.If(line.takes):  # each byte, unescaped, enters the CRC as the next one pushes it out
            m.d.sync += byte.eq(Cat(byte[1:], line.bit))
            with m.If(is_data):
                m.d.sync += crc.eq(_crc_after(crc, byte[0]))
        with m.Elif(line.done):
            m.d.sync += [
                escaped.eq(byte == ESCAPE),
                is_data.eq(0),
                byte[ESCAPE_BIT].eq(write.data[ESCAPE_BIT]),
            ]
            with m.If(byte == FLAG):
                m.d.sync += [index.eq(index.init), crc.eq(_ALL_ONES)]
                with m.If(crc == CRC_RESIDUE):
                    m.d.comb += self.hello.eq(is_hello)
                    with m.If((newest + 1)[:-1] != oldest):
                        m.d.sync += newest.eq(newest + 1)
            with m.Elif(byte != ESCAPE):
                m.d.comb += write.en.eq(1)
                m.d.sync += [index.eq(index + 1), is_data.eq(1)]
                with m.If(index == index.init):
                    m.d.sync += is_hello.eq(byte[4:] == Op.HELLO)
        return m


class Outbox(wiring.Component):
    """Sends the bytes of stream `i`. While `end` is high it adds the CRC and a flag, then pulses `ended`.

    While `flag` is high it sends flags, pulsing `flagged`: one starts a frame, more are a sign of life.
    """

    def __init__(self, divisor: int) -> None:
        self.divisor = divisor
        framing = {"flag": In(1), "flagged": Out(1), "end": In(1), "ended": Out(1)}
        super().__init__({"i": In(stream.Signature(8)), "tx": Out(1, init=1)} | framing)

    def elaborate(self, platform: Any) -> Module:
        m = Module()
        m.submodules.uart = line = uart.Transmitter(self.divisor)
        crc, crc_bytes = Signal(32, init=_ALL_ONES, reset_less=True), Signal(range(5))
        busy, flagging, escaping, escaped = (
            Signal(),
            Signal(reset_less=True),
            Signal(reset_less=True),
            Signal(),
        )
        bit = Mux(self.end, crc[0], self.i.payload.bit_select(line.position, 1))
        special = Mux(self.end, (~crc[:8]).matches(FLAG, ESCAPE), self.i.payload.matches(FLAG, ESCAPE))
        m.d.comb += [self.tx.eq(line.line), line.start.eq(self.i.valid | self.end | self.flag)]
        with m.If(flagging):
            m.d.comb += line.bit.eq(Const(FLAG, 8).bit_select(line.position, 1))
            m.d.sync += crc.eq(_ALL_ONES)
        with m.Elif(escaping):
            m.d.comb += line.bit.eq(Const(ESCAPE, 8).bit_select(line.position, 1))
        with m.Else():  # the CRC goes out inverted; fed its own bits, it only shifts
            m.d.comb += line.bit.eq(bit ^ self.end ^ escaped & (line.position == ESCAPE_BIT))
            with m.If(line.takes):
                m.d.sync += crc.eq(_crc_after(crc, bit))
        with m.If(~busy):
            is_flag = self.flag | crc_bytes[2]
            m.d.sync += [
                busy.eq(line.start),
                flagging.eq(is_flag),
                escaping.eq(special & ~escaped & ~is_flag),
            ]
        with m.Elif(line.done):
            m.d.sync += [busy.eq(0), escaped.eq(escaping)]
            with m.If(flagging):
                m.d.comb += [self.ended.eq(crc_bytes[2]), self.flagged.eq(~crc_bytes[2])]
                m.d.sync += crc_bytes.eq(0)
            with m.Elif(~escaping):
                m.d.comb += self.i.ready.eq(~self.end)
                m.d.sync += crc_bytes.eq(crc_bytes + self.end)
        return m


def _crc_after(crc: Signal, bit: Value) -> Value:
    return crc[1:] ^ Mux(crc[0] ^ bit, CRC_POLYNOMIAL, 0)
