"""Clustering: find groups among the rows, then learn them as a one-pass WiSARD learns classes."""

import dataclasses
from typing import Annotated, Any

import numpy as np
from msgspec import Meta

from alnhdl.learn import one_pass
from alnhdl.learn.autowisard import find_groups
from alnhdl.learn.problem import Job, Problem
from alnhdl.learn.thermometer import Bits, Spacing, encode, thermometer
from alnhdl.learn.wiring import Count, Entries, Kibibytes, TupleSize
from alnhdl.model import Model, replace

_GROUPED_ROWS = {"quick": 2000, "normal": 4000, "max": 8000}  # the work grows with their square


def train(
    problem: Problem,
    job: Job,
    *,
    n_clusters: Annotated[int, Meta(ge=1, le=256)] | None = None,
    tuple_size: TupleSize | None = None,
    bits: Bits | None = None,
    spacing: Spacing | None = None,
    nodes: Count | None = None,
    entries: Entries | None = None,
    memory_kib: Kibibytes | None = None,
) -> Model:
    """Find about `n_clusters` clusters; by default, as many as stand apart."""
    spacing = spacing or "uniform"  # quantiles would close the very gaps that part the clusters
    order = np.random.default_rng(job.seed).permutation(len(problem.codes))
    sample = problem.take(order[: _GROUPED_ROWS[job.effort]])
    planes = encode(thermometer(sample, bits, spacing), sample.layout, sample.codes)
    groups = find_groups(planes, len(sample.codes), n_clusters, job.seed)
    settings: dict[str, Any] = {"tuple_size": tuple_size, "bits": bits, "spacing": spacing, "nodes": nodes}
    settings |= {"entries": entries, "memory_kib": memory_kib, "shared_wiring": True}

    def learned(rows: Problem, groups: np.ndarray) -> Model:
        found, targets = np.unique(groups, return_inverse=True)
        names = tuple(map(str, range(len(found))))
        named = dataclasses.replace(rows, task="classify", targets=targets, classes=names, class_type="int")
        return one_pass.train(named, job, **settings)

    model = learned(sample, groups)
    if len(sample.codes) < len(problem.codes):
        model = learned(problem, model.outputs(problem.codes))
    while len(np.unique(groups := model.outputs(problem.codes))) < len(model.classes):
        model = learned(problem, groups)  # without the clusters that won no row
    notes = {name: value for name, value in model.training.items() if name != "held_back"}
    return replace(model, task="cluster", training=notes)
