"""Where a VG-RAM neuron's synapses fall on the input, and the bits that they give."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from alnhdl.learn.thermometer import random_pins
from alnhdl.model import Encoder, Layout, Test

Cells = Literal["minchinton", "thermometer"]
Placement = Literal["uniform", "gaussian"]


@dataclass(frozen=True)
class Synapses:
    layout: Layout
    placement: Placement
    radius: float | None
    thermometer: Encoder | None  # None for Minchinton cells

    @property
    def useful_neurons(self) -> int:
        """Past this many, neurons mostly repeat each other."""
        return int(np.clip(len(self.thermometer or self.layout.fields) // 4, 32, 256))

    def wire(self, rng: np.random.Generator, neurons: int, synapses: int) -> tuple[Encoder, np.ndarray]:
        """Return the encoder, and the pins as [neuron, synapse]."""
        bits = self.thermometer
        if bits and self.placement == "uniform":
            return bits, random_pins(rng, len(bits), neurons, synapses)
        usable = np.unique(bits.fields) if bits else np.flatnonzero(np.diff(self.layout.offsets))
        if self.placement == "uniform":
            fields = usable[random_pins(rng, len(usable), neurons, synapses) - 1]
        else:
            near = np.searchsorted(usable, self._around_centres(rng, neurons, synapses))
            fields = usable[near.clip(max=len(usable) - 1)]
        if bits:
            order = np.argsort(bits.fields, kind="stable")
            first, stop = (np.searchsorted(bits.fields[order], fields, side) for side in ("left", "right"))
            return bits, 1 + order[rng.integers(first, stop)].astype(np.int32)
        cells = Encoder(np.full(fields.size, Test.LESS), fields.ravel(), np.roll(fields, -1, axis=1).ravel())
        return cells, 1 + np.arange(fields.size, dtype=np.int32).reshape(fields.shape)

    def _around_centres(self, rng: np.random.Generator, neurons: int, synapses: int) -> np.ndarray:
        """Spread the neurons evenly over the image, or along the columns, and draw fields around each."""
        height, width, channels = (*(self.layout.image_shape or (1, len(self.layout.fields))), 1)[:3]
        lines = int(np.clip(round(math.sqrt(neurons * height / width)), 1, neurons))
        line, along = np.divmod((np.arange(neurons) + 0.5) * lines / neurons, 1)
        centres = np.stack([(line + 0.5) / lines * height, along * width], 1)
        radius = self.radius or max(max(height, width) / 14, 2)
        places = rng.normal(centres[:, None], radius, (neurons, synapses, 2))
        size = np.array([height, width])
        y, x = np.moveaxis(
            (size - abs(places % (2 * size) - size)).astype(int).clip(0, size - 1), 2, 0
        )  # mirrored
        return (y * width + x) * channels + rng.integers(channels, size=y.shape)
