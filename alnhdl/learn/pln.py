"""PLN: for each class, pyramids of 0/1/u nodes that learn "this class or another", and vote."""

from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from alnhdl import limits
from alnhdl.jit import spread
from alnhdl.learn.held_back import HeldBack, best_of, largest_within, row_weights, search_sample, splits
from alnhdl.learn.pln_rule import U, run_epochs
from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.tally import table_words
from alnhdl.learn.thermometer import Bits, Spacing, encode, random_pins, thermometer
from alnhdl.learn.wiring import MOST_NODES, Count
from alnhdl.model import ArgMax, Encoder, Model, Tables, Test, Votes, replace
from alnhdl.model.encoder import NOISE_BITS
from alnhdl.model.ram_lookup import read_addresses
from alnhdl.progress import log, progress_bar

_FAN_INS = (2, 3, 4)
_PYRAMIDS = 15
_NODE_VISITS = {"quick": 500_000, "normal": 1_500_000, "max": 15_000_000}  # a pyramid's default share of work
_LEAST_EPOCH_VISITS = 700  # a tiny set that has not settled in a couple of thousand epochs never will
_TRIAL_SHARE = 8  # settings are compared with this many times less
_VISITS_A_CALL = 10_000_000


class _Pyramid(NamedTuple):
    pins: np.ndarray  # of the first layer
    tables: np.ndarray  # [node, address] of 0, 1 and U
    converged: bool


def train(
    problem: Problem,
    job: Job,
    *,
    tuple_size: Annotated[int, Meta(ge=2, le=5)] | None = None,
    layers: Annotated[int, Meta(ge=1, le=12)] = 3,
    pyramids: Count | None = None,
    bits: Bits | None = None,
    spacing: Spacing | None = None,
    beta: Annotated[int, Meta(ge=1, le=1000)] = 8,
    epochs: Annotated[int, Meta(ge=1, le=10**9)] | None = None,
    unknown: Literal["frozen", "lfsr"] = "frozen",
) -> Model:
    """The fan-in stops at 5, so that a node and its noise bit fit a table node."""
    encoder, count = thermometer(problem, bits, spacing, total=64), pyramids or _PYRAMIDS
    trials: dict[int, HeldBack] = {}

    def plan(fan_in: int, share: int = 1) -> _Plan:
        visits = _NODE_VISITS[job.effort] // share
        return _Plan(job, encoder, fan_in, layers, beta, epochs, visits, unknown == "lfsr")

    def tried(fan_in: int, size: int) -> HeldBack:
        rows, brief = search_sample(problem, job), plan(fan_in, _TRIAL_SHARE)
        models = (
            (held, brief.model(rows, brief.grow(rows.take(kept), size))) for kept, held in splits(rows, job)
        )
        parts = [(held, model.scores(rows.codes[held]).T) for held, model in models]
        return HeldBack.of(rows, parts, len(rows.classes))

    def merit(fan_in: int) -> float:
        return trials.setdefault(fan_in, tried(fan_in, count)).merit(ArgMax())

    fan_ins = [tuple_size] if tuple_size else _FAN_INS[:1] if job.budget or layers > 3 else _FAN_INS
    limits.at_most(len(problem.classes) * count * plan(fan_ins[0]).nodes, MOST_NODES, "nodes")
    chosen = plan(best_of(fan_ins, merit))
    grown = chosen.grow(problem, count)
    model = largest_within(job, count, lambda size: chosen.model(problem, [own[:size] for own in grown]))
    used = [pyramid for own in grown for pyramid in own[: model.training["pyramids"]]]
    settled = sum(pyramid.converged for pyramid in used)
    limit = f"the others reached the limit of {chosen.epoch_limit(len(problem.codes)):,} epochs"
    log.info(
        "Converged."
        if settled == len(used)
        else f"Not converged: {settled} of {len(used)} pyramids settled; {limit}."
    )
    held_back = trials.get(chosen.fan_in) or tried(chosen.fan_in, len(used) // len(grown))
    notes = held_back.notes(ArgMax()) | {"converged": settled == len(used), "converged_pyramids": settled}
    return replace(model, training=model.training | notes)


@dataclass(frozen=True)
class _Plan:
    job: Job
    encoder: Encoder
    fan_in: int
    layers: int
    beta: int
    epochs: int | None
    visits: int
    noisy: bool

    @property
    def nodes(self) -> int:
        return (self.fan_in**self.layers - 1) // (self.fan_in - 1)

    def epoch_limit(self, rows: int) -> int:
        return self.epochs or max(self.visits // max(rows * self.nodes, _LEAST_EPOCH_VISITS), 2)

    def grow(self, problem: Problem, count: int) -> list[list[_Pyramid]]:
        """Train `count` pyramids for each class."""
        classes = len(problem.classes)
        planes, grown = encode(self.encoder, problem.layout, problem.codes), []
        with progress_bar("Training pyramids", classes, "class") as bar:
            for target in range(classes):
                own, weights = problem.targets == target, row_weights(problem)
                rarity = np.sqrt((~own).sum() / np.maximum(own.sum(), 1))
                desired = np.where(own, rarity * weights, -weights)
                seeds = ([self.job.seed, target, index] for index in range(count))
                grown.append(spread(partial(self._pyramid, planes, desired), seeds))
                bar.update()
        return grown

    def _pyramid(self, planes: np.ndarray, desired: np.ndarray, seed: Any) -> _Pyramid:
        rng, rows = np.random.default_rng(seed), len(desired)
        pins = random_pins(rng, len(self.encoder), self.fan_in ** (self.layers - 1), self.fan_in).astype(
            np.int32
        )
        inputs, addresses = np.empty((rows, len(pins)), np.uint8), np.empty(64 * planes.shape[1], np.uint64)
        for node, own in enumerate(pins):
            read_addresses(planes, own, addresses)
            inputs[:, node] = addresses[:rows]
        tables, best = np.full((2, self.nodes, 1 << self.fan_in), U, np.uint8)
        state, least, left = int(rng.integers(1, 2**31 - 1)), np.inf, self.epoch_limit(rows)
        converged = False
        while left and not converged:
            epochs = min(left, _VISITS_A_CALL // (rows * self.nodes * self.beta) + 1)
            converged, state, least = run_epochs(
                inputs, desired, self.fan_in, self.beta, epochs, state, tables, best, least
            )
            left -= epochs
        return _Pyramid(pins, best, bool(converged))

    def model(self, problem: Problem, grown: list[list[_Pyramid]]) -> Model:
        """Lay the pyramids out as table nodes. A u becomes a fixed random bit, or a bit of the LFSR."""
        rng, encoder = np.random.default_rng(self.job.seed), self.encoder
        pyramids = [pyramid for own in grown for pyramid in own]
        first = 1 + len(encoder) + NOISE_BITS * self.noisy
        starts = first + self.nodes * np.arange(len(pyramids))
        inner = np.arange(self.nodes - 1).reshape(-1, self.fan_in)
        pins = np.vstack(
            [np.vstack([each.pins, start + inner]) for each, start in zip(pyramids, starts, strict=True)]
        )
        tables = np.vstack([each.tables for each in pyramids])
        if self.noisy:
            tests = np.pad(encoder.tests, (0, NOISE_BITS), constant_values=Test.NOISE)
            fields = np.pad(encoder.fields, (0, NOISE_BITS), "edge")
            encoder = Encoder(tests, fields, np.append(encoder.operands, np.arange(NOISE_BITS)))
            pins = np.column_stack([pins, rng.integers(first - NOISE_BITS, first, len(pins))])
            tables = np.hstack([tables == 1, tables != 0])
        else:
            tables = np.where(tables == U, rng.integers(0, 2, tables.shape), tables)
        targets = np.repeat(np.arange(len(grown)), len(grown[0]))
        votes = Votes(starts + self.nodes - 1, targets, np.ones_like(targets), np.zeros(len(grown), int))
        notes = {"tuple_size": self.fan_in, "pyramids": len(grown[0]), "nodes": len(pins)}
        return problem.model("pln", encoder, (Tables(pins, table_words(tables)),), votes, ArgMax(), **notes)
