"""How a row of raw values becomes integer codes, and where each code sits in the core's input word."""

import math
import re
import unicodedata
from functools import cached_property
from itertools import accumulate
from typing import Any, Self

import numpy as np

from alnhdl import limits
from alnhdl.errors import require
from alnhdl.model.part import Part


class Number(Part, frozen=True):
    """A numeric column. Its code is `floor((x - zero) / scale + 0.5)`, clipped to `min`..`max`."""

    name: str
    width: int
    min: int
    max: int
    signed: bool = False
    zero: float = 0
    scale: float = 1
    missing: int = 0

    def __post_init__(self) -> None:
        low, high = code_range(self)
        fits = low <= self.min <= self.max <= high and low <= self.missing <= high
        require(fits, f"column {self.name!r} has codes that do not fit its {self.width} bits")
        self._freeze_scaling()


class Unused(Number, frozen=True):
    """A column that the core does not take."""

    reason: str = ""

    @classmethod
    def because(cls, name: str, reason: str) -> Self:
        return cls(name, 0, 0, 0, reason=reason)


class Word(Number, frozen=True):
    """One bit of a free-text column: 1 if `word` is among the `words_of` its text."""

    column: str = ""
    word: str = ""


class Category(Part, frozen=True):
    """A text column. Its code is the value's index in `categories`."""

    name: str
    width: int
    categories: tuple[str, ...]
    unknown: int
    missing: int

    def __post_init__(self) -> None:
        fits = min(self.unknown, self.missing) >= 0 and self.max <= code_range(self)[1]
        require(fits, f"column {self.name!r} has codes that do not fit its {self.width} bits")

    @property
    def signed(self) -> bool:
        return False

    @property
    def min(self) -> int:
        return 0

    @property
    def max(self) -> int:
        return max(len(self.categories) - 1, self.unknown, self.missing)

    def code(self, text: str) -> int:
        exact, loose = self._codes
        return exact[text] if text in exact else loose.get(caseless(text), self.unknown)

    @cached_property
    def _codes(self) -> tuple[dict[str, int], dict[str, int]]:
        """`TRUE` is a spelling of `true`, but `A` is not one of `a`."""
        exact = {"": self.missing} | {text: code for code, text in enumerate(self.categories)}
        return exact, {caseless(text): code for text, code in reversed(exact.items()) if len(text) > 2}


Field = Number | Category | Unused | Word

_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|[^\W\u3040-\u30ff\u4e00-\u9fff]+")


def caseless(text: str) -> str:
    """Return what texts have in common that differ only in case, or in how Unicode spells them."""
    return unicodedata.normalize("NFKC", text).casefold()


def words_of(text: str) -> set[str]:
    """Split text into caseless words. Chinese and Japanese have no spaces, so there a character is a word."""
    return set(_WORD.findall(caseless(text)))


def numbered_names(count: int) -> list[str]:
    """Name the columns of data that has no header."""
    return [f"#{number}" for number in range(1, count + 1)]


def code_range(field: Field) -> tuple[int, int]:
    """Return the lowest and highest code that the field's bits can carry."""
    require(0 <= field.width <= limits.FIELD_BITS, f"column {field.name!r} is {field.width} bits wide")
    low = -(1 << field.width >> 1) if field.signed else 0
    return low, low + (1 << field.width) - 1


class Layout(Part, frozen=True):
    """Every column but the labels, in the data's order. One that the core does not take has width 0."""

    fields: tuple[Field, ...]
    image_shape: tuple[int, ...] = ()  # (height, width) or (height, width, channels); () for a table

    def __post_init__(self) -> None:
        require(self.width, "there is no column to learn from")
        limits.at_most(len(self.fields), limits.COLUMNS, "columns")
        lone = [field.name for field in self.fields if not isinstance(field, Word)]
        texts = {field.column for field in self.fields if isinstance(field, Word)}
        require(len(lone) + len(texts) == len(texts.union(lone)), "two columns have the same name")
        if shape := self.image_shape:
            fits = len(shape) in (2, 3) and min(shape) > 0 and math.prod(shape) == len(self.fields)
            require(fits, "the image's shape does not match its columns")

    @cached_property
    def offsets(self) -> tuple[int, ...]:
        """Each field's lowest bit in the input word, then the word's width."""
        return (0, *accumulate(field.width for field in self.fields))

    @property
    def width(self) -> int:
        return self.offsets[-1]

    @cached_property
    def columns(self) -> dict[str, list[int]]:
        """The data's columns, each with the indices of its fields: one, or one for each word of free text."""
        columns: dict[str, list[int]] = {}
        for index, field in enumerate(self.fields):
            columns.setdefault(field.column if isinstance(field, Word) else field.name, []).append(index)
        return columns

    @cached_property
    def named(self) -> bool:
        """Whether the training data named its columns. If not, columns match by position."""
        return not all(re.fullmatch(r"#\d+", name) for name in self.columns)

    @cached_property
    def ranges(self) -> np.ndarray:
        """Each field's `code_range`, as rows of (lowest, highest)."""
        return np.array([code_range(field) for field in self.fields], np.int64)

    @cached_property
    def dtype(self) -> np.dtype:
        """The narrowest integer type that holds every field's codes."""
        low, high = self.ranges.min(), self.ranges.max()
        types = (np.uint8, np.int16, np.int32, np.int64)
        return np.dtype(next(t for t in types if np.iinfo(t).min <= low and high <= np.iinfo(t).max))

    def codes(self, rows: Any) -> np.ndarray:
        """Turn an array, a stack of images or a data frame into one code per row and field."""
        return self.coder.codes(rows)

    @cached_property
    def coder(self) -> Any:
        from alnhdl.model.coding import Coder

        return Coder(self)

    def random_codes(self, count: int, rng: "np.random.Generator") -> np.ndarray:  # quoted: slow to import
        """Draw rows from everything the input word can carry, not only from what training saw."""
        low, high = self.ranges.T
        return rng.integers(low, high, (count, len(low)), endpoint=True).astype(self.dtype)
