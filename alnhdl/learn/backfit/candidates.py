"""The encoder bits that nodes may choose from, each with its price in LUTs."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.thermometer import encode
from alnhdl.model import Category, Encoder, Field, Test

_SAMPLE_CELLS = 1 << 22
_TABLE_BITS = 900  # about this many thresholds for a whole table
_MOST_BITS = 6000
_PIXEL_LEVELS = 4
_TWO_TONE = 0.88  # of the pixels' variance that one threshold explains
_RAW_BITS = 5  # of a number's highest bits that vary


class Candidates(NamedTuple):
    encoder: Encoder
    prices: np.ndarray  # by signal, so the constant comes first
    two_tone: bool  # images like ink on paper, for which one threshold says nearly all

    def select(self, bits: np.ndarray) -> "Candidates":
        return Candidates(self.encoder.select(bits), self.prices[np.append(0, bits + 1)], self.two_tone)


def propose(problem: Problem, job: Job, bits: int | None, rng: np.random.Generator) -> Candidates:
    """Offer `bits` thresholds for each field, or else what suits the data, free raw bits included."""
    fields = problem.layout.fields
    sample = problem.codes[_sample_rows(problem, rng)]
    taken = [index for index, field in enumerate(fields) if field.width]
    two_tone = False
    if problem.layout.image_shape:
        pixels = sample.ravel()[:: max(sample.size >> 18, 1) | 1]
        two_tone = _is_two_tone(pixels)
        cuts = _pixel_cuts(pixels, bits or (1 if two_tone else None))
        offers = [(Test.AT_LEAST, index, cut) for cut in cuts for index in taken]
    else:
        # Finer thresholds cost more and are shared less, so they need many rows or many LUTs to pay.
        useful = max(1.2 * len(problem.codes) ** 0.5, job.budget.luts / 1.5 / len(taken) if job.budget else 0)
        levels = bits or int(np.clip(min(_TABLE_BITS / len(taken), useful), 4, 160))
        offers = [
            (test, index, operand)
            for index in taken
            for test, operand in _column_offers(sample[:, index], fields[index], levels, raw=not bits)
        ]
    offers = offers or [(Test.BIT, taken[0], 0)]
    prices = [_price(test, fields[index], operand, job.lut_size) for test, index, operand in offers]
    everything = Candidates(Encoder(*np.array(offers).T), np.array([0.0, *prices]), two_tone)
    planes = encode(everything.encoder, problem.layout, sample).view(np.uint8)[1:]
    ones = np.unpackbits(planes, axis=1, count=len(sample), bitorder="little").sum(1, np.int64)
    rarer = np.minimum(ones, len(sample) - ones)
    floor = len(sample) // 100 if problem.layout.image_shape else 0
    count = np.clip(np.count_nonzero(rarer > floor), 1, _MOST_BITS)
    return everything.select(np.sort(np.lexsort((rng.random(len(rarer)), rarer <= floor))[:count]))


def _sample_rows(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Draw rows, rare classes more often, so that thresholds also fall where those are."""
    rows, count = len(problem.codes), int(np.clip(_SAMPLE_CELLS // problem.codes.shape[1], 500, 30_000))
    odds = np.ones(rows)
    if problem.task == "classify":
        odds = np.bincount(problem.targets)[problem.targets] ** -0.5
    steps = (np.arange(count) + rng.random()) / count * odds.sum()
    return np.searchsorted(odds.cumsum(), steps).clip(max=rows - 1)[:: max(count // (8 * rows), 1)]


def _column_offers(codes: np.ndarray, field: Field, levels: int, raw: bool) -> list[tuple[Test, int]]:
    values, counts = np.unique(codes, return_counts=True)
    if isinstance(field, Category):
        common = np.sort(values[np.argsort(-counts, kind="stable")[: levels if field.width > 1 else 0]])
        return [(Test.EQUALS, value) for value in common] + [(Test.BIT, bit) for bit in range(field.width)]
    offers = [(Test.AT_LEAST, cut) for cut in _round_cuts(values, counts, levels)]
    low, high = np.quantile(codes, [0.05, 0.95])
    top = min(int(high - low).bit_length() + 1, field.width - 1)
    return offers + [(Test.BIT, bit) for bit in range(max(top - _RAW_BITS + 1, 0), top) if raw]


def _round_cuts(values: np.ndarray, counts: np.ndarray, levels: int) -> list[int]:
    """Split the values into `levels` ranges, and take from each the threshold with most trailing zeros."""
    mass = np.sqrt(counts).cumsum()  # between quantiles of the rows and of the distinct values
    edges = np.searchsorted(mass, np.linspace(mass[0], mass[-1], levels + 1)).clip(max=len(values) - 1)
    ends = (values if len(values) <= levels + 1 else values[np.unique(edges)]).tolist()
    return [_roundest(low + 1, high) for low, high in pairwise(ends)]


def _roundest(low: int, high: int) -> int:
    if low <= 0 <= high:
        return 0
    spare = ((low - 1) ^ high).bit_length() - 1
    return high >> spare << spare


def _is_two_tone(pixels: np.ndarray) -> bool:
    return any(np.corrcoef(pixels, pixels >= cut)[0, 1] ** 2 > _TWO_TONE for cut in _pixel_cuts(pixels, 1))


def _pixel_cuts(pixels: np.ndarray, levels: int | None) -> list[int]:
    """Pixels are one kind of quantity, so they share their thresholds."""
    values, counts = np.unique(pixels, return_counts=True)
    if levels:
        return _round_cuts(values, counts, levels)
    cuts, faint = _round_cuts(values, counts, _PIXEL_LEVELS), (int(values[-1]) - int(values[0])) // 24 + 1
    if counts[0] > len(pixels) / 5:  # a plain background, so a faint threshold gives the outline
        cuts.append(_roundest(int(values[0]) + faint // 2 + 1, int(values[0]) + faint))
    return sorted(set(cuts))


def _price(test: Test, field: Field, operand: int, lut_size: int) -> float:
    """Estimate LUTs. Only the bits down to a threshold's lowest 1 matter, and one bit is a wire."""
    operand = int(operand)
    lowest = (operand & -operand or 1 << field.width - 1).bit_length() - 1
    read = {Test.BIT: 1, Test.EQUALS: field.width}.get(test, field.width - lowest)
    if read <= 1:
        return 0.0
    return 0.6 if read < lut_size else 1 + (read - lut_size) / (lut_size + 2)
