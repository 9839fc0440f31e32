"""A netlist's cells as each family's own primitives, or as portable logic."""

from collections.abc import Callable, Sequence

from amaranth import Cat, Const, Instance, Module, Signal, Value

from alnhdl.netlist import truth
from alnhdl.netlist.cells import Cell, Chain, Lut
from alnhdl.netlist.family import Family

Wire = Callable[[int], Value]  # from a literal to its value

# The multiplexers that join two LUTs, then two of those: cell, and its select, low, high and output pins.
_WIDE_MUXES = {
    "xc7": [(cell, "S", "I0", "I1", "O") for cell in ("MUXF7", "MUXF8")],
    "ecp5": [("PFUMX", "C0", "BLUT", "ALUT", "Z"), ("L6MUX21", "SD", "D0", "D1", "Z")],
    "gowin": [(cell, "S0", "I0", "I1", "O") for cell in ("MUX2_LUT5", "MUX2_LUT6")],
}


def table_value(table: int, pins: Sequence[Value]) -> Value:
    return Const(table, 1 << len(pins)).bit_select(Cat(pins), 1)


def add_cell(m: Module, family: Family, cell: Cell, wire: Wire) -> None:
    if isinstance(cell, Chain):
        _carry4_chain(m, family, cell, wire)
    else:
        _lut(m, family, cell, wire, [wire(output) for output in cell.outputs])


def _lut(m: Module, family: Family, lut: Lut, wire: Wire, outputs: Sequence[Value]) -> None:
    pins = [wire(pin) for pin in lut.pins]
    if len(outputs) == 1:
        _table(m, family, lut.tables[0], pins, outputs[0])
        return
    # O6 reads the whole table and O5 its lower half, so a constant 1 on I5 gives each a half of its own.
    first, second = lut.tables
    init = first if len(pins) == 6 else first << 32 | second
    pins += [Const(0)] * (5 - len(pins)) + [Const(1)]
    ports = {f"i_I{place}": pin for place, pin in enumerate(pins[:6])}
    m.submodules += Instance("LUT6_2", p_INIT=Const(init, 64), o_O6=outputs[0], o_O5=outputs[1], **ports)


def _table(
    m: Module, family: Family, table: int, pins: list[Value], output: Value, **attributes: int
) -> None:
    if family.name not in ("xc7", "ice40", "ecp5", "gowin") or not pins:
        m.d.comb += output.eq(table_value(table, pins))
    elif len(pins) > family.lut_size:
        halves = Signal(name="low"), Signal(name="high")
        for part, half in zip(truth.cofactors(table, len(pins) - 1, len(pins)), halves, strict=True):
            _table(m, family, part, pins[:-1], half, a_keep=1)  # a multiplexer cannot share its LUTs
        cell, select, low, high, out = _WIDE_MUXES[family.name][len(pins) - family.lut_size - 1]
        m.submodules += Instance(
            cell, ("i", select, pins[-1]), ("i", low, halves[0]), ("i", high, halves[1]), ("o", out, output)
        )
    elif family.name in ("xc7", "gowin"):
        ports = {f"i_I{place}": pin for place, pin in enumerate(pins)}
        ports["o_O" if family.name == "xc7" else "o_F"] = output
        m.submodules += Instance(
            f"LUT{len(pins)}", p_INIT=Const(table, 1 << len(pins)), **ports, **attributes
        )
    else:
        cell, init, names = (
            ("SB_LUT4", "LUT_INIT", ("I0", "I1", "I2", "I3", "O"))
            if family.name == "ice40"
            else ("LUT4", "INIT", "ABCDZ")
        )
        padded = pins + [Const(0)] * (4 - len(pins))
        repeated = sum(table << start for start in range(0, 16, 1 << len(pins)))
        ports = {f"i_{name}": pin for name, pin in zip(names, padded, strict=False)}
        ports |= {f"p_{init}": Const(repeated, 16), f"o_{names[-1]}": output}
        m.submodules += Instance(cell, **ports, **attributes)


def _carry4_chain(m: Module, family: Family, chain: Chain, wire: Wire) -> None:
    propagates, generates = [], []
    for stage in chain.stages:
        propagate = Signal(name="propagate")
        second = Signal(name="generate") if stage.bypass is None else wire(stage.lut.outputs[0])
        _lut(m, family, stage.lut, wire, [propagate, second])
        propagates.append(propagate)
        generates.append(second if stage.bypass is None else wire(stage.bypass))
    first, below = wire(chain.carry_in), Value.cast(Const(0))
    for start in range(0, len(chain.stages), 4):
        stages = chain.stages[start : start + 4]
        unused = [Const(0)] * (4 - len(stages))
        spare_sums, spare_carries = ([Signal(name="unused") for _ in unused] for _ in range(2))
        m.submodules += Instance(
            "CARRY4",
            i_CYINIT=first,
            i_CI=below,
            i_S=Cat(*propagates[start : start + 4], *unused),
            i_DI=Cat(*generates[start : start + 4], *unused),
            o_O=Cat(*(wire(stage.sum) for stage in stages), *spare_sums),
            o_CO=Cat(*(wire(stage.carry) for stage in stages), *spare_carries),
        )
        first, below = Const(0), wire(stages[-1].carry)
