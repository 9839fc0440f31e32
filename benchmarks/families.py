"""Accuracy of one-pass WiSARD, VG-RAM, PLN and clustering, through the command line.

Prints the table of docs/models.md. With --sim, every test row also goes through the gateware.
"""

import tempfile
from pathlib import Path

import click
import numpy as np
from common import alnhdl, data_option, files, fits_some_board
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


def case_files(name: str, data: Path, work: Path) -> list[Path]:
    """Return the training and the test file. Parity and clustering are judged on their training rows."""
    if name == "digits":
        rows, labels = load_digits(return_X_y=True)
    elif name.startswith("parity"):
        rows = np.arange(1 << int(name[-1]))[:, None] >> np.arange(int(name[-1])) & 1
        labels = rows.sum(1) % 2
    else:
        return list(files(data / name))
    np.savez(work / "rows.npz", X=rows, y=labels)
    return [work / "rows.npz"] * 2


def measure(name: str, options: str, data: Path, seeds: int, sim: bool, work: Path) -> list[str]:
    (train, test), model, figures = case_files(name, data, work), work / "model.aln", []
    for seed in reversed(range(seeds)):  # the model of seed 0 is left to be simulated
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
    if sim and fits_some_board(trained):
        checked = alnhdl("sim", model, test)
        cells.append(f"{checked['mismatches']} in {checked['samples']:,}")
    return cells


@click.command(help=__doc__)
@data_option
@click.option("--seeds", default=5, show_default=True)
@click.option("--only", default="", help="The cases whose data set's name starts so.")
@click.option("--sim", is_flag=True)
def main(data: Path, seeds: int, only: str, sim: bool) -> None:
    header = ["data", "options", "seed 0", f"{seeds} seeds", "size", *["mismatches"] * sim]
    print(f"| {' | '.join(header)} |\n|{'---|' * len(header)}")
    for name, options in CASES:
        if name.startswith(only):
            with tempfile.TemporaryDirectory() as work:
                print(f"| {' | '.join(measure(name, options, data, seeds, sim, Path(work)))} |", flush=True)


if __name__ == "__main__":
    main()
