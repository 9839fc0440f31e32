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
    """How Yosys is used for one family. In a script, `{0}` stands for the command."""

    command: str
    luts: Mapping[str, int]  # the LUTs that each kind of cell takes on the chip
    flip_flops: str  # how their names begin
    block_rams: Mapping[str, int]
    library: str  # simulation models of the cells
    without_pins: str = ""  # options for a core alone
    script: str = "{0}"
    script_to_simulate: str = ""  # leaves memories alone, where the library has no model of block RAM


RECIPES = {
    "ice40": Recipe(
        "synth_ice40",
        luts={"SB_LUT4": 1},
        flip_flops="SB_DFF",
        block_rams={"SB_RAM40_4K": 1},
        library="ice40/cells_sim.v",
        # Yosys 0.71 reorders a block's contents with XORs, so undefined padding would wipe out real bits.
        script="{0} -run :map_ram; memory_libmap -lib +/ice40/brams.txt; "
        "setundef -zero -params t:$__ICE40_RAM4K_; techmap -map +/ice40/brams_map.v; {0} -run map_ffram:",
    ),
    "ecp5": Recipe(
        "synth_ecp5 -nowidelut",
        luts={"LUT4": 1, "CCU2C": 2, "TRELLIS_DPR16X4": 6},
        flip_flops="TRELLIS_FF",
        block_rams={"DP16KD": 1, "PDPW16KD": 1},
        library="ecp5/cells_sim.v",
        script_to_simulate="{0} -run :map_ram; opt -fast -fine; {0} -run map_gates:",
    ),
    "gowin": Recipe(
        "synth_gowin -nowidelut -nolutram -nodsp",
        luts=dict.fromkeys(("LUT1", "LUT2", "LUT3", "LUT4", "ALU"), 1),
        flip_flops="DFF",
        block_rams=dict.fromkeys(("SP", "SPX9", "DPB", "DPX9B", "SDPB", "SDPX9B", "pROM", "pROMX9"), 1),
        library="gowin/cells_sim.v",
        without_pins="-noiopads",
        script_to_simulate="{0} -run :map_ram; opt -fast -fine; {0} -run map_gates:map_cells; "
        "techmap -map +/gowin/cells_map.v; blackbox =A:whitebox",
    ),
    "xc7": Recipe(
        "synth_xilinx -family xc7 -flatten -abc9 -nodsp -nolutram -nosrl",
        luts=dict.fromkeys(("INV", "LUT1", "LUT2", "LUT3", "LUT4", "LUT5", "LUT6", "LUT6_2"), 1),
        flip_flops="FD",
        block_rams={"RAMB18E1": 1, "RAMB36E1": 2},
        library="xilinx/cells_sim.v",
        without_pins="-noiopad -noclkbuf",
        script_to_simulate="{0} -run :map_memory; opt -fast -fine; {0} -run fine:",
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
    template = (to_simulate and recipe.script_to_simulate) or recipe.script
    steps = template.format(f"{recipe.command} -top {TOP} {recipe.without_pins}")
    # What synthesis leaves undefined, such as a block RAM's unused words, is 0 on the chip.
    writing = "write_json netlist.json; setundef -zero -params; splitnets; write_verilog -noattr netlist.v"
    script = f"read_verilog core.v; {steps}; {writing}"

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
