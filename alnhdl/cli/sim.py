"""`alnhdl sim`."""

import operator
from pathlib import Path
from typing import Any

import click

from alnhdl.cli import common
from alnhdl.data.dataset import Reading
from alnhdl.progress import log

_RANDOM_ROWS, _FEWEST_RANDOM_ROWS = 1000, 20
_RANDOM_CYCLES = 200_000  # a slow core gets fewer random rows
_MOST_BITS = 1 << 35


@click.command("sim")
@common.model_argument
@common.optional_data_argument
@click.option("--rows", type=click.IntRange(1), help="Default: all of DATA, or some random rows without it.")
@click.option(
    "--stage", type=click.Choice(["rtl", "netlist"]), default="rtl", help="Before or after synthesis."
)
@click.option(
    "--simulator", type=click.Choice(["icarus", "verilator", "amaranth"]), help="Default: what suits."
)
@click.option("--vcd", type=common.PATH, metavar="FILE", help="Record the waves.")
@common.core_options
@common.label_option
@common.reading_options
@common.seed_option
@common.json_option
def command(
    model_path: Path,
    data_path: Path | None,
    rows: int | None,
    stage: str,
    simulator: str | None,
    vcd: Path | None,
    options: Any,
    labels: tuple[str, ...],
    reading: Reading,
    seed: int,
    as_json: bool,
) -> None:
    """Stream rows through the gateware, under idle and back-pressure, and compare each answer with Python."""
    from dataclasses import replace

    import numpy as np

    from alnhdl import limits
    from alnhdl.errors import require
    from alnhdl.model import load
    from alnhdl.netlist.family import GENERIC, family_named
    from alnhdl.sim.runner import core_to_simulate, simulate_core

    if vcd:
        common.require_writable(vcd)
        require(not vcd.is_dir(), f"--vcd {vcd} is a folder")
        common.keep_inputs(vcd, model_path, data_path)
    model, rng = load(model_path), np.random.default_rng(seed)
    limits.at_most(rows or 0, min(limits.ROWS, _MOST_BITS // (64 * len(model.layout.fields))), "--rows")
    if stage == "netlist" and options.family == GENERIC:
        options = replace(options, family=family_named(str(model.training.get("target", "xc7"))))
        log.info(f"Synthesizing for {options.family.name}; --target chooses another family.")
    core, simulator = core_to_simulate(model, options, stage, simulator)
    if data_path:
        codes, taught = _read_rows(core, data_path, reading, labels, rows, rng)
    else:
        count = rows or int(
            np.clip(_RANDOM_CYCLES // core.cycles_per_sample, _FEWEST_RANDOM_ROWS, _RANDOM_ROWS)
        )
        codes, taught = model.layout.random_codes(count, rng), None
    run = simulate_core(core, codes, labels=taught, stage=stage, simulator=simulator, vcd=vcd, seed=seed)

    keys = (
        "arch",
        "simulator",
        "samples",
        "random_samples",
        "mismatches",
        "latency_cycles",
        "cycles_per_sample",
    )
    result = {key: getattr(run, key) for key in keys}
    if core.learns:
        result["state_mismatches"] = run.state_mismatches
    if taught and model.task == "classify":  # each row is answered before it is learned
        last = len(taught) * 9 // 10
        result["final_accuracy"] = sum(map(operator.eq, taught[last:], run.answers[last:])) / len(
            taught[last:]
        )
    if core.arch == "lazy":
        from alnhdl.model.branching_walk import leaves_visited

        result["leaves_visited"], result["leaves"] = leaves_visited(model, codes)
    if run.simulator != "amaranth":
        log.info(f"The bench ran under cocotb, on {run.simulator.title()}.")
    common.show(result, as_json)
    run.check()


def _read_rows(
    core: Any, path: Path, reading: Reading, labels: tuple[str, ...], rows: int | None, rng: Any
) -> tuple[Any, list[int] | None]:
    """Return codes, and `in_label` words for a core that learns. Only that one repeats the data."""
    import numpy as np

    from alnhdl.data import read_for
    from alnhdl.host.labels import label_words

    data = read_for(core.model, path, reading, labels, labelled=core.learns)
    codes = core.model.layout.codes(data.features)
    if not core.learns or data.targets is None:
        return codes[:rows], None
    epochs = (rng.permutation(len(codes)) for _ in range(((rows or 1) - 1) // len(codes)))
    order = np.concatenate([np.arange(len(codes)), *epochs])[:rows]
    return codes[order], np.array(label_words(core.model, data.targets), object)[order].tolist()
