"""Splitting a table into features and labels: for training, or to suit a trained model."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from alnhdl.data.cells import Cells
from alnhdl.data.dataset import Dataset, Reading
from alnhdl.data.formats import formats_by_column, listing, select_columns
from alnhdl.data.labels import class_targets, default_task, label_bits, model_classes, report_unlabelled
from alnhdl.data.table import LABEL_NAMES, Table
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
        log.info("It has no header, so its columns are x1, x2 and so on (--header says otherwise).")
    chosen = _chosen_labels(table, labels) if labels else _default_label(table, task, reading)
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
    if task == "classify":
        targets = class_targets(targets, reading)
    return Dataset(pd.DataFrame(features), targets, task, tuple(table.names[index] for index in chosen))


def model_data(
    table: Table, model: Model, labels: Sequence[str], reading: Reading, labelled: bool | None
) -> Dataset:
    places, chosen = _match(table, model, _chosen_labels(table, labels), reading)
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
    features = {}
    for name, indices in model.layout.columns.items():
        field = model.layout.fields[indices[0]]
        if not field.width:
            features[name] = np.zeros(len(cells.table.lines), np.uint8)
        elif isinstance(field, Category | Word):
            features[name] = cells.texts(places[name], getattr(field, "categories", ()))
        else:
            features[name] = cells.numbers(places[name], required=True)
    return Dataset(pd.DataFrame(features), targets, model.task, tuple(table.names[index] for index in chosen))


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


def _named_label(table: Table) -> list[int]:
    lowered = [name.lower() for name in table.names]
    return [lowered.index(name) for name in LABEL_NAMES if name in lowered][:1]


def _default_label(table: Table, task: str | None, reading: Reading) -> list[int]:
    if (named := _named_label(table)) or task == "cluster":
        return named
    last = len(table.names) - 1
    if last and task != "regress" and _label_may_be_first(Cells(table, reading), last):
        advice = (
            f"its first column looks more like a label than its last; pass --label 1 or --label {last + 1}"
        )
        require(table.named, advice)
        log.warning(f"Note that {advice}.")
    return [last]


def _label_may_be_first(cells: Cells, last: int) -> bool:
    first = cells.present(0)
    if not 1 < len(first.unique()) <= len(first) // 4:
        return False
    try:
        starts, ends = (cells.numbers(index, required=False) for index in (0, last))
        if starts is None:
            others = range(1, min(last, 50))
            return (
                ends is not None
                and len(np.unique(ends)) > 2
                and all(cells.numbers(i, required=False) is not None for i in others)
            )
    except InputError:
        return False
    return (
        ends is not None
        and default_task(starts, False) == "classify"
        and (len(np.unique(ends)) == 1 or default_task(ends, False) == "regress")
    )


def _labelled_rows(cells: Cells, chosen: list[int], classes: Sequence[str] = ()) -> Cells:
    table = cells.table
    labelled = np.logical_and.reduce(
        [cells.present(index, classes).is_valid().to_numpy(False) for index in chosen]
    )
    if not classes and not cells.reading.missing and not labelled.all():
        _refuse_doubtful_na(cells, chosen[0])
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
    try:
        numbers = cells.numbers(chosen[0], required=False)
    except InputError as error:
        raise InputError(
            f"{str(error).partition('; if the column')[0]}; if the labels are classes, pass --task classify"
        ) from error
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
    numbers = np.asarray(cells.numbers(chosen[0], required=True), float)
    if not np.isfinite(numbers).all():
        row = int(np.argmin(np.isfinite(numbers)))
        cell = str(cells.table.columns[chosen[0]][row])
        raise InputError(
            f"{cells.table.place(row, chosen[0])}: {cell!r} is not a finite number; if it means no value, pass it to --missing"
        )
    return numbers


def _cluster_labels(cells: Cells, chosen: list[int]) -> np.ndarray | None:
    return np.array([label or "" for label in cells.texts(chosen[0])], object) if len(chosen) == 1 else None


def _feature(cells: Cells, index: int, fixed: str | None) -> np.ndarray | None:
    if fixed in ("category", "text", "ignore"):
        return cells.texts(index)
    return cells.numbers(index, required=True) if fixed else cells.values(index)


def _match(
    table: Table, model: Model, chosen: list[int], reading: Reading
) -> tuple[dict[str, int], list[int]]:
    """Return where each of the model's columns is in the table, and where the labels are."""
    layout = model.layout
    taken = [name for name, indices in layout.columns.items() if layout.fields[indices[0]].width]
    places = _by_name(table.names, [*layout.columns, *model.label_columns]) if table.named else {}
    if all(name in places for name in taken):
        chosen = chosen or [places[name] for name in model.label_columns if name in places]
        used = {places[name] for name in layout.columns if name in places}
        extra = [index for index in range(len(table.names)) if index not in used and index not in chosen]
        if not chosen:
            chosen = [index for index in _named_label(table) if index in extra]
            chosen = chosen or (extra if not model.label_columns and model.task != "cluster" else [])
        if extra := [table.names[index] for index in extra if index not in chosen]:
            log.info(f"Ignoring columns that the model does not know: {listing(extra)}.")
        return places, chosen
    if table.named and layout.named:
        absent = listing(name for name in taken if name not in places)
        raise InputError(f"the model needs the columns {absent}, but it has {listing(table.names)}")
    chosen = chosen or _labels_by_position(table, model, reading)
    rest = [index for index in range(len(table.names)) if index not in chosen]
    names = taken if len(rest) == len(taken) else list(layout.columns)
    require(
        len(rest) == len(names),
        f"the model takes {len(names)} columns, but it has {len(rest)}{' besides the label' * bool(chosen)}",
    )
    if layout.named:
        log.info("It has no header, so its columns are taken in the order of the training data.")
    return dict(zip(names, rest, strict=True)), chosen


def _by_name(names: list[str], wanted: list[str]) -> dict[str, int]:
    exact = {name: index for index, name in enumerate(names)}
    spare = (
        {name.casefold(): index for name, index in exact.items() if name not in set(wanted)}
        if set(wanted) - set(exact)
        else {}
    )
    return {
        name: place for name in wanted if (place := exact.get(name, spare.get(name.casefold()))) is not None
    }


def _labels_by_position(table: Table, model: Model, reading: Reading) -> list[int]:
    width = len(table.names)
    count = width - len(model.layout.columns)
    if count != (len(model.classes) if model.task == "multilabel" else 1):
        return []
    if table.named and count == 1 and (named := _named_label(table)):
        return named
    if model.label_columns and not model.layout.named and set(model.label_columns) <= set(table.names):
        return [table.names.index(name) for name in model.label_columns]
    if model.task == "classify":
        first, last = (
            np.isin(Cells(table, reading).texts(i)[:500].astype(str), model.classes).mean()
            if len(table.lines)
            else 0
            for i in (0, width - 1)
        )
        if first > last + 0.25:
            return [0]
    return list(range(width - count, width))
