"""Comparing a word with another, or with a set of constants that share their logic."""

from collections.abc import Iterable
from functools import lru_cache
from itertools import zip_longest
from typing import NamedTuple

from alnhdl.netlist import truth
from alnhdl.netlist.cells import FALSE, TRUE, Word
from alnhdl.netlist.family import Family
from alnhdl.netlist.logic import Logic


def greater(logic: Logic, left: Word, right: Word, *, top_bits: int = 0) -> int:
    """Return `left > right`, rippling up from the lowest bit with as many bits to a LUT as fit.

    The `top_bits` highest start a LUT of their own.
    """
    pairs = list(zip_longest(left, right, fillvalue=FALSE))
    result, inputs = FALSE, logic.support([*left, *right])
    for place, (a, b) in enumerate(pairs):
        starts = result & ~1 in inputs or place == len(pairs) - top_bits
        result = (logic.apply if starts else logic.extend)(truth.majority, result, a, b ^ 1)
    return result


def at_least(logic: Logic, word: Word, cuts: Iterable[int]) -> dict[int, int]:
    """Return the literal of `word >= cut` for each cut."""
    results = {cut: TRUE if cut <= 0 else FALSE for cut in cuts}
    wide = set()
    for cut in results:
        if 0 < cut < 1 << len(word):
            if _significant(cut, len(word)) > logic.family.lut_size:
                wide.add(cut)
            else:
                skipped = _trailing_zeros(cut)
                results[cut] = logic.look_up(-1 << (cut >> skipped), word[skipped:])
    if wide:
        results |= _split_cuts(logic, word, frozenset(wide))
    return results


class _Split(NamedTuple):
    """`word >= cut` is `high > top or (high >= top and low >= bottom)`.

    The last gate compares one of the two halves itself, or neither; cuts share the gates of the rest.
    """

    luts: float
    low_bits: int
    reads_high: bool
    reads_low: bool


def _split_cuts(logic: Logic, word: Word, cuts: frozenset[int]) -> dict[int, int]:
    _, place, reads_high, reads_low = _cheapest_split(logic.family, len(word), cuts)
    bottoms, tops = _halves(cuts, place)
    low, high = at_least(logic, word[:place], bottoms), at_least(logic, word[place:], tops)
    results = {}
    for cut in sorted(cuts):
        top, bottom = divmod(cut, 1 << place)
        halves = (low[bottom], high[top], high[top + 1])
        compared = halves[:1] if reads_low else halves[1:] if reads_high else ()
        inline = [literal for literal in compared if literal & ~1 not in logic.support(word)]
        results[cut] = logic.apply(lambda low, high, above: above | high & low, *halves, inline=inline)
    return results


@lru_cache(maxsize=1 << 16)
def _cheapest_split(family: Family, width: int, cuts: frozenset[int]) -> _Split:
    size = family.lut_size
    unused = min(map(_trailing_zeros, cuts))
    options = [(width - bits, True, False) for bits in (size - 1, size - 2)]
    options += [(unused + bits, False, True) for bits in (size - 2, size - 3)]
    options += [(unused + bits, False, False) for bits in (size, size - 1)]
    splits = []
    for place, reads_high, reads_low in options:
        bottoms, tops = _halves(cuts, place)
        pins = (width - place if reads_high else 2) + (place - unused if reads_low else 1)
        # A last gate has a pin or two of its own, so it finds a partner less often than its size suggests.
        luts = len(cuts) * _price(family, pins + 1)
        luts += 0 if reads_low else _luts(family, place, bottoms)
        luts += 0 if reads_high else _luts(family, width - place, tops)
        splits.append(_Split(luts, place, reads_high, reads_low))
    return min(splits, key=lambda split: split.luts)


def _luts(family: Family, width: int, cuts: frozenset[int]) -> float:
    sizes = {cut: _significant(cut, width) for cut in cuts if 0 < cut < 1 << width}
    wide = frozenset(cut for cut, bits in sizes.items() if bits > family.lut_size)
    narrow = sum(_price(family, bits) for bits in sizes.values() if 1 < bits <= family.lut_size)
    return narrow + (_cheapest_split(family, width, wide).luts if wide else 0)


def _price(family: Family, pins: int) -> float:
    return 0.625 if family.dual and pins < family.lut_size else 1


def _halves(cuts: frozenset[int], place: int) -> tuple[frozenset[int], frozenset[int]]:
    tops = frozenset((cut >> place) + step for cut in cuts for step in (0, 1))
    return frozenset(cut % (1 << place) for cut in cuts), tops


def _trailing_zeros(cut: int) -> int:
    return (cut & -cut).bit_length() - 1


def _significant(cut: int, width: int) -> int:
    return width - _trailing_zeros(cut)
