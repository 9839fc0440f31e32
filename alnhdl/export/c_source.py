"""A model as one C99 file: constant tables, and a short loop for each part."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np

from alnhdl.errors import require
from alnhdl.export.facts import output_meaning
from alnhdl.export.rendering import render
from alnhdl.model import Category, Model, SparseRams, Test, Trees
from alnhdl.model.encoder import NOISE_SEED, NOISE_SHIFTS

_TYPES = (np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32, np.int64, np.uint64)
_LINE = 100


def to_c(model: Model, name: str = "alnhdl") -> str:
    """Return the source. Every name in it starts with `name`."""
    require(
        re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name),
        f"--name {name!r} must be a letter, then letters, digits or _",
    )
    layout, walks, operands = model.layout, model.encoder.walks, model.encoder.operands
    categories = [field.categories if isinstance(field, Category) else () for field in layout.fields]

    def table(values: Any, suffix: str) -> str:
        return _table(f"{name}_{suffix}", values)

    return render(
        "model.c.jinja",
        {
            "table": table,
            "string": c_string,
            "strings": _strings,
            "kind": lambda part: type(part).__name__,
            "bleached": _bleached,
            "packed": lambda bits: np.packbits(bits, bitorder="little"),
            "words32": lambda words, count: words.view("<u4")[..., :count],
        },
        name=name,
        NAME=name.upper(),
        model=model,
        meaning=output_meaning(model).replace("out_data", "answer"),
        code_type=f"{layout.dtype.name}_t",
        coder=layout.coder,
        shared_format=len({(f.min, f.max, f.missing) for f in layout.fields}) == 1
        and not layout.coder.scaled.any(),
        categories=[text for texts in categories for text in texts],
        category_starts=np.cumsum([0, *map(len, categories)]),
        unknowns=[getattr(field, "unknown", field.missing) for field in layout.fields],
        tests={test.name: int(test) for test in Test if test in model.encoder.tests},
        compare_bits=32
        if layout.dtype.itemsize < 8 and np.array_equal(operands, operands.astype(np.int32))
        else 64,
        cuts=np.array([cut for walk in walks for cut in walk], np.int64),
        cut_starts=np.cumsum([0, *map(len, walks)]),
        noise_seed=NOISE_SEED,
        noise_shifts=NOISE_SHIFTS,
        lazy=bool(model.layers) and isinstance(model.layers[0], Trees),
    )


def c_string(text: str) -> str:
    """Quote text so that it is harmless both as a literal and inside a comment."""
    plain = re.sub(rb"[^\w !#$%&'()+,\-.:;<=>@\[\]^`{|}~]", lambda odd: b"\\%03o" % odd[0][0], text.encode())
    return f'"{plain.decode()}"'


def _bleached(rams: SparseRams) -> dict[str, np.ndarray]:
    """Keep only the addresses that reach the threshold: the C model does not learn."""
    kept = rams.counts >= (rams.threshold or 0)
    return {"starts": np.append(0, np.cumsum(kept))[rams.starts], "addresses": rams.keys[kept]}


def _strings(texts: Iterable[str]) -> str:
    return _wrapped(map(c_string, texts))


def _table(name: str, values: Any) -> str:
    """Declare a constant array of the narrowest type that holds `values`."""
    flat = np.ravel(values)
    items = flat.tolist() or [0]  # C has no empty arrays
    if flat.dtype.kind == "f":
        kind, spelled = "double", map(repr, items)
    else:
        low, high = min(items), max(items)
        narrowest = next(np.dtype(t) for t in _TYPES if np.iinfo(t).min <= low and high <= np.iinfo(t).max)
        kind, spelled = f"{narrowest.name}_t", map(_wide_literal if narrowest.itemsize == 8 else str, items)
    return f"static const {kind} {name}[] = {{\n{_wrapped(spelled)}\n}};"


def _wide_literal(value: int) -> str:
    return "INT64_MIN" if value == -(1 << 63) else hex(value)


def _wrapped(items: Iterable[str]) -> str:
    lines, line = [], "   "
    for item in items:
        if len(line) + len(item) > _LINE and line.strip():
            lines.append(line)
            line = "   "
        line += f" {item},"
    return "\n".join([*lines, line])
