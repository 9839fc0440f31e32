"""The adaptive trainer: Armstrong's ALNs, wired at random and taught by their counters."""

from functools import cache
from itertools import islice
from typing import Annotated, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from alnhdl import limits
from alnhdl.errors import require
from alnhdl.learn import adaptive_epochs
from alnhdl.learn.adaptive_codes import nearest_code, random_walk, walk_encoder
from alnhdl.learn.adaptive_epochs import COUNTER_BITS, DELAY, EPOCH_SAMPLES, adapt, blank, new_trees
from alnhdl.learn.held_back import HeldBack, largest_within, splits
from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.thermometer import thermometer
from alnhdl.model import ArgMax, Encoder, Head, Labels, Level, Model, Scorer, Test, Votes, replace
from alnhdl.model.teaching import LABEL_BITS
from alnhdl.progress import log, progress_bar

__all__ = ["adapt", "blank", "train"]

Count = Annotated[int, Meta(ge=1)]

_SAMPLES = {"quick": 100_000, "normal": 300_000, "max": 1_500_000}  # presented, unless `epochs` is given
_MOST_GATES = 4_000_000
_DEEPEST = 10  # past this, more trees do better than larger ones
_ENCODER_BITS = 256
_USUAL_GATES = 64_000  # about what the adaptive core takes


class _Shape(NamedTuple):
    """`outputs` signals, each the majority of `vote` trees of `depth` layers."""

    outputs: int
    vote: int
    depth: int


class _Fitted(NamedTuple):
    shape: _Shape
    model: Model


def train(
    problem: Problem,
    job: Job,
    *,
    gates: Count | None = None,
    leaves: Annotated[int, Meta(ge=2, le=1 << 20)] | None = None,
    vote: Annotated[int, Meta(ge=1, le=255)] | None = None,
    bits: Annotated[int, Meta(ge=1, le=4096)] | None = None,
    encoder: Literal["unary", "walk"] | None = None,
    decoder: Literal["count", "nearest"] | None = None,
    epochs: Annotated[int, Meta(ge=0)] | None = None,
    counter_bits: Annotated[int, Meta(ge=2, le=8)] | None = None,
    delay: Annotated[int, Meta(ge=0, le=64)] | None = None,
    grow: bool | None = None,
) -> Model:
    """Train trees that can go on learning, in software or on the chip. docs/aln.md has the settings."""
    require(leaves is None or leaves.bit_count() == 1, f"leaves must be a power of two, not {leaves}")
    require(vote is None or vote % 2, f"vote must be odd, not {vote}")
    decodes = decoder == "nearest"
    require(not decodes or problem.task != "multilabel", "several labels need decoder=count")
    delay = DELAY if delay is None else delay
    notes = {"trainer": "adaptive", "seed": job.seed, "effort": job.effort}

    def fit(rows: Problem, shape: _Shape) -> Model:
        rng = np.random.default_rng(job.seed)
        inputs = _encoder(rows, bits, encoder == "walk", rng)
        trees = new_trees(
            rng, len(inputs), shape.outputs, shape.depth, shape.vote, counter_bits or COUNTER_BITS, delay
        )
        scorer, head = (_decoder if decodes else _counter)(problem, 1 + len(inputs), shape.outputs, rng)
        model = rows.model("aln", inputs, (trees,), scorer, head, **notes)
        count = -(-_SAMPLES[job.effort] // max(len(rows.codes), EPOCH_SAMPLES)) if epochs is None else epochs
        return _teach(model, _weighted(rows, rng), count, bool(grow), rng)

    least = _groups(problem, decodes) * (vote or 1) * ((leaves or 2) - 1)
    gates = gates or max(_usual_gates(problem, decodes), least)
    limits.at_most(gates, _MOST_GATES, "gates")
    require(gates >= least, f"gates={gates} is too few: this task and these settings need {least:,}")
    fitted = cache(lambda shape: _Fitted(shape, fit(problem, shape)))
    shape, model = largest_within(
        job, gates // least, lambda size: fitted(_shape(problem, size * least, leaves, vote, decodes))
    )
    log.info("Adapted %d trees of %d leaves.", shape.outputs * shape.vote, 1 << shape.depth)
    trials = [
        (held, fit(problem.take(kept), shape).scores(problem.codes[held]).T)
        for kept, held in splits(problem, job)[:1]
    ]
    held_back = HeldBack.of(problem, trials, model.score_count)
    return replace(model, training=model.training | held_back.notes(model.head))


def _groups(problem: Problem, decodes: bool) -> int:
    """Return the fewest output signals that can tell the answers apart."""
    if problem.task == "regress":
        return 4 if decodes else 1
    classes = len(problem.classes)
    if decodes:
        return (classes - 1).bit_length() + 1
    return 1 if problem.task == "classify" and classes == 2 else classes


def _signals(problem: Problem, decodes: bool) -> int:
    """Return the signals that a group wants, before its trees grow deep: a count or a code needs several."""
    if decodes or (problem.task == "classify" and len(problem.classes) > 2):
        return 7
    return 31 if problem.task == "regress" else 1


def _usual_gates(problem: Problem, decodes: bool) -> int:
    trees = _groups(problem, decodes) * max(_signals(problem, decodes), 7)
    size = 255 if problem.task == "regress" else (1 << _DEEPEST) - 1
    return min(trees * size, max(_USUAL_GATES, trees * 63))


def _shape(problem: Problem, gates: int, leaves: int | None, vote: int | None, decodes: bool) -> _Shape:
    groups, signals = _groups(problem, decodes), _signals(problem, decodes)
    each = gates // (groups * (vote or 1))
    depth = (leaves or min(max(each // signals + 1, 2), 1 << _DEEPEST)).bit_length() - 1
    copies = each // ((1 << depth) - 1)
    if signals == 1:
        return _Shape(groups, vote or min(copies - 1 | 1, 255), depth)
    return _Shape(groups * min(copies, (1 << LABEL_BITS) - 1), vote or 1, depth)


def _encoder(problem: Problem, bits: int | None, walks: bool, rng: np.random.Generator) -> Encoder:
    """Return a unary code for each field, or a random walk over the same thresholds."""
    unary = thermometer(problem, bits, "quantile", _ENCODER_BITS)
    numbers = unary.tests == Test.AT_LEAST
    if not walks or not numbers.any():
        return unary
    cuts = {int(field): unary.operands[unary.fields == field] for field in np.unique(unary.fields[numbers])}
    width = max(4, *map(len, cuts.values()))
    walk = walk_encoder(
        (f, at, random_walk(rng, len(at) + 1, width, 1 + width // 16)) for f, at in cuts.items()
    )
    rest = unary.select(~numbers)
    tests, fields = np.append(walk.tests, rest.tests), np.append(walk.fields, rest.fields)
    return Encoder(tests, fields, np.append(walk.operands, rest.operands), walk.walks)


def _counter(problem: Problem, first: int, outputs: int, _rng: np.random.Generator) -> tuple[Scorer, Head]:
    """Count the signals: those of each class or label, or all of them as a unary number."""
    signals, ones = np.arange(outputs), np.ones(outputs, np.int32)
    if problem.task == "regress":
        return Votes(first + signals, 0 * ones, ones, np.zeros(1, np.int32)), _level(problem, outputs + 1)
    scores = len(problem.classes)
    targets = ones if outputs < scores else signals * scores // outputs
    head = ArgMax() if problem.task == "classify" else Labels(np.ones(scores, np.int32))
    return Votes(first + signals, targets, ones, np.zeros(scores, np.int32)), head


def _decoder(problem: Problem, first: int, outputs: int, rng: np.random.Generator) -> tuple[Scorer, Head]:
    """Give each level or class a code, and answer with the nearest."""
    if problem.task == "regress":
        levels = min(outputs, 64)
        walk = random_walk(rng, levels, outputs, 1 + outputs // 32)
        return nearest_code(first, walk, np.arange(levels)[:, None]), _level(problem, levels)
    classes = len(problem.classes)
    codes = random_walk(rng, classes, outputs, outputs // 2 - 1 | 1)
    return nearest_code(first, codes, np.eye(classes, dtype=np.int32)), ArgMax()


def _level(problem: Problem, levels: int) -> Level:
    low, high = float(problem.targets.min()), float(problem.targets.max())
    return Level((levels - 1).bit_length(), low, (high - low) / (levels - 1) or 1.0)


def _weighted(problem: Problem, rng: np.random.Generator) -> Problem:
    """The rule knows no weights, so repeat each row in proportion to its own."""
    if problem.weights is None:
        return problem
    edges = np.cumsum(problem.weights) / problem.weights.sum() * 2 * len(problem.weights)
    return problem.take(np.searchsorted(edges[:-1], np.arange(2 * len(edges)) + rng.random(), "right"))


def _teach(model: Model, problem: Problem, count: int, grows: bool, rng: np.random.Generator) -> Model:
    labels = problem.targets
    if isinstance(model.head, Level):
        labels = np.rint((labels - model.head.zero) / model.head.scale).astype(np.int64)
    with progress_bar("Adapting", count, "epoch") as bar:
        for taught in islice(adaptive_epochs.epochs(model, problem.codes, labels, rng, grows=grows), count):
            model = taught
            bar.update()
    return model
