"""Measure the board flow and the bench: the figures of docs/boards.md and docs/verification.md."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir
from pathlib import Path
from typing import Any

import click
from common import alnhdl, data_option, files

Rows = Iterator[dict[str, Any]]
BUILD_KEYS = ("board", "arch", "luts", "ffs", "brams", "logic_cells", "clock_mhz", "fmax_mhz")


def built(model: str, board: str) -> dict[str, Any]:
    result = alnhdl("synth", model, "--board", board)
    return {key: result[key] for key in BUILD_KEYS}


def demo(_data: Path) -> Rows:
    """The model of `make demo`, on every board."""
    subprocess.run([sys.executable, Path(__file__).parents[1] / "examples" / "digits.py"], stdout=sys.stderr)
    alnhdl("train", "digits-train.npz", "-o", "m.aln", "--board", "icebreaker", "--luts", 600)
    for board in alnhdl("boards")["boards"]:
        yield built("m.aln", board["name"])


def fit(data: Path) -> Rows:
    train, test = files(data / "mnist")
    for board in ("icestick", "icebreaker"):
        alnhdl("train", train, "-o", "m.aln", "--board", board, "--effort", "quick")
        yield built("m.aln", board) | alnhdl("eval", "m.aln", test)


def sim(data: Path) -> Rows:
    train, test = files(data / "mnist")
    alnhdl("train", train, "-o", "m.aln", "--set", "nodes=480", "--effort", "quick")
    for simulator in ("icarus", "verilator", "verilator"):  # the second Verilator run finds its library built
        start, cpu = time.perf_counter(), sum(os.times()[:4])
        result = alnhdl("sim", "m.aln", test, "--simulator", simulator)
        seconds, cpu = time.perf_counter() - start, sum(os.times()[:4]) - cpu
        yield result | {"seconds": round(seconds, 1), "cpu_seconds": round(cpu, 1)}


PARTS = {part.__name__: part for part in (demo, fit, sim)}


@click.command(help=__doc__)
@data_option
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
def main(data: Path, names: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        os.environ["ALNHDL_CACHE_DIR"] = str(Path(folder, "cache"))
        for name in names or PARTS:
            for row in PARTS[name](data):
                click.echo(json.dumps({"part": name} | row))


if __name__ == "__main__":
    main()
