"""Writing files so that an interrupt or a full disk leaves the old one whole."""

import os
import secrets
from pathlib import Path

from alnhdl.errors import InputError


def write_atomically(path: str | os.PathLike[str], content: bytes | str) -> None:
    data = content.encode() if isinstance(content, str) else content
    try:
        if Path(path).is_char_device() or Path(path).is_fifo():  # /dev/stdout must not be replaced
            Path(path).write_bytes(data)
        else:
            _replace(Path(path).resolve(), data)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error


def _replace(target: Path, data: bytes) -> None:
    draft = target.parent / f".alnhdl-{secrets.token_hex(6)}.part"
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
