"""How large a network starts out, given the data, the user's wishes and the budget."""

from dataclasses import dataclass

import numpy as np

from alnhdl.errors import require
from alnhdl.learn.backfit.candidates import Candidates
from alnhdl.learn.backfit.network import Network
from alnhdl.learn.backfit.objective import Objective
from alnhdl.learn.backfit.table_network import TableNetwork
from alnhdl.learn.backfit.tree_network import TreeNetwork
from alnhdl.learn.problem import Job

_USUAL_LEAVES = 8


@dataclass(frozen=True)
class Blueprint:
    objective: Objective
    job: Job

    def empty(self, candidates: Candidates, shared: int, rng: np.random.Generator) -> Network:
        raise NotImplementedError

    @property
    def most(self) -> int:
        """As many nodes as there is a use for."""
        scores = self.objective.scores
        usual = np.clip((len(self.objective.problem.codes) * max(scores, 10)) ** 0.5, 48, 4000)
        return int(max(usual, 12 * scores)) * (16 if self.job.budget else 1)

    @property
    def voter_luts(self) -> float:
        """A voter's LUTs, with its part of the counter."""
        return 1.2 if self.job.lut_size == 6 else 2.45

    def split(self, share: float) -> tuple[int, int]:
        """Return the numbers of shared nodes and of voters to begin with."""
        total, scores = self.most, self.objective.scores
        if budget := self.job.budget:  # the encoder and the head take the rest
            total = min(total, int(0.8 * budget.luts / (share + (1 - share) * self.voter_luts)))
        shared = max(min(int(total * share), (total - 3 * scores) // 2), 0)
        return shared, max(total - shared, scores)

    def build(self, candidates: Candidates, shared: int, voters: int, rng: np.random.Generator) -> Network:
        network = self.empty(candidates, shared, rng)
        network.add_voters(np.arange(voters) % self.objective.scores)
        return network


@dataclass(frozen=True)
class TableBlueprint(Blueprint):
    nodes: int | None
    pins: int | None

    def __post_init__(self) -> None:
        scores = self.objective.scores
        require(self.most >= scores, f"nodes={self.nodes} is too few: this task needs at least {scores}")

    @property
    def most(self) -> int:
        return self.nodes or super().most

    @property
    def voter_luts(self) -> float:
        return super().voter_luts + 2.3 ** max((self.pins or 0) - self.job.lut_size, 0) - 1

    def empty(self, candidates: Candidates, shared: int, rng: np.random.Generator) -> Network:
        mixed = self.job.lut_size == 6 and not self.pins
        return TableNetwork(self.objective, candidates, rng, self.pins or self.job.lut_size, shared, mixed)


@dataclass(frozen=True)
class TreeBlueprint(Blueprint):
    gates: int | None
    given_leaves: int | None

    def __post_init__(self) -> None:
        require(self.leaves.bit_count() == 1, f"leaves={self.leaves} is not a power of two")
        least = self.objective.scores * (self.leaves - 1)
        require(
            self.most >= self.objective.scores,
            f"gates={self.gates} is too few: this task needs at least {least}",
        )

    @property
    def leaves(self) -> int:
        if self.given_leaves:
            return self.given_leaves
        room = self.gates // self.objective.scores + 1 if self.gates else _USUAL_LEAVES
        return int(np.clip(1 << room.bit_length() - 1, 2, _USUAL_LEAVES))

    @property
    def most(self) -> int:
        return self.gates // (self.leaves - 1) if self.gates else super().most

    @property
    def voter_luts(self) -> float:
        return super().voter_luts - 1 + np.ceil((self.leaves - 1) / (self.job.lut_size - 1))

    def empty(self, candidates: Candidates, shared: int, rng: np.random.Generator) -> Network:
        return TreeNetwork(self.objective, candidates, rng, self.leaves)
