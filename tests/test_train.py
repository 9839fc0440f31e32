import json
import os
import subprocess
import sys

import numpy as np
import pytest
from click.testing import CliRunner
from sklearn.datasets import load_iris

import alnhdl
from alnhdl.cli.main import cli
from alnhdl.learn.trainers import TRAINERS
from alnhdl.progress import log

FRAME = load_iris(as_frame=True).frame.set_axis(["a", "b", "c", "d", "label"], axis=1)
TABLES = {
    "classify": FRAME,
    "cluster": FRAME,
    "regress": FRAME.drop(columns="label").rename(columns={"d": "target"}),
    "multilabel": FRAME.drop(columns="label").assign(is_0=1 * (FRAME.label == 0), is_wide=1 * (FRAME.b > 3)),
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(log, "handlers", [])
    for task, table in TABLES.items():
        table.to_csv(f"{task}.csv", index=False)
    return tmp_path


def words(task="classify", output="model.aln"):
    labels = ["--label", "is_*"] if task == "multilabel" else ["--task", task] if task == "cluster" else []
    return ["train", f"{task}.csv", "-o", output, "--effort", "quick", *labels]


def train(*options, task="classify"):
    return CliRunner().invoke(cli, [*words(task), *options], catch_exceptions=False)


EVERY_WAY = [(each.model, each.name, task) for each in TRAINERS for task in each.tasks]


@pytest.mark.parametrize(("family", "trainer", "task"), EVERY_WAY)
def test_every_trainer_does_each_of_its_tasks(family, trainer, task):
    done = train("--model", family, "--trainer", trainer, "--seed", "5", "--json", task=task)
    result, model = json.loads(done.stdout), alnhdl.load("model.aln")
    assert (result["rows"], result["features"], result["task"]) == (150, 4 - (task == "regress"), task)
    assert result["seconds"] > 0 and "seconds" not in model.training
    assert (model.kind, model.task) == (family, task)
    expected = {"trainer": trainer, "seed": 5, "effort": "quick", "target": "xc7", "rows": 150}
    assert model.training.items() >= expected.items()
    assert ("luts" in model.training) != ("memory_kib" in model.training)
    assert task == "cluster" or model.training["held_back"] > 0.8


def test_it_says_how_it_read_the_data_and_how_it_did():
    done = train("--trainer", "one-pass", "--input", "a=q4.8")
    assert all(text in done.stderr for text in ("'label'", "classify", "'b': real number", "--board"))
    assert "On held-back training rows: accuracy 0.9" in done.stdout
    assert alnhdl.load("model.aln").layout.fields[0].scale == 2**-8


def test_set_reaches_what_the_estimator_takes():
    settings = {"trainer": "one-pass", "tuple_size": 9, "shared_wiring": True, "random_state": 3}
    train(*(f"--set={name}={value}" for name, value in settings.items()), "--set", 'class_weight={"1": 3}')
    estimator = alnhdl.WisardClassifier(**settings, effort="quick", class_weight={1: 3})
    assert alnhdl.load("model.aln").digest == estimator.fit(FRAME.iloc[:, :4], FRAME.label).model_.digest


@pytest.mark.full
@pytest.mark.parametrize(("board", "size"), [("icebreaker", "memory_kib"), ("icestick", "luts")])
def test_a_board_gets_block_ram_if_it_has_room_for_the_core_and_else_logic(board, size):
    train("--trainer", "one-pass", "--board", board)
    notes = alnhdl.load("model.aln").training
    assert (notes["target"], notes["board"]) == ("ice40", board)
    assert size in notes and notes["held_back"] > 0.9
    assert CliRunner().invoke(cli, ["synth", "model.aln", "--board", board]).exit_code == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--set", "tuple_size"], "NAME=VALUE"),
        (["--set", "tupel_size=4"], "did you mean tuple_size"),
        (["--set", "tuple_size=many"], "tuple_size cannot be 'many'"),
        (["--set", "class_weight={"], "not JSON"),
        (["--set", "class_weight=heavy"], "class_weight must be"),
        (["--set", 'class_weight={"1": "x"}'], "class_weight"),
        (["--set", "settings=1"], "no setting 'settings'"),
        (["--model", "vgram", "--set", "gates=9"], "no setting 'gates'"),
        (["--model", "vgram", "--set", "nodes=99999", "--set", "synapses=999"], "past the limit"),
        (["--model", "pln", "--set", "layers=12"], "past the limit"),
        (["--model", "pln", "--task", "regress"], "cannot do the task regress"),
        (["--model", "pln", "--trainer", "backfit"], "no trainer 'backfit'"),
        (["--trainer", "one-pass", "--set", "nodes=99999", "--set", "entries=65536"], "past the limit"),
        (["--trainer", "one-pass", "--luts", "2"], "smallest"),
        (["--board", "breadboard"], "no board 'breadboard'"),
        (["-o", "classify.csv"], "would overwrite"),
    ],
)
def test_bad_options_are_named_and_harm_nothing(options, message, folder):
    (folder / "model.aln").write_text("the old model")
    done = train(*options)
    assert (done.exit_code, done.stdout) == (2, "")
    assert message in done.stderr
    assert (folder / "model.aln").read_text() == "the old model"


def test_one_class_is_refused():
    FRAME[:50].to_csv("classify.csv", index=False)
    assert "needs two" in train().stderr


SMALL = [
    ("classify", "--trainer one-pass --set tuple_size=40 --set nodes=6"),
    ("classify", "--trainer one-pass --set tuple_size=40 --set nodes=6 --set exact=true"),
    ("regress", "--trainer one-pass --set tuple_size=12 --set nodes=6"),
    ("classify", "--model pln --set tuple_size=2 --set pyramids=1 --set epochs=2 --set unknown=lfsr"),
    ("multilabel", "--model vgram --set synapses=70 --set nodes=2"),
    ("cluster", "--set tuple_size=8 --set nodes=30 --set n_clusters=3"),
]


@pytest.mark.parametrize(
    "environment",
    [{"NUMBA_NUM_THREADS": "3"}, pytest.param({"NUMBA_DISABLE_JIT": "1"}, marks=pytest.mark.full)],
    ids=str,
)
def test_a_seed_gives_the_same_bytes_on_any_cores_and_without_numba(environment, folder):
    runs = [[*words(task, f"{index}.aln"), *options.split()] for index, (task, options) in enumerate(SMALL)]
    script = f"from alnhdl.cli.main import cli\nfor run in {runs}: cli(run, standalone_mode=False)"
    subprocess.run([sys.executable, "-W", "error", "-c", script], env=os.environ | environment, check=True)
    for index, (task, options) in enumerate(SMALL):
        train(*options.split(), task=task)
        assert (folder / "model.aln").read_bytes() == (folder / f"{index}.aln").read_bytes()


def test_another_seed_gives_another_model():
    digests = set()
    for seed in "01":
        train("--model", "vgram", "--seed", seed)
        digests.add(alnhdl.load("model.aln").digest)
    assert len(digests) == 2


def test_classes_come_back_as_the_file_spelled_them():
    FRAME.assign(label=np.array(["007", "größe", "10"])[FRAME.label]).to_csv("classify.csv", index=False)
    train("--model", "vgram")
    assert set(alnhdl.load("model.aln").predict(FRAME)) == {"007", "größe", "10"}
