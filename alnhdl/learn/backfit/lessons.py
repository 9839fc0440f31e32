"""The endless supply of labelled rows that backfitting learns from, made from the training rows."""

from collections.abc import Callable

import numpy as np

from alnhdl.learn.backfit.geometry import Geometry
from alnhdl.learn.backfit.objective import Objective
from alnhdl.learn.backfit.warps import warped

Batch = tuple[np.ndarray, np.ndarray]  # codes, and targets as [score, row]


class Lessons:
    """Rows as they are, drawn in proportion to their weights."""

    def __init__(self, objective: Objective, rows: np.ndarray) -> None:
        self.objective, self.problem, self.rows = objective, objective.problem, rows

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return `count` shuffled places in `rows`, each as near its fair share of them as can be."""
        order = rng.permutation(len(self.rows))
        weights = self.problem.weights
        mass = (np.ones(len(order)) if weights is None else weights[self.rows[order]] + 1e-12).cumsum()
        steps = (np.arange(count) + rng.random()) * (mass[-1] / count)
        return rng.permutation(order[np.searchsorted(mass, steps).clip(max=len(order) - 1)])

    def batch(self, places: np.ndarray, strength: float, rng: np.random.Generator) -> Batch:
        return self.problem.codes[self.rows[places]], self.objective.targets(self.rows[places])


class WarpedImages(Lessons):
    def batch(self, places: np.ndarray, strength: float, rng: np.random.Generator) -> Batch:
        codes, targets = super().batch(places, strength, rng)
        return warped(codes, self.problem.layout.image_shape, strength, rng) if strength else codes, targets


class TaughtRows(Lessons):
    """Rows made up near a table's real ones, with a teacher's opinion of each."""

    def __init__(
        self,
        objective: Objective,
        rows: np.ndarray,
        geometry: Geometry,
        teacher: Callable[[np.ndarray], np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        super().__init__(objective, rows)
        self.geometry, self.teacher = geometry, teacher
        self.neighbours = geometry.neighbours(self.problem.codes[rows], rng)

    def batch(self, places: np.ndarray, strength: float, rng: np.random.Generator) -> Batch:
        codes, truth = super().batch(places, strength, rng)
        if not strength:
            return codes, truth
        picks = rng.integers(self.neighbours.shape[1], size=(2, len(places)))
        near, far = self.problem.codes[self.rows[self.neighbours[places, picks]]]
        import os

        made_up = rng.random(len(places)) > float(os.environ.get("REAL", 0.1))
        codes[made_up] = self.geometry.blur(codes, near, far, strength, rng)[made_up]
        return codes, self.teacher(codes).astype(np.float32)
