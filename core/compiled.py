"""The numba decorators that all compiled code uses."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def _digest(folder: Path) -> str:
    sources = [Path(__file__), *sorted(folder.glob("*.py"))]
    return hashlib.blake2b(b"".join(path.read_bytes() for path in sources), digest_size=6).hexdigest()


def entry(function: F) -> F:
    """Compile a function that Python calls, and cache it on disk.

    numba notices edits to the function's own file only, and would keep running old code for its callees. It names
    cache files after the function, so the name gets a digest of every source in the folder.
    """
    function.__qualname__ += "_" + _digest(Path(function.__code__.co_filename).parent)
    return cast(F, njit(cache=True, **_OPTIONS)(function))


def was_compiled(function: Any) -> bool:
    """Return whether this process had to compile an entry that it has called, because the cache lacked it."""
    return bool(function.stats.cache_misses)


def inner(function: F) -> F:
    """Let compiled code call a function."""
    return cast(F, register_jitable(**_OPTIONS)(function))


def inline(function: F) -> F:
    """Like `inner`, for a short function in a hot loop."""
    return cast(F, register_jitable(forceinline=True, **_OPTIONS)(function))


class _Announcer(event.Listener):  # type: ignore[misc]
    """Explains the pause of the first run after installing."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("fedtempo."):
            self.said = True
            logging.getLogger("fedtempo").info("Compiling for this machine. Only the first run waits for this.")

    def on_end(self, ended: Any) -> None:
        """The interface requires this; the end needs no announcement."""


event.register("numba:compile", _Announcer())
