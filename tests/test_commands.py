"""info, eval, predict and export, as outside tools call them; and what a failure leaves behind."""

import csv
import json
import resource
import signal
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from random_models import random_model

from alnhdl.cli.main import COMMANDS, cli
from alnhdl.data import infer_layout
from alnhdl.model import replace

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {"id": range(200), "x": RNG.normal(size=200), "n": RNG.integers(-9, 9, 200), "c": ["u", "v"] * 100}
)
AWKWARD = ("=1+1", "two\nlines", 'a,"b"', "größe", "-3")


def alnhdl(*words, status=0):
    result = CliRunner().invoke(cli, [str(word) for word in words], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def saved(folder, task="classify"):
    model = random_model(7, task=task, layout=infer_layout(ROWS))
    model = replace(model, classes=AWKWARD[: len(model.classes)])
    model = replace(model, label_columns=model.classes if task == "multilabel" else ("@y",))
    model.save(folder / "model.aln")
    ROWS.to_csv(folder / "rows.csv", index=False)
    return model, folder / "model.aln", folder / "rows.csv"


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_help(name):
    assert name in alnhdl("--help").stdout and "Usage:" in alnhdl(name, "--help").stdout


def test_help_and_info_import_nothing_heavy(tmp_path):
    for words, heavy in ((["--help"], {"numpy"}), (["info", saved(tmp_path)[1]], set())):
        command = [sys.executable, "-X", "importtime", "-m", "alnhdl", *words]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
        imported = {line.rpartition("|")[2].strip() for line in lines}
        assert "click" in imported and not imported & {
            "numba",
            "pandas",
            "amaranth",
            "sklearn",
            "scipy",
            *heavy,
        }


def test_info_says_how_to_pack_a_row(tmp_path):
    model, path, _ = saved(tmp_path, "regress")
    info = json.loads(alnhdl("info", path, "--json").stdout)
    unused, real, whole, text = info["inputs"]
    assert [field["name"] for field in info["inputs"]] == list(ROWS) and unused["width"] == 0
    assert (whole["offset"], whole["signed"], whole["zero"], whole["scale"]) == (real["width"], True, 0, 1)
    codes = np.floor((ROWS.x - real["zero"]) / real["scale"] + 0.5).clip(real["min"], real["max"])
    assert codes.tolist() == model.layout.codes(ROWS)[:, 1].tolist()
    assert (text["categories"], text["unknown"]) == (["u", "v"], 2)
    assert info["output"] == {"width": 4, "zero": -1, "scale": 0.5}


def test_predict_prints_classes_as_spelled_and_writes_a_safe_table(tmp_path):
    model, path, rows = saved(tmp_path)
    answers = model.predict(ROWS).tolist()
    assert {"=1+1", "two\nlines"} <= set(answers)
    assert alnhdl("predict", path, rows).stdout == "".join(
        f'"{a}"\n' if "\n" in a else f"{a}\n" for a in answers
    )
    assert alnhdl("predict", path, rows, "-o", tmp_path / "out.csv").stdout == ""
    with (tmp_path / "out.csv").open(encoding="utf-8-sig", newline="") as file:
        assert list(csv.reader(file)) == [["'@y"], *([f"'{a}" if a[0] == "=" else a] for a in answers)]


def test_predict_prints_numbers_in_full_and_labels_as_bits(tmp_path):
    for task in ("regress", "multilabel"):
        model, path, rows = saved(tmp_path, task)
        printed = np.loadtxt(alnhdl("predict", path, rows).stdout.splitlines(), delimiter=",")
        np.testing.assert_array_equal(printed, model.predict(ROWS))


@pytest.mark.parametrize(
    ("task", "key"), [("classify", "accuracy"), ("regress", "r2"), ("multilabel", "micro_f1")]
)
def test_eval(tmp_path, task, key):
    model, path, rows = saved(tmp_path, task)
    labelled = ROWS.join(pd.DataFrame(model.predict(ROWS), columns=model.label_columns))
    labelled.to_csv(rows, index=False)
    assert json.loads(alnhdl("eval", path, rows, "--json").stdout) == {"samples": 200, key: 1}
    labelled.assign(x=-ROWS.x, n=-ROWS.n).to_csv(rows, index=False)
    assert json.loads(alnhdl("eval", path, rows, "--json").stdout)[key] < 1


def test_names_stay_text_in_verilog_and_on_a_terminal(tmp_path):
    names = ["*/ endmodule", "\nendmodule", '`include "x"', "\x1b[2Jgröße\\"]
    model = random_model(7, layout=infer_layout(ROWS.set_axis(names, axis=1).assign(**{names[0]: 3})))
    folder = tmp_path / "mes modèles (2)"
    folder.mkdir()
    replace(model, classes=(*names, "/*")[: len(model.classes)]).save(folder / "m.aln")
    alnhdl("export", folder / "m.aln", "--format", "verilog", "-o", folder / "core.v")
    subprocess.run(
        ["iverilog", "-g2005", "-s", "alnhdl_core", "-t", "null", "core.v"], cwd=folder, check=True
    )
    assert "\x1b" not in alnhdl("info", folder / "m.aln").output


def test_an_input_is_never_overwritten(tmp_path):
    _, path, rows = saved(tmp_path)
    before = path.read_bytes(), rows.read_bytes()
    for words in (
        ("predict", path, rows, "-o", rows),
        ("report", path, "-o", path),
        ("train", rows, "-o", rows),
    ):
        assert "would overwrite" in alnhdl(*words, status=2).stderr
    assert (path.read_bytes(), rows.read_bytes()) == before


def test_a_full_disk_keeps_the_old_file(tmp_path):
    path, out = saved(tmp_path)[1], tmp_path / "model.c"
    out.write_text("old")
    done = subprocess.run(
        [sys.executable, "-B", "-m", "alnhdl", "export", path, "-o", out],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 2 and "cannot write" in done.stderr and "Traceback" not in done.stderr
    assert out.read_text() == "old" and len(list(tmp_path.iterdir())) == 3


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_signal_during_the_write_keeps_the_old_file(tmp_path, stop):
    path, out = saved(tmp_path)[1], tmp_path / "model.c"
    out.write_text("old")
    program = "import os, signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    program += f"; os.fsync = lambda _: signal.raise_signal({int(stop)})"
    command = [sys.executable, "-c", f"{program}; import alnhdl.__main__", "export", path, "-o", out]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode in (128 + stop, -stop) and "Traceback" not in done.stderr
    assert out.read_text() == "old" and (stop == signal.SIGKILL or len(list(tmp_path.iterdir())) == 3)


def test_an_interrupt_that_python_drops_comes_again(tmp_path):
    program = """if True:
        import os, signal, time
        class Dropper:
            def __del__(self):
                signal.raise_signal(signal.SIGINT)
        signal.signal(signal.SIGINT, signal.default_int_handler)
        os.fsync = lambda _: (Dropper() is None, [time.sleep(0.01) for _ in range(2000)])
        import alnhdl.__main__
    """
    command = [sys.executable, "-c", program, "export", saved(tmp_path)[1], "-o", tmp_path / "model.c"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Exception ignored" in done.stderr and done.returncode == 130
    assert len(list(tmp_path.iterdir())) == 2
