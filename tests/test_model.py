import pickle

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_models import SHAPES, TASKS, random_model, random_trees

import alnhdl
from alnhdl.model import replace
from alnhdl.model.collapse import Gate, collapse

seeds = st.integers(0, 2**32)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("shape", SHAPES)
@given(seed=seeds, rows=st.integers(0, 70), pins=st.integers(1, 6))
def test_the_evaluator_equals_the_oracle(shape, task, seed, rows, pins):
    model = random_model(seed, shape, task, pins=pins)
    codes = model.layout.random_codes(rows, np.random.default_rng(seed))
    assert model.output_words(codes) == oracle.output_words(model, codes)


def test_blocks_of_rows_join_up():
    model = random_model(1, nodes=8)
    codes = model.layout.random_codes(4200, np.random.default_rng(0))
    assert model.output_words(codes) == oracle.output_words(model, codes)


def gate_output(term, signals):
    if not isinstance(term, Gate):
        return signals[term // 2] ^ term % 2
    assert len(term.inputs) > 1
    assert all(inner.is_or != term.is_or for inner in term.inputs if isinstance(inner, Gate))
    return (any if term.is_or else all)(gate_output(inner, signals) for inner in term.inputs)


@given(seed=seeds, depth=st.integers(1, 6))
def test_a_collapsed_tree_equals_the_whole_one(seed, depth):
    trees = random_trees(np.random.default_rng(seed), 6, 4, depth)
    for tree, term in enumerate(collapse(trees)):
        for inputs in range(32):
            signals = [0] + [inputs >> bit & 1 for bit in range(5)]
            assert gate_output(term, signals) == oracle.tree_output(trees, tree, signals)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_model_survives_saving_and_pickling(shape, tmp_path):
    model = random_model(3, shape)
    codes = model.layout.random_codes(50, np.random.default_rng(0))
    model.save(tmp_path / "model.aln")
    for copy in (alnhdl.load(tmp_path / "model.aln"), pickle.loads(pickle.dumps(model))):
        assert copy.digest == model.digest
        assert copy.output_words(codes) == model.output_words(codes)


def test_a_model_is_frozen_and_checks_its_changes():
    model = random_model(0)
    with pytest.raises(ValueError, match="read-only"):
        model.layers[0].entries[0] = 0
    with pytest.raises(alnhdl.InputError, match="later signal"):
        replace(model, layers=(replace(model.layers[0], pins=model.layers[0].pins + 1000),))
