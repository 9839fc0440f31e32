"""A model's answers as text: lines for a pipe, or a table for a spreadsheet."""

import csv
import io
import re
from collections.abc import Callable, Sequence

import numpy as np

from alnhdl.model import Labels, Model
from alnhdl.model.heads import Quantity

_PLAIN_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?(e[-+]?\d+)?", re.ASCII)


def answer_lines(model: Model, outputs: np.ndarray) -> str:
    return "".join(",".join(cells) + "\n" for cells in _cells(model, outputs, _one_record))


def answer_table(model: Model, outputs: np.ndarray, files: Sequence[str] = ()) -> str:
    names = model.classes if isinstance(model.head, Labels) else model.label_columns[:1] or ["prediction"]
    rows = [
        [*map(_inert, ["cluster"] if model.task == "cluster" else names)],
        *_cells(model, outputs, _inert),
    ]
    if files:
        rows = [[_inert(file), *cells] for file, cells in zip(["file", *files], rows, strict=True)]
    table = io.StringIO()
    csv.writer(table).writerows(rows)
    text = table.getvalue()
    return text if text.isascii() else f"\ufeff{text}"  # without the mark, Excel does not read UTF-8


def _cells(model: Model, outputs: np.ndarray, spell: Callable[[str], str]) -> list[list[str]]:
    if isinstance(model.head, Quantity):
        return [[repr(number)] for number in model.answers(outputs).tolist()]
    if isinstance(model.head, Labels):
        return outputs.astype(str).tolist()
    names = [[spell(name)] for name in model.classes]
    return [names[index] for index in outputs.tolist()]


def _one_record(name: str) -> str:
    return name if name.splitlines() == [name] else '"' + name.replace('"', '""') + '"'


def _inert(text: str) -> str:
    """Keep a spreadsheet from taking a text for a formula."""
    formula = text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r"))
    return f"'{text}" if formula and not _PLAIN_NUMBER.fullmatch(text) else text
