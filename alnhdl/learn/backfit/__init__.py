"""Backfitting: learning the wiring and the contents of a network's nodes, one node at a time."""

from typing import Annotated, Any

from msgspec import Meta
from threadpoolctl import threadpool_limits

from alnhdl.learn.backfit.blueprints import Blueprint, TableBlueprint, TreeBlueprint
from alnhdl.learn.backfit.course import Course
from alnhdl.learn.backfit.objective import Objective
from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.thermometer import Bits
from alnhdl.model import Model
from alnhdl.model.tables import MAX_PINS

Count = Annotated[int, Meta(ge=1)]
Temperature = Annotated[float, Meta(ge=0.02, le=10)]
Strength = Annotated[float, Meta(ge=0, le=10)]


def train_wisard(
    problem: Problem,
    job: Job,
    *,
    nodes: Count | None = None,
    tuple_size: Annotated[int, Meta(ge=1, le=MAX_PINS)] | None = None,
    bits: Bits | None = None,
    shared: Annotated[float, Meta(ge=0, le=0.5)] | None = None,
    temperature: Temperature | None = None,
    augment: Strength | None = None,
) -> Model:
    """Train RAM nodes of LUT size. `nodes` counts them all; the share `shared` feeds the others."""
    blueprint = TableBlueprint(Objective(problem), job, nodes, tuple_size)
    return _train(blueprint, bits, shared=shared, temperature=temperature, augment=augment)


def train_aln(
    problem: Problem,
    job: Job,
    *,
    gates: Count | None = None,
    leaves: Annotated[int, Meta(ge=2, le=1024)] | None = None,
    bits: Bits | None = None,
    temperature: Temperature | None = None,
    augment: Strength | None = None,
) -> Model:
    """Train voting trees of `leaves` leaves each, with at most `gates` two-input gates in all."""
    blueprint = TreeBlueprint(Objective(problem), job, gates, leaves)
    return _train(blueprint, bits, shared=0.0, temperature=temperature, augment=augment)


def _train(blueprint: Blueprint, bits: int | None, **given: Any) -> Model:
    # Our own threads fill the cores, and BLAS rounds differently with each number of its own.
    with threadpool_limits(1, "blas"):
        return Course(blueprint, bits).train(**given)
