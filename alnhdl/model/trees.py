"""Armstrong's adaptive logic networks: binary trees of AND, OR, LEFT and RIGHT nodes."""

from functools import cached_property

import numpy as np

from alnhdl.errors import require
from alnhdl.model.branching import Program, branching_program
from alnhdl.model.part import Part, within


class Trees(Part, frozen=True):
    """Complete binary trees. Each run of `vote` trees gives one signal, by majority.

    A leaf is a literal: `2 * signal`, plus 1 for its complement. Nodes are in heap order: node 0 is the
    root, node n has children 2n + 1 (left) and 2n + 2, and leaf i stands at place `nodes + i`.
    A node has a counter for the inputs (left, right) = (1, 0) and one for (0, 1). A counter's top bit
    is the output for its pair, so (0, 0) is AND, (1, 1) OR, (1, 0) LEFT and (0, 1) RIGHT.
    """

    leaves: np.ndarray  # [tree, leaf]
    counters: np.ndarray  # [tree, node, 2]
    counter_bits: int = 1
    vote: int = 1
    delay: int = 0  # samples between an answer and its update, when the trees adapt

    def __post_init__(self) -> None:
        self._freeze("leaves", np.int32, 2)
        self._freeze("counters", np.uint8, 3)
        trees, leaves = self.leaves.shape
        require(leaves >= 2 and leaves.bit_count() == 1, "a tree's leaves must be a power of two")
        require(self.counters.shape == (trees, leaves - 1, 2), "each tree node needs two counters")
        require(1 <= self.counter_bits <= 8, "counters have 1 to 8 bits")
        require(within(self.counters, 1 << self.counter_bits), "a counter is out of range")
        require(self.vote > 0 and self.vote % 2 and trees % self.vote == 0, "a vote needs an odd count")
        require(0 <= self.delay <= 64, "the update delay is 0 to 64 samples")

    def __len__(self) -> int:
        return len(self.leaves) // self.vote

    @property
    def gates(self) -> int:
        """Two-input gates, before collapsing."""
        return self.counters.size // 2

    @property
    def depth(self) -> int:
        """Layers of nodes in a tree."""
        return self.leaves.shape[1].bit_length() - 1

    @cached_property
    def program(self) -> Program:
        return branching_program(self.leaves, self.functions)

    @cached_property
    def functions(self) -> np.ndarray:
        """Each node's output for (1, 0) and for (0, 1)."""
        return self.counters >> (self.counter_bits - 1)

    def check(self, first: int) -> None:
        require(within(self.leaves, 2 * first), "a leaf reads a later signal")

    def fill(self, planes: np.ndarray, first: int, rows: int | None = None) -> None:
        """Write this layer's signals, which start at `first`: lazily, if only a few `rows` count."""
        # A walk meets about (3/4)^depth of the leaves; a full pass meets all, but for 64 rows at once.
        if rows is not None and rows <= min((4 / 3) ** self.depth, 64):
            from alnhdl.model.branching_walk import walk

            walk(planes, first, rows, self.vote, *self.program)
        else:
            from alnhdl.model.planes import fill_trees

            fill_trees(planes, first, self.leaves, self.functions, self.vote)
