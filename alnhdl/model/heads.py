"""Heads: from scores, as [score, sample], to what the core puts on `out_data`."""

import math

import numpy as np

from alnhdl.errors import require
from alnhdl.model.part import Part


class ArgMax(Part, frozen=True):
    """The index of the highest score. The lowest index wins a tie."""

    def output_width(self, scores: int) -> int:
        return max((scores - 1).bit_length(), 1)

    def check(self, scores: int, classes: int) -> None:
        require(scores == classes, "each class needs one score")

    def decide(self, scores: np.ndarray) -> np.ndarray:
        from alnhdl.model.planes import first_highest

        return first_highest(np.ascontiguousarray(scores, np.int32))


class Labels(Part, frozen=True):
    """Bit i is `score[i] >= thresholds[i]`."""

    thresholds: np.ndarray

    def __post_init__(self) -> None:
        self._freeze("thresholds", np.int32, 1)

    def output_width(self, scores: int) -> int:
        return scores

    def check(self, scores: int, classes: int) -> None:
        require(scores == classes == len(self.thresholds), "each label needs one score and one threshold")

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return (self.thresholds <= scores.T).astype(np.uint8)


class Quantity(Part, frozen=True):
    """An unsigned number of `width` bits, worth `zero + scale * out_data`."""

    width: int
    zero: float
    scale: float

    def __post_init__(self) -> None:
        require(1 <= self.width <= 31, "the output has 1 to 31 bits")
        self._freeze_scaling()
        require(math.isfinite(self.zero + self.scale * 2**self.width), "the output's scale is too large")

    def output_width(self, scores: int) -> int:
        return self.width


class Level(Quantity, frozen=True):
    """The one score, without its `shift` lowest bits, clipped to the output's range."""

    shift: int = 0

    def check(self, scores: int, classes: int) -> None:
        require(scores == 1 and 0 <= self.shift <= 30, "a level takes one score")

    def decide(self, scores: np.ndarray) -> np.ndarray:
        return np.clip(scores[0] >> self.shift, 0, (1 << self.width) - 1)


class Ratio(Quantity, frozen=True):
    """Score 0 over score 1, rounded down and clipped; `fallback` where score 1 is 0."""

    fallback: int = 0

    def check(self, scores: int, classes: int) -> None:
        require(scores == 2 and 0 <= self.fallback < 1 << self.width, "a ratio takes two scores")

    def decide(self, scores: np.ndarray) -> np.ndarray:
        quotient = np.clip(scores[0] // np.maximum(scores[1], 1), 0, (1 << self.width) - 1)
        return np.where(scores[1] > 0, quotient, self.fallback)


Head = ArgMax | Labels | Level | Ratio
