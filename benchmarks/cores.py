"""Train, simulate and build the models that docs/cores.md lists, through the command line."""

import json
import tempfile
from pathlib import Path
from typing import NamedTuple

import click
from common import alnhdl, data_option, files


class Case(NamedTuple):
    data: str
    training: str
    board: str


CASES = {
    "tables": Case("mnist", "--target ice40 --set nodes=1500 --effort quick", "icebreaker"),
    "bloom": Case(
        "mnist", "--trainer one-pass --set tuple_size=28 --set bits=2 --set memory_kib=70", "ulx3s-85f"
    ),
    "faces": Case("faces", "--model vgram", "ulx3s-85f"),
}


@click.command(help=__doc__)
@data_option
@click.option("--rows", default=10_000, show_default=True, help="Test rows to simulate.")
@click.argument("names", nargs=-1, type=click.Choice(list(CASES)))
def main(data: Path, rows: int, names: tuple[str, ...]) -> None:
    for name in names or CASES:
        case = CASES[name]
        with tempfile.TemporaryDirectory() as folder:
            model, (train, test) = Path(folder, "model.aln"), files(data / case.data)
            alnhdl("train", train, "-o", model, *case.training.split())
            simulated = alnhdl("sim", model, test, "--arch", "banked", "--rows", rows)
            built = alnhdl("synth", model, "--board", case.board, "--arch", "banked", "-o", folder)
            figures = {"model": name, "board": case.board, **alnhdl("eval", model, test)}
        figures |= {key: simulated[key] for key in ("samples", "mismatches", "simulator")}
        figures |= {key: built[key] for key in ("luts", "brams", "fmax_mhz", "cycles_per_sample")}
        click.echo(json.dumps(figures))


if __name__ == "__main__":
    main()
