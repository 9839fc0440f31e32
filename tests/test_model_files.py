"""Model files are untrusted: a bad one is refused, and one that loads works."""

import hashlib
import json
import pickle
from pathlib import Path

import msgspec
import numpy as np
import oracle
import pytest
from c_runner import c_outputs
from random_models import SHAPES, TASKS, random_model

from alnhdl import InputError, limits, load
from alnhdl.export.c_source import to_c
from alnhdl.export.facts import model_facts, model_text
from alnhdl.model import storage

SAVED = Path(__file__).parent / "saved_models"
ODD_VALUES = [
    None,
    True,
    -1,
    0,
    1,
    2,
    63,
    64,
    65,
    2**31 - 1,
    2**31,
    2**63 - 1,
    2**64 - 1,
    -(2**63),
    0.5,
    1e308,
]
ODD_VALUES += [float("nan"), float("inf"), "", "int", "regress", "Votes", "|O", b"", [], [[]], {}, [0, 2**30]]


def signed(body, version=storage.VERSION):
    return storage.MAGIC + version.to_bytes(4, "little") + hashlib.sha256(body).digest() + body


def places(tree):
    keys = tree if isinstance(tree, dict) else range(len(tree)) if isinstance(tree, list) else ()
    for key in keys:
        yield tree, key
        yield from places(tree[key])


def altered(body, rng):
    """Change one value of a well-formed body, so that it gets past the parser to the model's own checks."""
    tree = msgspec.msgpack.decode(body)
    del tree["training"]
    part = rng.choice(list(tree))
    options = [(tree, part), *places(tree[part])]
    holder, key = options[rng.integers(len(options))]
    if isinstance(data := holder[key], bytes) and data and rng.random() < 0.9:
        at = rng.integers(len(data))
        holder[key] = data[:at] + bytes([rng.choice([0, 1, 127, 255, rng.integers(256)])]) + data[at + 1 :]
    elif rng.random() < 0.15:
        del holder[key]
    else:
        holder[key] = ODD_VALUES[rng.integers(len(ODD_VALUES))]
    return msgspec.msgpack.encode(tree)


def fuzz(path, shape, rounds):
    rng, loaded = np.random.default_rng(0), 0
    bodies = [storage.to_body(random_model(seed, shape, task)) for seed, task in enumerate(TASKS)]
    for turn in range(rounds):
        body = bytearray(bodies[turn % 3])
        if turn % 4:
            body = altered(body, rng)
        else:
            body[rng.integers(len(body))] = rng.integers(256)
        path.write_bytes(signed(body))
        try:
            model = load(path)
        except InputError as error:
            assert path.name in str(error)
            continue
        loaded += 1
        codes = model.layout.random_codes(3, rng)
        assert model.output_words(codes) == oracle.output_words(model, codes)
        model.answers(model.outputs(codes))
        assert model_text(model) and json.dumps(model_facts(model), allow_nan=False)
    assert 0 < loaded < rounds and to_c(model)


@pytest.mark.parametrize("shape", SHAPES)
def test_an_altered_file_with_a_right_checksum_is_refused_or_works(tmp_path, shape):
    fuzz(tmp_path / "model.aln", shape, 300)


@pytest.mark.full
@pytest.mark.parametrize("shape", SHAPES)
def test_many_more_altered_files(tmp_path, shape):
    fuzz(tmp_path / "model.aln", shape, 3000)


def test_every_cut_and_flipped_bit_is_refused(tmp_path):
    whole, path = storage.to_file_bytes(random_model(0)), tmp_path / "model.aln"
    for at in [*range(60), *range(60, len(whole), 13)]:
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1 << at % 8]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            with pytest.raises(InputError, match=r"not an alnhdl model|cut short|newer"):
                load(path)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (signed(b"\x80", 2), "newer"),
        (signed(b"\x91" * 100_000), "Expected"),
        (signed(b"\x81\xa6layout\x81\xa6fields\xdd\xff\xff\xff\xff"), "truncated"),
        (signed(b"\x81\xa7encoder\x81\xa5tests" + b"\x91" * 100_000), "recursion"),
        (
            signed(
                msgspec.msgpack.encode({"scorer": {"type": "Nearest", "values": ["<i4", [0, 2**30], b""]}})
            ),
            "too large",
        ),
        (pickle.dumps(print), "not an alnhdl model"),
    ],
    ids=["newer", "nested", "long list", "nested array", "hollow array", "pickle"],
)
def test_refusals(tmp_path, content, message):
    (tmp_path / "model.aln").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(tmp_path / "model.aln")


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "model.aln").open("wb") as file:
        file.write(signed(b""))
        file.truncate(limits.MODEL_BYTES + 1)
    with pytest.raises(InputError, match="past the limit"):
        load(tmp_path / "model.aln")


# Never make these again: they stand for the files that users have. Add to them for a new kind of part.
EXPECTED = json.loads((SAVED / "answers.json").read_text("utf-8"))


def saved_case(name):
    return load(SAVED / f"{name}.aln"), EXPECTED["rows"][EXPECTED["models"][name]["rows"]]


@pytest.mark.parametrize("name", EXPECTED["models"])
def test_models_of_earlier_releases_give_the_same_answers(name):
    model, rows = saved_case(name)
    assert model.predict(rows).tolist() == EXPECTED["models"][name]["answers"]


def test_trained_models_give_the_same_answers_in_c(tmp_path):
    cases = [(model, model.layout.codes(rows)) for model, rows in map(saved_case, EXPECTED["models"])]
    for (model, _), outputs, expected in zip(
        cases, c_outputs(tmp_path, cases), EXPECTED["models"].values(), strict=True
    ):
        assert model.answers(outputs).tolist() == expected["answers"]
