"""What differs between FPGA families."""

from dataclasses import dataclass

from alnhdl.errors import require


@dataclass(frozen=True)
class Family:
    name: str
    lut_size: int
    wide_pins: int = 0  # pins that the multiplexers between neighbouring LUTs add; each doubles the LUTs
    dual: bool = False  # a LUT gives two functions of `lut_size - 1` pins, and both can feed a carry chain
    # A chain spends cells to get its carry in and out, which short adders do not win back.
    shortest_chain: int | None = None
    chain_step: int = 1  # stages in one primitive of the chain, if its unused LUTs are lost
    handshake_luts: int = 1  # what synthesis makes of a pipeline's enable and reset


GENERIC = Family("generic", 6)
FAMILIES = {
    family.name: family
    for family in (
        Family("ice40", 4, shortest_chain=3, handshake_luts=2),
        Family("ecp5", 4, wide_pins=2, shortest_chain=6, chain_step=2),
        Family("gowin", 4, wide_pins=2, shortest_chain=4),
        Family("xc7", 6, wide_pins=2, dual=True),
        GENERIC,
    )
}


def family_named(name: str) -> Family:
    require(name in FAMILIES, f"there is no FPGA family {name!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[name]
