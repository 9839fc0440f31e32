"""Seeded random models of every shape, for property tests."""

import numpy as np

from alnhdl.model import (
    ArgMax,
    Category,
    Encoder,
    HashedRams,
    Labels,
    Layout,
    Level,
    Model,
    Nearest,
    Number,
    Ratio,
    SparseRams,
    Tables,
    Test,
    Trees,
    Votes,
)  # fmt: skip
from alnhdl.model.layout import code_range

SHAPES = ("tables", "trees", "sparse", "hashed", "nearest", "decoded")
TASKS = ("classify", "multilabel", "regress")
KINDS = {"trees": "aln", "decoded": "aln", "nearest": "vgram"}
PLAIN_TESTS = (Test.AT_LEAST, Test.EQUALS, Test.BIT)


def random_layout(rng, count=6):
    fields = []
    for index in range(count):
        width, style = int(rng.integers(1, 13)), rng.integers(5)
        if style == 0:
            fields.append(Category(f"c{index}", 2, ("red", "green", "blue"), 3, 3))
        elif style == 1:
            fields.append(Number(f"s{index}", width, -(1 << width - 1), (1 << width - 1) - 1, signed=True))
        else:
            fields.append(Number(f"u{index}", width, 0, (1 << width) - 1))
    fields.insert(int(rng.integers(count)), Number("ignored", 0, 0, 0))
    return Layout(tuple(fields))


def random_encoder(rng, layout, bits=24, tests=tuple(Test)):
    taken = [index for index, field in enumerate(layout.fields) if field.width]
    chosen, fields, operands, walks = rng.choice(tests, bits), rng.choice(taken, bits), [], []
    for test, index in zip(chosen, fields, strict=True):
        low, high = code_range(layout.fields[index])
        if test == Test.WALK:
            walks.append(tuple(np.unique(rng.integers(low, high + 1, 4)).tolist()))
        operands.append(
            {
                Test.BIT: rng.integers(layout.fields[index].width),
                Test.LESS: rng.choice(taken),
                Test.WALK: len(walks) - 1,
                Test.NOISE: rng.integers(32),
            }.get(test, rng.integers(low, high + 1))
        )
    return Encoder(chosen, fields, operands, tuple(walks))


def random_words(rng, shape, bits):
    return rng.integers(0, 1 << bits, shape, np.uint64)


def random_tables(rng, first, nodes, pins):
    sources = [rng.integers(0, first + node, pins) for node in range(nodes)]
    return Tables(sources, random_words(rng, nodes, 1 << pins))


def random_trees(rng, first, signals, depth, vote=1):
    leaves = rng.integers(0, 2 * first, (signals * vote, 1 << depth))
    return Trees(leaves, rng.integers(0, 8, (signals * vote, (1 << depth) - 1, 2)), 3, vote)


def random_rams(rng, shape, first, scores, threshold):
    pins = rng.integers(1, first, (scores, 5, 7))
    if shape == "hashed":
        counts = rng.integers(0, 8, (scores, 5, 32))
        return HashedRams(pins, counts, threshold, 7, rng.integers(0, 32, (2, 7)))
    tables = [np.unique(random_words(rng, rng.integers(90), 7)) for _ in range(scores * 5)]
    keys, starts = np.concatenate(tables), np.cumsum([0, *map(len, tables)])
    return SparseRams(pins, rng.integers(1, 8, len(keys)), threshold, 7, starts, keys)


def random_nearest(rng, sources, neurons, synapses, scores):
    words = [random_words(rng, (neurons, 9), min(64, synapses - at)) for at in range(0, synapses, 64)]
    pins = rng.choice(sources, (neurons, synapses))
    return Nearest(pins, np.stack(words, 2), rng.integers(0, 6, (9, scores)))


def random_model(seed, shape="tables", task="classify", *, nodes=24, pins=6, tests=tuple(Test), layout=None):
    rng = np.random.default_rng(seed)
    layout = layout or random_layout(rng)
    encoder = random_encoder(rng, layout, tests=tests)
    first, layers = 1 + len(encoder), ()
    divides = task == "regress" and shape in ("sparse", "hashed")
    scores = 1 + divides if task == "regress" else int(rng.integers(2, 6))
    if shape in ("tables", "trees"):
        make, size = (random_tables, pins) if shape == "tables" else (random_trees, 3)
        layers = (make(rng, first, nodes, size),)
        targets, weights = rng.integers(0, scores, nodes), rng.choice([1, 1, 1, 2, 3], nodes)
        scorer = Votes(first + np.arange(nodes), targets, weights, rng.integers(-2, 3, scores))
    elif shape == "decoded":
        layers = (random_trees(rng, first, 8, 3, vote=3),)
        scorer = random_nearest(rng, first + np.arange(8), 1, 8, scores)
    elif shape == "nearest":
        scorer = random_nearest(rng, np.arange(1, first), 3, int(rng.choice([10, 70])), scores)
    else:
        scorer = random_rams(rng, shape, first, scores, None if divides else 3)
    if task == "regress":
        head = Ratio(3, -1.0, 0.5, 2) if divides else Level(4, -1.0, 0.5, int(rng.integers(2)))
    else:
        head = ArgMax() if task == "classify" else Labels(scorer.bounds.sum(1) // 2)
    classes = () if task == "regress" else tuple(f"class {index}" for index in range(scores))
    return Model(KINDS.get(shape, "wisard"), task, layout, encoder, layers, scorer, head, classes)
