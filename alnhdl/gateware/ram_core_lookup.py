"""Finding one large RAM node's entry: through hashes, or by a search among its keys.

Each form has tables, which arrange a scorer for block RAM, and a lookup. A lookup begins a node when
its `Gather` is done, at most once in `period` cycles, and shows the entry `latency` cycles later.
"""

from functools import reduce
from operator import xor
from typing import Any, NamedTuple

import numpy as np
from amaranth import Array, Cat, Module, Mux, Signal

from alnhdl.gateware.banked_signals import Gather, count_round, delayed
from alnhdl.gateware.banked_sizes import Room, Sizes
from alnhdl.gateware.banks import Bank, Column, Ports, settings_bank
from alnhdl.model import HashedRams, SparseRams

_WORD_BITS = 36  # entries share a word, since tools are slow over very deep memories


class Timing(NamedTuple):
    period: int
    latency: int


class HashedTables:
    """Bloom filters. Unless they count, an entry is one bit: whether it passes the threshold."""

    def __init__(self, rams: HashedRams, lanes: int, learns: bool) -> None:
        self.rams, self.lanes, self.learns = rams, lanes, learns
        self.counts = learns or rams.threshold is None
        self.largest = rams.ceiling if learns else int(rams.counts.max()) if self.counts else 1

    def sizes(self, room: Room) -> Sizes:
        may_grow = self.rams.threshold is None
        return {
            "hashes": len(self.rams.hashes),
            "entries in a filter": room.side(self.rams.counts.shape[2], 4096),
            "entries in all": room.count(self.rams.counts.size),
            "bits in an entry": room.bits(self.largest) if may_grow else max(self.largest.bit_length(), 1),
        }

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        rams, slots, entry_bits = self.rams, sizes["entries in a filter"], sizes["bits in an entry"]
        count, pins = sizes["hashes"], sizes["pins to a node"]
        hashes = np.zeros((count, pins), np.uint32)  # a spare hash repeats one, which changes nothing
        hashes[:, : rams.pins.shape[2]] = rams.hashes[np.arange(count) % len(rams.hashes)]
        by_beat = Column(range(slots), hashes.T.reshape(pins // self.lanes, -1), self.lanes * count)
        entries = rams.counts if self.counts else rams.counts >= (rams.threshold or 0)
        per_word = 1 << (_WORD_BITS // entry_bits).bit_length() - 1
        words = np.pad(entries.ravel(), (0, -entries.size % per_word)).reshape(-1, per_word)
        depth = sizes["entries in all"] // per_word + 1
        return {
            "filter_settings": settings_bank(entries=(range(slots + 1), entries.shape[2])),
            "hashes": Bank(pins // self.lanes, {"words": by_beat}),
            "filters": Bank(depth, {"entries": Column(entry_bits, words, per_word)}),
        }

    def timing(self, sizes: Sizes) -> Timing:
        period = sizes["hashes"] * (1 + self.learns)
        return Timing(period, period + 3 - self.learns)

    def look_up(self, m: Module, sizes: Sizes, ports: Ports, gather: Gather, node: Any, teach: Any) -> Signal:
        """Return the node's least entry. If `teach`, add 1 to each entry that is below the ceiling."""
        filters, count, entry_bits = ports["filters"], sizes["hashes"], sizes["bits in an entry"]
        mixed = self._hash(m, ports, gather)
        held, base, teaching = Signal.like(mixed), Signal(range(sizes["entries in all"])), Signal()
        step, busy = Signal(range(self.timing(sizes).period)), Signal()
        with m.If(busy), m.If(count_round(m, step, self.timing(sizes).period - 1)):
            m.d.sync += busy.eq(0)
        with m.If(gather.done):
            m.d.sync += [held.eq(mixed), teaching.eq(teach), busy.eq(1)]
            m.d.sync += base.eq(Mux(node == 0, 0, base + ports["filter_settings"].data.entries))

        # A core that learns stays on each hash for a second cycle, in which it can write.
        index, reads = (step[1:], busy & ~step[0]) if self.learns else (step, busy)
        slots = [held.word_select(each, len(held) // count) for each in range(count)]
        place, entries = base | Array(slots)[index], filters.items("entries")
        split = len(entries).bit_length() - 1
        m.d.comb += filters.address.eq(place[split:])
        column, arrived = delayed(m, place[:split]), delayed(m, reads)
        entry = filters.data.entries.bit_select(column, 1) if entry_bits == 1 else Array(entries)[column]

        value, least = Signal(entry_bits), Signal(entry_bits)
        with m.If(arrived):
            m.d.sync += value.eq(entry)
        with m.If(delayed(m, arrived) & (delayed(m, index == 0, 2) | (value < least))):
            m.d.sync += least.eq(value)
        if self.learns:
            repeats = Array(Cat(slot == other for other in slots[:at]).any() for at, slot in enumerate(slots))
            grows = self.grows(entry, ports["settings"].data.ceiling, delayed(m, repeats[index]))
            grown = Cat(Mux(column == at, entry + 1, old)[:entry_bits] for at, old in enumerate(entries))
            m.d.comb += [filters.write.eq(arrived & teaching & grows), filters.write_data.eq(grown)]
        return least

    @staticmethod
    def grows(entry: Any, ceiling: Any, repeated: Any) -> Any:
        """The learning rule. `repeated`: an earlier hash of this sample gave the same slot."""
        return (entry < ceiling) & ~repeated

    def _hash(self, m: Module, ports: Ports, gather: Gather) -> Signal:
        """Return every hash's slot, side by side, as they stand when the gather is done."""
        words, bits = ports["hashes"].data.words, gather.store.bits
        m.d.comb += ports["hashes"].address.eq(gather.next_beat)
        mixed = Signal(len(words) // len(bits))
        chosen = [Mux(bit, words.word_select(lane, len(mixed)), 0) for lane, bit in enumerate(bits)]
        with m.If(gather.valid):
            m.d.sync += mixed.eq(reduce(xor, chosen, Mux(gather.done, 0, mixed)))
        with m.Elif(gather.done):
            m.d.sync += mixed.eq(0)
        return mixed


class SparseTables:
    """The keys that add to a score, in order, node after node."""

    def __init__(self, rams: SparseRams) -> None:
        kept = rams.counts >= (rams.threshold or 1)
        self.keys, self.counts = rams.keys[kept], rams.threshold is None
        self.entries = rams.counts[kept] if self.counts else kept[kept]
        self.stops = np.append(0, np.cumsum(kept))[rams.starts[1:]]

    def sizes(self, room: Room) -> Sizes:
        return {
            "keys": room.depth(max(len(self.keys), 1)),
            "steps in a search": room.bits(int(np.diff(self.stops, prepend=0).max())),
            "bits in an entry": room.bits(int(self.entries.max(initial=1))) if self.counts else 1,
        }

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        key = Column(sizes["pins to a node"], self.keys)
        entry = Column(sizes["bits in an entry"], self.entries)
        return {
            "stops": Bank(sizes["RAM nodes"], {"stop": Column(range(sizes["keys"] + 1), self.stops)}),
            "keys": Bank(sizes["keys"], {"key": key, "entry": entry}),
        }

    def timing(self, sizes: Sizes) -> Timing:
        cycles = 2 * sizes["steps in a search"] + 1
        return Timing(cycles, cycles)

    def look_up(self, m: Module, sizes: Sizes, ports: Ports, gather: Gather, node: Any, teach: Any) -> Signal:
        """Return the entry of the node's key that equals the tuple, or 0, by halving."""
        keys, stop = ports["keys"], ports["stops"].data.stop
        low, high, start = Signal.like(stop), Signal.like(stop), Signal.like(stop)
        sought, entry, arrived = Signal.like(keys.data.key), Signal.like(keys.data.entry), Signal()
        middle, address = (low + high) >> 1, gather.collect(m)
        m.d.comb += [ports["stops"].address.eq(node), keys.address.eq(middle)]
        m.d.sync += arrived.eq(~arrived & (low != high))
        with m.If(gather.done):
            m.d.sync += [low.eq(Mux(node == 0, 0, start)), high.eq(stop), start.eq(stop)]
            m.d.sync += [sought.eq(address), entry.eq(0), arrived.eq(0)]
        with m.Elif(arrived):
            with m.If(keys.data.key < sought):
                m.d.sync += low.eq(middle + 1)
            with m.Else():
                m.d.sync += high.eq(middle)
            with m.If(keys.data.key == sought):
                m.d.sync += entry.eq(keys.data.entry)
        return entry
