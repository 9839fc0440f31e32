"""Splitting a table into features and labels: for training, or to suit a trained model."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from alnhdl.data.cells import Cells
from alnhdl.data.dataset import Dataset, Reading
from alnhdl.data.formats import formats_by_column, listing, select_columns
from alnhdl.data.header import LABEL_NAMES
from alnhdl.data.inference import ID_NAME
from alnhdl.data.labels import (
    FEW_CLASSES,
    class_targets,
    default_task,
    label_bits,
    model_classes,
    report_unlabelled,
)
from alnhdl.data.matching import match_columns
from alnhdl.data.table import Table
from alnhdl.errors import InputError, require
from alnhdl.model import Category, Model
from alnhdl.model.layout import Word
from alnhdl.progress import log


def training_data(
    table: Table, labels: Sequence[str], task: str | None, reading: Reading, formats: Mapping[str, str]
) -> Dataset:
    table = table.without_blank_rows()
    require(len(table.lines), "it has no rows of data")
    if not table.named:
        log.info("It has no header, so its columns are #1, #2 and so on (--header says otherwise).")
    chosen = _chosen_labels(table, labels) if labels else _default_label(Cells(table, reading), task)
    kept = [index for index in range(len(table.names)) if index not in chosen]
    require(kept, "it has no column besides the label; if it has, name the --delimiter")
    require(
        len(chosen) <= 1 or task in (None, "multilabel", "cluster"),
        f"--task {task} takes one label column, not {len(chosen)}",
    )
    cells = Cells(table, reading)
    if task != "cluster":
        cells = _labelled_rows(cells, chosen)
    task = task or _task(cells, chosen)
    fixed = formats_by_column(formats, [table.names[index] for index in kept])
    features = {table.names[index]: _feature(cells, index, fixed.get(table.names[index])) for index in kept}
    targets = _cluster_labels(cells, chosen) if task == "cluster" else _targets(cells, chosen, task)
    if task == "classify" and targets is not None:
        targets = class_targets(targets, reading)
    return Dataset(
        pd.DataFrame(features, copy=False), targets, task, tuple(table.names[index] for index in chosen)
    )


def model_data(
    table: Table, model: Model, labels: Sequence[str], reading: Reading, labelled: bool | None
) -> Dataset:
    places, chosen = match_columns(Cells(table, reading), model, _chosen_labels(table, labels))
    if chosen or labelled:  # without labels, a row of empty cells is a sample with every value missing
        table = table.without_blank_rows()
    require(len(table.lines), "it has no rows of data")
    cells, targets = Cells(table, reading), None
    if labelled is None:
        labelled = bool(chosen) and not any(
            cells.present(index, model.classes).null_count for index in chosen
        )
    if labelled and model.task == "cluster":
        targets = _cluster_labels(cells, chosen)
    elif labelled:
        wanted = len(model.classes) if model.task == "multilabel" else 1
        require(
            chosen,
            f"it has no label column ({listing(model.label_columns or LABEL_NAMES)}); name it with --label",
        )
        require(len(chosen) == wanted, f"the model needs {wanted} label columns, not {len(chosen)}")
        cells = _labelled_rows(cells, chosen, model.classes)
        targets = _targets(cells, chosen, model.task, model.classes)
        targets = model_classes(targets, model) if model.task == "classify" else targets
    features: dict[str, np.ndarray | None] = {}
    for name, indices in model.layout.columns.items():
        field = model.layout.fields[indices[0]]
        if not field.width:
            features[name] = np.zeros(len(cells.table.lines), np.uint8)
        elif isinstance(field, Category | Word):
            features[name] = cells.texts(places[name], getattr(field, "categories", ()))
        else:
            features[name] = cells.numbers(places[name])
    return Dataset(
        pd.DataFrame(features, copy=False), targets, model.task, tuple(table.names[index] for index in chosen)
    )


def _chosen_labels(table: Table, labels: Sequence[str]) -> list[int]:
    chosen = []
    for pattern in labels:
        matches = select_columns(pattern, table.names)
        require(
            matches,
            f"--label {pattern} matches none of its {len(table.names)} columns: {listing(table.names)}",
        )
        chosen += matches
    return list(dict.fromkeys(chosen))


def _default_label(cells: Cells, task: str | None) -> list[int]:
    table = cells.table
    if (named := table.named_label()) or task == "cluster":
        return named
    last = len(table.names) - 1
    if last and task != "regress" and _label_may_be_first(cells, last):
        advice = (
            f"the first column looks more like a label than the last; pass --label 1 or --label {last + 1}"
        )
        require(table.named, advice)
        log.warning(f"Note that {advice}.")
    distinct, name = len(table.columns[last].unique()), table.names[last]
    if distinct == len(table.lines) > FEW_CLASSES and not task:
        identifies = ID_NAME.search(name) or cells.numbers(last, "--task classify") is None
        require(not identifies, f"its last column, {name!r}, is an identifier; name the label with --label")
    if (
        distinct == 2
        and (stem := re.match(r"(?i)(label|class|target|tag|y)([\W_]|(?=\d))", name))
        and table.names[last - 1].startswith(stem[0])
    ):
        log.warning(f"Note that only {name!r} is the label; --label '{stem[0]}*' takes those like it too.")
    return [last]


def _label_may_be_first(cells: Cells, last: int) -> bool:
    if not 1 < len(cells.present(0).unique()) <= len(cells.table.lines) // 4:
        return False
    try:
        first, *others = (cells.numbers(index, "--input") for index in (*range(min(last, 50)), last))
    except InputError:
        return False
    if any(numbers is None for numbers in others):
        return False
    distinct = len(cells.present(last).unique())
    if first is None:
        return distinct > 2
    return default_task(first, False) == "classify" and (
        distinct == 1 or default_task(others[-1], False) == "regress"
    )


def _labelled_rows(cells: Cells, chosen: list[int], classes: Sequence[str] = ()) -> Cells:
    table = cells.table
    labelled = np.logical_and.reduce(
        [cells.present(index, classes).is_valid().to_numpy(False) for index in chosen]
    )
    if not classes and not cells.reading.missing and not labelled.all():
        _refuse_doubtful_na(cells, chosen[0])
    require(
        labelled.any(),
        f"no row has a label in {listing(table.names[index] for index in chosen)}; see --label",
    )
    report_unlabelled(labelled, f"{table.unit} {table.lines[np.argmin(labelled)]}")
    return Cells(table.take(labelled), cells.reading)


def _refuse_doubtful_na(cells: Cells, index: int) -> None:
    """Among EU, AS and AF, NA may well be North America."""
    others = [str(label) for label in cells.present(index).drop_null().unique().to_pylist()]
    if others and all(len(label) == 2 and label.isalpha() and label.isupper() for label in others):
        require(
            "NA" not in cells.table.columns[index].unique().to_pylist(),
            "the label 'NA' may be a class or a missing label; pass --missing '' to keep it, or --missing NA",
        )


def _task(cells: Cells, chosen: list[int]) -> str:
    if len(chosen) > 1:
        return "multilabel"
    name = cells.table.names[chosen[0]]
    if name in cells.table.nominal:
        return "classify"
    numbers = cells.numbers(chosen[0], "--task classify")
    return default_task(
        None if numbers is None else numbers[~np.isnan(numbers)], name.lower() in ("label", "class")
    )


def _targets(cells: Cells, chosen: list[int], task: str, classes: Sequence[str] = ()) -> np.ndarray:
    if task == "multilabel":
        return label_bits(
            [cells.texts(index) for index in chosen], [cells.table.names[index] for index in chosen]
        )
    if task == "classify":
        return cells.texts(chosen[0], classes)
    numbers = np.asarray(cells.numbers(chosen[0]), float)
    if not np.isfinite(numbers).all():
        row = int(np.argmin(np.isfinite(numbers)))
        cell = str(cells.table.columns[chosen[0]][row])
        advice = "if it means no value, pass it to --missing"
        raise InputError(f"{cells.table.place(row, chosen[0])}: {cell!r} is not a finite number; {advice}")
    return numbers


def _cluster_labels(cells: Cells, chosen: list[int]) -> np.ndarray | None:
    return np.array([label or "" for label in cells.texts(chosen[0])], object) if len(chosen) == 1 else None


def _feature(cells: Cells, index: int, fixed: str | None) -> np.ndarray | None:
    if fixed in ("category", "text", "ignore"):
        return cells.texts(index)
    return cells.numbers(index) if fixed else cells.values(index)
