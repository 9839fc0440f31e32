"""The bench: it passes a right core, and names what is wrong with any other."""

import numpy as np
import pytest
from amaranth import Module, Signal
from flow_helpers import alnhdl, alnhdl_json, rows_for, workplace  # noqa: F401
from random_models import random_model

from alnhdl.errors import CheckFailed
from alnhdl.gateware.core import Core, CoreOptions
from alnhdl.gateware.cores import build_core
from alnhdl.learn import online
from alnhdl.model import ArgMax, Encoder, Layout, Model, Number, Votes, replace
from alnhdl.netlist.family import FAMILIES
from alnhdl.sim import runner
from alnhdl.sim.runner import simulate, simulate_core

pytestmark = pytest.mark.usefixtures("workplace")

LARGE = Model(
    "wisard",
    "classify",
    Layout((Number("x", 8, 0, 255),)),
    Encoder([0], [0], [128]),
    (),
    Votes([1], [1], [1], [0, 0]),
    ArgMax(),
    ("small", "large"),
)


class Register(Core):
    """A one-stage core for `LARGE`, with a choice of flaws."""

    arch, latency, cycles_per_sample = "parallel", 1, 1

    def __init__(self, flaw=None):
        self.flaw = flaw
        super().__init__(LARGE, CoreOptions(), 8)

    def elaborate(self, platform):
        m, flaw = Module(), self.flaw
        valid, hung = Signal(reset_less=flaw == "ignores reset"), Signal()
        m.d.comb += self.o.valid.eq(valid)
        m.d.comb += self.i.ready.eq((~valid | self.o.ready | (flaw == "ignores ready")) & ~hung)
        with m.If(~valid | self.o.ready | self.i.ready):
            m.d.sync += valid.eq((self.i.valid | (valid if flaw == "ignores valid" else 0)) & ~hung)
            m.d.sync += self.o.payload.data.eq(self.i.payload.data[7])
        if flaw == "hangs":
            m.d.sync += hung.eq(hung | (self.i.valid & (self.i.payload.data < 16)))
        return m


@pytest.mark.parametrize("simulator", ["icarus", "amaranth"])
def test_a_right_core_passes_and_is_timed(simulator):
    codes = rows_for(LARGE, 700)  # several batches of words and of answers
    run = simulate_core(Register(), codes, simulator=simulator)
    run.check()
    assert run.answers == (codes[:, 0] >> 7).tolist()
    assert (run.simulator, run.samples, run.latency_cycles, run.cycles_per_sample) == (simulator, 700, 1, 1)


@pytest.mark.parametrize("flaw", ["ignores reset", "ignores ready", "ignores valid", "hangs"])
def test_a_broken_handshake_fails(flaw, monkeypatch):
    monkeypatch.setattr(runner, "_SPARE_PATIENCE", 0)
    run = simulate_core(Register(flaw), rows_for(LARGE, 80), simulator="amaranth")
    assert run.mismatches
    with pytest.raises(CheckFailed, match="mismatches"):
        run.check()


def flipped_table_bits(model):
    tables = model.layers[0]
    for node in range(len(tables)):
        entries = tables.entries.copy()
        entries[node] ^= np.uint64(1)
        yield replace(model, layers=(replace(tables, entries=entries),))


def swapped_gates(model):
    trees = model.layers[0]
    for tree in range(len(trees.leaves)):
        counters = trees.counters.copy()
        counters[tree, 0] ^= 4  # AND for OR, or LEFT for RIGHT
        yield replace(model, layers=(replace(trees, counters=counters),))


@pytest.mark.parametrize(("shape", "corrupt"), [("tables", flipped_table_bits), ("trees", swapped_gates)])
def test_sim_fails_on_one_wrong_table_bit_or_gate(shape, corrupt, monkeypatch):
    model = random_model(1, shape, pins=4)
    codes, answers = rows_for(model, 300), model.outputs(rows_for(model, 300))
    broken = next(other for other in corrupt(model) if np.any(other.outputs(codes) != answers))
    row = np.flatnonzero(broken.outputs(codes) != answers)[0]
    model.save("m.aln")
    monkeypatch.setattr(runner, "build_core", lambda _model, options: build_core(broken, options))
    monkeypatch.setattr(runner, "simulate_core", lambda *a, **k: simulate_core(*a, **k, reference=model))

    message = alnhdl("sim", "m.aln", "--rows", 300, status=1).stderr
    wrong, right = broken.outputs(codes)[row], answers[row]
    assert (
        f"row {row + 1}: the gateware answers {wrong} ('class {wrong}'), the Python model {right} " in message
    )


def test_an_altered_learning_rule_is_caught(monkeypatch):
    model = random_model(2, "hashed")
    options, codes = CoreOptions("adaptive", blank=True), rows_for(model, 12)
    right = simulate(model, codes, options)
    assert (right.mismatches, right.state_mismatches) == (0, 0)
    assert right.learned.scorer.counts.any()

    true_rule = online.learn_stream
    monkeypatch.setattr(
        online, "learn_stream", lambda m, c, labels, _, size: true_rule(m, c, labels, False, size)
    )
    altered = simulate(model, codes, options)
    assert altered.state_mismatches == np.count_nonzero(right.learned.scorer.counts)
    with pytest.raises(CheckFailed, match="learned state"):
        altered.check()


def test_sim_takes_a_file_in_beats_and_records_waves(workplace):  # noqa: F811
    model = random_model(3, layout=Layout(tuple(Number(f"x{n}", 5, 0, 31) for n in range(7))))
    model.save("m.aln")
    header = ",".join(field.name for field in model.layout.fields)
    np.savetxt("rows.csv", rows_for(model, 30), "%d", ",", header=header, comments="")
    result = alnhdl_json("sim", "m.aln", "rows.csv", "--input-beat", 3, "--scores", "--vcd", "w aves.vcd")
    assert (result["samples"], result["mismatches"], result["simulator"]) == (30, 0, "icarus")
    assert result["cycles_per_sample"] == 3
    assert "out_lead" in (workplace / "w aves.vcd").read_text()


def test_without_a_simulator_amaranth_runs_the_bench_and_says_so(monkeypatch):
    random_model(4).save("m.aln")
    monkeypatch.setenv("PATH", "")
    result = alnhdl("sim", "m.aln", "--rows", 20, "--target", "ice40", "--json")
    assert '"simulator": "amaranth"' in result.stdout and '"mismatches": 0' in result.stdout
    assert "without cocotb" in result.stderr
    assert "Icarus" in alnhdl("sim", "m.aln", "--stage", "netlist", status=2).stderr


@pytest.mark.parametrize(
    "family", ["ice40", *(pytest.param(name, marks=pytest.mark.full) for name in ("ecp5", "gowin", "xc7"))]
)
@pytest.mark.parametrize("arch", ["parallel", pytest.param("banked", marks=pytest.mark.full)])
def test_the_synthesized_netlist_equals_the_model(family, arch):
    model = random_model(1)
    simulate(model, rows_for(model, 20), CoreOptions(arch, FAMILIES[family]), stage="netlist").check()


@pytest.mark.full
def test_a_long_job_goes_to_verilator(workplace):  # noqa: F811
    model = random_model(5)
    run = simulate(model, rows_for(model, 2000), CoreOptions("banked"))
    assert (run.simulator, run.mismatches) == ("verilator", 0)


@pytest.mark.full
def test_a_model_of_large_images_exports_and_simulates():
    pixels = tuple(Number(f"p{n}", 8, 0, 255) for n in range(128 * 128))
    random_model(6, layout=Layout(pixels, (128, 128))).save("m.aln")
    assert alnhdl_json("export", "m.aln", "-o", "m.v")["cycles_per_sample"] == 128
    assert alnhdl_json("sim", "m.aln", "--rows", 8)["mismatches"] == 0
