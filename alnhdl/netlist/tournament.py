"""Finding the highest of many scores by matches of two."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from alnhdl.netlist.cells import FALSE, Word
from alnhdl.netlist.comparators import greater
from alnhdl.netlist.logic import Logic
from alnhdl.netlist.truth import mux


class Entrant(NamedTuple):
    score: Word
    payload: Word  # what the winner hands on: its index, or its stored values
    runner_up: Word = ()
    match: tuple["Entrant", ...] = ()  # the two that this is the winner of; `prove` checks each match


def tournament(logic: Logic, entrants: Sequence[Entrant], *, runner_up: bool = False) -> Entrant:
    """Return the winner. The earlier entrant wins a tie."""
    if len(entrants) == 1:
        return entrants[0]
    half = 1 << (len(entrants) - 1).bit_length() - 1  # at a power of two, an index needs the fewest gates
    left, right = (
        tournament(logic, side, runner_up=runner_up) for side in (entrants[:half], entrants[half:])
    )
    later, score = _higher(logic, left.score, right.score)
    second: Word = ()
    if runner_up:
        beaten = _pick(logic, later, right.score, left.score)
        _, second = _higher(logic, beaten, _pick(logic, later, left.runner_up, right.runner_up))
    return Entrant(score, _pick(logic, later, left.payload, right.payload), second, (left, right))


def _higher(logic: Logic, left: Word, right: Word) -> tuple[int, list[int]]:
    """Return `right > left`, and the higher word.

    Its top two bits need not wait for the comparison, and can share dual LUTs with it: as many do so
    as leave the other bits in pairs.
    """
    pairs, dual = list(zip_longest(left, right, fillvalue=FALSE)), logic.family.dual
    top = [logic.apply(lambda a, b: a | b, *pair) for pair in pairs[-1:]]
    if pairs[1:] and not (dual and len(pairs) % 2):
        top.insert(0, logic.apply(lambda a, b, c, d: c & (a | ~b) | d & (b | ~a), *pairs[-1], *pairs[-2]))
    later = greater(logic, right, left, top_bits=2 if dual and len(pairs) > 3 else 0)
    return later, [logic.apply(mux, later, *pair) for pair in pairs[: len(pairs) - len(top)]] + top


def _pick(logic: Logic, select: int, low: Word, high: Word) -> list[int]:
    return [logic.apply(mux, select, *pair) for pair in zip_longest(low, high, fillvalue=FALSE)]
