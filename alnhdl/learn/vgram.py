"""VG-RAM: each neuron stores what it saw of every row, beside that row's answer."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from msgspec import Meta

from alnhdl import limits
from alnhdl.errors import require
from alnhdl.jit import spread
from alnhdl.learn.held_back import HeldBack, best_of, largest_within, row_weights, search_sample, splits
from alnhdl.learn.levels import mean_head
from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.synapses import Cells, Placement, Synapses
from alnhdl.learn.thermometer import Bits, Spacing, encode, thermometer
from alnhdl.learn.wiring import KIB, Count, Kibibytes
from alnhdl.model import ArgMax, Encoder, Head, Model, Nearest
from alnhdl.model.nearest_search import read_patterns
from alnhdl.netlist.lowering import MAX_STORED_BITS
from alnhdl.progress import log

_DEFAULT_KIB = 340  # three quarters of the largest board's block RAM
_WIRING_BITS = 30  # what a core stores for a synapse besides its patterns
_FEWEST_NEURONS, _MOST_NEURONS = 12, 256
_LEVEL_BITS = 10
_USUAL_VOTE, _HEAVIEST_VOTE = 4, 63  # for weighted rows, whose mean weight is 1
_LEAST_WEIGHT = 1e-4  # a lighter row is not stored: it would only keep others from being the nearest
_SYNAPSES = (16, 32, 64, 128)
_IMAGE_SYNAPSES = (128,)


def train(
    problem: Problem,
    job: Job,
    *,
    nodes: Count | None = None,
    synapses: Count | None = None,
    cells: Cells | None = None,
    placement: Placement | None = None,
    radius: Annotated[float, Meta(gt=0, le=limits.COLUMNS)] | None = None,
    bits: Bits | None = None,
    spacing: Spacing | None = None,
    memory_kib: Kibibytes | None = None,
) -> Model:
    """Images get Minchinton cells around each neuron's place, tables thermometer bits from anywhere."""
    is_image = bool(problem.layout.image_shape)
    cells = cells or ("minchinton" if is_image and not (bits or spacing) else "thermometer")
    placement = placement or ("gaussian" if is_image or radius else "uniform")
    require(cells == "thermometer" or not (bits or spacing), "Minchinton cells have no bits or spacing")
    require(placement == "gaussian" or not radius, "uniform synapses have no radius")
    encoder = thermometer(problem, bits, spacing, total=1024) if cells == "thermometer" else None
    plan = _Plan(
        job, Synapses(problem.layout, placement, radius, encoder), nodes, bool(memory_kib or job.budget)
    )
    room = int((memory_kib or _DEFAULT_KIB) * KIB)
    order = _fair_order(problem, job)
    problem = problem.take(order[row_weights(problem)[order] >= _LEAST_WEIGHT])

    def merit(width: int) -> float:
        held_back, head = plan.tried(search_sample(problem, job), width, room, len(problem.codes))
        return held_back.merit(head)

    usual = _SYNAPSES[:1] if job.budget else _IMAGE_SYNAPSES if is_image and not memory_kib else _SYNAPSES
    fitting = [
        width
        for width in usual
        if plan.bits(problem, nodes or _FEWEST_NEURONS, width, len(problem.codes)) <= room
    ]
    width = best_of([synapses] if synapses else fitting if len(fitting) > 1 else usual, merit)
    if job.budget:
        least = plan.bits(problem, nodes or 1, width, max(len(problem.classes), 2))
        most = (min(room, MAX_STORED_BITS) - least) // width
        return largest_within(
            job, max(most, 1), lambda size: plan.model(problem, width, least + (size - 1) * width)
        )
    model = plan.model(problem, width, room)
    if (stored := model.training["stored"]) != len(problem.codes):
        log.info(f"There is room for {stored:,} of the {len(problem.codes):,} rows.")
    elif not memory_kib and float(model.training["memory_kib"] or 0) > _DEFAULT_KIB:
        log.info("These patterns outgrow the boards' block RAM; --board or --set memory_kib=N bounds them.")
    return model


@dataclass(frozen=True)
class _Plan:
    job: Job
    synapses: Synapses
    neurons: int | None
    bounded: bool  # whether rows may be left out to keep to the room

    def model(self, problem: Problem, width: int, room: int) -> Model:
        neurons, stored = self.sizes(problem, width, room, len(problem.codes))
        held_back, head = self.tried(problem, width, room, len(problem.codes))
        encoder, memory = self.remember(problem, np.arange(stored), neurons, width)
        notes = held_back.notes(head) | {"nodes": neurons, "synapses": width, "stored": stored}
        notes |= {} if self.job.budget else {"memory_kib": self.bits(problem, neurons, width, stored) / KIB}
        return problem.model("vgram", encoder, (), memory, head, **notes)

    def tried(self, problem: Problem, width: int, room: int, rows: int) -> tuple[HeldBack, Head]:
        """Score held-back rows, with the neurons that `rows` rows would get."""
        neurons, stored = self.sizes(problem, width, room, rows)

        def score(split: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            kept, held = split
            encoder, memory = self.remember(problem, kept[:stored], neurons, width)
            return held, memory.scores(encode(encoder, problem.layout, problem.codes[held]))[:, : len(held)]

        values = _values(problem)
        held_back = HeldBack.of(problem, spread(score, splits(problem, self.job)), values.shape[1])
        if problem.task == "multilabel":
            return held_back, held_back.label_head(neurons * max(int(values.max()), 1))
        return held_back, mean_head(problem, _LEVEL_BITS)[0] if problem.task == "regress" else ArgMax()

    def remember(
        self, problem: Problem, rows: np.ndarray, neurons: int, width: int
    ) -> tuple[Encoder, Nearest]:
        encoder, pins = self.synapses.wire(np.random.default_rng(self.job.seed), neurons, width)
        pins, patterns = pins.astype(np.int32), np.empty((neurons, len(rows), -(-width // 64)), np.uint64)
        step = 64 * max((1 << 18) // len(encoder), 1)
        for start in range(0, len(rows), step):
            block = rows[start : start + step]
            planes = encode(encoder, problem.layout, problem.codes[block])
            for own, stored in zip(pins, patterns, strict=True):
                stored[start : start + step] = read_patterns(planes, own).T[: len(block)]
        return encoder, Nearest(pins, patterns, _values(problem)[rows])

    def sizes(self, problem: Problem, width: int, room: int, rows: int) -> tuple[int, int]:
        """Return the neurons and the stored rows that make the best of `room` bits."""
        values = self.bits(problem, 0, width, rows)
        fitting = (room - values) // (self.bits(problem, 1, width, rows) - values)
        neurons = self.neurons or max(
            min(fitting, self.synapses.useful_neurons, _MOST_NEURONS), _FEWEST_NEURONS
        )
        while self.bounded:
            fixed = self.bits(problem, neurons, width, 0)
            stored = min((room - fixed) // (self.bits(problem, neurons, width, 1) - fixed), rows)
            if self.neurons or neurons == 1 or stored >= min(rows, 8 * max(neurons, len(problem.classes))):
                require(
                    stored > 0, f"{room / KIB:.4g} KiB has no room for a pattern of {neurons} x {width} bits"
                )
                rows = stored
                break
            neurons -= 1
        limits.at_most(neurons * width, limits.SIGNALS, "synapses")
        limits.at_most(neurons * rows * 8 * -(-width // 64), limits.MODEL_BYTES, "bytes of patterns")
        return neurons, rows

    def bits(self, problem: Problem, neurons: int, width: int, stored: int) -> int:
        """Return the block RAM that a core needs."""
        digits = 1 if problem.weights is None else _HEAVIEST_VOTE.bit_length()
        answer = 2 * (_LEVEL_BITS + digits) if problem.task == "regress" else len(problem.classes) * digits
        return neurons * width * (stored + _WIRING_BITS) + stored * answer


def _values(problem: Problem) -> np.ndarray:
    """Return [row, score]: what a neuron adds when this row is the nearest."""
    if problem.task == "regress":
        levels = np.round(mean_head(problem, _LEVEL_BITS)[1])
        values = np.stack([levels, np.ones_like(levels)], 1).astype(np.int32)
    elif problem.task == "classify":
        values = (problem.targets[:, None] == np.arange(len(problem.classes))).astype(np.int32)
    else:
        values = problem.targets.astype(np.int32)
    if problem.weights is None:
        return values
    return values * np.round(_USUAL_VOTE * problem.weights[:, None]).clip(1, _HEAVIEST_VOTE).astype(np.int32)


def _fair_order(problem: Problem, job: Job) -> np.ndarray:
    """Shuffle, since early rows win ties. Any run from the start has all the classes, in proportion."""
    order = np.random.default_rng(job.seed).permutation(len(problem.codes))
    if problem.task != "classify":
        return order
    order = order[np.argsort(problem.targets[order], kind="stable")]
    classes = problem.targets[order]
    progress = (np.arange(len(order)) - np.searchsorted(classes, classes)) / np.bincount(classes)[classes]
    return order[np.lexsort((np.random.default_rng(job.seed).random(len(order)), progress))]
