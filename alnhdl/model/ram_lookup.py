"""Kernels that read large RAM nodes. A threshold of 0 adds the entries themselves."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel
from alnhdl.model.planes import ONE, gather


@kernel
def sparse_scores(planes: Any, pins: Any, starts: Any, keys: Any, counts: Any, threshold: int) -> Any:
    scores, addresses = np.zeros((len(pins), 64 * planes.shape[1]), np.int32), np.empty(64, np.uint64)
    for target in range(len(pins)):
        for node in range(pins.shape[1]):
            start, stop = starts[target * pins.shape[1] + node], starts[target * pins.shape[1] + node + 1]
            for word in range(planes.shape[1]):
                gather(planes, pins[target, node], word, addresses)
                for lane in range(64):
                    place = start + np.searchsorted(keys[start:stop], addresses[lane])
                    if place < stop and keys[place] == addresses[lane]:
                        entry = np.int32(counts[place])
                        scores[target, 64 * word + lane] += entry >= threshold if threshold else entry
    return scores


@kernel
def hashed_scores(planes: Any, pins: Any, hashes: Any, counts: Any, threshold: int) -> Any:
    scores, addresses = np.zeros((len(pins), 64 * planes.shape[1]), np.int32), np.empty(64, np.uint64)
    for target in range(len(pins)):
        for node in range(pins.shape[1]):
            for word in range(planes.shape[1]):
                gather(planes, pins[target, node], word, addresses)
                for lane in range(64):
                    entry = 1 << 31
                    for words in hashes:
                        slot = np.int64(0)
                        for pin in range(len(words)):
                            slot ^= int(words[pin]) * np.int64(addresses[lane] >> np.uint64(pin) & ONE)
                        entry = min(entry, int(counts[target, node, slot]))
                    scores[target, 64 * word + lane] += entry >= threshold if threshold else entry
    return scores
