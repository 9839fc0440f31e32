"""virtual-board, run and load, as a user calls them; and the examples that use a board or a core."""

import json
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from random_models import random_model
from sklearn.datasets import load_digits
from virtual_boards import ALNHDL, virtual_board

from alnhdl import SerialBoard, WisardClassifier, load
from alnhdl.cli.main import cli
from alnhdl.data import infer_layout
from alnhdl.host import serial_board
from alnhdl.model import replace

EXAMPLES = Path(__file__).parents[1] / "examples"
RNG = np.random.default_rng(0)
ROWS = pd.DataFrame({"x": RNG.normal(size=30), "n": RNG.integers(-9, 9, 30), "c": ["u", "v"] * 15})


def alnhdl(*words, status=0):
    result = CliRunner().invoke(cli, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return json.loads(result.stdout) if "--json" in words else result.output


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = replace(random_model(7, layout=infer_layout(ROWS)), label_columns=("label",))
    model.save("first.aln")
    replace(model, scorer=replace(model.scorer, targets=model.scorer.targets[::-1])).save("second.aln")
    ROWS.to_csv("rows.csv", index=False)
    ROWS.assign(label=model.predict(ROWS)).to_csv("labelled.csv", index=False)


def test_run_and_load(files):
    with virtual_board("first.aln", "--arch", "banked") as port:
        result = alnhdl("run", "first.aln", "labelled.csv", "--port", port, "--json")
        assert (result["samples"], result["mismatches"], result["accuracy"]) == (30, 0, 1)
        assert "alnhdl load" in alnhdl("run", "second.aln", "rows.csv", "--port", port, status=1)
        alnhdl("load", "second.aln", "--port", port)
        result = alnhdl("run", "second.aln", "rows.csv", "--port", port, "--rows", 9, "--json")
        assert (result["samples"], result["mismatches"]) == (9, 0) and "accuracy" not in result
        assert "does not learn" in alnhdl(
            "run", "second.aln", "labelled.csv", "--port", port, "--learn", status=2
        )
        with SerialBoard(port):
            assert "another program" in alnhdl("load", "first.aln", "--port", port, status=2)


def test_run_reports_a_board_that_disagrees(files, monkeypatch):
    with virtual_board("first.aln") as port:
        monkeypatch.setattr(serial_board, "model_hash", lambda _: load("first.aln").digest[:8])
        output = alnhdl("run", "second.aln", "rows.csv", "--port", port, status=1)
    assert "mismatches: 0" not in output and "the board answers" in output


def test_the_verilog_of_the_board_design_on_icarus(files):
    with virtual_board("first.aln", "--simulator", "icarus") as port:
        assert alnhdl("run", "first.aln", "rows.csv", "--port", port, "--json")["mismatches"] == 0


def test_an_interrupt_ends_the_virtual_board_and_its_hosts(files):
    command = [*ALNHDL, "virtual-board", "first.aln", "--board", "icestick"]
    in_background = partial(signal.signal, signal.SIGINT, signal.SIG_IGN)
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, preexec_fn=in_background) as process:
        board = SerialBoard(process.stdout.readline().strip(), load("first.aln"))
        process.send_signal(signal.SIGINT)
        try:
            process.wait(60)
        finally:
            process.kill()
    assert process.returncode == 0
    with board, pytest.raises(serial_board.LinkError):
        board.predict(ROWS)


def test_bad_ports_and_options(files):
    run = ("run", "first.aln", "rows.csv", "--port")
    assert "no such port" in alnhdl(*run, "missing", status=2)
    assert "no serial port" in alnhdl(*run, "rows.csv", status=2)
    assert "--save needs --learn" in alnhdl(*run, "missing", "--save", "out.aln", status=2)
    assert "label" in alnhdl(*run, "missing", "--learn", status=2)
    assert "no lazy core" in alnhdl(
        "virtual-board", "first.aln", "--board", "icestick", "--arch", "lazy", status=2
    )


def test_a_blank_wisard_learns_the_digits(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    digits = load_digits()
    images, order = digits.images.astype(np.uint8), RNG.permutation(len(digits.target))
    for name, rows in (("train", order[:1400]), ("test", order[1400:])):
        np.savez(name, X=images[rows], y=digits.target[rows])
    wisard = WisardClassifier(trainer="one-pass", effort="quick", random_state=0)
    wisard.fit(images[order[:1400]], digits.target[order[:1400]]).model_.save("wisard.aln")
    with virtual_board("wisard.aln", "--arch", "adaptive", "--blank", board="ulx3s-85f") as port:
        assert "blank" in alnhdl("run", "wisard.aln", "test.npz", "--port", port, status=1)
        taught = alnhdl(
            "run", "wisard.aln", "train.npz", "--port", port, "--learn", "--save", "new.aln", "--json"
        )
        assert taught["mismatches"] == 0 and taught["state_matches"]
        tested = alnhdl("run", "new.aln", "test.npz", "--port", port, "--json")
        assert tested["mismatches"] == 0 and tested["accuracy"] >= 0.9

        alnhdl("load", "wisard.aln", "--port", port, "--blank")
        again = ("--rows", 100, "--threshold", 1, "--learn", "--replay", 2, "--json")
        replayed = alnhdl("run", "wisard.aln", "train.npz", "--port", port, *again)
        assert replayed["patterns"] == 200 and replayed["mismatches"] == 0 and 10 <= replayed["errors"] < 70
    assert alnhdl("eval", "new.aln", "test.npz", "--json")["accuracy"] == tested["accuracy"]


def example(name, *arguments):
    return subprocess.run(
        [sys.executable, EXAMPLES / name, *arguments], stdout=subprocess.PIPE, text=True, check=True
    ).stdout


@pytest.mark.full
def test_the_board_follows_a_changing_task():
    for line in example("changing_task.py").splitlines():
        first, *_, final = (int(word[:-1]) for word in line.split() if word.endswith("%"))
        assert first < final >= 95


@pytest.mark.full
def test_two_models_in_one_design(tmp_path):
    assert "equals both models" in example("two_models.py", tmp_path / "both.v")
    subprocess.run(["iverilog", "-g2005", "-o", tmp_path / "both", tmp_path / "both.v"], check=True)
