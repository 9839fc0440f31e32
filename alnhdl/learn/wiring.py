"""The shape of a classic WiSARD: its encoder, its random wiring and the size of its RAMs."""

from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from alnhdl import limits
from alnhdl.errors import require
from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.tally import as_logic, draw_hashes
from alnhdl.learn.thermometer import random_pins
from alnhdl.model import Encoder, HashedRams, Head, Model, SparseRams
from alnhdl.model.tables import MAX_PINS

MOST_NODES = 100_000

Count = Annotated[int, Meta(ge=1, le=MOST_NODES)]
TupleSize = Annotated[int, Meta(ge=1, le=limits.TUPLE_SIZE)]
Entries = Annotated[int, Meta(ge=2, le=1 << 24)]
Kibibytes = Annotated[float, Meta(gt=0, le=limits.MODEL_BYTES >> 10)]

KIB = 8192  # bits
DEFAULT_KIB = 256  # what the largest boards hold with room to spare
_USUAL_ENTRIES = 1024
_FEWEST_ENTRIES = 64
_MOST_ENTRIES = 1 << 27


@dataclass(frozen=True)
class Wiring:
    encoder: Encoder
    pins: np.ndarray  # [discriminator, node, pin]
    entries: int
    hashes: np.ndarray

    def model(
        self, problem: Problem, job: Job, rams: HashedRams | SparseRams, head: Head, **notes: Any
    ) -> Model:
        """Put the model together: as logic under a LUT budget, else as memories."""
        notes |= {"tuple_size": self.pins.shape[2], "nodes": self.pins[..., 0].size}
        if job.budget and isinstance(rams, HashedRams):
            tables, votes = as_logic(rams, 1 + len(self.encoder))
            return problem.model("wisard", self.encoder, (tables,), votes, head, **notes)
        bits = rams.counts.size * (1 if rams.threshold else rams.ceiling.bit_length())
        bits += rams.keys.size * self.pins.shape[2] if isinstance(rams, SparseRams) else 0
        return problem.model("wisard", self.encoder, (), rams, head, memory_kib=bits / KIB, **notes)


@dataclass(frozen=True)
class Shape:
    """What is known before the tuple size is. None means "choose"."""

    encoder: Encoder
    busy: np.ndarray
    discriminators: int
    rows: int  # that one discriminator learns
    nodes: int | None  # over all discriminators
    entries: int | None = None
    memory_kib: float | None = None
    hashes: int = 1
    shared: bool = False
    entry_bits: int = 1  # as a frozen core stores it
    fewest_nodes: int = 32

    def __post_init__(self) -> None:
        require(not self.entries or self.entries.bit_count() == 1, "entries must be a power of two")
        enough = not self.nodes or self.nodes >= self.discriminators
        require(enough, f"nodes counts over all {self.discriminators} discriminators, and each needs one")

    def tuple_sizes(self, given: int | None, job: Job, usual: tuple[int, ...]) -> list[int]:
        """Return the tuple sizes worth comparing."""
        if job.budget:
            advice = f"set tuple_size to {MAX_PINS} or less, or bound the size by memory_kib"
            require((given or 1) <= MAX_PINS, f"a LUT budget needs RAM nodes that fit a LUT: {advice}")
            require(not self.entries, "a LUT budget needs plain RAM nodes, so entries cannot be set")
            usual = (job.lut_size,)
        sizes = [given] if given else sorted({min(size, len(self.encoder)) for size in usual})
        nodes = self.most_nodes(sizes[-1], job)
        limits.at_most(
            self.discriminators * nodes * self._entries(sizes[-1], nodes), _MOST_ENTRIES, "RAM entries"
        )
        return sizes

    def most_nodes(self, tuple_size: int, job: Job) -> int:
        """Return the nodes in a discriminator: by default, enough to read each encoder bit."""
        if self.nodes:
            return self.nodes // self.discriminators
        if job.budget:
            return min(job.budget.luts // self.discriminators + 1, 1024)
        room = self._room // (self.entries or min(_FEWEST_ENTRIES, 1 << tuple_size))
        return max(min(max(-(-len(self.encoder) // tuple_size), self.fewest_nodes), room), 1)

    def wire(self, tuple_size: int, nodes: int, job: Job) -> Wiring:
        """Wire discriminators of `nodes` nodes each."""
        entries = 1 << tuple_size if job.budget else self._entries(tuple_size, nodes)
        rng = np.random.default_rng(job.seed)
        draws = 1 if self.shared else self.discriminators
        pins = np.array(
            [random_pins(rng, len(self.encoder), nodes, tuple_size, self.busy) for _ in range(draws)]
        )
        pins = np.repeat(pins, self.discriminators // draws, axis=0)
        return Wiring(self.encoder, pins, entries, draw_hashes(rng, self.hashes, tuple_size, entries))

    @property
    def _room(self) -> int:
        """Entries that one discriminator may have."""
        return int((self.memory_kib or DEFAULT_KIB) * KIB) // (self.discriminators * self.entry_bits)

    def _entries(self, tuple_size: int, nodes: int) -> int:
        roomy = 1 << (8 * self.rows).bit_length()  # more than this would stay empty
        entries = min(roomy if self.memory_kib else min(roomy, _USUAL_ENTRIES), max(self._room // nodes, 2))
        entries = min(self.entries or 1 << entries.bit_length() - 1, 1 << tuple_size)
        needed = self.discriminators * nodes * entries * self.entry_bits / KIB
        fits = not self.memory_kib or needed <= self.memory_kib
        require(fits, f"these nodes and entries take {needed:.4g} KiB, past memory_kib={self.memory_kib}")
        return entries
