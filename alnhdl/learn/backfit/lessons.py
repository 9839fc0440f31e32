"""The endless supply of labelled rows that backfitting learns from, made from the training rows."""

from collections.abc import Callable

import numpy as np

from alnhdl.learn.backfit.geometry import Geometry
from alnhdl.learn.backfit.network import Network
from alnhdl.learn.backfit.objective import Objective
from alnhdl.learn.backfit.settings import Settings
from alnhdl.learn.backfit.warps import warped

Batch = tuple[np.ndarray, np.ndarray]  # codes, and targets as [score, row]

_REAL_SHARE = 0.1  # of the lessons
_EXAM_ROWS = 16384


class Lessons:
    """Rows as they are, drawn in proportion to their weights."""

    def __init__(self, objective: Objective, rows: np.ndarray) -> None:
        self.objective, self.problem, self.rows = objective, objective.problem, rows

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return `count` shuffled rows, each as near its fair share of them as can be."""
        rows, weights = rng.permutation(self.rows), self.problem.weights
        mass = (np.ones(len(rows)) if weights is None else weights[rows]).cumsum()
        steps = (np.arange(count) + rng.random()) * (mass[-1] / count)
        return rng.permutation(rows[np.searchsorted(mass, steps).clip(max=len(rows) - 1)])

    def batch(self, rows: np.ndarray, settings: Settings, rng: np.random.Generator) -> Batch:
        return self.problem.codes[rows], self.objective.targets(rows)

    def loss(self, network: Network, held: np.ndarray) -> float:
        """Judge a network on held-back rows, by a measure that is less coarse than its accuracy."""
        logits, targets = network.answer(self.problem.codes[held]), self.objective.targets(held)
        return min(
            self.objective.losses(scale * logits, targets).mean() for scale in np.geomspace(0.25, 4, 17)
        )


class WarpedImages(Lessons):
    def batch(self, rows: np.ndarray, settings: Settings, rng: np.random.Generator) -> Batch:
        codes, targets = super().batch(rows, settings, rng)
        real = rng.random(len(rows)) < _REAL_SHARE  # warping also smooths, and real images are not smoothed
        return np.where(real[:, None], codes, warped(codes, self.problem.layout, settings, rng)), targets


class TaughtRows(Lessons):
    """Rows made up near a table's real ones, with a teacher's opinion of each."""

    def __init__(
        self,
        objective: Objective,
        rows: np.ndarray,
        geometry: Geometry,
        teacher: Callable[[np.ndarray], np.ndarray],
    ) -> None:
        super().__init__(objective, rows)
        self.geometry, self.teacher = geometry, teacher
        self.neighbours = geometry.neighbours(self.problem.codes, rows)
        self.exam: Batch | None = None

    def batch(self, rows: np.ndarray, settings: Settings, rng: np.random.Generator) -> Batch:
        codes, truth = super().batch(rows, settings, rng)
        if not settings.augment:
            return codes, truth
        picks = rng.integers(self.neighbours.shape[1], size=(2, len(rows)))
        neighbours = self.problem.codes[self.neighbours[rows, picks]]
        made_up = rng.random(len(rows)) > _REAL_SHARE
        codes[made_up] = self.geometry.blur(codes, neighbours, settings.augment, rng)[made_up]
        return codes, self.teacher(codes).astype(np.float32)

    def loss(self, network: Network, held: np.ndarray) -> float:
        """Judge a network by what its disagreements with the teacher cost, around the held-back rows."""
        self.exam = self.exam or self.batch(
            np.resize(held, _EXAM_ROWS), Settings(augment=0.3), np.random.default_rng(0)
        )
        return self.objective.regret(network.answer(self.exam[0]), self.exam[1])


def syllabus(
    objective: Objective, folds: list[tuple[np.ndarray, np.ndarray]], size: float, rng: np.random.Generator
) -> tuple[Lessons, Lessons]:
    """Return lessons that leave out the first fold's held rows, and lessons from all rows."""
    everything = np.arange(len(objective.problem.codes))
    kept = folds[0][0] if folds else everything
    if objective.problem.layout.image_shape:
        return WarpedImages(objective, kept), WarpedImages(objective, everything)
    from alnhdl.learn.backfit.teacher import Faculty

    geometry = Geometry(objective.problem, rng)
    unseen, seen = Faculty(objective, geometry, size, int(rng.integers(1 << 31))).teachers(folds)
    return TaughtRows(objective, kept, geometry, unseen), TaughtRows(objective, everything, geometry, seen)
