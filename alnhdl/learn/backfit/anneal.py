"""The training loop: rounds of refitting every node, on samples that grow so that their noise dies away."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from alnhdl.jit import spread
from alnhdl.learn.backfit.gains import LINEAR
from alnhdl.learn.backfit.network import Network
from alnhdl.learn.backfit.pool import Pool, Window
from alnhdl.learn.backfit.sizing import Sizer


def X(name, default):
    return type(default)(os.environ.get(name, default))


QUENCH = 0.9  # from here on, samples grow quickly, and sources stay much as they are
_NODES_PER_SAMPLE = 64  # more would fit the sample's noise, and keep Ctrl-C waiting


@dataclass(frozen=True)
class Schedule:
    rounds: int
    draws: int  # rows drawn for each node when the quench begins
    temperature: float  # votes per unit of logit, over the root of a score's voters
    thrift: float  # the gain that a LUT of encoder must bring, as a share of a typical voter's


class Annealer:
    def __init__(self, network: Network, schedule: Schedule, sizer: Sizer | None) -> None:
        self.network, self.schedule, self.sizer, self.rng = network, schedule, sizer, network.rng
        self.toll = 0.0

    def run(self, pool: Pool, start: float, stop: float, tick: Callable[[float], object]) -> None:
        """Anneal from `start` to `stop`, where the whole schedule runs from 0 to 1."""
        count = max(round((stop - start) * self.schedule.rounds), 1)
        stages = np.linspace(start, stop, count + 1)
        for before, stage in zip(stages, stages[1:], strict=False):
            if self.sizer and self.sizer.is_due(before, stage):
                self.sizer.adjust(self.network)
            self.round(pool, stage)
            tick(stage - before)

    def settle(self, pool: Pool) -> None:
        """Drop voters, and let the others make up for them, until the network is within its budget."""
        while self.sizer and self.sizer.trim(self.network):
            self.round(pool, 1.0, thrift=100)

    def round(self, pool: Pool, stage: float, thrift: float = 1) -> None:
        network, schedule = self.network, self.schedule
        scores = len(network.bias)
        if stage < 0.5 or not self.toll:
            spacing = max(network.voter_count / scores, 2) ** 0.5
            network.step = 1 / (
                schedule.temperature * spacing * (X("LIN", 4.0) if network.objective.link == LINEAR else 1)
            )
        growth = X("GROW", 8.0) ** (min(stage / QUENCH, 1) - 1) * (
            1 + X("QU", 3.0) * max(stage - QUENCH, 0) / (1 - QUENCH)
        )
        draws = max(int(schedule.draws * growth), 64)
        if stage < 0.6 and X("BAL", 1):
            self._rebalance()
        network.tidy(exploring=0.02 < stage < 0.8 and bool(self.toll))
        window = Window(pool, network, X("NS", 20) * draws, self.rng)
        live = self.rng.permutation(np.flatnonzero(network.uses()[network.first :]))
        shares = [
            np.array_split(self.rng.permutation(voters), -(-len(voters) // _NODES_PER_SAMPLE))
            for voters in map(network.voters, range(scores))
        ]
        toll = self.toll * thrift
        # Jobs of one group do not see each other's changes, so the result is the same on any number of cores.
        width = 4 if scores >= 8 else 2
        for turn in range(max(map(len, shares))):
            jobs = [
                (score, shares[score][turn])
                for score in self.rng.permutation(scores)
                if turn < len(shares[score])
            ]
            for start in range(0, len(jobs), width):
                group = zip(jobs[start : start + width], self.rng.spawn(width), strict=False)
                for change in spread(partial(self._refit_voters, window, draws, network.uses(), toll), group):
                    window.absorb(change)
        for start in range(0, len(live), 4 * _NODES_PER_SAMPLE):
            if start:
                window = Window(pool, network, X("NS", 20) * draws, self.rng)
            batch = live[start : start + 4 * _NODES_PER_SAMPLE]
            parts = np.array_split(
                batch, 4 if len(batch) > 2 * _NODES_PER_SAMPLE else 2 if len(batch) > 16 else 1
            )
            spread(
                partial(self._refit_shared, window, int(X("HS", 1.5) * draws), network.uses(), toll),
                zip(parts, self.rng.spawn(len(parts)), strict=True),
            )
        self.toll = schedule.thrift * float(np.median(network.nodes["worth"][network.shared :])) + 1e-12

    def _refit_voters(
        self, window: Window, draws: int, uses: np.ndarray, toll: float, job: tuple
    ) -> np.ndarray | None:
        (score, nodes), rng = job
        self.network.refit(window.sample([score], int(1.5 * draws), rng), nodes, draws, uses, toll, rng)
        return window.rescore(score)

    def _refit_shared(self, window: Window, draws: int, uses: np.ndarray, toll: float, job: tuple) -> None:
        nodes, rng = job
        self.network.refit(
            window.sample(list(range(len(window.logits))), int(1.5 * draws), rng),
            nodes,
            draws,
            uses,
            toll,
            rng,
        )

    def _rebalance(self) -> None:
        """Move a voter from the score that gains least from its voters to the one that gains most."""
        network = self.network
        voters = [network.voters(score) for score in range(len(network.bias))]
        worth = np.array([network.nodes["worth"][own].mean() for own in voters])
        counts = np.array(list(map(len, voters)))
        poor, rich = (
            np.where(counts > 2, worth, np.inf).argmin(),
            np.where(counts < 1.5 * counts.mean(), worth, 0).argmax(),
        )
        if counts[poor] > 2 and worth[rich] > X("BR", 1.3) * worth[poor]:
            network.remove_voters(voters[poor][[network.nodes["worth"][voters[poor]].argmin()]])
            network.add_voters(np.array([rich]))
