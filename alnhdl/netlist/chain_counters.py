"""Counters on the carry chain of a 7-series slice.

A stage of the chain is a full adder of its carry and two bits that its LUT makes. The LUT has room for
more: a second full adder, or a whole voting node. Chains are strung together from the atoms below.
"""

from collections.abc import Container, Iterable
from functools import lru_cache
from typing import NamedTuple

from alnhdl.netlist.cells import FALSE, TRUE, Chain, Lut, Stage
from alnhdl.netlist.heap import Heap
from alnhdl.netlist.truth import all_ones, majority, parity


class Atom(NamedTuple):
    """One stage or two. Each field has an entry for each stage's column."""

    bits: tuple[int, ...]  # taken from the heap, beside the carry
    adders: tuple[int, ...]  # full adders' worth of work, beside those that come with a node


NODE = Atom((1,), (0,))  # a bit and a node of up to five pins: the node's own LUT does the adding
TERNARY = Atom((4,), (2,))  # the LUT's second output is a carry, so `generate` takes the bypass pin
SIX = Atom((6, 0), (3, 1))
FOUR = Atom((4, 1), (2, 1))
PLAIN = Atom((2,), (1,))
ATOMS = (NODE, TERNARY, SIX, FOUR, PLAIN)


class _Move(NamedTuple):
    ready: float
    column: int
    atom: Atom | None  # None ends the chain


class ChainCounter:
    """Always makes the earliest move that does not raise the least number of LUTs still needed."""

    def __init__(self, heap: Heap, private: Container[int]) -> None:
        self.heap, self.logic = heap, heap.logic
        self.nodes: list[list[int]] = []
        for column, bits in enumerate(heap.columns):
            sizes = {bit: len(self.logic.support([bit], [bit])) for bit in bits if bit & ~1 in private}
            # The widest go in, because narrow ones can share a LUT with each other.
            fitting = sorted((bit for bit in sizes if 1 < sizes[bit] <= 5), key=lambda bit: -sizes[bit])
            chosen = set(fitting[: heap.adders[column]])
            self.nodes.append([bit for bit in reversed(bits) if bit in chosen])
            bits[:] = [bit for bit in bits if bit not in chosen]
            heap.adders[column] -= len(chosen)

    def run(self) -> None:
        while any(self.heap.adders) or any(self.nodes):
            moves = (move for column in range(len(self.nodes)) for move in self._moves(column, starts=True))
            self._build_chain(self._choose(moves, None))

    def _moves(self, column: int, *, starts: bool) -> Iterable[_Move]:
        heap = self.heap
        if not (heap.adders[column] or self.nodes[column]):
            return
        for atom in ATOMS:
            bits = (atom.bits[0] + starts, *atom.bits[1:])
            if any(
                len(heap.columns[at]) < count or heap.adders[at] < adders
                for at, (count, adders) in enumerate(zip(bits, atom.adders, strict=True), column)
            ):
                continue
            ready = max(heap.ready(at, count) for at, count in enumerate(bits, column))
            if atom is NODE:
                if self.nodes[column]:
                    yield _Move(max(ready, self.logic.level(self.nodes[column][-1]) - 1), column, atom)
            # A slice's first bypass pin carries either `generate` or a carry that is not 0.
            elif atom is not TERNARY or not starts or self._has_zero(column):
                yield _Move(ready, column, atom)

    def _has_zero(self, column: int) -> bool:
        return FALSE in self.heap.columns[column][:2]

    def _choose(self, moves: Iterable[_Move], open_column: int | None) -> _Move:
        adders, nodes = self.heap.adders, [len(nodes) for nodes in self.nodes]
        zeros = [int(self._has_zero(column)) for column in range(len(nodes))]

        def luts_after(column: int | None, atom: Atom | None) -> int:
            """Price `atom` and all that is left after it. The chain stays open, unless `column` is None."""
            left, absorbing, entries, luts = list(adders), list(nodes), list(zeros), 0
            if column is not None:
                if atom:
                    absorbing[column] -= atom is NODE
                    entries[column] = 0
                    for count in atom.adders:
                        left[column] -= count
                        column, luts = column + 1, luts + (atom is not NODE)
                entries[column] += 1
            return luts + _least_luts(tuple(zip(left, absorbing, entries, strict=True)))

        least, priced = luts_after(open_column, None), []
        for move in sorted(moves, key=lambda move: move.ready):
            luts = luts_after(move.column if move.atom else None, move.atom)
            if luts <= least:
                return move
            priced.append((luts, move))
        return min(priced, key=lambda pair: pair[0])[1]

    def _build_chain(self, move: _Move) -> None:
        heap, logic = self.heap, self.logic
        first = column = move.column
        stages: list[Stage] = []
        level, atom = int(move.ready) + 1, move.atom
        assert atom
        carry_in, *bits = sorted(heap.take(column, atom.bits[0] + 1), key=self._polarity_price)
        while True:
            stages += self._stages(atom, column, stages[-1].carry if stages else carry_in, bits, level)
            for adders in atom.adders:
                heap.adders[column] -= adders
                column += 1
            end = _Move(level - 0.5, column, None)  # better than waiting for late bits
            move = self._choose([*self._moves(column, starts=False), end], column)
            if move.atom is None:
                break
            level, atom = max(level, int(move.ready) + 1), move.atom
            bits = sorted(heap.take(column, atom.bits[0]), key=self._polarity_price)
        if atom is PLAIN and len(stages) == 1:  # as two gates, a lone adder may melt into its readers
            heap.steps.pop()
            heap.adders[first] += 1
            heap.full_adder(first, [carry_in, *bits])
            return
        logic.add_chain(Chain(carry_in, tuple(stages)), level)
        for at, bit in enumerate([*(stage.sum for stage in stages), stages[-1].carry], first):
            heap.put(at, bit)

    def _polarity_price(self, bit: int) -> int:
        """Rank a bit for a pin that cannot invert. A gate drives either polarity for free, but not both."""
        if bit <= TRUE:  # given a carry of 1, Yosys would spend an inverter on the first sum
            return 0 if bit == FALSE else 4
        return 2 if bit & ~1 in self.logic.gates else 3 if bit & 1 else 1

    def _stages(self, atom: Atom, column: int, carry: int, bits: list[int], level: int) -> list[Stage]:
        """Build an atom. The first of `bits` goes where it is not inverted: the sixth pin, or the bypass."""
        heap, logic = self.heap, self.logic
        node = [self.nodes[column].pop()] if atom is NODE else []
        upper = heap.take(column + 1, 1) if atom is FOUR else []
        direct, *others = *bits, *node

        def stage(pins: list[int], *tables: int, side: tuple[int, ...] = ()) -> Stage:
            masked = tuple(table & all_ones(len(pins)) for table in tables)
            lut = Lut(tuple(pins), masked, side, "nodes" if node else logic.part)
            return Stage(lut, logic.new_net(level), logic.new_net(level), direct if side else None)

        pins = sorted(logic.support([direct, *others], node))
        if len(pins) == 6:
            pins = [*sorted(logic.support(others, node)), direct]
        (last,), tables = logic.tables([direct], pins), logic.tables(others, pins, node)
        odd = parity(*tables)
        if atom is TERNARY:
            heap.put(column + 1, side := logic.new_net(level - 1))
            stages = [stage(pins, odd ^ last, majority(*tables), side=(side,))]
        else:
            stages = [stage(pins, odd ^ last, odd)]
        if atom is FOUR or atom is SIX:
            pins = sorted(logic.support(others + upper))
            a, b, c, *rest = logic.tables(others + upper, pins)
            second = rest[0] if upper else majority(a ^ b ^ c, *rest)
            stages.append(stage(pins, majority(a, b, c) ^ second, second))
        given = [*([each.sum] for each in stages), [stages[-1].carry, *stages[-1].lut.outputs]]
        heap.record(column, [[carry, direct, *others], upper], given)
        return stages


@lru_cache(maxsize=1 << 16)
def _least_luts(columns: tuple[tuple[int, int, int], ...], covered: int = 0, arriving: int = 0) -> int:
    """Return a lower bound on the LUTs for columns of (adders, nodes, other ways into a TERNARY).

    Atoms of the column below do `covered` of the first column's adders, and `arriving` carries come up.
    """
    (adders, nodes, entries), *rest = columns
    adders -= covered
    if not rest:
        return 0
    entries += arriving
    fewest = min(max(adders - 2 * entries, 0) // 3, rest[0][0])
    costs = []
    for wide in range(max(fewest - 1, 0), min(fewest + 2, (adders + 1) // 3, rest[0][0]) + 1):
        left = max(adders - 3 * wide, 0)  # where it is one short, the last SIX is a FOUR
        stages = left - min(entries, left // 2)
        going_on = min(nodes + stages + covered, rest[0][0])
        costs.append(2 * wide + stages + _least_luts(tuple(rest), wide, going_on))
    return min(costs)
