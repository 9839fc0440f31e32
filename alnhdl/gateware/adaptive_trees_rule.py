"""Armstrong's adaptation in logic. `learn/adaptive_rule.py` states the rule, and equals this bit for bit.

Each signal here holds one bit of every node in a level: a few wide operations simulate far faster than
thousands of small ones.
"""

from functools import reduce
from operator import or_
from typing import Any

import numpy as np
from amaranth import Cat, Const, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from alnhdl.model import Trees
from alnhdl.model.teaching import ALERT_SAMPLES, level_order


def chain_of(trees: Trees) -> np.ndarray:
    """Return where each counter of the scan chain sits in the flattened `Trees.counters`."""
    places = np.arange(trees.counters.size).reshape(trees.counters.shape)
    return places[:, level_order(trees.depth)[0]].T.ravel()


class AdaptingTrees(wiring.Component):
    """A sample is `bits` and `desired`; `roots` answers it a cycle later.

    In that cycle `step` makes it count, to be learned from if `learn`, and applies the update that is due.
    `shift` moves the counters one place along their chain, from `chain_in` to `chain_out`.
    """

    def __init__(self, trees: Trees, bits: int) -> None:
        self.trees = trees
        count, width = len(trees.leaves), trees.counter_bits
        sample = {"bits": In(bits), "step": In(1), "desired": In(count), "learn": In(1), "roots": Out(count)}
        chain = {"shift": In(1), "chain_in": In(width), "chain_out": Out(width)}
        super().__init__(sample | chain | {"pending": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m, trees = Module(), self.trees
        counters = self._counters()
        alone = [[planes[-1] for planes in side] for side in counters]
        levels = self._answer(m, *alone)
        m.d.comb += self.roots.eq(levels[0])

        # One copy for each node of the widest level. Synthesis merges them; simulators copy a wire slowly.
        desired, learn, waiting = Signal(len(levels[-2]), reset_less=True), self.learn, []
        m.d.sync += desired.eq(self.desired.replicate(len(desired) // len(self.desired)))
        for _ in range(trees.delay):
            desired, *levels = (self._kept(m, value, reset_less=True) for value in (desired, *levels))
            waiting.append(learn := self._kept(m, learn, reset_less=False))
        m.d.comb += self.pending.eq(Cat(waiting).any())

        responsible = _wire(
            m, "responsible", self._learners(m, levels[0] ^ desired[: len(self.roots)], learn)
        )
        counted: list[list[Any]] = [[], []]
        for level in range(trees.depth):
            inputs, wanted, blamed = _halves(levels[level + 1]), desired[: len(responsible)], []
            for side in (0, 1):
                own, other = inputs[side], inputs[1 - side]
                counted[side].append(_counted(m, counters[side][level], responsible & own & ~other, wanted))
                # A child is let off only if its sibling was right, and would decide the node by itself.
                let_off = wanted & other & alone[1 - side][level] | ~(wanted | other | alone[side][level])
                blamed.append(responsible & ~let_off)
            responsible = _wire(m, "responsible", Cat(blamed))

        chain = [*counters[0], *counters[1], list(self.chain_in)]
        for planes, new_planes, following in zip(chain, counted[0] + counted[1], chain[1:], strict=False):
            for plane, new, incoming in zip(planes, new_planes, following, strict=True):
                m.d.sync += plane.eq(Mux(self.shift, Cat(plane[1:], incoming[0]), new))
        m.d.comb += self.chain_out.eq(Cat(plane[0] for plane in chain[0]))
        return m

    def _counters(self) -> list[list[list[Signal]]]:
        """Return [side][level][bit], the sides being the inputs (1, 0) and (0, 1)."""
        trees = self.trees
        ends = len(trees.leaves) * ((2 << np.arange(trees.depth - 1)) - 1)
        return [
            [
                [
                    Signal(len(level), init=as_number(level >> bit & 1), reset_less=True, name="counter")
                    for bit in range(trees.counter_bits)
                ]
                for level in np.split(side, ends)
            ]
            for side in trees.counters.ravel()[chain_of(trees)].reshape(2, -1)
        ]

    def _answer(self, m: Module, left_alone: list[Any], right_alone: list[Any]) -> list[Any]:
        """Return the values of each level, from the roots to the leaves."""
        literals = self.trees.leaves[:, level_order(self.trees.depth)[1]].T.ravel()
        signals = zip([Const(0), *self.bits], [Const(1), *_wire(m, "complements", ~self.bits)], strict=True)
        pairs, levels = list(signals), [Signal(len(literals), reset_less=True, name="leaves")]
        m.d.sync += levels[0].eq(Cat(pairs[literal >> 1][literal & 1] for literal in literals))
        for level in reversed(range(self.trees.depth)):
            left, right = _halves(levels[0])
            levels.insert(
                0, _wire(m, "values", left & (right | left_alone[level]) | right & right_alone[level])
            )
        return levels

    def _kept(self, m: Module, value: Any, reset_less: bool) -> Signal:
        register = Signal(len(value), reset_less=reset_less, name="kept")
        with m.If(self.step):
            m.d.sync += register.eq(value)
        return register

    def _learners(self, m: Module, wrong: Any, learn: Signal) -> Any:
        """Return which trees learn in this cycle: those that were wrong, now or a few samples ago."""
        learners, taught = [], self.step & learn
        for erred in _wire(m, "wrong", wrong):
            alert = Signal(range(ALERT_SAMPLES + 1))
            learners.append(taught & (erred | alert.any()))
            with m.If(self.shift):
                m.d.sync += alert.eq(0)
            with m.Elif(learners[-1]):
                m.d.sync += alert.eq(Mux(erred, ALERT_SAMPLES, alert - 1))
        return Cat(learners)


def _counted(m: Module, planes: list[Signal], moving: Any, up: Any) -> list[Any]:
    """Return the bit planes of saturating counters, after those that are `moving` step `up` or down."""
    stops = [plane ^ up for plane in planes]  # a carry, or a borrow, goes no further than such a bit
    toggles, counted = moving & reduce(or_, stops), []
    for plane, stop in zip(planes, stops, strict=True):
        toggles = _wire(m, "toggles", toggles)
        counted.append(plane ^ toggles)
        toggles &= ~stop
    return counted


def _halves(level: Any) -> tuple[Any, Any]:
    return level[: len(level) // 2], level[len(level) // 2 :]


def _wire(m: Module, name: str, value: Any) -> Signal:
    """Give a value a wire, since Amaranth repeats an expression wherever it is used."""
    wire = Signal(len(value), name=name)
    m.d.comb += wire.eq(value)
    return wire


def as_number(bits: np.ndarray) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")
