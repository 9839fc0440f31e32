"""The kinds of data that keep their labels apart from their features: npz, IDX and folders."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from alnhdl.data import arrays, folders
from alnhdl.data.dataset import Dataset, Reading
from alnhdl.data.labels import class_targets, default_task, label_bits, model_classes, report_unlabelled
from alnhdl.errors import InputError, require
from alnhdl.model import Model


def read_samples(path: Path, reading: Reading, with_labels: bool, model: Model | None) -> Dataset | None:
    """Return the features, and the labels as they are stored. A table gives None."""
    texts_only = model is not None and list(model.layout.columns) == [folders.TEXT_COLUMN]
    suffix = path.suffix.lower()
    if path.is_dir() or suffix in folders.IMAGES or (texts_only and suffix == ".txt"):
        shape = model.layout.image_shape if model else ()
        features, classes, files = folders.read_folder(path, reading, shape)
        if model and not isinstance(features, np.ndarray) and len(model.layout.columns) == 1:
            features.columns = list(model.layout.columns)
        return Dataset(features, classes if any(classes) else None, None, files=tuple(files))
    if suffix == ".npz":
        return Dataset(*arrays.read_npz(path), None)
    return Dataset(*arrays.read_idx(path, with_labels), None) if arrays.is_idx(path) else None


def has_label(targets: np.ndarray) -> np.ndarray:
    """Tell for each row whether all of its labels are there."""
    if targets.dtype.kind in "biu":
        return np.ones(len(targets), bool)
    present = ~np.isnan(targets) if targets.dtype.kind == "f" else targets.astype(bool)
    return np.asarray(present.reshape(len(targets), -1).all(1))


def with_targets(
    path: Path, samples: Dataset, task: str | None, reading: Reading, model: Model | None
) -> Dataset:
    """Choose the task if need be, and turn the stored labels into its targets."""
    features, labels = samples.features, samples.targets
    if task == "cluster":
        return replace(samples, targets=labels if np.ndim(labels) == 1 else None, task=task)
    if labels is None:
        lacks = "an array y" if path.suffix.lower() == ".npz" else arrays.idx_label_path(path).name
        raise InputError(
            f"it has no labels: {'a subfolder for each class' if samples.files else lacks} is missing"
        )
    if not (labelled := has_label(labels)).all():
        first = int(np.argmin(labelled))
        report_unlabelled(labelled, samples.files[first] if samples.files else f"row {first + 1}")
        features, labels = features[labelled], labels[labelled]
    if task != "multilabel":
        labels = _one_a_row(labels) if task or labels.shape[1:] == (1,) else labels
    if task == "multilabel" or (not task and labels.ndim == 2):
        columns = list(labels.reshape(len(labels), -1).T)
        require(
            not model or len(model.classes) == len(columns),
            f"it has {len(columns)} labels a row, unlike the model",
        )
        return Dataset(
            features, label_bits(columns, [f"y[:, {i}]" for i in range(len(columns))]), "multilabel"
        )
    task = task or default_task(labels if labels.dtype.kind in "biuf" else None, features.ndim > 2)
    if task == "regress":
        return Dataset(features, _quantities(labels), task)
    if samples.files:  # two folders are two classes, whatever their names
        reading = replace(reading, label_case=reading.label_case or "keep")
    return Dataset(features, model_classes(labels, model) if model else class_targets(labels, reading), task)


def _one_a_row(labels: np.ndarray) -> np.ndarray:
    if labels.ndim == 1 or labels.shape[1] == 1:
        return labels.reshape(len(labels))
    one_hot = labels.dtype.kind in "biuf" and np.isin(labels, (0, 1)).all() and np.all(labels.sum(1) == 1)
    require(one_hot, f"this --task takes one label a row, not {labels.shape[1]}")
    return labels.argmax(1)


def _quantities(labels: np.ndarray) -> np.ndarray:
    try:
        numbers = labels.astype(float)
    except ValueError as error:
        raise InputError(f"--task regress needs numbers for labels: {error}") from error
    finite = np.isfinite(numbers)
    require(finite.all(), f"the label of row {np.argmin(finite) + 1} is not finite")
    return numbers
