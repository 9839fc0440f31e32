"""Classic WiSARD: random wiring, and each row counted once in its class's discriminator."""

from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import Annotated, Any, Self

import numpy as np
from msgspec import Meta

from alnhdl.errors import require
from alnhdl.jit import spread
from alnhdl.learn.held_back import (
    FOLDS,
    HELD_ROWS,
    HeldBack,
    best_of,
    largest_within,
    row_weights,
    search_sample,
)
from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.tally import Tally, bloom_rams, sparse_rams
from alnhdl.learn.thermometer import Bits, Spacing, busyness, encode, thermometer
from alnhdl.learn.wiring import Count, Entries, Kibibytes, Shape, TupleSize, Wiring
from alnhdl.model import ArgMax, HashedRams, Model, SparseRams

FULL_COUNT = (1 << 16) - 1

_TUPLE_SIZES = (4, 8, 12, 16, 20, 28, 40)
_THRESHOLDS = np.unique(np.round(1.2 ** np.arange(54))).astype(np.uint16)


@dataclass(frozen=True)
class Learner:
    """The exact counts so far. The order of the rows does not matter to them."""

    job: Job
    wiring: Wiring
    exact: bool
    bleach: int | None
    tallies: list[Tally]
    sample: Problem  # a fair sample of the rows, to choose the threshold on
    lots: np.ndarray  # the sample is the rows that drew the lowest lots
    rows: int = 0

    def learn(self, problem: Problem) -> Self:
        lots = np.random.default_rng([self.job.seed, self.rows]).random(len(problem.codes))
        wanted = HELD_ROWS[self.job.effort]
        drawn = np.argpartition(lots, min(wanted, len(lots) - 1))[:wanted]
        lots = np.concatenate([self.lots, lots[drawn]])
        kept = np.argsort(lots)[:wanted]
        sample = _joined(self.sample, problem.take(drawn)).take(kept)
        rows = self.rows + len(problem.codes)
        return replace(self, tallies=self._counted(problem, 1), sample=sample, lots=lots[kept], rows=rows)

    @cached_property
    def model(self) -> Model:
        threshold, held = self.bleaching
        # Counters stop a little past the threshold: a learning core has to store them.
        ceiling = (
            FULL_COUNT if self.exact else min(max((1 << (2 * threshold).bit_length()) - 1, 15), FULL_COUNT)
        )
        rams, notes = self._rams(self.tallies, threshold, ceiling), held.notes(ArgMax())
        return self.wiring.model(
            self.sample, self.job, rams, ArgMax(), rows=self.rows, bleach=threshold, **notes
        )

    @cached_property
    def exact_model(self) -> Model:
        """The same network, with exact tables."""
        rams = sparse_rams(self.tallies, self.bleaching[0], FULL_COUNT)
        return self.wiring.model(self.sample, self.job, rams, ArgMax())

    @cached_property
    def bleaching(self) -> tuple[int, HeldBack]:
        """The threshold, and what it scores on rows whose counts were taken out again."""
        count = min(-(-FOLDS * len(self.lots) // self.rows), FOLDS)
        folds, scores = self.sample.folds(count, self.job.seed), []
        thresholds = (
            np.array([self.bleach])
            if self.bleach
            else _THRESHOLDS[: np.searchsorted(_THRESHOLDS, self.rows) + 1]
        )
        for rows in filter(len, (np.flatnonzero(folds == fold) for fold in range(count))):
            scores.append((rows, self._scores_without(self.sample.take(rows), thresholds)))
        reached = max(min((len(each) for _, each in scores), default=1), 1)
        trials = [
            HeldBack.of(self.sample, [(rows, each[index]) for rows, each in scores], len(self.tallies))
            for index in range(reached)
        ]
        best = int(np.argmax([trial.quality(ArgMax()) for trial in trials]))
        return int(thresholds[best]), trials[best]

    def _scores_without(self, held: Problem, thresholds: np.ndarray) -> list[np.ndarray]:
        """Return [class, row] for each threshold that an eighth of some class's entries reach."""
        rams = self._rams(self._counted(held, -1), None, FULL_COUNT)
        planes = encode(self.wiring.encoder, held.layout, held.codes)
        entries = rams.entries(planes)[:, :, : len(held.codes)].astype(np.uint16)
        scores: list[np.ndarray] = []
        for threshold in thresholds:
            scores.append((entries >= threshold).sum(1, dtype=np.min_scalar_type(entries.shape[1])))
            if 8 * scores[-1].max(0).mean() < entries.shape[1]:
                break
        return scores

    def _counted(self, problem: Problem, sign: int) -> list[Tally]:
        def count(index: int) -> Tally:
            own = problem.take(np.flatnonzero(problem.targets == index))
            planes = encode(self.wiring.encoder, own.layout, own.codes)
            return self.tallies[index].added(planes, sign * row_weights(own))

        return spread(count, range(len(self.tallies)))

    def _rams(self, tallies: list[Tally], threshold: int | None, ceiling: int) -> HashedRams | SparseRams:
        if self.exact:
            return sparse_rams(tallies, threshold, ceiling)
        return bloom_rams(tallies, self.wiring.hashes, self.wiring.entries, threshold, ceiling)


def start(
    problem: Problem,
    job: Job,
    *,
    tuple_size: TupleSize | None = None,
    bits: Bits | None = None,
    spacing: Spacing | None = None,
    nodes: Count | None = None,
    shared_wiring: bool = False,
    bleach: Annotated[int, Meta(ge=1, le=FULL_COUNT)] | None = None,
    exact: bool = False,
    entries: Entries | None = None,
    hashes: Annotated[int, Meta(ge=1, le=8)] = 3,
    memory_kib: Kibibytes | None = None,
) -> Learner:
    """Wire a network to suit the rows, and learn them."""
    require(not (exact and (job.budget or memory_kib or entries)), "exact tables cannot be bounded in size")
    encoder, classes = thermometer(problem, bits, spacing), len(problem.classes)
    rows = int(np.bincount(problem.targets).max())
    shape = Shape(
        encoder, busyness(encoder, problem), classes, rows, nodes, entries, memory_kib, hashes, shared_wiring
    )

    def learned(rows: Problem, size: int, nodes: int) -> Learner:
        wiring = shape.wire(size, nodes, job)
        tallies, nothing = [Tally.empty(pins) for pins in wiring.pins], rows.take(np.zeros(0, int))
        return Learner(job, wiring, exact, bleach, tallies, nothing, np.zeros(0)).learn(rows)

    def merit(size: int) -> float:
        return (
            learned(search_sample(problem, job), size, shape.most_nodes(size, job))
            .bleaching[1]
            .merit(ArgMax())
        )

    size = best_of(shape.tuple_sizes(tuple_size, job, _TUPLE_SIZES), merit)
    most = shape.most_nodes(size, job)
    return largest_within(job, most, lambda nodes: learned(problem, size, nodes))


@wraps(start)
def train(problem: Problem, job: Job, **settings: Any) -> Model:
    return start(problem, job, **settings).model


def bleach_ties(model: Model, codes: np.ndarray) -> np.ndarray:
    """Return each row's class, raising the threshold from 1 until one class leads or none responds."""
    assert isinstance(model.scorer, HashedRams | SparseRams)
    answers = np.zeros(len(codes), np.int64)
    for first in range(0, len(codes), 1024):
        block = codes[first : first + 1024]
        entries = model.scorer.entries(model.planes(block))[:, :, : len(block)]
        tied, floor = np.arange(len(block)), np.zeros(len(block), np.int32)
        leading = np.ones((len(entries), len(block)), bool)
        while len(tied):
            above = entries > floor
            scores = np.where(leading, above.sum(1), -1)
            leading = scores == scores.max(0)
            answers[first + tied] = leading.argmax(0)
            floor = entries.min((0, 1), where=above, initial=np.iinfo(np.int32).max)
            again = (leading.sum(0) > 1) & (scores.max(0) > 0)
            tied, floor, leading, entries = tied[again], floor[again], leading[:, again], entries[:, :, again]
    return answers


def mental_images(model: Model) -> np.ndarray:
    """Return [class, field]: the share of each field's encoder bits that a class's rows set (DRASiW)."""
    rams, fields = model.scorer, len(model.layout.fields)
    require(isinstance(rams, SparseRams), "mental images need exact tables, since a hash loses the address")
    assert isinstance(rams, SparseRams)
    ones, reads = np.zeros((2, len(rams.pins), fields))
    for node, pins in enumerate(rams.pins.reshape(-1, rams.pins.shape[2])):
        own, target = slice(*rams.starts[node : node + 2]), node // rams.pins.shape[1]
        is_set = rams.keys[own, None] >> np.arange(len(pins), dtype=np.uint64) & np.uint64(1)
        np.add.at(ones[target], model.encoder.fields[pins - 1], rams.counts[own] @ is_set)
        np.add.at(reads[target], model.encoder.fields[pins - 1], rams.counts[own].sum())
    return (ones / np.maximum(reads, 1)).reshape(len(ones), *model.layout.image_shape or [fields])


def _joined(old: Problem, new: Problem) -> Problem:
    codes, targets = np.concatenate([old.codes, new.codes]), np.concatenate([old.targets, new.targets])
    return replace(
        old, codes=codes, targets=targets, weights=np.concatenate([row_weights(old), row_weights(new)])
    )
