"""Finding nearest patterns, by XOR and popcount. Inner loops run along the samples, in vector steps."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel, popcount
from alnhdl.model.ram_lookup import read_addresses

_LANES = 256  # samples searched together: their words stay in the first-level cache
_WORDS_A_CALL = 1 << 29  # of comparing, so that Ctrl-C is answered between calls
_INDEX = (1 << 32) - 1


def nearest_scores(planes: np.ndarray, pins: np.ndarray, patterns: np.ndarray, values: np.ndarray) -> Any:
    """Return [score, sample]: the sum over the neurons of the nearest pattern's values."""
    scores = np.zeros((64 * planes.shape[1], values.shape[1]), np.int32)
    if len(values) and len(scores):
        for neuron_pins, stored in zip(pins, patterns, strict=True):
            _add_rows(values, nearest(read_patterns(planes, neuron_pins), stored), scores)
    return scores.T


def read_patterns(planes: np.ndarray, pins: np.ndarray) -> np.ndarray:
    """Return what one neuron sees, as [word of the pattern, sample]."""
    patterns = np.empty((-(-len(pins) // 64), 64 * planes.shape[1]), np.uint64)
    for part, words in enumerate(patterns):
        read_addresses(planes, pins[64 * part : 64 * part + 64], words)
    return patterns


def nearest(queries: np.ndarray, stored: np.ndarray) -> np.ndarray:
    """Return the index in `stored` [pattern, word] nearest to each of `queries` [word, sample]."""
    best = np.full(queries.shape[1], 1 << 62)
    step = max(_WORDS_A_CALL // queries.size, 1)
    for first in range(0, len(stored), step):
        _search(queries, stored[first : first + step], first, best)
    return best & _INDEX


@kernel
def _search(queries: Any, stored: Any, first: int, best: Any) -> None:
    """Lower each sample's `best`: a distance above an index, so that the lowest index wins a tie."""
    parts = len(queries)
    fours = (parts - 1) // 4 * 4
    for start in range(0, len(best), _LANES):
        near, block = best[start : start + _LANES], queries[:, start : start + _LANES].copy()
        sums = np.zeros(len(near), np.int64)
        for index in range(len(stored)):
            pattern = stored[index]
            for part in range(0, fours, 4):
                a, b, c, d = block[part], block[part + 1], block[part + 2], block[part + 3]
                p, q, r, s = pattern[part], pattern[part + 1], pattern[part + 2], pattern[part + 3]
                for lane in range(len(sums)):
                    low = popcount(a[lane] ^ p) + popcount(b[lane] ^ q)
                    sums[lane] += low + popcount(c[lane] ^ r) + popcount(d[lane] ^ s)
            for part in range(fours, parts - 1):
                a, p = block[part], pattern[part]
                for lane in range(len(sums)):
                    sums[lane] += popcount(a[lane] ^ p)
            a, p = block[parts - 1], pattern[parts - 1]
            for lane in range(len(sums)):
                near[lane] = min(near[lane], (sums[lane] + popcount(a[lane] ^ p)) << 32 | first + index)
                sums[lane] = 0


@kernel
def _add_rows(values: Any, chosen: Any, scores: Any) -> None:
    for sample in range(len(chosen)):
        row, total = values[chosen[sample]], scores[sample]
        for target in range(len(total)):
            total[target] += row[target]
