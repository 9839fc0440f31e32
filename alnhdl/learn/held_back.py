"""Choosing on held-back training rows: what the families that learn in one pass share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from alnhdl.errors import require
from alnhdl.learn.problem import Job, Problem
from alnhdl.model import ArgMax, Head, Labels
from alnhdl.model.heads import Quantity
from alnhdl.model.metrics import quality
from alnhdl.progress import progress_bar

Candidate = TypeVar("Candidate")

FOLDS = 5
HELD_ROWS = {"quick": 1000, "normal": 2500, "max": 10_000}
SEARCH_ROWS = {"quick": 2000, "normal": 8000, "max": 60_000}


def row_weights(problem: Problem) -> np.ndarray:
    return np.ones(len(problem.codes)) if problem.weights is None else problem.weights


def splits(problem: Problem, job: Job) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return (kept, held) rows: every fold in turn for a small set, one slice of a large one."""
    rows, wanted = len(problem.codes), HELD_ROWS[job.effort]
    count = max(FOLDS, rows // wanted)
    folds = problem.folds(count, job.seed)
    masks = (folds == fold for fold in range(min(count, -(-wanted * count // rows))))
    return [(np.flatnonzero(~mask), np.flatnonzero(mask)) for mask in masks if 0 < mask.sum() < rows]


def search_sample(problem: Problem, job: Job) -> Problem:
    """Return as many of the rows as comparing settings can afford."""
    rows, wanted = len(problem.codes), SEARCH_ROWS[job.effort]
    if rows <= wanted:
        return problem
    return problem.take(np.random.default_rng(job.seed).choice(rows, wanted, replace=False))


def best_of(candidates: Iterable[Candidate], merit: Callable[[Candidate], Any]) -> Candidate:
    """Return the candidate of most merit, the first among equals. An only candidate is not tried."""
    choices = list(dict.fromkeys(candidates))
    if len(choices) == 1:
        return choices[0]
    with progress_bar("Comparing settings", len(choices)) as bar:
        return max(choices, key=lambda choice: (merit(choice), bar.update())[0])


@dataclass(frozen=True)
class HeldBack:
    """The scores, as [score, row], that models gave to rows they were not trained on."""

    problem: Problem
    rows: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, problem: Problem, parts: list[tuple[np.ndarray, np.ndarray]], scores: int) -> "HeldBack":
        """Join each fold's (rows, scores). There may be no fold at all, as with one row of each class."""
        rows, blocks = zip((np.zeros(0, int), np.zeros((scores, 0), np.int32)), *parts, strict=True)
        return cls(problem, np.concatenate(rows), np.concatenate(blocks, axis=1))

    @property
    def truth(self) -> np.ndarray:
        return self.problem.targets[self.rows]

    def quality(self, head: Head) -> float:
        if not len(self.rows):
            return 0.0
        answers, weights = head.decide(self.scores), self.problem.weights
        if isinstance(head, Quantity):
            answers = head.zero + head.scale * answers
        elif isinstance(head, ArgMax) and weights is not None:
            return float(np.average(answers == self.truth, weights=weights[self.rows]))
        return quality(self.problem.task, self.truth, answers)

    def merit(self, head: Head) -> float:
        """Rank settings. On few rows the metric is coarse, and the log loss tells near-equals apart."""
        smooth = len(self.rows) and not isinstance(head, Quantity)
        return self.quality(head) - (self.calibration(head)[0] / 4 if smooth else 0)

    def label_head(self, highest: int) -> Labels:
        """Give a label where its score passes one threshold, the one with the best micro-F1."""
        cuts = np.arange(1, highest + 1)
        given, right = (
            np.bincount(scores, minlength=highest + 1)[::-1].cumsum()[::-1][1:]
            for scores in (self.scores.ravel(), self.scores[self.truth.T > 0])
        )
        f1 = right / np.maximum(given + self.truth.sum(), 1)
        # The curve is flat on top and noisy, so the middle of its top is safer than its peak.
        top = cuts[f1 >= 0.99 * f1.max()]
        return Labels(np.full(len(self.scores), top[len(top) // 2]))

    def notes(self, head: Head) -> dict[str, float]:
        """Return what a model records: the held-back figure, and the temperature of its probabilities."""
        if not len(self.rows):
            return {}
        notes = {"held_back": self.quality(head)}
        return notes if isinstance(head, Quantity) else notes | {"temperature": self.calibration(head)[1]}

    def calibration(self, head: Head) -> tuple[float, float]:
        """Return the least log loss, and the temperature that gives it."""
        if isinstance(head, Labels):  # each label is a contest between its margin and 0
            margins = (self.scores - head.thresholds[:, None] + 0.5).ravel()
            scores, truth = np.stack([np.zeros_like(margins), margins]), self.truth.T.ravel()
        else:
            scores, truth = self.scores, self.truth
        behind = scores - scores.max(0).astype(float)
        # One row's worth of doubt keeps a set without errors from asking for a temperature of 0.
        shortfall = -(behind[truth, np.arange(len(truth))].sum() + behind.mean()) / (len(truth) + 1)
        temperatures = np.round(max(-behind.min(), 1) * 2 ** np.arange(-8, 0.5, 0.5), 4)
        losses = [shortfall / t + np.log(np.exp(behind / t).sum(0)).mean() for t in temperatures]
        return float(min(losses)), float(temperatures[np.argmin(losses)])


def largest_within(job: Job, most: int, build: Callable[[int], Any]) -> Any:
    """Return `build(size)`, which is or has a `model`, for the largest size up to `most` in budget."""
    budget = job.budget
    if budget is None:
        return build(most)
    best = build(1)
    least = budget.cost(getattr(best, "model", best))
    require(least <= budget.luts, f"{budget.luts:,} LUTs is too few: the smallest such model takes {least:,}")
    fits, fails = 1, most + 1
    while fails - fits > max(1, fits // 32):
        size = min(2 * fits, most) if fails > most else (fits + fails) // 2
        trial = build(size)
        if budget.cost(getattr(trial, "model", trial)) <= budget.luts:
            fits, best = size, trial
        else:
            fails = size
    return best
