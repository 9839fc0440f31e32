"""Small tasks for adapting trees."""

import numpy as np

from alnhdl.learn.adaptive import train
from alnhdl.learn.problem import Job, Problem
from alnhdl.model import Layout, Number, replace


def multiplexer(selects=3):
    inputs = selects + (1 << selects)
    rows = np.arange(1 << inputs)
    codes = (rows[:, None] >> np.arange(inputs) & 1).astype(np.uint8)
    layout = Layout(tuple(Number(f"x{index}", 1, 0, 1) for index in range(inputs)))
    return Problem(
        layout, codes, "classify", codes[rows, selects + rows % (1 << selects)].astype(int), ("0", "1")
    )


def blank_multiplexer_model(seed, gates=1023, **settings):
    return train(multiplexer(), Job(seed), gates=gates, epochs=0, **settings)


def shuffled(problem, count, seed):
    """Return the codes and labels of `count` rows, epoch after shuffled epoch."""
    rng, rows = np.random.default_rng(seed), len(problem.codes)
    order = np.concatenate([rng.permutation(rows) for _ in range(count // rows + 1)])[:count]
    return problem.codes[order], problem.targets[order].tolist()


def with_trees(model, **changes):
    return replace(model, layers=(replace(model.layers[0], **changes),))
