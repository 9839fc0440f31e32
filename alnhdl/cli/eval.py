"""`alnhdl eval`."""

from pathlib import Path
from typing import Any

import click

from alnhdl.cli.common import data_argument, json_option, label_option, model_argument, reading_options, show
from alnhdl.data.dataset import Reading


@click.command("eval")
@model_argument
@data_argument
@label_option
@reading_options
@json_option
def command(
    model_path: Path, data_path: Path, labels: tuple[str, ...], reading: Reading, as_json: bool
) -> None:
    """Measure a model on labelled data: accuracy, R², micro-F1 or purity."""
    from alnhdl.data import read_for
    from alnhdl.model import load
    from alnhdl.model.metrics import METRICS, quality

    model = load(model_path)
    data = read_for(model, data_path, reading, labels, labelled=True)
    answers = model.predict(data.features)
    result: dict[str, Any] = {"samples": len(data)}
    if model.task == "cluster":
        result["clusters"] = len(model.classes)
    if data.targets is not None:
        result[METRICS[model.task]] = quality(model.task, data.targets, answers)
    show(result, as_json)
