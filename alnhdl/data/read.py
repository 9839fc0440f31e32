"""Reading any kind of DATA, for training or for a trained model."""

import codecs
import lzma
import os
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from alnhdl.data import arrays, folders
from alnhdl.data.dataset import Dataset, Reading
from alnhdl.data.formats import listing
from alnhdl.data.labels import class_targets, default_task, label_bits, model_classes, report_unlabelled
from alnhdl.data.summary import surprises
from alnhdl.errors import InputError, require
from alnhdl.model import Model
from alnhdl.progress import log

# Readers of tables need pandas and pyarrow, so they are imported on use.
_TABLE_READERS = {
    ".arff": ("delimited", "read_arff"),
    ".parquet": ("typed_tables", "read_parquet"),
    ".pq": ("typed_tables", "read_parquet"),
    ".xlsx": ("typed_tables", "read_workbook"),
    ".xlsm": ("typed_tables", "read_workbook"),
}
_UNREAD = {
    ".xls": "save it as .xlsx or CSV",
    ".ods": "save it as .xlsx or CSV",
    ".zip": "unpack it first",
    ".tar": "unpack it first",
    ".json": "save it as CSV or Parquet",
    ".jsonl": "save it as CSV or Parquet",
    ".npy": "save it with numpy.savez(file, X=X, y=y)",
    ".aln": "that is a model, and MODEL comes before DATA",
}

PathLike = str | os.PathLike[str]


def read_data(
    path: PathLike,
    labels: Sequence[str] = (),
    task: str | None = None,
    reading: Reading | None = None,
    formats: Mapping[str, str] | None = None,
) -> Dataset:
    """Read training data. `labels`, `task` and `formats` are `--label`, `--task` and `--input`."""
    path, reading = Path(path), reading or Reading()
    with _reading(path, reading):
        if samples := _read_samples(path, reading, labels, True):
            data = _sample_data(path, samples, task, reading)
        else:
            from alnhdl.data.table_data import training_data

            data = training_data(_read_table(path, reading, ()), labels, task, reading, formats or {})
        if data.task == "classify":
            only = data.targets[0]
            require(
                np.any(data.targets != only),
                f"every row has the label {str(only)!r}, and a classifier needs two; see --label",
            )
    source = f"Label: {listing(data.label_columns)}. " if data.label_columns else ""
    log.info(f"Read {len(data):,} rows. {source}Task: {data.task}.")
    return data


def read_for(
    model: Model,
    path: PathLike,
    reading: Reading | None = None,
    labels: Sequence[str] = (),
    labelled: bool = False,
) -> Dataset:
    """Read rows for a model, and report the values in them that it was not trained for.

    If `labelled`, rows without a label are left out, and the targets compare with the model's answers.
    """
    path, reading = Path(path), reading or Reading()
    with _reading(path, reading):
        if samples := _read_samples(path, reading, labels, labelled, model):
            data = (
                _sample_data(path, samples, model.task, reading, model)
                if labelled
                else replace(samples, targets=None, task=model.task)
            )
        else:
            from alnhdl.data.table_data import model_data

            table = _read_table(path, reading, {*model.layout.columns, *model.label_columns})
            data = model_data(table, model, labels, reading, labelled)
        for note in surprises(model.layout, data.features):
            log.warning(note)
    return data


@contextmanager
def _reading(path: Path, reading: Reading) -> Iterator[None]:
    """Put the file's name on whatever goes wrong."""
    try:
        require(
            codecs.lookup(reading.codec)._is_text_encoding, f"--encoding {reading.encoding} is not for text"
        )
    except LookupError as error:
        raise InputError(f"--encoding: there is none named {reading.encoding!r}") from error
    try:
        path.stat()
        yield
    except UnicodeError as error:
        problem = (
            f"it is not {reading.encoding or 'UTF-8'} text; pass its --encoding, such as cp1252 or utf-16"
        )
        raise InputError(f"cannot read {path}: {problem}") from error
    except (InputError, OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _read_table(path: Path, reading: Reading, known: Collection[str]) -> Any:
    suffix = (path.with_suffix("") if path.suffix.lower() in arrays.PACKERS else path).suffix.lower()
    require(suffix not in _UNREAD, f"{suffix} files are not read as data; {_UNREAD.get(suffix)}")
    module, reader = _TABLE_READERS.get(suffix, ("delimited", "read_delimited"))
    return getattr(import_module(f"alnhdl.data.{module}"), reader)(path, reading, known)


def _read_samples(
    path: Path, reading: Reading, labels: Sequence[str], labelled: bool, model: Model | None = None
) -> Dataset | None:
    """Read the kinds that keep their labels apart from their features. A table gives None."""
    names: list[str] = []
    targets: np.ndarray | None
    if path.is_dir() or path.suffix.lower() in folders.IMAGES:
        features, targets, names = folders.read_folder(
            path, reading, model.layout.image_shape if model else ()
        )
        targets = targets if targets.any() else None
        if model and not isinstance(features, np.ndarray) and len(model.layout.columns) == 1:
            features.columns = list(model.layout.columns)
    elif path.suffix.lower() == ".npz":
        features, targets = arrays.read_npz(path)
    elif arrays.is_idx(path):
        features, targets = arrays.read_idx(path, labelled)
    else:
        return None
    require(not labels, "--label names a column of a table, and this is not a table")
    return Dataset(features, targets, None, files=tuple(names))


def _sample_data(
    path: Path, samples: Dataset, task: str | None, reading: Reading, model: Model | None = None
) -> Dataset:
    features, targets = samples.features, samples.targets
    if task == "cluster":
        return replace(
            samples, targets=targets if targets is not None and targets.ndim == 1 else None, task=task
        )
    if targets is None:
        lacks = (
            "an array y" if path.suffix.lower() == ".npz" else f"{arrays.idx_label_path(path).name} beside it"
        )
        raise InputError(
            f"it has no labels, for which it needs {'a subfolder for each class' if samples.files else lacks}"
        )
    targets = targets[:, 0] if targets.shape[1:] == (1,) and task != "multilabel" else targets
    labelled = (
        ~np.isnan(targets)
        if targets.dtype.kind == "f"
        else targets.astype(str) != ""
        if targets.dtype.kind in "OUS"
        else np.ones(len(targets), bool)
    )
    labelled = labelled.reshape(len(targets), -1).all(1)
    first = int(np.argmin(labelled))
    report_unlabelled(labelled, samples.files[first] if samples.files else f"row {first + 1}")
    if not labelled.all():
        features, targets = features[labelled], targets[labelled]
    numeric = targets.dtype.kind in "biuf"
    task = task or (
        "multilabel"
        if targets.ndim == 2
        else default_task(targets if numeric else None, np.ndim(features) > 2)
    )
    if task == "multilabel":
        columns = targets.reshape(len(targets), -1).T
        require(
            not model or len(model.classes) == len(columns),
            f"it has {len(columns)} labels a row, unlike the model",
        )
        return Dataset(
            features, label_bits(list(columns), [f"y[:, {index}]" for index in range(len(columns))]), task
        )
    if task == "classify" and targets.ndim == 2 and numeric and np.all(np.sort(targets)[:, -2:] == (0, 1)):
        targets = targets.argmax(1)  # one-hot
    require(targets.ndim == 1, f"--task {task} takes one label a row, not {targets.shape[-1]}")
    if task == "classify":
        by_folder = replace(reading, label_case=reading.label_case or "keep") if samples.files else reading
        return Dataset(
            features, model_classes(targets, model) if model else class_targets(targets, by_folder), task
        )
    try:
        numbers = targets.astype(float)
    except ValueError as error:
        raise InputError(f"--task regress needs numbers for labels: {error}") from error
    require(
        np.isfinite(numbers).all(), f"the label of row {np.argmin(np.isfinite(numbers)) + 1} is not finite"
    )
    return Dataset(features, numbers, task)
