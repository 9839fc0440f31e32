"""Models of the shape that backfitting gives for images: random tables on each pixel's top bit."""

import numpy as np

from alnhdl.model import ArgMax, Encoder, Labels, Layout, Model, Number, Tables, Test, Votes


def voting_model(votes, pins=(6,), *, classes=10, pixels=784, task="classify"):
    """Each class gets `votes` nodes, whose numbers of pins go round `pins`."""
    rng, nodes = np.random.default_rng(0), votes * classes
    layout = Layout(tuple(Number(f"p{pixel}", 8, 0, 255) for pixel in range(pixels)))
    encoder = Encoder([Test.AT_LEAST] * pixels, range(pixels), [128] * pixels)
    wiring = np.zeros((nodes, 6), int)
    for node, row in enumerate(wiring):
        count = pins[node % votes % len(pins)]
        row[:count] = 1 + rng.choice(pixels, count, replace=False)
    tables = Tables(wiring, rng.integers(0, 1 << 64, nodes, np.uint64))
    scorer = Votes(1 + pixels + np.arange(nodes), np.arange(nodes) // votes, [1] * nodes, [0] * classes)
    head = ArgMax() if task == "classify" else Labels([(votes + 1) // 2] * classes)
    return Model("wisard", task, layout, encoder, (tables,), scorer, head, tuple(map(str, range(classes))))
