"""An ALN in training: many small trees of AND and OR nodes, each with one vote."""

from typing import Any

import numpy as np

from alnhdl.jit import kernel
from alnhdl.learn.backfit.candidates import Candidates
from alnhdl.learn.backfit.gains import add_plane, draw_rows, f32, row_gains, shift_scores
from alnhdl.learn.backfit.histogram import GROUP, correlate, sort_draws
from alnhdl.learn.backfit.network import Network, Sample
from alnhdl.learn.backfit.objective import Objective
from alnhdl.model import Trees
from alnhdl.model.planes import ALL, NONE, ONE, run_tree
from alnhdl.wide import BITS

_LEAVES_PER_VISIT = 6


class TreeNetwork(Network):
    kind, wiring = "aln", "leaves"

    def __init__(
        self, objective: Objective, candidates: Candidates, rng: np.random.Generator, leaves: int
    ) -> None:
        self.leaves = leaves
        super().__init__(objective, candidates, rng)

    def new_nodes(self, targets: np.ndarray) -> dict[str, np.ndarray]:
        prices = self.candidates.prices[1:]
        cheapest = 2 + 2 * self.rng.choice(
            np.flatnonzero(prices == prices.min()), (len(targets), self.leaves)
        )
        leaves = (cheapest + self.rng.integers(2, size=cheapest.shape)).astype(np.int32)
        depths = np.log2(np.arange(1, self.leaves)).astype(np.int64)
        is_or = (depths + self.rng.integers(2, size=(len(targets), 1))) % 2
        functions = np.stack([is_or, is_or], 2).astype(np.uint8)
        return super().new_nodes(targets) | {"leaves": leaves, "functions": functions}

    def sources(self) -> np.ndarray:
        return self.nodes["leaves"] >> 1

    def count_votes(self, planes: np.ndarray, voters: np.ndarray, start: int, counts: np.ndarray) -> None:
        _count_votes(planes, self.nodes["leaves"], self.nodes["functions"], voters, start, counts)

    def refit(
        self,
        sample: Sample,
        nodes: np.ndarray,
        draws: int,
        uses: np.ndarray,
        toll: float,
        rng: np.random.Generator,
    ) -> None:
        visits = rng.random((len(nodes), self.leaves)).argsort(1)[:, :_LEAVES_PER_VISIT].copy()
        plan = (
            nodes,
            visits,
            rng.integers(1 << 32, size=len(nodes)),
            self.passes(len(nodes), visits.shape[1], uses, self.first, rng),
        )
        trees, worth = (self.nodes["leaves"], self.nodes["functions"]), self.nodes["worth"]
        _refit_trees(
            *sample[:3],
            f32(self.step),
            trees,
            (self.prices, uses.copy()),
            toll / sample.unit,
            plan,
            draws,
            worth,
        )
        worth[nodes] *= sample.unit

    def layer(self, nodes: np.ndarray, renumbered: np.ndarray) -> Trees:
        leaves = self.nodes["leaves"][nodes]
        return Trees(2 * renumbered[leaves >> 1] + (leaves & 1), self.nodes["functions"][nodes])


@kernel
def _count_votes(planes: Any, leaves: Any, functions: Any, voters: Any, start: int, counts: Any) -> None:
    values = np.empty((2 * leaves.shape[1] - 1, 64), np.uint64)
    for word in range(0, len(counts) // 64, 64):
        for tree in voters:
            run_tree(planes, leaves[tree], functions[tree], values, start + word)
            add_plane(counts[64 * word : 64 * word + 4096], values[0], 1)


@kernel
def _responsible_draws(values: Any, functions: Any, node: int, draws: Any, plane: Any, kept: Any) -> Any:
    """Return the draws on which the root follows `node`."""
    plane[:] = ALL
    while node:
        parent, sibling = (node - 1) // 2, values[node + 1 if node & 1 else node - 1]
        flip = ALL if functions[parent, 0] else NONE
        for word in range(len(plane)):
            plane[word] &= sibling[word] ^ flip
        node = parent
    count = np.uint64(0)
    for draw in draws:
        kept[count] = draw
        count += plane[draw >> np.uint32(7)] >> np.uint64(draw >> 1 & 63) & ONE
    return kept[: np.int64(count)]


@kernel
def _best_leaf(rows: Any, blocks: Any, work: Any, literal: int, market: Any, toll: float) -> Any:
    """Return a leaf's best literal and whether its parent is an OR, from draws bucketed by its sibling."""
    ordered, starts, totals, agreement = work
    prices, uses = market
    own = literal >> 1
    best, best_literal, best_is_or = -np.inf, literal, 0
    for turn in range(len(blocks) + 1):
        block = blocks[turn] if turn < len(blocks) else own // BITS
        if turn == len(blocks) and (blocks == block).any():
            break
        correlate(rows[block], ordered, starts, agreement)
        for signal in range(min(BITS, len(prices) - BITS * block)):
            source = BITS * block + signal
            fee = toll * prices[source] if uses[source] == (source == own) else 0.0
            for is_or in range(2):
                lean = agreement[1 - is_or, signal]
                score = abs(lean) + is_or * (totals[0] + totals[1]) - fee + 0.5 * (source == own)
                if score > best:
                    best, best_literal, best_is_or = score, 2 * source + (lean < 0), is_or
    uses[own] -= 1
    uses[best_literal >> 1] += 1
    return best_literal, best_is_or


@kernel
def _refit_trees(
    bits: Any,
    link: int,
    state: Any,
    step: Any,
    trees: Any,
    market: Any,
    toll: float,
    plan: Any,
    count: int,
    worth: Any,
) -> None:
    """Refit some leaves of each tree, each with its parent's choice of AND or OR."""
    planes, rows = bits
    nodes, visits, chances, passes = plan
    size, inner = len(state[2]), trees[1].shape[1]
    touched, effects = np.zeros(1, np.int64), np.ones((1, size), np.int16)
    output, gains, plane = np.empty(size, np.int8), np.empty(size, np.int32), np.empty(size // 64, np.uint64)
    draws, kept, address = (
        np.empty(count + 8, np.uint32),
        np.empty(count + 8, np.uint32),
        np.empty(size, np.uint8),
    )
    ordered, starts, totals = (
        np.empty(count + 3 * GROUP, np.uint32),
        np.empty(3, np.int64),
        np.empty(2, np.int64),
    )
    work, values = (
        (ordered, starts, totals, np.empty((2, BITS), np.int32)),
        np.empty((2 * inner + 1, size // 64), np.uint64),
    )
    for turn, tree in enumerate(nodes):
        leaves, functions = trees[0][tree], trees[1][tree]
        run_tree(planes, leaves, functions, values, 0)
        output[:] = 0
        add_plane(output, values[0], 1)
        total = row_gains(link, state, touched, effects, output, step, gains)
        drawn, draw_gain = (
            draws[: draw_rows(gains, total, count, chances[turn], draws)],
            max(total, 1) / (2 * count),
        )
        for visit, leaf in enumerate(visits[turn]):
            parent = (inner + leaf - 1) // 2
            address[:] = 0
            add_plane(address, values[inner + (leaf ^ 1)], 1)
            sort_draws(
                _responsible_draws(values, functions, parent, drawn, plane, kept),
                address,
                size,
                ordered,
                starts,
                totals,
            )
            leaves[leaf], is_or = _best_leaf(
                rows, passes[turn, visit], work, leaves[leaf], market, toll / draw_gain
            )
            functions[parent, 0] = functions[parent, 1] = is_or
            run_tree(planes, leaves, functions, values, 0)
        address[:] = 0
        add_plane(address, values[0], 1)
        sort_draws(drawn, address, size, ordered, starts, totals)
        worth[tree] = (totals[1] - totals[0] - abs(totals[0] + totals[1])) * draw_gain
        for row in range(size):
            output[row] = np.int8(address[row]) - output[row]
        shift_scores(link, state, touched, effects, output, step)
