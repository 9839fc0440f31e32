"""The lazy core: an ALN as a branching program in block RAM, which skips every subtree that cannot matter."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import numpy as np
from amaranth import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from alnhdl.errors import require
from alnhdl.gateware.banked_signals import count_round
from alnhdl.gateware.banked_sizes import Room, Sizes
from alnhdl.gateware.banks import Bank, Column, Ports, settings_bank
from alnhdl.gateware.nearest_core import NearestCore, NearestPlan
from alnhdl.gateware.sequential import Parts, Plan, SequentialCore
from alnhdl.model import ZERO, Model, Nearest, Trees, Votes
from alnhdl.model.branching import FIRST_STEP, branching_program

CYCLES_A_LEAF = 2  # one to read the step, and one to read its signal


class WalkPlan(Plan):
    """The steps that work out each of `signals` in turn.

    One value of a step's signal leads to the next step. The other skips ahead, perhaps out of the tree and to
    the start of the next one. So a step holds one short distance, not two addresses.
    """

    remedy = "train it with fewer gates"

    def __init__(self, model: Model, lanes: int, signals: np.ndarray, largest_sum: int = 0) -> None:
        trees: Any = model.layers[0]
        self.vote, outputs = trees.vote, signals.ravel().repeat(trees.vote) - model.firsts[0]
        chosen = np.maximum(outputs, 0) * self.vote + np.arange(len(outputs)) % self.vote
        leaves, functions = trees.leaves[chosen], trees.functions[chosen]
        # A signal of the encoder is a tree of LEFT nodes.
        leaves[outputs < 0, 0], functions[outputs < 0] = 2 * (outputs[outputs < 0] + model.firsts[0]), (1, 0)
        program = branching_program(leaves, functions)
        self.signals, jumps = program.signals[FIRST_STEP:], program.jumps[FIRST_STEP:]
        super().__init__(model, lanes, self.signals, largest_sum)

        steps = FIRST_STEP + np.arange(program.steps)
        next_tree = np.append(program.starts, len(program.signals))[
            np.searchsorted(program.starts, steps, "right")
        ]
        self.onward = (jumps[:, 1] == steps + 1).astype(np.uint8)
        other = jumps[steps - FIRST_STEP, 1 - self.onward]
        self.ends, self.outputs = other < FIRST_STEP, other == 1
        self.skips = np.where(self.ends, next_tree, other) - steps - 1

    def sizes(self, room: Room) -> Sizes:
        return super().sizes(room) | {
            "leaves": room.depth(len(self.signals)),
            "bits in a jump": room.bits(self.model.layers[0].leaves.shape[1] - 1),  # type: ignore[union-attr]
            "voting trees": (1 << room.bits(self.vote)) - 1,
        }

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        columns = {
            "slot": Column(range(sizes["stored signals"]), self.encoder.slots[self.signals]),
            "onward": Column(1, self.onward),
            "skip": Column(sizes["bits in a jump"], self.skips),
            "ends": Column(1, self.ends),
            "output": Column(1, self.outputs),
        }
        settings = settings_bank(
            steps=(range(sizes["leaves"] + 1), len(self.signals)),
            last_voter=(range(sizes["voting trees"] + 1), self.vote - 1),
        )
        return super().banks(sizes) | {"walk_settings": settings, "steps": Bank(sizes["leaves"], columns)}

    def cycles(self, sizes: Sizes) -> int:
        return CYCLES_A_LEAF * len(self.signals) + 4


class Walker(wiring.Component):
    """Runs a `WalkPlan` from `start`. It asks for a `slot`, and has its `bit` a cycle later.

    Each signal's `value` comes with `valid`, at least two cycles apart, and the last also with `final`.
    """

    def __init__(self, ports: Ports) -> None:
        self.steps, self.settings = ports["steps"], ports["walk_settings"].data
        asking = {"start": In(1), "slot": Out(len(self.steps.data.slot)), "asks": Out(1), "bit": In(1)}
        super().__init__(asking | {"valid": Out(1), "value": Out(1), "final": Out(1)})

    def elaborate(self, platform: Any) -> Module:
        m, word, settings = Module(), self.steps.data, self.settings
        step, following, skipped = (Signal.like(settings.steps) for _ in range(3))
        held, decides, decided, ended, output = Signal.like(word), Signal(), Signal(), Signal(), Signal()
        finished = step == settings.steps
        m.d.comb += [self.slot.eq(word.slot), self.asks.eq(self.start | decided), self.steps.address.eq(step)]
        m.d.sync += [held.eq(word), following.eq(step + 1), skipped.eq(step + 1 + word.skip)]
        m.d.sync += [decides.eq(self.asks & ~finished), decided.eq(decides), ended.eq(0)]
        with m.If(decides):
            onward = self.bit == held.onward
            target = Mux(onward, following, skipped)
            m.d.comb += self.steps.address.eq(target)
            # At a tree's last step there is nothing to skip, and both ways end it.
            m.d.sync += [step.eq(target), ended.eq(held.ends & (~onward | (held.skip == 0)))]
            m.d.sync += output.eq(held.output ^ onward)
        with m.Elif(finished):
            m.d.sync += step.eq(0)

        voter, ayes = Signal.like(settings.last_voter), Signal.like(settings.last_voter)
        m.d.sync += [self.valid.eq(0), self.final.eq(ended & finished)]
        with m.If(ended):
            m.d.sync += ayes.eq(ayes + output)
            with m.If(count_round(m, voter, settings.last_voter)):
                m.d.sync += [
                    self.valid.eq(1),
                    self.value.eq(ayes + output > settings.last_voter >> 1),
                    ayes.eq(0),
                ]
        return m


class LazyPlan(WalkPlan):
    """The trees of each vote, score after score."""

    def __init__(self, model: Model, lanes: int) -> None:
        require(lanes == 1, "the lazy core walks one tree at a time, so it takes no --lanes")
        votes: Any = model.scorer
        unvoted = np.setdiff1d(
            np.arange(model.score_count), votes.targets
        )  # each gets a vote that is never cast
        targets = np.append(votes.targets, unvoted)
        order = np.argsort(targets, kind="stable")
        super().__init__(model, lanes, np.append(votes.signals, np.full_like(unvoted, ZERO))[order])
        self.weights = np.append(votes.weights, np.ones_like(unvoted))[order]
        self.ends_score = np.diff(targets[order], append=-1) != 0

    def sizes(self, room: Room) -> Sizes:
        weight = room.bits(int(self.weights.max()))
        return super().sizes(room) | {
            "votes": room.depth(len(self.weights)),
            "bits in a vote's weight": weight,
        }

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        weight = Column(sizes["bits in a vote's weight"], self.weights)
        votes = Bank(sizes["votes"], {"weight": weight, "ends_score": Column(1, self.ends_score)})
        return super().banks(sizes) | {"votes": votes}


class LazyCore(SequentialCore):
    """Walks the trees under a vote."""

    arch = "lazy"
    plan_type = LazyPlan

    @classmethod
    def accepts(cls, model: Model) -> bool:
        return _is_aln(model) and isinstance(model.scorer, Votes)

    def score(self, m: Module, parts: Parts) -> None:
        walker, votes, head = _add_walker(m, parts), parts.ports["votes"], parts.head
        m.d.comb += parts.store.slots.eq(walker.slot)
        with m.If(walker.valid):
            m.d.sync += votes.address.eq(Mux(walker.final, 0, votes.address + 1))
        m.d.sync += [head.valid.eq(walker.valid), head.term.eq(Mux(walker.value, votes.data.weight, 0))]
        m.d.sync += [head.last.eq(votes.data.ends_score), head.final.eq(walker.final)]


class LazyNearestPlan(NearestPlan, WalkPlan):
    """The trees of each bit of the output's code. Their results are stored after the encoder's signals."""

    def __init__(self, model: Model, lanes: int) -> None:
        super().__init__(model, lanes)
        pins = self.memory.pins.ravel()
        results = pins >= model.firsts[0]
        self.encoder.slots[pins[results]] = self.slot_count + np.flatnonzero(results)
        self.slot_count += len(pins)

    def cycles(self, sizes: Sizes) -> int:
        return WalkPlan.cycles(self, sizes) + NearestPlan.cycles(self, sizes)


class LazyNearestCore(NearestCore):
    """Walks the trees, then searches for the nearest code."""

    arch = "lazy"
    plan_type = LazyNearestPlan

    @classmethod
    def accepts(cls, model: Model) -> bool:
        return _is_aln(model) and isinstance(model.scorer, Nearest) and len(model.scorer.pins) == 1

    def score(self, m: Module, parts: Parts) -> None:
        walker, store, walked = _add_walker(m, parts), parts.store, Signal()
        shared: Any = SimpleNamespace(slots=Signal.like(store.slots), bits=store.bits)
        m.d.comb += store.slots.eq(Mux(walker.asks, walker.slot, shared.slots))
        m.d.comb += [store.push_row.eq(walker.valid), store.row.eq(walker.value)]
        m.d.sync += walked.eq(walker.final)
        super().score(m, replace(parts, start=walked, store=shared))


def _is_aln(model: Model) -> bool:
    return len(model.layers) == 1 and isinstance(model.layers[0], Trees)


def _add_walker(m: Module, parts: Parts) -> Walker:
    m.submodules.walker = walker = Walker(parts.ports)
    m.d.comb += [walker.start.eq(parts.start), walker.bit.eq(parts.store.bits[0])]
    return walker
