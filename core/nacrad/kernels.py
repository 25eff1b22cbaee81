"""How kernels are compiled: cached on disk, free of the GIL, with IEEE arithmetic."""

import logging
import os
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import caching, event

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Indexing with an unsigned number spares the check for a negative one, and lets loops vectorise.
unsigned: Callable[[Any], int] = numba.uint64
# Numba's int() keeps a number unsigned, and arithmetic that mixes the two kinds gives floats.
signed: Callable[[Any], int] = numba.int64
short = cast(Callable[[Any], int], np.uint16)


# Numba's cache notices changes only in a kernel's own file. Kernels may also call those of
# matrices.py, so its content goes into the name under which each is cached.
_SHARED = f"{zlib.crc32((Path(__file__).parent / 'features/texture/matrices.py').read_bytes()):08x}"

# For a container: kernels are read from NUMBA_CACHE_DIR, and any other is compiled in memory.
# Numba itself ignores a cache that it cannot write to.
_READ_ONLY = os.environ.get("NACRAD_KERNELS_READ_ONLY") == "1"


class _ReadOnlyLocator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        pass


class _ReadOnlyFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_ReadOnlyLocator,)


class _ReadOnlyCache(caching.FunctionCache):  # type: ignore[misc]
    _impl_class = _ReadOnlyFiles

    def save_overload(self, signature: object, compiled: object) -> None:
        pass


def kernel(function: _Function, **options: object) -> _Function:
    function.__qualname__ += f"_{_SHARED}"
    compiled = numba.njit(cache=not _READ_ONLY, nogil=True, error_model="numpy", **options)(
        function
    )
    if _READ_ONLY:
        compiled._cache = _ReadOnlyCache(function)
    return cast(_Function, compiled)


def summing_kernel(function: _Function) -> _Function:
    """May add in any order, so that its sums vectorise."""
    return kernel(function, fastmath={"reassoc", "contract"})


def inlined(function: _Function) -> _Function:
    """For a small part of a kernel that runs once for each voxel."""
    return cast(_Function, numba.njit(inline="always")(function))


def keep_scratch_memory() -> None:
    """Make glibc keep the kernels' scratch memory. Only a process that nacrad owns calls this.

    glibc keeps freed memory up to twice the largest block that it has seen freed. Otherwise it
    returns that memory after each image, and faults it in again for the next.
    """
    np.empty(30 << 20, np.uint8)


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
                "Compiling a feature kernel that the read-only cache lacks."
                if _READ_ONLY
                else "Compiling the feature kernels. This happens once; later runs use the cache."
            )

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _FirstCompilation())
