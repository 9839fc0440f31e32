"""Every way of writing a table gives the same values, or a message that names what settles it."""

import gzip
import logging

import numpy as np
import pandas as pd
import pytest
from random_models import random_model

from alnhdl import InputError
from alnhdl.data import Reading, infer_layout, read_data, read_for
from alnhdl.model import replace

RNG = np.random.default_rng(0)
CLEAN = pd.DataFrame(
    {
        "length": RNG.normal(5, 2, 30).round(2),
        "count": RNG.integers(-50, 5000, 30),
        "town": RNG.choice(["Köln", "Porto", "Oslo"], 30),
        "species": np.tile(["setosa", "größe", "virginica"], 10),
    }
)
CLEAN.loc[4, "length"] = np.nan
TEXT = CLEAN.to_csv(index=False, lineterminator="\n")
HEAD, BODY = TEXT.split("\n", 1)
FEATURES = CLEAN.iloc[:, :3]


def csv(frame=CLEAN, **options):
    return frame.to_csv(**{"index": False, "lineterminator": "\n"} | options)


def rewritten(column, spell, **options):
    return csv(CLEAN.assign(**{column: CLEAN[column].map(spell, na_action="ignore")}), **options)


ARFF = "% note\n@RELATION r\n@attribute 'length' real\n@attribute count integer\n@attribute town string\n"
ARFF += "@attribute species {setosa,'größe',virginica}\n\n@data\n"
NAMED_FORMS = {
    "clean.csv": TEXT,
    "upper.CSV": TEXT,
    "semicolons.csv": csv(sep=";"),
    "decimal commas.csv": csv(sep=";", decimal=","),
    "three decimals.csv": csv(sep=";", decimal=",", float_format="%.3f"),
    "quoted decimal commas.csv": csv(decimal=","),
    "tabs.tsv": csv(sep="\t"),
    "tabs and decimal commas.txt": csv(sep="\t", decimal=","),
    "pipes.txt": csv(sep="|"),
    "runs of spaces.txt": CLEAN.to_string(index=False, na_rep="?"),
    "spaces and decimal commas.dat": csv(sep=" ", decimal=",", na_rep="NA"),
    "padded.csv": TEXT.replace(",", " , "),
    "all quoted.csv": csv(quoting=1),
    "quoted header.csv": '"length", "count", "town", "species"\n' + BODY,
    "byte-order mark.csv": "\ufeff" + TEXT,
    "crlf.csv": TEXT.replace("\n", "\r\n"),
    "cr.csv": TEXT.replace("\n", "\r"),
    "no last line end.csv": TEXT.rstrip(),
    "blank rows.csv": "\n\n" + TEXT.replace("setosa\n", "setosa\n\n,,,\n   \n"),
    "title.csv": "Survey of 2024\n\n" + TEXT,
    "title with commas.csv": "Survey, north, 2024\nBy the ministry\n" + TEXT,
    "padded title.csv": "Survey,,,\nExported,2024-01-01,,\n,,,\n" + TEXT,
    "title as wide as the table.csv": "Plants, north, by town, 2024\n" + TEXT,
    "title above spaces.txt": "The plants that were found in three towns\n\n" + csv(sep=" ", na_rep="?"),
    "sep line.csv": "sep=;\n" + csv(sep=";"),
    "comments.csv": "# made by a logger, v2\n" + TEXT + "# end\n",
    "commented header.txt": "# " + csv(sep=" ", na_rep="nan"),
    "units.csv": HEAD + "\ncm,pieces,,\n" + BODY,
    "ruled header.csv": HEAD + "\n---,-,,-\n" + BODY,
    "header twice.csv": TEXT.replace("größe\n", f"größe\n{HEAD}\n", 1),
    "totals.csv": TEXT + f"Total,{CLEAN['count'].sum()},,\n",
    "trailing commas.csv": TEXT.replace("\n", ",\n"),
    "trailing commas on data.csv": HEAD + "\n" + BODY.replace("\n", ",\n"),
    "question marks.csv": csv(na_rep="?"),
    "NA.csv": csv(na_rep="NA"),
    "dash.csv": csv(na_rep="-"),
    "thousands.csv": rewritten("count", "{:,}".format),
    "dotted thousands.csv": rewritten("count", lambda n: f"{n:,}".replace(",", "."), sep=";", decimal=","),
    "whole numbers with a point.csv": rewritten("count", float),
    "exponents.csv": rewritten("length", "{:+.4E}".format),
    "currency.csv": rewritten("length", "${}".format),
    "unit in cells.csv": rewritten("length", "{} cm".format),
    "typeset minus.csv": TEXT.replace("-", "−"),
    "stray labels.csv": TEXT.replace("setosa", " Setosa ", 1).replace("virginica", "VIRGINICA", 2),
    "decomposed label.csv": TEXT.replace("größe", "gro\u0308ße", 1),
    "unlabelled rows.csv": TEXT + "1,2,Oslo,\n3,4,Oslo,?\n",
    "dense.arff": ARFF + csv(header=False, na_rep="?").replace("größe", "'größe'"),
    "sparse.arff": ARFF
    + "".join(f"{{0 {a},1 {b},2 {c}{f',3 {d}' * (d != 'setosa')}}}\n" for a, b, c, d in CLEAN.values),
}
HEADERLESS = {
    "bare.csv": BODY,
    "titled.csv": "Survey\n" + BODY,
    "bare.data": csv(sep=" ", header=False, na_rep="?"),
}


def written(tmp_path, text, name="data.csv"):
    (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return tmp_path / name


def assert_clean(data, named=True):
    assert data.task == "classify" and data.targets.tolist() == CLEAN.species.tolist()
    features = data.features if named else data.features.set_axis(FEATURES.columns, axis=1)
    pd.testing.assert_frame_equal(features, FEATURES, check_dtype=False, check_exact=True)
    assert repr(infer_layout(features)) == repr(infer_layout(FEATURES))


@pytest.fixture(autouse=True)
def notes(caplog):
    caplog.set_level(logging.INFO, "alnhdl")


@pytest.fixture(scope="module")
def model():
    model = next(
        m for seed in range(99) if len((m := random_model(seed, layout=infer_layout(FEATURES))).classes) == 3
    )
    return replace(model, classes=("größe", "setosa", "virginica"), label_columns=("species",))


@pytest.mark.parametrize("name", NAMED_FORMS | HEADERLESS)
def test_each_form_reads_as_the_clean_file(tmp_path, model, name):
    path = written(tmp_path, (NAMED_FORMS | HEADERLESS)[name], name)
    assert_clean(read_data(path), name in NAMED_FORMS)
    assert_clean(read_for(model, path, labelled=True))


def test_packed_and_other_encodings(tmp_path):
    assert_clean(read_data(written(tmp_path, gzip.compress(TEXT.encode()), "data.csv.gz")))
    for encoding in ("cp1252", "utf-16"):
        path = written(tmp_path, TEXT.encode(encoding))
        with pytest.raises(InputError, match="--encoding"):
            read_data(path)
        assert_clean(read_data(path, reading=Reading(encoding=encoding)))


def test_parquet(tmp_path):
    CLEAN.astype({"town": "category"}).set_axis(range(90, 0, -3)).to_parquet(tmp_path / "data.parquet")
    assert_clean(read_data(tmp_path / "data.parquet"))


def test_workbook(tmp_path, caplog):
    with pd.ExcelWriter(tmp_path / "data.xlsx") as book:
        CLEAN.to_excel(book, sheet_name="Plants", index=False, startrow=3, startcol=1)
        book.sheets["Plants"]["A1"] = "A survey"
        CLEAN[:9].to_excel(book, sheet_name="Few", index=False)
    assert_clean(read_data(tmp_path / "data.xlsx"))
    assert "first sheet, 'Plants'" in caplog.text
    assert len(read_data(tmp_path / "data.xlsx", reading=Reading(sheet="Few"))) == 9


@pytest.mark.parametrize(
    ("name", "labels"), [("Class", ()), ("kind", ["kind"]), ("kind", ["1"]), ("kind", ["k*"])]
)
def test_label_first(tmp_path, name, labels):
    assert_clean(
        read_data(
            written(tmp_path, csv(CLEAN.iloc[:, [3, 0, 1, 2]].rename(columns={"species": name}))), labels
        )
    )


def test_row_names_and_dates_are_left_out(tmp_path):
    extra = {
        "id": RNG.permutation(30),
        "t": range(0, 90, 3),
        "who": [f"P {n}" for n in range(30)],
        "day": ["1/2/2024"] * 30,
    }
    for text in (
        csv(pd.DataFrame(extra).join(CLEAN), index=True),
        csv(pd.DataFrame(extra).join(CLEAN), index=True)[1:],
    ):
        layout = infer_layout(read_data(written(tmp_path, text)).features)
        assert [field.name for field in layout.fields if field.width] == list(FEATURES)
        assert len(layout.fields) == 8


@pytest.mark.parametrize(
    ("text", "rows", "first"),
    [
        ("colour,size,buy\n" + "red,big,y\nblue,small,n\n" * 5, 10, "colour"),
        ("red,big,y\nblue,small,n\n" * 5, 10, "#1"),
        ("0,1,2\n" + "0.5,7,0\n0.25,3,1\n" * 5, 10, "0"),
        ("400,410,420,kind\n" + "1,5,2,a\n3,1,4,b\n" * 5, 10, "400"),
        ("0,1,1\n1,0,1\n0,0,0\n1,1,0\n", 4, "#1"),
        ("7,2,3,rare\n" + "1,5,2,a\n3,1,4,b\n" * 5, 11, "#1"),
        ("5,,,a\n" + "1,5,2,a\n3,1,4,b\n" * 5, 11, "#1"),
        ('text,label\n"one, two;\nthree",a\n"say ""hi""",b\n', 2, "text"),
    ],
)
def test_a_header_is_told_from_data(tmp_path, text, rows, first):
    data = read_data(written(tmp_path, text))
    assert (len(data), data.features.columns[0]) == (rows, first)


TYPO = "x,y\n" + "1,a\n" * 20 + "oops,b\n"


@pytest.mark.parametrize(
    ("text", "message", "settles", "features", "targets"),
    [
        ("x,y\n1,a\n2,A\n3,a\n", "--label-case", {"label_case": "keep"}, [1, 2, 3], "aAa"),
        ("x,y\n1,a\n2,A\n3,a\n4,b\n", "--label-case", {"label_case": "merge"}, [1, 2, 3, 4], "aaab"),
        ('x,y\n"1,234",a\n7,b\n', "line 2, column 'x'.*--decimal", {"decimal": "."}, [1234, 7], "ab"),
        ('x,y\n"1,234",a\n7,b\n', "--decimal", {"decimal": ","}, [1.234, 7], "ab"),
        ("x,y\n1,EU\n2,NA\n", "--missing", {"missing": ("",)}, [1, 2], ["EU", "NA"]),
        (
            "a,1.5,2\nb,2.5,3\n" * 4 + "a,1,7\n",
            "--label 1",
            {"labels": ["1"]},
            [1.5, 2.5] * 4 + [1],
            "ababababa",
        ),
        ("x:y\n1:a\n2:b\n", "--delimiter", {"delimiter": ":"}, [1, 2], "ab"),
        (TYPO, "line 22, column 'x'.*--missing", {"missing": ("oops",)}, [1] * 20 + [np.nan], "a" * 20 + "b"),
        (TYPO, "x=category", {"formats": {"x": "category"}}, ["1"] * 20 + ["oops"], "a" * 20 + "b"),
    ],
)
def test_what_is_ambiguous_names_the_option_that_settles_it(
    tmp_path, text, message, settles, features, targets
):
    with pytest.raises(InputError, match=message):
        read_data(written(tmp_path, text))
    options = settles if settles.keys() & {"labels", "formats"} else {"reading": Reading(**settles)}
    data = read_data(tmp_path / "data.csv", **options)
    np.testing.assert_equal(data.features.iloc[:, 0].tolist(), features)
    assert data.targets.tolist() == list(targets)


def test_a_number_can_stand_for_missing(tmp_path):
    data = read_data(written(tmp_path, "x,y\n-999.0,a\n2,b\n?,a\n3,b\n"), reading=Reading(missing=("-999",)))
    np.testing.assert_equal(data.features.x.tolist(), [np.nan, 2, np.nan, 3])


@pytest.mark.parametrize(
    ("labels", "task", "targets"),
    [
        (["10", "2", "2"], "classify", [10, 2, 2]),
        (["1.0", "2.0", "1"], "classify", ["1.0", "2.0", "1.0"]),
        (["007", "7", "7"], "classify", ["007", "7", "7"]),
        (["None", "true", "true"], "classify", ["None", "true", "true"]),
        (["1.5", "2", "2"], "regress", [1.5, 2, 2]),
        ([str(n * n // 40) for n in range(60)], "regress", [n * n // 40 for n in range(60)]),
        ([str(n) for n in range(40)], "classify", list(range(40))),
    ],
)
def test_the_task_follows_the_labels(tmp_path, labels, task, targets):
    data = read_data(
        written(tmp_path, "x,y\n" + "".join(f"0.5,{label}\n" for label in (labels * 4 + labels[:1])))
    )
    assert (data.task, data.targets[: len(labels)].tolist()) == (task, targets)


def test_several_labels_and_clusters(tmp_path, caplog):
    path = written(tmp_path, "x,label_a,label_b\n1.5,yes,0\n2.5,no,1.0\n3.5,,1\n")
    data = read_data(path, ["label_*"])
    assert (data.task, data.targets.tolist(), list(data.features)) == ("multilabel", [[1, 0], [0, 1]], ["x"])
    assert "1 row without a label, the first at line 4" in caplog.text
    assert read_data(path, task="cluster").features.shape == (3, 3)
    assert list(read_data(written(tmp_path, "Label,x\na,1\n,2\n"), task="cluster").features) == ["x"]


def test_columns_match_by_name_or_else_by_position(tmp_path, model):
    forms = [
        csv(CLEAN.iloc[:, ::-1].assign(remark="x")),
        csv(FEATURES.rename(columns=str.upper)),
        csv(FEATURES, header=False),
        csv(CLEAN.iloc[:, [3, 0, 1, 2]], header=False),
    ]
    for text in forms:
        data = read_for(model, written(tmp_path, text))
        np.testing.assert_array_equal(model.layout.codes(data.features), model.layout.codes(FEATURES))
    with pytest.raises(InputError, match="needs the columns 'count'"):
        read_for(model, written(tmp_path, csv(CLEAN.drop(columns="count"))))


@pytest.mark.parametrize("text", ["1.5,2,Oslo", "length,count,town\n1.5,2,Oslo\n", "1,5;2;Oslo\n"])
def test_a_single_row(tmp_path, model, text):
    assert read_for(model, written(tmp_path, text)).features.values.tolist() == [[1.5, 2, "Oslo"]]


def test_every_row_is_answered_and_surprises_are_reported(tmp_path, model, caplog):
    data = read_for(model, written(tmp_path, "length,count,town\n1e9,-99999,Rome\n,,\n-inf,3,OSLO\n"))
    length, count, town = model.layout.fields
    assert model.layout.codes(data.features).tolist() == [
        [length.max, count.min, town.unknown],
        [length.missing, count.missing, town.missing],
        [length.min, 3, town.categories.index("Oslo")],
    ]
    for note in ("'length': out of range in 2 rows", "'count': missing in row 2", "row 1 ('Rome')"):
        assert note in caplog.text


def test_labels_are_optional_for_a_run(tmp_path, model):
    for text, labelled in ((TEXT, True), (TEXT + "1,2,Oslo,\n", False), (csv(FEATURES), False)):
        assert (read_for(model, written(tmp_path, text), labelled=None).targets is not None) == labelled


def test_a_last_row_is_data_unless_it_holds_a_sum(tmp_path):
    data = read_data(written(tmp_path, "kind,size,label\npart,1,a\npart,2,b\ntotal,7,a\n"))
    assert data.features["kind"].tolist() == ["part", "part", "total"]
