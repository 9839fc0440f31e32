"""Speed: each target as a ratio to its peer in the same run, then every feature at three sizes.

The one-pass and VG-RAM peers are in peers.py, lazy evaluation in aln.py, and export in lowering.py.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import click
import numpy as np
import pandas as pd
from common import data_option, files, fits_some_board, timed
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier

import alnhdl
from alnhdl.data import read_data

FAMILIES = {
    "wisard": (alnhdl.WisardClassifier, {}),
    "aln": (alnhdl.ALNClassifier, {}),
    "wisard one-pass": (alnhdl.WisardClassifier, {"trainer": "one-pass"}),
    "aln adaptive": (alnhdl.ALNClassifier, {"trainer": "adaptive"}),
    "pln": (alnhdl.PLNClassifier, {}),
    "vgram": (alnhdl.VGRAMClassifier, {}),
}
SIZES = (100, 2000, 20_000)
MULTIPLY = Path(__file__).parent.parent / "examples/multiply.lf"
PEAK_OF_A_COMMAND = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "alnhdl", *sys.argv[1:]], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def best_time(work: Callable[[], object], repeats: int = 1) -> float:
    return timed(work, repeats)[0]


def python(*words: object, **environment: str) -> str:
    command = [sys.executable, *map(str, words)]
    return subprocess.run(
        command, env=os.environ | environment, check=True, capture_output=True, text=True
    ).stdout


def command_time(*words: object, repeats: int = 1, **environment: str) -> float:
    return best_time(partial(python, "-m", "alnhdl", *words, **environment), repeats)


def compare(work: str, ours: float, peer: str, theirs: float) -> None:
    ratio = f"{theirs / ours:.1f}× faster" if ours < theirs else f"{ours / theirs:.1f}× as long"
    print(f"| {work} | {ours:.3g} s | {peer} | {theirs:.3g} s | {ratio} |", flush=True)


def targets(data: Path, work: Path) -> None:
    mnist = files(data / "mnist")
    train, test = map(read_data, mnist)
    rows, queries = train.features.reshape(-1, 784), test.features.reshape(-1, 784)
    boosted, ours = HistGradientBoostingClassifier(), alnhdl.WisardClassifier(effort="quick", nodes=480)
    fit = best_time(partial(ours.fit, train.features, train.targets), 2)
    accuracy, model = ours.score(test.features, test.targets), ours.model_
    compare(
        f"MNIST to {accuracy:.2%}, quick",
        fit,
        "boosted trees",
        best_time(partial(boosted.fit, rows, train.targets)),
    )
    for count, repeats in ((10_000, 5), (1, 20)):
        times = [best_time(partial(each.predict, queries[:count]), repeats) for each in (model, boosted)]
        compare(f"predict {count:,}", times[0], "boosted trees", times[1])
    million = np.resize(rows, (1_000_000, 784))
    compare(
        "predict 1,000,000",
        best_time(partial(model.predict, million), 5),
        "NumPy's max",
        best_time(million.max, 5),
    )
    model.save(saved := work / "mnist.aln")
    numpy = best_time(partial(python, "-c", "import numpy"), 10)
    compare("--help", command_time("--help", repeats=10), "import numpy", numpy)
    compare("info", command_time("info", saved, repeats=10), "import numpy", numpy)
    iris = ("train", data / "iris/train.csv", "-o", work / "iris.aln")
    warm, sklearn = (
        command_time(*iris, repeats=4),
        best_time(partial(python, "-c", "import sklearn.ensemble"), 4),
    )
    compare("train on iris", warm, "import sklearn.ensemble", sklearn)
    print(
        f"first run, compiling: {command_time(*iris, NUMBA_CACHE_DIR=str(work / 'cold')) - warm:.1f} s more"
    )
    print(f"sim, 10,000 MNIST rows: {command_time('sim', saved, mnist[1]):.1f} s")
    normal = ("train", mnist[0], "--set", "nodes=480", "-o")
    one, two = (command_time(*normal, work / f"{cores}.aln", NUMBA_NUM_THREADS=cores) for cores in "12")
    compare("train on two cores", two, "one core", one)
    assert (work / "1.aln").read_bytes() == (work / "2.aln").read_bytes()


def table(rows: int) -> pd.DataFrame:
    features, labels = make_classification(
        rows, 20, n_informative=8, n_classes=4, class_sep=1.5, random_state=0
    )
    return pd.DataFrame(features.round(4)).add_prefix("x").assign(label=labels)


def scaling(_data: Path, work: Path) -> None:
    for rows in (10_000, 100_000, 1_000_000):
        frame, file = table(rows), work / "rows.parquet"
        frame.to_parquet(file)
        started = time.perf_counter()
        peak = python("-c", PEAK_OF_A_COMMAND, "train", file, "-o", work / "rows.aln", "--effort", "quick")
        size = frame.memory_usage().sum() / 1e6
        print(
            f"{rows:,} rows ({size:.0f} MB): {time.perf_counter() - started:.1f} s, {int(peak) / 1e3:.0f} MB",
            flush=True,
        )


def features(_data: Path, work: Path) -> None:
    """Seconds through Python, then through the command line."""
    file, saved = work / "rows.csv", work / "model.aln"
    for rows in SIZES:
        frame = table(rows)
        frame.to_csv(file, index=False)
        labels = frame.pop("label")
        for name, (kind, settings) in FAMILIES.items():
            estimator = kind(effort="quick", **settings)
            options = ["--model", *" --trainer ".join(name.split()).split(), "--effort", "quick"]
            result = {"train": command_time("train", file, "-o", saved, *options)}
            result["fit()"] = best_time(partial(estimator.fit, frame, labels))
            result["predict()"] = best_time(partial(estimator.predict, frame), 2)
            result["load()"] = best_time(partial(alnhdl.load, saved), 2)
            commands = {"predict": [file], "report": [file, "-o", work / "report.html"]}
            if fits_some_board(estimator.model_.training):
                commands |= {"export": ["--format", "verilog", "-o", work / "core.v"]}
                commands |= {"sim": [file, "--rows", 50], "synth": ["--target", "ecp5"]}
            commands |= {"prove": []} if name in ("wisard", "aln", "pln") else {}
            result |= {command: command_time(command, saved, *words) for command, words in commands.items()}
            print(name, rows, {step: float(f"{seconds:.2g}") for step, seconds in result.items()}, flush=True)
    print(f"lf, multiply.lf: {command_time('lf', MULTIPLY, repeats=2):.1f} s")


PARTS = {part.__name__: part for part in (targets, scaling, features)}


@click.command(help=__doc__)
@data_option
@click.argument("names", nargs=-1, type=click.Choice(list(PARTS)))
def main(data: Path, names: tuple[str, ...]) -> None:
    with tempfile.TemporaryDirectory() as folder:
        os.environ["ALNHDL_CACHE_DIR"] = str(Path(folder, "cache"))  # nothing comes from an earlier run
        for name in names or PARTS:
            PARTS[name](data, Path(folder))


if __name__ == "__main__":
    main()
