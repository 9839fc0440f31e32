"""A WiSARD in training: voting RAM nodes over the encoder's bits and over shared RAM nodes."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel
from alnhdl.learn.backfit.bits import Bits, planes_to_rows
from alnhdl.learn.backfit.candidates import Candidates
from alnhdl.learn.backfit.gains import add_plane, f32
from alnhdl.learn.backfit.network import SHARED, Network, Sample
from alnhdl.learn.backfit.objective import Objective
from alnhdl.learn.backfit.table_refit import refit_tables
from alnhdl.model import ZERO, Tables
from alnhdl.model.planes import look_up
from alnhdl.wide import BITS

_FULL_TABLES = np.array([(1 << (1 << pins)) - 1 for pins in range(7)], np.uint64)
_COPY_OF_PIN_0 = 0xAAAAAAAAAAAAAAAA


class TableNetwork(Network):
    kind, wiring = "wisard", "pins"

    def __init__(
        self,
        objective: Objective,
        candidates: Candidates,
        rng: np.random.Generator,
        pins: int,
        shared: int,
        mixed: bool,
    ) -> None:
        self.pins, self.mixed = pins, mixed
        super().__init__(objective, candidates, rng)
        self.nodes = self.new_nodes(np.full(shared, SHARED))
        self.shared = shared
        self.prices = np.append(candidates.prices, np.ones(shared))

    def new_nodes(self, targets: np.ndarray) -> dict[str, np.ndarray]:
        """New voters are constants, high and low in turn, so that adding them changes no answer."""
        prices = self.candidates.prices[1:]
        pins = 1 + self.rng.choice(np.flatnonzero(prices == prices.min()), (len(targets), self.pins))
        full = _FULL_TABLES[self.pins]
        entries = np.empty(len(targets), np.uint64)
        entries[np.argsort(targets, kind="stable")] = np.arange(len(targets), dtype=np.uint64) % 2 * full
        arities = np.full(len(targets), self.pins)
        return super().new_nodes(targets) | {
            "pins": pins.astype(np.int32),
            "entries": entries,
            "arities": arities,
        }

    @property
    def arrays(self) -> tuple[np.ndarray, ...]:
        return tuple(self.nodes[name] for name in ("pins", "entries", "arities", "targets"))

    def sources(self) -> np.ndarray:
        return self.nodes["pins"]

    def count_votes(self, planes: np.ndarray, voters: np.ndarray, start: int, counts: np.ndarray) -> None:
        _count_votes(planes, self.arrays, voters, start, counts)

    def fill_shared(self, bits: Bits, start: int, stop: int) -> None:
        if self.shared:
            _fill_shared(bits.planes, self.arrays, self.first, self.shared, start // 64, stop // 64)
            planes_to_rows(*bits, self.first // BITS, start, stop)

    def refit(
        self,
        sample: Sample,
        nodes: np.ndarray,
        draws: int,
        uses: np.ndarray,
        toll: float,
        rng: np.random.Generator,
    ) -> None:
        readable = self.first if nodes[0] < self.shared else self.signals
        chances, passes = (
            rng.integers(1 << 32, size=len(nodes)),
            self.passes(len(nodes), 2, uses, readable, rng),
        )
        market, worth = (self.prices, uses.copy(), readable), self.nodes["worth"]
        refit_tables(
            *sample[:3],
            f32(self.step),
            self.arrays,
            self.first,
            market,
            toll / sample.unit,
            nodes,
            draws,
            chances,
            passes,
            worth,
        )
        worth[nodes] *= sample.unit

    def scramble(self) -> None:
        self.nodes["entries"] = self.rng.integers(1 << 64, size=len(self.nodes["pins"]), dtype=np.uint64)

    def tidy(self, exploring: bool) -> None:
        pins, entries, arities, targets = self.arrays
        for score in range(len(self.bias)) if self.mixed else ():
            self._narrow_half(self.voters(score))
        full = _FULL_TABLES[arities]
        # Constant voters that lean one way are doing the bias's work. It takes over, and they may try again.
        for score in range(len(self.bias)):
            high, low = (np.flatnonzero((targets == score) & (entries == table)) for table in (full, 0))
            surplus = len(high) - len(low)
            idle = (high if surplus > 0 else low)[: (abs(surplus) + 1) // 2]
            entries[idle] ^= full[idle]
            self.bias[score] += np.sign(surplus) * len(idle)
        # An unread shared node becomes a copy of an encoder bit and takes over its readers, then refines it.
        for node in np.flatnonzero(self.uses()[self.first :] == 0) if exploring else ():
            voters = pins[self.shared :]
            direct = voters[(voters > 0) & (voters < self.first)]
            if len(direct):
                pins[node], entries[node] = 0, _COPY_OF_PIN_0 & int(full[node])
                pins[node, 0] = direct[self.rng.integers(len(direct))]
                voters[voters == pins[node, 0]] = self.first + node

    def _narrow_half(self, voters: np.ndarray) -> None:
        """Leave half of a score's voters a pin short: each of those fits in a full adder's LUT for free."""
        pins, entries, arities, _ = self.arrays
        wide = voters[arities[voters] == self.pins]
        for node in wide[(len(voters) + 1) // 2 :]:
            arities[node], pins[node, -1] = self.pins - 1, ZERO
            entries[node] &= _FULL_TABLES[self.pins - 1]

    def layer(self, nodes: np.ndarray, renumbered: np.ndarray) -> Tables:
        return Tables(renumbered[self.nodes["pins"][nodes]], self.nodes["entries"][nodes])


@kernel
def _fill_shared(planes: Any, network: Any, first: int, count: int, start: int, stop: int) -> None:
    pins, entries, arities, _ = network
    for node in range(count):
        look_up(planes, pins[node, : arities[node]], entries[node], planes[first + node, start:stop], start)


@kernel
def _count_votes(planes: Any, network: Any, voters: Any, start: int, counts: Any) -> None:
    pins, entries, arities, _ = network
    plane, recent = np.empty(len(counts) // 64, np.uint64), np.zeros(len(counts), np.uint8)
    for turn, node in enumerate(voters):
        look_up(planes, pins[node, : arities[node]], entries[node], plane, start)
        add_plane(recent, plane, 1)
        if turn % 255 == 254 or turn == len(voters) - 1:  # bytes are quicker to count in, until they fill
            for row in range(len(counts)):
                counts[row] += recent[row]
                recent[row] = 0
