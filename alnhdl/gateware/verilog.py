"""Any core as one Verilog file, with flat ports and a header that says how to use them."""

import json
import re
import textwrap
from collections.abc import Iterable, Iterator
from typing import Any

from amaranth import ClockDomain, IOBufferInstance, IOPort, Module, Value
from amaranth.back import rtlil
from amaranth.lib import wiring

from alnhdl.errors import require
from alnhdl.gateware.core import Core, score_width
from alnhdl.gateware.keywords import KEYWORDS
from alnhdl.gateware.words import features_of, lane_width, words_per_row
from alnhdl.model import ArgMax, Category, Field, Labels, Model
from alnhdl.tools.cache import scratch
from alnhdl.tools.running import run_yosys

DEFAULT_NAME = "alnhdl_core"
_INITIAL_BLOCK = re.compile(r"^  initial begin\n((?:    .* = .*;\n)+)  end\n", re.MULTILINE)
_WORDS_A_BLOCK = 128
Ports = dict[str, tuple[Value, wiring.Flow]]


def to_verilog(core: Core, name: str = DEFAULT_NAME, *, state: bool = False) -> str:
    """Return the core as a module. Its state port is tied off, unless `state` asks for it."""
    return top_to_verilog(core, core_ports(core, state=state), name, header(core, name))


def core_ports(core: Core, *, state: bool = False) -> Ports:
    """Name each value that the exported module takes or gives, `clk` and `rst` aside."""
    ports: Ports = {}
    for prefix, stream, flow in (("in", core.i, wiring.In), ("out", core.o, wiring.Out)):
        ports |= {f"{prefix}_{field}": (stream.payload[field], flow) for field, _ in stream.payload.shape()}
        ports |= {f"{prefix}_valid": (stream.valid, flow), f"{prefix}_ready": (stream.ready, flow.flip())}
    if hasattr(core, "full"):
        ports["full"] = (core.full, wiring.Out)
    if state:
        for (field,), member, value in core.state.signature.flatten(core.state):
            ports[f"state_{field}"] = (value, member.flow)
    return ports


def top_to_verilog(design: Any, ports: Ports, name: str, comments: Iterable[str] = ()) -> str:
    """Return any design as a module that has `clk`, `rst` and `ports`, under lines of comment."""
    legal = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]{0,199}", name) and name not in KEYWORDS
    require(legal, f"--name {name!r} is no Verilog name: use letters, digits and _, and no keyword")
    m = Module()
    m.domains.sync = sync = ClockDomain()
    m.submodules.core = design
    # Amaranth keeps I/O ports in order, but numbers them from 0, and Yosys moves port 0 to the end.
    pins = [IOPort(1, name="port_zero")]
    for port, (value, flow) in ({"clk": (sync.clk, wiring.In), "rst": (sync.rst, wiring.In)} | ports).items():
        pins.append(pin := IOPort(len(value), name=port))
        taken = flow == wiring.In
        m.submodules += IOBufferInstance(pin, i=value if taken else None, o=None if taken else value)
    body = rtlil_to_verilog(rtlil.convert(m, name, ports=pins, emit_src=False), f"delete {name}/w:port_zero")
    return "".join(f"// {line}".rstrip() + "\n" for line in comments) + "\n" + body


def rtlil_to_verilog(design: str, commands: str = "") -> str:
    """Do what `amaranth.back.verilog` does, after Yosys `commands`, with the Yosys that pip installed."""
    with scratch() as folder:
        (folder / "design.il").write_text(design, encoding="utf-8")
        script = ["read_rtlil design.il", commands, "proc -nomux -norom", "memory_collect"]
        script += ["attrmap -modattr -remove top -remove generator", "write_verilog design.v"]
        run_yosys("\n".join(script), folder)
        return _INITIAL_BLOCK.sub(_in_short_blocks, (folder / "design.v").read_text(encoding="utf-8"))


def _in_short_blocks(block: re.Match[str]) -> str:
    """Yosys writes a memory's words in one block, and takes the square of its length to read that back."""
    words = block[1].splitlines(keepends=True)
    runs = ("".join(words[at : at + _WORDS_A_BLOCK]) for at in range(0, len(words), _WORDS_A_BLOCK))
    return "".join(f"  initial begin\n{run}  end\n" for run in runs)


def header(core: Core, name: str) -> list[str]:
    """Return the lines that tell the core's handshake, timing and bit layout."""
    model, family = core.model, core.options.family.name
    cells = "portable Verilog" if family == "generic" else f"for {family}, whose primitives it may use"
    paragraphs = [
        f"Module {name}: the {core.arch} core of a model of kind {_quoted(model.kind)}, {cells}. "
        f"Written by alnhdl from the model with SHA-256 {model.digest.hex()}.",
        "A word moves on a rising edge of clk where its valid and ready are both high. Each sample gets one "
        "answer, in order. rst is synchronous and active high, and drops the samples in flight.",
        _timing(core),
    ]
    if core.learns:
        paragraphs.append(
            "A sample is answered, then learned as in_label if in_learn is high on its last word."
        )
    if model.encoder.noisy:
        paragraphs.append(
            "The model draws random bits, so an answer depends on how many samples came since rst."
        )
    lines = [line for paragraph in paragraphs for line in (*textwrap.wrap(paragraph, 105), "")]
    return [*lines, *_inputs(core), "", *_outputs(model, core.options.scores)]


def _timing(core: Core) -> str:
    if not core.latency:
        return "Latency in cycles: 0. It is combinational: out_valid is in_valid, and in_ready is out_ready."
    if core.cycles_per_sample == 1:
        return f"Latency in cycles: {core.latency}, while out_ready is high. It takes one sample every clock."
    return (
        f"Latency in cycles: at most {core.latency} from a sample's last word, while out_ready is high. "
        f"A sample takes at most {core.cycles_per_sample} cycles."
    )


def _inputs(core: Core) -> Iterator[str]:
    layout, beat = core.model.layout, core.options.input_beat or int(core.takes == "features")
    if core.takes == "bits":
        yield "in_data[i] is bit i of the model's encoder."
        return
    yield "A number's code is floor((x - zero) / scale + 0.5), clipped to min..max."
    yield "A category's code is its index."
    if beat and getattr(core, "slides", False):
        yield "Each word is one time step. The row is the latest words, and word 0 is the oldest of them."
    elif beat:
        yield f"A row takes {words_per_row(layout, beat)} words. Bits that are not listed are ignored."
    lane = lane_width(layout)
    for place, index in enumerate(features_of(layout)):
        field = layout.fields[index]
        word, low = (f"word {place // beat} ", place % beat * lane) if beat else ("", layout.offsets[index])
        yield f"  {word}in_data[{low + field.width - 1}:{low}] {_quoted(field.name)}: {_format(field)}"


def _format(field: Field) -> str:
    if isinstance(field, Category):
        names = ", ".join(f"{code} {_quoted(name)}" for code, name in enumerate(field.categories))
        return f"{names}; unknown {field.unknown}, missing {field.missing}"
    coding = "two's complement" if field.signed else "unsigned"
    codes = f"{field.min}..{field.max}, missing {field.missing}"
    return f"{coding}, zero {field.zero!r}, scale {field.scale!r}, {codes}"


def _outputs(model: Model, scores: bool) -> Iterator[str]:
    port = f"out_data[{model.output_width - 1}:0]"
    if isinstance(model.head, ArgMax):
        yield f"{port} is the class's index. The lowest index wins a tie."
    elif isinstance(model.head, Labels):
        yield f"{port} has one bit for each label."
    else:
        yield f"{port} is unsigned, and worth {model.head.zero!r} + {model.head.scale!r} * out_data."
    yield from (f"  {index} {_quoted(name)}" for index, name in enumerate(model.classes))
    if scores:
        top, lowest = score_width(model) - 1, int(model.scorer.bounds.min())
        yield f"out_score[{top}:0] is the winner's score, counted from {lowest}."
        yield f"out_lead[{top}:0] is how far it is above the next best."


def _quoted(text: str) -> str:
    """Return one line of ASCII that cannot end a comment or start a macro."""
    return json.dumps(text).replace("*", "\\u002a").replace("`", "\\u0060")
