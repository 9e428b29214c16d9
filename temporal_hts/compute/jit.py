"""The compiler options of every kernel, and the name under which it is cached."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fastmath would make isnan false, and NaN is how a missing value is written.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "no_cfunc_wrapper": True}
_helpers: set[int] = set()


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It runs without the GIL, and is cached on disk.

    numba's cache notices changes only in the file that defines a kernel. It files the code under
    the function's name, so that name gets a digest of whatever else may be compiled into it.
    """
    function.__qualname__ += f"_{_digest(function.__module__)}"
    compiled = numba.njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable cache folder: compile in each process instead
        compiled.enable_caching()
    compiled.__qualname__ = function.__name__  # by which it pickles
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function into the kernels that call it.

    Unlike `njit`, this does not compile it again for each constant that it is called with.
    """
    _helpers.add(id(function))
    register_jitable(forceinline=True, **_OPTIONS)(function)
    return function


@cache
def _digest(name: str) -> str:
    """Of a module's source, its constants, and the modules that it takes compiled code from."""
    module = sys.modules[name]
    digest = hashlib.sha256(Path(str(module.__file__)).read_bytes())
    for key, value in sorted(vars(module).items()):
        source = str(getattr(value, "__module__", ""))
        if isinstance(value, int | float | np.ndarray):
            digest.update(f"{key}={value!r}".encode())
        elif source != name and (
            source.startswith(__package__) or id(value) in _helpers or hasattr(value, "py_func")
        ):
            digest.update(_digest(source).encode())
    return digest.hexdigest()[:12]
