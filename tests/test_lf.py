import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import alnhdl
from alnhdl.errors import InputError
from alnhdl.flow.synthesis import synthesize
from alnhdl.gateware.core import CoreOptions
from alnhdl.gateware.cores import build_core
from alnhdl.lf import parse, read_program, run
from alnhdl.lf.program import PROGRAM_BYTES
from alnhdl.netlist.family import family_named
from alnhdl.sim.runner import simulate

MULTIPLY = Path(__file__).parent.parent / "examples" / "multiply.lf"
FACTORS = np.array([(a, b) for a in range(1, 13) for b in range(1, 13)])

XOR = """tree
  size = 16  # leaves
  vote = 3
function
  domain dimension = 2
  coding = 1:1 1:1 4:3
  quantization = 2 2 2
  smallest = 0 0 0
  largest = 1 1 1
  training set size = 4
  training set =
    0 0 0
    0 1 1
    1 0 1
    1 1 0
  test set = 0 1 1  1 1 1
"""


def lf(*arguments):
    command = [sys.executable, "-m", "alnhdl", "lf", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def table(rows):
    return "\n".join(" ".join(map(str, row)) for row in rows)


@pytest.fixture(scope="module")
def multiplier():
    return run(read_program(MULTIPLY)).models[0]


def test_the_command_gets_every_product_right_and_saves_the_model(tmp_path):
    result = json.loads(lf(MULTIPLY, "-o", tmp_path / "m.aln", "--json").stdout)
    assert (result["test_rows"], result["mean_error_levels"]) == (144, 0)
    assert np.array_equal(alnhdl.load(tmp_path / "m.aln").predict(FACTORS), FACTORS.prod(1))


def test_the_command_lists_the_answers_and_a_histogram(tmp_path):
    (tmp_path / "xor.lf").write_text("\ufeff" + XOR, newline="\r\n")
    lines = [" ".join(line.split()) for line in lf(tmp_path / "xor.lf").stdout.splitlines()]
    assert lines[:2] == ["0 1 1 -> 1", "1 1 1 -> 0 off by 1"]
    assert lines[5:7] == [f"0 1 {'#' * 40}", f"1 1 {'#' * 40}"]
    assert lines[-1] == "Test: 1 of 2 rows right; mean error: 0.5 levels"


def test_the_command_reports_an_error_without_a_traceback(tmp_path):
    (tmp_path / "bad.lf").write_bytes(b"tree\n  \xff\x1b[2J")
    result = lf(tmp_path / "bad.lf")
    assert result.returncode == 2
    assert result.stderr.startswith(f"Error: {tmp_path / 'bad.lf'}: line 2, column 3: ")
    assert "\x1b" not in result.stderr


def test_the_multiplier_simulates(multiplier):
    result = simulate(multiplier, multiplier.layout.codes(FACTORS[::29]), CoreOptions(arch="lazy"))
    result.check()
    assert multiplier.answers(np.array(result.answers)).tolist() == FACTORS[::29].prod(1).tolist()


@pytest.mark.full
def test_the_multiplier_simulates_and_synthesizes_as_logic(multiplier):
    simulate(multiplier, multiplier.layout.codes(FACTORS), CoreOptions(arch="parallel")).check()
    report = synthesize(build_core(multiplier, CoreOptions(family=family_named("ecp5"))))
    assert 0 < report.luts < 12_000


def test_real_and_signed_columns_and_several_outputs():
    rows = [(a, b, a * b, -b) for a in np.linspace(-1, 0.5, 4) for b in range(-4, 5, 2)]
    text = f"""function codomain dimension = 2 domain dimension = 2
        coding = 8:2 8:2 24:2 8:1 quantization = 4 5 9 5 training set = {table(rows)} test set = {table(rows)}
        tree size = 200 vote = 3"""
    outcome = run(parse(text))
    assert np.array_equal(outcome.answers, np.array(rows)[:, 2:])
    real, whole = outcome.models[0].layout.fields
    assert real.width >= 8
    assert (whole.zero, whole.scale, whole.signed) == (0, 1, True)
    # Each value belongs to the nearest level, and those past the ends to the last.
    assert outcome.models[0].predict([[-0.76, 3], [-0.74, 2], [9, -99]]).tolist() == [-4, -1, -2]


def test_training_stops_at_min_correct_or_max_epochs():
    text = MULTIPLY.read_text()
    early = run(parse(text.replace("min correct = 144", "min correct = 10")))
    assert early.epochs == 1
    assert 10 <= early.training_correct < 144
    assert run(parse(text.replace("max epochs = 20", "max epochs = 0"))).epochs == 0


def test_saved_trees_load_without_training(tmp_path):
    name = str(tmp_path / "xor.lf")
    saved = run(parse(XOR.replace("vote = 3", 'vote = 3 save tree to "x#r.tree"'), name))
    testing = re.sub(r"training set size.*test set", "test set", XOR, flags=re.DOTALL)
    testing = testing.replace("size = 16", 'load tree from "x#r.tree"')
    loaded = run(parse(testing, name), seed=5)
    assert (loaded.epochs, loaded.models[0].digest) == (0, saved.models[0].digest)
    assert loaded.answers.tolist() == [[1], [0]]
    with pytest.raises(InputError, match=r"line 6, column 3: .* have coding = 1:1 1:1 4:3"):
        run(parse(testing.replace("4:3", "5:3"), name))


def test_a_program_replaces_no_file_but_a_model(tmp_path):
    (tmp_path / "notes").write_text("mine")
    with pytest.raises(InputError, match=r"line 3, column 16: .*notes exists, and is not a model"):
        run(parse(XOR.replace("vote = 3", 'save tree to "notes"'), str(tmp_path / "xor.lf")))
    assert (tmp_path / "notes").read_text() == "mine"


@pytest.mark.parametrize(
    ("old", "new", "line", "column", "cause"),
    [
        ("vote = 3", "vote = 2", 3, 10, "must be odd"),
        ("vote = 3", "vote 3", 3, 8, "expected ="),
        ("vote = 3", "vote = three", 3, 10, "expected a number"),
        ("vote = 3", "vote = 3 5", 3, 12, "one value"),
        ("vote = 3", "max epoch = 3", 3, 3, "did you mean `max epochs`"),
        ("vote = 3", "size = 8", 3, 3, "already given on line 2"),
        ("vote = 3", "min correct = 5", 3, 17, "from 0 to 4"),
        ("vote = 3", "coding = 1:1", 3, 3, "belongs in the function section"),
        ("vote = 3", 'load tree from "open', 3, 18, "file name in quotes"),
        ("vote = 3", 'load tree from "absent"', 3, 18, "cannot read the model"),
        ("size = 16", "size = 1.5", 2, 10, "whole number"),
        ("size = 16", "size = 4000000", 2, 10, "past the limit"),
        ("size = 16", f"size = {'9' * 5000}", 2, 10, "whole number"),
        ("size = 16", "", 1, 1, "needs `size`"),
        ("4:3", "4:5", 6, 20, "the step"),
        ("4:3", "4", 6, 20, "bits:step"),
        (" 4:3", "", 6, 3, "each of the 3 columns"),
        ("quantization = 2 2 2", "quantization = 3 2 2", 6, 12, "would share a code"),
        ("0 1 1\n", "0 1\n", 13, 5, "does not have 3 values"),
        ("0 1 1\n    1 0 1", "0 1 1 1\n    0 1", 13, 11, "does not have 3 values"),
        ("1 0 1", "1 7 1", 14, 7, "past the largest of column 2"),
        ("1 0 1", "1 0x 1", 14, 7, "not '0x'"),
        ("1 0 1", "1 1e999 1", 14, 7, "within"),
        ("set size = 4", "set size = 5", 10, 23, "has 4 rows"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_an_error_gives_its_place_and_cause(old, new, line, column, cause):
    with pytest.raises(InputError, match=f"^program: line {line}, column {column}: .*{cause}"):
        run(parse(XOR.replace(old, new, 1)))


def test_an_oversized_program_is_refused_unread(tmp_path):
    with (tmp_path / "big.lf").open("wb") as file:
        file.truncate(100 * PROGRAM_BYTES)
    with pytest.raises(InputError, match="past the limit"):
        read_program(tmp_path / "big.lf")


PIECES = re.findall(r"\S+|\s+", XOR)
ODDITIES = [
    "",
    "-1",
    "0",
    "0.5",
    "7",
    "1e15",
    "-1e15",
    "1e-300",
    "9:2",
    "0:0",
    '"',
    "#",
    "nan",
    "codomain dimension",
]
edits = st.tuples(
    st.integers(0, len(PIECES) - 1), st.sampled_from(PIECES + 8 * ODDITIES) | st.text(max_size=4)
)


@settings(max_examples=600)
@given(st.lists(edits, min_size=1, max_size=3), st.booleans())
def test_a_damaged_program_runs_or_is_refused_with_a_place(changes, bounded):
    pieces = PIECES.copy()
    for place, piece in changes:
        pieces[place] = piece
    text = "".join(pieces) if bounded else re.sub(r"(smallest|largest).*", "", "".join(pieces))
    try:
        program = parse(text)
        outcome = run(program)
    except InputError as error:
        place = re.match(r"program: line (\d+), column (\d+): ", str(error))
        assert 1 <= int(place[2]) <= len(text.split("\n")[int(place[1]) - 1]) + 1
    else:
        assert outcome.answers.shape == (len(program.test), len(program.outputs))
