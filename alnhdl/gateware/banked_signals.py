"""The memory that holds one sample's signals, and reading tuples of them as a wiring table says."""

from typing import Any

import numpy as np
from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2, exact_log2

from alnhdl.gateware.banks import Bank, BankPort, Column, new_memory
from alnhdl.netlist.family import Family


def delayed(m: Module, value: Any, cycles: int = 1) -> Any:
    for _ in range(cycles):
        register = Signal.like(value, name="delayed")
        m.d.sync += register.eq(value)
        value = register
    return value


def count_round(m: Module, counter: Signal, last: Any) -> Any:
    """Step `counter` from 0 to `last` and round again, and return whether it is at `last`."""
    at_last = counter == last
    m.d.sync += counter.eq(Mux(at_last, 0, counter + 1))
    return at_last


class SignalStore(wiring.Component):
    """Fills its slots in order, by `push` of a `bit` or `push_row` of the next whole `row`.

    `slots` names one slot for each copy of the memory, side by side; `bits` follows a cycle later.
    """

    def __init__(self, slots: int, copies: int, row_bits: int, family: Family) -> None:
        self.slot_bits, self.rows, self.family = ceil_log2(slots), -(-slots // row_bits), family
        writing = {"clear": In(1), "push": In(1), "bit": In(1), "push_row": In(1), "row": In(row_bits)}
        super().__init__(writing | {"slots": In(copies * self.slot_bits), "bits": Out(copies)})

    def elaborate(self, platform: Any) -> Module:
        m, split = Module(), exact_log2(len(self.row))
        filled, partial = Signal(self.slot_bits), Signal.like(self.row)
        column, row = filled[:split], filled[split:]
        word = Mux(self.push_row, self.row, Mux(column == 0, 0, partial) | self.bit << column)
        # A whole row goes after the one that the single bits began.
        address = row + (self.push_row & (column != 0))
        with m.If(self.clear):
            m.d.sync += filled.eq(0)
        with m.Elif(self.push):
            m.d.sync += [filled.eq(filled + 1), partial.eq(word)]
        with m.Elif(self.push_row):
            m.d.sync += row.eq(row + 1)

        bits = []
        slots = [self.slots.word_select(copy, self.slot_bits) for copy in range(len(self.bits))]
        columns = delayed(m, Cat(slot[:split] for slot in slots))
        for copy, slot in enumerate(slots):
            m.submodules[f"copy_{copy}"] = memory = new_memory(len(self.row), self.rows, self.family)
            reader, writer = memory.read_port(), memory.write_port()
            m.d.comb += [
                writer.addr.eq(address),
                writer.data.eq(word),
                writer.en.eq(self.push | self.push_row),
            ]
            m.d.comb += reader.addr.eq(slot[split:])
            bits.append(reader.data.bit_select(columns.word_select(copy, split), 1) if split else reader.data)
        m.d.comb += self.bits.eq(Cat(bits))
        return m


def wiring_bank(slots: np.ndarray, pins: int, most_pins: int, copies: int, most_slots: int) -> Bank:
    """Return the table for `Gather`, from `slots[tuple, pin]`. Tuples are padded to `pins` with zeros."""
    beats = np.pad(slots, ((0, 0), (0, pins - slots.shape[1]))).reshape(-1, copies)
    return Bank(most_pins // copies, {"slots": Column(range(most_slots), beats, copies)})


class Gather(wiring.Component):
    """Reads the wiring table's next tuple on `start`, which may come again after `last_beat`.

    The store's `bits` hold a beat while `valid`; `next_beat` numbers it a cycle before.
    """

    LATENCY = 2  # cycles from `start` to `done`, beyond the beats

    def __init__(self, table: BankPort, store: SignalStore, most_pins: int) -> None:
        self.table, self.store, self.most_pins = table, store, most_pins
        beats = range(most_pins // len(store.bits))
        inputs = {"rewind": In(1), "start": In(1), "last_beat": In(beats)}
        super().__init__(inputs | {"next_beat": Out(beats), "valid": Out(1), "done": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m, beat, address = Module(), Signal.like(self.last_beat), self.table.address
        active = self.start | (beat != 0)
        with m.If(self.rewind):
            m.d.sync += address.eq(0)
        with m.Elif(active):
            m.d.sync += address.eq(address + 1)
            count_round(m, beat, self.last_beat)
        m.d.comb += self.store.slots.eq(self.table.data.slots)
        m.d.sync += [self.next_beat.eq(beat), self.valid.eq(delayed(m, active))]
        m.d.sync += self.done.eq(delayed(m, active & (beat == self.last_beat), self.LATENCY))
        return m

    def collect(self, m: Module) -> Signal:
        """Return the tuple, which is whole from `done` until the next one's bits come."""
        whole, beat, bits = Signal(self.most_pins), delayed(m, self.next_beat), self.store.bits
        with m.If(self.valid):
            with m.If(beat == 0):
                m.d.sync += whole.eq(0)
            m.d.sync += whole.word_select(beat, len(bits)).eq(bits)
        return whole
