"""From a network of gates to cells: merge gates, settle polarities, and pair functions in dual LUTs."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from alnhdl.netlist import truth
from alnhdl.netlist.cells import TRUE, Cell, Chain, Lut, Netlist
from alnhdl.netlist.logic import Gate, Logic
from alnhdl.netlist.pairing import pair_luts

# The share of a dual LUT that a gate of so many pins takes, given its chance of finding a partner.
_SHARES = (0, 0.3, 0.35, 0.5, 0.7, 0.8, 1)


def merge_gates(logic: Logic, roots: Sequence[int]) -> None:
    """Dissolve each gate that all its readers have room for. It stays defined, but nothing reads it."""
    gates, size = logic.gates, logic.family.lut_size
    live = logic.readers(roots)
    fixed = {root & ~1 for root in roots}
    fixed.update(pin & ~1 for item in logic.order if isinstance(item, Chain) for pin in item.pins)
    nets = [item for item in logic.order if isinstance(item, int) and item in live]
    readers = defaultdict(set)
    for net in nets:
        for pin in gates[net].pins:
            readers[pin].add(net)

    def pays(net: int) -> bool:
        saved = _SHARES[min(len(gates[net].pins), size)]
        for reader in readers[net]:
            pins = len({*gates[reader].pins, *gates[net].pins}) - 1
            if max(pins, len(gates[reader].pins)) > size:
                return False
            saved -= _SHARES[pins] - _SHARES[len(gates[reader].pins)]
        return saved > 0 or not logic.family.dual

    for net in nets:
        if net not in fixed and pays(net):
            for pin in gates[net].pins:
                readers[pin].discard(net)
            for reader in readers.pop(net):
                old = gates[reader]
                pins = sorted(logic.support(old.pins, [net]))
                table = truth.look_up(old.table, *logic.tables(old.pins, pins, [net]))
                table, kept = truth.without_idle_pins(table & truth.all_ones(len(pins)), pins)
                gates[reader] = Gate(kept, table, old.part)
                for pin in old.pins:
                    readers[pin].discard(reader)
                for pin in kept:
                    readers[pin].add(reader)


def map_cells(logic: Logic, outputs: Sequence[int]) -> Netlist:
    merge_gates(logic, outputs)
    dual = logic.family.dual
    live = logic.readers(outputs)
    items = [
        item
        for item in logic.order
        if (item in live if isinstance(item, int) else any(net in live for net in item.outputs))
    ]
    exact = {*outputs, *(pin for item in items if isinstance(item, Chain) for pin in _exact_pins(item, dual))}
    complements = {literal for literal in exact if literal & 1 and literal > TRUE}
    flipped = {literal ^ 1 for literal in complements if literal ^ 1 in logic.gates} - exact
    rewire = partial(_read_complements, flipped)
    cells: list[Cell] = []

    def add_inverters(nets: Sequence[int], part: str) -> None:
        cells.extend(Lut((net,), (0b01,), (net + 1,), part) for net in nets if net + 1 in complements)

    made = {net for item in items for net in ((item,) if isinstance(item, int) else item.outputs)}
    add_inverters(sorted({literal ^ 1 for literal in complements} - made), "encoder")
    for item in items:
        if isinstance(item, Chain):
            cells.append(Chain(item.carry_in, tuple(s._replace(lut=rewire(s.lut)) for s in item.stages)))
            add_inverters(item.outputs, item.stages[-1].lut.part)
            continue
        pins, table, part = logic.gates[item]
        if item in flipped:
            cells.append(rewire(Lut(pins, (table ^ truth.all_ones(len(pins)),), (item + 1,), part)))
        else:
            cells.append(rewire(Lut(pins, (table,), (item,), part)))
            add_inverters([item], part)
    return Netlist(pair_luts(cells) if dual else cells, list(outputs))


def _exact_pins(chain: Chain, dual: bool) -> list[int]:
    """Return the literals that a chain takes where no table can undo an inversion."""
    pins = [chain.carry_in, *(stage.bypass for stage in chain.stages if stage.bypass is not None)]
    return pins + [pin for stage in chain.stages for pin in stage.lut.pins[5 if dual else 0 :]]


def _read_complements(flipped: set[int], lut: Lut) -> Lut:
    if flipped.isdisjoint(lut.pins):
        return lut
    tables = lut.tables
    for place, pin in enumerate(lut.pins):
        if pin in flipped:
            tables = tuple(truth.invert_pin(table, place, len(lut.pins)) for table in tables)
    return lut._replace(pins=tuple(pin + (pin in flipped) for pin in lut.pins), tables=tables)
