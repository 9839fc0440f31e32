"""The report's pictures: heat maps, and one tree of an ALN."""

import base64
import io
from dataclasses import dataclass, field

import numpy as np
from PIL import Image

from alnhdl.model import Category, Model, Test, Trees
from alnhdl.model.collapse import Gate, collapse
from alnhdl.model.layout import Word

_FOR, _AGAINST = np.array([196, 60, 28]), np.array([28, 100, 196])
_MOST_LEAVES = 24
_MOST_NODES = 1 << 17  # to collapse, in search of a tree of a good size


def heat_map(values: np.ndarray) -> str:
    """Return a PNG as a data URL: red where `values` are above zero, blue where below."""
    strength = (values / (np.quantile(np.abs(values), 0.99) or np.abs(values).max() or 1)).clip(-1, 1)[
        ..., None
    ]
    colours = 255 + np.abs(strength) * (np.where(strength > 0, _FOR, _AGAINST) - 255)
    png = io.BytesIO()
    Image.fromarray(colours.astype(np.uint8)).save(png, "PNG")
    return f"data:image/png;base64,{base64.b64encode(png.getvalue()).decode()}"


@dataclass
class TreeDrawing:
    """Gates and leaves on a grid: the root in column 0, and a row for each leaf."""

    caption: str = ""
    gates: list[tuple[int, float, str]] = field(default_factory=list)  # column, row, AND or OR
    leaves: list[tuple[int, float, str]] = field(default_factory=list)  # column, row, the question it asks
    wires: list[tuple[int, float, float]] = field(
        default_factory=list
    )  # a gate's column and row, its input's row


def draw_tree(model: Model) -> TreeDrawing | None:
    """Draw the largest tree that fits the page; failing that, the top of the smallest."""
    layer = model.layers[0] if model.layers else None
    if not isinstance(layer, Trees) or not len(layer):
        return None
    some = slice(_MOST_NODES // layer.leaves.shape[1] + 1)
    trees = collapse(Trees(layer.leaves[some], layer.counters[some], layer.counter_bits))
    sizes = [_size(tree) for tree in trees]
    index = min(
        range(len(trees)),
        key=lambda i: (sizes[i] == 1, sizes[i] > _MOST_LEAVES, abs(sizes[i] - _MOST_LEAVES)),
    )
    drawing = TreeDrawing(f"Tree {index + 1:,} of {len(layer.leaves):,}, with its gates merged")
    voters = getattr(model.scorer, "signals", np.empty(0))
    if model.classes and len(votes := np.flatnonzero(voters == model.firsts[0] + index // layer.vote)) == 1:
        drawing.caption += f". It votes for {model.classes[getattr(model.scorer, 'targets')[votes[0]]]}"  # noqa: B009
    _place(model, drawing, trees[index], 0, _MOST_LEAVES)
    return drawing


def _size(term: Gate | int) -> int:
    return sum(map(_size, term.inputs)) if isinstance(term, Gate) else 1


def _place(model: Model, drawing: TreeDrawing, term: Gate | int, column: int, room: int) -> float:
    """Add a term in at most `room` rows, and return the row of its output."""
    if not isinstance(term, Gate) or len(term.inputs) > room:
        kind = isinstance(term, Gate) and ("OR" if term.is_or else "AND")
        text = (
            f"… an {kind} over {_size(term):,} leaves" if isinstance(term, Gate) else _question(model, term)
        )
        drawing.leaves.append((column, len(drawing.leaves), text))
        return len(drawing.leaves) - 1
    rows, end = [], len(drawing.leaves) + room
    for done, child in enumerate(sorted(term.inputs, key=_size)):
        rows.append(
            _place(
                model, drawing, child, column + 1, (end - len(drawing.leaves)) // (len(term.inputs) - done)
            )
        )
    row = (rows[0] + rows[-1]) / 2
    drawing.gates.append((column, row, "OR" if term.is_or else "AND"))
    drawing.wires += [(column, row, other) for other in rows]
    return row


def _question(model: Model, literal: int) -> str:
    """Put a leaf in the data's own terms."""
    bit, negated = literal // 2 - 1, literal % 2
    if bit < 0:
        return ("false", "true")[negated]
    test, operand = model.encoder.tests[bit], int(model.encoder.operands[bit])
    column = model.layout.fields[model.encoder.fields[bit]]
    name = column.name[:40]
    if isinstance(column, Word) and (test, operand) in ((Test.AT_LEAST, 1), (Test.EQUALS, 1), (Test.BIT, 0)):
        return f"{column.column[:30]} {('has', 'lacks')[negated]} “{column.word[:30]}”"
    if test == Test.BIT and operand == column.width - 1 and not column.signed:
        test, operand = Test.AT_LEAST, 1 << operand
    if test == Test.EQUALS and isinstance(column, Category):
        value = column.categories[operand][:30] if 0 <= operand < len(column.categories) else "unknown"
        return f"{name} {('is', 'is not')[negated]} {value}"
    if test in (Test.AT_LEAST, Test.EQUALS):
        zero, scale = getattr(column, "zero", 0), getattr(column, "scale", 1)
        edge = (
            operand
            if (zero, scale) == (0, 1)
            else f"{zero + scale * (operand - 0.5 * (test == Test.AT_LEAST)):.4g}"
        )
        return f"{name} {('≥<' if test == Test.AT_LEAST else '=≠')[negated]} {edge}"
    if test == Test.LESS:
        return f"{name} {'<≥'[negated]} {model.layout.fields[operand].name[:40]}"
    source = {Test.BIT: f"bit {operand} of {name}", Test.WALK: f"a random-walk bit of {name}"}.get(
        test, "a random bit"
    )
    return f"{source} is {1 - negated}"
