"""VG-RAM: each neuron stores what it saw of every row, beside that row's answer."""

from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from alnhdl import limits
from alnhdl.errors import InputError, require
from alnhdl.jit import spread
from alnhdl.learn.held_back import HeldBack, best_of, largest_within, row_weights, search_sample, splits
from alnhdl.learn.levels import mean_head
from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.synapses import Cells, Placement, Synapses
from alnhdl.learn.thermometer import Bits, Spacing, encode, thermometer
from alnhdl.learn.vgram_sizes import FEWEST_NEURONS, Sizes
from alnhdl.learn.wiring import KIB, Count, Kibibytes
from alnhdl.model import ArgMax, Encoder, Head, Layout, Model, Nearest
from alnhdl.model.nearest import SPAN
from alnhdl.model.nearest_search import read_patterns
from alnhdl.netlist.lowering import MAX_STORED_BITS
from alnhdl.progress import log

_DEFAULT_KIB = 340  # three quarters of the largest board's block RAM
_LEVEL_BITS = 10
_USUAL_VOTE, _HEAVIEST_VOTE = 4, 63  # for weighted rows, whose mean weight is 1
_LEAST_WEIGHT = 1e-4  # a lighter row is not stored: it would only keep others from being the nearest
_SYNAPSES = (16, 32, 64, 128)
_LOGIC_SYNAPSES = (6, 12, 24, 48)
_IMAGE_NEURONS = 64  # with room for so many, images do best with the longest patterns


def train(
    problem: Problem,
    job: Job,
    *,
    nodes: Count | None = None,
    synapses: Count | None = None,
    cells: Cells | None = None,
    placement: Placement | None = None,
    radius: Annotated[float, Meta(gt=0, le=limits.COLUMNS)] | None = None,
    shift: Annotated[int, Meta(ge=0, le=limits.COLUMNS)] = 0,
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
    require(is_image or not shift, "shift needs images")
    sensors, views = Synapses(problem.layout, placement, radius, encoder), _views(problem.layout, shift)
    order = _fair_order(problem, job)
    problem = problem.take(order[row_weights(problem)[order] >= _LEAST_WEIGHT])
    rows, room = len(problem.codes), int((memory_kib or _DEFAULT_KIB * len(views)) * KIB)
    value_bits = int(_values(problem).max(initial=1)).bit_length() * (len(problem.classes) or 2)

    def sizes(width: int) -> Sizes:
        stored = width if job.budget else -(-width // SPAN) * SPAN
        return Sizes(stored, rows, len(views), len(problem.classes), value_bits)

    def plan(width: int, room: int) -> _Plan:
        size = sizes(width)
        neurons, stored = nodes or size.neurons(room, sensors.useful_neurons), rows
        if memory_kib or job.budget:
            neurons, stored = size.within(room, neurons, may_drop_neurons=not nodes)
        size.check(neurons, stored)
        return _Plan(job, *sensors.wire(np.random.default_rng(job.seed), neurons, width), views, stored)

    def merit(width: int) -> float:
        held_back, head = plan(width, room).tried(search_sample(problem, job))
        return held_back.merit(head)

    def in_logic(width: int) -> Model:
        least = sizes(width).bits(nodes or 1, max(len(problem.classes), 2))
        steps = max((min(room, MAX_STORED_BITS) - least) // width, 1)
        return largest_within(job, steps, lambda step: plan(width, least + (step - 1) * width).model(problem))

    if job.budget:
        models = [in_logic(synapses or _LOGIC_SYNAPSES[0])]
        with suppress(InputError):  # the budget has no room for longer patterns
            models.extend(map(in_logic, () if synapses else _LOGIC_SYNAPSES[1:]))
        return max(models, key=lambda model: model.training.get("held_back") or 0)
    fitting = [width for width in _SYNAPSES if sizes(width).bits(nodes or FEWEST_NEURONS, rows) <= room]
    roomy = sizes(_SYNAPSES[-1]).bits(nodes or _IMAGE_NEURONS, rows) <= room
    usual = _SYNAPSES[-1:] if is_image and roomy else fitting if len(fitting) > 1 else _SYNAPSES
    width = best_of([synapses] if synapses else usual, merit)
    chosen = plan(width, room)
    bits_needed = sizes(width).bits(len(chosen.pins), chosen.stored)
    if chosen.stored < rows:
        log.info(f"There is room for {chosen.stored:,} of the {rows:,} rows.")
    elif not memory_kib and bits_needed > _DEFAULT_KIB * KIB:
        log.info("These patterns outgrow the boards' block RAM; --board or --set memory_kib=N bounds them.")
    return chosen.model(problem, memory_kib=bits_needed / KIB)


@dataclass(frozen=True)
class _Plan:
    job: Job
    encoder: Encoder
    pins: np.ndarray
    views: np.ndarray
    stored: int

    def model(self, problem: Problem, **notes: Any) -> Model:
        held_back, head = self.tried(problem)
        notes |= held_back.notes(head) | {"nodes": len(self.pins), "synapses": self.pins.shape[1]}
        memory = self.remember(problem, np.arange(self.stored))
        return problem.model("vgram", self.encoder, (), memory, head, stored=self.stored, **notes)

    def tried(self, problem: Problem) -> tuple[HeldBack, Head]:
        def score(split: tuple[np.ndarray, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
            kept, held = split
            planes = encode(self.encoder, problem.layout, problem.codes[held])
            return held, self.remember(problem, kept[: self.stored]).scores(planes)[:, : len(held)]

        values = _values(problem)
        held_back = HeldBack.of(problem, spread(score, splits(problem, self.job)), values.shape[1])
        if problem.task == "multilabel":
            return held_back, held_back.label_head(len(self.pins) * int(values.max(initial=1)))
        return held_back, mean_head(problem, _LEVEL_BITS)[0] if problem.task == "regress" else ArgMax()

    def remember(self, problem: Problem, rows: np.ndarray) -> Nearest:
        neurons, width = self.pins.shape
        patterns = np.empty((neurons, len(self.views), len(rows), -(-width // 64)), np.uint64)
        step = 64 * max((1 << 18) // len(self.encoder), 1)
        for (copy, view), start in product(enumerate(self.views), range(0, len(rows), step)):
            codes = problem.codes[rows[start : start + step]].take(view, axis=1)
            planes = encode(self.encoder, problem.layout, codes)
            for pins, stored in zip(self.pins, patterns, strict=True):
                stored[copy, start : start + step] = read_patterns(planes, pins).T[: len(codes)]
        values = np.tile(_values(problem)[rows], (len(self.views), 1))
        return Nearest(self.pins, patterns.reshape(neurons, len(values), -1), values)


def _views(layout: Layout, shift: int) -> np.ndarray:
    """Return [copy, field]: the fields as they are, then moved up, down, left and right by `shift` pixels."""
    fields = np.arange(len(layout.fields)).reshape(layout.image_shape or -1)
    moves = product((0, 1), (shift, -shift)) if shift else ()
    moved = [fields.take(np.arange(fields.shape[axis]) + by, axis, mode="clip") for axis, by in moves]
    return np.reshape([fields, *moved], (-1, fields.size))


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
