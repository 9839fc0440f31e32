"""What the Python model says a core must do, and where the core did otherwise."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np
from msgspec.structs import astuple

from alnhdl.gateware.core import Core, score_width
from alnhdl.model import ArgMax, Model


@dataclass(frozen=True)
class Mismatch:
    row: str
    gateware: str
    python: str

    def __str__(self) -> str:
        return f"{self.row}: the gateware answers {self.gateware}, the Python model {self.python}"


def expected_words(core: Core, model: Model, codes: np.ndarray) -> list[int]:
    """Return each row's whole output word, with the winner's score and lead where the core gives them."""
    words = model.output_words(codes)
    if not checks_scores(core):
        return words
    second, best = np.sort(model.scores(codes).astype(object), axis=1)[:, -2:].T
    extra = best - int(model.scorer.bounds.min()) | best - second << score_width(model)
    return (np.array(words, object) | extra << model.output_width).tolist()


def checks_scores(core: Core) -> bool:
    return core.options.scores and isinstance(core.model.head, ArgMax) and not core.learns


def mismatches(core: Core, kind: str, answers: Sequence[str], expected: Sequence[int]) -> Iterator[Mismatch]:
    """Compare answers, given as bits, with `expected`. Rows count from 1."""
    width = core.model.output_width + 2 * score_width(core.model) * checks_scores(core)
    wanted = (f"{word:0{width}b}" for word in expected)
    for row, (got, want) in enumerate(zip_longest((bits[-width:] for bits in answers), wanted), 1):
        if got != want:
            yield Mismatch(f"{kind} {row}", _describe(core.model, got), _describe(core.model, want))


def state_differences(got: Model, expected: Model) -> int:
    """Count the stored numbers (counters, RAM entries, patterns) in which two models differ."""
    count = 0
    for ours, theirs in zip((*got.layers, got.scorer), (*expected.layers, expected.scorer), strict=True):
        for left, right in zip(map(np.asarray, astuple(ours)), map(np.asarray, astuple(theirs)), strict=True):
            count += int(np.sum(left != right)) if left.shape == right.shape else max(left.size, right.size)
    return count


def _describe(model: Model, bits: str | None) -> str:
    if bits is None:
        return "nothing"
    if bits.strip("01"):
        return f"unknown bits ({bits})"
    scores, word = bits[: -model.output_width], int(bits[-model.output_width :], 2)
    name = (
        f" ({model.classes[word]!r})" if isinstance(model.head, ArgMax) and word < len(model.classes) else ""
    )
    half = len(scores) // 2
    return f"{word}{name}" + (
        f" with score {int(scores[half:], 2)}, lead {int(scores[:half], 2)}" if half else ""
    )
