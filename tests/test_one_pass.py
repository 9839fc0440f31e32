from collections import Counter
from functools import reduce
from operator import xor

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.datasets import load_diabetes, load_digits, make_blobs
from sklearn.model_selection import train_test_split

from alnhdl import InputError, WisardClassifier, WisardClustering, WisardRegressor
from alnhdl.learn.online import blank, learn_stream
from alnhdl.learn.thermometer import random_pins
from alnhdl.model import replace
from alnhdl.model.metrics import quality

DIGITS = load_digits()
TRAIN, TEST, LABELS, TRUTH = train_test_split(DIGITS.images, DIGITS.target, random_state=0)
seeds = st.integers(0, 2**32 - 1)


def one_pass(seed=0, **settings):
    return WisardClassifier(trainer="one-pass", random_state=seed, **settings)


def small_task(seed):
    rng = np.random.default_rng(seed)
    return rng.integers(0, 4, (40, 30))[rng.integers(0, 40, 70)], np.arange(70) % 3


def naive_counts(model, rows, labels):
    """Count each (class, node, address), a row and a pin at a time."""
    counts = Counter()
    for row, label in zip(model.layout.codes(rows).tolist(), labels, strict=True):
        signals = oracle.all_signals(model, row)
        for node, pins in enumerate(model.scorer.pins[label]):
            counts[label, node, oracle.number(signals[pin] for pin in pins)] += 1
    return counts


@given(seed=seeds, tuple_size=st.sampled_from([1, 5, 31, 33, 64]))
def test_exact_tables_count_each_row_once_in_its_class(seed, tuple_size):
    rows, labels = small_task(seed)
    model = one_pass(seed, tuple_size=tuple_size, nodes=12, exact=True).fit(rows, labels).model_
    rams = model.scorer
    nodes = np.repeat(np.arange(12), np.diff(rams.starts))
    stored = zip(nodes.tolist(), rams.keys.tolist(), rams.counts.tolist(), strict=True)
    assert {(*divmod(node, 4), key): count for node, key, count in stored} == naive_counts(
        model, rows, labels
    )


@given(seed=seeds, tuple_size=st.sampled_from([4, 20, 64]), hashes=st.integers(1, 3))
def test_a_filter_holds_the_highest_count_that_hashes_to_each_slot(seed, tuple_size, hashes):
    rows, labels = small_task(seed)
    model = (
        one_pass(seed, tuple_size=tuple_size, nodes=12, entries=16, hashes=hashes).fit(rows, labels).model_
    )
    expected = np.zeros((3, 4, 16), int)
    for (label, node, address), count in naive_counts(model, rows, labels).items():
        for words in model.scorer.hashes.tolist():
            slot = reduce(xor, (word for pin, word in enumerate(words) if address >> pin & 1), 0)
            expected[label, node, slot] = max(expected[label, node, slot], count)
    assert np.array_equal(model.scorer.counts, expected.clip(max=model.scorer.ceiling))


@given(seed=seeds, signals=st.integers(1, 40), size=st.integers(1, 12))
def test_wiring_reads_no_bit_twice_in_a_node_while_others_are_free(seed, signals, size):
    pins = random_pins(np.random.default_rng(seed), signals, 9, size)
    assert pins.shape == (9, size) and pins.min() >= 1 and pins.max() <= signals
    assert all(len(set(node)) == min(size, signals) for node in pins.tolist())


def test_discriminators_have_their_own_wiring_unless_it_is_shared():
    own, shared = (one_pass(tuple_size=8, shared_wiring=flag).fit(TRAIN, LABELS) for flag in (False, True))
    assert len(np.unique(own.model_.scorer.pins, axis=0)) == 10
    assert len(np.unique(shared.model_.scorer.pins, axis=0)) == 1


def test_partial_fit_gives_the_same_model_however_the_rows_are_split():
    def learned(batches):
        estimator = one_pass(tuple_size=20, bleach=2).partial_fit(TRAIN[:200], LABELS[:200], range(10))
        for batch in batches:
            estimator.partial_fit(TRAIN[batch], LABELS[batch])
        return estimator

    rest = np.arange(200, len(TRAIN))
    by_class = learned([rest[LABELS[rest] == digit] for digit in range(10)])
    assert by_class.model_.digest == learned([rest]).model_.digest != learned([]).model_.digest
    assert by_class.model_.training["rows"] == len(TRAIN)
    assert by_class.score(TEST, TRUTH) > 0.93


def test_partial_fit_says_what_it_needs():
    assert not hasattr(WisardClassifier(), "partial_fit")
    with pytest.raises(InputError, match="classes must be passed"):
        one_pass().partial_fit(TRAIN, LABELS)
    with pytest.raises(InputError, match="10 rows or more"):
        one_pass().partial_fit(TRAIN[:2], LABELS[:2], range(10))
    with pytest.raises(InputError, match="not among the classes"):
        one_pass(tuple_size=8).fit(TRAIN, LABELS).partial_fit(TRAIN[:1], [11])


def test_bleaching_rescues_saturated_rams():
    plain, bleached = (one_pass(tuple_size=3, bleach=bleach).fit(TRAIN, LABELS) for bleach in (1, None))
    assert bleached.model_.scorer.threshold > 1
    assert bleached.score(TEST, TRUTH) > plain.score(TEST, TRUTH) + 0.02
    assert abs(bleached.model_.training["held_back"] - bleached.score(TEST, TRUTH)) < 0.04


def test_bleaching_by_the_sample_raises_the_threshold_until_one_class_leads():
    estimator = one_pass(tuple_size=2, nodes=80, bleach=1, exact=True).fit(TRAIN, LABELS)
    model, codes = estimator.model_, estimator.model_.layout.codes(TEST)
    leading = np.ones((len(TEST), 10), bool)
    for threshold in range(1, 200):
        scores = np.where(
            leading, replace(model, scorer=replace(model.scorer, threshold=threshold)).scores(codes), -1
        )
        leading = scores == scores.max(1, keepdims=True)
    answers = estimator.predict_bleaching(TEST)
    assert np.array_equal(answers, leading.argmax(1))
    assert np.mean(answers == TRUTH) > estimator.score(TEST, TRUTH) + 0.1


def test_mental_images_look_like_their_classes():
    images = one_pass(tuple_size=16).fit(TRAIN, LABELS).mental_images()
    means = np.array([TRAIN[digit == LABELS].mean(0) for digit in range(10)])
    assert images.shape == (10, 8, 8)
    assert np.all(np.corrcoef(images.reshape(10, -1), means.reshape(10, -1)).diagonal(10) > 0.97)


@pytest.mark.parametrize("memory_kib", [0.5, 4, 30])
def test_the_filters_keep_to_a_memory_ceiling(memory_kib):
    model = one_pass(tuple_size=20, memory_kib=memory_kib).fit(TRAIN, LABELS).model_
    assert memory_kib / 2 < model.scorer.counts.size / 8192 == model.training["memory_kib"] <= memory_kib


def test_nodes_of_lut_size_answer_the_same_as_logic_and_as_memory():
    settings = {"tuple_size": 6, "nodes": 100}
    logic, memory = (one_pass(luts=luts, **settings).fit(TRAIN, LABELS).model_ for luts in (10_000, None))
    codes = logic.layout.codes(TEST)
    assert logic.layers and not memory.layers
    assert np.array_equal(logic.scores(codes), memory.scores(codes))


def test_the_default_model_learns_the_digits_again_from_blank():
    model = one_pass().fit(TRAIN, LABELS).model_
    _, learned = learn_stream(blank(model), model.layout.codes(TRAIN), LABELS.tolist(), True)
    assert np.mean(learned.predict(TEST) == TRUTH) > 0.92


def test_regression_wisard():
    train, test, targets, truth = train_test_split(*load_diabetes(return_X_y=True), random_state=1)
    regressor = WisardRegressor(trainer="one-pass", random_state=0).fit(train, targets)
    assert regressor.score(test, truth) > 0.3
    with pytest.raises(InputError, match="no parallel core"):
        regressor.set_params(luts=500).fit(train, targets)


def test_clusters_of_the_digits_are_purer_than_those_of_k_means():
    for asked in (None, 30):
        found = WisardClustering(n_clusters=asked, random_state=0).fit_predict(DIGITS.data)
        count = found.max() + 1
        rival = KMeans(count, random_state=0).fit_predict(DIGITS.data)
        assert 0.8 * (asked or 10) <= count <= 30
        assert quality("cluster", DIGITS.target, found) > max(0.75, quality("cluster", DIGITS.target, rival))


@pytest.mark.parametrize(("blobs", "features"), [(2, 2), (3, 2), (6, 5)])
def test_clusters_that_stand_apart_are_counted(blobs, features):
    rows, truth = make_blobs(500, features, centers=blobs, cluster_std=0.6, random_state=1)
    found = WisardClustering(random_state=0).fit_predict(rows)
    assert found.max() + 1 == blobs
    assert quality("cluster", truth, found) > 0.98
