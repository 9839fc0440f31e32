"""The scorer of models that are all logic: a weighted count of signals."""

from functools import cached_property

import numpy as np

from alnhdl import limits
from alnhdl.errors import require
from alnhdl.model.part import Part, within


class Votes(Part, frozen=True):
    """Score s is `bias[s]`, plus `weights[v]` for each vote v with `targets[v] == s` whose signal is 1."""

    signals: np.ndarray
    targets: np.ndarray
    weights: np.ndarray
    bias: np.ndarray

    def __post_init__(self) -> None:
        for name in ("signals", "targets", "weights", "bias"):
            self._freeze(name, np.int32, 1)
        require(len(self.signals) == len(self.targets) == len(self.weights), "the votes' arrays differ")
        require(len(self.bias) and within(self.targets, len(self.bias)), "a vote goes to no score")
        require(np.all(self.weights > 0), "a vote's weight must be positive")
        limits.at_most(len(self.bias), limits.CLASSES, "scores")

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each score's (lowest, highest) value."""
        totals = np.bincount(self.targets, self.weights, len(self.bias)).astype(np.int64)
        return np.stack([self.bias, self.bias + totals], 1)

    def check(self, signals: int) -> None:
        require(within(self.signals, signals), "a vote reads no signal")

    def scores(self, planes: np.ndarray) -> np.ndarray:
        """Return [score, sample], with 64 samples for each word of the planes."""
        from alnhdl.model.planes import count_votes

        return count_votes(planes, self.signals, self.targets, self.weights, self.bias, self._digits)

    @cached_property
    def _digits(self) -> int:
        return int(np.ptp(self.bounds, axis=1).max()).bit_length()
