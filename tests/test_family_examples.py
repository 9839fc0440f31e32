"""Each example of a model family, on its own data and on a user's file."""

import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.datasets import load_iris

import alnhdl

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    """Run an example, and return the figures that it prints after a colon."""

    def figures(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
        printed = capsys.readouterr().out
        assert alnhdl.load(re.search(r"Saved (\w+\.aln)", printed)[1])
        return [float(figure) for figure in re.findall(r": (\d\.\d+)$", printed, re.MULTILINE)]

    monkeypatch.chdir(tmp_path)
    return figures


def test_faces(run):
    assert run("faces")[0] > 0.85
    rng = np.random.default_rng(0)
    for person in ("one", "two"):
        Path("photos", person).mkdir(parents=True)
        face = rng.integers(0, 200, (12, 12), np.uint8)
        for index in range(4):
            Image.fromarray(face + rng.integers(0, 30, face.shape, np.uint8)).save(
                f"photos/{person}/{index}.png"
            )
    assert run("faces", "photos") == [1]


def test_clustering(run):
    purity, k_means = run("clustering")
    assert purity > k_means > 0.7
    load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)
    assert run("clustering", "iris.csv", "3")[0] > 0.8


def test_forecasting_finds_a_pattern_and_none_in_noise(run):
    wisard, *naive = run("forecasting")
    assert wisard < 0.93 * min(naive)
    pd.DataFrame({"return": np.random.default_rng(0).normal(0, 0.01, 600), "volume": 1}).to_csv("noise.csv")
    wisard, mean, _ = run("forecasting", "noise.csv", "return")
    assert 0.97 * mean < wisard < 1.15 * mean


def test_text(run):
    assert run("text")[0] > 0.9
    rows = [
        (f"{a} {b} thing", int(a == "red"), int(b == "round"))
        for a in ("red", "blue")
        for b in ("round", "flat")
    ]
    pd.DataFrame(rows * 10, columns=["words", "red", "round"]).to_csv("things.csv", index=False)
    assert run("text", "things.csv") == [1]
