"""Refitting table nodes: their wiring, then their entries."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel
from alnhdl.learn.backfit.gains import add_plane, draw_rows, row_gains, shift_scores
from alnhdl.learn.backfit.histogram import GROUP, correlate, sort_draws
from alnhdl.model.planes import ONE, look_up
from alnhdl.wide import BITS


@kernel
def _score_sources(agreement: Any, totals: Any, pin: int, scores: Any) -> None:
    """Score each signal in place of `pin` by the draws that the best table then gets right, less wrong."""
    for signal in range(len(scores)):
        scores[signal] = 0
    for low in range(len(totals)):
        if not low >> pin & 1:
            high = low | 1 << pin
            unsplit = np.int32(abs(totals[low] + totals[high]))
            for signal in range(len(scores)):
                split = np.int32(agreement[low, signal] + agreement[high, signal])
                scores[signal] += max(unsplit, max(split, np.int32(-split)))


@kernel
def _rewire(bits: Any, draws: Any, pins: Any, market: Any, toll: float, passes: Any, work: Any) -> None:
    """Move the best pin to the best source, once for each row of blocks in `passes`."""
    planes, rows = bits
    prices, uses, readable = market
    address, ordered, starts, totals, agreement, scores = work
    for turn in range(len(passes) + 1):
        address[:] = 0
        for pin in range(len(pins)):
            add_plane(address, planes[pins[pin]], 1 << pin)
        sort_draws(draws, address, rows.shape[1] - 1, ordered, starts, totals)
        if turn == len(passes):
            return
        present = 0
        for total in totals:
            present += abs(total)
        best, best_pin, best_source = 0.0, -1, 0
        for block in passes[turn]:
            correlate(rows[block], ordered, starts, agreement)
            for pin in range(len(pins)):
                _score_sources(agreement, totals, pin, scores)
                refund = toll * prices[pins[pin]] if uses[pins[pin]] == 1 else 0.0
                for signal in range(min(BITS, readable - BITS * block)):
                    gain = scores[signal] - present + refund
                    if gain > best:
                        source = BITS * block + signal
                        if uses[source] == (source == pins[pin]):
                            gain -= toll * prices[source]
                        if gain > best:
                            best, best_pin, best_source = gain, pin, source
        if best_pin < 0:
            return
        uses[pins[best_pin]] -= 1
        uses[best_source] += 1
        pins[best_pin] = best_source


@kernel
def _best_table(totals: Any) -> Any:
    """Set each entry to its bucket's wish. Where that is a draw, its neighbours' wishes decide."""
    table = np.uint64(0)
    for address in range(len(totals)):
        wish, bit = totals[address] << 32, 1
        while bit < len(totals):
            wish += totals[address ^ bit]
            bit *= 2
        if wish > 0:
            table |= ONE << np.uint64(address)
    return table


@kernel
def _find_effects(planes: Any, network: Any, signal: int, touched: Any, effects: Any, plane: Any) -> int:
    """Find the scores that a shared node moves through the voters that read it, and by how much."""
    pins, entries, arities, targets = network
    count = 0
    for node in range(len(pins)):
        reads = False
        for pin in range(arities[node]):
            reads |= pins[node, pin] == signal
        if reads:
            slot = 0
            while slot < count and touched[slot] != targets[node]:
                slot += 1
            if slot == count:
                touched[slot], count = targets[node], count + 1
                effects[slot] = 0
            for level in range(2):
                planes[signal] = ~np.uint64(0) if level else np.uint64(0)
                look_up(planes, pins[node, : arities[node]], entries[node], plane, 0)
                add_plane(effects[slot], plane, 2 * level - 1)
    return count


@kernel
def refit_tables(
    bits: Any, link: int, state: Any, step: Any, network: Any, first: int, market: Any, toll: float,
    nodes: Any, count: int, chances: Any, passes: Any, worth: Any,
) -> None:  # fmt: skip
    """Refit each of `nodes` against what all the others leave unexplained, on `count` draws each.

    Voters all vote for the one score in `state`; shared nodes are given every score. `toll` is the gain that
    a LUT must bring, and `worth` receives the gain that each node brings.
    """
    planes, _ = bits
    pins, entries, arities, targets = network
    rows = len(state[2])
    touched, effects = np.zeros(len(state[0]), np.int64), np.ones((len(state[0]), rows), np.int16)
    output, gains, plane = np.empty(rows, np.int8), np.empty(rows, np.int32), np.empty(rows // 64, np.uint64)
    draws, ordered = np.empty(count + 8, np.uint32), np.empty(count + 65 * GROUP, np.uint32)
    address, starts, totals = np.empty(rows, np.uint8), np.empty(65, np.int64), np.empty(64, np.int64)
    agreement, scores = np.empty((64, BITS), np.int32), np.empty(BITS, np.int32)
    for turn, node in enumerate(nodes):
        own, shared, size = pins[node, : arities[node]], targets[node] < 0, 1 << arities[node]
        moved = _find_effects(planes, network, first + node, touched, effects, plane) if shared else 1
        look_up(planes, own, entries[node], plane, 0)
        output[:] = 0
        add_plane(output, plane, 1)
        total = row_gains(link, state, touched[:moved], effects, output, step, gains)
        drawn = draw_rows(gains, total, count, chances[turn], draws)
        draw_gain = max(total, 1) / (2 * count)  # a draw turned from wrong to right scores 2
        work = (address, ordered, starts[: size + 1], totals[:size], agreement, scores)
        _rewire(bits, draws[:drawn], own, market, toll / draw_gain, passes[turn], work)
        entries[node] = _best_table(totals[:size])
        right, lean = 0, 0
        for wish in totals[:size]:
            right, lean = right + abs(wish), lean + wish
        worth[node] = (right - abs(lean)) * draw_gain
        look_up(planes, own, entries[node], plane, 0)
        for row in range(rows):
            output[row] = -output[row]
        add_plane(output, plane, 1)
        shift_scores(link, state, touched[:moved], effects, output, step)
        if shared:
            for word in range(len(plane)):
                planes[first + node, word] = plane[word]
