"""Accuracy against LUTs: has the referee measure each model, and writes the table and the picture."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from statistics import mean
from typing import NamedTuple

import click
import matplotlib.pyplot as plt
from common import alnhdl, data_option, files

from alnhdl import load
from alnhdl.netlist.cost import count_luts
from alnhdl.netlist.family import family_named

ROOT = Path(__file__).parent.parent
PAGE, PICTURE, WORK = ROOT / "docs/benchmarks.md", ROOT / "docs/accuracy.svg", ROOT / "build/accuracy"


class Case(NamedTuple):
    data: str
    options: str
    published: str = ""
    seeds: int = 1

    @property
    def name(self) -> str:
        return re.sub(r"\W+", "-", f"{self.data} {self.options}")


CASES = [
    Case("mnist", "--luts 345", "97.1 / 692"),
    Case("mnist", "--luts 450"),
    Case("mnist", "--luts 700", "97.9 / 1,413"),
    Case("mnist", "--luts 800"),
    Case("mnist", "--luts 2300", "98.77 / 4,600"),
    Case("fashion-mnist", "--luts 3800", "89.01 / 7,600"),
    Case("letter", "--luts 1500", "90.0 / 21,603"),
    Case("letter", "--luts 2000"),
    Case("satimage", "--luts 500", "88.0 / 3,771"),
    Case("shuttle", "--luts 150"),
    Case("shuttle", "--luts 290", "99.9 / 593"),
    Case("vowel", "--luts 400"),
    Case("vowel", "--luts 500", "90.0 / 1,559"),
    Case("ecoli", "--luts 176", "87.5 / 353", seeds=5),
    Case("iris", "--luts 28", "98.0 / 57", seeds=5),
    Case("vehicle", "--luts 890", "76.2 / 1,781", seeds=5),
    Case("wine", "--luts 292", "98.3 / 585", seeds=5),
    Case("mnist", "--model aln --set gates=16000", "97.69 / 48,000 gates"),
    Case("mnist", "--model aln --set gates=32000", "98.95 / 32,000 gates"),
]
PUBLISHED_ON_MNIST = {
    "DWN (no encoder)": [(692, 97.1), (1413, 97.9), (4082, 98.3), (4600, 98.77)],
    "DWN rebuilt, with encoder": [(1597, 96.77), (2246, 97.7), (3310, 98.05), (5670, 98.32)],
    "NeuraLUT-Assemble": [(5070, 97.9)],
    "TreeLUT": [(4478, 96.6)],
}


def refereed(referee: Path, model: Path, test: Path) -> dict:
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    words = [sys.executable, referee, model, test, "--rows", "500"]
    done = subprocess.run(words, env=os.environ | {"PATH": path}, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def measure(case: Case, seed: int, data: Path, referee: Path) -> dict:
    (train, test), model = files(data / case.data), WORK / f"{case.name}-{seed}.aln"
    trained = alnhdl("train", train, "-o", model, *case.options.split(), "--effort", "max", "--seed", seed)
    lut4 = {name: count_luts(load(model), family_named(name)) for name in ("ice40", "ecp5")}
    return refereed(referee, model, test) | lut4 | {"seconds": trained["seconds"]}


def table(results: dict[Case, dict]) -> str:
    lines = [
        "| data | options | test % | LUTs | best published, % / LUTs | flip-flops | CARRY4 | iCE40 | ECP5 |",
        "|---|---|--:|--:|--:|--:|--:|--:|--:|",
    ]
    for case, result in results.items():
        data = case.data + (f", mean of {case.seeds} seeds" if case.seeds > 1 else "")
        luts, *others = (f"{result[key]:,.0f}" for key in ("luts", "ffs", "carry4", "ice40", "ecp5"))
        cells = [data, f"`{case.options}`", f"{100 * result['accuracy']:.2f}", luts, case.published, *others]
        lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def draw(results: dict[Case, dict]) -> None:
    plt.rcParams |= {"svg.hashsalt": "alnhdl", "svg.fonttype": "none"}
    figure, axes = plt.subplots(figsize=(7, 3.6), layout="constrained")
    ours = [each for case, each in results.items() if case.data == "mnist" and "--luts" in case.options]
    points = [(each["luts"], 100 * each["accuracy"]) for each in ours]
    axes.plot(*zip(*points, strict=True), "o-", linewidth=2.5, label="alnhdl, with encoder (Yosys)")
    for (name, points), marker in zip(PUBLISHED_ON_MNIST.items(), "s^Dv", strict=True):
        axes.plot(*zip(*points, strict=True), f"{marker}--", linewidth=1, label=name)
    axes.set(
        xscale="log",
        xlabel="6-input LUTs (published designs counted by Vivado)",
        ylabel="MNIST test accuracy, %",
    )
    axes.set_xticks([300, 500, 1000, 2000, 5000], ["300", "500", "1,000", "2,000", "5,000"])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center", fontsize=8, frameon=False)
    figure.savefig(PICTURE, metadata={"Date": None, "Creator": None})


@click.command(help=__doc__)
@data_option
@click.option("--referee", type=Path, help="By default tools/referee.py beside the data folder.")
@click.option("--only", default="", help="A pattern for the cases to run; the page is left alone.")
@click.option("--resume", is_flag=True, help="Keep the results that are already in build/.")
def main(data: Path, referee: Path | None, only: str, resume: bool) -> None:
    referee = referee or data.parent / "tools/referee.py"
    WORK.mkdir(parents=True, exist_ok=True)
    results = {}
    for case in (case for case in CASES if re.search(only, case.name)):
        saved = WORK / f"{case.name}.json"
        if not (resume and saved.exists()):
            runs = [measure(case, seed, data, referee) for seed in range(case.seeds)]
            saved.write_text(json.dumps({key: mean(each[key] for each in runs) for key in runs[0]}))
        results[case] = json.loads(saved.read_text())
        print(case.name, results[case], flush=True)
    if not only:
        PAGE.write_text(
            re.sub(
                r"^\| data \| options(.+\n)+", table(results) + "\n", PAGE.read_text(), count=1, flags=re.M
            )
        )
        draw(results)


if __name__ == "__main__":
    main()
