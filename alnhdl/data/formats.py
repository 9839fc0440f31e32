"""`--input COLUMN=FORMAT`: the formats that a user can fix for a column."""

import re
from collections.abc import Iterable, Mapping, Sequence
from fnmatch import fnmatchcase

from alnhdl import limits
from alnhdl.errors import InputError, require
from alnhdl.model.layout import Number

KINDS = ("category", "text", "ignore")
_FIXED = re.compile(r"(?P<kind>u|s)(?P<bits>\d{1,3})|(?P<fixed>u?q)(?P<whole>\d{1,3})\.(?P<fraction>\d{1,3})")


def parse_inputs(options: Iterable[str]) -> dict[str, str]:
    """Turn `COLUMN=FORMAT` strings into a mapping, checking each format."""
    formats = {}
    for option in options:
        column, _, name = option.rpartition("=")
        require(column, f"--input {option}: write it as COLUMN=FORMAT, such as adc_*=u12")
        formats[column] = name.lower()
        if formats[column] not in KINDS:
            fixed_format(column, name)
    return formats


def fixed_format(column: str, name: str) -> Number:
    """Return the field for `u12`, `s16`, `q4.12` (16 bits, the sign among the 4) or `uq4.12`."""
    match = _FIXED.fullmatch(name.lower())
    if not match:
        raise InputError(
            f"--input {column}={name}: a format is like u12, s16, q4.12 or uq0.8, or {', '.join(KINDS)}"
        )
    fraction = int(match["fraction"] or 0)
    width = int(match["bits"] or match["whole"]) + fraction
    require(
        1 <= width <= limits.FIELD_BITS,
        f"--input {column}={name}: a column has 1 to {limits.FIELD_BITS} bits",
    )
    signed = (match["kind"] or match["fixed"]) in ("s", "q")
    low = -(1 << width - 1) if signed else 0
    return Number(column, width, low, low + (1 << width) - 1, signed, scale=2.0**-fraction)


def select_columns(pattern: str, names: Sequence[str]) -> list[int]:
    """Return the columns that a name, a 1-based number or a glob stands for, in that order of preference."""
    for name in (pattern, f"#{pattern}"):
        if name in names:
            return [names.index(name)]
    if re.fullmatch("[0-9]{1,9}", pattern):
        return [int(pattern) - 1] if 1 <= int(pattern) <= len(names) else []
    matches = [index for index, name in enumerate(names) if fnmatchcase(name, pattern)]
    return matches or [
        index for index, name in enumerate(names) if fnmatchcase(name.lower(), pattern.lower())
    ]


def formats_by_column(formats: Mapping[str, str], names: Sequence[str]) -> dict[str, str]:
    """Resolve globs. A later format wins over an earlier one."""
    resolved: dict[str, str] = {}
    for pattern, name in formats.items():
        chosen = select_columns(pattern, names)
        require(chosen, f"--input {pattern}={name} matches no feature column; there are {listing(names)}")
        resolved |= {names[index]: name.lower() for index in chosen}
    return resolved


def listing(names: Iterable[object], most: int = 8) -> str:
    shown = [repr(str(name)[:60]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
