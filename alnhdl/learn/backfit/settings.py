"""How much work a run does, and the settings that it chooses among."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from alnhdl.learn.problem import Effort, Problem

_POOL_BYTES = 600_000_000
_USUAL_NODES = 500
_USUAL_PIXELS = 1000


@dataclass(frozen=True)
class Settings:
    temperature: float = 0.25  # votes per unit of logit, over the root of a score's voters
    shared: float = 0.3  # the share of nodes that do not vote but feed the voters
    thrift: float = 0.4  # the gain that a LUT of encoder must bring, as a share of a typical voter's
    augment: float = 1.0
    brighten: float = 0.0
    mirror: bool = False


def first_guess(problem: Problem) -> Settings:
    return Settings(augment=0.7) if problem.layout.image_shape else Settings(temperature=0.3, shared=0.0)


def alternatives(problem: Problem, effort: Effort) -> dict[str, list[list[Any]]]:
    """For each setting, the ways to leave the first guess. A way is followed for as long as it helps."""
    if effort == "quick" or (effort == "normal" and not problem.layout.image_shape):
        return {}
    if effort == "normal":
        return {"augment": [[0.35, 0.0]], "temperature": [[0.5]]}
    ways: dict[str, list[list[Any]]] = {"temperature": [[0.45, 0.7], [0.18]], "shared": [[0.1, 0.0], [0.42]]}
    if problem.layout.image_shape:
        return {"augment": [[0.35, 0.0], [1.1]], "brighten": [[0.15]], "mirror": [[True]], **ways}
    return {**ways, "thrift": [[0.15], [0.8]]}


@dataclass(frozen=True)
class Work:
    """Effort is counted in these and never in seconds, so that a seed always gives the same model."""

    rounds: int
    draws: int  # rows drawn for each node, toward the end
    rows: int  # in the pool of lessons
    copies: int  # of each training row in the pool, at most
    teacher: float  # the size of a table's teacher

    def scaled(self, problem: Problem, nodes: int, row_bytes: int) -> Self:
        """Do no more than the data can use or the memory can hold, and visit many nodes less often."""
        count, columns = problem.codes.shape
        most = self.rows * min(_USUAL_PIXELS / columns, 1) if problem.layout.image_shape else self.rows / 4
        rows = int(max(min(max(min(self.copies * count, most), count), _POOL_BYTES / row_bytes), 1))
        rounds = self.rounds * min((_USUAL_NODES / nodes) ** 0.5, 1) * np.clip((count / 2000) ** 0.5, 0.2, 1)
        return replace(
            self, rounds=max(int(rounds), 12), draws=min(self.draws, max(rows // 12, 400)), rows=rows
        )

    def pilot(self) -> Self:
        return replace(self, rounds=max(self.rounds // 8, 14), draws=self.draws // 2, rows=self.rows // 4)


EFFORTS = {
    "quick": Work(30, 7000, 200_000, 30, 0.3),
    "normal": Work(100, 14_000, 600_000, 100, 1),
    "max": Work(300, 24_000, 1_600_000, 400, 3),
}
