"""Train each family on real data, and compare its exported C with Python on every test row.

The C is built as the tests build it: with every warning an error, and under the sanitizers.
"""

import logging
import sys
import tempfile
from pathlib import Path

import click
from common import alnhdl, data_option, files

from alnhdl import load
from alnhdl.data import read_for
from alnhdl.export.c_source import to_c

sys.path.append(str(Path(__file__).parent.parent / "tests"))
from c_runner import c_outputs

CASES = [
    ("letter", "--luts 1000"),
    ("abalone", "--luts 500"),
    ("emotions", "--label label_* --luts 300"),
    ("satimage", "--trainer one-pass"),
    ("airfoil", "--trainer one-pass"),
    ("wine", "--task cluster"),
    ("vehicle", "--model aln --set gates=600"),
    ("vowel", "--model aln --trainer adaptive --set gates=2000"),
    ("concrete", "--model aln --trainer adaptive --set gates=2000"),
    ("iris", "--model pln"),
    ("faces", "--model vgram"),
    ("emotions", "--label label_* --model vgram"),
]


@click.command(help=__doc__)
@data_option
def main(data: Path) -> None:
    logging.disable(logging.WARNING)  # notes on test values that are out of range
    total = 0
    for name, options in CASES:
        train, test = files(data / name)
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "model.aln")
            alnhdl("train", train, "-o", path, "--effort", "quick", *options.split())
            model = load(path)
            codes = model.layout.codes(read_for(model, test).features)
            (outputs,) = c_outputs(Path(folder), [(model, codes)], optimize="-O1")
        wrong = int((outputs != model.outputs(codes)).reshape(len(codes), -1).any(1).sum())
        total += wrong
        size = f"{len(to_c(model)) // 1024} KiB of C"
        print(f"{name:9} {options:48} {len(codes):5} rows, {wrong} differ; {size}", flush=True)
    sys.exit(bool(total))


if __name__ == "__main__":
    main()
