"""Measure the parallel core: the figures of docs/lowering.md."""

import json
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import click
from amaranth import Cat, Module, Signal
from amaranth.lib.wiring import In, Out
from common import alnhdl, data_option, files

from alnhdl.boards import board_named
from alnhdl.flow.bitstream import Tools
from alnhdl.flow.building import build_for_board
from alnhdl.flow.delay import pin_to_pin_ns
from alnhdl.flow.prove import prove
from alnhdl.flow.routing import nextpnr_command, place_and_route
from alnhdl.flow.synthesis import RECIPES, synthesize
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.parallel import ParallelCore
from alnhdl.gateware.verilog import to_verilog, top_to_verilog
from alnhdl.learn import adaptive
from alnhdl.learn.problem import Job
from alnhdl.model import Model, load
from alnhdl.netlist.cost import count_luts, lut_breakdown
from alnhdl.netlist.family import FAMILIES
from alnhdl.tools.running import run_yosys

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from adaptive_tasks import multiplexer
from voting_models import voting_model

Rows = Iterator[dict[str, Any]]
Train = Callable[[str], Model]
_ULX3S = ["--85k", "--package", "CABGA381", "--speed", "6"]


def cpu_seconds(job: Callable[..., object], *arguments: object) -> float:
    before = sum(os.times()[:4])
    job(*arguments)
    return round(sum(os.times()[:4]) - before, 2)


def prices(_train: Train) -> Rows:
    for name, pins in (("xc7", (5, 6)), ("xc7", (6,)), ("ice40", (4,)), ("ecp5", (4,)), ("gowin", (4,))):
        for votes in (15, 31, 63, 127):
            luts = lut_breakdown(voting_model(votes, pins), FAMILIES[name])
            per_vote = round((luts["nodes"] + luts["counters"]) / votes / 10, 2)
            yield {"family": name, "pins": pins, "votes": votes, "per_vote": per_vote, "head": luts["head"]}


def sizes(train: Train) -> Rows:
    for name in RECIPES:
        model, family = train(f"mnist --target {name} --set nodes=480"), FAMILIES[name]
        core = ParallelCore(model, CoreOptions(family=family))
        size = synthesize(core)
        luts = {"counted": count_luts(model, family), "yosys": size.luts, "ffs": size.ffs}
        yield {"family": name, **luts, "stages": core.latency, **size.cells}


def proofs(train: Train) -> Rows:
    model = train("mnist --target xc7 --set nodes=480")

    def must_hold(name: str) -> None:
        assert prove(model, FAMILIES[name]).proved

    for name in ("generic", "xc7"):
        yield {"family": name, "cpu_seconds": cpu_seconds(must_hold, name)}


def scaling(_train: Train) -> Rows:
    for name, pins in (("xc7", (5, 6)), ("ice40", (4,))):
        for nodes in (300, 3000):
            model, options = voting_model(nodes // 10, pins), CoreOptions(family=FAMILIES[name])
            yield {
                "family": name,
                "nodes": nodes,
                "count": cpu_seconds(count_luts, model, options.family),
                "export": cpu_seconds(lambda *given: to_verilog(ParallelCore(*given)), model, options),
                "synth": cpu_seconds(lambda *given: synthesize(ParallelCore(*given)), model, options),
            }


def core_mhz(core: ParallelCore) -> float:
    """Place the core alone, between registers. A shift register stands in for its source."""
    m = Module()
    m.submodules.core = core
    given, taken, bits = Signal(3), Signal(2 + core.model.output_width), core.i.payload.data
    m.d.sync += [bits.eq(Cat(given[0], bits)), Cat(core.i.valid, core.o.ready).eq(given[1:])]
    m.d.sync += taken.eq(Cat(core.i.ready, core.o.valid, core.o.payload))
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "top.v").write_text(top_to_verilog(m, {"given": (given, In), "taken": (taken, Out)}, "top"))
        run_yosys(f"read_verilog top.v; {RECIPES['ecp5'].command} -top top -json top.json", folder)
        command = nextpnr_command(["nextpnr-ecp5", *_ULX3S, "--json", "top.json", "--freq", "200"])
        return round(place_and_route(command, folder, native=False, seconds=None).fmax_mhz, 1)


def clocks(train: Train) -> Rows:
    model, board = train("mnist --target ecp5 --set nodes=500"), board_named("ulx3s-85f")
    built = build_for_board(model, board, CoreOptions("parallel", board.family), clock_mhz=100)
    yield {"design": "board", "stages": built.core.latency, "mhz": round(built.build.fmax_mhz, 1)}
    core = ParallelCore(model, CoreOptions(family=board.family, pipeline=16), "bits")
    yield {"design": "core", "stages": core.latency, "levels": core.levels, "mhz": core_mhz(core)}


def delays(train: Train) -> Rows:
    board = board_named("ulx3s-85f")
    for name, model in (
        ("multiplexer", adaptive.train(multiplexer(), Job(), gates=1023)),
        ("vehicle", train("vehicle --model aln --target ecp5 --luts 500")),
    ):
        size = {"gates": model.layers[0].gates, "luts": count_luts(model, board.family)}
        yield {"model": name, **size, "ns": round(pin_to_pin_ns(model, board, Tools()), 1)}


FIGURES = {figure.__name__: figure for figure in (prices, sizes, proofs, scaling, clocks, delays)}


@click.command(help=__doc__)
@data_option
@click.argument("names", nargs=-1, type=click.Choice(list(FIGURES)))
def main(data: Path, names: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ALNHDL_CACHE_DIR"] = folder  # nothing comes from an earlier run

        def train(arguments: str) -> Model:
            data_set, *options = arguments.split()
            file, path = files(data / data_set)[0], Path(folder, "model.aln")
            alnhdl("train", file, "-o", path, "--effort", "quick", *options)
            return load(path)

        for name in names or FIGURES:
            for row in FIGURES[name](train):
                click.echo(json.dumps({"figure": name} | row))


if __name__ == "__main__":
    main()
