import numpy as np
import pytest
from adaptive_tasks import blank_multiplexer_model, multiplexer, shuffled, with_trees
from amaranth import ClockDomain, Module
from amaranth.sim import Simulator
from random_models import PLAIN_TESTS, random_model

from alnhdl.errors import InputError
from alnhdl.gateware import adaptive_trees_rule
from alnhdl.gateware.adaptive_trees import AdaptiveTreesCore
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.cores import archs_of
from alnhdl.learn.adaptive import adapt
from alnhdl.sim.runner import simulate, simulate_core

ADAPTIVE = CoreOptions(arch="adaptive")


@pytest.mark.parametrize(
    ("shape", "task", "delay"),
    [
        ("trees", "classify", 0),
        ("trees", "multilabel", 1),
        ("trees", "regress", 3),
        ("decoded", "regress", 1),
    ],
)
def test_answers_and_state_equal_the_software_rule(shape, task, delay):
    model = with_trees(random_model(delay, shape, task, nodes=8, tests=PLAIN_TESTS), delay=delay)
    rng = np.random.default_rng(0)
    codes, labels = model.layout.random_codes(300, rng), rng.integers(1 << model.output_width, size=300)
    result = simulate(model, codes, ADAPTIVE, labels=labels.tolist(), learn=rng.random(300) < 0.8)
    result.check()
    assert result.state_mismatches == 0
    assert result.learned.digest != model.digest
    assert result.cycles_per_sample == 1


@pytest.mark.parametrize("change", ["alert", "delay"])
def test_an_altered_rule_is_caught(change, monkeypatch):
    model = blank_multiplexer_model(0, gates=63)
    if change == "alert":
        monkeypatch.setattr(adaptive_trees_rule, "ALERT_SAMPLES", 6)
    else:
        original = adaptive_trees_rule.AdaptingTrees.__init__
        slower = with_trees(model, delay=2).layers[0]
        monkeypatch.setattr(
            adaptive_trees_rule.AdaptingTrees, "__init__", lambda self, _, bits: original(self, slower, bits)
        )
    codes, labels = shuffled(multiplexer(), 1500, 0)
    result = simulate_core(AdaptiveTreesCore(model, ADAPTIVE), codes, labels=labels)
    assert result.mismatches > 0
    assert result.state_mismatches > 0


def test_a_learned_state_loads_into_a_blank_core():
    model = blank_multiplexer_model(0, gates=63)
    codes, labels = shuffled(multiplexer(), 400, 0)
    taught = adapt(model, codes, labels, True)[1]
    simulate_core(AdaptiveTreesCore(model, ADAPTIVE), codes, labels=labels, load=taught).check()
    with pytest.raises(InputError, match="other wiring"):
        AdaptiveTreesCore.image(
            blank_multiplexer_model(1, gates=63), AdaptiveTreesCore(model, ADAPTIVE).capacity
        )


def test_a_read_that_breaks_off_or_jumps_about_harms_nothing():
    model = blank_multiplexer_model(0, gates=15)
    codes, labels = shuffled(multiplexer(), 80, 0)
    core, m = AdaptiveTreesCore(model, ADAPTIVE), Module()
    m.domains.sync = domain = ClockDomain()
    m.submodules.core = core

    async def bench(ctx):
        expected = model
        ctx.set(core.o.ready, 1)
        for part in (slice(40), slice(40, 80)):
            answers, expected = adapt(expected, codes[part], labels[part], True)
            for row, label, answer in zip(codes[part], labels[part], answers, strict=True):
                ctx.set(
                    core.i.payload, {"data": adaptive_trees_rule.as_number(row), "label": label, "learn": 1}
                )
                ctx.set(core.i.valid, 1)
                await ctx.tick().until(core.i.ready)
                ctx.set(core.i.valid, 0)
                assert await ctx.tick().sample(core.o.payload.data).until(core.o.valid) == (answer,)
            image = core.image(expected, core.capacity)
            ctx.set(core.state.valid, 1)
            for address in (0, 1, 1, 29, 7):
                ctx.set(core.state.address, address)
                assert await ctx.tick().sample(core.state.read_data).until(core.state.ready) == (
                    image[address],
                )
            ctx.set(core.state.valid, 0)
            ctx.set(domain.rst, 1)
            await ctx.tick()
            ctx.set(domain.rst, 0)

    simulator = Simulator(m)
    simulator.add_clock(1e-6)
    simulator.add_testbench(bench)
    simulator.run()


def test_trees_without_counters_have_no_adaptive_core():
    model = blank_multiplexer_model(0, gates=15)
    frozen = with_trees(model, counters=model.layers[0].functions, counter_bits=1)
    assert "adaptive" in archs_of(model)
    assert "adaptive" not in archs_of(frozen)


@pytest.mark.full
def test_a_blank_core_of_1023_nodes_learns_the_multiplexer():
    problem = multiplexer()
    codes, labels = shuffled(problem, 100_000, 0)
    result = simulate(
        blank_multiplexer_model(0), codes, CoreOptions(arch="adaptive", blank=True), labels=labels
    )
    assert (result.mismatches, result.state_mismatches) == (0, 0)
    assert np.mean(result.learned.outputs(problem.codes) == problem.targets) >= 0.99
