"""A large model of a table, which labels the made-up rows that the small one learns from.

It blends boosted trees, extremely randomized trees and kernel ridge regression, by how well each predicts
rows it has not seen. Nothing of it reaches the saved model but its answers.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize, special
from sklearn import ensemble
from threadpoolctl import ThreadpoolController

from alnhdl.jit import spread
from alnhdl.learn.backfit.geometry import Geometry
from alnhdl.learn.backfit.kernel_ridge import KernelRidge
from alnhdl.learn.backfit.objective import Objective

Member = Callable[[np.ndarray], np.ndarray]  # rows of codes to evidence, as [row, score]
Fold = tuple[np.ndarray, np.ndarray]  # kept rows, held rows

_MOST_BOOSTED = 64  # scores; boosting needs trees of its own for each
_FOREST_VALUES = 3e7  # trees × rows × scores, which is the forest's memory
_NEVER = -20.0  # the evidence for a class that a member has not met


class Faculty:
    """Fits the members on chosen rows. `size` scales how much work each may take."""

    def __init__(self, objective: Objective, geometry: Geometry, size: float, seed: int) -> None:
        self.objective, self.geometry, self.size, self.seed = objective, geometry, size, seed
        self.problem, self.is_number = objective.problem, objective.problem.task == "regress"
        self.fitters = [self._boosted] * (objective.scores <= _MOST_BOOSTED) + [self._forest, self._kernel]
        self.libraries = ThreadpoolController()

    def teachers(self, folds: list[Fold]) -> tuple[Member, Member]:
        """Return a teacher that has not seen the first fold's held rows, and one that has seen all."""
        count, everything = len(self.fitters), np.arange(len(self.problem.codes))
        shares, unseen = np.eye(count)[self.fitters.index(self._forest)], None
        if folds:
            jobs = [(fit, *fold) for fold in folds for fit in self.fitters]
            members, answers = zip(*spread(lambda job: self._try(*job), jobs), strict=True)
            evidence = np.stack([np.concatenate(answers[index::count]).T for index in range(count)])
            shares = self._blend(evidence.astype(float), np.concatenate([held for _, held in folds]))
            unseen = self._teacher([members[index] for index in np.flatnonzero(shares)], shares)
        chosen = [self.fitters[index] for index in np.flatnonzero(shares)]
        seen = self._teacher(spread(lambda fit: fit(everything), chosen), shares)
        return unseen or seen, seen

    def _try(self, fit: Callable[[np.ndarray], Member], kept: np.ndarray, held: np.ndarray) -> Any:
        member = fit(kept)
        return member, member(self.problem.codes[held])

    def _teacher(self, members: list[Member], shares: np.ndarray) -> Member:
        def answer(codes: np.ndarray) -> np.ndarray:
            evidence = np.stack([member(codes).T for member in members])
            return self.objective.predictions(np.tensordot(shares[shares > 0], evidence, 1))

        return answer

    def _blend(self, evidence: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return each member's share. On few rows they stay near equal; a small one is not worth its time."""
        targets, weights = self.objective.targets(rows), self._weights(rows)
        even, stiffness = np.full(len(evidence), 1 / len(evidence)), 2 / len(rows)

        def loss(shares: np.ndarray) -> tuple[float, np.ndarray]:
            logits = np.tensordot(shares, evidence, 1)
            errors = (self.objective.predictions(logits) - targets) * weights
            value = np.mean(self.objective.losses(logits, targets) * weights)
            slope = np.tensordot(evidence, errors, 2) / len(rows)
            return value + stiffness * np.sum((shares - even) ** 2) / 2, slope + stiffness * (shares - even)

        shares = optimize.minimize(loss, even, jac=True, bounds=[(0.001, 4)] * len(even)).x
        worthwhile = np.where(shares > 0.1 * shares.sum(), shares, 0)
        return np.round(worthwhile * shares.sum() / worthwhile.sum(), 3)

    def _weights(self, rows: np.ndarray) -> np.ndarray:
        return np.ones(len(rows)) if self.problem.weights is None else self.problem.weights[rows]

    def _some(self, rows: np.ndarray, count: float) -> np.ndarray:
        """Return shuffled rows, at most `count` but for one more of each class that would be missed."""
        shuffled = np.random.default_rng(self.seed).permutation(rows)
        chosen = np.arange(len(rows)) < max(count, 500)
        if self.problem.task == "classify":
            chosen[np.unique(self.problem.targets[shuffled], return_index=True)[1]] = True
        return shuffled[chosen]

    def _boosted(self, rows: np.ndarray) -> Member:
        scores, exclusive = self.objective.scores, self.objective.exclusive
        rows = self._some(rows, 2e7 * self.size / (scores * self.problem.codes.shape[1]))
        rounds = int(np.clip(min(250 * self.size / scores, len(rows) / 4), 5, 150 * self.size))
        kind = (
            ensemble.HistGradientBoostingRegressor
            if self.is_number
            else ensemble.HistGradientBoostingClassifier
        )
        settings = {
            "max_iter": rounds,
            "learning_rate": np.clip(12 / rounds, 0.05, 0.3),
            "min_samples_leaf": int(np.clip(len(rows) // 20, 1, 20)),
            "l2_regularization": 1,
            "categorical_features": list(range(len(self.geometry.crowded))) or None,
            "early_stopping": False,
            "random_state": self.seed,
        }

        def features_of(codes: np.ndarray) -> np.ndarray:
            return np.hstack([self.geometry.crowds(codes), self.geometry.columns(codes)])

        features = features_of(self.problem.codes[rows])
        truths = [self.problem.targets[rows]] if exclusive else self.objective.targets(rows)
        weights = None if self.problem.weights is None else self._weights(rows)
        with self.libraries.limit(limits=1, user_api="openmp"):
            models = [kind(**settings).fit(features, truth, weights) for truth in truths]

        def evidence(model: Any, features: np.ndarray) -> np.ndarray:
            if self.is_number:
                return model.predict(features)[:, None]
            seen, raw = model.classes_.astype(int), model.decision_function(features)
            logits = np.full((len(features), max(scores if exclusive else 2, 2)), _NEVER)
            logits[:, seen] = raw if len(seen) > 2 else np.outer(raw, range(len(seen)))
            return logits if exclusive else logits[:, 1:] - logits[:, :1]

        def answer(codes: np.ndarray) -> np.ndarray:
            features = features_of(codes)
            with self.libraries.limit(limits=1, user_api="openmp"):
                return np.hstack([evidence(model, features) for model in models])

        return answer

    def _forest(self, rows: np.ndarray) -> Member:
        rows = self._some(rows, min(4e5 * self.size / self.objective.scores, 6e4 * self.size))
        features, targets = self.geometry.columns(self.problem.codes[rows]), self.objective.targets(rows)
        forest = ensemble.ExtraTreesRegressor(
            int(min(np.clip(len(rows) / 8, 12, 24 + 24 * self.size), _FOREST_VALUES / targets.size + 1)),
            max_features=min(int(2 * features.shape[1] ** 0.5), features.shape[1]),
            min_samples_leaf=2 if self.is_number else 1,
            random_state=self.seed,
        ).fit(features, targets.T if len(targets) > 1 else targets[0], self._weights(rows))

        def answer(codes: np.ndarray) -> np.ndarray:
            means = forest.predict(self.geometry.columns(codes)).reshape(len(codes), -1)
            if self.is_number:
                return means
            return (np.log if self.objective.exclusive else special.logit)(0.01 + 0.98 * means)

        return answer

    def _kernel(self, rows: np.ndarray) -> Member:
        rows = self._some(rows, 2e4 * self.size)
        points, targets = self.geometry.points(self.problem.codes[rows]), self.objective.targets(rows).T
        ridge = KernelRidge(points, targets, self._weights(rows), int(1600 * self.size))
        slope, middle = (1, 0) if self.is_number else (5 if self.objective.exclusive else 10, 0.5)
        return lambda codes: slope * (ridge.predict(self.geometry.points(codes)) - middle)
