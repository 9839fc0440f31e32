"""What differs between FPGA families."""

from dataclasses import dataclass

from alnhdl.errors import require


@dataclass(frozen=True)
class Family:
    name: str
    lut_size: int


GENERIC = Family("generic", 6)
FAMILIES = {
    family.name: family
    for family in (Family("ice40", 4), Family("ecp5", 4), Family("gowin", 4), Family("xc7", 6), GENERIC)
}


def family_named(name: str) -> Family:
    require(name in FAMILIES, f"there is no FPGA family {name!r}; choose from {', '.join(FAMILIES)}")
    return FAMILIES[name]
