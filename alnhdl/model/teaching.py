"""What adapting trees share in software and gateware: their order, their lessons and their answer."""

from typing import NamedTuple

import numpy as np

from alnhdl.model.encoder import Encoder, Test
from alnhdl.model.heads import ArgMax, Labels, Level
from alnhdl.model.layout import Layout, Number
from alnhdl.model.model import Model
from alnhdl.model.nearest import Nearest
from alnhdl.model.part import replace
from alnhdl.model.trees import Trees
from alnhdl.model.votes import Votes

# After a wrong answer, a tree also learns from this many right ones. With fewer it thrashes; with many more,
# the rows it knows pin its counters, and it never learns the last few.
ALERT_SAMPLES = 7
LABEL_BITS = 12


class Lessons(NamedTuple):
    """Tree t should answer `table[t, bits of the label from lows[t] upward]`.

    A label of `labels` or more names no class, and teaches nothing.
    """

    table: np.ndarray  # [tree, a power of two]
    lows: np.ndarray
    labels: int

    def desired(self, labels: np.ndarray) -> np.ndarray:
        """Return [sample, tree] for labels as `Model.outputs` gives them."""
        parts = labels[:, self.lows] if labels.ndim == 2 else labels[:, None]
        return self.table[np.arange(len(self.table)), parts]


def can_adapt(model: Model) -> bool:
    """Tell whether the model is one layer of trees with counters, each of which a label can teach."""
    trees, scorer, head = model.layers[0] if len(model.layers) == 1 else None, model.scorer, model.head
    if not isinstance(trees, Trees) or trees.counter_bits == 1 or model.encoder.noisy:
        return False
    numbered = isinstance(head, ArgMax | Level) and model.output_width <= LABEL_BITS
    if isinstance(scorer, Votes):
        return (numbered or isinstance(head, Labels)) and bool(np.all(scorer.signals >= model.firsts[0]))
    decodes = isinstance(scorer, Nearest) and len(scorer.pins) == 1 and len(scorer.values) > 0
    return numbered and decodes and bool(np.all(_read_signals(model) >= model.firsts[0]))


def trees_of(model: Model) -> Trees:
    (trees,) = model.layers
    assert isinstance(trees, Trees)
    return trees


def with_counters(model: Model, counters: np.ndarray) -> Model:
    return replace(model, layers=(replace(trees_of(model), counters=counters),))


def untrained(model: Model) -> Model:
    trees = trees_of(model)
    return with_counters(model, blank_counters(len(trees.leaves), trees.depth, trees.counter_bits))


def blank_counters(trees: int, depth: int, bits: int) -> np.ndarray:
    """Layers of AND and of OR in turn, every counter one step from changing its mind."""
    is_or = np.repeat(np.arange(depth) % 2, 1 << np.arange(depth))
    return np.tile(((1 << bits - 1) - 1 + is_or).astype(np.uint8)[:, None], (trees, 1, 2))


def level_order(depth: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a tree's nodes and its leaves in an order that suits vector operations.

    Level follows level, and each lists the left children of the one above, then the right children.
    """
    levels = [np.zeros(1, np.int64)]
    for _ in range(depth):
        levels.append(np.concatenate([2 * levels[-1] + 1, 2 * levels[-1] + 2]))
    return np.concatenate(levels[:-1]), levels[-1] - (len(levels[-1]) - 1)


def lessons(model: Model) -> Lessons:
    """Read from the scorer and the head which trees should say 1 for each label."""
    trees, scorer, head = trees_of(model), model.scorer, model.head
    outputs = _read_signals(model) - model.firsts[0]
    labels = np.arange(2 if isinstance(head, Labels) else 1 << model.output_width)
    table, lows = np.zeros((len(trees), len(labels)), np.uint8), np.zeros(len(trees), np.int64)
    if isinstance(scorer, Nearest):  # the code whose answer is closest to the label
        stored = np.abs(head.decide(scorer.values.T) - labels[:, None]).argmin(1)
        codes = np.unpackbits(scorer.patterns[0].view(np.uint8), 1, len(outputs), "little")
        table[outputs] = codes[stored].T
    elif isinstance(scorer, Votes):
        if isinstance(head, Level):  # a unary code: the first votes, as many as add up to the label
            table[outputs] = (scorer.bias + np.cumsum(scorer.weights))[:, None] <= labels << head.shift
        elif isinstance(head, Labels):
            table[outputs], lows[outputs] = labels, scorer.targets
        else:
            table[outputs] = scorer.targets[:, None] == labels
    count = model.score_count if isinstance(head, ArgMax) else 1 << model.output_width
    return Lessons(table.repeat(trees.vote, 0), lows.repeat(trees.vote), count)


def readout(model: Model) -> Model:
    """Return the part of the model after the trees' roots, as a model that takes one bit from each tree."""
    trees = trees_of(model)
    roots = np.arange(len(trees.leaves))
    layout = Layout(tuple(Number(f"tree{root}", 1, 0, 1) for root in roots))
    encoder = Encoder(np.full_like(roots, Test.BIT), roots, np.zeros_like(roots))
    wires = 2 * (1 + roots[:, None]).repeat(2, 1)
    majority = Trees(wires, np.zeros((len(roots), 1, 2), np.uint8), vote=trees.vote)
    moved = _read_signals(model) - model.firsts[0] + 1 + len(roots)
    place = {"signals": moved} if isinstance(model.scorer, Votes) else {"pins": moved[None]}
    return replace(
        model, layout=layout, encoder=encoder, layers=(majority,), scorer=replace(model.scorer, **place)
    )


def _read_signals(model: Model) -> np.ndarray:
    return model.scorer.signals if isinstance(model.scorer, Votes) else model.scorer.pins.ravel()
