"""Choosing each column's format, and turning values into codes."""

import math
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from alnhdl import InputError
from alnhdl.data import count_features, describe_columns, infer_layout
from alnhdl.model import Layout, Number


def field_of(values, **formats):
    return infer_layout(pd.DataFrame({"x": values, "other": 0.5}), formats).fields[0]


def by_the_definition(field, value):
    if value != value:
        return field.missing
    exact = (float(value) - field.zero) / field.scale + 0.5
    return min(max(math.floor(min(max(exact, -1e30), 1e30)), field.min), field.max)


@given(st.lists(st.floats(), min_size=2, max_size=40), st.lists(st.floats(), min_size=1, max_size=20))
def test_any_floats_get_the_defined_codes(training, later):
    frame = pd.DataFrame({"x": training, "n": 3})
    layout = infer_layout(frame)
    field, rows = layout.fields[0], pd.DataFrame({"n": 3, "x": later + training})
    expected = [by_the_definition(field, value) for value in rows.x]
    assert (
        layout.codes(rows)[:, 0].tolist()
        == layout.codes(rows[["x", "n"]].to_numpy())[:, 0].tolist()
        == expected
    )


@pytest.mark.parametrize(
    "dtype", [bool, np.int8, np.uint8, np.int16, np.uint32, np.int64, np.uint64, np.float32, object]
)
@pytest.mark.parametrize("fields", [("u3", "u8"), ("s4", "u12"), ("q2.3", "u40"), ("s62", "u1")])
def test_every_type_saturates_and_never_wraps(dtype, fields):
    layout = infer_layout(np.zeros((2, 2)), {"1": fields[0], "2": fields[1]})
    kind = np.iinfo(dtype) if np.dtype(dtype).kind in "iu" else np.iinfo(np.int16)
    rows = np.array([[value, value] for value in (kind.min, 0, 1, 100, kind.max)], dtype)
    expected = [
        [by_the_definition(f, value) for f, value in zip(layout.fields, row, strict=True)] for row in rows
    ]
    assert layout.codes(rows).tolist() == expected


@pytest.mark.parametrize(
    ("values", "width", "low", "high", "missing"),
    [
        ([0, 9, 3], 4, 0, 15, 3),
        ([0.0, 255.0, 7.0], 8, 0, 255, 7),
        ([-128, 127, 0], 8, -128, 127, 0),
        ([-1, 128, 0], 9, -256, 255, 0),
        ([0, 9, np.nan], 4, 0, 14, 15),
        ([0, 15, np.nan], 5, 0, 30, 31),
        ([True, False, True], 1, 0, 1, 1),
    ],
)
def test_whole_numbers_go_in_untouched(values, width, low, high, missing):
    field = field_of(values)
    assert (field.zero, field.scale, field.width, field.min, field.max, field.missing) == (
        0,
        1,
        width,
        low,
        high,
        missing,
    )


@pytest.mark.parametrize("rows", [60, 600, 20_000])
@pytest.mark.parametrize("draw", ["random", "normal", "exponential", "lognormal", "standard_cauchy"])
def test_real_columns_keep_their_quantiles_apart_and_seldom_clip(draw, rows):
    training, later = (
        getattr(np.random.default_rng(seed), draw)(size=(n, 10)) for seed, n in ((0, rows), (1, 2000))
    )
    training[0] = 1e12
    layout = infer_layout(training)
    coder = layout.coder
    exact = np.floor((later - coder.zero) / coder.scale + 0.5)
    assert np.mean((exact < coder.low) | (exact > coder.high)) < 0.02
    assert min(field.width for field in layout.fields) >= 8
    quantiles = layout.codes(np.quantile(later, np.arange(1, 33) / 33, axis=0))
    assert min(len(set(column)) for column in quantiles.T) >= 28


def test_a_plain_real_column_fills_its_range():
    values = np.random.default_rng(0).random(5000)
    field = field_of(values)
    assert field.width <= 9 and field.scale * field.max < 1.05


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("u12", (12, False, 0, 4095, 1)),
        ("s16", (16, True, -32768, 32767, 1)),
        ("Q4.12", (16, True, -32768, 32767, 2**-12)),
    ],
)
def test_a_fixed_format_ignores_the_data(name, expected):
    field = field_of([1.5, 2.5, 0.0], x=name)
    assert (field.width, field.signed, field.min, field.max, field.scale) == expected and field.zero == 0


def test_what_is_left_out():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "PassengerId": rng.permutation(50),
            "tick": np.arange(50) * 2,
            "name": [f"Person {n}" for n in range(50)],
            "when": pd.date_range("2024-01-01", periods=50),
            "day": [f"{n % 9 + 1} Mar 2024" for n in range(50)],
            "nothing": np.nan,
            "grid": rng.permutation(50),
            "user_id": rng.integers(0, 4, 50),
            "rising": np.arange(50) / 3,
        }
    )
    layout = infer_layout(frame)
    assert [field.name for field in layout.fields if field.width] == ["grid", "user_id", "rising"]
    assert "'day': left out, as it is a date or time" in describe_columns(layout)
    assert count_features(infer_layout(frame, {"tick": "u8", "grid": "ignore"})) == 3
    np.testing.assert_array_equal(layout.codes(frame[["rising", "user_id", "grid"]]), layout.codes(frame))
    assert infer_layout(frame[["tick"]]).width == 7


def test_categories():
    frame = pd.DataFrame(
        {"c": pd.Categorical(["b", "a", None, "b"]), "n": pd.array([1, None, 2, 2], "Int64")}
    )
    layout = infer_layout(frame)
    assert layout.codes(frame).tolist() == [[1, 1], [0, 3], [2, 2], [1, 2]]
    assert layout.codes([[" a", 9], ["A", None]]).tolist() == [[0, 2], [2, 3]]


def test_pixels_share_a_format_and_pass_without_a_copy():
    images = np.zeros((20, 6, 5), np.uint8)
    layout = infer_layout(images)
    assert layout.image_shape == (6, 5) and {(f.width, f.min, f.max) for f in layout.fields} == {(8, 0, 255)}
    assert np.shares_memory(layout.codes(images), images)
    with pytest.raises(InputError, match=r"shape \(6, 5\)"):
        layout.codes(np.zeros((2, 5, 6)))


def test_bytes_divided_by_255_get_their_bytes_back():
    images = np.arange(256, dtype=np.uint8).reshape(16, 4, 4)
    scaled = images / np.float32(255)
    np.testing.assert_array_equal(infer_layout(scaled).codes(scaled), images.reshape(16, -1))


def test_flattened_images_are_recognized_and_tables_are_not():
    noise = np.random.default_rng(0).normal(size=(100, 10, 10))
    assert infer_layout(gaussian_filter(noise, (0, 1, 1)).reshape(100, -1)).image_shape == (10, 10)
    for table in (noise.reshape(100, -1), noise.reshape(100, -1).cumsum(1)):
        assert infer_layout(table).image_shape == ()


def test_codes_take_little_memory():
    rows = np.random.default_rng(0).random((5000, 200), np.float32)
    layout = Layout(tuple(Number(str(n), 8, 0, 255, scale=1 / 255) for n in range(200)))
    tracemalloc.start()
    layout.codes(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes
