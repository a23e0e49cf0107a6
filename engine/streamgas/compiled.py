"""How the engine's kernels are compiled and cached."""

from collections.abc import Callable
from typing import Any

from numba import njit

# NaN and infinity keep their meaning: free slots sit at infinity.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
}


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile a function that Python calls, and cache it on disk."""
    try:
        return njit(cache=True, **_OPTIONS, **options)(function)
    except RuntimeError:  # no writable folder for the cache, as on a read-only root
        return njit(**_OPTIONS, **options)(function)


def hot_kernel(function: Callable[..., Any]) -> Any:
    """A kernel that allocates nothing, and so spends no time counting references."""
    return kernel(function, _nrt=False)


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call. It allocates nothing."""
    return njit(_nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)(function)


def inlined(function: Callable[..., Any]) -> Any:
    """A helper that runs for every point, and so is copied into its caller."""
    return njit(
        _nrt=False, forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS
    )(function)
