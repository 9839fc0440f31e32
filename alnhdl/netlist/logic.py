"""A network of gates under construction. Constants, inversions and repeats fold as it grows."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import NamedTuple

from alnhdl.netlist import truth
from alnhdl.netlist.cells import Chain, input_net
from alnhdl.netlist.family import Family


class Gate(NamedTuple):
    """A function that fits the family's LUT, with its wide multiplexers at most."""

    pins: tuple[int, ...]  # nets, never complements
    table: int
    part: str


class Logic:
    def __init__(self, family: Family, inputs: int) -> None:
        self.family = family
        self.part = "encoder"  # what new gates are counted under
        self.gates: dict[int, Gate] = {}  # by the net that each drives
        self.order: list[int | Chain] = []  # gates and chains, each after those that it reads
        self._levels: dict[int, int] = {}
        self._known: dict[tuple[int, tuple[int, ...]], int] = {}
        self._next_net = input_net(inputs)

    def new_net(self, level: int) -> int:
        net = self._next_net
        self._next_net += 2
        self._levels[net] = level
        return net

    def add_chain(self, chain: Chain, level: int) -> None:
        self.order.append(chain)
        self._levels |= dict.fromkeys(chain.outputs, level)

    def level(self, literal: int) -> int:
        """Count the cells on the longest path from an input. Constants come before inputs."""
        return self._levels.get(literal & ~1, -(literal < 2))

    def support(self, literals: Iterable[int], inline: Collection[int] = ()) -> set[int]:
        """Return the pins of a gate over `literals` that also does the work of the gates in `inline`."""
        pins: set[int] = set()
        for literal in literals:
            if literal in inline and (gate := self.gates.get(literal & ~1)):
                pins.update(gate.pins)
            elif literal > 1:
                pins.add(literal & ~1)
        return pins

    def tables(self, literals: Iterable[int], pins: Sequence[int], inline: Collection[int] = ()) -> list[int]:
        """Return each literal's truth table over `pins`."""
        tables = {
            pin & ~1: variable ^ -(pin & 1)
            for pin, variable in zip(pins, truth.variables(len(pins)), strict=True)
        }
        tables[0] = 0

        def table_of(literal: int) -> int:
            if literal in inline and (gate := self.gates.get(literal & ~1)):
                return truth.look_up(gate.table, *(tables[pin] for pin in gate.pins))
            return tables[literal & ~1]

        return [table_of(literal) ^ -(literal & 1) for literal in literals]

    def apply(self, function: Callable[..., int], *literals: int, inline: Collection[int] = ()) -> int:
        """Return the literal of a bitwise function of `literals`."""
        pins = sorted(self.support(literals, inline))
        return self._gate(function(*self.tables(literals, pins, inline)) & truth.all_ones(len(pins)), pins)

    def look_up(self, table: int, literals: Sequence[int]) -> int:
        return self.apply(partial(truth.look_up, table), *literals)

    def extend(self, function: Callable[..., int], last: int, *literals: int) -> int:
        """Like `apply`, and takes in the gate of `last` where both fit one LUT."""
        fits = len(self.support((last, *literals), [last])) <= self.family.lut_size
        return self.apply(function, last, *literals, inline=[last] if fits else [])

    def readers(self, roots: Iterable[int]) -> Counter[int]:
        """Count the uses of each net that `roots` depend on. A root is one use."""
        uses = Counter(root & ~1 for root in roots)
        for item in reversed(self.order):
            if isinstance(item, int):
                if item in uses:
                    uses.update(self.gates[item].pins)
            elif any(net in uses for net in item.outputs):
                uses.update(pin & ~1 for pin in item.pins)
        return uses

    def _gate(self, table: int, pins: Sequence[int]) -> int:
        table, pins = truth.without_idle_pins(table, pins)
        inverted = table & 1
        if len(pins) < 2:
            return sum(pins) + inverted
        key = (table ^ truth.all_ones(len(pins)) * inverted, pins)
        if key not in self._known:
            if len(pins) > self.family.lut_size + self.family.wide_pins:
                self._known[key] = self._split(*key)
            else:
                net = self._known[key] = self.new_net(1 + max(map(self.level, pins)))
                self.gates[net] = Gate(pins, key[0], self.part)
                self.order.append(net)
        return self._known[key] ^ inverted

    def _split(self, table: int, pins: Sequence[int]) -> int:
        """Build a table that is too wide from the tables for each value of its last pins."""
        if len(pins) == self.family.lut_size + 1:
            halves = (
                self._gate(half, pins[:-1]) for half in truth.cofactors(table, len(pins) - 1, len(pins))
            )
            return self.apply(truth.mux, pins[-1], *halves)
        a, b, c, d = (
            self._gate(part, pins[:-2]) for part in truth.cofactors(table, len(pins) - 2, len(pins))
        )
        # Two four-pin gates pick one of four: the first passes on its select when the second must choose.
        low, high = pins[-2:]
        first = self.apply(lambda s, t, a, b: truth.mux(t, truth.mux(s, a, b), s), low, high, a, b)
        return self.extend(lambda f, t, c, d: truth.mux(t, f, truth.mux(f, c, d)), first, high, c, d)
