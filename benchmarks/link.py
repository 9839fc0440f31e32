"""The serial link: its size, and the virtual board's speed and exactness. Needs no data files.

Usage: python benchmarks/link.py
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import alnhdl

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))

from virtual_boards import BadCable, virtual_board  # noqa: E402

from alnhdl import SerialBoard, load  # noqa: E402
from alnhdl.data import read_for  # noqa: E402
from alnhdl.host.transport import open_port  # noqa: E402
from alnhdl.model import ArgMax, Encoder, Layout, Model, Number, Test, Votes  # noqa: E402


def link_size(folder):
    """Build a model of four wires for 784 pixels and ten classes, so that the link is nearly all there is."""
    layout = Layout(tuple(Number(f"p{index}", 8, 0, 255) for index in range(784)))
    encoder = Encoder([Test.AT_LEAST] * 4, [5, 100, 100, 700], [128, 64, 128, 128])
    votes = Votes([1, 2, 3, 4], [0, 1, 2, 9], [1] * 4, [0] * 10)
    Model("wisard", "classify", layout, encoder, (), votes, ArgMax(), tuple("0123456789")).save(
        folder / "bare.aln"
    )
    built = alnhdl("synth", folder / "bare.aln", "--board", "icestick", "-o", folder)
    print(f"link on the icestick: {built['logic_cells']} logic cells, {built['brams']} block RAMs")


def hundred_rows(folder, kind, arch):
    path, test = folder / f"{kind}.aln", folder / "digits-test.npz"
    if not path.exists():
        alnhdl(
            "train",
            folder / "digits-train.npz",
            "-o",
            path,
            "--model",
            kind,
            "--target",
            "ice40",
            "--luts",
            1500,
            "--effort",
            "quick",
        )
    start = time.perf_counter()
    with virtual_board(path, "--arch", arch) as port:
        clean = alnhdl("run", path, test, "--port", port, "--rows", 100)["mismatches"]
        seconds, model = time.perf_counter() - start, load(path)
        rows, cable = read_for(model, test).features, BadCable(open_port(port, 115_200, 10), spacing=100)
        with SerialBoard(cable, model) as board:
            noisy = (board.predict(rows) != model.predict(rows)).sum()
    print(f"{arch}: 100 rows in {seconds:.1f} s with start-up, {clean} mismatches; ", end="")
    print(f"{len(rows)} rows with {cable.faults} faults on the line, {noisy} mismatches")


def blank_wisard(folder):
    path, learned = folder / "one-pass.aln", folder / "learned.aln"
    alnhdl("train", folder / "digits-train.npz", "-o", path, "--trainer", "one-pass")
    start = time.perf_counter()
    with virtual_board(path, "--arch", "adaptive", "--blank", board="ulx3s-85f") as port:
        taught = alnhdl(
            "run", path, folder / "digits-train.npz", "--port", port, "--learn", "--save", learned
        )
        tested = alnhdl("run", learned, folder / "digits-test.npz", "--port", port)
    print(
        f"blank WiSARD: {tested['accuracy']:.1%} on the test rows after {taught['samples']:,} rows, ", end=""
    )
    print(f"{taught['mismatches'] + tested['mismatches']} mismatches, {time.perf_counter() - start:.0f} s")


with tempfile.TemporaryDirectory() as name:
    subprocess.run(
        [sys.executable, ROOT / "examples" / "digits.py", name], stdout=subprocess.DEVNULL, check=True
    )
    link_size(Path(name))
    for kind, arch in (("wisard", "parallel"), ("wisard", "banked"), ("aln", "lazy")):
        hundred_rows(Path(name), kind, arch)
    blank_wisard(Path(name))
