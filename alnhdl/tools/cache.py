"""Folders of build products, found again by a hash of what went into them."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock, Timeout
from platformdirs import user_cache_dir

from alnhdl.errors import InputError
from alnhdl.progress import log

KEPT_ENTRIES = 200


def cache_folder() -> Path:
    return Path(os.environ.get("ALNHDL_CACHE_DIR") or user_cache_dir("alnhdl", appauthor=False)).absolute()


@contextmanager
def scratch() -> Iterator[Path]:
    """Give a temporary folder for tools to work in."""
    try:
        with tempfile.TemporaryDirectory(prefix="alnhdl-", ignore_cleanup_errors=True) as folder:
            yield Path(folder)
    except OSError as error:
        raise InputError(f"cannot work in {tempfile.gettempdir()}: {error}") from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock that the system releases however this process ends."""
    lock = FileLock(path)
    try:
        lock.acquire(timeout=2)
    except Timeout:
        log.info("Waiting for another alnhdl that is doing the same work.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def cached(inputs: Iterable[str], build: Callable[[Path], object]) -> Path:
    """Return the folder that `build` fills for these inputs. It appears whole or not at all."""
    key = "\0".join([version("alnhdl"), *inputs])
    entry = cache_folder() / hashlib.sha256(key.encode()).hexdigest()[:32]
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with locked(entry.with_suffix(".lock")):
            if not entry.is_dir():
                _fill(entry, build)
            os.utime(entry)
        _prune(entry.parent)
    except OSError as error:
        raise InputError(f"cannot use the build cache (ALNHDL_CACHE_DIR moves it): {error}") from error
    return entry


def _fill(entry: Path, build: Callable[[Path], object]) -> None:
    draft = entry.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)  # left by a build that was killed
    try:
        draft.mkdir()
        build(draft)
        draft.rename(entry)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _prune(folder: Path) -> None:
    """Drop the entries that were used longest ago."""
    with locked(folder / "prune.lock"):
        entries = sorted(folder.glob("[0-9a-f]" * 32), key=lambda entry: entry.stat().st_mtime)
        for entry in entries[:-KEPT_ENTRIES]:
            draft = entry.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            shutil.rmtree(entry.rename(draft), ignore_errors=True)
            entry.with_suffix(".lock").unlink(missing_ok=True)
