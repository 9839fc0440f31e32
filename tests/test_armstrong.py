"""Armstrong's own figures, measured on random trees in which each leaf has an input of its own."""

import numpy as np
import pytest

from alnhdl.model import Trees
from alnhdl.model.branching import FIRST_STEP

ROWS = 256


def random_tree(rng, layers, *, and_or_only=False):
    functions = rng.integers(0, 2, (1, (1 << layers) - 1, 2), np.uint8)
    return Trees(2 * np.arange(1 << layers)[None], functions[..., [0, 0]] if and_or_only else functions)


@pytest.mark.parametrize(
    ("layers", "trees", "speed_up", "tolerance"),
    [(10, 1500, 8.9, 0.05), pytest.param(20, 100, 157, 0.1, marks=pytest.mark.full)],
)
def test_lazy_evaluation_skips_the_share_that_he_gives(layers, trees, speed_up, tolerance):
    rng, nodes, leaves = np.random.default_rng(0), 0, 0
    for _ in range(trees):
        program, visited = random_tree(rng, layers, and_or_only=True).program, []
        step, inputs = program.starts[0], rng.integers(0, 2, 1 << layers, np.uint8)
        while step >= FIRST_STEP:
            visited.append(program.signals[step])
            step = program.jumps[step, inputs[visited[-1]]]
        leaves += len(visited)
        nodes += sum(len(np.unique(np.array(visited) >> up)) for up in range(1, layers + 1))
    by_nodes, by_leaves = trees * (2**layers - 1) / nodes, trees * 2**layers / leaves
    print(f"{layers} layers: {by_nodes:.1f} times fewer nodes, {by_leaves:.1f} times fewer leaves")
    assert by_nodes == pytest.approx(speed_up, rel=tolerance)
    assert by_leaves == pytest.approx((4 / 3) ** layers, rel=tolerance)


def root_changes(rng, trees, layers, draw_flips):
    """Return the share of rows in which the root changes, when the inputs in `draw_flips()` do."""
    changed = 0
    for _ in range(trees):
        inputs = rng.integers(0, 2**64, (1 << layers, ROWS // 64), np.uint64)
        flipped = inputs ^ np.packbits(draw_flips(), 1).view(np.uint64)
        planes = np.pad(np.hstack([inputs, flipped]), ((0, 1), (0, 0)))
        random_tree(rng, layers).fill(planes, 1 << layers)
        changed += int(np.bitwise_count(np.bitwise_xor(*np.split(planes[-1], 2))).sum())
    return changed / (ROWS * trees)


@pytest.mark.parametrize("layers", [1, 2, 3, 6])
@pytest.mark.parametrize("share", [0.5, 0.1])
def test_each_layer_damps_noise_from_p_to_p_minus_a_quarter_of_its_square(share, layers):
    rng, expected = np.random.default_rng(0), share
    for _ in range(layers):
        expected -= expected**2 / 4
    measured = root_changes(rng, 1000, layers, lambda: rng.random((1 << layers, ROWS)) < share)
    print(f"p = {share}, {layers} layers: {measured:.4f} against {expected:.4f}")
    assert measured == pytest.approx(expected, rel=0.06)


def test_one_leaf_of_ten_layers_changes_the_root_once_in_1024():
    rng, leaves = np.random.default_rng(0), np.arange(1024)[:, None]
    measured = root_changes(rng, 3000, 10, lambda: leaves == rng.integers(1024, size=ROWS))
    print(f"one leaf: 1/{1 / measured:.0f}")
    assert 1 / measured == pytest.approx(1024, rel=0.12)
