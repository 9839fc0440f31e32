import numpy as np
import oracle
import pytest
from adaptive_tasks import blank_multiplexer_model, multiplexer, shuffled, with_trees
from hypothesis import given
from hypothesis import strategies as st
from random_models import PLAIN_TESTS, random_model, random_trees
from sklearn.datasets import load_wine

from alnhdl.data import infer_layout
from alnhdl.errors import InputError
from alnhdl.learn import adaptive_rule
from alnhdl.learn.adaptive import adapt, blank, train
from alnhdl.learn.adaptive_codes import random_walk, walk_encoder
from alnhdl.learn.adaptive_growth import grow
from alnhdl.learn.problem import Budget, Job, Problem
from alnhdl.model import Test, Trees

seeds = st.integers(0, 2**32)


def adapt_one_tree(trees, tree, rows, desired, learn):
    """The rule as docs/aln.md words it, a node at a time."""
    counters, leaves = trees.counters[tree].tolist(), trees.leaves[tree].tolist()
    nodes, half, history, alert = len(counters), 1 << trees.counter_bits - 1, [], 0

    def output(node, left, right):
        b1, b2 = (counter >= half for counter in counters[node])
        return int((b1 + 1) * left + (b2 + 1) * right >= 2)

    def teach(node, values, wanted):
        if node < nodes:
            left, right = values[2 * node + 1], values[2 * node + 2]
            if right != wanted or output(node, 0, right) != output(node, 1, right):
                teach(2 * node + 1, values, wanted)
            if left != wanted or output(node, left, 0) != output(node, left, 1):
                teach(2 * node + 2, values, wanted)
            if left != right:
                counters[node][right] = min(max(counters[node][right] + 2 * wanted - 1, 0), 2 * half - 1)

    for sample in range(len(rows) + trees.delay):
        if sample < len(rows):
            values = [0] * nodes + [rows[sample][leaf // 2] ^ leaf % 2 for leaf in leaves]
            for node in reversed(range(nodes)):
                values[node] = output(node, values[2 * node + 1], values[2 * node + 2])
            history.append(values)
        if (due := sample - trees.delay) >= 0 and learn[due]:
            wrong = history[due][0] != desired[due]
            if wrong or alert:
                alert = 7 if wrong else alert - 1
                teach(0, history[due], desired[due])
    return [values[0] for values in history], counters


@given(seed=seeds, depth=st.integers(1, 6), delay=st.integers(0, 3), split=st.integers(0, 90))
def test_the_rule_equals_its_definition(seed, depth, delay, split):
    rng = np.random.default_rng(seed)
    start = random_trees(rng, 6, 3, depth)
    trees = Trees(start.leaves, start.counters, 3, delay=delay)
    bits, learn = rng.integers(0, 2, (90, 6), np.uint8), rng.random((90, 3)) < 0.8
    desired = np.stack([bits[:, 1], bits[:, 2] & bits[:, 3], bits[:, 4] ^ bits[:, 5]], 1)
    adaptation = adaptive_rule.Adaptation(trees)
    parts = (slice(split), slice(split, None))
    roots = np.concatenate([adaptation.present(bits[part], desired[part], learn[part]) for part in parts])
    for tree, counters in enumerate(adaptation.settle()):
        expected = adapt_one_tree(trees, tree, bits.tolist(), desired[:, tree].tolist(), learn[:, tree])
        assert (roots[:, tree].tolist(), counters.tolist()) == expected


@pytest.mark.parametrize("shape", ["trees", "decoded"])
def test_without_learning_a_stream_gets_the_frozen_answers(shape):
    model = with_trees(random_model(2, shape, tests=PLAIN_TESTS), delay=2)
    codes = model.layout.random_codes(70, np.random.default_rng(0))
    answers, after = adapt(model, codes, [0] * 70, False)
    assert answers == oracle.output_words(model, codes)
    assert after.digest == model.digest


@pytest.mark.parametrize("seed", range(10))
def test_1023_gates_learn_the_multiplexer(seed):
    problem = multiplexer()
    model = train(problem, Job(seed), gates=1023)
    assert model.layers[0].gates == 1023
    assert np.array_equal(model.outputs(problem.codes), problem.targets)
    streamed = adapt(blank(model), *shuffled(problem, 100_000, seed), True)[1]
    assert np.mean(blank(model).outputs(problem.codes) == problem.targets) < 0.7
    assert np.mean(streamed.outputs(problem.codes) == problem.targets) >= 0.99


def problem_of(task):
    if task == "classify":
        rows, targets = load_wine(return_X_y=True)
        names = ("a", "b", "c")
    else:
        rows = np.random.default_rng(0).random((600, 3))
        labels = np.stack([rows[:, 0] > rows[:, 1], rows[:, 2] > 0.7], 1).astype(np.uint8)
        targets, names = (labels, ("a", "b")) if task == "multilabel" else (rows[:, 0] * rows[:, 1] - 5, ())
    layout = infer_layout(rows)
    return Problem(layout, layout.codes(rows), task, targets, names)


@pytest.mark.parametrize(
    ("task", "settings"),
    [
        ("classify", {}),
        ("classify", {"decoder": "nearest", "vote": 3}),
        ("multilabel", {}),
        ("regress", {}),
        ("regress", {"encoder": "walk", "decoder": "nearest", "grow": True, "bits": 15}),
    ],
)
def test_each_task_is_learned_within_its_gates(task, settings):
    model = train(problem_of(task), Job(), gates=8000, epochs=10, **settings)
    assert 4000 < model.layers[0].gates <= 8000
    assert model.training["held_back"] > 0.85
    assert (Test.WALK in model.encoder.tests) == ("encoder" in settings)


def test_the_model_is_the_same_on_any_number_of_cores(monkeypatch):
    digests = set()
    for cores in (1, 5):
        monkeypatch.setattr(adaptive_rule, "thread_count", lambda cores=cores: cores)
        digests.add(train(problem_of("classify"), Job(), gates=700, epochs=2).digest)
    assert len(digests) == 1


def test_a_budget_is_kept_and_an_impossible_one_refused():
    def gates(model):
        return model.layers[0].gates

    model = train(problem_of("classify"), Job(budget=Budget(500, gates)), epochs=1)
    assert 400 < gates(model) <= 500
    with pytest.raises(InputError, match="the smallest such model takes 3"):
        train(problem_of("classify"), Job(budget=Budget(2, gates)), epochs=1)


def test_weights_decide_between_rows_that_conflict():
    base = multiplexer(1)
    for heavy in (0, 1):
        targets = np.repeat([0, 1], 8)
        weights = np.where(targets == heavy, 9.0, 1.0)
        problem = Problem(
            base.layout, np.tile(base.codes, (2, 1)), "classify", targets, base.classes, weights=weights
        )
        assert np.mean(train(problem, Job(), gates=63, epochs=5).outputs(base.codes) == heavy) > 0.8


@pytest.mark.parametrize("settings", [{"vote": 2}, {"leaves": 12}, {"gates": 2}, {"gates": 10**12}])
def test_bad_settings_are_refused(settings):
    with pytest.raises(InputError, match=r"vote|leaves|gates"):
        train(problem_of("classify"), Job(), **settings)


def test_a_model_without_counters_cannot_adapt():
    model = blank_multiplexer_model(0, gates=7)
    with pytest.raises(InputError, match="--trainer adaptive"):
        blank(with_trees(model, counters=model.layers[0].functions, counter_bits=1))


@given(seed=seeds, shape=st.sampled_from([(8, 3, 1), (12, 32, 8), (144, 64, 2), (2, 1, 1)]))
def test_a_random_walk_takes_even_steps_and_never_returns(seed, shape):
    levels, bits, step = shape
    walk = random_walk(np.random.default_rng(seed), levels, bits, step)
    assert np.all((walk[1:] != walk[:-1]).sum(1) == step)
    assert len(np.unique(walk, axis=0)) == levels
    encoder = walk_encoder([(0, np.arange(1, levels) * 10, walk)])
    encoded = [
        [oracle.encoder_bit(encoder, bit, [10 * level], 0) for bit in range(len(encoder))]
        for level in range(levels)
    ]
    assert np.array_equal(encoded, (walk ^ walk[0])[:, np.ptp(walk, 0) > 0])


@pytest.mark.parametrize("shape", [(9, 3, 1), (5, 3, 2), (3, 8, 8), (2, 4, 5)])
def test_a_walk_that_must_repeat_a_code_is_refused(shape):
    with pytest.raises(InputError, match="step"):
        random_walk(np.random.default_rng(0), *shape)


@given(seed=seeds)
def test_growth_mends_rows_and_harms_none(seed):
    rng = np.random.default_rng(seed)
    trees, planes = random_trees(rng, 13, 4, 7), rng.integers(0, 2**64, (17, 1), np.uint64)
    desired = rng.integers(0, 2**64, (4, 1), np.uint64)
    wrong = []
    for version in (trees, grow(trees, np.arange(4), planes[:13], desired, ~np.zeros(1, np.uint64))):
        version.fill(planes, 13)
        wrong.append(planes[13:] ^ desired)
    assert not np.any(wrong[1] & ~wrong[0])
    assert np.bitwise_count(wrong[1]).sum() < np.bitwise_count(wrong[0]).sum()
