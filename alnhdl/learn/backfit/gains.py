"""How much each row gains when a node's output is high rather than low, and samples drawn by that gain."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel
from alnhdl.wide import add_where

SOFTMAX, LOGISTIC, LINEAR = range(3)  # how scores become predictions
GAIN_UNIT = 4096  # gains are integers, so that their sums do not depend on the order
f32 = np.float32


@kernel
def exp(x: Any) -> Any:
    """An exponential that vectorizes, and gives the same bits with and without the compiler."""
    y = min(max(x, f32(-24)), f32(24)) * f32(1 / 32)
    y = f32(1) + y * (f32(1) + y * (f32(1 / 2) + y * f32(1 / 6)))
    y *= y
    y *= y
    y *= y
    y *= y
    return y * y


@kernel
def add_plane(lanes: Any, plane: Any, amount: int) -> None:
    for word in range(len(lanes) // 64):
        add_where(lanes, 64 * word, plane[word], amount)


@kernel
def row_gains(link: int, state: Any, touched: Any, effects: Any, output: Any, step: Any, gains: Any) -> Any:
    """Fill `gains` and return the sum of their sizes.

    A high output adds `effects[i]` votes to score `touched[i]`, and a vote moves a logit by `step`. The
    loss's slope is taken midway between the two outputs, which is nearly its exact difference.
    """
    logits, targets, weights, mass, scratch = state
    wanted, predicted, total = scratch[0], scratch[1], scratch[2]
    for row in range(len(gains)):
        wanted[row], predicted[row], total[row] = 0, 0, mass[row]
    for slot in range(len(touched)):
        logit, target, effect = logits[touched[slot]], targets[touched[slot]], effects[slot]
        if link == SOFTMAX:
            for row in range(len(gains)):
                votes = f32(effect[row])
                odds = exp(logit[row] + votes * step * (f32(0.5) - f32(output[row])))
                wanted[row] += votes * target[row]
                predicted[row] += votes * odds
                total[row] += odds - exp(logit[row])
        else:
            for row in range(len(gains)):
                votes = f32(effect[row])
                middle = logit[row] + votes * step * (f32(0.5) - f32(output[row]))
                answer = middle if link == LINEAR else f32(1) / (f32(1) + exp(-middle))
                wanted[row] += votes * (target[row] - answer)
    size = np.int64(0)
    for row in range(len(gains)):
        gain = (wanted[row] - predicted[row] / max(total[row], f32(1e-6))) * weights[row]
        gains[row] = np.int32(min(max(gain, f32(-256)), f32(256)) * f32(GAIN_UNIT))
        size += np.int64(abs(gains[row]))
    return size


@kernel
def shift_scores(link: int, state: Any, touched: Any, effects: Any, change: Any, step: Any) -> None:
    """Account for a node whose output moved by `change` on each row."""
    logits, _, _, mass, _ = state
    for slot in range(len(touched)):
        logit, effect = logits[touched[slot]], effects[slot]
        if link == SOFTMAX:
            for row in range(len(change)):
                mass[row] += exp(logit[row] + f32(effect[row]) * f32(change[row]) * step) - exp(logit[row])
        for row in range(len(change)):
            logit[row] += f32(effect[row]) * f32(change[row]) * step


@kernel
def draw_rows(gains: Any, size: int, count: int, chance: int, draws: Any) -> Any:
    """Draw about `count` rows in proportion to their gains, at even steps from a random start."""
    rate, position, taken = (count << 32) // max(size, 1), np.int64(chance), np.uint64(0)
    for row in range(len(gains)):
        position += rate * np.int64(abs(gains[row]))
        draw, reached = 2 * row + (gains[row] < 0), np.uint64(position >> 32)
        # Most rows are drawn a few times at most. Writing ahead spares a branch that cannot be predicted.
        draws[taken] = draws[taken + np.uint64(1)] = draws[taken + np.uint64(2)] = draws[
            taken + np.uint64(3)
        ] = draw
        taken += np.uint64(4)
        while taken < reached:
            draws[taken] = draw
            taken += np.uint64(1)
        taken = reached
    return np.int64(taken)
