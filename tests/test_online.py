from functools import reduce
from operator import xor

import numpy as np
import oracle
import pytest
from hypothesis import given
from hypothesis import strategies as st
from random_models import PLAIN_TESTS, TASKS, random_model

from alnhdl import InputError
from alnhdl.learn.online import blank, learn_stream
from alnhdl.model import replace

seeds = st.integers(0, 2**32)


def stream(model, seed, rows):
    rng = np.random.default_rng(seed)
    labels = rng.integers(0, 1 << model.output_width, rows).tolist()  # some name no class
    return model.layout.random_codes(rows, rng), labels, rng.random(rows) < 0.7


def counted(model, row, label):
    rams, signals = model.scorer, oracle.all_signals(model, row)
    counts = rams.counts.copy()
    for node, pins in enumerate(rams.pins[label] if label < len(counts) else []):
        for slot in {reduce(xor, words * [signals[pin] for pin in pins]) for words in rams.hashes}:
            counts[label, node, slot] = min(counts[label, node, slot] + 1, rams.ceiling)
    return replace(model, scorer=replace(rams, counts=counts))


def appended(model, row, label, capacity):
    memory, signals = model.scorer, oracle.all_signals(model, row)
    if len(memory.values) >= capacity:
        return model
    parts, scores = range(0, memory.pins.shape[1], 64), range(model.score_count)
    seen = [[[oracle.number(signals[p] for p in pins[at : at + 64]) for at in parts]] for pins in memory.pins]
    values = {
        "classify": [int(label == score) for score in scores],
        "multilabel": [label >> score & 1 for score in scores],
        "regress": [label],
    }[model.task]
    patterns = np.concatenate([memory.patterns, np.array(seen, np.uint64)], axis=1)
    return replace(model, scorer=replace(memory, patterns=patterns, values=[*memory.values, values]))


def assert_same_as_one_by_one(model, codes, labels, learn, teach, capacity=()):
    words, learned = learn_stream(model, codes, labels, learn, capacity)
    for index, row in enumerate(codes.tolist()):
        assert [words[index]] == model.output_words(codes[[index]])
        model = teach(model, row, labels[index], *capacity) if learn[index] else model
    assert learned.digest == model.digest


@given(seed=seeds, start_blank=st.booleans())
def test_a_wisard_answers_then_counts(seed, start_blank):
    model = random_model(seed, "hashed", tests=PLAIN_TESTS)
    model = blank(model) if start_blank else model
    assert_same_as_one_by_one(model, *stream(model, seed, 40), counted)


@pytest.mark.parametrize("task", TASKS)
@given(seed=seeds, start_blank=st.booleans())
def test_a_vgram_answers_then_appends_until_it_is_full(task, seed, start_blank):
    model = random_model(seed, "nearest", task, tests=PLAIN_TESTS)
    model = blank(model) if start_blank else model
    assert_same_as_one_by_one(model, *stream(model, seed, 30), appended, (16,))


@pytest.mark.parametrize("shape", ["hashed", "nearest"])
def test_a_long_stream_equals_its_pieces(shape):
    model = blank(random_model(5, shape, tests=PLAIN_TESTS))
    codes, labels, learn = stream(model, 0, 1200)
    first, halfway = learn_stream(model, codes[:333], labels[:333], learn[:333])
    rest, learned = learn_stream(halfway, codes[333:], labels[333:], learn[333:])
    words, at_once = learn_stream(model, codes, labels, learn)
    assert (first + rest, learned.digest) == (words, at_once.digest)


@pytest.mark.parametrize(("shape", "task"), [("tables", "classify"), ("hashed", "regress")])
def test_other_models_do_not_learn(shape, task):
    with pytest.raises(InputError, match="sample by sample"):
        blank(random_model(0, shape, task))
