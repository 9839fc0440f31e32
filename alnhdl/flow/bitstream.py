"""One run of the toolchain: a design in a board's pins and clock, through to a bitstream."""

import json
import shutil
import struct
import zlib
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
from amaranth import ClockDomain, Elaboratable, Module
from amaranth.lib import io

from alnhdl.boards import Board
from alnhdl.flow import TIME_LIMIT
from alnhdl.flow.routing import Congested, nextpnr_command, place_and_route
from alnhdl.flow.synthesis import RECIPES, count_cells
from alnhdl.gateware.pll import Clocking, ClockSource
from alnhdl.tools.cache import cached, scratch
from alnhdl.tools.running import run_tool, run_yosys, tool_identity

_BITSTREAMS = {"ice40": "top.bin", "ecp5": "top.bit", "gowin": "top.fs"}
_KEPT = (".pcf", ".lpf", ".cst", ".tim", ".bin", ".bit", ".fs")


@dataclass(frozen=True)
class Tools:
    native: bool = False
    seconds: float | None = TIME_LIMIT  # for each place and route
    seed: int = 1
    tuned: bool = True  # else nextpnr's own choice of router


@dataclass(frozen=True)
class Build:
    """What came of a run. Too large a design has a `shortage`; too slow a one has no bitstream either."""

    luts: int
    ffs: int
    brams: int
    logic_cells: int = 0  # placed, with those that hold only a flip-flop or a carry
    shortage: str = ""
    nearly_routed: bool = False
    fmax_mhz: float = 0
    bitstream: Path | None = None  # in the cache, beside its constraints and nextpnr's log


class Top(Elaboratable):
    """Puts a design with `rx` and `tx` on the board's UART pins and clock."""

    def __init__(self, design: Any, clock: ClockSource) -> None:
        self._design, self._clock = design, clock

    def elaborate(self, platform: Any) -> Module:
        m, uart = Module(), platform.request("uart", dir="-")
        m.domains.sync = ClockDomain()
        m.submodules.clock, m.submodules.design = self._clock, self._design
        m.submodules.rx, m.submodules.tx = rx, tx = io.Buffer("i", uart.rx), io.Buffer("o", uart.tx)
        m.d.comb += [self._design.rx.eq(rx.i), tx.o.eq(self._design.tx)]
        return m


def build_bitstream(design: Any, board: Board, clocking: Clocking, tools: Tools) -> Build:
    """Build the design, or find it in the cache. A design that failed is remembered too."""
    top = Top(design, ClockSource(clocking, on_pll_pad=board.clock_on_pll_pad))
    run = _Run(board.new_platform().prepare(top, emit_src=False).files, board, clocking.mhz, tools)
    entry = cached(run.inputs(), run.fill)
    bitstream = entry / _BITSTREAMS[board.family_name]
    build = Build(**json.loads((entry / "build.json").read_bytes()))
    return replace(build, bitstream=bitstream if bitstream.exists() else None)


class _Run:
    """Follows Amaranth's build plan for the board, but for synthesis, which is our own."""

    def __init__(self, files: dict[str, str], board: Board, mhz: float, tools: Tools) -> None:
        self.files, self.board, self.mhz, self.tools = files, board, mhz, tools
        _, routing, self.packing, *self.afterwards = json.loads(files["build_top.json"])["commands"]
        self.routing = [
            *nextpnr_command(routing, tuned=tools.tuned),
            "--freq",
            f"{mhz:g}",
            "--seed",
            str(tools.seed),
        ]
        self.netlist, self.recipe = routing[routing.index("--json") + 1], RECIPES[board.family_name]
        steps = self.recipe.script.format(f"{self.recipe.command} -top top")
        # Left to infer the read ports itself, Yosys sees where it needs no logic for a read during a write.
        self.script = f"read_rtlil top.il; proc; memory_nordff; {steps}; write_json {self.netlist}"

    def inputs(self) -> list[str]:
        names = ("yosys", self.routing[0], self.packing[0])
        versions = [tool_identity(name, native=self.tools.native) for name in names]
        room = f"{self.board.luts} {self.board.block_rams}"
        return [*self.files.values(), self.script, *self.routing, *versions, room]

    def fill(self, entry: Path) -> None:
        with scratch() as folder:
            for name, content in self.files.items():
                (folder / name).write_text(content, encoding="utf-8")
            build = self._synthesize(folder)
            build = build if build.shortage else self._route(folder, build)
            if build.fmax_mhz >= self.mhz:
                self._pack(folder)
            (entry / "build.json").write_bytes(msgspec.json.encode(build))
            for path in folder.iterdir():
                if path.suffix in _KEPT:
                    shutil.move(path, entry)

    def _synthesize(self, folder: Path) -> Build:
        run_yosys(self.script, folder, native=self.tools.native)
        cells = json.loads((folder / self.netlist).read_bytes())["modules"]["top"]["cells"].values()
        size = count_cells(cells, self.recipe)
        shortage = self.board.shortage(size["luts"], size["ffs"], size["brams"])
        return Build(size["luts"], size["ffs"], size["brams"], shortage=shortage)

    def _route(self, folder: Path, build: Build) -> Build:
        try:
            routed = place_and_route(
                self.routing, folder, native=self.tools.native, seconds=self.tools.seconds
            )
        except Congested as congested:
            build = replace(build, shortage=str(congested), nearly_routed=congested.narrowly)
            return replace(build, logic_cells=congested.logic_cells)
        return replace(build, fmax_mhz=routed.fmax_mhz, logic_cells=routed.logic_cells)

    def _pack(self, folder: Path) -> None:
        run_tool(self.packing[0], self.packing[1:], folder, native=self.tools.native)
        for command in self.afterwards:
            if command[0] == "dfu-suffix":
                _add_dfu_suffix(folder / _BITSTREAMS[self.board.family_name], command)


def _add_dfu_suffix(bitstream: Path, command: list[str]) -> None:
    """Do what `command` would: no pip package has dfu-suffix."""
    vendor, product = (int(command[command.index(option) + 1], 16) for option in ("-v", "-p"))
    body = bitstream.read_bytes() + struct.pack("<4H3sB", 0xFFFF, product, vendor, 0x0100, b"UFD", 16)
    bitstream.write_bytes(body + struct.pack("<I", zlib.crc32(body) ^ 0xFFFFFFFF))
