"""What every trainer is given: `train(problem, job, **settings)` returns a `Model`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np

from alnhdl.model import Encoder, Head, Layer, Layout, Model, Scorer, Task

Effort = Literal["quick", "normal", "max"]


@dataclass(frozen=True)
class Budget:
    """A ceiling on size. Trainers never call a synthesizer; they are handed `cost`."""

    luts: int
    cost: Callable[[Model], int]


@dataclass(frozen=True)
class Job:
    seed: int = 0
    effort: Effort = "normal"
    lut_size: int = 6
    budget: Budget | None = None


@dataclass(frozen=True)
class Problem:
    layout: Layout
    codes: np.ndarray  # [row, field], of `layout.dtype`
    task: Task
    targets: np.ndarray  # class indices, floats, or [row, label] of 0 and 1; all 0 for clustering
    classes: tuple[str, ...] = ()
    class_type: Any = "str"
    label_columns: tuple[str, ...] = ()
    weights: np.ndarray | None = None

    def take(self, rows: np.ndarray) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, codes=self.codes[rows], targets=self.targets[rows], weights=weights)

    def folds(self, count: int, seed: int) -> np.ndarray:
        """Deal the rows into folds of like make-up. A class's only row gets -1: it is never held back."""
        order = np.random.default_rng(seed).permutation(len(self.codes))
        if self.targets.ndim == 1:
            order = order[np.argsort(self.targets[order], kind="stable")]
        folds = np.empty(len(order), np.int64)
        folds[order] = np.arange(len(order)) % count
        if self.task == "classify":
            folds[np.bincount(self.targets)[self.targets] == 1] = -1
        return folds

    def model(
        self, kind: str, encoder: Encoder, layers: tuple[Layer, ...], scorer: Scorer, head: Head, **notes: Any
    ) -> Model:
        """Put trained parts together. `notes` say how they were trained."""
        names = (self.classes, self.class_type, self.label_columns)
        return Model(kind, self.task, self.layout, encoder, layers, scorer, head, *names, notes)
