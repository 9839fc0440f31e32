"""A large model of a table, which labels the made-up rows that the small one learns from.

It blends boosted trees, extremely randomized trees and kernel ridge regression, by how well each predicts
rows it has not seen. Nothing of it reaches the saved model but its answers.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from scipy import linalg, optimize, special
from sklearn.ensemble import (
    ExtraTreesRegressor,
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
)
from threadpoolctl import ThreadpoolController

from alnhdl.jit import spread
from alnhdl.learn.backfit.geometry import Geometry, distances
from alnhdl.learn.backfit.objective import Objective

Member = Callable[[np.ndarray], np.ndarray]  # rows of codes to [row, score] evidence

_BLOCK = 4096
_RIDGE = 0.05
_STRETCH_POWER = 0.25


@cache
def libraries() -> ThreadpoolController:
    return ThreadpoolController()


class Faculty:
    """Fits the members on chosen rows. `size` scales how much work each may take."""

    def __init__(self, objective: Objective, geometry: Geometry, size: float, seed: int) -> None:
        self.objective, self.geometry, self.size, self.seed = objective, geometry, size, seed
        self.problem = objective.problem
        self.fitters = [self._boosted, self._forest, self._kernel]

    def teachers(self, folds: list[tuple[np.ndarray, np.ndarray]]) -> tuple[Member, Member]:
        """Return a teacher that has not seen the first fold's held rows, and one that has seen all."""
        everything = np.arange(len(self.problem.codes))
        shares, unseen = np.eye(len(self.fitters))[1], None
        if folds:
            jobs = [(fit, *fold) for fold in folds for fit in self.fitters]
            members, answers = zip(*spread(lambda job: self._try(*job), jobs), strict=True)
            count = len(self.fitters)
            evidence = np.stack([np.concatenate(answers[index::count]) for index in range(count)])
            shares = self._blend(evidence, np.concatenate([held for _, held in folds]))
            unseen = self._teacher([members[index] for index in np.flatnonzero(shares)], shares)
        chosen = [self.fitters[index] for index in np.flatnonzero(shares)]
        seen = self._teacher(spread(lambda fit: fit(everything), chosen), shares)
        return unseen or seen, seen

    def _try(self, fit: Callable[[np.ndarray], Member], kept: np.ndarray, held: np.ndarray) -> Any:
        member = fit(kept)
        return member, member(self.problem.codes[held])

    def _teacher(self, members: list[Member], shares: np.ndarray) -> Member:
        def answer(codes: np.ndarray) -> np.ndarray:
            logits = sum(
                share * member(codes) for share, member in zip(shares[shares > 0], members, strict=True)
            )
            return self.objective.predictions(np.transpose(logits))

        return answer

    def _blend(self, evidence: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return each member's share. On few rows the shares stay near equal."""
        targets, weights = self.objective.targets(rows), self._weights(rows)
        evidence = evidence.transpose(0, 2, 1).astype(float)
        even = np.full(len(evidence), 1 / len(evidence))
        stiffness = 2 / len(rows)

        def loss(shares: np.ndarray) -> tuple[float, np.ndarray]:
            logits = np.tensordot(shares, evidence, 1)
            errors = (self.objective.predictions(logits) - targets) * weights
            value = np.mean(self.objective.losses(logits, targets) * weights)
            slope = np.tensordot(evidence, errors, 2) / len(rows)
            return value + stiffness * np.sum((shares - even) ** 2) / 2, slope + stiffness * (shares - even)

        shares = optimize.minimize(loss, even, jac=True, bounds=[(0, 4)] * len(even)).x
        return np.where(shares > 0.1 * shares.sum(), shares, 0).round(3) if shares.max() > 0.01 else even / 4

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        weights = self.problem.weights
        return np.ones(len(rows)) if weights is None else weights[rows] / weights.mean()

    def _some(self, rows: np.ndarray, count: float) -> np.ndarray:
        return np.sort(np.random.default_rng(self.seed).permutation(rows)[: int(count)])

    def _as_evidence(self, means: np.ndarray) -> np.ndarray:
        if self.problem.task == "regress":
            return means
        shares = means.clip(0, 1) * 0.98 + 0.01
        return np.log(shares) if self.objective.exclusive else special.logit(shares)

    def _boosted(self, rows: np.ndarray) -> Member:
        scores, columns = self.objective.scores, self.problem.codes.shape[1]
        rows = self._some(rows, max(2e7 * self.size / (scores * columns), 500))
        rounds = int(np.clip(min(250 * self.size / scores, len(rows) / 4), 10, 150 * self.size))
        settings = {
            "max_iter": rounds,
            "learning_rate": np.clip(12 / rounds, 0.05, 0.3),
            "l2_regularization": 1,
        }
        settings |= {"min_samples_leaf": int(np.clip(len(rows) // 20, 1, 20)), "early_stopping": False}
        features, weights = self.geometry.columns(self.problem.codes[rows]), self._weights(rows)
        kind = (
            HistGradientBoostingRegressor
            if self.problem.task == "regress"
            else HistGradientBoostingClassifier
        )
        truths = [self.problem.targets[rows]] if self.objective.exclusive else self.objective.targets(rows)
        with libraries().limit(limits=1, user_api="openmp"):
            given = None if self.problem.weights is None else weights
            models = [kind(**settings, random_state=0).fit(features, truth, given) for truth in truths]

        def answer(codes: np.ndarray) -> np.ndarray:
            features = self.geometry.columns(codes)
            with libraries().limit(limits=1, user_api="openmp"):
                raw = np.column_stack([getattr(m, "decision_function", m.predict)(features) for m in models])
            if not self.objective.exclusive:
                lone = [len(getattr(model, "classes_", ())) == 1 for model in models]
                return np.where(lone, [20 * truth[0] - 10 for truth in truths], raw)
            evidence, seen = np.full((len(codes), scores), -20.0), models[0].classes_
            evidence[:, seen] = raw * [0, 1] if len(seen) == 2 else raw
            return evidence

        return answer

    def _forest(self, rows: np.ndarray) -> Member:
        rows = self._some(rows, max(4e5 * self.size / self.objective.scores, 500))
        columns = self.geometry.columns(self.problem.codes[rows])
        forest = ExtraTreesRegressor(
            int(np.clip(len(rows) / 8, 16, 24 + 24 * self.size)),
            max_features=min(max(int(columns.shape[1] ** 0.5 * 2), 1), columns.shape[1]),
            min_samples_leaf=2 if self.problem.task == "regress" else 1,
            random_state=self.seed,
        ).fit(columns, self.objective.targets(rows).T.squeeze(), self._weights(rows))

        def answer(codes: np.ndarray) -> np.ndarray:
            return self._as_evidence(forest.predict(self.geometry.columns(codes)).reshape(len(codes), -1))

        return answer

    def _kernel(self, rows: np.ndarray) -> Member:
        """Ridge regression on a Laplace kernel, in a metric stretched along the fit's own gradients."""
        points, targets = (
            self.geometry.points(self.problem.codes[rows := self._some(rows, 2e4 * self.size)]),
            self.objective.targets(rows).T,
        )
        weights, centres = self._weights(rows), self._some(np.arange(len(rows)), 1400 * self.size**0.5)
        mean = np.average(targets, 0, weights)
        stretch = np.eye(points.shape[1], dtype=np.float32)
        for _ in range(2):
            few = centres[:: -(-len(centres) // 1000)]
            pulls, width = _ridge(
                points[few] @ stretch, (targets - mean)[few], weights[few], np.arange(len(few))
            )
            stretch = _gradient_metric(points[few], stretch, pulls, width)
        pulls, width = _ridge(points @ stretch, targets - mean, weights, centres)
        anchors = points[centres] @ stretch

        def answer(codes: np.ndarray) -> np.ndarray:
            means = _laplace(self.geometry.points(codes) @ stretch, anchors, width) @ pulls + mean
            return (
                means
                if self.problem.task == "regress"
                else (5 if self.objective.exclusive else 10) * (means - 0.5)
            )

        return answer


def _laplace(points: np.ndarray, anchors: np.ndarray, width: float) -> np.ndarray:
    near = distances(points, anchors)
    near *= np.float32(-1 / width)
    return np.exp(near, out=near)


def _ridge(points: np.ndarray, targets: np.ndarray, weights: np.ndarray, centres: np.ndarray) -> Any:
    """Return the centres' coefficients and the kernel's width."""
    anchors = points[centres]
    width = 2 * float(distances(anchors[:200], anchors).mean()) or 1.0
    inner = _laplace(anchors, anchors, width).astype(float)
    if len(centres) == len(points):
        normal, right = inner + np.diag(_RIDGE / weights.clip(1e-6)), targets
    else:
        normal, right = _RIDGE * (inner + 0.01 * np.eye(len(inner))), 0
        for start in range(0, len(points), _BLOCK):
            root = np.sqrt(weights[start : start + _BLOCK, None])
            block = _laplace(points[start : start + _BLOCK], anchors, width) * root
            normal, right = (
                normal + block.T @ block,
                right + block.T @ (targets[start : start + _BLOCK] * root),
            )
    return linalg.cho_solve(linalg.cho_factor(normal), right).astype(np.float32), width


def _gradient_metric(points: np.ndarray, stretch: np.ndarray, pulls: np.ndarray, width: float) -> np.ndarray:
    """Return a stretch under which distance counts most where the fitted function changes most."""
    placed = points @ stretch
    apart = distances(placed, placed)
    slopes = np.where(apart > 0.01 * width, np.exp(-apart / width) / np.maximum(apart, 1e-9), 0)
    outer = np.zeros((points.shape[1],) * 2)
    for pull in pulls.T[:32]:
        gradients = (slopes @ (pull[:, None] * placed) - (slopes @ pull)[:, None] * placed) @ stretch.T
        outer += gradients.T @ gradients
    sizes, axes = np.linalg.eigh(outer)
    return (axes * (sizes.clip(0) / (sizes.max() or 1) + 1e-6) ** _STRETCH_POWER).astype(np.float32)
