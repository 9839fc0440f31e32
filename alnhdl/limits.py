"""Sizes past which input is refused, before memory is taken."""

from alnhdl.errors import require

ROWS = 100_000_000
COLUMNS = 1_000_000
CLASSES = 4096
FIELD_BITS = 62
TUPLE_SIZE = 64
SIGNALS = 4_000_000
BACKFIT_NODES = 200_000
MODEL_BYTES = 1 << 30


def at_most(count: int, limit: int, what: str) -> None:
    require(count <= limit, f"{count:,} {what} is past the limit of {limit:,}")
