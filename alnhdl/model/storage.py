"""The model file: a fixed header, then the model as MessagePack. Reading one runs no code."""

import hashlib
import math
import os
import struct
from pathlib import Path
from typing import Any, TypeVar

import msgspec
import numpy as np

from alnhdl import limits
from alnhdl.errors import InputError, require

MAGIC = b"\x89ALNHDL\n"
VERSION = 1
_HEADER = struct.Struct("<8sI32s")  # magic, format version, SHA-256 of the body
_DTYPES = ("|u1", "<u2", "<u4", "<u8", "<i4", "<i8")

Stored = TypeVar("Stored")


def to_body(value: object) -> bytes:
    return msgspec.msgpack.encode(value, enc_hook=_from_numpy, order="deterministic")


def to_file_bytes(value: object) -> bytes:
    body = to_body(value)
    limits.at_most(_HEADER.size + len(body), limits.MODEL_BYTES, "bytes of model")
    return _HEADER.pack(MAGIC, VERSION, hashlib.sha256(body).digest()) + body


def read(path: str | os.PathLike[str], kind: type[Stored]) -> Stored:
    try:
        with Path(path).open("rb") as file:
            header = file.read(_HEADER.size)
            require(header.startswith(MAGIC), "it is not an alnhdl model file")
            require(len(header) == _HEADER.size, "it is cut short")
            _, version, digest = _HEADER.unpack(header)
            require(version <= VERSION, f"its format ({version}) is newer than this alnhdl reads; upgrade")
            limits.at_most(os.fstat(file.fileno()).st_size, limits.MODEL_BYTES, "bytes")
            body = file.read()
        require(version and hashlib.sha256(body).digest() == digest, "it is damaged or cut short")
        return msgspec.msgpack.decode(body, type=kind, dec_hook=_to_array)
    except OSError as error:
        raise InputError(f"cannot read the model {path}: {error.strerror}") from error
    except (ValueError, OverflowError, RecursionError, msgspec.DecodeError) as error:
        raise InputError(f"cannot read the model {path}: {error}") from error


def _from_numpy(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    return value.dtype.str, value.shape, value.tobytes()


def _to_array(_kind: type, stored: Any) -> np.ndarray:
    dtype, shape, data = msgspec.convert(stored, tuple[str, tuple[int, ...], bytes])
    require(dtype in _DTYPES and len(shape) <= 3 and min(shape, default=0) >= 0, "an array is malformed")
    # An array with no items takes no room in the file, but its other axes would take memory when used.
    require(math.prod(filter(None, shape)) <= max(len(data), limits.SIGNALS), "an array is too large")
    return np.frombuffer(data, dtype).reshape(shape)
