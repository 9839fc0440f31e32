"""What a reader is told, and what it gives back."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from alnhdl.errors import InputError

MISSING = ("?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "#N/A", "<NA>")
CELLS = 1 << 32  # of one data set: rows times columns, or pixels


@dataclass(frozen=True)
class Reading:
    """What settles an ambiguous file. None: judge from the file."""

    delimiter: str | None = None  # one character, "tab", or "space" for runs of blanks
    decimal: Literal[".", ","] | None = None
    header: bool | None = None
    encoding: str | None = None  # None is UTF-8, with or without a byte-order mark
    sheet: str | None = None
    missing: tuple[str, ...] = ()  # replaces the usual spellings of "no value"; an empty cell is always one
    label_case: Literal["merge", "keep"] | None = None

    @property
    def absent(self) -> set[str]:
        """The cells that mean no value."""
        return {"", *(self.missing or MISSING)}

    @property
    def codec(self) -> str:
        return self.encoding or "utf-8-sig"


@dataclass(frozen=True)
class Dataset:
    features: Any  # a data frame, an array of rows, or a stack of images
    targets: Any  # an array of classes, of floats, or [row, label] of 0 and 1; None without labels
    task: Any
    label_columns: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # of a folder: the file of each row

    def __len__(self) -> int:
        return len(self.features)


@contextmanager
def foreign_errors(kind: str) -> Iterator[None]:
    """Refuse a damaged file, whichever of its many exceptions the library that reads it raises."""
    try:
        yield
    except (InputError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        raise InputError(
            f"it is damaged, or is not {kind} ({str(error)[:200] or type(error).__name__})"
        ) from error
