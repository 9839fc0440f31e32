"""The training loop: rounds of refitting every node, on samples that grow so that their noise dies away."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise

import numpy as np

from alnhdl.jit import spread
from alnhdl.learn.backfit.network import Network
from alnhdl.learn.backfit.pool import Pool, Window
from alnhdl.learn.backfit.settings import Settings, Work
from alnhdl.learn.backfit.sizing import Sizer

QUENCH = 0.9  # a run's stage goes from 0 to 1; from here on its samples grow quickly
_POLISH = 1.2  # a stage past the end, whose samples are larger still
_GROWTH = 8  # of the samples, up to the quench
_QUENCH_GROWTH = 4
_WINDOW_PER_DRAW = 16
_ROWS_PER_DRAW = 1.5
_SHARED_DRAWS = 1.5  # a shared node answers to several scores, so it needs more draws than a voter
_NODES_PER_SAMPLE = 64  # more would fit the sample's noise, and keep Ctrl-C waiting
_LANES = 2

Task = tuple[list[int], np.ndarray]  # scores, and the nodes to refit against them


class Annealer:
    """Tasks of one group do not see each other's changes, so any number of cores gives one result."""

    def __init__(self, network: Network, sizer: Sizer | None, settings: Settings, work: Work) -> None:
        self.network, self.sizer, self.settings, self.work = network, sizer, settings, work
        self.rng, self.toll = network.rng, 0.0

    def run(self, pool: Pool, start: float, stop: float, tick: Callable[[], object]) -> None:
        stages = np.linspace(start, stop, self.rounds_between(start, stop) + 1)
        for before, stage in pairwise(stages):
            if self.sizer and self.sizer.is_due(before, stage):
                self.sizer.adjust(self.network)
            self.round(pool, stage)
            tick()

    def rounds_between(self, start: float, stop: float) -> int:
        return max(round((stop - start) * self.work.rounds), 1)

    def settle(self, pool: Pool) -> None:
        """Polish, and use up the budget; then drop voters, and refit the others, until it is kept."""
        for _ in range(self.work.polish):
            self.round(pool, _POLISH)
        if self.sizer and self.sizer.adjust(self.network):
            self.round(pool, 1)
        while self.sizer and self.sizer.trim(self.network):
            self.toll *= 3
            self.round(pool, 1)

    def round(self, pool: Pool, stage: float) -> None:
        network, quenched = self.network, max(stage - QUENCH, 0) / (1 - QUENCH)
        if stage < 0.5 or not self.toll:
            network.step = network.objective.step(network.voter_count, self.settings.temperature, pool.span)
        growth = _GROWTH ** (min(stage / QUENCH, 1) - 1) * (1 + (_QUENCH_GROWTH - 1) * quenched)
        draws = max(int(self.work.draws * growth), 64)
        network.tidy(exploring=0.02 < stage < 0.8 and bool(self.toll))
        new_window = partial(Window, pool, network, _WINDOW_PER_DRAW * draws, self.rng)
        window = new_window()
        for score in range(len(network.bias)):
            window.centre(score)
        for group in self._voter_groups():
            for change in self._refit(window, group, draws, rescore=True):
                window.absorb(change)
        # Voters have the last word, since tasks on shared nodes may each mend the same error.
        for turn, group in enumerate(self._shared_groups() if stage < 1 else []):
            self._refit(new_window() if turn else window, group, int(_SHARED_DRAWS * draws), rescore=False)
        self.toll = self.settings.thrift * float(np.median(network.nodes["worth"][network.shared :])) + 1e-12

    def _shares(self, nodes: np.ndarray, multiple: int = 1) -> list[np.ndarray]:
        count = -(-len(nodes) // (multiple * _NODES_PER_SAMPLE)) * multiple
        return np.array_split(self.rng.permutation(nodes), count) if count else []

    def _voter_groups(self) -> list[list[Task]]:
        shares = [self._shares(self.network.voters(score)) for score in range(len(self.network.bias))]
        groups, width = [], 4 if len(shares) >= 8 else 2
        for turn in range(max(map(len, shares))):
            scores = [score for score in self.rng.permutation(len(shares)) if turn < len(shares[score])]
            tasks = [([score], shares[score][turn]) for score in scores]
            groups += [tasks[start : start + width] for start in range(0, len(tasks), width)]
        return groups

    def _shared_groups(self) -> list[list[Task]]:
        live, scores = np.flatnonzero(self.network.uses()[self.network.first :]), len(self.network.bias)
        width = _LANES if scores > 2 and len(live) > 16 else 1
        tasks = [(list(range(scores)), nodes) for nodes in self._shares(live, width)]
        return [tasks[start : start + width] for start in range(0, len(tasks), width)]

    def _refit(self, window: Window, group: list[Task], draws: int, rescore: bool) -> list[np.ndarray | None]:
        uses = self.network.uses()

        def refit(job: tuple[Task, np.random.Generator]) -> np.ndarray | None:
            (scores, nodes), rng = job
            sample = window.sample(scores, int(_ROWS_PER_DRAW * draws), rng)
            self.network.refit(sample, nodes, draws, uses, self.toll, rng)
            return window.rescore(scores[0]) if rescore else None

        return spread(refit, zip(group, self.rng.spawn(len(group)), strict=True))
