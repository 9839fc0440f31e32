"""What the estimators share. Each is a dataclass, whose fields are its parameters."""

import numbers
from dataclasses import dataclass
from typing import Any, ClassVar, Self, dataclass_transform

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import assert_all_finite, check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from alnhdl.data import infer_layout
from alnhdl.errors import require
from alnhdl.estimators.problems import ClassWeight, make_problem
from alnhdl.estimators.recipe import Recipe
from alnhdl.learn.problem import Effort, Problem
from alnhdl.model import Labels, Model, Task


@dataclass_transform(kw_only_default=True, eq_default=False)
def parameters(cls: type) -> Any:
    """Write the constructor that scikit-learn reads a class's parameters from."""
    return dataclass(cls, kw_only=True, repr=False, eq=False)


@parameters
class Estimator(BaseEstimator):
    """Parameters that every estimator has. None always means "choose".

    luts: a ceiling on the parallel core's size, encoder included.
    target: the FPGA family that `luts` counts for; xc7 by default.
    board: instead of `target`, a board that the whole design must fit.
    effort: quick, normal or max.
    input_formats: fixed formats such as `u12` or `q4.12`, by column name or glob.

    After `fit`, `model_` is the `alnhdl.Model`.
    """

    kind: ClassVar[str]

    trainer: str | None = None
    luts: int | None = None
    target: str | None = None
    board: str | None = None
    effort: Effort = "normal"
    input_formats: dict[str, str] | None = None
    random_state: Any = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.three_d_array = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _recipe(self) -> Recipe:
        seed = self.random_state
        if not isinstance(seed, numbers.Integral):
            seed = check_random_state(seed).randint(1 << 31)
        return Recipe.of(self.get_params(deep=False) | {"model": self.kind, "random_state": seed})

    def _problem(self, recipe: Recipe, X: Any, y: Any, sample_weight: Any, classes: Any = None) -> Problem:
        features = self._features(X, reset=True)
        task, labels = self._labels(y)
        check_consistent_length(features, labels)
        names = y.columns if isinstance(y, pd.DataFrame) else [getattr(y, "name", None)]
        columns = tuple(name for name in names if isinstance(name, str))
        layout = infer_layout(features, recipe.input_formats)
        return make_problem(
            layout, features, labels, task, columns, sample_weight, recipe.class_weight, classes
        )

    def _labels(self, y: Any) -> tuple[Task, Any]:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on an array, a stack of images, a sparse matrix or a data frame."""
        recipe = self._recipe()
        self.model_: Model = self._train(recipe, self._problem(recipe, X, y, sample_weight))
        return self

    def _train(self, recipe: Recipe, problem: Problem) -> Model:
        return recipe.train(problem)

    def _features(self, X: Any, reset: bool) -> Any:
        if isinstance(X, pd.DataFrame):  # its columns may be text, and are matched by name in any order
            require(X.size, "the data frame is empty")
            return validate_data(self, X, skip_check_array=True) if reset else X
        X = check_array(X, accept_sparse=True, allow_nd=True, ensure_all_finite=False, estimator=self)
        X = X.toarray() if sparse.issparse(X) else X
        validate_data(self, X.reshape(len(X), -1), reset=reset, skip_check_array=True)
        return X

    def _codes(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return self.model_.layout.codes(self._features(X, reset=False))

    def _require_labels(self, y: Any) -> None:
        require(y is not None, f"{type(self).__name__} requires y to be passed, but the target y is None")


@parameters
class Classifier(ClassifierMixin, Estimator):
    """`y` is a class for each row, or a row of 0s and 1s for several labels.

    class_weight: "balanced", or a weight for each class.
    """

    class_weight: ClassWeight = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags

    def _labels(self, y: Any) -> tuple[Task, Any]:
        self._require_labels(y)
        y = y.toarray() if sparse.issparse(y) else np.asarray(y)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        if type_of_target(y) == "multilabel-indicator":
            self.classes_, self._label_type = np.arange(y.shape[1]), y.dtype
            return "multilabel", y
        y = column_or_1d(y, warn=True)
        self.classes_ = np.unique(y)
        return "classify", y

    def predict(self, X: Any) -> np.ndarray:
        codes = self._codes(X)
        outputs = self.model_.outputs(codes)
        return self.classes_[outputs] if outputs.ndim == 1 else outputs.astype(self._label_type)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return softmax(scores / the model's temperature); for several labels, a chance for each."""
        codes, model = self._codes(X), self.model_
        scores = model.scores(codes)
        temperature = float(model.training.get("temperature") or np.sqrt(np.ptp(model.scorer.bounds) + 1) / 4)
        if isinstance(model.head, Labels):
            return expit(np.clip((scores - model.head.thresholds + 0.5) / temperature, -30, 30))
        return softmax(scores / temperature, axis=1)


@parameters
class Regressor(RegressorMixin, Estimator):
    def _labels(self, y: Any) -> tuple[Task, Any]:
        self._require_labels(y)
        return "regress", column_or_1d(check_array(y, ensure_2d=False, input_name="y"), warn=True)

    def predict(self, X: Any) -> np.ndarray:
        codes = self._codes(X)
        return self.model_.answers(self.model_.outputs(codes))
