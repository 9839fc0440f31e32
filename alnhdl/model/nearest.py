"""The nearest-match scorer: VG-RAM neurons, and the decoder of an ALN's output code."""

from functools import cached_property

import numpy as np

from alnhdl.errors import require
from alnhdl.model.part import Part, within

SPAN = 32  # a core stores the synapses of a pattern in words of so many


class Nearest(Part, frozen=True):
    """Each neuron finds its stored pattern nearest in Hamming distance and adds that row of `values`.

    The lowest index wins a tie. With nothing stored, every score is 0.
    """

    pins: np.ndarray  # [neuron, synapse]
    patterns: np.ndarray  # [neuron, stored, word]; synapse s is bit s % 64 of word s // 64
    values: np.ndarray  # [stored, score]

    def __post_init__(self) -> None:
        self._freeze("pins", np.int32, 2)
        self._freeze("patterns", np.uint64, 3)
        self._freeze("values", np.int32, 2)
        neurons, synapses = self.pins.shape
        require(self.pins.size and self.values.shape[1], "the neurons are empty")
        shape = (neurons, len(self.values), -(-synapses // 64))
        require(self.patterns.shape == shape, "the stored patterns do not match the synapses")
        require(within(self.patterns[..., -1], 1 << (synapses % 64 or 64)), "a pattern is too long")
        require(within(self.values, 1 << 31), "a stored value is negative")

    @cached_property
    def bounds(self) -> np.ndarray:
        """Each score's (lowest, highest) value."""
        return np.outer(self.values.max(0, initial=0).astype(np.int64), [0, len(self.pins)])

    def check(self, signals: int) -> None:
        require(within(self.pins, signals), "a neuron reads no signal")

    def scores(self, planes: np.ndarray) -> np.ndarray:
        from alnhdl.model.nearest_search import nearest_scores

        return nearest_scores(planes, self.pins, self.patterns, self.values)
