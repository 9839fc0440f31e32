"""The learning WiSARD and VG-RAM cores against the software rule."""

import numpy as np
import pytest
from amaranth.sim import Simulator
from random_models import PLAIN_TESTS, random_model, random_nearest

from alnhdl.errors import CheckFailed
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.nearest_core import LearningNearestCore
from alnhdl.gateware.ram_core import LearningRamCore
from alnhdl.gateware.ram_core_lookup import HashedTables
from alnhdl.learn import online
from alnhdl.model import Ratio, replace
from alnhdl.sim.runner import simulate_core

CORES = {"hashed": LearningRamCore, "nearest": LearningNearestCore}


def teach(core, rows, **settings):
    """Labels are any word that the port can carry, so some name no class."""
    rng, model = np.random.default_rng(0), core.model
    labels = rng.integers(0, 1 << model.output_width, rows)
    return simulate_core(
        core, model.layout.random_codes(rows, rng), labels=labels, simulator="icarus", **settings
    )


def vgram(task="classify", neurons=3, synapses=10):
    model = random_model(1, "nearest", task, tests=PLAIN_TESTS)
    sources = np.arange(1, model.signals)
    memory = random_nearest(np.random.default_rng(0), sources, neurons, synapses, model.score_count)
    return replace(model, scorer=memory)


def wisard(seed=0, ceiling=7):
    model = random_model(seed, "hashed")
    return replace(model, scorer=replace(model.scorer, ceiling=ceiling))


@pytest.mark.parametrize(("seed", "lanes", "blank"), [(0, 1, False), (1, 4, True), (2, 8, False)])
def test_wisard_learns_as_software_does(seed, lanes, blank):
    model = wisard(seed, ceiling=7 + 2 * seed)
    result = teach(LearningRamCore(model, CoreOptions(lanes=lanes, blank=blank, scores=True)), 100)
    result.check()
    assert result.learned.scorer.counts.sum() > (0 if blank else model.scorer.counts.sum())


@pytest.mark.parametrize(
    ("task", "lanes", "blank"), [("classify", 8, True), ("multilabel", 1, False), ("regress", 4, False)]
)
def test_vgram_learns_as_software_does(task, lanes, blank):
    model = vgram(task)
    result = teach(LearningNearestCore(model, CoreOptions(lanes=lanes, blank=blank)), 40)
    result.check()
    assert len(result.learned.scorer.values) > 30


def test_vgram_stores_a_level_and_a_count_under_a_ratio():
    model = vgram("regress")
    memory = replace(model.scorer, values=np.c_[model.scorer.values, np.ones(9, int)])
    result = teach(LearningNearestCore(replace(model, scorer=memory, head=Ratio(4, 0, 1)), CoreOptions()), 12)
    result.check()
    assert result.learned.scorer.values[9:, 0].max() > 5


@pytest.mark.full
def test_vgram_appends_long_patterns():
    teach(LearningNearestCore(vgram(neurons=1, synapses=300), CoreOptions(lanes=2)), 10).check()


def test_loading_clears_the_wisard_or_sets_its_threshold():
    model = wisard()
    core = LearningRamCore(model, CoreOptions(scores=True))
    cleared = teach(core, 10, load=online.blank(model), learn=False)
    assert cleared.mismatches == 0 and not cleared.learned.scorer.counts.any()
    bleached = teach(core, 30, load=replace(model, scorer=replace(model.scorer, threshold=6)))
    bleached.check()
    assert bleached.learned.scorer.threshold == 6


def test_vgram_says_when_it_is_full():
    model = vgram()
    capacity = LearningNearestCore(model, CoreOptions()).capacity
    codes = model.layout.random_codes(capacity[0] - 11, np.random.default_rng(0))
    _, nearly_full = online.learn_stream(model, codes, [0] * len(codes), True, capacity)
    core = LearningNearestCore(model, CoreOptions())  # as if `nearly_full` had been loaded
    core.banks = core.plan_type(nearly_full, core.plan.lanes).banks(core.sizes)
    seen = []

    async def script(ctx):
        for port in core.i.valid, core.i.payload.learn, core.o.ready:
            ctx.set(port, 1)
        for _ in range(3):
            seen.extend(await ctx.tick().sample(core.full).until(core.o.valid))

    simulator = Simulator(core)
    simulator.add_clock(1e-6)
    simulator.add_testbench(script)
    simulator.run()
    assert seen == [0, 1, 1]


@pytest.mark.parametrize(
    ("shape", "owner", "name", "altered"),
    [
        ("hashed", HashedTables, "grows", staticmethod(lambda entry, ceiling, repeated: entry < ceiling)),
        ("hashed", HashedTables, "grows", staticmethod(lambda entry, ceiling, repeated: ~repeated)),
        ("nearest", LearningNearestCore, "value_row", lambda self, label: [label != 0, label == 0]),
    ],
)
def test_an_altered_rule_is_caught(monkeypatch, shape, owner, name, altered):
    monkeypatch.setattr(owner, name, altered)
    result = teach(CORES[shape](wisard() if shape == "hashed" else vgram(), CoreOptions(scores=True)), 60)
    assert result.state_mismatches
    with pytest.raises(CheckFailed, match="learned state"):
        result.check()


@pytest.mark.full
@pytest.mark.parametrize("shape", CORES)
def test_2000_patterns_under_idle_and_back_pressure(shape):
    model = wisard(ceiling=255) if shape == "hashed" else vgram()
    core = CORES[shape](model, CoreOptions(blank=True, scores=True))
    result = teach(core, 2000)
    assert (result.simulator, result.samples, result.mismatches, result.state_mismatches) == (
        "icarus",
        2000,
        0,
        0,
    )
    if shape == "nearest":
        assert len(result.learned.scorer.values) == core.capacity[0]
