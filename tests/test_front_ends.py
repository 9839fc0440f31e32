"""Cores that take a row in pieces: beats, sliding windows, and the core registry that assembles them."""

import logging

import numpy as np
import pytest
from amaranth.sim import Simulator
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import PLAIN_TESTS, random_model

from alnhdl.errors import InputError
from alnhdl.flow.synthesis import synthesize
from alnhdl.gateware import bit_collector
from alnhdl.gateware.bit_collector import BitCollector, bits_read
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.cores import archs_of, bare_core, build_core, with_front_end
from alnhdl.gateware.verilog import to_verilog
from alnhdl.gateware.words import input_words
from alnhdl.model import Encoder, Layout, Number, Test, replace
from alnhdl.netlist.family import family_named
from alnhdl.sim.runner import simulate, simulate_core


def rows(model, count=30):
    """Random rows, with some codes at and just below the encoder's operands."""
    rng, encoder = np.random.default_rng(0), model.encoder
    codes = model.layout.random_codes(count, rng)
    for row, bit in enumerate(rng.integers(len(encoder), size=count)):
        field = encoder.fields[bit]
        codes[row, field] = np.clip(encoder.operands[bit] - row % 2, *model.layout.ranges[field])
    return codes


def pixels(side):
    return Layout(tuple(Number(f"p{index}", 8, 0, 255) for index in range(side * side)), (side, side))


def test_words_hold_features_in_lanes():
    layout = Layout(
        (Number("a", 4, -8, 7, True), Number("id", 0, 0, 0), Number("b", 2, 0, 3), Number("c", 3, 0, 7))
    )
    codes = np.array([[-2, 0, 1, 5]])
    assert input_words(layout, None, codes) == [[0b101_01_1110]]
    assert input_words(layout, 2, codes) == [[0x1E, 0x05]]


@settings(max_examples=6)
@given(st.integers(0, 1000), st.integers(1, 6), st.sampled_from([0, 1, 3]), st.sampled_from([None, 1, 2]))
def test_encoding_on_arrival_equals_the_model(seed, beat, pipeline, comparators):
    model = random_model(seed, ["tables", "trees"][seed % 2], nodes=10, pins=4)
    core = BitCollector(
        bare_core(model, CoreOptions(pipeline=pipeline, input_beat=beat), "bits"), beat, comparators
    )
    result = simulate_core(core, rows(model))
    result.check()
    assert result.cycles_per_sample == core.cycles_per_sample and result.latency_cycles <= core.latency
    assert comparators or core.cycles_per_sample == -(-6 // beat)


def test_a_wrong_threshold_is_caught(monkeypatch):
    model, real = random_model(0, tests=[Test.AT_LEAST]), bit_collector.Question
    monkeypatch.setattr(bit_collector, "Question", lambda *values: real(*values[:3], values[3] + 1))
    assert simulate(model, rows(model, 200), CoreOptions(input_beat=1)).mismatches


def test_operands_out_of_range_and_columns_without_bits():
    model = random_model(
        0,
        layout=Layout((Number("s", 3, -4, 3, True), Number("id", 0, 0, 0), Number("w", 62, 0, 9))),
        tests=[0],
    )
    cases = [(test, 0, operand) for test in (0, 1) for operand in (-5, -4, -3, 3, 4)]
    cases += [(test, 1, operand) for test in (0, 1) for operand in (-1, 0, 1)]
    cases += [(Test.LESS, 0, 1), (Test.LESS, 1, 0), (Test.LESS, 0, 0), (Test.LESS, 0, 2), (Test.WALK, 1, 0)]
    cases += [(Test.AT_LEAST, 2, 1 << 61), (Test.BIT, 2, 61), (Test.BIT, 0, 2)]
    model = replace(model, encoder=Encoder(*zip(*cases, strict=True), walks=((-1, 0, 2),)))
    simulate(
        model, model.layout.random_codes(60, np.random.default_rng(0)), CoreOptions(input_beat=1)
    ).check()


@pytest.mark.parametrize(
    ("arch", "beat"), [("banked", None), ("banked", 4), ("adaptive", None), ("adaptive", 5)]
)
def test_cores_that_take_features_take_wider_words(arch, beat):
    model = random_model(1, "hashed")
    core = build_core(model, CoreOptions(arch, input_beat=beat))
    result = simulate_core(core, rows(model, 12))
    result.check()
    assert result.latency_cycles <= core.latency


def test_a_core_that_takes_rows_takes_narrower_words():
    model = random_model(1)
    core = with_front_end(bare_core(model, CoreOptions(input_beat=4), "row"), 4)
    simulate_core(core, rows(model)).check()


def test_only_the_bits_that_are_read_are_stored():
    model = random_model(0, nodes=3, pins=3, layout=pixels(28), tests=[Test.AT_LEAST])
    size = synthesize(build_core(model, CoreOptions(family=family_named("ice40"), pipeline=0, input_beat=1)))
    assert len(bits_read(model)) <= 9 and size.ffs < 40


@pytest.mark.parametrize("beat", [None, pytest.param(1, marks=pytest.mark.full)])
def test_an_image_too_wide_for_one_wire(beat, caplog):
    model = random_model(0, layout=pixels(128), tests=PLAIN_TESTS)
    with caplog.at_level(logging.INFO, "alnhdl"):
        core = build_core(model, CoreOptions(input_beat=beat))
    assert ("128 features a word" in caplog.text) == (beat is None)
    assert f"input [{8 * (beat or 128) - 1}:0] in_data" in to_verilog(core)
    simulate_core(core, rows(model, 4)).check()


@pytest.mark.parametrize(("arch", "beat"), [("parallel", 1), ("parallel", 2), ("banked", 1)])
def test_a_sliding_window_answers_for_each_step(arch, beat):
    layout = Layout(tuple(Number(f"x{at}", 6 - at % beat, -8, 7, signed=True) for at in range(6)))
    model, rng = random_model(2, layout=layout, nodes=8), np.random.default_rng(0)
    series = layout.random_codes(20, rng)[:, :beat]
    windows = np.lib.stride_tricks.sliding_window_view(series.ravel(), 6)[::beat]
    core, answers = build_core(model, CoreOptions(arch, input_beat=beat), window=True), []

    async def send(context):
        for step in series.tolist():
            context.set(core.i.payload.data, sum(code % 64 << 6 * lane for lane, code in enumerate(step)))
            context.set(core.i.valid, 1)
            await context.tick().until(core.i.ready)
            context.set(core.i.valid, 0)
            if rng.random() < 0.3:
                await context.tick()

    async def receive(context):
        while len(answers) < len(windows):
            context.set(core.o.ready, ready := rng.random() < 0.6)
            *_, valid, answer = await context.tick().sample(core.o.valid, core.o.payload.data)
            answers.extend([answer] * (valid and ready))

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(send)
    simulator.add_testbench(receive)
    simulator.run()
    assert answers == model.output_words(windows) and len(set(answers)) > 1


@pytest.mark.parametrize(
    ("options", "window", "message"),
    [
        (CoreOptions("lazy"), False, "no lazy core; use --arch parallel or banked"),
        (CoreOptions("quantum"), False, "no --arch quantum"),
        (CoreOptions(input_beat=7), False, "from 1 to 6"),
        (CoreOptions(blank=True), False, "--blank needs --arch adaptive"),
        (CoreOptions(), True, "formats differ"),
        (CoreOptions(input_beat=4), True, "steps of 4 from 6"),
    ],
)
def test_bad_options_are_refused(options, window, message):
    with pytest.raises(InputError, match=message):
        build_core(random_model(0), options, window=window)


def test_each_model_has_its_architectures():
    assert archs_of(random_model(0)) == ["parallel", "banked"]
    assert archs_of(random_model(0, "hashed")) == ["banked", "adaptive"]
    assert archs_of(random_model(0, "trees"))[:2] == ["parallel", "lazy"]
