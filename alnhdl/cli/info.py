"""`alnhdl info`. It imports no kernel and no reader, so that it answers at once."""

from pathlib import Path

import click

from alnhdl.cli.common import json_option, model_argument, show


@click.command("info")
@model_argument
@json_option
def command(model_path: Path, as_json: bool) -> None:
    """Describe a model: its task, its size, and where each column sits in the core's input word."""
    from alnhdl.export.facts import model_facts, model_text
    from alnhdl.model import load

    model = load(model_path)
    show(model_facts(model) if as_json else {}, as_json, None if as_json else model_text(model))
