"""How much work a run does, and the settings that it chooses among."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from alnhdl.learn.problem import Effort, Problem

_POOL_BYTES = 600_000_000
_USUAL_NODES = 500
_USUAL_COLUMNS = 100
_USUAL_PIXELS = 1000
_ROWS_PER_VOTER = 10  # of one score; with more, a table is blurred less


@dataclass(frozen=True)
class Settings:
    temperature: float = 0.3  # votes per unit of logit, over the root of a score's voters
    shared: float = 0.0  # the share of nodes that do not vote but feed the voters
    thrift: float = 0.15  # the gain that a LUT of encoder must bring, as a share of a typical voter's
    augment: float = 0.7
    brighten: float = 0.0
    mirror: bool = False


def first_guess(problem: Problem, two_tone: bool, voters_each: float) -> Settings:
    if two_tone:
        return Settings(temperature=0.25, shared=0.3, augment=1.0)
    if problem.layout.image_shape:
        return Settings(temperature=0.45, augment=0.35, brighten=0.15)
    # Few voters on many rows cannot overfit, and have none to spare for rows far from the real ones.
    room = _ROWS_PER_VOTER * voters_each / len(problem.codes)
    return Settings(augment=round(Settings.augment * min(max(room**0.3, 0.45), 1), 2))


def alternatives(problem: Problem, guess: Settings, effort: Effort) -> dict[str, list[list[Any]]]:
    """For each setting, the ways to leave the first guess. A way is followed for as long as it helps."""
    is_image = bool(problem.layout.image_shape)
    weaker, warmer = (
        [guess.augment * 0.55, guess.augment * 0.3],
        [guess.temperature * 1.6, guess.temperature * 2.5],
    )
    ways: dict[str, list[list[Any]]] = {
        "augment": [weaker + [0.0] * is_image, [guess.augment * 1.6]],
        "temperature": [warmer, [guess.temperature * 0.7]],
        "shared": [[0.0 if guess.shared else 0.25]],
        "thrift": [[guess.thrift * 0.4], [guess.thrift * 2]],
        "mirror": [[True]],
    }
    tried = {
        "quick": [],
        "normal": ["augment"] if is_image else [],
        "max": ["augment", "temperature", "shared", "mirror" if is_image else "thrift"],
    }
    return {name: ways[name] for name in tried[effort]}


@dataclass(frozen=True)
class Work:
    """Effort is counted in these and never in seconds, so that a seed always gives the same model."""

    rounds: int
    draws: int  # rows drawn for each node, toward the end
    rows: int  # in the pool of lessons
    copies: int  # of each training row in the pool, at most
    teacher: float  # the size of a table's teacher
    polish: int = 0  # rounds after the last

    def scaled(self, problem: Problem, nodes: int, row_bytes: int) -> Self:
        """Do no more than the data can use or the memory can hold, and visit many nodes less often."""
        count, columns = problem.codes.shape
        most, draws = self.rows * min(_USUAL_PIXELS / columns, 1.0), self.draws
        if not problem.layout.image_shape:  # a teacher's rows cost more, and its labels are less noisy
            most, draws = self.rows / 4 * min(_USUAL_COLUMNS / columns, 1), self.draws // 2
        wanted = max(min(self.copies * max(count, nodes), most), min(count, self.rows))
        rows = int(min(wanted, _POOL_BYTES / row_bytes))
        rounds = self.rounds * min((_USUAL_NODES / nodes) ** 0.5, 1) * np.clip((count / 2000) ** 0.5, 0.2, 1)
        return replace(self, rounds=max(int(rounds), 12), draws=min(draws, max(rows // 12, 400)), rows=rows)

    def pilot(self, nodes: int) -> Self:
        rounds = max(min(self.rounds // 4, 12_000 // nodes), 12)
        return replace(self, rounds=rounds, draws=self.draws // 2, rows=self.rows // 4)


EFFORTS = {
    "quick": Work(24, 6000, 200_000, 30, 0.3),
    "normal": Work(100, 14_000, 600_000, 100, 1),
    "max": Work(170, 24_000, 1_600_000, 300, 3, polish=4),
}
