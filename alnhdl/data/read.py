"""Reading any kind of DATA, for training or for a trained model."""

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

from alnhdl.data import arrays
from alnhdl.data.dataset import Dataset, Reading
from alnhdl.data.formats import listing
from alnhdl.data.samples import has_label, read_samples, with_targets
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
            data = with_targets(path, samples, task, reading, None)
        else:
            import pyarrow as pa

            from alnhdl.data.table_data import training_data

            data = training_data(_read_table(path, reading, ()), labels, task, reading, formats or {})
            pa.default_memory_pool().release_unused()  # the cells' text, which training needs the room of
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
    labelled: bool | None = False,
) -> Dataset:
    """Read rows for a model, and report the values in them that it was not trained for.

    If `labelled`, rows without a label are left out, and the targets compare with the model's answers.
    If it is None, every row is kept, and there are targets if every row has a label.
    """
    path, reading = Path(path), reading or Reading()
    with _reading(path, reading):
        if samples := _read_samples(path, reading, labels, labelled is not False, model):
            data = replace(samples, targets=None, task=model.task)
            if labelled or (
                labelled is None and samples.targets is not None and has_label(samples.targets).all()
            ):
                data = with_targets(path, samples, model.task, reading, model)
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
        "".encode(reading.codec)
    except (LookupError, ValueError) as error:
        raise InputError(f"--encoding: there is no text encoding named {reading.encoding!r}") from error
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
    path: Path, reading: Reading, labels: Sequence[str], with_labels: bool, model: Model | None = None
) -> Dataset | None:
    samples = read_samples(path, reading, with_labels, model)
    require(samples is None or not labels, "--label names a column of a table, and this is not a table")
    return samples
