"""Accuracy of one-pass WiSARD, VG-RAM, PLN and clustering, through the command line.

Prints the table of docs/models.md. With --sim, every test row also goes through the gateware.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits

from alnhdl.model.metrics import quality

MNIST = "--trainer one-pass --set tuple_size=28 --set bits=2"
CASES = (
    ("mnist", MNIST),
    ("mnist", f"{MNIST} --set memory_kib=280"),
    ("mnist", f"{MNIST} --set exact=true"),
    ("mnist", f"{MNIST} --set exact=true --set nodes=2240 --set shared_wiring=true"),
    ("faces", "--model vgram"),
    ("faces", "--model vgram --set shift=3"),
    ("emotions", "--model vgram --label label_*"),
    ("emotions", "--trainer one-pass --label label_*"),
    ("abalone", "--model vgram"),
    ("abalone", "--trainer one-pass"),
    ("parity4", "--model pln"),
    ("parity8", "--model pln"),
    ("iris", "--model pln"),
    ("iris", "--model pln --set unknown=lfsr"),
    ("digits", "--task cluster"),
    ("digits", "--task cluster --set n_clusters=30"),
)
METRICS = ("accuracy", "micro_f1", "r2", "purity")


def alnhdl(*words: object) -> dict:
    command = [sys.executable, "-m", "alnhdl", "--quiet", *map(str, words), "--json"]
    done = subprocess.run(command, capture_output=True, text=True)
    return json.loads(done.stdout) if done.stdout else sys.exit(done.stderr)


def files(name: str, data: Path, work: Path) -> list[Path]:
    """Return the training and the test file. Parity and clustering are judged on their training rows."""
    if name == "mnist":
        return [data / name / f"{part}-images-idx3-ubyte.gz" for part in ("train", "t10k")]
    if name == "digits":
        rows, labels = load_digits(return_X_y=True)
    elif name.startswith("parity"):
        rows = np.arange(1 << int(name[-1]))[:, None] >> np.arange(int(name[-1])) & 1
        labels = rows.sum(1) % 2
    else:
        return [next((data / name).glob(f"{part}.*")) for part in ("train", "test")]
    np.savez(work / "rows.npz", X=rows, y=labels)
    return [work / "rows.npz"] * 2


def measure(name: str, options: str, arguments: argparse.Namespace, work: Path) -> list[str]:
    (train, test), model, figures = files(name, arguments.data, work), work / "model.aln", []
    for seed in reversed(range(arguments.seeds)):  # the model of seed 0 is left to be simulated
        trained = alnhdl("train", train, "-o", model, "--seed", seed, *options.split())
        result = alnhdl("eval", model, test)
        metric = next(metric for metric in METRICS if metric in result)
        figures.append(result[metric])
    figure = f"{metric} {figures[-1]:.4f}"
    if clusters := result.get("clusters"):
        rows, labels = load_digits(return_X_y=True)
        rival = quality("cluster", labels, KMeans(clusters, n_init=10, random_state=0).fit_predict(rows))
        figure += f" with {clusters} clusters (k-means {rival:.4f})"
    size = f"{trained['luts']:,} LUTs" if "luts" in trained else f"{trained['memory_kib']:,.0f} KiB"
    cells = [name, f"`{options}`", figure, f"{min(figures):.4f} to {max(figures):.4f}", size]
    if arguments.sim and trained.get("memory_kib", 0) < 400:  # larger ones fit no board
        checked = alnhdl("sim", model, test)
        cells.append(f"{checked['mismatches']} in {checked['samples']:,}")
    return cells


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="a folder with a folder for each data set")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", default="", help="the cases whose data set's name starts so")
    parser.add_argument("--sim", action="store_true")
    arguments = parser.parse_args()
    header = [
        "data",
        "options",
        "seed 0",
        f"{arguments.seeds} seeds",
        "size",
        *["mismatches"] * arguments.sim,
    ]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name, options in CASES:
        if name.startswith(arguments.only):
            with tempfile.TemporaryDirectory() as work:
                print(f"| {' | '.join(measure(name, options, arguments, Path(work)))} |", flush=True)


if __name__ == "__main__":
    main()
