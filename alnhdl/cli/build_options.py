"""What `synth` and `flash` share: the options of a board's build, and running it."""

import math
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import click

from alnhdl.cli.common import PATH, options_as
from alnhdl.errors import InputError, require
from alnhdl.flow import TIME_LIMIT


@dataclass(frozen=True)
class BuildOptions:
    clock: float | None
    replay_rows: int | None
    folder: Path | None
    native: bool
    time_limit: float
    seed: int

    def __post_init__(self) -> None:
        require(not math.isnan((self.clock or 0) + self.time_limit), "--clock and --time-limit take numbers")
        require(not (self.folder and self.folder.is_file()), f"-o {self.folder} is a file, not a folder")

    @property
    def tools(self) -> Any:
        from alnhdl.flow.bitstream import Tools

        return Tools(self.native, self.time_limit, self.seed)

    def output_folder(self) -> Path:
        folder = self.folder or Path("build")
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"cannot make the folder {folder}: {error.strerror}; name another with -o"
            ) from error
        return folder

    def build(self, model: Any, model_path: Path, board: Any, options: Any) -> tuple[Any, Path]:
        """Return the `Bitstream`, and its copy in the output folder."""
        from alnhdl.atomic import write_atomically
        from alnhdl.flow.building import build_for_board

        built = build_for_board(
            model, board, options, clock_mhz=self.clock, replay_rows=self.replay_rows, tools=self.tools
        )
        copy = self.output_folder() / f"{model_path.stem}-{board.name}{built.path.suffix}"
        write_atomically(copy, built.path.read_bytes())
        return built, copy


build_options = options_as(
    "building",
    BuildOptions,
    [field.name for field in fields(BuildOptions)],
    click.option(
        "--clock", type=click.FloatRange(1, 1000), metavar="MHZ", help="Default: the board's oscillator."
    ),
    click.option(
        "--replay-rows", type=click.IntRange(0), help="Training rows that an adaptive core can store."
    ),
    click.option(
        "-o", "--output", "folder", type=PATH, metavar="FOLDER", help="Default for a bitstream: build."
    ),
    click.option("--native", is_flag=True, help="Use Yosys, nextpnr and the packer from PATH, not from pip."),
    click.option(
        "--time-limit",
        type=click.FloatRange(0, min_open=True),
        default=TIME_LIMIT,
        show_default=True,
        metavar="SECONDS",
        help="For each place and route.",
    ),
    click.option("--seed", type=click.IntRange(1, 2**30), default=1, help="The placer's random seed."),
)
