"""A combinational parallel core with its wires cut, so that a proof can take a few cells at a time."""

from collections.abc import Container

from amaranth import Cat, Module, Signal, Value

from alnhdl.gateware.parallel import ParallelCore, Wires
from alnhdl.gateware.primitives import add_cell
from alnhdl.netlist.cells import Cell, Chain, Lut, Word
from alnhdl.netlist.family import GENERIC


class Probes(Wires):
    """Puts the core in `m`, with a free input wherever one cell reads another.

    A claim assumes that the wires which it needs are `joined`. In the real core all are, so whatever is
    proved holds there, whichever wires are chosen.
    """

    def __init__(self, m: Module, core: ParallelCore) -> None:
        super().__init__([core.i.payload.data, core.noise])
        self._m, self._core, self._logic = m, core, core.lowered.logic
        core.wires = self
        m.submodules.core = core
        # By net: the literal that its cell drives, and the cell's end of the cut wire.
        self._cuts: dict[int, tuple[int, Signal]] = {}
        for cell in core.lowered.netlist.cells:
            for literal in cell.outputs:  # an inverter comes after its source, and stays whole
                if literal & ~1 not in self._cuts and (literal & ~1 in self._logic.gates or not literal & 1):
                    self._cuts[literal & ~1] = literal, Signal(name=f"made{literal}")
        chains = (item for item in self._logic.order if isinstance(item, Chain))
        self._chains = {net: chain for chain in chains for net in chain.outputs}
        self._read: set[int] = set()

    def pin(self, cell: Cell, stage: int, literal: int) -> Value:
        driven, end = self._cuts.get(literal & ~1, (None, None))
        return end if end is not None and literal == driven and literal in cell.outputs else self.at(literal)

    def bit(self, literal: int) -> Value:
        """Return a literal's value, whichever polarity the core has of it."""
        self._read.add(net := literal & ~1)
        present = self._cuts[net][0] if net in self._cuts else net
        return self.at(present) if present == literal else ~self.at(present)

    def word(self, word: Word) -> Value:
        return Cat(self.bit(literal) for literal in word)

    def joined(self, about: Word, given: Word, *, local: bool, past_chains: bool) -> Value:
        """Tell whether the wires into `about` are whole: back to `given` if `local`, else to the inputs."""
        start = self._cone(given, stop=self._cuts, past_chains=True) if local else set()
        nets = self._cone([*about, *given], stop=start & self._cuts.keys(), past_chains=past_chains) - start
        nets.update(net for end in list(nets) if end in self._chains for net in self._chains[end].outputs)
        ends = [self._cuts[net] for net in sorted(nets) if net in self._cuts]
        return Cat(self.at(literal) for literal, _ in ends) == Cat(end for _, end in ends)

    def finish(self) -> list[Value]:
        """Rebuild, beside the core, the values that were read but have no wire. Return the free inputs."""
        for item in reversed(self._logic.order):
            nets = item.outputs if isinstance(item, Chain) else (item,)
            if nets[0] in self._cuts or self._read.isdisjoint(nets):
                continue
            if isinstance(item, Chain):
                add_cell(self._m, self._logic.family, item, self.bit)
            else:
                pins, table, part = self._logic.gates[item]
                add_cell(self._m, GENERIC, Lut(pins, (table,), nets, part), self.bit)
        core = self._core
        ports = [core.i.payload.as_value(), core.i.valid, core.o.ready]
        return ports + [self.at(literal) for literal, _ in self._cuts.values()]

    def _cone(self, literals: Word, stop: Container[int], *, past_chains: bool) -> set[int]:
        """Return the nets that `literals` depend on, back to and including those in `stop`."""
        nets, pending = set(), list(literals)
        while pending:
            if (net := pending.pop() & ~1) not in nets:
                nets.add(net)
                if net in self._logic.gates and net not in stop:
                    pending += self._logic.gates[net].pins
                elif net in self._chains and net not in stop and past_chains:
                    pending += self._chains[net].pins
        return nets
