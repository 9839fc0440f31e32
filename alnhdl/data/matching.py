"""Finding a trained model's columns and labels in a table."""

import re

import numpy as np

from alnhdl.data.cells import Cells
from alnhdl.data.formats import listing
from alnhdl.errors import InputError, require
from alnhdl.model import Model
from alnhdl.model.layout import caseless
from alnhdl.progress import log


def match_columns(cells: Cells, model: Model, labels: list[int]) -> tuple[dict[str, int], list[int]]:
    """Return where each of the model's columns is, and where the labels are unless `labels` says."""
    table, layout = cells.table, model.layout
    taken = [name for name, indices in layout.columns.items() if layout.fields[indices[0]].width]
    places = _by_name(table.names, [*layout.columns, *model.label_columns]) if table.named else {}
    if all(name in places for name in taken):
        used = {places[name] for name in layout.columns if name in places}
        extra = [index for index in range(len(table.names)) if index not in used]
        labels = labels or [places[name] for name in model.label_columns if name in places]
        labels = labels or [index for index in table.named_label() if index in extra]
        if not labels and not model.label_columns and model.task != "cluster":
            labels = extra[-_label_count(model) :]
        if unknown := [table.names[index] for index in extra if index not in labels]:
            log.info(f"Ignoring columns that the model does not know: {listing(unknown)}.")
        return places, labels
    if table.named and layout.named:
        absent = listing(name for name in taken if name not in places)
        raise InputError(f"the model needs the columns {absent}, but it has {listing(table.names)}")
    labels = labels or _labels_by_position(cells, model)
    rest = [index for index in range(len(table.names)) if index not in labels]
    names = taken if len(rest) == len(taken) else list(layout.columns)
    besides = " besides the label" if labels else ""
    require(len(rest) == len(names), f"the model takes {len(names)} columns, but it has {len(rest)}{besides}")
    if layout.named:
        log.info("It has no header, so its columns are taken in the order of the training data.")
    return dict(zip(names, rest, strict=True)), labels


def _by_name(names: list[str], wanted: list[str]) -> dict[str, int]:
    """Match exactly, and then what is left regardless of case and of how words are joined."""
    spare = {name: index for index, name in enumerate(names)}
    places = {name: spare.pop(name) for name in wanted if name in spare}
    loose = {_loose(name): index for name, index in spare.items()}
    return places | {
        name: loose.pop(_loose(name)) for name in wanted if name not in places and _loose(name) in loose
    }


def _loose(name: str) -> str:
    return re.sub(r"[\s_]+", "_", caseless(name))


def _label_count(model: Model) -> int:
    return len(model.classes) if model.task == "multilabel" else 1


def _labels_by_position(cells: Cells, model: Model) -> list[int]:
    table, count = cells.table, _label_count(model)
    width = len(table.names)
    if width != len(model.layout.columns) + count:
        return []
    if count == 1 and (named := table.named_label()):
        return named
    if model.label_columns and not model.layout.named and set(model.label_columns) <= set(table.names):
        return [table.names.index(name) for name in model.label_columns]
    if model.task == "classify":
        first, last = (
            np.isin(cells.texts(index)[:500].astype(str), model.classes) for index in (0, width - 1)
        )
        if first.sum() > last.sum() + len(first) / 4:
            return [0]
    return list(range(width - count, width))
