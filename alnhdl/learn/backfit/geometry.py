"""Which rows of a table are near each other, and new rows made up between neighbours."""

import numpy as np

from alnhdl.jit import spread
from alnhdl.learn.problem import Problem
from alnhdl.model import Category

_CATEGORIES = 32  # the commonest of a column get a dimension each
_DIMENSIONS = 256
_NEIGHBOURS = 12
_ANCHORS = 4096  # neighbours are sought among this many rows
_PAIRS = 1 << 26  # distances to take in search of neighbours
_ALONG, _AROUND, _JITTER, _SWAPS = 0.4, 0.4, 0.05, 0.2


def distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = points @ (-2 * others.T)
    squares += np.square(points).sum(1)[:, None]
    squares += np.square(others).sum(1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


class Geometry:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        fields = problem.layout.fields
        sample = problem.codes[rng.permutation(len(problem.codes))[:_ANCHORS]]
        self.low, self.high = problem.layout.ranges.T.copy()
        self.numbers = np.array([field.width > 1 and not isinstance(field, Category) for field in fields])
        self.gaps = np.array([field.missing if field.missing > field.max else -np.inf for field in fields])
        self.high[self.numbers] = [
            field.max for field, is_number in zip(fields, self.numbers, strict=True) if is_number
        ]
        self.marks = np.array(
            [
                (index, value)
                for index, field in enumerate(fields)
                for value in self._marked(sample[:, index], index, isinstance(field, Category))
            ],
            np.int64,
        ).reshape(-1, 2)
        self.centre = np.median(sample, 0)
        quartiles = np.quantile(sample.astype(float), [0.25, 0.75], 0)
        self.spread = np.sqrt(
            sample.std(0) * np.where(np.ptp(quartiles, 0) > 0, np.ptp(quartiles, 0) / 1.35, sample.std(0))
        )
        self.spread[self.spread == 0] = 1
        self.projection = None
        if self.points(sample[:1]).shape[1] > _DIMENSIONS:
            points = self.points(sample[:1024])
            self.projection = np.linalg.svd(points - points.mean(0), full_matrices=False)[2][:_DIMENSIONS].T

    def _marked(self, codes: np.ndarray, index: int, is_category: bool) -> list[int]:
        """Return the codes of a column that stand for themselves and not for an amount."""
        if self.numbers[index]:
            return [int(self.gaps[index])] if np.isfinite(self.gaps[index]) else []
        values, counts = np.unique(codes, return_counts=True)
        return values[np.argsort(-counts, kind="stable")][len(values) == 2 : _CATEGORIES].tolist()

    def columns(self, codes: np.ndarray) -> np.ndarray:
        """Return the numbers as they are, then a 0 or 1 for each category and kind of gap."""
        marks = codes[:, self.marks[:, 0]] == self.marks[:, 1]
        return np.column_stack([codes[:, self.numbers], marks]).astype(np.float32)

    def points(self, codes: np.ndarray) -> np.ndarray:
        """Return `columns` on one scale, with outliers drawn in."""
        points = self.columns(np.where(codes == self.gaps, self.centre, codes))
        count = int(self.numbers.sum())
        scaled = (points[:, :count] - self.centre[self.numbers]) / self.spread[self.numbers]
        points[:, :count] = scaled / np.sqrt(1 + np.square(scaled / 3))
        points[:, count:] = 1.5 * self.columns(codes)[:, count:]
        return points if self.projection is None else points @ self.projection

    def neighbours(self, codes: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Return, for each row, the indices of some rows near it, all from `among`."""
        anchors = np.random.default_rng(0).permutation(among)[: min(_ANCHORS, max(_PAIRS // len(codes), 256))]
        placed, count = self.points(codes[anchors]), min(_NEIGHBOURS, len(anchors))

        def nearest(start: int) -> np.ndarray:
            apart = distances(self.points(codes[start : start + 1024]), placed)
            return anchors[apart.argpartition(count - 1)[:, :count]].astype(np.int32)

        return np.concatenate(spread(nearest, range(0, len(codes), 1024)))

    def blur(
        self, rows: np.ndarray, near: np.ndarray, far: np.ndarray, strength: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Move rows along and around the lines to two neighbours each; swap some cells that have no order."""
        own = rows.astype(float)
        first, second = (np.where(other == self.gaps, 0, other - own) for other in (near, far))
        along = rng.normal(0.15, _ALONG, (2, len(rows), 1))
        around = rng.standard_normal(rows.shape, np.float32) * (
            _AROUND * (abs(first) + abs(second)) / 2 + _JITTER * self.spread
        )
        moved = own + strength * (along[0] * first + along[1] * second + around)
        moved = np.rint(moved).clip(self.low, self.high).astype(rows.dtype)
        swapped = rng.random(rows.shape, np.float32) < _SWAPS * strength
        unordered = ~self.numbers | (rows == self.gaps) | (swapped & (near == self.gaps))
        return np.where(unordered, np.where(swapped, near, rows), moved)
