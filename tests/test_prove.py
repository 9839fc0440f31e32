"""`prove` passes on true cores, and names the block when anything in one is altered."""

import numpy as np
import pytest
from flow_helpers import alnhdl, alnhdl_json
from random_models import SHAPES, TASKS, random_model, random_trees
from voting_models import voting_model

from alnhdl.flow import prove as proving
from alnhdl.flow.prove import prove, prove_core
from alnhdl.gateware import primitives
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.parallel import ParallelCore
from alnhdl.model import replace
from alnhdl.netlist.cells import Chain, Lut
from alnhdl.netlist.family import FAMILIES

MODEL = voting_model(15, (5, 6), classes=3, pixels=40)


def core_of(model=MODEL, family="xc7"):
    return ParallelCore(model, CoreOptions(family=FAMILIES[family], pipeline=0))


def flipped(lut, bit=5):
    return lut._replace(tables=(lut.tables[0] ^ 1 << bit, *lut.tables[1:]))


def alter(core, wanted, change):
    cells = core.lowered.netlist.cells
    place = next(place for place, cell in enumerate(cells) if wanted(cell))
    cells[place] = change(cells[place])
    return core


def lut_of(part):
    return lambda cell: isinstance(cell, Lut) and cell.part == part


@pytest.mark.parametrize(
    ("shape", "task", "family"),
    [
        ("tables", "classify", "xc7"),
        ("trees", "regress", "ice40"),
        ("decoded", "classify", "generic"),
        ("tables", "multilabel", "gowin"),
        ("tables", "regress", "ecp5"),
    ],
)
def test_true_cores_are_proved(shape, task, family):
    proof = prove(random_model(2, shape, task, nodes=50 if shape == "tables" else 12), FAMILIES[family])
    assert proof.proved and set(proof.blocks) == {"encoder", "nodes", "counters", "head"}


@pytest.mark.full
@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("shape", [shape for shape in SHAPES if shape not in ("sparse", "hashed")])
def test_every_shape_is_proved_on_every_family(shape, family):
    seed = list(FAMILIES).index(family)
    assert prove(random_model(seed, shape, TASKS[seed % 3], pins=2 + seed), FAMILIES[family]).proved


def test_a_deep_tree():
    model = random_model(0, "trees", nodes=1)
    trees = random_trees(np.random.default_rng(0), model.firsts[0], 1, 10, vote=3)
    assert prove(replace(model, layers=(trees,)), FAMILIES["xc7"]).proved


def test_one_table_bit():
    (failure,) = prove_core(alter(core_of(), lut_of("nodes"), flipped)).failures
    assert failure.startswith("node ")


def test_one_counter_on_the_carry_chain():
    def ends_in_a_counter(cell):
        return isinstance(cell, Chain) and cell.stages[-1].lut.part == "counters"

    def change(chain):
        *first, last = chain.stages
        return Chain(chain.carry_in, (*first, last._replace(lut=flipped(last.lut))))

    core = alter(core_of(), ends_in_a_counter, change)
    (failure,) = prove_core(core).failures
    assert failure.startswith("counter ")


@pytest.mark.parametrize(
    ("part", "named"), [("encoder", "encoder bit"), ("counters", "counter"), ("head", "a match")]
)
def test_one_lut_of_each_other_block(part, named):
    encoder = replace(MODEL.encoder, operands=[112] * len(MODEL.encoder))
    model = replace(voting_model(7, (4,), classes=3, pixels=40), encoder=encoder)
    failures = prove_core(alter(core_of(model, "ice40"), lut_of(part), flipped)).failures
    assert any(failure.startswith(named) for failure in failures)


def test_a_core_of_another_model():
    """Every counter and match is right in itself here, so only the checks between the blocks can tell."""
    targets = MODEL.scorer.targets.copy()
    targets[0] = 1
    for scorer, failure in (
        (replace(MODEL.scorer, targets=targets), "the wiring of the counters of score 0"),
        (replace(MODEL.scorer, bias=[0, 1, 0]), "the draw of the classes"),
    ):
        core = core_of()
        core.model = replace(MODEL, scorer=scorer)
        assert failure in prove_core(core).failures


def test_crossed_outputs():
    core = core_of()
    core.lowered.netlist.outputs.reverse()
    assert prove_core(core).failures == ["the answer"]


def test_a_loop_proves_nothing():
    core = alter(core_of(), lut_of("nodes"), lambda lut: lut._replace(pins=(lut.outputs[0], *lut.pins[1:])))
    assert "the order of the cells" in prove_core(core).failures


def test_a_miswired_primitive(monkeypatch):
    crossed = primitives._LIBRARIES["ecp5"]._replace(inputs="ABDC")
    monkeypatch.setitem(primitives._LIBRARIES, "ecp5", crossed)
    assert not prove(voting_model(1, (4,), classes=2, pixels=8), FAMILIES["ecp5"]).proved


def test_command(tmp_path, monkeypatch):
    MODEL.save(path := tmp_path / "model.aln")
    assert alnhdl_json("prove", path, "--target", "xc7")["proved"] is True
    monkeypatch.setattr(proving, "ParallelCore", lambda *_: alter(core_of(), lut_of("nodes"), flipped))
    result = alnhdl("prove", path, "--json", status=1)
    assert '"proved": false' in result.stdout and "differs from the model in node" in result.stderr


def test_command_refuses_a_model_without_a_parallel_core(tmp_path):
    random_model(0, "hashed").save(path := tmp_path / "model.aln")
    assert "no parallel form" in alnhdl("prove", path, status=2).stderr
