"""What the benchmarks share: finding a data set, and calling the command line."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Any

import click

data_option = click.option(
    "--data",
    required=True,
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="A folder with a subfolder for each data set.",
)


def files(folder: Path) -> tuple[Path, Path]:
    """Return a data set's training file and its test file."""
    if images := next(folder.glob("train-images*"), None):
        return images, images.with_name(images.name.replace("train", "t10k"))
    return next(folder.glob("train.*")), next(folder.glob("test.*"))


def alnhdl(*words: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "alnhdl", "--quiet", *map(str, words), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
