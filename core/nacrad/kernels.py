"""Kernels are compiled by Numba and cached on disk. They free the GIL and use IEEE arithmetic."""

import functools
import hashlib
import logging
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any, TypeVar, cast, get_args

import numba
import numpy as np
from numba.core import caching, event
from numba.extending import is_jitted

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Indexing with an unsigned number spares the check for a negative one, and lets loops vectorise.
unsigned: Callable[[Any], int] = numba.uint64
# Numba's int() keeps a number unsigned, and arithmetic that mixes the two kinds gives floats.
signed: Callable[[Any], int] = numba.int64
short = cast(Callable[[Any], int], np.uint16)

# In a container, kernels are read from NUMBA_CACHE_DIR, and any other is compiled in memory.
# Numba itself ignores a cache that it cannot write to.
_READ_ONLY = os.environ.get("NACRAD_KERNELS_READ_ONLY") == "1"


def kernel(function: _Function, **options: object) -> _Function:
    """Compile a function on first use, and cache it until anything that goes into it changes."""
    compiled = _jitted(function, nogil=True, error_model="numpy", **options)
    compiled._cache = (_ReadOnlyCache if _READ_ONLY else _KernelCache)(compiled)
    return cast(_Function, compiled)


def summing_kernel(function: _Function) -> _Function:
    """Compile a kernel that may add in any order, so that its sums vectorise."""
    return kernel(function, fastmath={"reassoc", "contract"})


def inlined(function: _Function) -> _Function:
    """Compile a function into each kernel that calls it. This suits small steps for each voxel."""
    return cast(_Function, _jitted(function, inline="always"))


def _jitted(function: Callable[..., Any], **options: object) -> Any:
    # The file is read now, because an upgrade may replace it before the kernel is first used.
    _source_digest(function)
    return numba.njit(**options)(function)


@functools.cache
def _source_digest(function: Callable[..., Any]) -> str:
    return hashlib.sha256(Path(function.__code__.co_filename).read_bytes()).hexdigest()


def _cache_key(compiled: Any) -> str:
    """Return a digest of a kernel and of all that it calls or reads, directly or not.

    Numba builds called kernels, constants and the layout of named tuples into a kernel's code, but
    its cache watches only the kernel's own file. The digest depends on no path, time or CPU.
    """
    inputs = "\n".join(_describe(compiled, [], set()))
    return hashlib.sha256(inputs.encode()).hexdigest()[:16]


def _describe(value: Any, names: list[str], seen: set[object]) -> Iterator[str]:
    """Yield what the compiler takes from a value. `names` are those in the code that uses it."""
    if is_jitted(value):
        yield from _describe_kernel(value, seen)
    elif isinstance(value, ModuleType):
        # A module counts only through what is read from it, because a package gains its
        # submodules as they are imported.
        if (value, *names) not in seen:
            seen.add((value, *names))
            yield from _describe_used(vars(value), names, seen)
    elif isinstance(value, np.ndarray):
        # The last bits of a table that NumPy computes on import differ between CPUs.
        table = value.astype(np.float32) if value.dtype.kind == "f" else value
        yield f"{value.dtype} {value.shape} {hashlib.sha256(table.tobytes()).hexdigest()}"
    elif isinstance(value, tuple | set):
        yield from _describe(type(value), names, seen)
        yield str(len(value))
        for item in sorted(value) if isinstance(value, set) else value:
            yield from _describe(item, names, seen)
    elif isinstance(value, type):
        yield f"{value.__module__}.{value.__qualname__} {getattr(value, '_fields', '')}"
    elif isinstance(value, int | float | complex | str | bytes | np.generic | np.dtype | None):
        yield repr(value)
    elif isinstance(value, numba.types.Type):
        yield str(value)
    else:
        # This is a library's function, whose repr may hold an address.
        yield getattr(value, "__name__", type(value).__name__)


def _describe_kernel(compiled: Any, seen: set[object]) -> Iterator[str]:
    function = compiled.py_func
    yield f"{function.__qualname__} {_source_digest(function)}"
    if compiled in seen:
        return
    seen.add(compiled)
    names = sorted(set(_names_in(function.__code__)))
    yield from _describe_used(function.__globals__, names, seen)
    others = (
        tuple(sorted(compiled.targetoptions.items())),
        function.__defaults__,
        tuple(cell.cell_contents for cell in function.__closure__ or ()),
        tuple(_named_tuples(*function.__annotations__.values())),
    )
    yield from _describe(others, names, seen)


def _describe_used(namespace: dict[str, Any], names: list[str], seen: set[object]) -> Iterator[str]:
    for name in names:
        if name in namespace:
            yield from _describe(namespace[name], names, seen)


def _names_in(code: CodeType) -> Iterator[str]:
    """Yield the globals and attributes that the code and its inner functions name."""
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names_in(constant)


def _named_tuples(*annotations: Any) -> Iterator[type]:
    """Yield the named tuples in these annotations, and those in their fields."""
    for annotation in annotations:
        if isinstance(annotation, type) and hasattr(annotation, "_fields"):
            yield annotation
            yield from _named_tuples(*annotation.__annotations__.values())
        else:
            yield from _named_tuples(*get_args(annotation))


class _KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """This cache keeps a kernel's files under its `_cache_key`."""

    def __init__(self, compiled: Any) -> None:
        # With NUMBA_DISABLE_JIT, a kernel stays a plain function.
        super().__init__(getattr(compiled, "py_func", compiled))
        self._compiled = compiled

    def load_overload(self, signature: object, context: object) -> Any:
        # The key is made on use, when all that the kernel calls has been defined. It goes into the
        # file's name, because a stale index may name classes that can no longer be unpickled.
        key = _cache_key(self._compiled)
        name = f"{self._impl.filename_base}.{key}"
        self._cache_file = caching.IndexDataCacheFile(self.cache_path, name, source_stamp=key)
        return super().load_overload(signature, context)


class _ReadOnlyLocator(caching.UserProvidedCacheLocator):  # type: ignore[misc]
    def ensure_cache_path(self) -> None:
        pass


class _ReadOnlyFiles(caching.CompileResultCacheImpl):  # type: ignore[misc]
    _locator_classes = (_ReadOnlyLocator,)


class _ReadOnlyCache(_KernelCache):
    _impl_class = _ReadOnlyFiles

    def save_overload(self, signature: object, compiled: object) -> None:
        pass


@functools.cache
def keep_scratch_memory() -> None:
    """Make glibc keep the kernels' scratch memory. Only a process that nacrad owns calls this.

    glibc keeps freed memory up to twice the largest block that it has seen freed. Otherwise it
    returns that memory after each image, and faults it in again for the next.
    """
    np.empty(30 << 20, np.uint8)


def default_threads() -> int:
    """Return NUMBA_NUM_THREADS if it is set, or else the number of usable cores."""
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
