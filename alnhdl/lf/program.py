"""What an lf program asks for, with every value checked."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from alnhdl import limits
from alnhdl.errors import InputError, require
from alnhdl.lf.syntax import Source, Token, read_statements
from alnhdl.model.teaching import LABEL_BITS

PROGRAM_BYTES = 8 << 20
DIMENSION = 1024
CODE_BITS = 4096
LEVELS = 1 << LABEL_BITS
ALL_CODE_BITS = ALL_LEVELS = 1 << 15  # summed over the columns
LEAVES = 1 << 24  # over all trees
VOTE = 255
EPOCHS = 1_000_000
MAGNITUDE = 1e15


class Column(NamedTuple):
    """`levels` evenly spaced values from `smallest` to `largest`, each with a code of `bits` bits."""

    bits: int
    step: int
    levels: int
    smallest: float
    largest: float


@dataclass(frozen=True)
class Program:
    source: Source
    leaves: int | None  # None with `load`: as in the loaded trees
    vote: int | None
    min_correct: int
    max_epochs: int
    load: Path | None
    save: Path | None
    inputs: tuple[Column, ...]
    outputs: tuple[Column, ...]
    training: np.ndarray  # [row, column]
    test: np.ndarray


def read_program(path: str | os.PathLike[str]) -> Program:
    try:
        with Path(path).open(encoding="utf-8-sig", errors="replace") as file:
            text = file.read(PROGRAM_BYTES + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    require(
        len(text) <= PROGRAM_BYTES, f"{path} is past the limit of {PROGRAM_BYTES >> 20} MiB for an lf program"
    )
    return parse(text, os.fspath(path))


def parse(text: str, name: str = "program") -> Program:
    """Check a program's text. The files that it names are taken to be beside `name`."""
    source = read_statements(text, name)

    def setting(name: str, low: int, high: int) -> int | None:
        return _wholes(source, name, 1, low, high)[0] if name in source else None

    def file(name: str) -> Path | None:
        return Path(source.name).parent / source[name].values[0].text[1:-1] if name in source else None

    (inputs,) = _wholes(source, "domain dimension", 1, 1, DIMENSION)
    count = inputs + (setting("codomain dimension", 1, DIMENSION) or 1)
    load, vote, epochs = file("load tree from"), setting("vote", 1, VOTE), setting("max epochs", 0, EPOCHS)
    if vote:
        source.require(vote % 2, source["vote"].values[0], f"`vote` must be odd, not {vote}")
    training, test = (_table(source, name, count) for name in ("training set", "test set"))
    if not load:
        source.require(len(training), source["training set"].start, "the training set has no rows")
    columns = _columns(source, training if len(training) else test)
    leaves = None
    if "size" in source or not load:
        leaves = max(1 << (_wholes(source, "size", 1, 1, LEAVES)[0] - 1).bit_length(), 2)
        total = leaves * (vote or 1) * sum(column.bits for column in columns[inputs:])
        message = f"{total:,} leaves in all (size × vote × output bits) is past the limit of {LEAVES:,}"
        source.require(total <= LEAVES, source["size"].values[0], message)
    least = setting("min correct", 0, len(training) or limits.ROWS)
    return Program(
        source=source,
        leaves=leaves,
        vote=vote,
        min_correct=len(training) if least is None else min(least, len(training)),
        max_epochs=20 if epochs is None else epochs,
        load=load,
        save=file("save tree to"),
        inputs=columns[:inputs],
        outputs=columns[inputs:],
        training=training,
        test=test,
    )


def _columns(source: Source, rows: np.ndarray) -> tuple[Column, ...]:
    count, codings = rows.shape[1], []
    for token in _values(source, "coding", count):
        source.require(token.kind == "pair", token, f"expected bits:step, not {token.shown}")
        bits, step = (float(part) for part in token.text.split(":"))
        source.require(1 <= bits <= CODE_BITS, token, f"a code has 1 to {CODE_BITS:,} bits")
        source.require(1 <= step <= bits, token, f"the step must be from 1 to the code's {bits:.0f} bits")
        codings.append((int(bits), int(step)))
    levels = _wholes(source, "quantization", count, 2, LEVELS)
    totals = (
        ("coding", "bits", [bits for bits, _ in codings], ALL_CODE_BITS),
        ("quantization", "levels", levels, ALL_LEVELS),
    )
    for name, unit, sizes, limit in totals:
        message = f"{sum(sizes):,} {unit} in all is past the limit of {limit:,}"
        source.require(sum(sizes) <= limit, source[name].start, message)

    bounds = []
    for name, pick, beyond in (("smallest", np.min, np.less), ("largest", np.max, np.greater)):
        if name not in source and len(rows):
            bounds.append(pick(rows, 0))
            continue
        bounds.append(np.array([_number(source, token) for token in _values(source, name, count)]))
        for table in filter(source.__contains__, ("training set", "test set")):
            tokens = source[table].values
            values = np.array([float(token.text) for token in tokens]).reshape(-1, count)
            for place in np.flatnonzero(beyond(values, bounds[-1]))[:1]:
                bound = f"the {name} of column {place % count + 1}, {bounds[-1][place % count]:g}"
                raise source.error(tokens[place], f"{tokens[place].shown} is past {bound}")
    for column in np.flatnonzero(bounds[1] - bounds[0] < 1 / MAGNITUDE**2):
        if "largest" in source:
            raise source.error(source["largest"].values[column], "`largest` must be above `smallest`")
        bounds[1][column] = bounds[0][column] + 1
    ranges = zip(levels, bounds[0].tolist(), bounds[1].tolist(), strict=True)
    return tuple(Column(*coding, *rest) for coding, rest in zip(codings, ranges, strict=True))


def _table(source: Source, name: str, count: int) -> np.ndarray:
    tokens = source[name].values if name in source else []
    values = np.array([_number(source, token) for token in tokens])
    for start in range(0, len(tokens), count):
        stop = start + count
        row, neighbours = tokens[start:stop], tokens[max(start - 1, 0) : start] + tokens[stop : stop + 1]
        # A row may wrap, but only on lines of its own: else a value is missing, and the rest would shift.
        shares = any(token.line in (row[0].line, row[-1].line) for token in neighbours)
        if len(row) < count or (row[0].line != row[-1].line and shares):
            raise source.error(row[0], f"the row that starts here does not have {count} values")
    if f"{name} size" in source:
        (size,) = _wholes(source, f"{name} size", 1, 0, limits.ROWS)
        message = f"`{name} size` is {size:,}, but the {name} has {len(tokens) // count:,} rows"
        source.require(size * count == len(tokens), source[f"{name} size"].values[0], message)
    return values.reshape(-1, count)


def _values(source: Source, name: str, count: int) -> list[Token]:
    start, values = source[name]
    wanted = "one value" if count == 1 else f"a value for each of the {count} columns"
    place = values[count] if len(values) > count else start
    source.require(len(values) == count, place, f"`{name}` takes {wanted}, not {len(values)}")
    return values


def _wholes(source: Source, name: str, count: int, low: int, high: int) -> list[int]:
    tokens = _values(source, name, count)
    for token in tokens:
        fits = token.kind == "number" and float(token.text).is_integer() and low <= float(token.text) <= high
        source.require(
            fits, token, f"`{name}` takes a whole number from {low} to {high:,}, not {token.shown}"
        )
    return [int(float(token.text)) for token in tokens]


def _number(source: Source, token: Token) -> float:
    if token.kind != "number" or abs(value := float(token.text)) > MAGNITUDE:
        raise source.error(token, f"expected a number within ±{MAGNITUDE:g}, not {token.shown}")
    return value
