"""Teaching a model's trees: from a stream as the adaptive core does, or in epochs over a training set."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from alnhdl import limits
from alnhdl.errors import require
from alnhdl.jit import spread
from alnhdl.learn.adaptive_growth import grow
from alnhdl.learn.adaptive_rule import Adaptation
from alnhdl.learn.thermometer import encode
from alnhdl.model import Labels, Model, Trees, replace
from alnhdl.model.teaching import (
    blank_counters,
    can_adapt,
    lessons,
    readout,
    trees_of,
    untrained,
    with_counters,
)

COUNTER_BITS = 3
DELAY = 1  # lets the adaptive core answer one sample while it learns from the one before
EPOCH_SAMPLES = 1024
_BLOCK_ROWS = 4096


def new_trees(
    rng: np.random.Generator,
    bits: int,
    outputs: int,
    depth: int,
    vote: int = 1,
    counter_bits: int = COUNTER_BITS,
    delay: int = DELAY,
) -> Trees:
    """Return blank trees over `bits` encoder bits. Each literal has its turn before any comes again."""
    count = outputs * vote
    limits.at_most(count << depth, limits.MODEL_BYTES // 64, "leaves")
    rounds = np.tile(np.arange(2, 2 + 2 * bits, dtype=np.int32), (-(-(count << depth) // (2 * bits)), 1))
    leaves = rng.permuted(rounds, axis=1).ravel()[: count << depth].reshape(count, -1)
    return Trees(leaves, blank_counters(count, depth, counter_bits), counter_bits, vote, delay)


def blank(model: Model) -> Model:
    """Return the model with its wiring, and nothing learned."""
    _require_counters(model)
    return untrained(model)


def adapt(model: Model, codes: np.ndarray, labels: Sequence[int], learn: Any) -> tuple[list[int], Model]:
    """Return each sample's `out_data`, and the model once every update has been applied.

    `labels` are `in_label` words. A call stands for the stream between two accesses to the core's state.
    """
    _require_counters(model)
    require(len(labels) == len(codes), "each sample needs one label")
    words = np.array(labels, object).reshape(-1, 1)
    require(np.all((words >= 0) & (words < 1 << model.output_width)), "a label does not fit in_label")
    course, adaptation = lessons(model), Adaptation(trees_of(model))
    learn = np.asarray(learn, bool) & (words < course.labels)[:, 0]
    several = isinstance(model.head, Labels)
    targets = (words >> np.arange(model.output_width, dtype=object) & 1 if several else words[:, 0]).astype(
        int
    )
    tail, answers = readout(model), []
    for chosen in _batches(np.arange(len(codes)), adaptation.samples_a_call):
        bits = _unpack(_by_row(encode(model.encoder, model.layout, codes[chosen]))[: len(chosen)])
        roots = adaptation.present(bits, course.desired(targets[chosen]), learn[chosen, None])
        answers += tail.output_words(roots)
    return answers, with_counters(model, adaptation.settle())


def epochs(
    model: Model, codes: np.ndarray, labels: np.ndarray, rng: np.random.Generator, *, grows: bool = False
) -> Iterator[Model]:
    """Yield the model after each epoch, until no tree errs. `labels` are as `Model.outputs` gives them.

    An epoch presents every row, shuffled, and a small set often enough to make EPOCH_SAMPLES. Each tree
    keeps the form in which it made the fewest errors. If it `grows`, it does so when an epoch did not help.
    """
    _require_counters(model)
    course, best = lessons(model), replace(trees_of(model), vote=1)
    planes = encode(model.encoder, model.layout, codes)
    bits, rows = _by_row(planes), _planes(np.ones((len(codes), 1), np.uint8))[0]
    desired = np.hstack([_planes(course.desired(part)) for part in _batches(labels)])

    def errors(trees: Trees) -> np.ndarray:
        def count(word: int) -> np.ndarray:
            words = slice(word, word + _BLOCK_ROWS // 64)
            block = np.pad(planes[:, words], ((0, len(trees)), (0, 0)))
            trees.fill(block, len(planes))
            return np.bitwise_count((block[len(planes) :] ^ desired[:, words]) & rows[words]).sum(1)

        return np.sum(spread(count, range(0, len(rows), _BLOCK_ROWS // 64)), 0)

    adaptation, fewest = Adaptation(best), errors(best)
    while fewest.any():
        order = np.concatenate([rng.permutation(len(codes)) for _ in range(-(-EPOCH_SAMPLES // len(codes)))])
        for chosen in _batches(order, adaptation.samples_a_call):
            adaptation.present(_unpack(bits[chosen]), course.desired(labels[chosen]), fewest > 0)
        latest = replace(trees_of(model), counters=adaptation.settle(), vote=1)
        if grows:
            stalled = np.flatnonzero((errors(latest) >= fewest) & (fewest > 0))
            latest = grow(latest, stalled, planes, desired, rows)
        made = errors(latest)
        better, fewest = made < fewest, np.minimum(made, fewest)
        leaves = np.where(better[:, None], latest.leaves, best.leaves)
        counters = np.where(better[:, None, None], latest.counters, best.counters)
        best = replace(best, leaves=leaves, counters=counters)
        yield replace(model, layers=(replace(best, vote=trees_of(model).vote),))


def _require_counters(model: Model) -> None:
    require(can_adapt(model), "this model cannot adapt: train an ALN with --trainer adaptive")


def _by_row(planes: np.ndarray) -> np.ndarray:
    """Turn planes into [row, byte]."""
    blocks = _batches(planes.view(np.uint8).T, _BLOCK_ROWS // 8)
    return np.concatenate([np.packbits(_unpack(block.T).T, 1, "little") for block in blocks])


def _unpack(packed: np.ndarray) -> np.ndarray:
    return np.unpackbits(np.ascontiguousarray(packed), 1, bitorder="little")


def _planes(bits: np.ndarray) -> np.ndarray:
    """Turn [row, column] into a plane for each column."""
    padded = np.pad(bits, ((0, -len(bits) % 64), (0, 0)))
    return np.ascontiguousarray(np.packbits(padded.T, 1, "little")).view("<u8")


def _batches(rows: np.ndarray, size: int = _BLOCK_ROWS) -> Iterator[np.ndarray]:
    return (rows[start : start + size] for start in range(0, len(rows), size))
