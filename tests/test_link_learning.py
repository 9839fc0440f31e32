"""Teaching a board over the link."""

from functools import cache

import numpy as np
import pytest
from adaptive_tasks import multiplexer, with_trees
from random_models import PLAIN_TESTS, random_model
from virtual_boards import BadCable, Unplugged, port_of

from alnhdl.errors import CheckFailed, InputError
from alnhdl.host import LinkError, SerialBoard
from alnhdl.host.labels import label_words, word_answers
from alnhdl.learn import online
from alnhdl.learn.adaptive import train
from alnhdl.learn.problem import Job
from alnhdl.model import replace

KINDS = ("wisard", "vgram", "aln")


@cache
def board_for(kind):
    if kind == "aln":
        model = with_trees(random_model(2, "trees", nodes=6, tests=PLAIN_TESTS), delay=2)
    else:
        model = random_model(0, "hashed") if kind == "wisard" else random_model(1, "nearest", "multilabel")
    return model, port_of(model, "adaptive", replay_rows=24)


def connect(kind, cable=lambda port: port):
    model, port = board_for(kind)
    SerialBoard(port).load(model)
    return SerialBoard(cable(port), model), port


def lesson(model, count, seed=0):
    rng = np.random.default_rng(seed)
    return model.layout.random_codes(count, rng), rng.integers(model.score_count, size=count).tolist()


@pytest.mark.parametrize("kind", KINDS)
def test_no_row_is_learned_twice_on_a_bad_line(kind):
    board, port = connect(kind, lambda port: BadCable(port, spacing=200))
    model, (codes, labels) = board.model, lesson(board.model, 80)
    learn = np.arange(80) % 5 > 0
    expected, learned = online.learn_stream(model, codes, labels, learn, board.identity.capacity)
    assert board.learn_words(codes, labels, learn) == expected and board.resent > 10
    with pytest.raises(CheckFailed, match="changed by learning"):
        SerialBoard(port, model)
    assert SerialBoard(port, model, resume=True).model.digest == learned.digest != model.digest
    assert SerialBoard(port, learned).output_words(codes) == learned.output_words(codes)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rows", "epochs"), [(1, 1), (7, 3), (24, 2)])
def test_replay_equals_the_same_stream_in_software(kind, rows, epochs):
    board, _ = connect(kind)
    model, (codes, labels) = board.model, lesson(board.model, rows)
    stream = np.tile(codes, (epochs, 1)), labels * epochs
    answers, learned = online.learn_stream(model, *stream, True, board.identity.capacity)
    report = board.replay_words(codes, labels, epochs)
    assert report.patterns == rows * epochs <= report.cycles
    assert report.errors == np.sum(np.array(answers) != stream[1])
    assert board.read_model().digest == learned.digest


def test_replay_teaches_a_tree_a_pattern_every_clock():
    problem = multiplexer(2)

    model = train(problem, Job(0), gates=127, epochs=0)
    board = SerialBoard(port_of(model, "adaptive", blank=True), model, resume=True)
    order = np.random.default_rng(0).permutation(64)
    first, last = (
        board.replay_words(problem.codes[order], problem.targets[order].tolist(), n) for n in (300, 1)
    )
    assert 0 <= first.cycles - 64 * 300 < 12
    assert first.errors > 20 and last.errors <= 4


def test_a_new_host_ends_a_long_replay():
    board, port = connect("wisard")
    cable, model = BadCable(port, spacing=float("inf")), board.model

    def read(size):
        if (data := port.read(size)).count(0x7E) > 20:
            raise OSError("unplugged")
        return data

    cable.read = read
    with pytest.raises(LinkError, match="unplugged"):
        SerialBoard(cable, model).replay_words(*lesson(model, 24), 65535)
    SerialBoard(port).load(model)
    assert SerialBoard(port, model).read_model().digest == model.digest


def test_a_lesson_that_is_cut_short_has_learned_whole_rows():
    board, port = connect("wisard")
    model, (codes, labels) = board.model, lesson(board.model, 60)
    with pytest.raises(LinkError):
        SerialBoard(Unplugged(port, 700), model).learn_words(codes, labels)
    prefixes = [online.learn_stream(model, codes[:n], labels[:n], True)[1].digest for n in range(10, 40)]
    assert SerialBoard(port, model, resume=True).model.digest in prefixes


def test_clearing_and_the_bleaching_threshold():
    board, port = connect("wisard")
    model, (codes, labels) = board.model, lesson(board.model, 60)
    board.clear()
    assert not SerialBoard(port, model, resume=True).model.scorer.counts.any()
    board.learn_words(codes, labels)
    board.set_threshold(1)
    learned = online.learn_stream(online.blank(model), codes, labels, True)[1]
    bleached = replace(learned, scorer=replace(learned.scorer, threshold=1))
    assert board.output_words(codes) == bleached.output_words(codes) != learned.output_words(codes)
    with pytest.raises(InputError, match="from 1 to 7"):
        board.set_threshold(8)


def test_bad_lessons_are_refused_before_the_board_changes():
    board, port = connect("wisard")
    codes, labels = lesson(board.model, 30)
    with pytest.raises(InputError, match="--replay-rows 30"):
        board.replay_words(codes, labels)
    with pytest.raises(InputError, match="one label"):
        board.learn_words(codes, labels[1:])
    with pytest.raises(InputError, match="row 2: the model has no class 'cat'"):
        label_words(board.model, ["class 0", "cat"])
    SerialBoard(port, board.model)


@pytest.mark.parametrize("task", ["classify", "multilabel", "regress"])
def test_labels_and_answers_are_inverses(task):
    model = random_model(0, task=task)
    codes = lesson(model, 50)[0]
    answers = model.answers(model.outputs(codes))
    assert label_words(model, answers) == model.output_words(codes)
    assert np.array_equal(word_answers(model, model.output_words(codes)), answers)
