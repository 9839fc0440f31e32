"""Augmenting images with mild affine and elastic warps, and changes of brightness."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel
from alnhdl.learn.backfit.gains import f32
from alnhdl.learn.backfit.settings import Settings
from alnhdl.model import Layout

_KNOTS = 4  # the elastic part is interpolated between this many knots each way
_STRETCH, _SHIFT, _BEND = 0.06, 0.022, 0.02  # standard deviations; the last two as shares of the side
_RUN = 64  # images that share a warp, so that the kernel can work across them


def warped(images: np.ndarray, layout: Layout, settings: Settings, rng: np.random.Generator) -> np.ndarray:
    """Return one changed copy of each row of pixels."""
    height, width = layout.image_shape[:2]
    runs, last = len(images) // _RUN, np.array([height, width])[:, None, None] - 1
    grid = np.indices((height, width))
    moves = np.einsum("rab,byx->rayx", rng.normal(0, _STRETCH, (runs, 2, 2)), grid - last / 2)
    knots = rng.normal(0, _BEND, (runs, 2, _KNOTS, _KNOTS)) + rng.normal(0, _SHIFT, (runs, 2, 1, 1))
    moves += _tents(height) @ knots @ _tents(width).T * (last + 1)
    sources = np.clip(grid + settings.augment * moves, 0, last)
    if settings.mirror:
        sources[::2, 1] = width - 1 - sources[::2, 1]
    across = np.ascontiguousarray(images.reshape(runs, _RUN, height, width, -1).transpose(0, 2, 3, 4, 1))
    result, shape = np.empty_like(across), (runs, height, width, -1)
    gains = np.exp(rng.normal(0, settings.brighten, runs)).astype(np.float32)
    low, high = (f32(end) for end in (layout.ranges[:, 0].min(), layout.ranges[:, 1].max()))
    _resample(across.reshape(shape), sources, gains, low, high, result.reshape(shape))
    return result.transpose(0, 4, 1, 2, 3).reshape(images.shape)


def _tents(size: int) -> np.ndarray:
    return np.maximum(1 - abs(np.linspace(0, _KNOTS - 1, size)[:, None] - np.arange(_KNOTS)), 0)


@kernel
def _resample(images: Any, sources: Any, gains: Any, low: Any, high: Any, result: Any) -> None:
    runs, height, width, lanes = images.shape
    for run in range(runs):
        image, gain = images[run], gains[run]
        for y in range(height):
            for x in range(width):
                top, left = int(sources[run, 0, y, x]), int(sources[run, 1, y, x])
                down, across = f32(sources[run, 0, y, x] - top), f32(sources[run, 1, y, x] - left)
                bottom, right = min(top + 1, height - 1), min(left + 1, width - 1)
                a, b, c, d = image[top, left], image[top, right], image[bottom, left], image[bottom, right]
                out = result[run, y, x]
                for lane in range(lanes):
                    upper = f32(a[lane]) + (f32(b[lane]) - f32(a[lane])) * across
                    lower = f32(c[lane]) + (f32(d[lane]) - f32(c[lane])) * across
                    out[lane] = np.rint(min(max((upper + (lower - upper) * down) * gain, low), high))
