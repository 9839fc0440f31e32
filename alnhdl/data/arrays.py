"""Arrays in files: NumPy's npz, and MNIST's IDX."""

import bz2
import gzip
import lzma
import math
import re
import struct
import zipfile
from pathlib import Path
from typing import IO, Any

import numpy as np

from alnhdl import limits
from alnhdl.data.dataset import CELLS, foreign_errors
from alnhdl.data.formats import listing
from alnhdl.errors import InputError, require

PACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}

_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_READ_BYTES = 1 << 22

Arrays = tuple[np.ndarray, np.ndarray | None]


def open_bytes(path: Path) -> IO[bytes]:
    return PACKERS.get(path.suffix.lower(), open)(path, "rb")


def read_npz(path: Path) -> Arrays:
    with foreign_errors("an npz file"), zipfile.ZipFile(path) as archive:
        members = {name.removesuffix(".npy").lower(): name for name in archive.namelist()}
        require("x" in members, f"it needs arrays named X and y, and has {listing(members) or 'none'}")
        features = _read_member(archive, members["x"])
        return _paired(features, _read_member(archive, members["y"]) if "y" in members else None)


def _read_member(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    npy = np.lib.format
    with archive.open(name) as file:
        read_header = (
            npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        )
        shape, _, dtype = read_header(file)
        require(
            not dtype.hasobject,
            f"{name} holds Python objects, which could run code; save it as numbers or with astype(str)",
        )
        require(dtype.kind in "biufUS", f"{name} holds {dtype}, not numbers or texts")
        _check_size(shape)
        require(math.prod(shape) * dtype.itemsize <= archive.getinfo(name).file_size, f"{name} is cut short")
        file.seek(0)
        return npy.read_array(file)


def is_idx(path: Path) -> bool:
    if not path.is_file():  # a pipe can be read only once
        return False
    with open_bytes(path) as file:
        magic = file.read(4)
    return len(magic) == 4 and magic[:2] == b"\0\0" and magic[2] in _IDX_TYPES and 1 <= magic[3] <= 4


def read_idx(path: Path, labelled: bool) -> Arrays:
    images = _read_idx(path)
    require(images.ndim > 1, "it holds labels; name the file of images beside it")
    beside = idx_label_path(path)
    if not labelled or not beside.exists():
        return _paired(images, None)
    try:
        require(is_idx(beside), "it is not an IDX file")
        return _paired(images, _read_idx(beside))
    except InputError as error:
        raise InputError(f"its label file {beside.name}: {error}") from error


def idx_label_path(path: Path) -> Path:
    """Return the label file that goes with the images, packed or not."""
    name = path.stem if path.suffix.lower() in PACKERS else path.name
    stem = re.sub(r"idx\d", "idx1", name.replace("images", "labels"))
    stem = stem if stem != name else f"{name}-labels"
    candidates = [path.with_name(stem + suffix) for suffix in (path.name.removeprefix(name), "", *PACKERS)]
    return next((candidate for candidate in candidates if candidate.exists()), candidates[0])


def _read_idx(path: Path) -> np.ndarray:
    with foreign_errors("an IDX file"), open_bytes(path) as file:
        _, kind, dimensions = struct.unpack(">HBB", file.read(4))
        shape, dtype = struct.unpack(f">{dimensions}I", file.read(4 * dimensions)), np.dtype(_IDX_TYPES[kind])
        _check_size(shape)
        size, data = math.prod(shape) * dtype.itemsize, bytearray()
        while len(data) <= size and (chunk := file.read(_READ_BYTES)):  # the header's size is only a claim
            data += chunk
    require(
        len(data) >= size, f"it is cut short: {len(data):,} bytes of the {size:,} that its header promises"
    )
    require(len(data) == size, "it is longer than its header says")
    return np.frombuffer(data, dtype).reshape(shape).astype(dtype.newbyteorder("="), copy=False)


def _check_size(shape: tuple[int, ...]) -> None:
    require(shape and shape[0], "it has no rows")
    limits.at_most(shape[0], limits.ROWS, "rows")
    limits.at_most(math.prod(shape[1:]), limits.COLUMNS, "columns")
    limits.at_most(math.prod(shape), CELLS, "cells")


def _paired(features: np.ndarray, targets: np.ndarray | None) -> Arrays:
    if targets is not None:
        require(
            len(targets) == len(features), f"there are {len(features):,} rows but {len(targets):,} labels"
        )
        require(targets.ndim <= 2 and targets.size, f"the labels have the shape {targets.shape}")
    return features.reshape(-1, 1) if features.ndim == 1 else features, targets
