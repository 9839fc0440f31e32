"""Hamming distances to a row of stored patterns each cycle, and the index of the nearest."""

from typing import Any

from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from alnhdl.gateware.banked_signals import delayed
from alnhdl.model.nearest import SPAN

_HALVINGS_A_STAGE = 3
_COUNTING_STAGES = exact_log2(SPAN) // _HALVINGS_A_STAGE


def count_ones(m: Module, word: Any, lanes: int) -> list[Any]:
    """Count the ones of `lanes` interleaved vectors, by adding one half of the word to the other.

    The sums are kept as bit planes: a few wide operations simulate far faster than many small adders.
    """
    planes = [word]
    for halving in range(1, exact_log2(SPAN) + 1):
        half = len(planes[0]) // 2
        sums, carry = [], None
        for plane in planes:
            low, high = plane[:half], plane[half:]
            either, both = low ^ high, low & high
            sums.append(either if carry is None else either ^ carry)
            carry = both if carry is None else both | either & carry
            carry = _named(m, carry)
        planes = [_named(m, plane, registered=halving % _HALVINGS_A_STAGE == 0) for plane in [*sums, carry]]
    return [Cat(plane[lane] for plane in planes) for lane in range(lanes)]


def _named(m: Module, value: Any, registered: bool = False) -> Signal:
    """Give a value a wire, since Amaranth repeats an expression wherever it is used."""
    wire = Signal(len(value), name="plane")
    m.d["sync" if registered else "comb"] += wire.eq(value)
    return wire


class NearestSearch(wiring.Component):
    """Compares `query` with each `word` that is `valid`, and keeps the nearest pattern's index in `winner`.

    A word holds SPAN synapses of `lanes` patterns, with synapse s of lane l at bit `s * lanes + l`.
    The words of a row come `part` by part up to `last_part`, and rows in order after `clear`. Patterns
    from `stored` on are ignored. `winner` takes `latency` cycles to follow a word.
    """

    def __init__(self, synapses: int, lanes: int, most_stored: int) -> None:
        self.lanes, parts = lanes, range(synapses // SPAN)
        setting = {"query": In(synapses), "stored": In(range(most_stored + 1)), "last_part": In(parts)}
        words = {"clear": In(1), "valid": In(1), "part": In(parts), "word": In(SPAN * lanes)}
        super().__init__(setting | words | {"spread": Out(SPAN * lanes), "winner": Out(range(most_stored))})

    @staticmethod
    def latency(lanes: int) -> int:
        return _COUNTING_STAGES + exact_log2(lanes) + 3

    def elaborate(self, platform: Any) -> Module:
        m, lanes, piece = Module(), self.lanes, Signal(SPAN)
        m.d.comb += piece.eq(self.query.word_select(self.part, SPAN))
        m.d.comb += self.spread.eq(Cat(bit.replicate(lanes) for bit in piece) if lanes > 1 else piece)
        differences = Signal.like(self.word)
        with m.If(self.valid):
            m.d.sync += differences.eq(self.word ^ self.spread)
        counts = count_ones(m, differences, lanes)
        marks = Cat(self.part == 0, self.valid & (self.part == self.last_part))
        first, whole = delayed(m, marks, 1 + _COUNTING_STAGES)

        distances = [Signal(range(len(self.query) + 2), name="distance") for _ in counts]
        for distance, count in zip(distances, counts, strict=True):
            m.d.sync += distance.eq(count + Mux(first, 0, distance))
        # Spare lanes lose to all others. The first lane is spare only when nothing is stored.
        left, whole = Signal.like(self.stored), delayed(m, whole)
        with m.If(self.clear):
            m.d.sync += left.eq(self.stored)
        with m.Elif(whole):
            m.d.sync += left.eq(left - lanes)
        split = exact_log2(lanes)
        keys = [
            Cat(Const(at, split), distance, left <= at if at else 0) for at, distance in enumerate(distances)
        ]
        while len(keys) > 1:
            keys = [delayed(m, Mux(b < a, b, a)) for a, b in zip(keys[::2], keys[1::2], strict=True)]

        lane, distance = keys[0][:split], keys[0][split:-1]
        least, row = Signal(len(distance)), Signal.like(self.winner)
        whole = delayed(m, whole, split)
        with m.If(self.clear):
            m.d.sync += [least.eq(-1), row.eq(0)]
        with m.Elif(whole):
            m.d.sync += row.eq(row + 1)
            with m.If(distance < least):
                m.d.sync += [least.eq(distance), self.winner.eq(Cat(lane, row))]
        return m
