"""The model itself: its parts, and the reference answer that all gateware must equal."""

import hashlib
import os
from collections.abc import Callable
from functools import cached_property
from itertools import accumulate
from typing import Any, Literal

import numpy as np

from alnhdl import limits
from alnhdl.atomic import write_atomically
from alnhdl.errors import require
from alnhdl.model import storage
from alnhdl.model.encoder import Encoder
from alnhdl.model.heads import ArgMax, Head, Labels, Quantity
from alnhdl.model.layout import Layout
from alnhdl.model.nearest import Nearest
from alnhdl.model.part import Part
from alnhdl.model.rams import HashedRams, SparseRams
from alnhdl.model.tables import Tables
from alnhdl.model.trees import Trees
from alnhdl.model.votes import Votes

Task = Literal["classify", "regress", "multilabel", "cluster"]
Layer = Tables | Trees
Scorer = Votes | SparseRams | HashedRams | Nearest
Setting = str | int | float | bool | None

_HEADS = {"classify": ArgMax, "cluster": ArgMax, "multilabel": Labels, "regress": Quantity}
_CLASS_TYPES: dict[str, Callable[[str], Any]] = {
    "str": str,
    "int": int,
    "float": float,
    "bool": lambda name: name == "True",
}
_BLOCK_WORDS = 64  # rows are evaluated 64 words at a time, so that the planes stay in the cache


class Model(Part, frozen=True):
    """A trained network. Past the layout's scaling, everything in it is an integer."""

    kind: str  # the family: wisard, aln, pln or vgram
    task: Task
    layout: Layout
    encoder: Encoder
    layers: tuple[Layer, ...]
    scorer: Scorer
    head: Head
    classes: tuple[str, ...] = ()  # classes, labels or clusters, as the training data spelled them
    class_type: Literal["str", "int", "float", "bool"] = "str"  # what `predict` turns them back into
    label_columns: tuple[str, ...] = ()
    training: dict[str, Setting] = {}  # noqa: RUF012 - msgspec copies it. How it was trained; no logic.

    def __post_init__(self) -> None:
        limits.at_most(self.signals, limits.SIGNALS, "signals")
        limits.at_most(len(self.classes), limits.CLASSES, "classes")
        self.encoder.check(self.layout)
        for layer, first in zip(self.layers, self.firsts, strict=False):
            layer.check(first)
        self.scorer.check(self.signals)
        require(isinstance(self.head, _HEADS[self.task]), f"the head does not suit the task {self.task}")
        self.head.check(self.score_count, len(self.classes))
        require(np.abs(self.scorer.bounds).max() < 1 << 31, "a score does not fit 32 bits")
        require(len(set(self.classes)) == len(self.class_values), "two classes have the same name")

    @cached_property
    def firsts(self) -> tuple[int, ...]:
        """Each layer's first signal, then the number of signals."""
        return tuple(accumulate(map(len, self.layers), initial=1 + len(self.encoder)))

    @property
    def signals(self) -> int:
        return self.firsts[-1]

    @property
    def score_count(self) -> int:
        return len(self.scorer.bounds)

    @property
    def output_width(self) -> int:
        return self.head.output_width(self.score_count)

    @cached_property
    def class_values(self) -> np.ndarray:
        values = [_CLASS_TYPES[self.class_type](name) for name in self.classes]
        return np.array(values, object if self.class_type == "str" else None)

    @cached_property
    def digest(self) -> bytes:
        """SHA-256 of everything that decides an answer."""
        parts = (self.layout, self.encoder, self.layers, self.scorer, self.head, self.classes)
        return hashlib.sha256(storage.to_body(parts)).digest()

    def predict(self, rows: Any) -> np.ndarray:
        """Answer raw rows: a class or a number for each, or a row of 0s and 1s for several labels."""
        return self.answers(self.outputs(self.layout.codes(rows)))

    def answers(self, outputs: np.ndarray) -> np.ndarray:
        """Say what the core's outputs stand for."""
        if isinstance(self.head, Quantity):
            return self.head.zero + self.head.scale * outputs
        return outputs if isinstance(self.head, Labels) else self.class_values[outputs]

    def outputs(self, codes: np.ndarray) -> np.ndarray:
        """Return `out_data` for rows of codes sent after a reset; for several labels, its bits."""
        return self._in_blocks(codes, lambda planes: self.head.decide(self.scorer.scores(planes)))

    def output_words(self, codes: np.ndarray) -> list[int]:
        """Return `out_data` as one whole number a row, whatever the head."""
        outputs = self.outputs(codes)
        if outputs.ndim == 1:
            return outputs.tolist()
        return [int.from_bytes(row, "little") for row in np.packbits(outputs, axis=1, bitorder="little")]

    def scores(self, codes: np.ndarray) -> np.ndarray:
        """Return the integer scores, as [row, score]."""
        return self._in_blocks(codes, lambda planes: self.scorer.scores(planes).T)

    def planes(self, codes: np.ndarray, noise: np.ndarray | None = None) -> np.ndarray:
        """Return every signal's plane. Bits past the last row mean nothing."""
        planes = np.empty((self.signals, -(-len(codes) // 64)), np.uint64)
        self._encoding.fill(np.ascontiguousarray(codes, self.layout.dtype), planes, noise)
        for layer, first in zip(self.layers, self.firsts, strict=False):
            layer.fill(planes, first, len(codes))
        return planes

    def save(self, path: str | os.PathLike[str]) -> None:
        write_atomically(path, storage.to_file_bytes(self))

    @cached_property
    def _encoding(self) -> Any:
        from alnhdl.model.encoding import Encoding

        return Encoding(self.encoder, self.layout)

    def _in_blocks(self, codes: np.ndarray, finish: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        from alnhdl.jit import spread
        from alnhdl.model.encoding import noise_words

        fields = len(self.layout.fields)
        require(codes.ndim == 2 and codes.shape[1] == fields, f"each row needs {fields} codes")
        noise = noise_words(len(codes)) if self.encoder.noisy else None
        size = 64 * min(max((1 << 18) // self.signals, 1), _BLOCK_WORDS)

        def evaluate(start: int) -> np.ndarray:
            rows = slice(start, start + size)
            planes = self.planes(codes[rows], None if noise is None else noise[rows])
            return finish(planes)[: len(codes) - start]

        return np.concatenate(spread(evaluate, range(0, max(len(codes), 1), size)))


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file, or raise `InputError` with the reason why not."""
    return storage.read(path, Model)
