"""Memories whose contents are a model, and the byte port that reloads them and reads them back."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import Any, NamedTuple

import numpy as np
from amaranth import Array, Cat, Module, Mux, Shape, Signal
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from alnhdl.errors import require
from alnhdl.gateware.banked_sizes import round_up
from alnhdl.gateware.core import StatePort
from alnhdl.netlist.family import Family

# The (depth, width) that one block can take, shallowest first.
_ICE40_BLOCK = ((256, 16), (512, 8), (1024, 4), (2048, 2))
_18_KBIT_BLOCK = ((512, 36), (1024, 18), (2048, 9), (4096, 4), (8192, 2), (16384, 1))


def block_shapes(family: Family) -> tuple[tuple[int, int], ...]:
    return _ICE40_BLOCK if family.name == "ice40" else _18_KBIT_BLOCK


def block_rams(width: int, depth: int, family: Family) -> int:
    """Estimate the blocks that one memory takes. A small one stays in the logic."""
    if depth == 1 or (width * depth <= 384 if family.name != "ecp5" else depth <= 64):
        return 0
    # Runs of a memory's depth can share a block only where a write enable separates them.
    byte = 1 if family.name == "ice40" else 9
    return min(
        ceil(round_up(width, min(byte, columns)) * ceil(depth / rows) / columns)
        for rows, columns in block_shapes(family)
    )


def new_memory(width: int, depth: int, family: Family, init: Any = ()) -> Memory:
    # An iCE40 has no LUT RAM, and Yosys would spend a whole block on a few bytes.
    in_logic = family.name == "ice40" and not block_rams(width, depth, family)
    return Memory(shape=width, depth=depth, init=init, attrs={"ram_style": "logic"} if in_logic else {})


class Column(NamedTuple):
    """One field of a bank's words: a number, or `items` unsigned numbers side by side."""

    shape: Any
    values: Any  # [word] or [word, item]; what is left out is 0
    items: int = 1

    @property
    def width(self) -> int:
        return Shape.cast(self.shape).width

    @property
    def dtype(self) -> np.dtype:
        return np.min_scalar_type((1 << self.width) - 1).newbyteorder("<")


@dataclass(frozen=True)
class Bank:
    """A memory and its contents. In an image each word takes whole bytes, the lowest first."""

    depth: int
    columns: Mapping[str, Column]

    @cached_property
    def layout(self) -> data.StructLayout:
        shapes = {name: c.shape if c.items == 1 else c.width * c.items for name, c in self.columns.items()}
        return data.StructLayout(shapes)

    @property
    def width(self) -> int:
        return self.layout.size

    @property
    def word_bytes(self) -> int:
        return -(-self.width // 8)

    def without(self, name: str) -> "Bank":
        """Return the bank with zeros in one column."""
        return Bank(self.depth, {**self.columns, name: self.columns[name]._replace(values=())})

    def pack(self) -> np.ndarray:
        """Return the contents as [word, byte]."""
        bits = np.zeros((self.depth, self.width), np.uint8)
        for name, column in self.columns.items():
            values = np.asarray(column.values).astype(column.dtype, order="C")
            if values.size:
                octets = values.reshape(-1, 1).view(np.uint8)
                given = np.unpackbits(octets, 1, column.width, "little").reshape(len(values), -1)
                bits[: len(values), self.layout[name].offset :][:, : given.shape[1]] = given
        return np.packbits(bits, 1, "little")

    def unpack(self, packed: np.ndarray) -> dict[str, np.ndarray]:
        """Return each column of `packed` as unsigned [word, item]."""
        bits, found = np.unpackbits(packed, 1, self.width, "little"), {}
        for name, column in self.columns.items():
            own = bits[:, self.layout[name].offset :][:, : column.width * column.items]
            octets = np.packbits(own.reshape(self.depth, column.items, -1), 2, "little")
            whole = np.pad(octets, ((0, 0), (0, 0), (0, column.dtype.itemsize - octets.shape[2])))
            found[name] = whole.view(column.dtype)[..., 0]
        return found


def settings_bank(**fields: tuple[Any, int]) -> Bank:
    """Return a bank of one word, from each field's (shape, value). It becomes a register."""
    return Bank(1, {name: Column(shape, [value]) for name, (shape, value) in fields.items()})


def to_image(banks: Mapping[str, Bank]) -> bytes:
    return b"".join(bank.pack().tobytes() for bank in banks.values())


def from_image(banks: Mapping[str, Bank], image: bytes) -> dict[str, dict[str, np.ndarray]]:
    """Return the columns that `image` holds, for banks of these shapes."""
    ends = np.cumsum([bank.depth * bank.word_bytes for bank in banks.values()])
    require(len(image) == ends[-1], f"the core's state has {len(image):,} bytes, not {ends[-1]:,}")
    parts = zip(banks.items(), np.split(np.frombuffer(image, np.uint8), ends[:-1]), strict=True)
    return {name: bank.unpack(part.reshape(bank.depth, -1)) for (name, bank), part in parts}


class BankPort:
    """The core's side of a bank. `data` follows `address` by a cycle; `write` stores at `address`."""

    def __init__(self, name: str, bank: Bank) -> None:
        self._columns = bank.columns
        self.address = Signal(range(bank.depth), name=f"{name}_address")
        self.data: Any = data.View(bank.layout, Signal(bank.width, name=f"{name}_data"))
        self.write = Signal(name=f"{name}_write")
        self.write_data: Any = data.View(bank.layout, Signal(bank.width, name=f"{name}_write_data"))

    def items(self, name: str) -> list[Any]:
        """Return the numbers that lie side by side in one column of `data`."""
        column = self._columns[name]
        return [self.data[name].word_select(at, column.width) for at in range(column.items)]


Ports = Mapping[str, BankPort]


class Memories(wiring.Component):
    """Holds `banks`, each with a `BankPort` in `ports`, and serves their image on `state`.

    The next byte of the image takes three cycles; any other takes a cycle more for each byte on the
    way to it. Until `settled`, the ports' data may not be what their addresses ask for.
    """

    def __init__(self, banks: Mapping[str, Bank], family: Family) -> None:
        self.banks, self.family = banks, family
        self.ports = {name: BankPort(name, bank) for name, bank in banks.items()}
        super().__init__({"state": In(StatePort()), "settled": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m, state, banks = Module(), self.state, list(self.banks.values())
        widest = max(bank.word_bytes for bank in banks)
        # Words are no power of two long, so a cursor counts its way to an address.
        position, index = Signal.like(state.address), Signal(range(len(banks) + 1))
        row, byte = Signal(range(max(bank.depth for bank in banks))), Signal(range(widest))
        word, fetched, was_idle = Signal(8 * widest), Signal(), Signal()
        m.d.sync += was_idle.eq(~state.valid)
        m.d.comb += [self.settled.eq(was_idle & ~state.valid), state.read_data.eq(word.word_select(byte, 8))]

        old: Any = 0
        for number, name in enumerate(self.banks):
            chosen = state.valid & (index == number)
            self._add_bank(m, name, chosen, row, chosen & state.ready & state.write, word)
            old = Mux(chosen, self.ports[name].data.as_value(), old)

        m.d.sync += [fetched.eq(0), state.ready.eq(0)]
        with m.If(state.valid):
            with m.If(state.address < position):
                m.d.sync += Cat(position, index, row, byte).eq(0)
            with m.Elif(state.ready | (state.address != position)):
                m.d.sync += [position.eq(position + 1), byte.eq(byte + 1)]
                with m.If(byte == Array([*(bank.word_bytes - 1 for bank in banks), 0])[index]):
                    m.d.sync += [byte.eq(0), row.eq(row + 1)]
                    with m.If(row == Array([*(bank.depth - 1 for bank in banks), 0])[index]):
                        m.d.sync += [row.eq(0), index.eq(index + (index != len(banks)))]
            with m.Elif(fetched):
                m.d.sync += [word.eq(old), state.ready.eq(1)]
                with m.If(state.write):
                    m.d.sync += word.word_select(byte, 8).eq(state.write_data)
            with m.Else():
                m.d.sync += fetched.eq(1)
        return m

    def _add_bank(self, m: Module, name: str, chosen: Any, row: Any, write: Any, word: Any) -> None:
        bank, port = self.banks[name], self.ports[name]
        init = [int.from_bytes(octets, "little") for octets in bank.pack()]
        write, word = write | port.write, Mux(port.write, port.write_data, word[: bank.width])
        if bank.depth == 1:
            register = Signal(bank.width, init=init[0], reset_less=True, name=name)
            m.d.comb += port.data.eq(register)
            with m.If(write):
                m.d.sync += register.eq(word)
            return
        m.submodules[name] = memory = new_memory(bank.width, bank.depth, self.family, init)
        reader, writer, address = memory.read_port(), memory.write_port(), Mux(chosen, row, port.address)
        m.d.comb += [reader.addr.eq(address), port.data.eq(reader.data)]
        m.d.comb += [writer.addr.eq(address), writer.en.eq(write), writer.data.eq(word)]
