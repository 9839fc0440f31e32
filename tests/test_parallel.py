"""The parallel core as gateware: any pipeline depth, its Verilog, and its size after synthesis."""

import re

import pytest
from flow_helpers import rows_for, run
from hypothesis import given
from hypothesis import strategies as st
from random_models import TASKS, random_model
from voting_models import voting_model

from alnhdl.boards import board_named
from alnhdl.errors import InputError
from alnhdl.flow.building import build_for_board
from alnhdl.flow.synthesis import RECIPES, synthesize
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.cores import build_core
from alnhdl.gateware.parallel import ParallelCore
from alnhdl.gateware.verilog import to_verilog
from alnhdl.model import Category, Level, Number, replace
from alnhdl.netlist.cells import Chain
from alnhdl.netlist.cost import count_luts
from alnhdl.netlist.family import FAMILIES
from alnhdl.sim.runner import simulate_core


def wide_sum(seed, pins=5):
    """Weights of many sizes, which every family adds on its carry chain."""
    model = random_model(seed, "tables", "regress", nodes=30, pins=pins)
    scorer = replace(model.scorer, weights=[1 << vote % 7 | vote % 2 for vote in range(30)], bias=[-77])
    return replace(model, scorer=scorer, head=Level(7, 0, 1, 1))


def check(core, simulator, **settings):
    result = simulate_core(core, rows_for(core.model, 40), simulator=simulator, **settings)
    result.check()
    assert (result.latency_cycles, result.cycles_per_sample) == (core.latency, 1)


@given(
    st.integers(0, 1 << 32),
    st.sampled_from(["tables", "trees", "decoded"]),
    st.sampled_from(TASKS),
    st.sampled_from([None, 0, 1, 2, 5, 40]),
    st.sampled_from(["row", "bits"]),
)
def test_any_depth_equals_the_model_under_stalls_and_reset(seed, shape, task, depth, takes):
    options = CoreOptions(pipeline=depth, scores=task == "classify")
    core = ParallelCore(random_model(seed, shape, task, nodes=12), options, takes)
    assert depth in (None, core.latency)
    check(core, "amaranth")


@pytest.mark.parametrize("family", FAMILIES)
def test_primitives_equal_the_model(family):
    check(ParallelCore(wide_sum(0), CoreOptions(family=FAMILIES[family])), "icarus")


def assert_size_is_known(model, family):
    luts = synthesize(ParallelCore(model, CoreOptions(family=family))).luts
    assert luts <= count_luts(model, family) <= 1.1 * luts


@pytest.mark.parametrize("family", RECIPES)
def test_cost_model_is_never_below_yosys(family):
    assert_size_is_known(random_model(1, nodes=40), FAMILIES[family])


@pytest.mark.full
@pytest.mark.parametrize("family", RECIPES)
@pytest.mark.parametrize("seed", range(5))
def test_cost_model_on_every_shape(seed, family):
    shape = ("tables", "trees", "decoded", "tables")[seed % 4]
    model = (
        random_model(seed, shape, TASKS[seed % 3], nodes=60, pins=2 + seed) if seed < 4 else wide_sum(seed)
    )
    assert_size_is_known(model, FAMILIES[family])


def test_ports_come_in_the_order_of_the_interface():
    core = ParallelCore(voting_model(3, classes=3, pixels=9), CoreOptions(scores=True, pipeline=2))
    verilog = to_verilog(core, "digits")
    ports = "clk, rst, in_data, in_valid, in_ready, out_data, out_score, out_lead, out_valid, out_ready"
    assert f"module digits({ports});" in verilog
    assert all(name.lstrip("\\").startswith("digits") for name in re.findall(r"^module (\S+)", verilog, re.M))
    for fact in ("Latency in cycles: 2", 'in_data[71:64] "p8": unsigned', "out_lead[1:0]", '2 "2"'):
        assert fact in " ".join(line[3:] for line in verilog.splitlines() if line.startswith("//"))


def test_header_follows_the_input_beat():
    verilog = to_verilog(build_core(voting_model(3, classes=2, pixels=9), CoreOptions(input_beat=4)))
    assert "A row takes 3 words" in verilog and 'word 1 in_data[23:16] "p6"' in verilog


def test_names_stay_text(tmp_path):
    nasty = ("*/ endmodule", "größe\nmodule x;", "`define a \\", "synthesis translate_off")
    model = voting_model(3, (2,), classes=4, pixels=2)
    fields = (Number(nasty[1], 8, 0, 255), Category(nasty[0], 8, nasty, 4, 5))
    model = replace(model, layout=replace(model.layout, fields=fields), classes=nasty)
    verilog = to_verilog(ParallelCore(model, CoreOptions()))
    assert verilog.isascii() and r"gr\u00f6\u00dfe\nmodule x;" in verilog
    assert all(line.startswith("//") for line in verilog.split("\n\n")[0].splitlines())
    (tmp_path / "core.v").write_text(verilog)
    run("iverilog", "-g2005", "-s", "alnhdl_core", "core.v", cwd=tmp_path)


@pytest.mark.parametrize("name", ["", "2fast", "module", "logic", "a b", "a;b", "größe", "x\n"])
def test_a_bad_name_is_refused(name):
    with pytest.raises(InputError, match="--name"):
        to_verilog(ParallelCore(voting_model(1, classes=2, pixels=6), CoreOptions()), name)


def test_scores_need_a_winner():
    with pytest.raises(InputError, match="--scores"):
        ParallelCore(random_model(0, task="regress"), CoreOptions(scores=True))


@pytest.mark.full
@pytest.mark.parametrize("name", ["icebreaker", "ulx3s-12f", "tangnano9k"])
def test_carry_chains_and_wide_multiplexers_can_be_placed(name):
    board = board_named(name)
    built = build_for_board(wide_sum(1, pins=6), board, CoreOptions("parallel", board.family))
    assert any(isinstance(cell, Chain) for cell in built.core.lowered.netlist.cells)
    assert built.path.stat().st_size
