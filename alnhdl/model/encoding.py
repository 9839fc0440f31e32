"""Running an encoder over rows of codes, into planes."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel
from alnhdl.model.encoder import NOISE_SEED, NOISE_SHIFTS, Encoder, Test
from alnhdl.model.layout import Layout

_LEFT, _RIGHT, _LEFT_AGAIN = NOISE_SHIFTS


class Encoding:
    """An encoder arranged for speed.

    Thresholds, categories and raw bits are all `low <= code & mask <= high`. They are dealt into
    rounds that ask each field at most one question, so that a round runs along a row in vector steps.
    """

    def __init__(self, encoder: Encoder, layout: Layout) -> None:
        self.encoder = encoder
        self.others = {
            test: bits
            for test in (Test.LESS, Test.WALK, Test.NOISE)
            if (bits := np.flatnonzero(encoder.tests == test)).size
        }
        bits = np.flatnonzero(encoder.tests <= Test.BIT)
        bits = bits[np.argsort(encoder.fields[bits], kind="stable")]
        tests, fields, operands = encoder.tests[bits], encoder.fields[bits], encoder.operands[bits]
        rounds = np.arange(len(bits)) - np.searchsorted(fields, fields)
        span = np.iinfo(layout.dtype)
        is_bit = tests == Test.BIT
        mask = np.where(is_bit, 1 << np.where(is_bit, operands, 0), -1).astype(layout.dtype)
        low = np.where(is_bit, mask, operands)
        high = np.where(tests == Test.AT_LEAST, span.max, low)
        never = (low > span.max) | (high < span.min)
        low, high = np.where(never, 1, np.maximum(low, span.min)), np.where(never, 0, high)
        count = int(rounds.max(initial=-1)) + 1
        self.questions = np.zeros((count, 3, len(layout.fields)), layout.dtype)
        self.questions[rounds, :, fields] = np.stack([mask, low, high], 1)
        order = np.argsort(rounds, kind="stable")
        self.starts = np.searchsorted(rounds[order], np.arange(count + 1))
        self.fields, self.signals = fields[order].astype(np.uint32), (bits[order] + 1).astype(np.uint32)

    def fill(self, codes: np.ndarray, planes: np.ndarray, noise: np.ndarray | None = None) -> None:
        """Write the constant and the encoder's signals. `noise` is each row's word of `noise_words`."""
        planes[0] = 0
        readable = codes.view()
        readable.flags.writeable = False  # one compiled form for writable and read-only rows
        _ask(readable, self.questions, self.starts, self.fields, self.signals, planes)
        columns = np.ascontiguousarray(codes.T) if self.others else codes
        for test, bits in self.others.items():
            fields, operands = self.encoder.fields[bits], self.encoder.operands[bits]
            if test == Test.LESS:
                values = columns[fields] < columns[operands]
            elif test == Test.WALK:
                cuts = (np.sort(np.array(self.encoder.walks[walk], np.int64)) for walk in operands)
                passed = [np.searchsorted(c, columns[f], "right") for c, f in zip(cuts, fields, strict=True)]
                values = np.array(passed) & 1
            else:
                values = (noise_words(len(codes)) if noise is None else noise) >> operands[:, None] & 1
            packed = np.packbits(values, axis=1, bitorder="little")
            planes.view(np.uint8)[bits + 1, : packed.shape[1]] = packed


@kernel
def noise_words(count: int) -> np.ndarray:
    """Return the LFSR's state for each of the first `count` samples after a reset."""
    words, state = np.empty(count, np.int64), NOISE_SEED
    for sample in range(count):
        words[sample] = state
        state ^= state << _LEFT & 0xFFFFFFFF
        state ^= state >> _RIGHT
        state ^= state << _LEFT_AGAIN & 0xFFFFFFFF
    return words


@kernel
def _ask(codes: Any, questions: Any, starts: Any, fields: Any, signals: Any, planes: Any) -> None:
    rows, columns = codes.shape
    answers = np.empty((8, columns), np.uint8)  # a byte holds one field's answers for eight rows
    for word in range((rows + 63) // 64):
        for turn in range(len(questions)):
            mask, low, high = questions[turn, 0], questions[turn, 1], questions[turn, 2]
            answers[:] = 0
            for row in range(min(64, rows - 64 * word)):
                line, lane, bit = codes[64 * word + row], answers[row >> 3], np.uint8(1 << (row & 7))
                for column in range(columns):
                    code = line[column] & mask[column]
                    lane[column] |= bit if (low[column] <= code) & (code <= high[column]) else np.uint8(0)
            for index in range(starts[turn], starts[turn + 1]):
                packed = np.uint64(0)
                for byte in range(8):
                    packed |= np.uint64(answers[byte, fields[index]]) << np.uint64(8 * byte)
                planes[signals[index], word] = packed
