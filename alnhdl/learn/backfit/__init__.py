"""Backfitting: learning the wiring and the contents of a network's nodes, one node at a time."""

from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from alnhdl.learn.backfit.anneal import X
from alnhdl.learn.backfit.course import Settings, train
from alnhdl.learn.backfit.sizing import Sizer
from alnhdl.learn.backfit.table_network import TableNetwork
from alnhdl.learn.backfit.tree_network import TreeNetwork
from alnhdl.learn.problem import Job, Problem
from alnhdl.model import Model

Count = Annotated[int, Meta(ge=1, le=1_000_000)]
Pins = Annotated[int, Meta(ge=1, le=6)]
Bits = Annotated[int, Meta(ge=1, le=4096)]
Positive = Annotated[float, Meta(ge=0.01, le=100)]
Strength = Annotated[float, Meta(ge=0, le=10)]
Share = Annotated[float, Meta(ge=0, le=0.9)]


def train_wisard(
    problem: Problem,
    job: Job,
    *,
    nodes: Count | None = None,
    tuple_size: Pins | None = None,
    bits: Bits | None = None,
    shared: Share | None = None,
    temperature: Positive | None = None,
    augment: Strength | None = None,
) -> Model:
    def build(objective: Any, candidates: Any, settings: Settings, rng: np.random.Generator) -> Any:
        voter_luts = 1.2 if job.lut_size == 6 else 2.45
        most = nodes or int(
            np.clip((len(problem.codes) * max(objective.scores, 8)) ** 0.5, 12 * objective.scores, 4000)
        ) * (16 if job.budget else 1)
        total = (
            min(most, int(0.8 * job.budget.luts / (settings.shared + (1 - settings.shared) * voter_luts)))
            if job.budget
            else most
        )
        hidden = int(total * settings.shared)
        network = TableNetwork(
            objective,
            candidates,
            rng,
            tuple_size or job.lut_size,
            hidden,
            job.lut_size == 6 and not tuple_size and X("MIX", 1),
        )
        network.add_voters(np.arange(max(total - hidden, objective.scores)) % objective.scores)
        return network, job.budget and Sizer(job.budget, most - hidden, voter_luts)

    return train(
        problem,
        job,
        build,
        bits,
        shared=shared,
        temperature=temperature,
        augment=augment,
        thrift=X("KAP", 0.2),
    )


def train_aln(
    problem: Problem,
    job: Job,
    *,
    gates: Count | None = None,
    bits: Bits | None = None,
    temperature: Positive | None = None,
    augment: Strength | None = None,
) -> Model:
    def build(objective: Any, candidates: Any, settings: Settings, rng: np.random.Generator) -> Any:
        leaves = X("LEAVES", 16)
        network = TreeNetwork(objective, candidates, rng, leaves)
        network.add_voters(
            np.arange(max((gates or 8000) // (leaves - 1), objective.scores)) % objective.scores
        )
        return network, job.budget and Sizer(job.budget, network.voter_count, leaves / 4)

    return train(problem, job, build, bits, temperature=temperature, augment=augment)
