"""The encoder: codes to bits. It is part of the gateware."""

from enum import IntEnum
from typing import Self

import numpy as np

from alnhdl.errors import require
from alnhdl.model.layout import Layout
from alnhdl.model.part import Part, within

NOISE_BITS = 32
NOISE_SEED = 0x9E3779B9
NOISE_SHIFTS = (13, 17, 5)  # left, right, left: Marsaglia's xorshift32, a full-period LFSR


class Test(IntEnum):
    """What one encoder bit asks of its field's code."""

    AT_LEAST = 0  # code >= operand: one bit of a thermometer
    EQUALS = 1  # code == operand: a category
    BIT = 2  # bit `operand` of the code, in two's complement
    LESS = 3  # code < the code of field `operand`: a Minchinton cell
    WALK = 4  # the code is at or above an odd number of `walks[operand]`: a bit of a random walk
    NOISE = 5  # bit `operand` of an LFSR that holds NOISE_SEED for the first sample and steps after each

    __test__ = False  # for pytest, which collects classes by this name


class Encoder(Part, frozen=True):
    """Bit i, which is signal i + 1, applies `tests[i]` with `operands[i]` to the code of `fields[i]`."""

    tests: np.ndarray
    fields: np.ndarray
    operands: np.ndarray
    walks: tuple[tuple[int, ...], ...] = ()

    def __post_init__(self) -> None:
        self._freeze("tests", np.uint8, 1)
        self._freeze("fields", np.int32, 1)
        self._freeze("operands", np.int64, 1)
        require(len(self.tests) == len(self.fields) == len(self.operands), "the encoder's arrays differ")
        require(within(self.tests, len(Test)), "the encoder has an unknown test")
        require(within(self.operands[self.tests == Test.WALK], len(self.walks)), "no such random walk")
        require(within(self.operands[self.tests == Test.NOISE], NOISE_BITS), "no such noise bit")
        require(all(abs(cut) < 1 << 63 for walk in self.walks for cut in walk), "a walk is out of range")

    def __len__(self) -> int:
        return len(self.tests)

    def check(self, layout: Layout) -> None:
        others, raw = self.operands[self.tests == Test.LESS], self.tests == Test.BIT
        require(within(np.append(self.fields, others), len(layout.fields)), "the encoder reads no column")
        widths = np.diff(layout.offsets)[self.fields[raw]]
        require(np.all((self.operands[raw] >= 0) & (self.operands[raw] < widths)), "no such input bit")

    def select(self, bits: np.ndarray) -> Self:
        return type(self)(self.tests[bits], self.fields[bits], self.operands[bits], self.walks)

    @property
    def noisy(self) -> bool:
        """Whether an answer depends on how many samples came since the reset."""
        return bool(np.any(self.tests == Test.NOISE))
