"""A netlist's cells as each family's own primitives, or as portable logic."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from amaranth import Cat, Const, Instance, Module, Signal, Value

from alnhdl.netlist import truth
from alnhdl.netlist.cells import Cell, Chain, Lut, Stage
from alnhdl.netlist.family import Family

Wire = Callable[[int], Value]  # from a literal to its value


class Library(NamedTuple):
    """The names of a family's primitives and their pins."""

    lut: str  # {} stands for the number of inputs, where the family has a LUT of each size
    table: str
    inputs: Sequence[str]
    output: str
    muxes: Sequence[tuple[str, ...]]  # for two LUTs, then for four: cell, select, low, high and output
    chain: Callable[[Module, Family, Chain, Wire], None]


def add_cell(m: Module, family: Family, cell: Cell, wire: Wire) -> None:
    if isinstance(cell, Chain):
        _LIBRARIES[family.name].chain(m, family, cell, wire)
    elif len(cell.outputs) == 2:
        _dual_lut(m, cell, wire, *map(wire, cell.outputs))
    else:
        _lut(m, family, cell.tables[0], [*map(wire, cell.pins)], wire(cell.outputs[0]))


def _lut(m: Module, family: Family, table: int, pins: list[Value], output: Value, keep: bool = False) -> None:
    library = _LIBRARIES.get(family.name)
    if library is None:
        m.d.comb += output.eq(Const(table, 1 << len(pins)).bit_select(Cat(pins), 1))
    elif len(pins) > family.lut_size:
        halves = Signal(name="low"), Signal(name="high")
        for part, half in zip(truth.cofactors(table, len(pins) - 1, len(pins)), halves, strict=True):
            _lut(m, family, part, pins[:-1], half, keep=True)  # if Yosys shared it, it could not be placed
        cell, *inputs, out = library.muxes[len(pins) - family.lut_size - 1]
        ports = {f"i_{name}": value for name, value in zip(inputs, (pins[-1], *halves), strict=True)}
        m.submodules += Instance(cell, ("o", out, output), **ports)
    else:
        size = max(len(pins), 1) if "{}" in library.lut else family.lut_size
        repeated = sum(table << start for start in range(0, 1 << size, 1 << len(pins)))
        ports = {f"i_{name}": pin for name, pin in zip(library.inputs, _padded(pins, size), strict=False)}
        ports |= {f"p_{library.table}": Const(repeated, 1 << size), f"o_{library.output}": output}
        m.submodules += Instance(library.lut.format(size), *[("a", "keep", 1)] * keep, **ports)


def _padded(pins: Sequence[Value], count: int) -> list[Value]:
    return [*pins, *[Const(0)] * (count - len(pins))]


def _dual_lut(m: Module, lut: Lut, wire: Wire, o6: Value, o5: Value) -> None:
    """O6 reads the whole table and O5 its lower half, so a 1 on I5 gives each a half of its own."""
    first, second = lut.tables
    table = first if len(lut.pins) == 6 else first << 32 | second
    pins = [*_padded([*map(wire, lut.pins)], 5), Const(1)]
    ports = {f"i_I{place}": pin for place, pin in enumerate(pins[:6])}
    m.submodules += Instance("LUT6_2", p_INIT=Const(table, 64), o_O6=o6, o_O5=o5, **ports)


def _xc7_chain(m: Module, family: Family, chain: Chain, wire: Wire) -> None:
    """A place has one way out for its sum or its carry, so the last carry leaves as the next place's sum."""
    propagates, generates = [], []
    for stage in chain.stages:
        second = Signal(name="generate") if stage.bypass is None else wire(stage.lut.outputs[0])
        propagates.append(Signal(name="propagate"))
        generates.append(second if stage.bypass is None else wire(stage.bypass))
        _dual_lut(m, stage.lut, wire, propagates[-1], second)
    sums = [*(wire(stage.sum) for stage in chain.stages), wire(chain.stages[-1].carry)]
    carries = [wire(stage.carry) for stage in chain.stages[:-1]]
    places = len(sums) + -len(sums) % 4
    for outputs in (sums, carries):
        outputs += [Signal(name="spare") for _ in range(places - len(outputs))]
    for start in range(0, places, 4):
        group = slice(start, start + 4)
        m.submodules += Instance(
            "CARRY4",
            i_CYINIT=Const(0) if start else wire(chain.carry_in),
            i_CI=carries[start - 1] if start else Const(0),
            i_S=Cat(_padded(propagates[group], 4)),
            i_DI=Cat(_padded(generates[group], 4)),
            o_O=Cat(sums[group]),
            o_CO=Cat(carries[group]),
        )


def _groups(chain: Chain, size: int, wire: Wire) -> list[tuple[Value, tuple[Stage, ...]]]:
    """Cut a chain into groups of stages, each with the carry that comes in."""
    carries = [chain.carry_in, *(stage.carry for stage in chain.stages)]
    return [(wire(carries[at]), chain.stages[at : at + size]) for at in range(0, len(chain.stages), size)]


def _ice40_chain(m: Module, family: Family, chain: Chain, wire: Wire) -> None:
    """A carry cell shares a logic cell with the LUT that has the same signals on I1, I2 and I3."""
    for carry, (stage,) in _groups(chain, 1, wire):
        a, b = map(wire, stage.lut.pins)
        _lut(m, family, 0x6996, [Const(0), a, b, carry], wire(stage.sum))
        m.submodules += Instance("SB_CARRY", i_I0=a, i_I1=b, i_CI=carry, o_CO=wire(stage.carry))


def _ecp5_chain(m: Module, family: Family, chain: Chain, wire: Wire) -> None:
    """A CCU2C is two stages. With D at 1 its tables give A XOR B to propagate, and A to generate."""
    for carry, stages in _groups(chain, 2, wire):
        ports: dict[str, Value | str] = {}
        for half in range(2):
            a, b = map(wire, stages[half].lut.pins) if stages[half:] else (Const(0), Const(0))
            ports |= {f"i_A{half}": a, f"i_B{half}": b, f"i_C{half}": Const(0), f"i_D{half}": Const(1)}
            ports |= {f"p_INIT{half}": Const(0x66AA, 16), f"p_INJECT1_{half}": "NO"}
        if stages[1:]:
            ports |= {"o_S1": wire(stages[1].sum), "o_COUT": wire(stages[1].carry)}
            a, b = map(wire, stages[0].lut.pins)
            m.d.comb += wire(stages[0].carry).eq(a & b | carry & (a | b))  # has no pin; only `prove` reads it
        else:
            ports["o_S1"] = wire(stages[0].carry)
        m.submodules += Instance("CCU2C", i_CIN=carry, o_S0=wire(stages[0].sum), **ports)


def _gowin_chain(m: Module, family: Family, chain: Chain, wire: Wire) -> None:
    """Mode 2 adds while I3 is 1."""
    for carry, (stage,) in _groups(chain, 1, wire):
        a, b = map(wire, stage.lut.pins)
        outputs = {"o_SUM": wire(stage.sum), "o_COUT": wire(stage.carry)}
        m.submodules += Instance("ALU", p_ALU_MODE=2, i_I0=a, i_I1=b, i_I3=Const(1), i_CIN=carry, **outputs)


_NUMBERED = [f"I{pin}" for pin in range(6)]
_XC7_MUXES = [(cell, "S", "I0", "I1", "O") for cell in ("MUXF7", "MUXF8")]
_ECP5_MUXES = [("PFUMX", "C0", "BLUT", "ALUT", "Z"), ("L6MUX21", "SD", "D0", "D1", "Z")]
_GOWIN_MUXES = [(cell, "S0", "I0", "I1", "O") for cell in ("MUX2_LUT5", "MUX2_LUT6")]
_LIBRARIES = {
    "xc7": Library("LUT{}", "INIT", _NUMBERED, "O", _XC7_MUXES, _xc7_chain),
    "ice40": Library("SB_LUT4", "LUT_INIT", _NUMBERED, "O", (), _ice40_chain),
    "ecp5": Library("LUT4", "INIT", "ABCD", "Z", _ECP5_MUXES, _ecp5_chain),
    "gowin": Library("LUT{}", "INIT", _NUMBERED, "F", _GOWIN_MUXES, _gowin_chain),
}
