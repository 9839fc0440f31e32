"""WiSARD: discriminators of RAM nodes."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, column_or_1d

from alnhdl.errors import require
from alnhdl.estimators.base import Classifier, Estimator, Regressor, parameters
from alnhdl.estimators.problems import make_problem
from alnhdl.estimators.recipe import Recipe
from alnhdl.learn import one_pass
from alnhdl.learn.problem import Job, Problem
from alnhdl.model import Model, Task, replace

_FIRST_BATCH = 10


@parameters
class _Wisard:
    kind = "wisard"

    nodes: int | None = None
    tuple_size: int | None = None
    bits: int | None = None
    spacing: str | None = None
    entries: int | None = None
    memory_kib: float | None = None


def _counts_rows(estimator: "WisardClassifier") -> bool:
    if estimator.trainer != "one-pass":
        raise AttributeError('only trainer="one-pass" keeps the counts that this method needs')
    return True


@parameters
class _Backfit:
    shared: float | None = None
    temperature: float | None = None
    augment: float | None = None


@parameters
class WisardClassifier(_Wisard, _Backfit, Classifier):
    """A WiSARD for classes or for several labels.

    trainer: "backfit" (the default) learns the wiring too; "one-pass" is the classic rule.
    nodes: RAM nodes over all classes.
    tuple_size: pins of a RAM node.
    bits: encoder bits per feature.

    Backfitting only:
    shared: the share of nodes that feed other nodes and do not vote.
    temperature: of the softmax that weighs the rows, relative to the number of votes.
    augment: the strength of the warps or the jitter; 0 is none.

    One pass only:
    spacing: of the thermometer's thresholds: "quantile", "uniform" or "gaussian".
    shared_wiring: wire all discriminators alike.
    bleach: the count from which an entry fires.
    entries, hashes: of each node's Bloom filter.
    memory_kib: a ceiling on the filters' size in a frozen core.
    exact: keep exact sparse tables instead of filters.
    """

    shared_wiring: bool | None = None
    bleach: int | None = None
    hashes: int | None = None
    exact: bool | None = None

    def _train(self, recipe: Recipe, problem: Problem) -> Model:
        self._learner: one_pass.Learner | None = None
        if (self.trainer, problem.task) != ("one-pass", "classify"):
            return recipe.train(problem)

        def keep_counts(problem: Problem, job: Job, **settings: Any) -> Model:
            self._learner = one_pass.start(problem, job, **settings)
            return self._learner.model

        return recipe.train(problem, keep_counts)

    @available_if(_counts_rows)
    def partial_fit(self, X: Any, y: Any, classes: Any = None, sample_weight: Any = None) -> Self:
        """Learn more rows. The first call needs `classes`, and its rows fix the encoder and the sizes."""
        recipe = self._recipe()
        require(not self.luts, "partial_fit cannot keep to a LUT budget; bound the size by memory_kib")
        if not hasattr(self, "model_"):
            require(classes is not None, "classes must be passed on the first call to partial_fit")
            problem = self._problem(recipe, X, y, sample_weight, np.unique(classes))
            enough = len(problem.codes) >= _FIRST_BATCH
            require(enough, f"the first batch places the thresholds, so it needs {_FIRST_BATCH} rows or more")
            self.classes_, self.model_ = np.unique(classes), self._train(recipe, problem)
            return self
        same = classes is None or np.array_equal(np.unique(classes), self.classes_)
        require(same, f"classes is not the same as on the first call to partial_fit: {self.classes_}")
        layout, rows, labels = self.model_.layout, self._features(X, reset=False), column_or_1d(y, warn=True)
        problem = make_problem(
            layout, rows, labels, "classify", (), sample_weight, self.class_weight, self.classes_
        )
        self._learner = self._counts.learn(problem)
        self.model_ = replace(
            self._learner.model, training=self.model_.training | self._learner.model.training
        )
        return self

    @available_if(_counts_rows)
    def predict_bleaching(self, X: Any) -> np.ndarray:
        """Predict from the exact counts, raising each row's threshold until its tie breaks. Python only."""
        return self.classes_[one_pass.bleach_ties(self._counts.exact_model, self._codes(X))]

    @available_if(_counts_rows)
    def mental_images(self) -> np.ndarray:
        """Return each class's counts projected back onto the input, from 0 to 1 and in the input's shape."""
        return one_pass.mental_images(self._counts.exact_model)

    @property
    def _counts(self) -> one_pass.Learner:
        check_is_fitted(self)
        require(self._learner, "this needs a classifier that was fitted in one pass, with one label a row")
        assert self._learner
        return self._learner


@parameters
class WisardRegressor(_Wisard, _Backfit, Regressor):
    """A WiSARD that answers a number. With trainer="one-pass" it is Regression WiSARD.

    The parameters are those of `WisardClassifier`.
    """


@parameters
class WisardClustering(_Wisard, ClusterMixin, Estimator):
    """Clustering in the manner of AUTOWISARD. `n_clusters` asks for about so many; `labels_` are the rows'.

    The other parameters are those of `WisardClassifier`.
    """

    n_clusters: int | None = None

    def _labels(self, y: Any) -> tuple[Task, Any]:
        return "cluster", None

    def fit(self, X: Any, y: Any = None) -> Self:  # type: ignore[override]
        self.labels_ = super().fit(X, None).predict(X)
        return self

    def predict(self, X: Any) -> np.ndarray:
        codes = self._codes(X)
        return self.model_.outputs(codes)
