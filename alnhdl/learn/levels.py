"""Real targets as whole levels, for the families that answer with a mean of stored ones."""

import numpy as np

from alnhdl.learn.problem import Problem
from alnhdl.model import Ratio


def mean_head(problem: Problem, width: int) -> tuple[Ratio, np.ndarray]:
    """Return a head that divides a sum of levels by a count, and each row's level (not yet rounded)."""
    low, high = problem.targets.min(), problem.targets.max()
    scale = (high - low) / ((1 << width) - 1) or 1
    levels = (problem.targets - low) / scale
    return Ratio(width, low, scale, round(np.average(levels, weights=problem.weights))), levels
