"""Default training at 2,000 LUTs beside scikit-learn's HistGradientBoosting, on each table in a folder.

A table is a subfolder with train.csv and test.csv, whose last column is the answer.
"""

import tempfile
from collections import defaultdict
from pathlib import Path
from statistics import mean

import click
import pandas as pd
from common import alnhdl, data_option, files
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

PEERS = {
    "classify": (HistGradientBoostingClassifier, "accuracy"),
    "regress": (HistGradientBoostingRegressor, "r2"),
}


def boosted_score(kind: type, train: Path, test: Path) -> float:
    both = pd.concat({"train": pd.read_csv(train), "test": pd.read_csv(test)})
    answers = both.pop(both.columns[-1])
    both = both.astype(dict.fromkeys(both.select_dtypes(exclude="number"), "category"))
    peer = kind(random_state=0).fit(both.loc["train"], answers["train"])
    return peer.score(both.loc["test"], answers["test"])


@click.command(help=__doc__)
@data_option
@click.option("--sim", is_flag=True, help="Also run every test row through the gateware.")
@click.argument("names", nargs=-1)
def main(data: Path, sim: bool, names: tuple[str, ...]) -> None:
    leads = defaultdict(list)
    for name in names or sorted(path.parent.name for path in data.glob("*/train.csv")):
        train, test = files(data / name)
        with tempfile.TemporaryDirectory() as folder:
            trained = alnhdl("train", train, "-o", model := Path(folder, "model.aln"), "--luts", 2000)
            kind, metric = PEERS[trained["task"]]
            ours, theirs = alnhdl("eval", model, test)[metric], boosted_score(kind, train, test)
            mismatches = f" {alnhdl('sim', model, test)['mismatches']} |" if sim else ""
        leads[metric].append(ours - theirs)
        size = f"{trained['rows']:,} | {trained['luts']:,} | {trained['seconds']:.0f} s"
        print(f"| {name} | {metric} | {ours:.4f} | {theirs:.4f} | {size} |{mismatches}", flush=True)
    for metric, each in leads.items():
        print(f"{metric} on {len(each)} tables: {mean(each):+.4f} on average, {min(each):+.4f} at worst")


if __name__ == "__main__":
    main()
