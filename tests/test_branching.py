import numpy as np
import oracle
from hypothesis import given
from hypothesis import strategies as st
from random_models import random_model, random_trees

from alnhdl.model import Trees
from alnhdl.model.branching import FIRST_STEP
from alnhdl.model.branching_walk import leaves_visited, walk

seeds = st.integers(0, 2**32)


def follow(program, tree, signals):
    """Return a tree's output, and the steps that led to it."""
    step, path = program.starts[tree], []
    while step >= FIRST_STEP:
        path.append(step)
        step = program.jumps[step, signals[program.signals[step]]]
    return step, path


@given(seed=seeds, depth=st.integers(1, 6))
def test_a_program_equals_its_trees(seed, depth):
    trees = random_trees(np.random.default_rng(seed), 6, 4, depth)
    for tree in range(4):
        for inputs in range(32):
            signals = [0] + [inputs >> bit & 1 for bit in range(5)]
            output, path = follow(trees.program, tree, signals)
            assert output == oracle.tree_output(trees, tree, signals)
            assert len(set(path)) == len(path)


@given(seed=seeds, rows=st.integers(1, 130), shape=st.sampled_from(["trees", "decoded"]))
def test_walking_equals_the_full_evaluation(seed, rows, shape):
    model = random_model(seed, shape)
    (trees,), first = model.layers, model.firsts[0]
    lazy = model.planes(model.layout.random_codes(rows, np.random.default_rng(seed)))
    full = lazy.copy()
    trees.fill(full, first)
    lazy[first:] = ~full[first:]
    walk(lazy, first, rows, trees.vote, *trees.program)
    assert not np.unpackbits((lazy ^ full).view(np.uint8), axis=1, count=rows, bitorder="little").any()


def test_cut_off_leaves_get_no_step_and_the_smaller_side_goes_first():
    # (a AND b) OR (c RIGHT d)
    program = Trees([[2, 4, 6, 8]], [[(1, 1), (0, 0), (0, 1)]]).program
    assert program.steps == 3
    assert program.signals[follow(program, 0, [0, 1, 1, 1, 0])[1]].tolist() == [4, 1, 2]
    assert program.signals[follow(program, 0, [0, 1, 1, 1, 1])[1]].tolist() == [4]


def test_leaves_visited_counts_the_steps():
    model = random_model(5, "trees", tests=(0, 1, 2))
    codes = model.layout.random_codes(300, np.random.default_rng(0))
    rows = [oracle.all_signals(model, row) for row in codes.tolist()]
    steps = sum(len(follow(model.layers[0].program, tree, row)[1]) for row in rows for tree in range(24))
    assert leaves_visited(model, codes) == (steps / 300, 24 * 8)
