"""Augmenting images with mild affine and elastic warps."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel

_KNOTS = 4  # the elastic part is interpolated between this many knots each way
_STRETCH, _SHIFT, _BEND = 0.06, 0.022, 0.02  # standard deviations; the last two as shares of the side


def warped(
    images: np.ndarray,
    shape: tuple[int, ...],
    strength: float,
    rng: np.random.Generator,
    stretch=1.0,
    shift=1.0,
    bend=1.0,
) -> np.ndarray:
    """Warp rows of pixels. Runs of 64 images share a warp, so that the kernel works across them."""
    height, width = shape[:2]
    runs, sides = len(images) // 64, np.array([height, width])[:, None, None]
    grid = np.indices((height, width)) - (sides - 1) / 2
    moves = np.einsum("rab,byx->rayx", rng.normal(0, _STRETCH * stretch, (runs, 2, 2)), grid)
    knots = rng.normal(0, _BEND * bend, (runs, 2, _KNOTS, _KNOTS)) + rng.normal(
        0, _SHIFT * shift, (runs, 2, 1, 1)
    )
    moves += _tents(height) @ knots @ _tents(width).T * sides
    sources = np.clip(np.indices((height, width)) + strength * moves, 0, sides - 1.001)
    across = np.ascontiguousarray(images.reshape(runs, 64, height, width, -1).transpose(0, 2, 3, 4, 1))
    result = np.empty_like(across)
    _resample(across.reshape(runs, height, width, -1), sources, result.reshape(runs, height, width, -1))
    return result.transpose(0, 4, 1, 2, 3).reshape(images.shape)


def _tents(size: int) -> np.ndarray:
    return np.maximum(1 - abs(np.linspace(0, _KNOTS - 1, size)[:, None] - np.arange(_KNOTS)), 0)


@kernel
def _resample(images: Any, sources: Any, result: Any) -> None:
    runs, height, width, lanes = images.shape
    for run in range(runs):
        for y in range(height):
            for x in range(width):
                top, left = int(sources[run, 0, y, x]), int(sources[run, 1, y, x])
                down, right = (
                    np.float32(sources[run, 0, y, x] - top),
                    np.float32(sources[run, 1, y, x] - left),
                )
                for lane in range(lanes):
                    a, b = (
                        np.float32(images[run, top, left, lane]),
                        np.float32(images[run, top, left + 1, lane]),
                    )
                    c, d = (
                        np.float32(images[run, top + 1, left, lane]),
                        np.float32(images[run, top + 1, left + 1, lane]),
                    )
                    upper, lower = a + (b - a) * right, c + (d - c) * right
                    result[run, y, x, lane] = np.int32(upper + (lower - upper) * down + np.float32(0.5))
