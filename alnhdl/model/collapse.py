"""Collapsing a binary tree into wide AND and OR gates."""

from typing import NamedTuple

from alnhdl.model.trees import Trees

FALSE, TRUE = 0, 1  # the two literals of signal ZERO


class Gate(NamedTuple):
    """A wide gate over two or more literals and gates of the other kind."""

    is_or: bool
    inputs: tuple["Gate | int", ...]


def collapse(trees: Trees) -> list[Gate | int]:
    """Return each tree without its LEFT and RIGHT nodes, constants and repeats: a gate or a literal."""
    return [
        _collapse(0, leaves, functions)
        for leaves, functions in zip(trees.leaves.tolist(), trees.functions.tolist(), strict=True)
    ]


def _collapse(node: int, leaves: list[int], functions: list[list[int]]) -> Gate | int:
    if node >= len(functions):
        return leaves[node - len(functions)]
    left_alone, right_alone = functions[node]
    if left_alone != right_alone:
        return _collapse(2 * node + 1 + right_alone, leaves, functions)
    is_or = bool(left_alone)
    decisive, neutral = (TRUE, FALSE) if is_or else (FALSE, TRUE)
    inputs: dict[Gate | int, None] = {}
    for child in (2 * node + 1, 2 * node + 2):
        term = _collapse(child, leaves, functions)
        inputs |= dict.fromkeys(term.inputs if isinstance(term, Gate) and term.is_or == is_or else [term])
    inputs.pop(neutral, None)
    if decisive in inputs or any(isinstance(term, int) and term ^ 1 in inputs for term in inputs):
        return decisive
    return Gate(is_or, tuple(inputs)) if len(inputs) > 1 else next(iter(inputs), neutral)
