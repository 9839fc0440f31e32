"""Any core behind AXI4-Stream ports."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFO
from amaranth.lib.wiring import In, Out

from alnhdl.gateware.core import Core
from alnhdl.gateware.protocol import byte_count
from alnhdl.gateware.verilog import DEFAULT_NAME, header, top_to_verilog
from alnhdl.gateware.words import words_per_row

_NOTES = [
    "AXI4-Stream: s_axis_tdata is in_data and m_axis_tdata is out_data, each padded to whole bytes.",
    "An answer has tlast if its row did. Tie s_axis_tlast low if there are no packets. A row that tlast cuts",
    "short is filled with zeros, so that the next starts in step, and its answer has m_axis_tuser[0] set.",
]


class AxiStream(wiring.Component):
    """Takes the core's words on `s_axis` and gives its answers on `m_axis`, at the core's full rate."""

    def __init__(self, core: Core) -> None:
        self.core = core
        sample, answer = core.i.payload, core.o.payload
        self._lesson = sample.as_value()[len(sample.data) :]
        self._scores = answer.as_value()[len(answer.data) :]
        ports = {"s_axis_tdata": In(8 * byte_count(len(sample.data)))}
        ports |= {"s_axis_tuser": In(len(self._lesson))} if core.learns else {}
        ports |= {"s_axis_tlast": In(1), "s_axis_tvalid": In(1), "s_axis_tready": Out(1)}
        ports |= {
            "m_axis_tdata": Out(8 * byte_count(len(answer.data))),
            "m_axis_tuser": Out(1 + len(self._scores)),
        }
        super().__init__(ports | {"m_axis_tlast": Out(1), "m_axis_tvalid": Out(1), "m_axis_tready": In(1)})

    def elaborate(self, platform: Any) -> Module:
        m, core = Module(), self.core
        m.submodules.core = core
        # AXI allows no path from an input straight to an output, so the answers go through registers.
        m.submodules.answers = answers = SyncFIFO(width=len(core.o.payload.as_value()), depth=2)
        m.submodules.marks = marks = SyncFIFO(width=2, depth=core.latency // core.cycles_per_sample + 4)

        words, slides = (
            words_per_row(core.model.layout, core.options.input_beat),
            getattr(core, "slides", False),
        )
        word, filling = Signal(range(words)), Signal()
        ends_row, last = word == words - 1, self.s_axis_tlast | filling
        m.d.comb += [
            core.i.payload.data.eq(Mux(filling, 0, self.s_axis_tdata)),
            core.i.valid.eq((self.s_axis_tvalid | filling) & marks.w_rdy),
            self.s_axis_tready.eq(core.i.ready & marks.w_rdy & ~filling),
            marks.w_data.eq(Cat(last, filling)),
        ]
        if core.learns:  # a row that was cut short is not learned
            m.d.comb += self._lesson.eq(Mux(filling, 0, self.s_axis_tuser))
        with m.If(core.i.valid & core.i.ready):
            m.d.comb += marks.w_en.eq(ends_row)
            m.d.sync += word.eq(Mux(ends_row, word if slides else 0, word + 1))
            if words > 1 and not slides:
                m.d.sync += filling.eq(last & ~ends_row)

        m.d.comb += [
            answers.w_data.eq(core.o.payload),
            answers.w_en.eq(core.o.valid),
            core.o.ready.eq(answers.w_rdy),
        ]
        width, sent = len(core.o.payload.data), self.m_axis_tvalid & self.m_axis_tready
        m.d.comb += [
            self.m_axis_tdata.eq(answers.r_data[:width]),
            self.m_axis_tuser.eq(Cat(marks.r_data[1], answers.r_data[width:])),
            self.m_axis_tlast.eq(marks.r_data[0]),
            self.m_axis_tvalid.eq(answers.r_rdy),
            answers.r_en.eq(sent),
            marks.r_en.eq(sent),
        ]
        return m


def to_axi_verilog(core: Core, name: str = DEFAULT_NAME) -> str:
    """As `to_verilog`, with AXI4-Stream ports."""
    top = AxiStream(core)
    ports = {port: (getattr(top, port), member.flow) for port, member in top.signature.members.items()}
    ports |= {"full": (core.full, Out)} if hasattr(core, "full") else {}
    notes = [*_NOTES, "The answer comes one cycle later than is said below."]
    notes += ["s_axis_tuser is {in_learn, in_label}."] * core.learns
    notes += ["The rest of m_axis_tuser is {out_lead, out_score}."] * core.options.scores
    return top_to_verilog(top, ports, name, [*notes, "", *header(core, name)])
