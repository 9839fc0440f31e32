"""What the benchmarks share: finding a data set, calling the command line, and timing."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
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


def timed(work: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    """Return the best time of a few runs, and the result."""
    times = []
    for _ in range(repeats):
        result = None  # the last result goes first, or it would count toward the peak memory
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def fits_some_board(training: dict[str, Any]) -> bool:
    return training.get("memory_kib", 0) < 400
