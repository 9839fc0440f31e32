"""Board files, and the clocks that can be made on them."""

import re

import pytest
from flow_helpers import alnhdl_json
from hypothesis import given
from hypothesis import strategies as st

from alnhdl.boards import all_boards, board_named
from alnhdl.errors import InputError
from alnhdl.gateware.pll import clockings, nearest_clocking
from alnhdl.gateware.protocol import BAUD
from alnhdl.tools.running import run_tool

# Clock pin, MHz, RX and TX, from the constraint files that docs/boards.md lists.
PINS = {
    "icebreaker": ("35", 12, "6", "9"),
    "icestick": ("21", 12, "9", "8"),
    "ice40-hx8k": ("J3", 12, "B10", "B12"),
    "ulx3s-12f": ("G2", 25, "M1", "L4"),
    "ulx3s-85f": ("G2", 25, "M1", "L4"),
    "orangecrab": ("A9", 48, "N17", "M18"),
    "tangnano9k": ("52", 27, "18", "17"),
    "tangprimer20k": ("H11", 27, "T13", "M11"),
}
OWN_BOARD = """
family = "ice40"
luts = 1280
block_rams = 16
chip = { device = "iCE40HX1K", package = "TQ144" }
clock = { pin = "21", mhz = 25 }
uart = { rx = "73", tx = "74" }
"""


def pins_of(board):
    platform = board.new_platform()
    clock, uart = platform.request(platform.default_clk, dir="-"), platform.request("uart", dir="-")
    clock_pin, rx, tx = (port.io.metadata[0].name for port in (clock, uart.rx, uart.tx))
    return clock_pin, board.oscillator_mhz, rx, tx


def test_each_board_has_the_pins_of_its_constraint_file():
    assert {board.name: pins_of(board) for board in all_boards()} == PINS
    listed = {each["name"]: (each["family"], each["luts"]) for each in alnhdl_json("boards")["boards"]}
    assert listed.keys() == PINS.keys() and listed["icebreaker"] == ("ice40", 5280)


def test_a_board_file_needs_no_amaranth_platform(tmp_path):
    (tmp_path / "own.toml").write_text(OWN_BOARD)
    board = board_named(tmp_path / "own.toml")
    assert (board.name, pins_of(board)) == ("own", ("21", 25, "73", "74"))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('"ice40"', '"xc7"', "family"),
        ("luts = 1280", "", "luts"),
        ("luts = 1280", "luts = 1280\nspeed = 1", "speed"),
        ("luts =", "luts", "line 3"),
        ('"73"', '"73\\nset_io x 1"', "uart.rx"),
        ("uart =", "#", "`uart`"),
        ("clock =", "#", "`clock`"),
        ("chip =", "#", "`chip`"),
        ("iCE40HX1K", "iCE99", "iCE40UP5K"),
        ("chip =", 'platform = "no.Such"\n#', "amaranth_boards.no"),
        ("chip =", 'platform = "ulx3s.ULX3S_12F_Platform"\n#', "not of the family"),
    ],
)
def test_a_faulty_board_file_is_refused_with_the_cause(tmp_path, old, new, cause):
    (tmp_path / "own.toml").write_text(OWN_BOARD.replace(old, new))
    with pytest.raises(InputError, match=re.escape(cause)):
        board_named(tmp_path / "own.toml")


def test_an_unknown_board_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r"no board 'icebraker'.*icebreaker"):
        board_named("icebraker")


@pytest.mark.parametrize("mhz", [17, 30, 50, 100])
def test_the_ice40_pll_is_set_as_icepll_sets_it(tmp_path, mhz):
    printed = run_tool("icepll", ["-i", "12", "-o", str(mhz)], tmp_path)
    theirs = {name: int(value) for name, value in re.findall(r"(DIV.|FILTER_RANGE): +(\d+)", printed)}
    assert nearest_clocking("ice40", 12, mhz).pll == theirs


@pytest.mark.parametrize("mhz", [50, 100, 200])
def test_the_ecp5_pll_is_set_as_ecppll_sets_it(tmp_path, mhz):
    printed = run_tool("ecppll", ["-i", "25", "-o", str(mhz)], tmp_path)
    pll = nearest_clocking("ecp5", 25, mhz).pll
    ours = [pll["CLKI_DIV"], pll["CLKFB_DIV"], pll["CLKOP_DIV"]]
    assert ours == [int(value) for value in re.findall(r"divisor: (\d+)", printed)]


@given(st.sampled_from(all_boards()))
def test_every_clock_can_keep_the_baud_rate(board):
    for clocking in clockings(board.family_name, board.oscillator_mhz):
        divisor = clocking.mhz * 1e6 / BAUD
        assert abs(round(divisor) / divisor - 1) < 0.02


def test_a_clock_out_of_reach_is_refused_with_the_nearest():
    assert not nearest_clocking("ice40", 12, 12).pll
    assert nearest_clocking("ice40", 12, 6).divider == 2
    with pytest.raises(InputError, match="the nearest is 270"):
        nearest_clocking("ice40", 12, 400)
