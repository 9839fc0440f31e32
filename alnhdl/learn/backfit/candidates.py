"""The encoder bits that nodes may choose from, each with its price in LUTs."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from alnhdl.learn.backfit.geometry import commonest
from alnhdl.learn.backfit.objective import Objective
from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.thermometer import encode
from alnhdl.model import Category, Encoder, Field, Test

_SAMPLE_CELLS = 1 << 22
_TABLE_BITS = 900  # about this many thresholds for a whole table
_FINE_COLUMNS, _FINE_LEVELS = 16, 31  # in a wide table, the most telling columns get more
_SURVEYED_SCORES = 64
_TREE_LEAVES, _TREE_COLUMNS = 32, 256
_MOST_BITS = 6000
_CATEGORIES = 256
_PIXEL_LEVELS = 4
_TWO_TONE = 0.88  # of the pixels' variance that one threshold explains
_RAW_BITS = 5  # of a number's highest bits that vary

Offer = tuple[Test, int, int]  # a test, its field and its operand


class Candidates(NamedTuple):
    encoder: Encoder
    prices: np.ndarray  # by signal, so the constant comes first
    two_tone: bool  # images like ink on paper, for which one threshold says nearly all


def propose(
    objective: Objective, job: Job, bits: int | None, held: np.ndarray, rng: np.random.Generator
) -> Candidates:
    """Offer `bits` thresholds for each field, or else what suits the data, free raw bits included."""
    layout, survey = objective.problem.layout, _Survey(objective, held, rng)
    taken, two_tone = [index for index, field in enumerate(layout.fields) if field.width], False
    if layout.image_shape:
        pixels = survey.codes.ravel()[:: max(survey.codes.size >> 18, 1) | 1]
        two_tone = _is_two_tone(pixels)
        cuts = _pixel_cuts(pixels, bits or (1 if two_tone else None))
        offers = [(Test.AT_LEAST, index, cut) for cut in cuts for index in taken]
    else:
        # Finer thresholds cost more and are shared less, so they need many rows or many LUTs to pay.
        afforded = job.budget.luts / 1.5 / len(taken) if job.budget else 0
        useful = max(1.2 * len(objective.problem.codes) ** 0.5, afforded)
        levels = bits or int(np.clip(min(_TABLE_BITS / len(taken), useful), 4, 160))
        offers = survey.offers(taken, levels, raw=not bits)
        if offers and not bits and _TABLE_BITS / len(taken) < _FINE_LEVELS / 2:
            telling = dict.fromkeys(
                offers[index][1] for index in np.argsort(-survey.merits(offers), kind="stable")
            )
            offers = list(
                dict.fromkeys(survey.offers(list(telling)[:_FINE_COLUMNS], _FINE_LEVELS, raw=True) + offers)
            )
        if not bits:
            offers = list(dict.fromkeys(offers + survey.edges(levels)))
    merits = survey.merits(offers) if offers else np.zeros(0)
    best = np.argsort(-merits, kind="stable")[: min(np.count_nonzero(merits >= 0), _MOST_BITS)]
    offers = [offers[index] for index in np.sort(best)] or [(Test.BIT, taken[0], 0)]
    prices = [_price(test, layout.fields[index], operand, job.lut_size) for test, index, operand in offers]
    return Candidates(Encoder(*np.array(offers).T), np.array([0.0, *prices]), two_tone)


class _Survey:
    """A sample of the rows, to place thresholds by."""

    def __init__(self, objective: Objective, held: np.ndarray, rng: np.random.Generator) -> None:
        self.layout, rows = objective.problem.layout, _sample_rows(objective.problem, rng)
        self.codes, targets = objective.problem.codes[rows], objective.targets(rows)[:_SURVEYED_SCORES]
        self.kept = ~np.isin(rows, held)
        self.leaning = ((targets - targets.mean(1, keepdims=True)) * self.kept).T

    def offers(self, columns: list[int], levels: int, raw: bool) -> list[Offer]:
        return [
            (test, index, operand)
            for index in columns
            for test, operand in _column_offers(self.codes[:, index], self.layout.fields[index], levels, raw)
        ]

    def edges(self, levels: int) -> list[Offer]:
        """Offer a small decision tree's thresholds: an even spread of `levels` may miss a sharp edge."""
        from sklearn.tree import DecisionTreeRegressor

        fine = [
            index
            for index, field in enumerate(self.layout.fields)
            if not isinstance(field, Category) and len(np.unique(self.codes[:, index])) > levels + 1
        ]
        if not fine:
            return []
        codes = self.codes[self.kept]
        tree = DecisionTreeRegressor(
            max_leaf_nodes=_TREE_LEAVES, max_features=min(codes.shape[1], _TREE_COLUMNS), random_state=0
        )
        passed = tree.fit(codes, self.leaning[self.kept]).decision_path(codes).tocsc()
        splits, offers = tree.tree_, []
        for node in np.flatnonzero(np.isin(splits.feature, fine)):
            index, sides = int(splits.feature[node]), (splits.children_left, splits.children_right)
            below, above = (codes[passed[:, [side[node]]].indices, index] for side in sides)
            offers.append((Test.AT_LEAST, index, _roundest(int(below.max()) + 1, int(above.min()))))
        return offers

    def merits(self, offers: list[Offer]) -> np.ndarray:
        """Return how much each bit says about the targets by itself; -1 for one that hardly varies."""
        rows, merits = len(self.codes), []
        planes = encode(Encoder(*np.array(offers).T), self.layout, self.codes).view(np.uint8)[1:]
        for part in np.array_split(planes, len(planes) // 256 + 1):
            values = np.unpackbits(part, axis=1, count=rows, bitorder="little").astype(np.float32)
            rarer = np.minimum(values.sum(1), rows - values.sum(1))
            varies = rarer > (rows // 100 if self.layout.image_shape else 0)
            merits.append(np.where(varies, abs(values @ self.leaning).max(1) / np.sqrt(rarer + 1), -1))
        return np.concatenate(merits)


def _sample_rows(problem: Problem, rng: np.random.Generator) -> np.ndarray:
    """Draw rows, rare classes more often, so that thresholds also fall where those are."""
    rows, count = len(problem.codes), int(np.clip(_SAMPLE_CELLS // problem.codes.shape[1], 500, 30_000))
    odds = np.ones(rows)
    if problem.task == "classify":
        odds = np.bincount(problem.targets)[problem.targets] ** -0.5
    steps = (np.arange(count) + rng.random()) / count * odds.sum()
    return np.searchsorted(odds.cumsum(), steps).clip(max=rows - 1)[:: max(count // (8 * rows), 1)]


def _column_offers(codes: np.ndarray, field: Field, levels: int, raw: bool) -> list[tuple[Test, int]]:
    if isinstance(field, Category):
        common = np.sort(commonest(codes)[: max(levels, _CATEGORIES) if field.width > 1 else 0])
        return [(Test.EQUALS, value) for value in common] + [(Test.BIT, bit) for bit in range(field.width)]
    offers = [(Test.AT_LEAST, cut) for cut in _round_cuts(*np.unique(codes, return_counts=True), levels)]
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
