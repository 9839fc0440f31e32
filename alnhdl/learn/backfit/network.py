"""A network while it is being trained: voters that can be refitted, added and removed."""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from alnhdl.learn.backfit.bits import Bits, blocks_for
from alnhdl.learn.backfit.candidates import Candidates
from alnhdl.learn.backfit.objective import Objective
from alnhdl.model import ZERO, Layer, Model

SHARED = -1  # the target of a node that does not vote, but is read by voters
_BLOCKS_PER_PASS = 2
_UNAFFORDABLE = 1e30


class Sample(NamedTuple):
    """Rows drawn for refitting, in the form that the kernels take."""

    bits: Bits
    link: int
    state: tuple[np.ndarray, ...]  # logits, targets, weights, softmax mass, scratch
    unit: float  # what a gain of 1 is worth in mean loss


class Network:
    """Shared nodes come first, and node n is signal `first + n`. A voter gives its score one vote or none."""

    kind: ClassVar[str]
    wiring: ClassVar[str]  # the array in `nodes` that says what each node reads

    def __init__(self, objective: Objective, candidates: Candidates, rng: np.random.Generator) -> None:
        self.objective, self.candidates, self.rng = objective, candidates, rng
        self.first, self.shared, self.prices = len(candidates.prices), 0, candidates.prices
        self.nodes: dict[str, np.ndarray] = self.new_nodes(np.zeros(0, np.int64))
        self.bias = np.zeros(objective.scores, np.int64)
        self.step = 1.0

    def new_nodes(self, targets: np.ndarray) -> dict[str, np.ndarray]:
        """Return the arrays of new voters, which are high about half of the time."""
        return {"targets": targets, "worth": np.full(len(targets), np.nan)}

    def sources(self) -> np.ndarray:
        """Return the signals that each node reads."""
        raise NotImplementedError

    def count_votes(self, planes: np.ndarray, voters: np.ndarray, start: int, counts: np.ndarray) -> None:
        raise NotImplementedError

    def refit(
        self,
        sample: Sample,
        nodes: np.ndarray,
        draws: int,
        uses: np.ndarray,
        toll: float,
        rng: np.random.Generator,
    ) -> None:
        raise NotImplementedError

    def layer(self, nodes: np.ndarray, renumbered: np.ndarray) -> Layer:
        raise NotImplementedError

    def scramble(self) -> None:
        """Make every node depend on all its sources, so that the network costs what a trained one would."""

    def answer(self, codes: np.ndarray) -> np.ndarray:
        """Return the logits, as [score, row], of rows outside the pool."""
        return self.objective.logits(self.model().scores(codes).T, self.bias, self.step)

    def fill_shared(self, bits: Bits, start: int, stop: int) -> None:
        """Bring the shared nodes' signals up to date on some rows."""

    def tidy(self, exploring: bool) -> None:
        """Between rounds, put idle nodes back to work."""

    @property
    def signals(self) -> int:
        return self.first + self.shared

    @property
    def voter_count(self) -> int:
        return len(self.nodes["targets"]) - self.shared

    def voters(self, score: int) -> np.ndarray:
        return np.flatnonzero(self.nodes["targets"] == score)

    def uses(self) -> np.ndarray:
        """Count each signal's readers, leaving out shared nodes that nothing reads."""
        sources = self.sources()
        uses = np.bincount(sources[self.shared :].ravel(), minlength=self.signals)
        return uses + np.bincount(
            sources[: self.shared][uses[self.first :] > 0].ravel(), minlength=self.signals
        )

    def logits(self, planes: np.ndarray, score: int, start: int, out: np.ndarray) -> None:
        counts = np.zeros(len(out), np.int32)
        self.count_votes(planes, self.voters(score), start // 64, counts)
        np.add(counts, np.float32(self.bias[score] + 0.5), out=out, dtype=np.float32)
        out *= np.float32(self.step)

    def add_voters(self, targets: np.ndarray) -> None:
        new = self.new_nodes(targets)
        self.nodes = {name: np.concatenate([values, new[name]]) for name, values in self.nodes.items()}
        counts = np.bincount(targets, minlength=len(self.bias))
        self.bias -= (counts + self.rng.integers(2)) // 2

    def remove_voters(self, voters: np.ndarray) -> None:
        counts = np.bincount(self.nodes["targets"][voters], minlength=len(self.bias))
        self.bias += (counts + self.rng.integers(2)) // 2
        self.nodes = {name: np.delete(values, voters, 0) for name, values in self.nodes.items()}

    def economize(self, luts: int) -> bool:
        """Give up about `luts` of the least read thresholds, and buy no more. Tell if there were any."""
        uses, prices = self.uses()[: self.first], self.prices[: self.first].copy()
        dear = prices > prices[1:].min()
        bought = np.flatnonzero(dear & (uses > 0))
        bought = bought[np.argsort(uses[bought], kind="stable")]
        dropped = bought[: np.searchsorted(prices[bought].cumsum(), luts) + 1]
        self.nodes[self.wiring][np.isin(self.sources(), dropped)] = ZERO
        prices[dear] = np.where(uses[dear] > 0, prices[dear], _UNAFFORDABLE)
        prices[dropped] = _UNAFFORDABLE
        self.prices = np.append(prices, self.prices[self.first :])
        return bool(len(dropped))

    def passes(
        self, visits: int, count: int, uses: np.ndarray, readable: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Choose the blocks of sources that each pass searches, favouring those that have proved useful."""
        popularity = np.add.reduceat(uses[:readable], np.arange(0, readable, 512)) + 0.0
        odds = popularity + 0.1 * popularity.mean() + 1
        order = (rng.exponential(size=(visits, count, blocks_for(readable))) / odds).argsort(2)
        return np.ascontiguousarray(order[..., :_BLOCKS_PER_PASS])

    def model(self, **notes: Any) -> Model:
        """Freeze the network, without the bits and shared nodes that nothing reads."""
        kept = np.append(self.uses() > 0, np.ones(self.voter_count, bool))
        kept[0] = True
        renumbered = np.cumsum(kept) - 1
        encoder = self.candidates.encoder.select(np.flatnonzero(kept[1 : self.first]))
        layer = self.layer(np.flatnonzero(kept[self.first :]), renumbered)
        votes, head = self.objective.finish(
            renumbered[self.signals :], self.nodes["targets"][self.shared :], self.bias, self.step
        )
        return self.objective.problem.model(self.kind, encoder, (layer,), votes, head, **notes)
