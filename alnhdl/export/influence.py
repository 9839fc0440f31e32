"""What each score looks at: a first-order account of how the inputs move it, read from the model's tables."""

import numpy as np

from alnhdl.model import Category, HashedRams, Model, Nearest, Ratio, SparseRams, Tables, Test, Trees, Votes

_SAMPLE_ROWS = 4096


def field_influence(
    model: Model, scores: list[int], codes: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """Return how much each field matters to these scores, and how a higher value moves them: [score, field].

    Bloom filters do not remember addresses, so for those it takes rows of `codes`.
    """
    effect = _scorer_effect(model, scores, codes)  # [signal, score]
    weight = np.abs(effect)
    for layer, first in reversed(list(zip(model.layers, model.firsts, strict=False))):
        outputs, sources, slopes, sways = (
            _table_links(layer) if isinstance(layer, Tables) else _tree_links(layer)
        )
        chained = sources >= first  # nodes that feed their own layer go first, the last of them foremost
        for link in np.flatnonzero(chained)[::-1]:
            effect[sources[link]] += slopes[link] * effect[first + outputs[link]]
            weight[sources[link]] += sways[link] * weight[first + outputs[link]]
        for totals, factors in ((effect, slopes), (weight, sways)):
            np.add.at(totals, sources[~chained], factors[~chained, None] * totals[first + outputs[~chained]])
    return _by_field(model, weight[1 : model.firsts[0]], effect[1 : model.firsts[0]])


def _by_field(model: Model, weight: np.ndarray, effect: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    tests, fields, operands = model.encoder.tests, model.encoder.fields, model.encoder.operands
    matters, moves = np.zeros((2, len(model.layout.fields), weight.shape[1]))
    compares, reads = tests == Test.LESS, tests != Test.NOISE
    ordered = np.array([not isinstance(field, Category) for field in model.layout.fields])[fields]
    top_bit = (tests == Test.BIT) & (operands == np.diff(model.layout.offsets)[fields] - 1)
    sign_bit = top_bit & (model.layout.ranges[fields, 0] < 0)
    direction = ordered * (1.0 * (tests == Test.AT_LEAST) + top_bit - 2 * sign_bit - compares)
    np.add.at(matters, fields[reads], weight[reads])
    np.add.at(matters, operands[compares], weight[compares])
    np.add.at(moves, fields, direction[:, None] * effect)
    np.add.at(moves, operands[compares], effect[compares])
    return matters.T, moves.T


def _table_links(layer: Tables) -> tuple[np.ndarray, ...]:
    """Give each pin its node and signal, and the mean and the mean size of the change that it makes."""
    nodes, pins = layer.pins.shape
    addresses = np.arange(1 << pins)
    tables = (layer.entries[:, None] >> addresses.astype(np.uint64) & 1).astype(np.int8)
    spare = (layer.pins == 0) @ (1 << np.arange(pins))
    tables = np.take_along_axis(tables, addresses & ~spare[:, None], 1)
    changes = np.stack(
        [tables[:, addresses | 1 << pin] - tables[:, addresses & ~(1 << pin)] for pin in range(pins)], 1
    )
    return (
        np.arange(nodes).repeat(pins),
        layer.pins.ravel(),
        changes.mean(2).ravel(),
        np.abs(changes).mean(2).ravel(),
    )


def _tree_links(layer: Trees) -> tuple[np.ndarray, ...]:
    """The same for each leaf, were all leaves fair coins."""
    trees, leaves = layer.leaves.shape
    odds = np.full((trees, 2 * leaves - 1), 0.5)  # of each place of the heap being 1
    odds[:, leaves - 1 :] = np.where(layer.leaves < 2, layer.leaves, 0.5)
    slopes = np.ones_like(odds)
    levels = [np.arange((1 << depth) - 1, (2 << depth) - 1) for depth in range(layer.depth)]
    for nodes in reversed(levels):
        left, right = odds[:, 2 * nodes + 1], odds[:, 2 * nodes + 2]
        left_alone, right_alone = layer.functions[:, nodes].transpose(2, 0, 1)
        slopes[:, 2 * nodes + 1] = (1 - right) * left_alone + right * (1 - right_alone)
        slopes[:, 2 * nodes + 2] = (1 - left) * right_alone + left * (1 - left_alone)
        odds[:, nodes] = left * right + left * (1 - right) * left_alone + (1 - left) * right * right_alone
    for nodes in levels:
        for side in (1, 2):
            slopes[:, 2 * nodes + side] *= slopes[:, nodes]
    sways, literals = slopes[:, leaves - 1 :].ravel(), layer.leaves.ravel()
    return (
        np.arange(trees).repeat(leaves) // layer.vote,
        literals >> 1,
        sways * (1 - 2 * (literals & 1)),
        sways,
    )


def _scorer_effect(model: Model, scores: list[int], codes: np.ndarray | None) -> np.ndarray:
    scorer, effect = model.scorer, np.zeros((model.signals, len(scores)))
    if isinstance(scorer, Votes):
        for place, score in enumerate(scores):
            own = scorer.targets == score
            effect[:, place] = np.bincount(scorer.signals[own], scorer.weights[own], model.signals)
    elif isinstance(scorer, Nearest):
        shares = scorer.values[:, scores] / np.maximum(scorer.values[:, scores].sum(0), 1) - 1 / max(
            len(scorer.values), 1
        )
        for pins, patterns in zip(scorer.pins, scorer.patterns, strict=True):
            bits = np.unpackbits(patterns.view(np.uint8), axis=1, count=len(pins), bitorder="little")
            np.add.at(effect, pins, bits.T @ shares)
    elif isinstance(scorer, SparseRams):
        images = np.stack(
            [_mental_image(scorer, score, model.signals) for score in range(model.score_count)], 1
        )
        # A ratio moves with its sums as against its counts; a class, as against the other classes.
        effect = (
            images - (images[:, 1:] if isinstance(model.head, Ratio) else images.mean(1, keepdims=True))
        )[:, scores]
    elif isinstance(scorer, HashedRams) and codes is not None:
        sample = codes[:: len(codes) // _SAMPLE_ROWS + 1]
        bits = np.unpackbits(
            model.planes(sample).view(np.uint8), axis=1, count=len(sample), bitorder="little"
        )
        totals = (
            model.outputs(sample)[:, None] if isinstance(model.head, Ratio) else model.scores(sample)
        ).astype(np.float32)
        totals = totals - totals.mean(1, keepdims=True) if totals.shape[1] > 1 else totals
        effect = (bits @ (totals - totals.mean(0))[:, scores]).astype(float)
    return effect


def _mental_image(rams: SparseRams, score: int, signals: int) -> np.ndarray:
    """Return how often each signal was 1 in what a discriminator stored."""
    ones, reads = np.zeros((2, signals))
    for node, pins in enumerate(rams.pins[score], score * rams.pins.shape[1]):
        own = slice(rams.starts[node], rams.starts[node + 1])
        bits = np.unpackbits(
            rams.keys[own].view(np.uint8).reshape(-1, 8), axis=1, count=len(pins), bitorder="little"
        )
        np.add.at(ones, pins, rams.counts[own].astype(float) @ bits)
        np.add.at(reads, pins, rams.counts[own].sum(dtype=float))
    return ones / np.maximum(reads, 1)
