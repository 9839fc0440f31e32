"""One training run, from the choice of settings on held-back rows to the model fitted on all rows."""

from dataclasses import asdict, replace
from functools import lru_cache
from typing import Any

import numpy as np

from alnhdl import limits
from alnhdl.errors import require
from alnhdl.learn.backfit.anneal import QUENCH, Annealer
from alnhdl.learn.backfit.blueprints import Blueprint
from alnhdl.learn.backfit.candidates import propose
from alnhdl.learn.backfit.lessons import syllabus
from alnhdl.learn.backfit.pool import Pool
from alnhdl.learn.backfit.settings import EFFORTS, Settings, Work, alternatives, first_guess
from alnhdl.learn.backfit.sizing import Sizer
from alnhdl.learn.held_back import splits
from alnhdl.learn.problem import Effort
from alnhdl.model import Model
from alnhdl.model.encoding import Encoding
from alnhdl.model.metrics import quality
from alnhdl.progress import progress_bar

_ENOUGH_HELD_ROWS = 800
_CLEAR_GAIN = 0.05  # pilot runs differ by about this much from chance alone


class Course:
    def __init__(self, blueprint: Blueprint, bits: int | None) -> None:
        self.blueprint, self.objective, self.job = blueprint, blueprint.objective, blueprint.job
        self.problem, self.rng = self.objective.problem, np.random.default_rng(self.job.seed)
        effort: Effort = "max" if self.problem.layout.image_shape else "normal"  # images have rows to spare
        folds = [
            fold for fold in splits(self.problem, replace(self.job, effort=effort))[:3] if len(fold[0]) > 1
        ]
        self.held = folds[0][1] if folds else np.zeros(0, int)
        folds = folds[: -(-_ENOUGH_HELD_ROWS // max(len(self.held), 1))]
        self.candidates = propose(self.objective, self.job, bits, self.held, self.rng)
        self._refuse_an_impossible_size()
        self.encoding = Encoding(self.candidates.encoder, self.problem.layout)
        self.rehearsal, self.final = syllabus(
            self.objective, folds, EFFORTS[self.job.effort].teacher, self.rng
        )

    def train(self, **given: Any) -> Model:
        """Anneal without the held-back rows and measure on them; then take them in and finish."""
        settings = self._choose({name: value for name, value in given.items() if value is not None})
        annealer = self._annealer(settings)
        notes = {name: type(value)(round(value, 3)) for name, value in asdict(settings).items()}
        # The more of the rows are new, the further back the last part starts.
        resume = QUENCH - 1.5 * len(self.held) / len(self.problem.codes)
        rounds = annealer.rounds_between(0, QUENCH) + annealer.rounds_between(resume, 1)
        with progress_bar("Training", rounds, "round") as bar:
            self._rehearse(annealer, self._pool(self.rehearsal, annealer), bar.update)
            if len(self.held):
                notes["held_back"] = self._held_back_quality(annealer.network.model())
            pool = self._pool(self.final, annealer)
            annealer.run(pool, resume, 1, bar.update)
            annealer.settle(pool)
        return annealer.network.model(**notes | {"temperature": round(1 / annealer.network.step, 4)})

    def _refuse_an_impossible_size(self) -> None:
        limits.at_most(sum(self.blueprint.split(0)), limits.BACKFIT_NODES, "nodes to train")
        if budget := self.job.budget:
            smallest = self.blueprint.build(
                self.candidates, 0, self.objective.scores, np.random.default_rng(0)
            )
            smallest.scramble()
            least = budget.cost(smallest.model())
            require(
                least <= budget.luts,
                f"{budget.luts:,} LUTs is too few: the smallest such model takes {least:,}",
            )

    def _choose(self, given: dict[str, Any]) -> Settings:
        """Change one setting at a time, keeping what clearly helps a short run on the held-back rows."""
        voters_each = self.blueprint.split(0)[1] / self.objective.scores
        best = replace(first_guess(self.problem, self.candidates.two_tone, voters_each), **given)
        ways = alternatives(self.problem, best, self.job.effort) if len(self.held) >= 10 else {}
        ways = {name: paths for name, paths in ways.items() if name not in given}
        pools: dict[Any, Pool] = {}

        @lru_cache
        def loss(settings: Settings) -> float:
            annealer = self._annealer(settings, pilot=True)
            key = (settings.augment, settings.brighten, settings.mirror)
            if key not in pools or len(pools[key].bits.planes) < annealer.network.signals:
                pools.clear()
                pools[key] = self._pool(self.rehearsal, annealer)
            self._rehearse(annealer, pools[key], lambda: None)
            return self.rehearsal.loss(annealer.network, self.held)

        with progress_bar("Choosing settings", len(ways), "setting") as bar:
            for name, paths in ways.items():
                start = best
                for path in paths:
                    for value in path if best == start else []:
                        trial = replace(best, **{name: value})
                        if (1 - _CLEAR_GAIN) * loss(best) <= loss(trial):
                            break
                        best = trial
                bar.update()
        return best

    def _annealer(self, settings: Settings, pilot: bool = False) -> Annealer:
        shared, voters = self.blueprint.split(settings.shared)
        network = self.blueprint.build(self.candidates, shared, voters, np.random.default_rng(self.job.seed))
        row_bytes = network.signals // 4 + 8 * self.objective.scores + 128
        work: Work = EFFORTS[self.job.effort].scaled(self.problem, shared + voters, row_bytes)
        budget = self.job.budget
        sizer = Sizer(budget, self.blueprint.most - shared, self.blueprint.voter_luts) if budget else None
        return Annealer(network, sizer, settings, work.pilot(shared + voters) if pilot else work)

    def _pool(self, lessons: Any, annealer: Annealer) -> Pool:
        return Pool(
            lessons, annealer.settings, self.encoding, annealer.network.signals, annealer.work.rows, self.rng
        )

    @staticmethod
    def _rehearse(annealer: Annealer, pool: Pool, tick: Any) -> None:
        annealer.run(pool, 0, QUENCH, tick)
        annealer.round(pool, 1)

    def _held_back_quality(self, model: Model) -> float:
        outputs = model.outputs(self.problem.codes[self.held])
        answers = model.answers(outputs) if self.problem.task == "regress" else outputs
        return quality(self.problem.task, self.problem.targets[self.held], answers)
