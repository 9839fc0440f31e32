"""Which rows of a table are near each other, and new rows made up around the real ones."""

import numpy as np

from alnhdl.jit import spread
from alnhdl.learn.problem import Problem
from alnhdl.model import Category

_CATEGORIES = 32  # the commonest of a column get a dimension each
_CROWD = 250  # categories that boosted trees can take in one column
_DIMENSIONS = 256
_NEIGHBOURS = 12
_ANCHORS = 4096  # neighbours are sought among this many rows
_PAIRS = 1 << 26  # distances to take in search of neighbours
_ALONG = 0.4  # a move along the line to a neighbour, as a share of that line
_AROUND = 0.4  # a move in each column, as a share of its distance to the neighbours
_JITTER = 0.05  # and as a share of the column's spread
_SWAPS = 0.4  # the share of a row's cells that a neighbour replaces, on average
_STRAYS = 0.15  # and that any row replaces


def commonest(codes: np.ndarray) -> np.ndarray:
    values, counts = np.unique(codes, return_counts=True)
    return values[np.argsort(-counts, kind="stable")]


def distances(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    squares = points @ (-2 * others.T)
    squares += np.square(points).sum(1)[:, None]
    squares += np.square(others).sum(1)
    return np.sqrt(np.maximum(squares, 0, out=squares), out=squares)


class Geometry:
    def __init__(self, problem: Problem, rng: np.random.Generator) -> None:
        fields = problem.layout.fields
        sample = problem.codes[rng.permutation(len(problem.codes))[:_ANCHORS]]
        self.low, self.high = np.array([(field.min, field.max) for field in fields], float).T
        self.numbers = np.array([field.width > 1 and not isinstance(field, Category) for field in fields])
        self.gaps = np.array([field.missing if field.missing > field.max else np.nan for field in fields])
        marks = [(index, code) for index, codes in enumerate(sample.T) for code in self._marked(index, codes)]
        self.marks = np.array(marks, np.int64).reshape(-1, 2)
        many = np.bincount(self.marks[:, 0], minlength=len(fields)) >= _CATEGORIES - 1
        self.crowded = {index: commonest(problem.codes[:, index])[:_CROWD] for index in np.flatnonzero(many)}
        lower, self.centre, upper = np.quantile(sample.astype(float), [0.25, 0.5, 0.75], 0)
        deviation = sample.std(0)
        self.spread = np.where(upper > lower, np.sqrt(deviation * (upper - lower) / 1.35), deviation).clip(
            0.1
        )
        self.projection = None
        if self.points(sample[:1]).shape[1] > _DIMENSIONS:
            points = self.points(sample[:1024])
            self.projection = np.linalg.svd(points - points.mean(0), full_matrices=False)[2][:_DIMENSIONS].T

    def _marked(self, index: int, codes: np.ndarray) -> list[int]:
        """Return the codes of a column that stand for themselves and not for an amount."""
        if self.numbers[index]:
            return [] if np.isnan(self.gaps[index]) else [int(self.gaps[index])]
        values = commonest(codes)
        return values[len(values) == 2 : _CATEGORIES].tolist()

    def crowds(self, codes: np.ndarray) -> np.ndarray:
        """Return the columns with more categories than `columns` tells apart, the rarest as one."""
        kept = [
            np.where(np.isin(codes[:, at], usual), codes[:, at], np.nan) for at, usual in self.crowded.items()
        ]
        return np.reshape(kept, (len(kept), len(codes))).T

    def columns(self, codes: np.ndarray) -> np.ndarray:
        """Return the numbers as they are, then a 0 or 1 for each category and each column with gaps."""
        marks = codes[:, self.marks[:, 0]] == self.marks[:, 1]
        return np.column_stack([codes[:, self.numbers], marks]).astype(np.float32)

    def points(self, codes: np.ndarray) -> np.ndarray:
        """Return `columns` on one scale, with outliers drawn in and gaps at the median."""
        points, count = 1.5 * self.columns(codes), int(self.numbers.sum())
        scaled = np.where(codes == self.gaps, 0, (codes - self.centre) / self.spread)[:, self.numbers]
        points[:, :count] = scaled / np.sqrt(1 + np.square(scaled / 3))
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
        self, rows: np.ndarray, neighbours: np.ndarray, strength: float, rng: np.random.Generator
    ) -> np.ndarray:
        """Move rows along and around the lines to two neighbours each, then swap cells with other rows."""
        own = rows.astype(float)
        lines = np.where(neighbours == self.gaps, 0, neighbours - own)
        along = (rng.normal(0.15, _ALONG, (2, len(rows), 1)) * lines).sum(0)
        around = rng.standard_normal(rows.shape, np.float32) * (
            _AROUND * abs(lines).mean(0) + _JITTER * self.spread
        )
        moved = np.rint(own + strength * (along + around)).clip(self.low, self.high).astype(rows.dtype)
        blurred = np.where(self.numbers & (rows != self.gaps), moved, rows)
        for donors, share in ((neighbours[0], _SWAPS), (rng.permutation(rows), _STRAYS)):
            odds = strength * share * rng.exponential(size=(len(rows), 1)).clip(max=0.5 / max(share, 0.01))
            blurred = np.where(rng.random(rows.shape, np.float32) < odds, donors, blurred)
        return blurred
