"""Learning one sample at a time: the reference that the adaptive cores equal bit for bit.

Each sample is answered first, then learned from if its `learn` flag is set. Labels are `in_label` words.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from alnhdl.errors import require
from alnhdl.jit import kernel, popcount
from alnhdl.model import ArgMax, HashedRams, Labels, Model, Nearest, Trees, replace
from alnhdl.model.heads import Quantity
from alnhdl.model.nearest_search import read_patterns
from alnhdl.model.ram_lookup import hash_addresses, read_addresses

_ROWS_A_CALL = 512


def learn_stream(
    model: Model, codes: np.ndarray, labels: Sequence[int], learn: Any, capacity: tuple[int, ...] = ()
) -> tuple[list[int], Model]:
    """Return each sample's `out_data`, and the model after the last one."""
    learn = np.broadcast_to(np.asarray(learn, bool), len(codes))
    if _has_trees(model):
        from alnhdl.learn.adaptive import adapt

        return adapt(model, codes, labels, learn)
    require(len(labels) == len(codes), "each sample needs one label")
    scorer = _learning_scorer(model)
    if isinstance(scorer, HashedRams):
        scores, scorer = _count(scorer, model.planes(codes), np.array(labels, np.int64), learn)
    else:
        scores, scorer = _append(scorer, model.planes(codes), value_rows(model, labels), learn, capacity)
    outputs = model.head.decide(scores)
    if outputs.ndim == 2:
        outputs = outputs.astype(object) @ (1 << np.arange(outputs.shape[1], dtype=object))
    return outputs.tolist(), replace(model, scorer=scorer)


def blank(model: Model) -> Model:
    """Return the model with its wiring, and nothing learned."""
    if _has_trees(model):
        from alnhdl.learn import adaptive

        return adaptive.blank(model)
    scorer = _learning_scorer(model)
    if isinstance(scorer, HashedRams):
        return replace(model, scorer=replace(scorer, counts=np.zeros_like(scorer.counts)))
    return replace(model, scorer=replace(scorer, patterns=scorer.patterns[:, :0], values=scorer.values[:0]))


def value_rows(model: Model, labels: Sequence[int]) -> np.ndarray:
    """Return what a VG-RAM stores for each `in_label`: a one-hot class, the label bits, or the level."""
    words, scores = np.array(labels, object).reshape(-1, 1), np.arange(model.score_count, dtype=object)
    if isinstance(model.head, Labels):
        return (words >> scores & 1).astype(np.int32)
    if isinstance(model.head, Quantity):  # under a ratio, the second score counts
        return np.where(scores == 0, words, 1).astype(np.int32)
    return (words == scores).astype(np.int32)


def _has_trees(model: Model) -> bool:
    return any(isinstance(layer, Trees) for layer in model.layers)


def _learning_scorer(model: Model) -> HashedRams | Nearest:
    scorer = model.scorer
    if isinstance(scorer, Nearest):
        return scorer
    counts = isinstance(scorer, HashedRams) and scorer.threshold and isinstance(model.head, ArgMax)
    require(counts, "only a one-pass WiSARD classifier, a VG-RAM or an adaptive ALN learns sample by sample")
    assert isinstance(scorer, HashedRams)
    return scorer


def _count(rams: HashedRams, planes: Any, labels: Any, learn: Any) -> tuple[np.ndarray, HashedRams]:
    counts, scores = rams.counts.copy(), np.zeros((len(rams.pins), len(labels)), np.int32)
    for start in range(0, len(labels), _ROWS_A_CALL):
        rows = slice(start, start + _ROWS_A_CALL)
        block = planes[:, start // 64 : rows.stop // 64].copy()
        for target, pins in enumerate(rams.pins):
            taught = learn[rows] & (labels[rows] == target)
            rule = (rams.byte_hashes, rams.threshold, rams.ceiling)
            _answer_and_count(block, pins, *rule, taught, counts[target], scores[target, rows])
    return scores, replace(rams, counts=counts)


@kernel
def _answer_and_count(
    planes: Any,
    pins: Any,
    byte_hashes: Any,
    threshold: int,
    ceiling: int,
    taught: Any,
    counts: Any,
    scores: Any,
) -> None:
    """Run one discriminator. Its nodes do not affect each other, so each takes all the samples in turn."""
    addresses = np.empty(64 * planes.shape[1], np.uint64)
    slots, old = np.empty((len(byte_hashes), len(addresses)), np.uint32), np.empty(len(byte_hashes), np.int64)
    for node in range(len(pins)):
        read_addresses(planes, pins[node], addresses)
        for index in range(len(slots)):
            hash_addresses(addresses, byte_hashes[index], slots[index])
        for sample in range(len(scores)):
            for index in range(len(slots)):
                old[index] = counts[node, slots[index, sample]]
            scores[sample] += old.min() >= threshold
            for index in range(len(slots) if taught[sample] else 0):  # a slot hit twice gains 1, not 2
                counts[node, slots[index, sample]] = min(old[index] + 1, ceiling)


def _append(
    memory: Nearest, planes: Any, rows: Any, learn: Any, capacity: tuple[int, ...]
) -> tuple[np.ndarray, Nearest]:
    known = len(memory.values)
    added = np.flatnonzero(learn)[: max(capacity[0] - known, 0) if capacity else None]
    values = np.concatenate([memory.values, rows[added]])
    usable = known + np.searchsorted(added, np.arange(len(rows)))  # patterns stored before each sample
    scores, patterns = np.zeros((len(rows), values.shape[1]), np.int32), []
    for pins, stored in zip(memory.pins, memory.patterns, strict=True):
        seen = read_patterns(planes, pins)[:, : len(rows)]
        patterns.append(np.concatenate([stored, seen[:, added].T]))
        for start in range(0, len(rows), _ROWS_A_CALL):
            block = slice(start, start + _ROWS_A_CALL)
            _recall(seen[:, block].T.copy(), patterns[-1], usable[block], values, scores[block])
    return scores.T, replace(memory, patterns=np.array(patterns), values=values)


@kernel
def _recall(queries: Any, stored: Any, usable: Any, values: Any, scores: Any) -> None:
    """Add to each sample's scores the values of the nearest among the first `usable[sample]` patterns."""
    for sample in range(len(queries)):
        least, chosen = 1 << 62, 0
        for index in range(usable[sample]):
            distance = 0
            for part in range(queries.shape[1]):
                distance += popcount(queries[sample, part] ^ stored[index, part])
            if distance < least:
                least, chosen = distance, index
        for target in range(values.shape[1] if usable[sample] else 0):
            scores[sample, target] += values[chosen, target]
