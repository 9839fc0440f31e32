"""The kernel that finds nearest patterns, by XOR and popcount."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel, popcount
from alnhdl.model.planes import gather


@kernel
def nearest_scores(planes: Any, pins: Any, patterns: Any, values: Any) -> Any:
    neurons, stored, parts = patterns.shape
    scores = np.zeros((values.shape[1], 64 * planes.shape[1]), np.int32)
    queries, distance, best = np.empty((parts, 64), np.uint64), np.empty(64, np.int64), np.empty(64, np.int64)
    for neuron in range(neurons if stored else 0):
        for word in range(planes.shape[1]):
            for part in range(parts):
                gather(planes, pins[neuron, 64 * part : 64 * part + 64], word, queries[part])
            best[:] = 1 << 62
            for index in range(stored):
                distance[:] = 0
                for part in range(parts):
                    pattern, query = patterns[neuron, index, part], queries[part]
                    for lane in range(len(query)):
                        distance[lane] += popcount(query[lane] ^ pattern)
                for lane in range(len(best)):
                    best[lane] = min(best[lane], distance[lane] << 32 | index)
            for lane in range(64):
                for target in range(len(scores)):
                    scores[target, 64 * word + lane] += values[best[lane] & 0xFFFFFFFF, target]
    return scores
