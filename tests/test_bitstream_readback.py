"""A finished iCEBreaker bitstream, turned back into Verilog, answers the host code at its own baud rate."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from types import SimpleNamespace

import pytest
from amaranth import ClockSignal, Const, Elaboratable, Instance, Signal
from amaranth.back import rtlil
from flow_helpers import rows_for, run
from random_models import random_model

from alnhdl.boards import board_named
from alnhdl.flow.building import build_for_board
from alnhdl.flow.synthesis import cell_library
from alnhdl.gateware.protocol import BAUD
from alnhdl.gateware.verilog import rtlil_to_verilog
from alnhdl.host.serial_board import SerialBoard
from alnhdl.sim.simulators import build_verilator, play_under_cocotb
from alnhdl.sim.virtual_board import Cable, Terminal
from alnhdl.tools.running import run_tool, run_yosys


class Chip(Elaboratable):
    """What `Cable` needs of a design. The pins are named by number, so the constraints are tested too."""

    divisor, link = round(12e6 / BAUD), SimpleNamespace(busy=Const(1))

    def __init__(self):
        self.rx, self.tx = Signal(init=1), Signal()

    def elaborate(self, platform):
        return Instance("chip", i_pin_35=ClockSignal(), i_pin_6=self.rx, o_pin_9=self.tx)


class HostIsDone(Exception):
    pass


@pytest.mark.full
def test_the_host_talks_to_the_bitstream(tmp_path):
    model, board = random_model(1), board_named("icebreaker")
    shutil.copy(build_for_board(model, board).path, tmp_path / "top.bin")
    run_tool("iceunpack", ["top.bin", "top.asc"], tmp_path)
    (tmp_path / "chip.v").write_text(run("icebox_vlog", "-l", "-d", "sg48", "top.asc", cwd=tmp_path))
    run_yosys("read_verilog chip.v; proc; write_verilog -noattr chip.v", tmp_path)  # it declares ports twice
    cable = rtlil.convert(Cable(Chip()), "harness", emit_src=False)
    (tmp_path / "cable.v").write_text(rtlil_to_verilog(cable))
    sources = [tmp_path / "cable.v", tmp_path / "chip.v", *cell_library(board.family)]
    codes, terminal, asked = rows_for(model, 30), Terminal(tmp_path / "port"), []

    def ask():
        with SerialBoard(terminal.note.read_text(), model, timeout=120) as host:
            return host.output_words(codes)

    def watch(ready):
        if ready:
            asked.append(pool.submit(ask))
        if asked and asked[0].done():
            raise HostIsDone

    with ThreadPoolExecutor(1) as pool, suppress(HostIsDone):
        play_under_cocotb(terminal, build_verilator(sources, tmp_path, False), tmp_path, watch)
    assert asked[0].result() == model.output_words(codes)
