import numpy as np
import pytest
from random_models import TASKS, random_layout, random_model

from alnhdl.errors import InputError
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.lazy import CYCLES_A_LEAF, LazyCore, LazyNearestCore
from alnhdl.model import Votes, replace
from alnhdl.model.branching_walk import leaves_visited
from alnhdl.sim.runner import simulate_core

CORES = {"trees": LazyCore, "decoded": LazyNearestCore}


def run(core, rows=12, **settings):
    return simulate_core(core, core.model.layout.random_codes(rows, np.random.default_rng(0)), **settings)


@pytest.mark.parametrize("task", TASKS)
@pytest.mark.parametrize("shape", CORES)
def test_the_core_equals_the_evaluator(shape, task):
    core = CORES[shape](random_model(TASKS.index(task), shape, task), CoreOptions())
    result = run(core)
    result.check()
    assert result.latency_cycles <= core.latency


def test_votes_may_repeat_a_signal_read_the_encoder_or_leave_a_score_out():
    model = random_model(4, "decoded")
    first, scores = model.firsts[0], model.score_count
    votes = Votes(
        [first, 3, first, first + 5, 7], [1, 1, scores - 1, 1, 1], [2, 1, 3, 1, 1], [3] + [0] * (scores - 1)
    )
    result = run(LazyCore(replace(model, scorer=votes), CoreOptions(scores=True)), 30)
    result.check()
    assert len(set(result.answers)) > 1


@pytest.mark.parametrize("shape", CORES)
def test_another_model_loads_without_synthesis(shape):
    layout = random_layout(np.random.default_rng(0))
    built, other = (random_model(seed, shape, "regress", layout=layout) for seed in (1, 2))
    core = CORES[shape](built, CoreOptions())
    run(core, load=other).check()
    assert run(core, reference=other).mismatches


def test_a_model_past_the_capacity_is_refused():
    layout = random_layout(np.random.default_rng(0))
    core = LazyCore(random_model(1, "trees", "regress", layout=layout), CoreOptions())
    with pytest.raises(InputError, match=r"leaves .*core holds"):
        core.image(random_model(1, "trees", "regress", layout=layout, nodes=2000), core.capacity)


def test_the_core_spends_no_time_on_leaves_that_cannot_matter():
    model = random_model(0, "trees", nodes=200)
    codes = model.layout.random_codes(1, np.random.default_rng(0))
    core = LazyCore(model, CoreOptions())
    skipped = model.layers[0].program.steps - leaves_visited(model, codes)[0]
    assert skipped > 50
    assert simulate_core(core, codes).latency_cycles <= core.latency - CYCLES_A_LEAF * skipped
