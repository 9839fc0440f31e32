"""One run of the toolchain: a design in a board's pins and clock, through to a bitstream."""

import json
import shutil
import struct
import zlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amaranth import ClockDomain, Elaboratable, Module
from amaranth.lib import io

from alnhdl.boards import Board
from alnhdl.flow.routing import Congested, place_and_route
from alnhdl.flow.synthesis import RECIPES, count_cells
from alnhdl.gateware.pll import Clocking, ClockSource
from alnhdl.tools.cache import cached, scratch
from alnhdl.tools.running import run_tool, tool_identity

TIME_LIMIT = 900  # seconds of place and route
_SUFFIXES = {"ice40": ".bin", "ecp5": ".bit", "gowin": ".fs"}
# Amaranth still spells the Gowin commands for a nextpnr that has been replaced.
_RESPELLED = {
    "nextpnr-gowin": ["nextpnr-himbaechel-gowin"],
    "--family": ["--vopt", "family="],
    "--cst": ["--vopt", "cst="],
}


@dataclass(frozen=True)
class Tools:
    native: bool = False
    seconds: float | None = TIME_LIMIT
    seed: int = 1


@dataclass(frozen=True)
class Build:
    """What came of a run. Too large a design has a `shortage`; too slow a one has no bitstream either."""

    folder: Path  # in the cache: the bitstream, its constraints and the tools' logs
    luts: int
    ffs: int
    brams: int
    clock_mhz: float
    fmax_mhz: float = 0
    logic_cells: int = 0  # placed, with those that hold only a flip-flop or a carry
    shortage: str = ""
    bitstream: str = ""  # its name in `folder`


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
    options = RECIPES[board.family_name].options
    files = board.new_platform().prepare(top, emit_src=False, synth_opts=options).files
    synthesis, routing, packing, *rest = json.loads(files["build_top.json"])["commands"]
    routing = [*_respell(routing), "--freq", f"{clocking.mhz:g}", "--seed", str(tools.seed)]
    identities = [tool_identity(name, native=tools.native) for name, *_ in (synthesis, routing, packing)]

    def build(entry: Path) -> None:
        with scratch() as folder:
            for name, content in files.items():
                (folder / name).write_text(content, encoding="utf-8")
            result = _run(synthesis, routing, packing, folder, board, clocking, tools)
            if result.get("bitstream") and (dfu := next((c for c in rest if c[0] == "dfu-suffix"), None)):
                _add_dfu_suffix(folder / result["bitstream"], dfu)
            (entry / "build.json").write_text(json.dumps(result))
            for path in folder.iterdir():
                if path.suffix in (".pcf", ".lpf", ".cst", ".tim", ".rpt") or path.name == result.get(
                    "bitstream"
                ):
                    shutil.move(path, entry)

    entry = cached([*files.values(), *routing, *identities, f"{board.luts} {board.block_rams}"], build)
    return Build(entry, clock_mhz=clocking.mhz, **json.loads((entry / "build.json").read_bytes()))


def _run(
    synthesis: list[str],
    routing: list[str],
    packing: list[str],
    folder: Path,
    board: Board,
    clocking: Clocking,
    tools: Tools,
) -> dict[str, Any]:
    run_tool(synthesis[0], synthesis[1:], folder, native=tools.native)
    netlist = json.loads((folder / routing[routing.index("--json") + 1]).read_bytes())
    result = count_cells(netlist["modules"]["top"]["cells"].values(), RECIPES[board.family_name])
    del result["cells"]
    for key, what, most in (
        ("luts", "LUTs", board.luts),
        ("ffs", "flip-flops", board.luts),
        ("brams", "block RAMs", board.block_rams),
    ):
        if result[key] > most:
            return result | {"shortage": f"takes {result[key]:,} {what} of {most:,}"}
    try:
        report = place_and_route(routing, folder, native=tools.native, seconds=tools.seconds)
    except Congested as congested:
        return result | {"shortage": str(congested), "logic_cells": congested.logic_cells}
    result |= {"fmax_mhz": report.fmax_mhz, "logic_cells": report.logic_cells}
    if result["fmax_mhz"] >= clocking.mhz:
        run_tool(packing[0], packing[1:], folder, native=tools.native)
        result["bitstream"] = "top" + _SUFFIXES[board.family_name]
    return result


def _respell(command: list[str]) -> list[str]:
    words: list[str] = []
    for word in command:
        if words and words[-1].endswith("="):
            words[-1] += word
        else:
            words += _RESPELLED.get(word, [word])
    return words


def _add_dfu_suffix(bitstream: Path, command: list[str]) -> None:
    """Do what `command` would, by appendix B of the DFU 1.1 specification: no pip package has dfu-suffix."""
    vendor, product = (int(command[command.index(option) + 1], 16) for option in ("-v", "-p"))
    body = bitstream.read_bytes() + struct.pack("<4H3sB", 0xFFFF, product, vendor, 0x0100, b"UFD", 16)
    bitstream.write_bytes(body + struct.pack("<I", zlib.crc32(body) ^ 0xFFFFFFFF))
