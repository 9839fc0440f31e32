"""The lowering, in plain Python: it equals the model, could be placed, and is as small as the docs say."""

import subprocess
import sys
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from netlist_simulator import input_words, run_netlist
from random_models import TASKS, random_model
from voting_models import voting_model

from alnhdl.errors import InputError
from alnhdl.model import Encoder, Layout, Level, Nearest, Number, Test, Votes, replace
from alnhdl.netlist import pipeline, truth
from alnhdl.netlist.cells import TRUE, Chain, Lut, input_net
from alnhdl.netlist.comparators import at_least
from alnhdl.netlist.cost import count_luts, lut_breakdown, netlist_luts
from alnhdl.netlist.counters import add_up
from alnhdl.netlist.family import FAMILIES
from alnhdl.netlist.logic import Logic
from alnhdl.netlist.lowering import lower
from alnhdl.netlist.mapping import map_cells

XC7, ICE40 = FAMILIES["xc7"], FAMILIES["ice40"]
families = st.sampled_from(list(FAMILIES.values()))
seeds = st.integers(0, 1 << 32)


def assert_placeable(netlist, family):
    made = set()
    driven = {output for cell in netlist.cells for output in cell.outputs}
    for cell in netlist.cells:
        assert all(pin in made or (pin not in driven and (pin <= TRUE or pin % 2 == 0)) for pin in cell.pins)
        assert made.isdisjoint(cell.outputs)
        made.update(cell.outputs)
        for lut in [cell] if isinstance(cell, Lut) else [stage.lut for stage in cell.stages]:
            assert len(lut.pins) <= family.lut_size + (family.wide_pins if len(lut.tables) == 1 else 0)
            if len(lut.tables) == 2 and len(lut.pins) == 6:
                assert truth.cofactors(lut.tables[1], 5, 6) == [lut.tables[0] & truth.all_ones(5)] * 2
        if isinstance(cell, Chain):  # one bypass pin cannot carry both
            assert cell.stages[0].bypass is None or cell.carry_in <= TRUE


def assert_equals_model(model, family, rows=200):
    codes = model.layout.random_codes(rows, np.random.default_rng(0))
    netlist = lower(model, family).netlist
    assert run_netlist(netlist, input_words(model, codes)) == model.output_words(codes)
    assert_placeable(netlist, family)


@settings(max_examples=120)
@given(
    seeds,
    st.sampled_from(["tables", "tables", "trees", "decoded", "nearest"]),
    st.sampled_from(TASKS),
    st.integers(1, 80),
    st.integers(1, 6),
    families,
)
def test_netlist_equals_model(seed, shape, task, nodes, pins, family):
    assert_equals_model(random_model(seed, shape, task, nodes=nodes, pins=pins), family)


@settings(max_examples=150)
@given(
    st.lists(st.tuples(st.integers(0, 25), st.sampled_from([1, 1, 1, 2, 3, 4, 8, 37, 255])), max_size=60),
    st.integers(0, 300),
    families,
)
def test_counters_add_repeats_complements_and_constants(terms, constant, family):
    logic = Logic(family, 12)
    netlist = map_cells(logic, add_up(logic, terms, constant).bits)
    words = range(1, 1 << 12, 13)
    sums = [sum(weight * ((word << 1 >> bit // 2 ^ bit) & 1) for bit, weight in terms) for word in words]
    assert run_netlist(netlist, words) == [total + constant for total in sums]
    assert_placeable(netlist, family)


@settings(max_examples=100)
@given(st.data(), st.integers(1, 62), families)
def test_thresholds_are_exact_beside_every_cut(data, width, family):
    near_the_middle = st.integers(-40, 40).map(lambda step: (1 << width - 1) + step)
    cuts = data.draw(st.lists(st.integers(-1, 1 << width) | near_the_middle, min_size=1, max_size=12))
    logic = Logic(family, width)
    reached = at_least(logic, [input_net(bit) for bit in range(width)], cuts)
    netlist = map_cells(logic, [reached[cut] for cut in cuts])
    flips = [0, *(1 << bit for bit in range(width))]
    words = [(cut + step ^ flip) % (1 << width) for cut, step, flip in product(cuts, (-1, 0), flips)]
    assert run_netlist(netlist, words) == [sum((w >= cut) << n for n, cut in enumerate(cuts)) for w in words]
    assert_placeable(netlist, family)


@pytest.mark.parametrize("family", [XC7, ICE40], ids=lambda family: family.name)
def test_operands_outside_a_field_and_fields_without_bits(family):
    layout = Layout((Number("s", 3, -4, 3, signed=True), Number("u", 11, 0, 2047), Number("none", 0, 0, 0)))
    tests = [
        (t, f, n) for t in (Test.AT_LEAST, Test.EQUALS) for f in range(3) for n in (-9, -4, 0, 3, 4, 4096)
    ]
    tests += [(Test.LESS, left, right) for left in range(3) for right in range(3)]
    tests += [(Test.WALK, field, walk) for field in range(3) for walk in range(3)]
    encoder = Encoder(*zip(*tests, strict=True), ((), (-7, 2, 2, 3), (0, 5, 700, 1 << 40)))
    count = len(tests)
    votes = Votes(1 + np.arange(count), np.arange(count), [1] * count, [0] * count)
    model = voting_model(1, classes=count, task="multilabel")
    assert_equals_model(replace(model, layout=layout, encoder=encoder, layers=(), scorer=votes), family)


@pytest.mark.parametrize(("bias", "width", "shift"), [*product((-1000, -19, 0, 5, 70), (1, 4, 9), (0, 2))])
def test_a_level_clips_at_both_ends(bias, width, shift):
    model = random_model(3, "tables", "regress")
    model = replace(model, scorer=replace(model.scorer, bias=[bias]), head=Level(width, 0, 1, shift))
    assert_equals_model(model, XC7)


@pytest.mark.parametrize(
    ("family", "votes", "pins", "counters", "head"),
    [
        ("xc7", 15, (5, 6), 20, 34),
        ("xc7", 31, (5, 6), 60, 38),
        ("xc7", 63, (5, 6), 140, 48),
        ("xc7", 31, (6,), 140, 38),
        ("ice40", 31, (4,), 370, 81),
        ("ecp5", 31, (4,), 440, 81),
    ],
)
def test_prices_have_not_risen(family, votes, pins, counters, head):
    luts = lut_breakdown(voting_model(votes, pins), FAMILIES[family])
    assert luts["encoder"] == 0
    assert luts["nodes"] <= 10 * votes and luts["counters"] <= counters and luts["head"] <= head


@pytest.mark.parametrize(
    ("width", "cuts", "luts"),
    [
        (8, [128], 0),
        (8, [40, 200], 1),
        (8, [76, 80], 1),  # the second is half of the first's table
        (11, [1001], 2),
        (16, [12345], 3),
        (16, range(32761, 32777, 2), 13),
    ],
)
def test_threshold_prices(width, cuts, luts):
    logic = Logic(XC7, width)
    outputs = list(at_least(logic, [input_net(bit) for bit in range(width)], cuts).values())
    assert netlist_luts(map_cells(logic, outputs), XC7).total() <= luts


def test_a_decoder_shares_the_counters_of_neighbouring_codes():
    rng = np.random.default_rng(0)
    walk = np.bitwise_xor.accumulate(np.uint64(1) << rng.integers(0, 64, 32, np.uint64))
    model = voting_model(64, (1,), classes=1, pixels=64)
    decoder = Nearest([1 + np.arange(64)], walk.reshape(1, -1, 1), np.arange(32)[:, None])
    model = replace(model, task="regress", classes=(), layers=(), scorer=decoder, head=Level(5, 0, 1))
    assert_equals_model(model, XC7)
    assert count_luts(model, XC7) < 32 * 25  # a count of all 64 bits takes 30


def test_dead_and_duplicate_nodes_are_free():
    model = voting_model(7)
    (tables,), votes = model.layers, model.scorer
    twice = replace(tables, pins=np.tile(tables.pins, (2, 1)), entries=np.tile(tables.entries, 2))
    assert count_luts(replace(model, layers=(twice,)), XC7) == count_luts(model, XC7)
    copies = np.concatenate([votes.signals, votes.signals + len(tables)])
    halves = Votes(copies, np.tile(votes.targets, 2), np.tile(votes.weights, 2), votes.bias)
    doubled = replace(model, scorer=replace(votes, weights=2 * votes.weights))
    assert count_luts(replace(model, layers=(twice,), scorer=halves), XC7) == count_luts(doubled, XC7)


@pytest.mark.parametrize("family", [XC7, ICE40], ids=lambda family: family.name)
def test_depth_grows_slowly_and_stages_share_it_evenly(family):
    cells = lower(voting_model(400, (4,), classes=2), family).netlist.cells
    levels = pipeline.levels(cells)
    assert max(levels) < 30
    for depth in (1, 3, max(levels)):
        stages = pipeline.stages(cells, depth)
        shares = [
            len({level for level, s in zip(levels, stages, strict=True) if s == n}) for n in range(depth)
        ]
        assert sum(shares) == max(levels) and max(shares) - min(shares) <= 1


def test_a_model_that_needs_block_ram_is_refused():
    with pytest.raises(InputError, match="no parallel form"):
        count_luts(random_model(0, "hashed"), XC7)


def test_the_cost_model_does_not_import_amaranth():
    check = "import sys, alnhdl.netlist.cost; sys.exit('amaranth' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
