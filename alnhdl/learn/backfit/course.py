"""One training run, from the choice of settings on held-back rows to the model fitted on all rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from alnhdl.learn.backfit.anneal import QUENCH, Annealer, Schedule, X
from alnhdl.learn.backfit.candidates import Candidates, propose
from alnhdl.learn.backfit.geometry import Geometry
from alnhdl.learn.backfit.lessons import TaughtRows, WarpedImages
from alnhdl.learn.backfit.network import Network
from alnhdl.learn.backfit.objective import Objective
from alnhdl.learn.backfit.pool import Pool
from alnhdl.learn.backfit.sizing import Sizer
from alnhdl.learn.held_back import splits
from alnhdl.learn.problem import Job, Problem
from alnhdl.model import Model
from alnhdl.model.encoding import Encoding
from alnhdl.model.metrics import quality
from alnhdl.progress import progress_bar


@dataclass(frozen=True)
class Settings:
    temperature: float
    augment: float
    shared: float
    thrift: float


Builder = Callable[[Objective, Candidates, Settings, np.random.Generator], tuple[Network, Sizer | None]]


def train(problem: Problem, job: Job, build: Builder, bits: int | None, **given: Any) -> Model:
    rng, objective = np.random.default_rng(job.seed), Objective(problem)
    folds, everything = splits(problem, job), np.arange(len(problem.codes))
    kept, held = folds[0] if folds else (everything, everything[:0])
    if problem.layout.image_shape:
        first, last = WarpedImages(objective, kept), WarpedImages(objective, everything)
        settings = Settings(0.25, 0.7, 0.3, 0.2)
    else:
        from alnhdl.learn.backfit.teacher import Faculty, libraries

        with libraries().limit(limits=1, user_api="blas"):
            geometry = Geometry(problem, rng)
            teachers = Faculty(objective, geometry, X("TS", 1.0), job.seed).teachers(folds)
            first, last = (
                TaughtRows(objective, rows, geometry, teacher, rng)
                for rows, teacher in zip((kept, everything), teachers, strict=True)
            )
        settings = Settings(0.25, 1.0, 0.25, 0.2)
    settings = replace(settings, **{name: value for name, value in given.items() if value is not None})
    candidates = propose(problem, job.lut_size, bits, rng)
    network, sizer = build(objective, candidates, settings, rng)
    annealer = Annealer(
        network, Schedule(X("R", 60), X("S", 8000), settings.temperature, settings.thrift), sizer
    )
    encoding = Encoding(candidates.encoder, problem.layout)
    notes = {}
    with progress_bar("Training", 1) as bar:
        pool = Pool(first, settings.augment, encoding, network.signals, X("POOL", 100000), rng)
        annealer.run(pool, 0, QUENCH, bar.update)
        if len(held):
            annealer.round(pool, 1)
            model = network.model()
            outputs = model.outputs(problem.codes[held])
            notes["held_back"] = quality(
                problem.task,
                problem.targets[held],
                model.answers(outputs) if problem.task == "regress" else outputs,
            )
        del pool
        pool = Pool(last, settings.augment, encoding, network.signals, X("POOL", 100000), rng)
        annealer.run(pool, QUENCH - 1.5 * len(held) / len(everything), 1, bar.update)
        annealer.settle(pool)
    return network.model(**notes, temperature=round(1 / network.step, 4))
