"""Front ends: each wraps a core, and is a core that takes its samples in another form."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import wiring

from alnhdl.errors import require
from alnhdl.gateware.core import Core
from alnhdl.gateware.words import features_of, lane_width, word_width, words_per_row
from alnhdl.model import Layout


class Wrapper(Core):
    """A core around `inner`, with the same answers and state."""

    def __init__(self, inner: Core, width: int) -> None:
        self.inner = inner
        self.arch, self.learns = inner.arch, inner.learns  # type: ignore[misc]
        self.capacity, self.latency = inner.capacity, inner.latency
        self.cycles_per_sample = inner.cycles_per_sample
        if hasattr(inner, "full"):
            self.full = inner.full
        super().__init__(inner.model, inner.options, width, has_state=hasattr(inner, "state"))

    def _module(self) -> Module:
        m = Module()
        m.submodules.inner = self.inner
        wiring.connect(m, self.inner.o, wiring.flipped(self.o))
        if hasattr(self, "state"):
            wiring.connect(m, wiring.flipped(self.state), self.inner.state)
        return m


def innermost(core: Core) -> Core:
    """Return the core that does the work, without its front ends."""
    return innermost(core.inner) if isinstance(core, Wrapper) else core


class FrontEnd(Wrapper):
    """Takes `beat` features a word, the first in the lowest lane; or a whole row if `beat` is None."""

    def __init__(self, inner: Core, beat: int | None) -> None:
        layout = inner.model.layout
        super().__init__(inner, word_width(layout, beat))
        self.beat, self.words = beat, words_per_row(layout, beat)
        self.takes = "row" if beat is None else "features"
        self.latency += 1
        self.cycles_per_sample = max(self.cycles_per_sample, self.words)

    def _lanes(self) -> list[Value]:
        """Return the features of the input word."""
        layout, word = self.model.layout, self.i.payload.data
        if self.beat is None:
            return [word[layout.offsets[index] : layout.offsets[index + 1]] for index in features_of(layout)]
        return [word.word_select(lane, lane_width(layout)) for lane in range(self.beat)]

    def _hold_label(self, m: Module) -> None:
        """Register the label beside the word that is being taken."""
        if self.learns:
            given, held = self.i.payload, self.inner.i.payload
            m.d.sync += [held.label.eq(given.label), held.learn.eq(given.learn)]


class Splitter(FrontEnd):
    """Hands the features of each word, one at a time, to a core that takes `features`."""

    def __init__(self, inner: Core, beat: int | None) -> None:
        super().__init__(inner, beat)
        self.latency += inner.cycles_per_sample

    def elaborate(self, platform: Any) -> Module:
        m, sink = self._module(), self.inner.i
        lane, lanes = lane_width(self.model.layout), self._lanes()
        in_last_word = len(features_of(self.model.layout)) - (self.words - 1) * len(lanes)
        queue = Signal(lane * len(lanes), reset_less=True)
        behind, word = Signal(range(len(lanes))), Signal(range(self.words))
        m.d.comb += [sink.payload.data.eq(queue), self.i.ready.eq(~sink.valid | sink.ready & (behind == 0))]
        with m.If(self.i.ready):
            m.d.sync += sink.valid.eq(self.i.valid)
            with m.If(self.i.valid):
                m.d.sync += queue.eq(Cat(Cat(code, Const(0, lane - len(code))) for code in lanes))
                m.d.sync += [behind.eq(len(lanes) - 1), word.eq(word + 1)]
                with m.If(word == self.words - 1):
                    m.d.sync += [behind.eq(in_last_word - 1), word.eq(0)]
                self._hold_label(m)
        with m.Elif(sink.ready):
            m.d.sync += [queue.eq(queue[lane:]), behind.eq(behind - 1)]
        return m


class Gatherer(FrontEnd):
    """Shifts words into a whole row, for a core that takes a `row`."""

    slides = False

    def elaborate(self, platform: Any) -> Module:
        m, sink, layout = self._module(), self.inner.i, self.model.layout
        lane, given = lane_width(layout), self.i.payload.data
        row, word = Signal(len(given) * self.words, reset_less=True), Signal(range(self.words))
        widths = (layout.fields[index].width for index in features_of(layout))
        m.d.comb += sink.payload.data.eq(Cat(row[at * lane :][:width] for at, width in enumerate(widths)))
        m.d.comb += self.i.ready.eq(~sink.valid | sink.ready)
        with m.If(sink.ready):
            m.d.sync += sink.valid.eq(0)
        with m.If(self.i.valid & self.i.ready):
            m.d.sync += [row.eq(Cat(row[len(given) :], given)), word.eq(word + 1)]
            with m.If(word == self.words - 1):
                m.d.sync += [sink.valid.eq(1), word.eq(word if self.slides else 0)]
            self._hold_label(m)
        return m


class SlidingWindow(Gatherer):
    """Takes one step of a time series a word, and answers for the latest steps once it has a row of them.

    The model's features are the steps from oldest to newest, `beat` features to a step.
    """

    slides = True

    def __init__(self, inner: Core, beat: int) -> None:
        super().__init__(inner, beat)
        self.cycles_per_sample = inner.cycles_per_sample


def require_series(layout: Layout, beat: int) -> None:
    """Refuse a layout whose codes would change their meaning as they slide from column to column."""
    fields = [layout.fields[index] for index in features_of(layout)]
    require(len(fields) % beat == 0, f"--window cannot make steps of {beat} from {len(fields)} features")
    coding = ("width", "signed", "zero", "scale", "categories")
    for older, newer in zip(fields, fields[beat:], strict=False):
        require(
            all(getattr(older, name, None) == getattr(newer, name, None) for name in coding),
            f"--window moves a code from column {newer.name!r} to {older.name!r}, but their formats "
            "differ; train with one format for both, such as --input '*=q4.12'",
        )
