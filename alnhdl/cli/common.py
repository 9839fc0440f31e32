"""The arguments, options and output that commands share. Importing this module imports nothing heavy."""

import functools
import json
import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import click

from alnhdl.data.dataset import Reading
from alnhdl.errors import require
from alnhdl.gateware import ARCHS
from alnhdl.netlist.family import FAMILIES, family_named

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]

# Readers say better than click does what is wrong with a path.
PATH = click.Path(path_type=Path, readable=False)

model_argument = click.argument("model_path", metavar="MODEL", type=PATH)
data_argument = click.argument("data_path", metavar="DATA", type=PATH)
optional_data_argument = click.argument("data_path", metavar="[DATA]", type=PATH, required=False)
json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as one JSON object.")
target_option = click.option("--target", type=click.Choice(FAMILIES), help="The FPGA family.")
arch_option = click.option("--arch", type=click.Choice(ARCHS), help="The core's architecture.")
pipeline_option = click.option(
    "--pipeline", type=click.IntRange(0, 1000), help="Register stages in a parallel core."
)
blank_option = click.option("--blank", is_flag=True, help="Start an adaptive core untrained.")
lanes_option = click.option(
    "--lanes", type=click.IntRange(1), help="Memory banks that a banked core reads at once."
)
seed_option = click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="The random seed.")
label_option = click.option(
    "--label",
    "labels",
    multiple=True,
    metavar="COLUMN",
    help="The label column: a name, a 1-based number or a glob. Repeat it for several.",
)


def board_option(*, required: bool = False) -> Decorator:
    text = "A name from `alnhdl boards`, or a board file."
    return click.option("--board", metavar="NAME", required=required, help=text)


def output_option(text: str, *, required: bool = True) -> Decorator:
    """`-o FILE`, as `output`. A place that cannot be written is refused before the work starts."""

    def check(_context: click.Context, _option: click.Parameter, path: Path | None) -> Path | None:
        if path is not None and not (path.is_char_device() or path.is_fifo()):
            require_writable(path)
        return path

    kind = click.Path(path_type=Path, readable=False, dir_okay=False)
    return click.option("-o", "--output", type=kind, required=required, callback=check, help=text)


def require_writable(path: Path) -> None:
    folder = path.resolve().parent
    if not folder.is_dir():
        raise click.BadParameter(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(folder, os.W_OK):
        raise click.BadParameter(f"cannot write {path}: its folder is read-only")


def keep_inputs(output: Path | None, *inputs: Path | None) -> None:
    """Refuse an output that would replace one of the command's own inputs."""
    for source in inputs:
        if output and source and output.is_file() and source.exists():
            require(not output.samefile(source), f"-o {output} would overwrite the input {source}")


def options_as(name: str, build: Callable[..., Any], keys: list[str], *options: Decorator) -> Decorator:
    """Add several options to a command, which gets `build(**their values)` as its parameter `name`."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gathered(**given: Any) -> Any:
            built = build(**{key: given.pop(key) for key in keys})
            return command(**given, **{name: built})

        return functools.reduce(lambda inner, option: option(inner), reversed(options), gathered)  # type: ignore[arg-type,return-value]

    return decorate


reading_options = options_as(
    "reading",
    Reading,
    [field.name for field in fields(Reading)],
    click.option("--delimiter", metavar="CHAR", help="What separates cells: a character, `tab` or `space`."),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark."),
    click.option("--header/--no-header", default=None, help="Whether a table's first row names its columns."),
    click.option("--encoding", metavar="NAME", help="The text encoding, if it is not UTF-8."),
    click.option("--sheet", metavar="NAME", help="The workbook's sheet, if not the first."),
    click.option("--missing", multiple=True, metavar="TEXT", help="A cell that means no value. Repeatable."),
    click.option(
        "--label-case",
        type=click.Choice(["merge", "keep"]),
        help="Whether labels that differ only in letter case are one class.",
    ),
)


def _core_options(target: str | None, **settings: Any) -> Any:
    from alnhdl.gateware.core import CoreOptions

    return CoreOptions(family=family_named(target or "generic"), **settings)


core_options = options_as(
    "options",
    _core_options,
    ["target", "arch", "pipeline", "input_beat", "scores", "blank", "lanes"],
    target_option,
    arch_option,
    pipeline_option,
    click.option("--input-beat", type=click.IntRange(1), help="Take a row as this many features a word."),
    click.option("--scores", is_flag=True, help="Also give the winner's score and its lead."),
    blank_option,
    lanes_option,
)


def show(result: Mapping[str, Any], as_json: bool, text: str | None = None) -> None:
    """Print a command's result: as JSON, else as `text`, else as a line for each key."""
    if as_json:
        click.echo(json.dumps(result, default=_plain))
    elif text is not None:
        click.echo(text)
    else:
        for key, value in result.items():
            click.echo(f"{key.replace('_', ' ')}: {f'{value:.4g}' if isinstance(value, float) else value}")


def _plain(value: Any) -> Any:
    """Turn NumPy's values, and paths, into what JSON has."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)
