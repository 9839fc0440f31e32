"""One-pass WiSARD whose entries average the rows that address them: for a number, or for several labels."""

import numpy as np

from alnhdl.learn.held_back import HeldBack, best_of, largest_within, row_weights, search_sample, splits
from alnhdl.learn.levels import mean_head
from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.thermometer import Bits, Spacing, busyness, encode, thermometer
from alnhdl.learn.wiring import Count, Entries, Kibibytes, Shape, TupleSize, Wiring
from alnhdl.model import HashedRams, Head, Model, Ratio, replace
from alnhdl.model.ram_lookup import hash_addresses, read_addresses
from alnhdl.model.rams import tabulate_hashes

_TUPLE_SIZES = (4, 6, 8, 12, 16, 24, 32, 48)
_LEVEL_BITS = 8
_MOST_COUNT = 3  # a crowded entry says little about one row, so it must not outweigh the others
_MOST_SHARE = 15
_ROWS_FOR_A_SLOPE = 30


def train(
    problem: Problem,
    job: Job,
    *,
    tuple_size: TupleSize | None = None,
    bits: Bits | None = None,
    spacing: Spacing | None = None,
    nodes: Count | None = None,
    entries: Entries | None = None,
    memory_kib: Kibibytes | None = None,
) -> Model:
    """An entry keeps a sum and a count (Regression WiSARD), or the share of its rows with a label."""
    ratio = mean_head(problem, _LEVEL_BITS)[0] if problem.task == "regress" else None
    ceiling = _MOST_COUNT * ((1 << _LEVEL_BITS) - 1) if ratio else _MOST_SHARE
    sizes = (2 if ratio else len(problem.classes), len(problem.codes), nodes, entries, memory_kib)
    encoder = thermometer(problem, bits, spacing)
    shape = Shape(
        encoder,
        busyness(encoder, problem),
        *sizes,
        shared=True,
        entry_bits=ceiling.bit_length(),
        fewest_nodes=64,
    )

    def rams(rows: Problem, wiring: Wiring) -> HashedRams:
        counts, sums = _totals(rows, wiring, _values(rows, ratio))
        if ratio:
            kept = np.minimum(np.ceil(counts), _MOST_COUNT)
            tables = np.array([kept * sums[0] / np.where(counts > 0, counts, 1), kept])
        else:  # one imagined row of average make-up answers for the addresses that no row had
            tables = _MOST_SHARE * (sums + rows.targets.mean(0)[:, None, None]) / (counts + 1)
        return HashedRams(wiring.pins, np.round(tables), None, ceiling, wiring.hashes)

    def tried(rows: Problem, wiring: Wiring) -> tuple[HeldBack, Head]:
        parts = []
        for kept, held in splits(rows, job):
            planes = encode(encoder, rows.layout, rows.codes[held])
            parts.append((held, rams(rows.take(kept), wiring).scores(planes)[:, : len(held)]))
        held_back = HeldBack.of(rows, parts, len(wiring.pins))
        return held_back, _stretched(ratio, held_back) if ratio else held_back.label_head(
            ceiling * wiring.pins.shape[1]
        )

    def merit(size: int) -> float:
        held_back, head = tried(
            search_sample(problem, job), shape.wire(size, shape.most_nodes(size, job), job)
        )
        return held_back.merit(head)

    def build(count: int) -> Model:
        wiring = shape.wire(size, count, job)
        held_back, head = tried(problem, wiring)
        return wiring.model(problem, job, rams(problem, wiring), head, **held_back.notes(head))

    size = best_of(shape.tuple_sizes(tuple_size, job, _TUPLE_SIZES), merit)
    return largest_within(job, shape.most_nodes(size, job), build)


def _stretched(ratio: Ratio, held_back: HeldBack) -> Ratio:
    """Means of means huddle around the overall mean. Undo that by the slope that held-back rows show."""
    answers = ratio.zero + ratio.scale * ratio.decide(held_back.scores)
    if len(answers) < _ROWS_FOR_A_SLOPE or not np.ptp(answers):
        return ratio
    slope = np.clip(np.cov(answers, held_back.truth)[0, 1] / answers.var(ddof=1), 1, 4)
    zero = held_back.truth.mean() + slope * (ratio.zero - answers.mean())
    return replace(ratio, zero=zero, scale=slope * ratio.scale)


def _values(problem: Problem, ratio: Ratio | None) -> np.ndarray:
    """Return [column, row] of what is averaged."""
    return ((problem.targets - ratio.zero) / ratio.scale)[None] if ratio else problem.targets.T


def _totals(problem: Problem, wiring: Wiring, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the rows' weight as [node, slot], and their weighted values as [column, node, slot]."""
    planes, rows = encode(wiring.encoder, problem.layout, problem.codes), len(problem.codes)
    addresses, slots = np.empty(64 * planes.shape[1], np.uint64), np.empty(rows, np.uint32)
    columns = np.vstack([np.ones(rows), values]) * row_weights(problem)
    totals = np.empty((len(columns), wiring.pins.shape[1], wiring.entries))
    (byte_hash,) = tabulate_hashes(wiring.hashes)
    for node, pins in enumerate(wiring.pins[0]):
        read_addresses(planes, pins, addresses)
        hash_addresses(addresses[:rows], byte_hash, slots)
        totals[:, node] = [np.bincount(slots, column, wiring.entries) for column in columns]
    return totals[0], totals[1:]
