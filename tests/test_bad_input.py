"""Bad input gets exit status 2 and a message that names the cause. It never gets a traceback."""

import gzip
import io
import struct
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from random_models import random_model
from test_commands import ROWS, alnhdl, saved
from test_samples import IMAGES, LABELS, idx
from test_tables import CLEAN, HEADERLESS, NAMED_FORMS

from alnhdl import InputError
from alnhdl.data import infer_layout, read_data, read_for


def made(write):
    file = io.BytesIO()
    write(file)
    return file.getvalue()


def npz(**arrays):
    return made(lambda file: np.savez(file, **arrays))


def npz_claiming(shape):
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        archive.writestr("X.npy", made(lambda member: np.lib.format.write_array_header_1_0(member, header)))
    return file.getvalue()


GOOD = "x,y,label\n" + "1,2.5,a\n3,4.5,b\n" * 15
BAD_FILES = [
    ("empty.csv", "", "empty"),
    ("blank.csv", "\n \n,,\n", "empty"),
    ("header.csv", "x,label\n", "no rows"),
    ("one column.csv", "label\na\nb\n", "besides the label"),
    ("one class.csv", "x,label\n1,a\n2,a\n", "needs two"),
    ("no labels.csv", "x,label\n1,\n2,?\n", "no row has a label"),
    ("short.csv", GOOD + "1,a\n", "line 32 has 2 cells"),
    ("long.csv", GOOD + "1,2,5,a\n", "line 32 has 4 cells"),
    ("quote.csv", GOOD + '1,2,"a\n3,4,b\n', "line 32 opens a quote"),
    ("last quote.csv", GOOD + '1,2,"a\n', "line 32 opens a quote"),
    ("two quotes.csv", GOOD + '1,2,"a\n3,4,b\n1,2,"a\n', "line 32 opens a quote"),
    ("twice.csv", "x,x,label\n1,2,a\n", "two columns are named 'x'"),
    ("typo.csv", GOOD + "1,2..5,a\n", "line 32, column 'y'"),
    ("two marks.csv", GOOD + '1,"2,5",a\n', "--decimal"),
    ("unquoted commas.csv", "x,y,label\n" + "1,5,2,5,a\n1,5,3,5,b\n" * 3, "line 1 has 3 names"),
    ("infinite.csv", "x,y\n1,0.5\n2,inf\n", "line 3, column 'y'"),
    ("only ids.csv", "id,label\n" + "".join(f"{n},{'ab'[n % 2]}\n" for n in range(20)), "identifier"),
    ("classes.csv", "x,label\n" + "".join(f"1,c{n}\n" for n in range(5000)), "5,000 classes"),
    ("wide.csv", "0," * 1_000_001, "columns is past the limit"),
    ("binary.csv", bytes(range(256)), "--encoding"),
    ("cut.csv.gz", gzip.compress(GOOD.encode())[:-9], "ended"),
    ("plain.csv.gz", GOOD, "gzip"),
    ("text.xlsx", GOOD, "not a workbook"),
    ("text.parquet", GOOD, "not a Parquet"),
    ("lists.parquet", made(pd.DataFrame({"x": [[1], [2]], "y": [0, 1]}).to_parquet), "column 'x'"),
    ("text.npz", GOOD, "not an npz"),
    ("names.npz", npz(a=IMAGES), "named X and y"),
    ("no y.npz", npz(X=IMAGES), "array y"),
    ("lengths.npz", npz(X=IMAGES, y=LABELS[1:]), "12 rows but 11 labels"),
    ("scalar.npz", npz(X=IMAGES, y=1), "no rows"),
    ("complex.npz", npz(X=IMAGES * 1j, y=LABELS), "complex"),
    ("five axes.npz", npz(X=IMAGES[..., None, None], y=LABELS), "neither a table"),
    ("nan.npz", npz(X=IMAGES * np.nan, y=LABELS), "no values"),
    ("huge.npz", npz_claiming((10**9, 10)), "past the limit"),
    ("hollow.npz", npz_claiming((10**7, 100)), "cut short"),
    ("cut-images-idx3-ubyte", idx(IMAGES)[:-1], "cut short"),
    ("huge-images-idx3-ubyte", struct.pack(">4I", 0x803, 2**32 - 1, 28, 28), "past the limit"),
    ("t-labels-idx1-ubyte", idx(LABELS), "holds labels"),
    ("no data.arff", "@relation r\nx\n", "line 2"),
    ("index.arff", "@attribute a real\n@attribute b real\n@data\n{7 1}\n", "line 4"),
    ("old.xls", "", ".xlsx or CSV"),
    ("model.aln", "", "MODEL comes before DATA"),
    ("picture.png", "x", "not an image"),
]
BAD_OPTIONS = [
    ("--label nope", "--label nope"),
    ("--label 0", "--label 0"),
    ("--label 4", "--label 4"),
    ("--label *", "besides the label"),
    ("--label x --label label", "0 or 1"),
    ("--label x --label y --task regress", "one label column"),
    ("--task regress", "line 2, column 'label'"),
    ("--input x", "COLUMN=FORMAT"),
    ("--input x=f32", "x=f32"),
    ("--input x=u0", "1 to 62"),
    ("--input x=q40.40", "1 to 62"),
    ("--input z=u8", "matches no"),
    ("--input *=ignore", "no column to learn"),
    ("--encoding nope", "--encoding"),
    ("--encoding hex", "--encoding"),
    ("--delimiter ab", "--delimiter"),
    ("--no-header", "line 1"),
    ("--decimal ,", "line 2, column 'y'"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD_FILES, ids=[case[0] for case in BAD_FILES])
def test_bad_files(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    (tmp_path / "old").write_text("old")
    result = alnhdl("train", tmp_path / name, "-o", tmp_path / "old", status=2)
    assert message in result.stderr.replace(str(tmp_path), "") and not result.stdout
    assert (tmp_path / "old").read_text() == "old"


@pytest.mark.parametrize(("options", "message"), BAD_OPTIONS)
def test_bad_options(tmp_path, options, message):
    (tmp_path / "good.csv").write_text(GOOD)
    words = ("train", tmp_path / "good.csv", "-o", tmp_path / "new.aln", *options.split())
    assert message in alnhdl(*words, status=2).stderr and not (tmp_path / "new.aln").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("info nowhere.aln", "nowhere.aln"),
        ("info .", "directory"),
        ("info rows.csv", "not an alnhdl model"),
        ("predict model.aln nowhere.csv", "nowhere.csv"),
        ("predict model.aln empty", "no images"),
        ("predict model.aln words.csv", "line 2, column 'x'"),
        ("predict model.aln wide.npz", "4 columns"),
        ("predict model.aln rows.csv -o no/out.csv", "no folder"),
        ("predict model.aln rows.csv -o empty", "directory"),
        ("eval model.aln rows.csv", "--label"),
        ("eval model.aln rows.csv --label c", "none of the labels"),
        ("export model.aln -o out", "--format"),
        ("export model.aln -o out.c --pipeline 2", "--pipeline"),
        ("export model.aln -o out.c --name 1", "--name"),
        ("export model.aln -o out.v --name module", "module"),
        ("export model.aln -o out.v --arch lazy", "lazy"),
        ("report model.aln words.csv -o out", "--label"),
        ("nope", "No such command"),
    ],
)
def test_bad_commands(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    saved(tmp_path)
    (tmp_path / "empty").mkdir()
    ROWS.assign(x="many").to_csv("words.csv", index=False)
    np.savez("wide.npz", X=np.zeros((3, 9)))
    before = set(tmp_path.iterdir())
    assert message in alnhdl(*words.split(), status=2).stderr and set(tmp_path.iterdir()) == before


def fuzz_readers(folder, rounds):
    seeds = {name: text.encode()[:400] for name, text in (NAMED_FORMS | HEADERLESS).items()} | {
        "a.parquet": made(CLEAN.to_parquet),
        "a.xlsx": made(lambda file: CLEAN[:5].to_excel(file, engine="openpyxl")),
        "a.npz": npz(X=IMAGES[:, 0], y=LABELS),
        "a-images-idx3-ubyte": idx(IMAGES[:, :1, :2]),
        "a.png": made(lambda file: Image.fromarray(IMAGES[0]).save(file, "PNG")),
        "a.csv.gz": gzip.compress(GOOD.encode()),
    }
    (folder / "a-labels-idx1-ubyte").write_bytes(idx(LABELS))
    pieces = [*(bytes([byte]) for byte in b",;\t \n\r\"'#?.-e{}%\0\xff9"), b"", b"1e999", b"9" * 30, b"\n\n"]
    rng, model, read = np.random.default_rng(0), random_model(0, layout=infer_layout(CLEAN.iloc[:, :3])), 0
    for name, seed in list(seeds.items()) * rounds:
        content = bytearray(
            seed[: seed.rfind(b"\n", 0, rng.integers(1, 800))] if name in NAMED_FORMS else seed
        )
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(len(content) + 1)
            content[at : at + rng.choice([0, 1, 1, 1, 8])] = pieces[rng.integers(len(pieces))]
        (folder / name).write_bytes(content)
        for use in (read_data, lambda path: read_for(model, path)):
            try:
                data = use(folder / name)
                layout = infer_layout(data.features) if use is read_data else model.layout
                read += len(layout.codes(data.features)) == len(data)
            except InputError:
                pass
    assert 0 < read < 2 * len(seeds) * rounds


def test_fuzzed_files(tmp_path):
    fuzz_readers(tmp_path, 10)


@pytest.mark.full
def test_many_more_fuzzed_files(tmp_path):
    fuzz_readers(tmp_path, 150)
