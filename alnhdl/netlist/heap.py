"""A sum in the making: columns of bits, where a bit of column c is worth 2**c."""

from bisect import insort
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from alnhdl.netlist.cells import FALSE, TRUE
from alnhdl.netlist.logic import Logic
from alnhdl.netlist.truth import majority, parity

Term = tuple[int, int]  # a literal and its weight


class Step(NamedTuple):
    """A counter's claim that what it took and what it gave have the same sum. `prove` checks it."""

    taken: list[Term]
    given: list[Term]


class Sum(NamedTuple):
    bits: list[int]
    steps: list[Step]


def net_weights(terms: Iterable[Term], constant: int = 0) -> tuple[Counter[int], int]:
    """Rewrite a sum over literals as one over nets, in which weights may be negative, and a constant."""
    weights: Counter[int] = Counter()
    for literal, weight in terms:
        weights[literal & ~1] += -weight if literal & 1 else weight
        constant += weight * (literal & 1)
    del weights[FALSE]
    return weights, constant


class Heap:
    """A full adder turns three bits of a column into one, and one of the next column.

    So the number of full adders in each column is known at the start. A zero fills up each column
    whose count of bits would be even.
    """

    def __init__(self, logic: Logic, terms: Iterable[Term], constant: int) -> None:
        weights, constant = net_weights(terms, constant)
        constant += sum(weight for weight in weights.values() if weight < 0)
        merged = [(net + (weight < 0), abs(weight)) for net, weight in weights.items()] + [(TRUE, constant)]
        self.logic = logic
        self.columns: list[list[int]] = []  # each with its earliest bits first
        self.adders: list[int] = []  # full adders that each column still needs
        self.steps: list[Step] = []
        carries = 0
        for column in range(sum(weight for _, weight in merged).bit_length()):
            bits = [literal for literal, weight in merged if weight >> column & 1]
            carries, odd = divmod(len(bits) + carries, 2)
            self.columns.append(sorted(bits if odd else [*bits, FALSE], key=logic.level))
            self.adders.append(carries)

    def take(self, column: int, count: int) -> list[int]:
        bits = self.columns[column][:count]
        del self.columns[column][:count]
        return bits

    def put(self, column: int, bit: int) -> None:
        insort(self.columns[column], bit, key=self.logic.level)

    def record(self, column: int, taken: Sequence[Sequence[int]], given: Sequence[Sequence[int]]) -> None:
        """Note a counter's step: the bits that it took and gave in each column from `column` up."""
        sides = (
            [(bit, 1 << at) for at, bits in enumerate(side, column) for bit in bits]
            for side in (taken, given)
        )
        self.steps.append(Step(*sides))

    def replace(self, column: int, taken: Sequence[int], total: int, *carries: int) -> None:
        """Put back what full adders have made of the bits `taken` from one column."""
        self.record(column, [taken], [[total], carries])
        self.adders[column] -= len(carries)
        self.put(column, total)
        for carry in carries:
            self.put(column + 1, carry)

    def full_adder(self, column: int, bits: Sequence[int]) -> None:
        self.replace(column, bits, self.logic.apply(parity, *bits), self.logic.apply(majority, *bits))

    def ready(self, column: int, count: int) -> int:
        """Return the level at which a column has `count` bits."""
        return self.logic.level(self.columns[column][count - 1]) if count else -1

    def result(self) -> Sum:
        return Sum([bit for (bit,) in self.columns], self.steps)
