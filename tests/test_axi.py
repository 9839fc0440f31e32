"""The AXI4-Stream wrapper's Verilog, driven by cocotbext-axi."""

import json

import numpy as np
import pytest
from cocotb_tools.runner import get_runner
from random_models import PLAIN_TESTS, random_model

from alnhdl.gateware.axi import to_axi_verilog
from alnhdl.gateware.core import CoreOptions, score_width
from alnhdl.gateware.cores import build_core
from alnhdl.gateware.words import input_words
from alnhdl.learn.online import learn_stream


def play(core, packets, folder):
    (folder / "core.v").write_text(to_axi_verilog(core, "classifier"))
    (folder / "packets.json").write_text(json.dumps(packets))
    runner = get_runner("icarus")
    settings = {"hdl_toplevel": "classifier", "build_dir": folder}
    runner.build(sources=[folder / "core.v"], build_args=["-g2005"], timescale=("1ns", "1ps"), **settings)
    runner.test(test_module="axi_bench", extra_env={"COCOTB_LOG_LEVEL": "WARNING"}, **settings)
    return json.loads((folder / "results.json").read_text())


@pytest.mark.parametrize(("pipeline", "beat"), [(0, None), (5, None), (2, 2)])
def test_packets_keep_their_answers_and_boundaries(pipeline, beat, tmp_path):
    model = random_model(0, nodes=12)
    codes, cuts = model.layout.random_codes(60, np.random.default_rng(0)), [1, 2, 30]
    core = build_core(model, CoreOptions(pipeline=pipeline, input_beat=beat, scores=True))
    packets = [[sum(input_words(model.layout, beat, part), []), None] for part in np.split(codes, cuts)]  # noqa: RUF017
    second, best = np.sort(model.scores(codes), axis=1)[:, -2:].T
    users = (best - model.scorer.bounds.min() | best - second << score_width(model)) << 1
    expected = np.split(np.stack([model.outputs(codes), users]), cuts, axis=1)
    results = play(core, packets, tmp_path)
    assert [result["packets"] for result in results] == [[part.tolist() for part in expected]] * 4
    assert results[0]["cycles"] < 60 * core.cycles_per_sample + 12


def test_a_row_that_is_cut_short_is_marked_and_the_next_is_right(tmp_path):
    model = random_model(1, nodes=12, tests=PLAIN_TESTS)
    codes = model.layout.random_codes(3, np.random.default_rng(0))
    first, second, third = input_words(model.layout, 1, codes)
    answers = model.output_words(codes)
    for result in play(
        build_core(model, CoreOptions(input_beat=1)), [[first + second[:2], None], [third, None]], tmp_path
    ):
        (cut, marks), whole = result["packets"]
        assert (cut[0], marks, whole) == (answers[0], [0, 1], [answers[2:], [0]])


def test_labels_travel_in_tuser(tmp_path):
    model, rng = random_model(1, "trees", nodes=6, tests=PLAIN_TESTS), np.random.default_rng(0)
    codes, labels = model.layout.random_codes(80, rng), rng.integers(2, size=80).tolist()
    words = [word for (word,) in input_words(model.layout, None, codes)]
    users = [label | 1 << model.output_width for label in labels]
    first = play(build_core(model, CoreOptions("adaptive")), [[words, users]], tmp_path)[0]
    assert first["packets"][0][0] == learn_stream(model, codes, labels, True)[0] != model.output_words(codes)
