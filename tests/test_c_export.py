import numpy as np
import pytest
from c_runner import c_outputs, compile_and_run
from random_models import SHAPES, TASKS, random_model

from alnhdl import InputError
from alnhdl.export.c_source import to_c
from alnhdl.model import ArgMax, Category, Encoder, Layout, Model, Nearest, Number, Test, Votes, replace

AWKWARD = ("*/ endmodule", "<script>", "=1+1", "größe", "two\nlines", 'a"b\\', "??/", "/* {{ 7*7 }}", "\x017")


def with_rows(models, count=150):
    return [(model, model.layout.random_codes(count, np.random.default_rng(0))) for model in models]


def assert_equal_to_python(folder, cases, **options):
    for (model, codes), outputs in zip(cases, c_outputs(folder, cases, **options), strict=True):
        np.testing.assert_array_equal(outputs, model.outputs(codes))


@pytest.mark.parametrize("shape", SHAPES)
def test_c_equals_python(tmp_path, shape):
    assert_equal_to_python(
        tmp_path, with_rows(random_model(seed, shape, task) for seed, task in enumerate(TASKS))
    )


@pytest.mark.full
@pytest.mark.parametrize("shape", SHAPES)
def test_optimized_c_equals_python(tmp_path, shape):
    models = [random_model(seed, shape, task, pins=seed - 2) for seed in (3, 7) for task in TASKS]
    assert_equal_to_python(tmp_path, with_rows(models, 1000), optimize="-O2")


def test_each_encoder_test_alone(tmp_path):
    assert_equal_to_python(tmp_path, with_rows(random_model(4, tests=(test,)) for test in Test))


def test_models_with_nothing_in_them(tmp_path):
    model = random_model(0, "nearest")
    stored = model.scorer
    blank = replace(model, scorer=Nearest(stored.pins, stored.patterns[:, :0], stored.values[:0]))
    constant = Model(
        "wisard",
        "classify",
        model.layout,
        Encoder([], [], []),
        (),
        Votes([], [], [], [0, 1]),
        ArgMax(),
        ("a", "b"),
    )
    assert_equal_to_python(tmp_path, with_rows([blank, constant]), optimize="-O2")


def test_a_wrong_table_is_noticed(tmp_path):
    with pytest.raises(AssertionError, match="Mismatch"):
        assert_equal_to_python(
            tmp_path,
            with_rows([random_model(0)]),
            edit=lambda c: c.replace("code >= operand", "code < operand"),
        )


def test_numbers_are_scaled_as_in_python(tmp_path):
    fields = (
        Number("real", 8, 0, 254, zero=-1.5, scale=0.0123, missing=255),
        Number("fixed", 6, -32, 31, signed=True, scale=0.25, missing=3),
        Number("wide", 40, -(1 << 39), (1 << 39) - 1, signed=True, scale=2.0**-36),
    )
    model, rng = (
        random_model(2, layout=Layout(fields), tests=(Test.BIT, Test.AT_LEAST)),
        np.random.default_rng(0),
    )
    edges = rng.choice([np.nan, np.inf, -np.inf, 1e300, -0.125, 0.125, -8.125, 7.875], (200, 3))
    rows = np.concatenate([rng.normal(0, 4, (400, 3)), edges])
    (outputs,) = c_outputs(tmp_path, [(model, rows)], scale=True)
    np.testing.assert_array_equal(outputs, model.outputs(model.layout.codes(rows)))


def test_names_stay_text(tmp_path):
    layout = Layout(tuple(Category(name, 4, AWKWARD, 9, 10) for name in AWKWARD))
    model = random_model(0, layout=layout)
    model = replace(model, kind="*/ oops", classes=AWKWARD[: len(model.classes)])
    (tmp_path / "main.c").write_text(
        to_c(model)
        + """#include <stdio.h>
        int main(void) {
            for (int i = 0; i < ALNHDL_FIELDS; i++)
                printf("%s|%d|", alnhdl_fields[i], alnhdl_category_code(2, alnhdl_fields[i]));
            printf("%s|%d|%d", alnhdl_classes[0], alnhdl_category_code(0, "gr"), alnhdl_category_code(0, ""));
            return 0;
        }
        """
    )
    expected = "".join(f"{name}|{code}|" for code, name in enumerate(AWKWARD)) + "*/ endmodule|9|10"
    assert compile_and_run(tmp_path, ["main.c"]).decode() == expected


@pytest.mark.parametrize("name", ["", "2x", "a b", "x;", "ü", "x\n"])
def test_a_name_that_is_no_identifier_is_refused(name):
    with pytest.raises(InputError, match="--name"):
        to_c(random_model(0), name)
