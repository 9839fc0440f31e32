"""Synthesis of a core with Yosys, and counting what it takes."""

import json
import re
import shutil
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from alnhdl.errors import require
from alnhdl.gateware.core import Core
from alnhdl.gateware.verilog import DEFAULT_NAME as TOP
from alnhdl.gateware.verilog import to_verilog
from alnhdl.netlist.family import Family
from alnhdl.tools.cache import cached, scratch
from alnhdl.tools.running import run_yosys, tool_identity, yosys_data


@dataclass(frozen=True)
class Recipe:
    """How Yosys is used for one family."""

    command: str
    options: str  # for a board's whole design too
    without_pins: str
    luts: Mapping[str, int]  # the LUTs that each kind of cell takes on the chip
    flip_flops: tuple[str, ...]  # prefixes of cell names
    block_rams: Mapping[str, int]
    library: str  # simulation models of the cells
    models_block_ram: bool = False


RECIPES = {
    "ice40": Recipe(
        "synth_ice40",
        "",
        "",
        {"SB_LUT4": 1},
        ("SB_DFF",),
        {"SB_RAM40_4K": 1},
        "ice40/cells_sim.v",
        models_block_ram=True,
    ),
    "ecp5": Recipe(
        "synth_ecp5",
        "-nowidelut",
        "",
        {"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        ("TRELLIS_FF",),
        {"DP16KD": 1, "PDPW16KD": 1},
        "ecp5/cells_sim.v",
    ),
    "gowin": Recipe(
        "synth_gowin",
        "-nowidelut -nolutram -nodsp",
        "-noiopads",
        dict.fromkeys(("LUT1", "LUT2", "LUT3", "LUT4", "ALU"), 1),
        ("DFF",),
        dict.fromkeys(("SP", "SPX9", "DPB", "DPX9B", "SDPB", "SDPX9B", "pROM", "pROMX9"), 1),
        "gowin/cells_sim.v",
    ),
    "xc7": Recipe(
        "synth_xilinx",
        "-family xc7 -flatten -abc9 -nodsp -nolutram -nosrl",
        "-noiopad -noclkbuf",
        dict.fromkeys(("INV", "LUT1", "LUT2", "LUT3", "LUT4", "LUT5", "LUT6", "LUT6_2"), 1),
        ("FD",),
        {"RAMB18E1": 1, "RAMB36E1": 2},
        "xilinx/cells_sim.v",
    ),
}
_CHECK = re.compile(rb"\t+\$error\(\"unsupported")
_FED_BY_A_LUT = {"CARRY4": ("S",), "MUXF7": ("I0", "I1")}


@dataclass(frozen=True)
class Synthesis:
    luts: int
    ffs: int
    brams: int
    cells: dict[str, int]
    folder: Path  # in the cache: core.v and netlist.v

    @property
    def netlist(self) -> Path:
        return self.folder / "netlist.v"


def recipe_for(family: Family) -> Recipe:
    require(family.name in RECIPES, f"synthesis needs an FPGA family: give --target {'|'.join(RECIPES)}")
    return RECIPES[family.name]


def cell_library(family: Family) -> list[Path]:
    """Return the Verilog that a simulator needs beside a design for this family."""
    if family.name not in RECIPES:
        return []
    library = yosys_data(RECIPES[family.name].library)

    def copy(entry: Path) -> None:  # but for the checks of parameters, which Icarus 11 cannot parse
        for path in (library, *library.parent.glob("*.vh")):
            lines = path.read_bytes().splitlines(keepends=True)
            (entry / path.name).write_bytes(b"".join(line for line in lines if not _CHECK.match(line)))

    return [cached([str(library), tool_identity("yosys")], copy) / library.name]


def synthesize(core: Core, *, native: bool = False) -> Synthesis:
    """Synthesize the very Verilog that `export` writes, for the family in the core's options."""
    recipe_for(core.options.family)
    return synthesize_verilog(to_verilog(core), core.options.family, native=native)


def synthesize_verilog(
    verilog: str, family: Family, *, native: bool = False, to_simulate: bool = False
) -> Synthesis:
    """With `to_simulate`, memories stay behavioural where the family's block RAM has no model."""
    recipe = recipe_for(family)
    command = f"{recipe.command} -top {TOP} {recipe.options} {recipe.without_pins}"
    if to_simulate and not recipe.models_block_ram:
        memories, rest = ("map_memory", "fine") if family.name == "xc7" else ("map_ram", "map_gates")
        command = f"{command} -run :{memories}; opt -fast -undriven -fine; {command} -run {rest}:"
    script = (
        f"read_verilog core.v; {command}; write_json netlist.json; splitnets; write_verilog -noattr netlist.v"
    )

    def build(entry: Path) -> None:
        with scratch() as folder:
            (folder / "core.v").write_text(verilog, encoding="utf-8")
            run_yosys(script, folder, native=native)
            cells = json.loads((folder / "netlist.json").read_bytes())["modules"][TOP]["cells"].values()
            (entry / "size.json").write_text(json.dumps(count_cells(cells, recipe)))
            for name in ("core.v", "netlist.v"):
                shutil.move(folder / name, entry)

    entry = cached([script, repr(recipe), tool_identity("yosys", native=native), verilog], build)
    return Synthesis(**json.loads((entry / "size.json").read_bytes()), folder=entry)


def count_cells(cells: Iterable[dict[str, Any]], recipe: Recipe) -> dict[str, Any]:
    """Count a Yosys JSON netlist. On xc7, a carry or mux pin without a LUT of its own takes one more."""
    kinds: Counter[str] = Counter()
    unfed: Counter[int] = Counter()
    for cell in cells:
        kind, pins = cell["type"], cell["connections"]
        kinds[kind] += 1
        if kind in recipe.luts:
            unfed.subtract(pins.get("O", []) + pins.get("O6", []))
        unfed.update(net for pin in _FED_BY_A_LUT.get(kind, ()) for net in pins[pin] if isinstance(net, int))
    del kinds["$scopeinfo"]
    return {
        "luts": sum(kinds[kind] * luts for kind, luts in recipe.luts.items()) + (+unfed).total(),
        "ffs": sum(count for kind, count in kinds.items() if kind.startswith(recipe.flip_flops)),
        "brams": sum(kinds[kind] * blocks for kind, blocks in recipe.block_rams.items()),
        "cells": dict(sorted(kinds.items())),
    }
