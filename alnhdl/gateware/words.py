"""How a row of codes is cut into a core's input words."""

import math

import numpy as np

from alnhdl.model import Layout

WIDEST_WORD = 60_000  # Amaranth refuses a wire of over 65,536 bits, and a label shares this one


def features_of(layout: Layout) -> list[int]:
    """Return the indices of the fields that a core takes."""
    return [index for index, field in enumerate(layout.fields) if field.width]


def lane_width(layout: Layout) -> int:
    """Return the bits that each feature gets in a word that is not a whole row."""
    return max(field.width for field in layout.fields)


def word_width(layout: Layout, beat: int | None) -> int:
    return layout.width if beat is None else beat * lane_width(layout)


def is_too_wide(layout: Layout) -> bool:
    """Tell whether a row must be taken in several words, through a front end."""
    return word_width(layout, len(features_of(layout))) > WIDEST_WORD


def words_per_row(layout: Layout, beat: int | None) -> int:
    return 1 if beat is None else -(-len(features_of(layout)) // beat)


def default_beat(layout: Layout) -> int:
    """Return the features per word for a row that is too wide: a line of an image, or about 1,024 bits."""
    line = math.prod(layout.image_shape[1:])
    lane = lane_width(layout)
    return line if layout.image_shape and line * lane <= WIDEST_WORD else 1024 // lane


def input_words(layout: Layout, beat: int | None, codes: np.ndarray) -> list[list[int]]:
    """Return each row's `in_data` words: the whole row if `beat` is None, else `beat` features a word."""
    widths = np.diff(layout.offsets)
    owner = np.repeat(np.arange(len(widths)), widths)  # the field that each bit of a row belongs to
    digit = np.arange(layout.width) - np.array(layout.offsets)[owner]
    place = np.arange(layout.width)
    if beat is not None:
        place = (np.cumsum(widths > 0) - 1)[owner] * lane_width(layout) + digit
    bits = np.zeros((words_per_row(layout, beat), word_width(layout, beat)), np.uint8)
    rows = []
    for row in codes:
        bits.reshape(-1)[place] = row[owner].astype(np.int64) >> digit & 1
        rows.append([int.from_bytes(word, "little") for word in np.packbits(bits, 1, "little")])
    return rows
