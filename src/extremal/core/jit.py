"""The decorators that turn plain loops into machine code.

Numba's cache hashes only a function's own file. Keep kernels that call each other in one
file, and clear the cache after changing the options here.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit
from numba.core import event

F = TypeVar("F", bound=Callable[..., Any])

# These two flags vectorise sums; blanket fastmath would make isnan(nan) false.
_OPTIONS = {"nogil": True, "error_model": "numpy", "fastmath": {"reassoc", "contract"}}


def kernel(function: F) -> F:
    """Compile `function` on first use, and keep the result on disk where that is possible."""
    try:
        return cast(F, njit(cache=True, no_cfunc_wrapper=True, **_OPTIONS)(function))
    except RuntimeError:  # No folder is writable.
        return cast(F, njit(no_cfunc_wrapper=True, **_OPTIONS)(function))


def helper(function: F) -> F:
    """Compile a function that only kernels call, and that allocates nothing.

    It gets no Python entry point and counts no references, so it compiles sooner and is
    cheap to call once per row.
    """
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(F, njit(**options, **_OPTIONS)(function))


class _CompileNotice(event.Listener):
    """Explains the pause of a first run. Loading from the cache raises no event."""

    said = False

    def on_start(self, started: Any) -> None:
        ours = started.data["dispatcher"].py_func.__module__.startswith("extremal.")
        if ours and not self.said:
            self.said = True
            print("extremal: compiling for this machine, once. Please wait.", file=sys.stderr)

    def on_end(self, ended: Any) -> None:
        """Nothing more needs saying."""


event.register("numba:compile", _CompileNotice())
