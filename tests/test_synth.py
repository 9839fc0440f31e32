"""Synthesis, bitstreams, fitting a board and flashing."""

import os
import shlex
import zlib
from pathlib import Path

import pytest
from flow_helpers import alnhdl, alnhdl_json, fake_program, workplace  # noqa: F401
from random_models import PLAIN_TESTS, random_model
from test_boards import OWN_BOARD

from alnhdl.boards import board_named
from alnhdl.errors import CheckFailed
from alnhdl.flow import bitstream, building, fit, routing
from alnhdl.flow.bitstream import Build
from alnhdl.flow.building import build_for_board
from alnhdl.flow.sizing import fitting_cores, parallel_cells
from alnhdl.flow.synthesis import RECIPES, count_cells
from alnhdl.gateware.core import CoreOptions
from alnhdl.model import load

pytestmark = [pytest.mark.usefixtures("workplace", "small_model")]
full = pytest.mark.full


@pytest.fixture
def small_model(workplace):  # noqa: F811
    model = random_model(1, pins=4, tests=PLAIN_TESTS)
    model.save("m.aln")
    return model


@pytest.fixture
def much_memory(workplace):  # noqa: F811
    """A board with little logic and plenty of block RAM."""
    Path("own.toml").write_text(OWN_BOARD.replace("= 16", "= 100").replace("1280", "3000"))
    return "own.toml"


@pytest.fixture
def toolchain(monkeypatch):
    """Stands in for the tools. Set `result` to a function of (design, clocking, tools)."""

    class Fake:
        def __init__(self):
            self.runs = []

        def __call__(self, design, _board, clocking, tools):
            self.runs.append((design.core.arch, design.core.latency, clocking.mhz, tools.seed))
            design._MustUse__silence = True
            outcome = self.result(design, clocking, tools)
            if isinstance(outcome, str):
                return Build(0, 0, 0, shortage=outcome)
            return Build(
                0, 0, 0, fmax_mhz=outcome, bitstream=Path("m.aln") if outcome >= clocking.mhz else None
            )

    monkeypatch.setattr(building, "build_bitstream", fake := Fake())
    return fake


def test_an_xc7_carry_pin_without_a_lut_of_its_own_counts_as_one():
    cells = [
        {"type": "LUT6_2", "connections": {"O6": [2], "O5": [3]}},
        {"type": "CARRY4", "connections": {"S": [2, 2, 3, "0"], "O": [4, 5, 6, 7]}},
        {"type": "MUXF7", "connections": {"I0": [4], "I1": ["1"], "O": [8]}},
        {"type": "FDRE", "connections": {}},
    ]
    size = count_cells(cells, RECIPES["xc7"])
    assert (size["luts"], size["ffs"]) == (1 + 3, 1)


@pytest.mark.parametrize(
    "family", ["xc7", *(pytest.param(name, marks=full) for name in ("ice40", "ecp5", "gowin"))]
)
def test_synth_counts_a_core_and_keeps_its_netlist(family):
    result = alnhdl_json("synth", "m.aln", "--target", family, "-o", "out")
    assert result["arch"] == "parallel" and result["luts"] > 24 and result["ffs"] and not result["brams"]
    assert "LUT" in Path("out/netlist.v").read_text()


def test_a_bitstream_is_built_once_and_flashed(workplace, monkeypatch, small_model):  # noqa: F811
    result = alnhdl_json("synth", "m.aln", "--board", "icebreaker")
    assert result["fmax_mhz"] > result["clock_mhz"] == 12
    assert b"\x7e\xaa\x99\x7e" in Path(result["bitstream"]).read_bytes()[:64]  # iCE40's preamble
    assert abs(parallel_cells(small_model, board_named("icebreaker")) / result["logic_cells"] - 1) < 0.2

    monkeypatch.setattr(bitstream._Run, "fill", None)  # from here on, all comes from the cache
    flash = ["flash", "m.aln", "--board", "icebreaker"]
    path = str(Path(result["bitstream"]).absolute())
    monkeypatch.setenv("PATH", str(workplace / "bin"))  # a real programmer is never reached
    assert shlex.split(alnhdl(*flash, "--dry-run").stdout) == ["iceprog", path]
    assert "apt install fpga-icestorm" in alnhdl(*flash, status=1).stderr
    fake_program(workplace / "bin", "iceprog", "echo Cannot find iCE FTDI USB device; exit 2")
    message = alnhdl(*flash, status=1).stderr
    assert "Cannot find iCE FTDI" in message and "plugged in" in message
    fake_program(workplace / "bin", "iceprog", 'printf %s "$*" > flashed')
    alnhdl(*flash)
    assert Path("flashed").read_text() == path


def test_flash_loads_volatile_memory_unless_asked(toolchain):
    toolchain.result = lambda *_: 100
    flash = ["flash", "m.aln", "--board", "ulx3s-85f", "--dry-run"]
    assert alnhdl_json(*flash)["command"][:-1] == ["openFPGALoader", "-b", "ulx3s"]
    assert "--write-flash" in alnhdl_json(*flash, "--write-flash")["command"]


@full
@pytest.mark.parametrize(("board", "clock"), [("own.toml", 50), ("orangecrab", 96), ("tangnano9k", 54)])
def test_each_family_builds_with_its_pll(board, clock):
    Path("own.toml").write_text(OWN_BOARD)
    result = alnhdl_json("synth", "m.aln", "--board", board, "--clock", clock)
    assert result["fmax_mhz"] >= result["clock_mhz"] == clock
    log = next(path.parent / "top.tim" for path in Path("the cache").glob("*/top.[bf]*")).read_text()
    assert f"PASS at {clock}.0" in log
    if board == "orangecrab":  # a DFU suffix: its vendor and product, and a CRC that closes the file
        written = Path(result["bitstream"]).read_bytes()
        assert written[-14:-5] == b"\xf0\x5a\x09\x12\x00\x01UFD" and zlib.crc32(written) == 0xFFFFFFFF


@full
def test_a_combinational_core_is_timed_from_pin_to_pin():
    random_model(2, "trees", nodes=8, tests=(0,)).save("aln.aln")
    assert 2 < alnhdl_json("synth", "aln.aln", "--board", "ulx3s-12f", "--pipeline", 0)["pin_to_pin_ns"] < 100


@full
def test_a_router_that_runs_out_of_work_or_time_says_what_to_change(monkeypatch):
    synth = ["synth", "m.aln", "--board", "icestick", "--arch", "parallel"]
    assert "--time-limit" in alnhdl(*synth, "--time-limit", 0.1, status=1).stderr
    monkeypatch.setattr(routing, "MOST_ROUNDS", 0)
    monkeypatch.setattr(routing, "TRIES_PER_CONNECTION", 0)
    message = alnhdl(*synth, status=1).stderr
    assert message.count("placed anew") == 2
    assert "runs out of routing" in message and "train --board icestick" in message
    assert not Path("build").exists()


def test_the_pipeline_is_deepened_until_it_meets_the_clock(toolchain, small_model):
    toolchain.result = lambda design, *_: 6 * design.core.latency
    built = build_for_board(small_model, board_named("ulx3s-12f"), clock_mhz=50)
    assert built.core.latency >= 9 > toolchain.runs[0][1] and built.clock_mhz == 50


def test_only_a_clock_that_nobody_asked_for_is_lowered(toolchain, small_model):
    toolchain.result = lambda *_: 46
    assert build_for_board(small_model, board_named("orangecrab")).clock_mhz == 40
    with pytest.raises(CheckFailed, match=r"reaches 46.0 MHz.*--clock 41"):
        build_for_board(small_model, board_named("orangecrab"), clock_mhz=48)
    assert toolchain.runs[-1][3] == 3  # a near miss gets other placements


def test_the_core_that_fits_is_picked(toolchain, much_memory, small_model):
    board, large = board_named(much_memory), random_model(1, nodes=1200, pins=4)
    assert [each.arch for each in fitting_cores(large, board, CoreOptions())] == ["banked"]
    toolchain.result = lambda design, *_: "runs out of routing" if design.core.arch == "parallel" else 100
    assert build_for_board(small_model, board).core.arch == "banked"


def test_a_model_that_cannot_fit_is_refused_before_any_tool_runs(toolchain, much_memory):
    random_model(1, nodes=1200, pins=4).save("large.aln")
    message = alnhdl("synth", "large.aln", "--board", much_memory, "--arch", "parallel", status=1).stderr
    assert "--arch banked" in message and "--board own.toml" in message
    assert "has room for its parallel core" in message
    random_model(1, nodes=8000).save("huge.aln")
    message = alnhdl("synth", "huge.aln", "--board", "icestick", status=1).stderr
    assert "block RAMs of the chip's 16" in message and "train --board icestick" in message
    assert not toolchain.runs


def test_fitting_a_board_trains_smaller_until_the_design_routes(toolchain):
    board, budgets = board_named("icestick"), []

    def train(luts, cost):
        budgets.append(luts)
        models = (random_model(1, nodes=nodes, pins=4) for nodes in range(300, 0, -20))
        return next(model for model in models if cost(model) <= luts)

    toolchain.result = lambda design, *_: "full" if parallel_cells(design.core.model, board) > 950 else 100
    assert 750 < parallel_cells(fit.fit_board(train, board), board) <= 950
    assert len(budgets) > 1 and budgets == sorted(budgets, reverse=True)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ([], "either --board"),
        (["--board", "icestick", "--target", "ecp5"], "either --board"),
        (["--board", "nope"], "no board 'nope'"),
        (["--target", "ecp5", "--clock", "50"], "need --board"),
        (["--board", "icestick", "--clock", "900"], "--clock 900"),
        (["--board", "icestick", "--clock", "nan"], "--clock"),
        (["--board", "icestick", "--arch", "lazy"], "no lazy core"),
        (["--board", "icestick", "--scores"], "--scores"),
        (["--board", "icestick", "--native"], "yosys is not on PATH"),
        (["--board", "icestick", "-o", "m.aln"], "m.aln"),
    ],
)
def test_bad_options_are_refused_with_the_cause(options, cause, monkeypatch, small_model):
    monkeypatch.setenv("PATH", os.devnull)
    assert cause in alnhdl("synth", "m.aln", *options, status=2).stderr
    assert load("m.aln").digest == small_model.digest
