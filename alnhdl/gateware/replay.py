"""A training set in block RAM, replayed through a learning core at the core's own speed."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib.memory import Memory

from alnhdl.gateware.core import Core
from alnhdl.gateware.front_ends import Wrapper
from alnhdl.gateware.words import words_per_row


class Replay(Wrapper):
    """Passes samples on to a learning core, or, while `storing` is high, keeps up to `rows` of them.

    A pulse on `start` plays the stored samples `epochs` times, learning if `learn` is high. Once `busy`
    falls, `cycles` and `errors` (answers that differ from their label) say how it went. Reset forgets them.
    """

    def __init__(self, inner: Core, rows: int) -> None:
        super().__init__(inner, len(inner.i.payload.data))
        self.takes, self.rows, self.words = inner.takes, rows, _words_per_sample(inner)
        self.latency += 1
        self.storing, self.start, self.learn, self.epochs = Signal(), Signal(), Signal(), Signal(16)
        self.busy, self.cycles, self.errors = Signal(), Signal(48), Signal(32)

    def elaborate(self, platform: Any) -> Module:
        m, given, sink, answers = self._module(), self.i.payload, self.inner.i, self.inner.o
        m.submodules.samples = samples = Memory(shape=len(given.data), depth=self.rows * self.words, init=[])
        m.submodules.labels = labels = Memory(shape=len(given.label), depth=self.rows, init=[])
        stored = _Place(self.rows, self.words)
        last_row = Signal(range(self.rows))
        advance = ~sink.valid | sink.ready
        m.d.comb += self.i.ready.eq(advance & ~self.busy)

        keep_word, keep_label = samples.write_port(), labels.write_port()
        keeping, full, kept = self.i.valid & self.i.ready & self.storing, Signal(), Signal()
        m.d.comb += [keep_word.addr.eq(stored.address), keep_word.data.eq(given.data)]
        m.d.comb += [keep_label.addr.eq(stored.row), keep_label.data.eq(given.label)]
        m.d.comb += [keep_word.en.eq(keeping & ~full), keep_label.en.eq(keeping & ~full)]
        m.d.sync += kept.eq(keeping & stored.ends_row)
        with m.If(keeping):
            stored.step(m, stored.row == self.rows - 1)
            with m.If(stored.ends_row & ~full):
                m.d.sync += [last_row.eq(stored.row), full.eq(stored.row == self.rows - 1)]
        with m.If(kept):  # the link waits for an answer to every row
            m.d.comb += self.o.valid.eq(1)

        played, to_play, fetched = _Place(self.rows, self.words), Signal.like(self.epochs), Signal()
        word, label = samples.read_port(), labels.read_port()
        m.d.comb += [word.addr.eq(played.address), word.en.eq(advance & self.busy)]
        m.d.comb += [label.addr.eq(played.row), label.en.eq(word.en)]
        with m.If(word.en):
            m.d.sync += [fetched.eq(to_play != 0), sink.valid.eq(fetched)]
            m.d.sync += [sink.payload.data.eq(word.data), sink.payload.label.eq(label.data)]
            m.d.sync += sink.payload.learn.eq(self.learn)
            with m.If(to_play != 0):
                played.step(m, played.row == last_row)
                with m.If(played.ends_row & (played.row == last_row)):
                    m.d.sync += to_play.eq(to_play - 1)
        with m.Elif(advance):
            m.d.sync += [sink.valid.eq(self.i.valid & ~self.storing), sink.payload.eq(given)]

        # An answer is compared a clock later, when its label has come out of the memory.
        row, to_check, truth = Signal(range(self.rows)), Signal.like(self.epochs), labels.read_port()
        answer, answered, wrong = Signal.like(answers.payload.data), Signal(), Signal()
        m.d.comb += [truth.addr.eq(row), truth.en.eq(self.busy & ~keeping)]
        m.d.sync += [answer.eq(answers.payload.data), answered.eq(self.busy & answers.valid)]
        m.d.sync += wrong.eq(answered & (answer != truth.data))
        begun = Signal()  # cycles count from the first word that the core takes
        m.d.sync += begun.eq(self.busy & (begun | sink.valid & sink.ready))
        with m.If(wrong):
            m.d.sync += self.errors.eq(self.errors + 1)
        with m.If(self.busy):
            m.d.comb += [answers.ready.eq(1), self.o.valid.eq(0)]
            m.d.sync += [self.cycles.eq(self.cycles + begun), self.busy.eq(Cat(to_check, answered).any())]
            with m.If(answers.valid):
                m.d.sync += row.eq(Mux(row == last_row, 0, row + 1))
                with m.If(row == last_row):
                    m.d.sync += to_check.eq(to_check - 1)
        with m.If(self.start):
            m.d.sync += [self.busy.eq(1), to_play.eq(self.epochs), to_check.eq(self.epochs)]
            m.d.sync += [self.cycles.eq(0), self.errors.eq(0)]
        return m


class _Place:
    """A place in the stored samples."""

    def __init__(self, rows: int, words: int) -> None:
        self.row, self.word = Signal(range(rows)), Signal(range(words))
        self.address = self.row if words == 1 else Signal(range(rows * words))
        self.ends_row = self.word == words - 1

    def step(self, m: Module, in_last_row: Any) -> None:
        m.d.sync += [self.word.eq(self.word + 1), self.address.eq(self.address + 1)]
        with m.If(self.ends_row):
            m.d.sync += [self.word.eq(0), self.row.eq(self.row + 1)]
            with m.If(in_last_row):
                m.d.sync += [self.row.eq(0), self.address.eq(0)]


def rows_that_fit(core: Core, bits: int) -> int:
    """Return how many of the core's samples `bits` of memory hold, as a power of two, or 0."""
    rows = bits // (_words_per_sample(core) * len(core.i.payload.data) + 2 * len(core.i.payload.label))
    return 1 << rows.bit_length() >> 1


def _words_per_sample(core: Core) -> int:
    return words_per_row(core.model.layout, 1 if core.takes == "features" else None)
