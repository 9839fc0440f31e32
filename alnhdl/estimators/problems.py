"""From a user's features and labels to the `Problem` that a trainer takes."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from alnhdl import limits
from alnhdl.errors import InputError, require
from alnhdl.learn.problem import Problem
from alnhdl.learn.trainers import converted
from alnhdl.model import Layout, Task

ClassWeight = str | Mapping[Any, float] | None

_CLASS_TYPES = {"i": "int", "u": "int", "f": "float", "b": "bool"}


def make_problem(
    layout: Layout,
    features: Any,
    labels: Any,
    task: Task,
    label_columns: tuple[str, ...] = (),
    weights: Any = None,
    class_weight: ClassWeight = None,
    classes: Any = None,
) -> Problem:
    """Code the rows and their labels. `classes` fixes the classes; by default they are those seen, sorted."""
    codes, class_type = layout.codes(features), "str"
    names: tuple[str, ...] = ()
    if task == "classify":
        classes = np.unique(labels) if classes is None else np.asarray(classes)
        limits.at_most(len(classes), limits.CLASSES, "classes (for a number, use the task regress)")
        require(len(classes) > 1, f"there is only one class ({classes[0]}); training needs two or more")
        targets, names = _indices(np.asarray(labels), classes), tuple(map(str, classes.tolist()))
        class_type = _CLASS_TYPES.get(np.array(classes.tolist()).dtype.kind, "str")
    elif task == "multilabel":
        require(np.isin(labels, (0, 1)).all(), "with several labels, each must be 0 or 1")
        targets = np.asarray(labels, np.uint8).reshape(len(codes), -1)
        names = label_columns or tuple(map(str, range(targets.shape[1])))
    elif task == "regress":
        targets = np.asarray(labels, float)
        require(np.isfinite(targets).all(), "each target must be a finite number")
    else:
        targets = np.zeros(len(codes), np.int64)
    weights = _row_weights(weights, len(codes))
    if class_weight is not None:
        require(task == "classify", f"class_weight has no meaning for the task {task}")
        weights = _class_weights(class_weight, classes, targets)[targets] * (
            1 if weights is None else weights
        )
    if weights is None:
        return Problem(layout, codes, task, targets, names, class_type, label_columns)
    require(weights.any(), "every row's weight is zero")
    scaled = weights / weights[weights > 0].mean()
    problem = Problem(layout, codes, task, targets, names, class_type, label_columns, scaled)
    return problem if weights.all() else problem.take(np.flatnonzero(weights))


def _indices(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    order = np.argsort(classes)
    indices = order[np.searchsorted(classes, labels, sorter=order).clip(max=len(classes) - 1)]
    strangers = labels[classes[indices] != labels]
    require(not len(strangers), f"the label {strangers[:1].tolist()} is not among the classes")
    return indices


def _row_weights(given: Any, rows: int) -> np.ndarray | None:
    if given is None:
        return None
    weights = np.asarray(given, float)
    require(weights.shape in ((), (rows,)), f"sample_weight must hold one number for each of {rows} rows")
    require(np.all(np.isfinite(weights) & (weights >= 0)), "a sample_weight is negative or not finite")
    return np.broadcast_to(weights, rows)


def _class_weights(given: ClassWeight, classes: np.ndarray, targets: np.ndarray) -> np.ndarray:
    if given == "balanced":
        return 1 / np.bincount(targets, minlength=len(classes)).clip(1)
    if not isinstance(given, Mapping):
        raise InputError(f"class_weight must be balanced, or a weight for each class, not {given!r}")
    # The command line spells every class as text. A fold of a search may lack a class that has a weight.
    found = [given.get(value, given.get(str(value), np.nan)) for value in classes.tolist()]
    weights = np.array([converted("a class_weight", weight, float) for weight in found])
    unused = len(given) - np.count_nonzero(~np.isnan(weights))
    require(
        not (unused and np.isnan(weights).any()), "class_weight names a class that the data does not have"
    )
    require(not np.any((weights < 0) | np.isinf(weights)), "a class_weight is negative or not finite")
    return np.nan_to_num(weights, nan=1)
