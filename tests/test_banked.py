"""The cores that work from block RAM: answers, timing, reloading and refusals."""

import re
from collections import Counter

import numpy as np
import pytest
from amaranth.sim import Simulator
from hypothesis import given, settings
from hypothesis import strategies as st
from random_models import PLAIN_TESTS, TASKS, random_layout, random_model, random_nearest

from alnhdl.errors import InputError
from alnhdl.flow.synthesis import synthesize_verilog
from alnhdl.gateware.banked import BankedCore
from alnhdl.gateware.banks import Bank, Column, Memories, from_image, settings_bank, to_image
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.nearest_core import NearestCore
from alnhdl.gateware.ram_core import RamCore
from alnhdl.gateware.verilog import to_verilog
from alnhdl.model import (
    ArgMax,
    Encoder,
    HashedRams,
    Labels,
    Layout,
    Model,
    Nearest,
    Number,
    Ratio,
    SparseRams,
    Tables,
    Test,
    Votes,
    replace,
)  # fmt: skip
from alnhdl.netlist.family import FAMILIES
from alnhdl.sim.runner import simulate_core

CORES = {"tables": BankedCore, "hashed": RamCore, "sparse": RamCore, "nearest": NearestCore}
ICE40 = CoreOptions(family=FAMILIES["ice40"])


def check(core, rows=6, simulator="amaranth", **settings):
    codes = core.model.layout.random_codes(rows, np.random.default_rng(0))
    result = simulate_core(core, codes, simulator=simulator, **settings)
    result.check()
    return result


def classifier(layout, encoder, layers, scorer):
    classes = tuple(map(str, range(len(scorer.bounds))))
    return Model("wisard", "classify", layout, encoder, layers, scorer, ArgMax(), classes)


def mnist_sized(seed, hidden, voters, bits=1000):
    rng = np.random.default_rng(seed)
    layout = Layout(tuple(Number(f"p{index}", 8, 0, 255) for index in range(784)))
    inner = np.arange(784).reshape(28, 28)[3:25, 4:24].ravel()
    encoder = Encoder(np.zeros(bits, int), rng.choice(inner, bits), rng.integers(1, 256, bits))
    pins = [rng.integers(1, 1 + bits, (hidden, 4)), rng.integers(1, 1 + bits + hidden, (voters, 4))]
    pins[1].flat[:hidden] = 1 + bits + rng.permutation(hidden)
    tables = Tables(np.concatenate(pins), rng.integers(0, 1 << 16, hidden + voters))
    signals, weights = 1 + bits + hidden + np.arange(voters), rng.integers(1, 3, voters)
    return classifier(
        layout, encoder, (tables,), Votes(signals, np.arange(voters) % 10, weights, np.arange(10))
    )


@pytest.mark.parametrize("shape", CORES)
@settings(max_examples=5)
@given(st.integers(0, 1000), st.sampled_from(TASKS), st.sampled_from([1, 2, 4, 8]), st.integers(1, 6))
def test_core_equals_the_model_within_its_stated_time(shape, seed, task, lanes, pins):
    model = random_model(seed, shape, task, pins=pins)
    core = CORES[shape](model, CoreOptions(lanes=lanes, scores=task == "classify"))
    result = check(core)
    assert result.latency_cycles <= core.latency
    assert 0.95 * core.cycles_per_sample <= result.cycles_per_sample <= core.cycles_per_sample


@pytest.mark.full
@pytest.mark.parametrize("family", ["ice40", "ecp5"])
@pytest.mark.parametrize("shape", CORES)
def test_synthesized_netlist_equals_the_model(shape, family):
    core = CORES[shape](random_model(3, shape), CoreOptions(family=FAMILIES[family]))
    check(core, 8, "icarus", stage="netlist")


@pytest.mark.parametrize("widths", [(1,), (62, 62)])
def test_the_smallest_and_widest_shapes(widths):
    fields = (Number(f"x{at}", width, 0, 1, signed=bool(at)) for at, width in enumerate(widths))
    layout, last = Layout(tuple(fields)), len(widths) - 1
    encoder = Encoder([Test.AT_LEAST, Test.BIT], [0, last], [1 << widths[0] - 1, widths[0] - 1])
    scorers = [
        (BankedCore, Votes([1, 2], [0, 1], [1 << 29, 1], [0, 1])),
        (RamCore, HashedRams([[[1]], [[2]]], [[[0, 0]], [[0, 1]]], 1, 1, [[1]])),
        (
            RamCore,
            SparseRams(np.ones((2, 1, 64), int), [1], 1, 1, [0, 0, 1], np.array([2**64 - 1], np.uint64)),
        ),
        (NearestCore, Nearest([[1]], [[[0], [1]]], np.eye(2))),
    ]
    for kind, scorer in scorers:
        assert set(check(kind(classifier(layout, encoder, (), scorer), CoreOptions()), 8).answers) == {0, 1}


def test_encoder_takes_operands_at_and_past_the_ends_and_columns_without_width():
    layout = Layout((Number("none", 0, 0, 0), Number("s", 2, -2, 1, signed=True), Number("u", 2, 0, 3)))
    walks = ((), (-9, 1), (-2, -2, 0, 9), (0, 1, 2, 3))
    operands = {
        Test.AT_LEAST: range(-3, 5),
        Test.EQUALS: range(-3, 5),
        Test.WALK: range(4),
        Test.LESS: range(3),
    }
    bits = [(test, field, each) for test in operands for field in range(3) for each in operands[test]]
    bits += [(Test.BIT, 1, 1), (Test.BIT, 2, 0), (Test.NOISE, 0, 31)]
    every = np.arange(len(bits))
    votes, head = Votes(every + 1, every, every * 0 + 1, every * 0), Labels(every * 0 + 1)
    encoder = Encoder(*zip(*bits, strict=True), walks)
    model = Model("wisard", "multilabel", layout, encoder, (), votes, head, tuple(map(str, every)))
    codes = np.array([(0, s, u) for s in range(-2, 2) for u in range(4)])
    simulate_core(BankedCore(model, CoreOptions(lanes=1)), codes, simulator="icarus").check()


def test_votes_may_be_shared_missing_negative_and_divided():
    model = random_model(5, task="regress", tests=PLAIN_TESTS)
    signals = np.r_[3, 30, 30, 31, 40, 45, 45]
    ratio = replace(
        model,
        scorer=Votes(signals, [0, 0, 1, 0, 1, 0, 1], [9, 5, 1, 2, 2, 1, 1], [-3, -1]),
        head=Ratio(3, 0, 1, 5),
    )
    assert len(set(check(BankedCore(ratio, CoreOptions()), 40, "icarus").answers)) > 2
    voteless = classifier(
        model.layout,
        model.encoder,
        model.layers,
        Votes(signals, [0, 2] * 3 + [2], signals * 0 + 1, [0, 2, -1]),
    )
    assert len(set(check(BankedCore(voteless, CoreOptions()), 40, "icarus").answers)) > 1


def test_long_patterns_are_searched_in_parts_and_an_empty_memory_scores_zero():
    model = random_model(1, "nearest")
    memory = random_nearest(np.random.default_rng(0), np.arange(1, 25), 1, 301, model.score_count)
    core = NearestCore(replace(model, scorer=memory), CoreOptions(lanes=2, scores=True))
    check(core, 8, "icarus")
    empty = replace(model, scorer=Nearest(memory.pins, memory.patterns[:, :0], memory.values[:0]))
    check(NearestCore(empty, CoreOptions()), 2, "icarus")


@pytest.mark.parametrize(
    ("shape", "task"), [*zip(CORES, ["classify", "regress"] * 2, strict=True), ("tables", "regress")]
)
def test_another_model_loads_with_its_thresholds_and_wiring(shape, task):
    layout = random_layout(np.random.default_rng(0))
    models = [
        random_model(seed, shape, task, nodes=20 + seed, pins=6 - seed % 3, layout=layout)
        for seed in range(12)
    ]
    first = max(
        models, key=lambda model: (model.score_count, model.scorer.pins.size if shape == "nearest" else 0)
    )
    second = next(model for model in models[::-1] if model is not first)
    core = CORES[shape](first, CoreOptions(family=FAMILIES["ice40"], lanes=2))
    codes = layout.random_codes(12, np.random.default_rng(1))
    assert first.output_words(codes) != second.output_words(codes)
    assert simulate_core(core, codes, load=second, simulator="icarus").answers == second.output_words(codes)


@pytest.mark.parametrize("shape", ["hashed", "nearest"])
def test_a_model_of_another_shape_loads_into_the_same_memory(shape):
    model, rng = random_model(1, shape), np.random.default_rng(0)
    scores, sources = model.score_count, np.arange(1, model.signals)
    if shape == "hashed":  # fewer nodes and hashes, but more pins and entries to each
        pins, counts = rng.choice(sources, (scores, 2, 17)), rng.integers(0, 8, (scores, 2, 64))
        first, second = model.scorer, HashedRams(pins, counts, 4, 7, rng.integers(0, 64, (1, 17)))
    else:
        first, second = (random_nearest(rng, sources, *sides, scores) for sides in ((4, 30), (1, 100)))
    core = CORES[shape](replace(model, scorer=first), CoreOptions(lanes=2))
    check(core, 24, "icarus", load=replace(model, scorer=second))


def test_one_altered_table_bit_is_caught():
    model = random_model(2, pins=2)
    entries = model.layers[0].entries.copy()
    entries[-1] ^= 1
    altered = replace(model, layers=(replace(model.layers[0], entries=entries),))
    codes = model.layout.random_codes(60, np.random.default_rng(0))
    core = BankedCore(altered, CoreOptions(scores=True))
    assert simulate_core(core, codes, reference=model, simulator="icarus").mismatches


def test_a_model_that_cannot_load_is_refused_with_the_reason():
    model = random_model(0, pins=4)
    capacity = BankedCore(model, ICE40).capacity
    refused = {
        "another input layout": random_model(1),
        "another task": random_model(0, task="regress", pins=4),
        r"needs 5 pins to a node \(the core holds 4\)": random_model(0, pins=5),
        "nodes and votes": random_model(0, pins=4, nodes=400),
        "another kind of model": random_model(0, "hashed"),
    }
    for reason, other in refused.items():
        with pytest.raises(InputError, match=reason):
            CORES["tables" if other.layers else "hashed"].image(other, capacity)
    with pytest.raises(InputError, match="lanes"):
        BankedCore(model, CoreOptions(lanes=3))


def test_exact_tables_past_the_limit_are_refused_in_favour_of_bloom_filters():
    model, keys = random_model(0), np.arange(400_000)
    rams = SparseRams(np.ones((2, 1, 64), int), keys * 0 + 1, 1, 1, [0, 9, len(keys)], keys)
    with pytest.raises(InputError, match="Bloom"):
        RamCore(classifier(model.layout, model.encoder, (), rams), CoreOptions())


def test_frozen_filters_take_one_bit_an_entry():
    model, rng = mnist_sized(0, 0, 10), np.random.default_rng(0)
    pins, counts = rng.integers(1, 1001, (10, 56, 28)), rng.integers(0, 256, (10, 56, 1024))
    rams = HashedRams(pins, counts, 3, 255, rng.integers(0, 1024, (2, 28)))
    filters = RamCore(classifier(model.layout, model.encoder, (), rams), CoreOptions()).banks["filters"]
    assert 70 * 8192 <= filters.width * filters.depth < 72 * 8192


@pytest.mark.parametrize("hidden", [0, 1000])
def test_1500_nodes_leave_an_icebreaker_a_block_and_take_another_seed(hidden):
    core = BankedCore(mnist_sized(0, hidden, 1500 - hidden), ICE40)
    assert core.block_rams <= 29
    images = [
        core.image(mnist_sized(seed, hidden, 1500 - hidden + 20 * seed), core.capacity) for seed in (0, 1)
    ]
    assert images[0] != images[1] and len(images[0]) == len(images[1])


@pytest.mark.full
@pytest.mark.parametrize("family", ["ice40", "ecp5", "gowin"])
def test_the_block_ram_estimate_is_near_the_synthesized_count(family):
    core = BankedCore(mnist_sized(0, 1000, 500), CoreOptions(family=FAMILIES[family], lanes=1))
    built = synthesize_verilog(to_verilog(core, state=True), FAMILIES[family])
    assert abs(built.brams - core.block_rams) <= 1


def test_state_port_reads_and_writes_at_any_address():
    banks = {
        "wide": Bank(3, {"a": Column(7, [[1, 2, 3], [4, 5, 127]], 3)}),
        "settings": settings_bank(b=(9, 300)),
        "narrow": Bank(5, {"c": Column(3, [7, 0, 2])}),
    }
    memories, image = Memories(banks, FAMILIES["ice40"]), bytearray(to_image(banks))
    assert from_image(banks, image)["wide"]["a"].tolist() == [[1, 2, 3], [4, 5, 127], [0, 0, 0]]

    async def access(ctx, address, byte=None):
        state = memories.state
        for port, value in (state.valid, 1), (state.address, address), (state.write, byte is not None):
            ctx.set(port, value)
        ctx.set(state.write_data, byte or 0)
        return (await ctx.tick().sample(state.read_data).until(state.ready))[0]

    async def script(ctx):
        for address, byte in (4, 0xA5), (4, 0x5A), (15, 6), (9, 1), (0, 0xFF):
            image[address] = byte
            await access(ctx, address, byte)
        await access(ctx, len(image) + 3, 0xFF)
        assert [await access(ctx, address) for address in range(len(image))] == list(image)

    simulator = Simulator(memories)
    simulator.add_clock(1e-6)
    simulator.add_testbench(script)
    simulator.run()


def test_a_memory_is_written_whole_in_short_blocks():
    verilog = to_verilog(BankedCore(mnist_sized(0, 100, 300), CoreOptions(lanes=1)))
    blocks = re.findall(r"initial begin\n(.*?)  end\n", verilog, re.DOTALL)
    assert max(block.count("\n") for block in blocks) == 128
    written = Counter(re.findall(r"(\w+)\[(\d+)\] = ", "".join(blocks)))
    depths = re.findall(r"reg \[\d+:0\] (\w+) \[(\d+):0\]", verilog)
    assert depths
    assert all(written[name, str(word)] == 1 for name, last in depths for word in range(int(last) + 1))
