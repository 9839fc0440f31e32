"""Heads for cores that make one score after another, each as a sum of terms."""

from typing import Any

import numpy as np
from amaranth import Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from alnhdl.gateware.banked_sizes import Room, Sizes
from alnhdl.gateware.banks import Bank, Column, Ports, settings_bank
from alnhdl.model import ArgMax, Labels, Level, Model, Ratio, Votes


class HeadPlan:
    """A model's head as numbers to load. Each score starts from an offset that leaves little to decide."""

    def __init__(self, model: Model, largest_sum: int = 0) -> None:
        """`largest_sum` is for a core that learns, and so may pass the scorer's bounds."""
        self.model, head, scorer = model, model.head, model.scorer
        self.offsets = np.zeros(model.score_count, np.int64)
        if isinstance(scorer, Votes):
            self.offsets += scorer.bias
        if isinstance(head, ArgMax):
            self.offsets -= scorer.bounds.min()
        elif isinstance(head, Labels):
            self.offsets -= head.thresholds
        self.divisor = 1 << head.shift if isinstance(head, Level) else 0
        largest_sum = max(largest_sum, int(np.ptp(scorer.bounds, axis=1).max()))
        self.largest = max(largest_sum + int(np.abs(self.offsets).max()), self.divisor)
        self.kind = {ArgMax: WinnerHead, Labels: LabelsHead}.get(type(head), QuotientHead)

    def cycles(self, sizes: Sizes) -> int:
        """From the last term to the answer."""
        return 2 + (sizes["output bits"] + 1) * (self.kind is QuotientHead)

    def sizes(self, room: Room) -> Sizes:
        scores = self.model.score_count
        return {
            "scores": room.addresses(scores) if self.kind is WinnerHead else scores,
            "bits in a score": room.bits(self.largest) + (room.headroom > 1),
            "output bits": self.model.output_width,
        }

    def banks(self, sizes: Sizes) -> dict[str, Bank]:
        score_bits, width, head = sizes["bits in a score"], sizes["output bits"], self.model.head
        banks = {"offsets": Bank(sizes["scores"], {"offset": Column(signed(score_bits + 1), self.offsets)})}
        if self.kind is QuotientHead:
            banks["head_settings"] = settings_bank(
                divisor=(score_bits, self.divisor),
                top=(width, (1 << self.model.output_width) - 1),
                fallback=(width, head.fallback if isinstance(head, Ratio) else 0),
            )
        return banks


class SerialHead(wiring.Component):
    """Adds each `term` that is `valid`. `last` marks a score's last term, and `final` the last score.

    The answer comes on `o`; the next sample's terms must wait until it has been taken.
    """

    def __init__(self, sizes: Sizes, ports: Ports, answer: Any) -> None:
        self.ports = ports
        terms = {"term": In(sizes["bits in a score"]), "valid": In(1), "last": In(1), "final": In(1)}
        super().__init__(terms | {"o": Out(stream.Signature(answer))})

    def elaborate(self, platform: Any) -> Module:
        m, offsets = Module(), self.ports["offsets"]
        index, total = Signal.like(offsets.address), Signal.like(self.term)
        score, which, scored, final = Signal.like(offsets.data.offset), Signal.like(index), Signal(), Signal()
        ends = self.valid & self.last
        m.d.comb += offsets.address.eq(Mux(ends, Mux(self.final, 0, index + 1), index))
        m.d.sync += [index.eq(offsets.address), scored.eq(ends), final.eq(ends & self.final)]
        with m.If(ends):
            m.d.sync += [score.eq(total + self.term + offsets.data.offset), which.eq(index), total.eq(0)]
        with m.Elif(self.valid):
            m.d.sync += total.eq(total + self.term)
        decided = self._decide(m, score, which, scored, final)
        m.d.sync += self.o.valid.eq(decided | self.o.valid & ~self.o.ready)
        return m

    def _decide(self, m: Module, score: Signal, which: Signal, scored: Signal, final: Signal) -> Any:
        """Take score number `which` while `scored`. Return a pulse after which the payload is the answer."""
        raise NotImplementedError


class WinnerHead(SerialHead):
    def _decide(self, m: Module, score: Signal, which: Signal, scored: Signal, final: Signal) -> Any:
        best, second, answer = Signal.like(self.term), Signal.like(self.term), self.o.payload
        with m.If(scored):
            with m.If((which == 0) | (score > best)):
                m.d.sync += [answer.data.eq(which), best.eq(score), second.eq(Mux(which == 0, 0, best))]
            with m.Elif(score > second):
                m.d.sync += second.eq(score)
        if "score" in answer.shape().members:
            m.d.comb += [answer.score.eq(best), answer.lead.eq(best - second)]
        return final


class LabelsHead(SerialHead):
    def _decide(self, m: Module, score: Signal, which: Signal, scored: Signal, final: Signal) -> Any:
        labels = self.o.payload.data
        with m.If(scored):
            with m.If(which == 0):
                m.d.sync += labels.eq(0)
            m.d.sync += labels.bit_select(which, 1).eq(score >= 0)
        return final


class QuotientHead(SerialHead):
    """Long division of score 0: by score 1 for a ratio, by a power of two for a level."""

    def _decide(self, m: Module, score: Signal, which: Signal, scored: Signal, final: Signal) -> Any:
        settings, answer = self.ports["head_settings"].data, self.o.payload.data
        rest, divisor = Signal.like(self.term), Signal(len(self.term) + len(answer) - 1)
        quotient, steps, defined = Signal.like(answer), Signal(range(len(answer) + 2)), Signal()
        positive = Mux(score > 0, score, 0)
        with m.If(scored):
            given = Mux(which == 0, settings.divisor, positive)
            m.d.sync += [divisor.eq(given.shift_left(len(answer) - 1)), defined.eq(given != 0)]
            m.d.sync += [rest.eq(Mux(which == 0, positive, rest)), steps.eq(Mux(final, len(answer) + 1, 0))]
        with m.Elif(steps > 1):
            # A quotient that is too large sets every bit, so it clips by itself.
            fits = rest >= divisor
            m.d.sync += [rest.eq(Mux(fits, rest - divisor, rest)), quotient.eq(quotient << 1 | fits)]
            m.d.sync += [divisor.eq(divisor >> 1), steps.eq(steps - 1)]
        with m.Elif(steps == 1):
            clipped = Mux(quotient > settings.top, settings.top, quotient)
            m.d.sync += [answer.eq(Mux(defined, clipped, settings.fallback)), steps.eq(0)]
        return steps == 1


HEADS = (WinnerHead, LabelsHead, QuotientHead)
