"""Encoders for the families that wire at random: a thermometer for each number, one-hot for each category."""

from statistics import NormalDist
from typing import Annotated, Literal

import numpy as np
from msgspec import Meta

from alnhdl import limits
from alnhdl.learn.problem import Problem
from alnhdl.model import Category, Encoder, Layout, Test
from alnhdl.model.encoding import Encoding

Bits = Annotated[int, Meta(ge=1, le=4096)]
Spacing = Literal["uniform", "quantile", "gaussian"]

_SAMPLE_CELLS = 1 << 18  # thresholds are placed from about this many values
_MOST_CATEGORIES = 64


def thermometer(problem: Problem, bits: int | None, spacing: Spacing | None, total: int = 512) -> Encoder:
    """Give each field up to `bits` distinct thresholds; by default, enough for about `total` in all."""
    layout, codes = problem.layout, problem.codes
    taken = np.array([field.width > 0 for field in layout.fields])
    bits = bits or int(np.clip(total // taken.sum(), 2, 32))
    limits.at_most(bits * int(taken.sum()), limits.SIGNALS, "encoder bits")
    rows = max(_SAMPLE_CELLS // codes.shape[1], 256 if layout.image_shape else 8192)
    sample = codes if len(codes) <= rows else codes[np.random.default_rng(0).integers(len(codes), size=rows)]
    # Pixels are one kind of quantity, so they share their thresholds.
    columns = np.sort(sample.reshape(1, -1) if layout.image_shape else sample.T.copy(), axis=1, kind="stable")
    low, high = columns[:, :1].astype(np.int64), columns[:, -1:].astype(np.int64)
    cuts = np.clip(
        _cuts(columns, bits, spacing or ("gaussian" if layout.image_shape else "quantile")), low + 1, high
    )
    cuts = np.broadcast_to(cuts, (len(taken), bits))
    is_number = np.array([not isinstance(field, Category) for field in layout.fields])
    is_new = np.diff(cuts, axis=1, prepend=np.broadcast_to(low, (len(cuts), 1))) > 0
    fields, levels = np.nonzero(is_new & (is_number & taken)[:, None])
    parts = [(np.full(len(fields), Test.AT_LEAST), fields, cuts[fields, levels])]
    for field in np.flatnonzero(~is_number & (low < high)[:, 0]):
        values, counts = np.unique(columns[field], return_counts=True)
        common = values[np.argsort(-counts, kind="stable")[:_MOST_CATEGORIES]]
        # Repeated, so that a category weighs about as much as a number does.
        common = np.repeat(common, max(bits // (2 * len(common)), 1))
        parts.append((np.full(len(common), Test.EQUALS), np.full(len(common), field), common))
    tests, fields, operands = map(np.concatenate, zip(*parts, strict=True))
    encoder = Encoder(tests, fields, operands)
    return encoder if len(encoder) else _one_bit(layout)


def _cuts(columns: np.ndarray, bits: int, spacing: Spacing) -> np.ndarray:
    """Return [field, level] thresholds for sorted columns."""
    shares = np.arange(1, bits + 1) / (bits + 1)
    if spacing == "quantile":
        # Rows at the lowest value are left out: in pixels and counts they would take most thresholds.
        floor = np.count_nonzero(columns == columns[:, :1], axis=1)[:, None] - 1
        places = floor + np.ceil(shares * (columns.shape[1] - 1 - floor)).astype(np.int64)
        return np.take_along_axis(columns, places, axis=1).astype(np.int64)
    if spacing == "uniform":
        low, high = columns[:, :1].astype(float), columns[:, -1:].astype(float)
        return np.ceil(low + shares * (high - low)).astype(np.int64)
    deviations = np.array([NormalDist().inv_cdf(share) for share in shares])
    return np.ceil(columns.mean(1)[:, None] + columns.std(1)[:, None] * deviations).astype(np.int64)


def _one_bit(layout: Layout) -> Encoder:
    """Nothing varies, but a model needs an input."""
    first = np.flatnonzero(np.diff(layout.offsets))[:1]
    return Encoder(np.array([Test.BIT]), first, np.array([0]))


def encode(encoder: Encoder, layout: Layout, codes: np.ndarray) -> np.ndarray:
    """Return the planes of the constant and of the encoder's bits."""
    planes = np.empty((1 + len(encoder), -(-len(codes) // 64)), np.uint64)
    Encoding(encoder, layout).fill(np.ascontiguousarray(codes, layout.dtype), planes)
    return planes


def busyness(encoder: Encoder, problem: Problem) -> np.ndarray:
    """Return, for each encoder bit, in how many of a sample of rows it has its rarer value."""
    rows = np.random.default_rng(0).integers(len(problem.codes), size=1024)
    ones = np.bitwise_count(encode(encoder, problem.layout, problem.codes[rows])[1:]).sum(1)
    return np.minimum(ones, len(rows) - ones)


def random_pins(
    rng: np.random.Generator, signals: int, nodes: int, size: int, busy: np.ndarray | None = None
) -> np.ndarray:
    """Wire [node, pin] to signals 1..`signals`: each is read as often as any other, and once by a node.

    Given their `busyness`, each node gets a like mix of busy and idle bits, so that no RAM fills up early.
    """
    if size >= signals:
        return np.array([np.resize(rng.permutation(signals), size) for _ in range(nodes)], np.int32) + 1
    each = signals // size
    rounds = [rng.permutation(signals)[: each * size] for _ in range(-(-nodes // each))]
    if busy is not None:
        rounds = [
            rng.permuted(bits[np.argsort(busy[bits], kind="stable")].reshape(size, each), axis=1).T
            for bits in rounds
        ]
    return np.concatenate(rounds).astype(np.int32).reshape(-1, size)[:nodes] + 1
