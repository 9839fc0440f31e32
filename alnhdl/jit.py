"""What every numba kernel shares. Importing numba is slow, so only kernel modules import this one."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any, TypeVar

import numba
from numba.core import event
from numba.extending import intrinsic, overload

from alnhdl.progress import log

Item = TypeVar("Item")
Result = TypeVar("Result")


def kernel(function: Callable[..., Any]) -> Any:
    """Compile on first use, cache on disk, and release the GIL so that `spread` can use all cores."""
    return numba.njit(cache=True, nogil=True, error_model="numpy")(function)


def popcount(word: Any) -> int:
    """Count the ones of a uint64: one instruction inside a kernel."""
    return int(word).bit_count()


@intrinsic
def _ctpop(_context: Any, _word: Any) -> Any:
    return numba.int64(numba.uint64), lambda _c, builder, _s, arguments: builder.ctpop(arguments[0])


@overload(popcount)
def _compiled_popcount(word: Any) -> Any:
    def compiled(word: Any) -> Any:
        return _ctpop(word)  # type: ignore[call-arg]

    return compiled


def spread(job: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Run `job` on each item, on all cores (or NUMBA_NUM_THREADS of them). Jobs must not call `spread`."""
    items = list(items)
    if len(items) == 1 or thread_count() == 1:
        return [job(item) for item in items]
    return list(_pool(os.getpid()).map(job, items))


def thread_count() -> int:
    return int(numba.config.NUMBA_NUM_THREADS)  # type: ignore[attr-defined]


@cache
def _pool(_process: int) -> ThreadPoolExecutor:
    """One pool per process: threads do not survive a fork."""
    return ThreadPoolExecutor(thread_count())


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, _event: Any) -> None:
        if not self.said:
            self.said = True
            log.info("Compiling the kernels this job needs; later runs find them cached.")

    def on_end(self, _event: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
