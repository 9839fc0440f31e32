"""Between a user's labels and answers, and the words on a core's ports."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alnhdl.errors import CheckFailed, require
from alnhdl.model import Labels, Model
from alnhdl.model.heads import Quantity


def label_words(model: Model, targets: Any) -> list[int]:
    """Return `in_label` for each target, given as `Model.predict` would give it."""
    head, targets = model.head, np.asarray(targets)
    if isinstance(head, Labels):
        width = model.output_width
        fits = targets.ndim == 2 and targets.shape[1] == width and np.isin(targets, (0, 1)).all()
        require(fits, f"each row needs {width} labels, each 0 or 1")
        return [int.from_bytes(row, "little") for row in np.packbits(targets.astype(bool), 1, "little")]
    require(targets.ndim == 1, "each row needs one label")
    if isinstance(head, Quantity):
        require(targets.dtype.kind in "biuf" and np.isfinite(targets).all(), "each label must be a number")
        levels = np.floor((targets - head.zero) / head.scale + 0.5)
        return np.clip(levels, 0, (1 << head.width) - 1).astype(int).tolist()
    index = {value: place for place, value in enumerate(model.class_values.tolist())}
    for row, target in enumerate(targets.tolist(), 1):
        require(target in index, f"row {row}: the model has no class {target!r}, and a board cannot add one")
    return [index[target] for target in targets.tolist()]


def word_answers(model: Model, words: Sequence[int]) -> np.ndarray:
    """Say what each `out_data` stands for, as `Model.predict` does."""
    if isinstance(model.head, Labels):
        bits = [[word >> label & 1 for label in range(model.output_width)] for word in words]
        return np.array(bits, np.uint8).reshape(-1, model.output_width)
    if model.classes and max(words, default=0) >= len(model.classes):
        raise CheckFailed(f"the board answered {max(words)}, but the model has {len(model.classes)} classes")
    return model.answers(np.array(words, np.int64))
