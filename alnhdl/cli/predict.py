"""`alnhdl predict`."""

import sys
from pathlib import Path

import click

from alnhdl.cli.common import (
    data_argument,
    json_option,
    keep_inputs,
    model_argument,
    output_option,
    reading_options,
    show,
)
from alnhdl.data.dataset import Reading


@click.command("predict")
@model_argument
@data_argument
@output_option("Write a CSV table here instead, safe to open in a spreadsheet.", required=False)
@reading_options
@json_option
def command(model_path: Path, data_path: Path, output: Path | None, reading: Reading, as_json: bool) -> None:
    """Print one answer for each row: a class, a number, or a 0 or 1 for each label."""
    from alnhdl.atomic import write_atomically
    from alnhdl.data import read_for
    from alnhdl.export.answers import answer_lines, answer_table
    from alnhdl.model import load
    from alnhdl.progress import log

    keep_inputs(output, model_path, data_path)
    model = load(model_path)
    data = read_for(model, data_path, reading)
    outputs = model.outputs(model.layout.codes(data.features))
    if output:
        write_atomically(output, answer_table(model, outputs, data.files))
        log.info(f"Wrote {len(data):,} answers to {output}.")
    if as_json:
        show({"samples": len(data), "answers": model.answers(outputs)}, as_json)
    elif not output:
        sys.stdout.write(answer_lines(model, outputs))
