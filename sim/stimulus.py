"""Rows of codes as the words that a core takes."""

from collections.abc import Iterator, Sequence

import numpy as np

from alnhdl.gateware.core import Core
from alnhdl.gateware.words import input_words
from alnhdl.model import Model


def payloads(core: Core, codes: np.ndarray, labels: Sequence[int], learn: np.ndarray) -> np.ndarray:
    """Return the bytes of each input word, lowest first, as [row, word, byte]."""
    width, size = len(core.i.payload.data), -(-len(core.i.payload.as_value()) // 8)
    rows = []
    for row, words in enumerate(_data_words(core, codes)):
        lesson = (labels[row] | int(learn[row]) << core.model.output_width) << width if core.learns else 0
        rows.append(b"".join((word | lesson).to_bytes(size, "little") for word in words))
    return np.frombuffer(b"".join(rows), np.uint8).reshape(len(codes), -1, size)


def random_rows(model: Model, count: int, rng: np.random.Generator, like: np.ndarray) -> np.ndarray:
    """Draw rows that range from noise, over all that the ports can carry, to near copies of `like`."""
    noise = model.layout.random_codes(count, rng)
    return np.where(rng.random(noise.shape) < rng.random((count, 1)) * 1.5, noise, rng.choice(like, count))


def _data_words(core: Core, codes: np.ndarray) -> Iterator[list[int]]:
    model = core.model
    beat = None if core.takes == "row" else core.options.input_beat or 1
    for block in np.array_split(codes, -(-len(codes) // 256)):
        if core.takes == "bits":
            planes = model.planes(block)[1 : 1 + len(model.encoder)]
            bits = np.unpackbits(planes.view(np.uint8), axis=1, bitorder="little").T[: len(block)]
            yield from ([int.from_bytes(row, "little")] for row in np.packbits(bits, 1, "little"))
        else:
            yield from input_words(model.layout, beat, block)
