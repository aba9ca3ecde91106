"""Native kernels for large eager work: an op, a rule, an optimizer's update or a whole layer.

Such work is a *formula*, a function of tensors and options. Its *signature* is its options and the
layouts of its arrays. The first call with a signature traces the formula, and chooses for good
between a kernel and NumPy. So equal calls round alike all through a run.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wengert._core.engine_ops import engine_ops
from wengert._core.state import thread

# Operands with no more elements than this together are not even looked up.
LARGE = 1 << 14
# A build takes as long as NumPy does for a thousand large ops, so ever new shapes must not each get
# one. A formula has this many signatures, and one more whenever its kernels have done so much work.
FREE_SIGNATURES = 32
NANOSECONDS_PER_SIGNATURE = 20_000_000

Formula = Callable[..., Any]


class Computed(NamedTuple):
    """In place of a kernel: what LAPACK or BLAS has computed for a trace, and need not again."""

    results: list[Any]

    def __call__(self, arrays: list[Any]) -> list[Any]:
        return self.results


class _Kernels(dict[Hashable, Any]):
    """Those of one formula, by signature."""

    nanoseconds = 0.0
    is_closed = False


_by_formula: dict[Formula, _Kernels] = {}
_UNSEEN: Any = object()


def _are_wanted() -> bool:
    given = os.environ.get("WENGERT_EAGER_KERNELS", "")
    if (setting := given.strip().lower() or "on") not in ("on", "off"):
        raise ValueError(f"WENGERT_EAGER_KERNELS must be on or off, not {given!r}")
    return setting == "on"


def natively(
    formula: Formula, values: Sequence[Any], options: tuple[Any, ...], written: int = 0
) -> Any:
    """The arrays of `formula(tensors, *options)`, or None if it is left to the caller.

    The values are arrays, NumPy's scalars or constants. The formula may change the first `written`.
    A kernel that fails, as on an index out of range, has changed nothing and gives None too.
    """
    values = [np.asarray(x) if isinstance(x, np.generic) else x for x in values]
    kernel = kernel_for(formula, values, (written, *options), engine_ops.build_kernel)
    return kernel and kernel([x for x in values if type(x) is np.ndarray])


def kernel_for(
    formula: Formula, values: list[Any], options: tuple[Any, ...], build: Callable[..., Any]
) -> Any:
    """The kernel for a call that is about to be made, or None."""
    if thread.recorder is not None or thread.keeps_to_numpy:
        return None
    layouts = [(x.shape, x.strides, x.dtype) if type(x) is np.ndarray else x for x in values]
    signature = (options, *layouts)
    kernels = _by_formula.get(formula)
    if kernels is None:
        kernels = _by_formula[formula] = _Kernels()
    try:
        kernel = kernels.get(signature, _UNSEEN)
    except TypeError:  # an option has no hash
        return None
    if kernel is _UNSEEN:
        earned = kernels.nanoseconds / NANOSECONDS_PER_SIGNATURE
        kernels.is_closed |= len(kernels) >= FREE_SIGNATURES + earned
        if kernels.is_closed:
            return None
        kernel = kernels[signature] = build(formula, values, options) if _are_wanted() else None
        if type(kernel) is Computed:
            kernels[signature] = None
            return kernel
    if kernel is not None:
        kernels.nanoseconds += kernel.nanoseconds
    return kernel


def with_numbers_as_arrays(operands: Sequence[Any]) -> Sequence[Any]:
    """So that one kernel serves every value of a Python number, which takes the floats' dtype."""
    for x in operands:
        if type(x) is float or type(x) is int:
            break
    else:
        return operands
    for x in operands:
        if isinstance(x, (np.ndarray, np.generic)) and x.dtype.kind == "f":
            number = x.dtype.type
            return [number(y) if type(y) is float or type(y) is int else y for y in operands]
    return operands
