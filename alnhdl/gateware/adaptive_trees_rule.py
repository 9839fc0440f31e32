"""Armstrong's adaptation in logic. `learn/adaptive_rule.py` states the rule, and equals this bit for bit.

Each signal here holds one bit of every node in a level, or of all nodes: a few wide operations simulate far
faster than thousands of small ones, and synthesize to the same LUTs.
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
    """`roots` answers the `bits` that were given a cycle ago.

    `step` makes that sample count, with `desired` and `learn`, and applies the update that is due.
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
        start = trees.counters.ravel()[chain_of(trees)].reshape(2, -1)
        counters = [
            [
                Signal(
                    trees.gates, init=as_number(start[side] >> bit & 1), reset_less=True, name=f"{name}{bit}"
                )
                for bit in range(trees.counter_bits)
            ]
            for side, name in enumerate(("left_counter", "right_counter"))
        ]
        alone = [self._by_level(planes[-1]) for planes in counters]
        levels = self._answer(m, *alone)
        m.d.comb += self.roots.eq(levels[0])

        desired, learn, waiting = self.desired, self.learn, []
        for _ in range(trees.delay):
            desired, *levels = (self._kept(m, value, reset_less=True) for value in (desired, *levels))
            waiting.append(learn := self._kept(m, learn, reset_less=False))
        m.d.comb += self.pending.eq(Cat(waiting).any())

        responsible = self._blame(m, levels, *alone, desired, self._learners(m, levels[0] ^ desired, learn))
        left, right = (
            _wire(m, "input", Cat(_halves(level)[side] for level in levels[1:])) for side in (0, 1)
        )
        down = _wire(m, "down", (~desired).replicate(trees.gates // len(desired)))
        moves = (responsible & left & ~right, responsible & right & ~left)
        following = ([plane[0] for plane in counters[1]], self.chain_in)
        for planes, moving, incoming in zip(counters, moves, following, strict=True):
            for plane, counted, bit in zip(planes, _counted(m, planes, moving, down), incoming, strict=True):
                m.d.sync += plane.eq(Mux(self.shift, Cat(plane[1:], bit), counted))
        m.d.comb += self.chain_out.eq(Cat(plane[0] for plane in counters[0]))
        return m

    def _by_level(self, nodes: Signal) -> list[Any]:
        count = len(self.roots)
        return [
            nodes[(count << level) - count : (count << level + 1) - count]
            for level in range(self.trees.depth)
        ]

    def _answer(self, m: Module, left_alone: list[Any], right_alone: list[Any]) -> list[Any]:
        """Return the values of each level, from the roots to the leaves."""
        literals = self.trees.leaves[:, level_order(self.trees.depth)[1]].T.ravel()
        signals, inputs = [Const(0), *self.bits], Signal(len(literals), reset_less=True)
        m.d.sync += inputs.eq(Cat(signals[signal] for signal in literals >> 1))
        levels = [_wire(m, "leaves", inputs ^ Const(as_number(literals & 1), len(literals)))]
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

    def _blame(
        self,
        m: Module,
        levels: list[Any],
        left_alone: list[Any],
        right_alone: list[Any],
        desired: Any,
        roots: Any,
    ) -> Signal:
        """Return which nodes are responsible, given the `roots` that are."""
        responsible = [_wire(m, "responsible", roots)]
        for level in range(self.trees.depth - 1):
            (left, right), wanted = _halves(levels[level + 1]), desired.replicate(1 << level)
            to_left = (right ^ wanted) | right & ~right_alone[level] | ~right & left_alone[level]
            to_right = (left ^ wanted) | left & ~left_alone[level] | ~left & right_alone[level]
            responsible.append(_wire(m, "responsible", responsible[-1].replicate(2) & Cat(to_left, to_right)))
        return _wire(m, "responsible", Cat(responsible))


def _counted(m: Module, planes: list[Signal], moving: Any, down: Signal) -> list[Any]:
    """Return the bit planes of saturating counters after a step up, or `down`, of those that are `moving`."""
    carries = [_wire(m, "carries", plane ^ down) for plane in planes]
    toggles = [_wire(m, "toggles", moving & reduce(or_, (~carry for carry in carries)))]
    for carry in carries[:-1]:
        toggles.append(_wire(m, "toggles", toggles[-1] & carry))
    return [plane ^ toggle for plane, toggle in zip(planes, toggles, strict=True)]


def _halves(level: Any) -> tuple[Any, Any]:
    return level[: len(level) // 2], level[len(level) // 2 :]


def _wire(m: Module, name: str, value: Any) -> Signal:
    """Give a value a wire, since Amaranth repeats an expression wherever it is used."""
    wire = Signal(len(value), name=name)
    m.d.comb += wire.eq(value)
    return wire


def as_number(bits: np.ndarray) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")
