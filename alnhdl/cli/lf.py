from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import click

from alnhdl.cli.common import PATH, json_option, keep_inputs, output_option, seed_option, show

if TYPE_CHECKING:
    from alnhdl.lf import Outcome, Program

_BAR = 40


@click.command("lf")
@click.argument("program_path", metavar="PROGRAM", type=PATH)
@output_option("Save the model. Several outputs go to NAME.1.aln, NAME.2.aln and so on.", required=False)
@seed_option
@json_option
def command(program_path: Path, output: Path | None, seed: int, as_json: bool) -> None:
    """Run a program in Armstrong's lf language: train its trees, then answer its test set."""
    from alnhdl.lf import read_program, run, save_models

    keep_inputs(output, program_path)
    program = read_program(program_path)
    outcome = run(program, seed)
    if output:
        save_models(outcome.models, output)
    result = {
        "training_rows": len(program.training),
        "training_correct": outcome.training_correct,
        "epochs": outcome.epochs,
        "test_rows": len(program.test),
        "mean_error_levels": outcome.errors.mean() if outcome.errors.size else None,
        "histograms": outcome.histograms,
        "answers": outcome.answers,
    }
    show(result, as_json, None if as_json else "\n".join(_lines(program, outcome)))


def _lines(program: "Program", outcome: "Outcome") -> Iterator[str]:
    for row, answers, errors in zip(program.test, outcome.answers, outcome.errors, strict=True):
        given, answered = (" ".join(f"{value:8.10g}" for value in values) for values in (row, answers))
        yield f"{given}  -> {answered}" + (f"  off by {' '.join(map(str, errors))}" if errors.any() else "")
    for number, counts in enumerate(outcome.histograms if len(program.test) else [], 1):
        yield "\nError histogram" + (f", output {number}" if len(program.outputs) > 1 else "")
        yield "  levels     rows"
        for levels, rows in enumerate(counts):
            if rows or not levels:
                yield f"{levels:8} {rows:8}  {'#' * -(-_BAR * rows // max(counts))}".rstrip()
    trained, tested = len(program.training), len(program.test)
    yield f"\nTraining: {outcome.training_correct} of {trained} rows right; epochs: {outcome.epochs}"
    if tested:
        right = (~outcome.errors.any(1)).sum()
        yield f"Test: {right} of {tested} rows right; mean error: {outcome.errors.mean():.4g} levels"
