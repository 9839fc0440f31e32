"""The size of a model's parallel core, counted on the very netlist that is exported."""

from collections import Counter

from alnhdl.model import Model
from alnhdl.netlist.cells import PARTS, Lut, Netlist
from alnhdl.netlist.family import Family
from alnhdl.netlist.lowering import lower, noise_step


def count_luts(model: Model, family: Family) -> int:
    """Return the LUTs of the default export. Synthesis may find fewer, never more."""
    return sum(lut_breakdown(model, family).values())


def lut_breakdown(model: Model, family: Family) -> dict[str, int]:
    """Return `count_luts` by part. A LUT that does the work of two parts counts under one."""
    luts = netlist_luts(lower(model, family).netlist, family)
    luts["handshake"] = family.handshake_luts
    if model.encoder.noisy:
        luts += netlist_luts(noise_step(family), family)
        luts["handshake"] += family.handshake_luts
    return {part: luts[part] for part in PARTS}


def netlist_luts(netlist: Netlist, family: Family) -> Counter[str]:
    luts: Counter[str] = Counter()
    for cell in netlist.cells:
        if isinstance(cell, Lut):
            luts[cell.part] += 1 << max(len(cell.pins) - family.lut_size, 0)
        else:
            luts.update(stage.lut.part for stage in cell.stages)
            luts[cell.stages[-1].lut.part] += -len(cell.stages) % family.chain_step
    return luts
