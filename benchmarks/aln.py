"""Measure the figures of docs/aln.md and docs/learning.md."""

import json
import tempfile
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from unittest.mock import patch

import click
import numpy as np
from common import alnhdl, data_option, files

from alnhdl import load
from alnhdl.learn.adaptive import adapt, blank, train
from alnhdl.learn.problem import Job, Problem
from alnhdl.model import ArgMax, Encoder, Layout, Model, Number, Test, Trees, Votes
from alnhdl.model.branching_walk import leaves_visited

PATTERNS = 100_000


def bit_layout(count: int) -> Layout:
    return Layout(tuple(Number(f"x{index}", 1, 0, 1) for index in range(count)))


def multiplexer_problem() -> Problem:
    rows = np.arange(2048)
    codes = (rows[:, None] >> np.arange(11) & 1).astype(np.uint8)
    return Problem(bit_layout(11), codes, "classify", codes[rows, 3 + rows % 8].astype(int), ("0", "1"))


def seconds_each(job: Callable[[Any], object], items: Iterable[Any]) -> float:
    """CPU time, once a first call has warmed the caches."""
    items = list(items)
    job(items[0])
    start = time.process_time()
    for item in items:
        job(item)
    return (time.process_time() - start) / len(items)


def report(**figures: Any) -> None:
    click.echo(json.dumps({k: round(v, 4) if isinstance(v, float) else v for k, v in figures.items()}))


@click.group(help=__doc__)
def main() -> None:
    pass


@main.command()
def lazy() -> None:
    """One row at a time through a random 16-layer tree of ANDs and ORs, lazily and in full."""
    rng, inputs, layers = np.random.default_rng(0), 256, 16
    functions = rng.integers(0, 2, (1, (1 << layers) - 1, 1)).repeat(2, 2)
    trees = Trees(rng.integers(2, 2 + 2 * inputs, (1, 1 << layers)), functions)
    encoder = Encoder(np.full(inputs, Test.BIT), np.arange(inputs), np.zeros(inputs))
    parts = (bit_layout(inputs), encoder, (trees,), Votes([1 + inputs], [1], [1], [0, 0]), ArgMax())
    model = Model("aln", "classify", *parts, ("0", "1"))
    rows = rng.integers(0, 2, (1000, 1, inputs), np.uint8)
    planes, fill = [model.planes(row) for row in rows], Trees.fill

    def microseconds() -> tuple[float, float]:
        tree = seconds_each(lambda row: trees.fill(row, 1 + inputs, 1), planes)
        return 1e6 * tree, 1e6 * seconds_each(model.predict, rows)

    lazily = microseconds()
    with patch.object(Trees, "fill", lambda self, planes, first, _rows: fill(self, planes, first)):
        fully = microseconds()
    visited, total = leaves_visited(model, rows[:, 0])
    report(leaves_visited=visited, leaves=total)
    for name, quick, slow in zip(("the tree", "Model.predict"), lazily, fully, strict=True):
        report(timed=name, lazy_us=quick, full_us=slow, speed_up=slow / quick)


@main.command()
@click.option("--seeds", default=100, show_default=True)
def multiplexer(seeds: int) -> None:
    """1,023 gates on the 11-input multiplexer: trained in epochs, and from one stream of shuffled rows."""
    problem, trained, streamed, last_errors = multiplexer_problem(), [], [], []
    for seed in range(seeds):
        model, rng = train(problem, Job(seed), gates=1023), np.random.default_rng(seed)
        order = np.concatenate([rng.permutation(2048) for _ in range(PATTERNS // 2048 + 1)])[:PATTERNS]
        answers, taught = adapt(blank(model), problem.codes[order], problem.targets[order].tolist(), True)
        trained.append(np.mean(model.outputs(problem.codes) == problem.targets))
        streamed.append(np.mean(taught.outputs(problem.codes) == problem.targets))
        last_errors.append(np.flatnonzero(answers != problem.targets[order])[-1])
    report(seeds=seeds, worst_trained=min(trained), worst_streamed=min(streamed))
    report(median_last_error=np.median(last_errors), latest_last_error=int(max(last_errors)))


@main.command()
def rate() -> None:
    """Patterns a second that the software rule learns on one core. Random labels keep it learning."""
    problem, rng = multiplexer_problem(), np.random.default_rng(0)
    stream = (problem.codes[rng.integers(2048, size=PATTERNS)], rng.integers(2, size=PATTERNS).tolist(), True)
    for gates in (127, 255, 1023):
        model = train(problem, Job(), gates=gates, epochs=0)
        seconds = seconds_each(lambda start: adapt(start, *stream), [model] * 3)
        report(nodes=gates, patterns_per_second=round(PATTERNS / seconds))


@main.command("adaptive-core")
@click.option("--gates", default=255, show_default=True)
@click.option("--board", default="ulx3s-85f", show_default=True)
@click.option("--clock", default=50, show_default=True)
def adaptive_core(gates: int, board: str, clock: int) -> None:
    """Build an adapting tree for a board."""
    with tempfile.TemporaryDirectory() as folder:
        train(multiplexer_problem(), Job(), gates=gates).save(model := Path(folder, "model.aln"))
        report(
            **alnhdl("synth", model, "--board", board, "--arch", "adaptive", "--clock", clock, "-o", folder)
        )


@main.command("lazy-core")
@data_option
@click.option("--rows", default=50, show_default=True, help="Test rows to simulate.")
def lazy_core(data: Path, rows: int) -> None:
    """Train an ALN of 30,000 gates on MNIST, then simulate and build its lazy core."""
    from alnhdl.data import read_for

    with tempfile.TemporaryDirectory() as folder:
        path, (training, test) = Path(folder, "model.aln"), files(data / "mnist")
        alnhdl("train", training, "-o", path, "--model", "aln", "--set", "gates=30000", "--effort", "quick")
        model = load(path)
        visited, total = leaves_visited(model, model.layout.codes(read_for(model, test).features))
        report(**alnhdl("eval", path, test), leaves_visited=visited, leaves=total)
        report(**alnhdl("sim", path, test, "--arch", "lazy", "--rows", rows))
        report(**alnhdl("synth", path, "--board", "ulx3s-85f", "--arch", "lazy", "-o", folder))


if __name__ == "__main__":
    main()
