"""Reaching the BLAS and LAPACK routines that NumPy does not offer, and reporting failures."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from wengert._core.shapes import Array

# In elements. Below this range OpenBLAS mostly uses one thread; above it, threads repay their cost.
SERIAL_SIZES = range(2**10, 2**20)


class LinAlgError(RuntimeError):
    """A matrix's values do not allow the operation: it is singular, indefinite or not finite."""


LinAlgError.__module__ = "wengert.linalg"


def failure(caller: str, failed: Array, message: str) -> LinAlgError:
    """The error for the first matrix that `failed` marks. Its last dim runs along a diagonal.

    The position there, counted from 1, fills the message's braces.
    """
    element, position = divmod(int(failed.argmax()), failed.shape[-1])
    place = f"(Batch element {element}): " if failed.ndim > 1 else ""
    return LinAlgError(f"{caller}: {place}{message.format(position + 1)}")


@functools.cache
def routine(name: str, dtype: np.dtype[Any]) -> Callable[..., Any]:
    """SciPy's wrapper of a routine, named without its type's letter."""
    from scipy.linalg import blas, lapack

    typed = {"f": "s", "d": "d", "F": "c", "D": "z"}[dtype.char] + name
    return getattr(lapack, typed, None) or getattr(blas, typed)  # type: ignore[no-any-return]


@functools.cache
def _scipys_own_blas() -> Any:
    """The controller of the BLAS in SciPy's wheel, or None if SciPy shares NumPy's."""
    import scipy.linalg  # noqa: F401  (only loaded libraries are found)
    from threadpoolctl import ThreadpoolController

    for library in ThreadpoolController().select(user_api="blas").lib_controllers:
        folder = os.path.dirname(library.filepath)
        if folder.endswith(("scipy.libs", os.path.join("scipy", ".dylibs"))):
            return library
    return None


def serially(size: int, function: Callable[..., Any], *args: Any) -> Any:
    """Call `function`, which works on matrices of `size` elements, without waking SciPy's threads.

    Idle BLAS threads spin for a while, so NumPy's and SciPy's would fight over the cores in a step
    that alternates products with solves.
    """
    library = _scipys_own_blas() if size in SERIAL_SIZES else None
    threads = 1 if library is None else library.get_num_threads()
    if library is None or threads == 1:
        return function(*args)
    library.set_num_threads(1)
    try:
        return function(*args)
    finally:
        library.set_num_threads(threads)
