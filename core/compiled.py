"""The numba decorators that all compiled code uses, and its cache on disk.

`_Cache` builds on numba's private cache classes, which is one reason why its version is bounded.
"""

import ast
import hashlib
import logging
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.util import resolve_name
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.core.caching import FunctionCache, IndexDataCacheFile

from .linking import EntryCompiler, register_part

F = TypeVar("F", bound=Callable[..., Any])
_CACHE_FAULTS = (OSError, EOFError, pickle.UnpicklingError)


def entry(function: F, nogil: bool = False) -> F:
    """Compile a function that Python calls, and cache it on disk if numba finds a folder that it may write to.

    numba notices edits to the function's own file only, and would keep running old callees with old constants. It names
    cache files after the function, so the name gets a digest of all the sources that those can come from.
    """
    function.__qualname__ += "_" + _digest(function.__module__)
    compiled = njit(nogil=nogil, error_model="numpy", no_cfunc_wrapper=True, pipeline_class=EntryCompiler)(function)
    # The shared temporary folder is no way out: a cache is code, and another user could plant it there.
    with suppress(RuntimeError):
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def unlocked_entry(function: F) -> F:
    """Like `entry`, and other threads may run Python meanwhile."""
    return entry(function, nogil=True)


def inner(function: F) -> F:
    """Let compiled code call a function."""
    register_part(function, inline=False)
    return function


def inline(function: F) -> F:
    """Like `inner`, for a short function in a hot loop."""
    register_part(function, inline=True)
    return function


def was_compiled(function: Any) -> bool:
    """Return whether this process had to compile an entry that it has called, because the cache lacked it."""
    return bool(function.stats.cache_misses)


@cache
def _digest(module: str) -> str:
    """Return a hash of a module's source, and of all that it imports from its own package, directly or not."""
    modules = {module}
    unread = [module]
    while unread:
        new_modules = _own_imports(unread.pop()) - modules
        modules |= new_modules
        unread += new_modules
    sources = b"".join(_source(name) for name in sorted(modules))
    return hashlib.blake2b(sources, digest_size=6).hexdigest()


@cache
def _own_imports(module: str) -> set[str]:
    """Return the modules of the same top-level package that a loaded module imports outside any function or `if`."""
    names = set()
    for statement in ast.parse(_source(module)).body:
        if isinstance(statement, ast.Import):
            names |= {alias.name for alias in statement.names}
        elif isinstance(statement, ast.ImportFrom):
            relative_name = "." * statement.level + (statement.module or "")
            origin = resolve_name(relative_name, sys.modules[module].__package__)
            names.add(origin)
            names |= {f"{origin}.{alias.name}" for alias in statement.names}  # these may be modules too
    package = module.partition(".")[0]
    return {name for name in names if name in sys.modules and name.partition(".")[0] == package}


def _source(module: str) -> bytes:
    return Path(str(sys.modules[module].__file__)).read_bytes()


class _Files(IndexDataCacheFile):  # type: ignore[misc]
    """Names each file after the types, the processor and the numba that its code is for.

    numba numbers them in an index, so workers that compile at the same time could load code meant for another.
    """

    def load(self, key: Any) -> Any:
        return self._load_data(self._name_for(key))

    def save(self, key: Any, code: Any) -> None:
        self._save_data(self._name_for(key), code)

    def _name_for(self, key: Any) -> Any:
        digest = hashlib.blake2b(repr((self._version, key)).encode(), digest_size=6)
        return self._data_name(int.from_bytes(digest.digest()))


class _Cache(FunctionCache):  # type: ignore[misc]
    """A cache only saves time, so a full disk or a damaged file in it stops no run."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _Files(self.cache_path, self._impl.filename_base, source_stamp=None)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with suppress(*_CACHE_FAULTS):
            return super().load_overload(signature, context)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(*_CACHE_FAULTS):
            super().save_overload(signature, compiled)


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause of the first run after installing."""

    said = False

    def on_start(self, started: Any) -> None:
        compiling = started.data["dispatcher"]
        if self.said or not compiling.py_func.__module__.startswith("fedtempo."):
            return
        self.said = True
        if compiling.stats.cache_path is None:
            outlook = "Every run waits for this, until NUMBA_CACHE_DIR names a folder of your own to keep it in."
        else:
            outlook = "Only the first run waits for this."
        logging.getLogger("fedtempo").info(f"Compiling for this machine. {outlook}")

    def on_end(self, ended: Any) -> None:
        """The interface requires this; the end needs no announcement."""


event.register("numba:compile", _Announcer())
