"""How kernels are compiled: cached on disk, free of the GIL, with IEEE arithmetic.

Numba's cache notices changes only in a kernel's own file, so kernels call no kernel of another.
"""

import logging
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Indexing with an unsigned number spares the check for a negative one, and lets loops vectorise.
unsigned: Callable[[Any], int] = numba.uint64


def kernel(function: _Function) -> _Function:
    return cast(_Function, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def default_threads() -> int:
    """The usable cores, or NUMBA_NUM_THREADS."""
    return int(numba.config.NUMBA_NUM_THREADS)


class _FirstCompilation(event.Listener):  # type: ignore[misc]
    announced = False

    def on_start(self, compilation: Any) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith("nacrad.")
        if ours and not self.announced:
            self.announced = True
            logging.getLogger("nacrad").warning(
                "Compiling the feature kernels. This happens once; later runs use the cache."
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
