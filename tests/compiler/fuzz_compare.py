"""Snapshots of what a fuzzed program leaves behind, and the differences between two of them.

In a snapshot, an array is compared up to rounding, and all else exactly.
"""

import collections
import functools
import itertools
import os
import traceback
import types
from pathlib import Path

import numpy as np

import wengert

PACKAGE = Path(wengert.__file__).parent
COMPILER = PACKAGE / "_compiler"
ATOMS = (type(None), bool, int, float, complex, str, range, slice, type, np.generic)
ITERATORS = (type(iter([])), type(iter(range(0))), type(reversed([])), enumerate, zip, map)


class Snapshot:
    """Objects are numbered as they are met, so a second name for one shows as its number."""

    def __init__(self, before=None):
        self.met, self.versions = {}, {}
        self.old_met, self.old_versions = (before.met, before.versions) if before else ({}, {})

    def of(self, x, is_rough=False):
        kind = type(x).__name__
        if isinstance(x, ATOMS):
            is_rounded = is_rough and isinstance(x, (float, complex))
            return [kind, np.array(x)] if is_rounded else f"{kind} {x!r}"
        if not isinstance(x, tuple):
            if id(x) in self.met:
                return f"object {self.met[id(x)][0]}"
            self.met[id(x)] = len(self.met), x
        if isinstance(x, wengert.Tensor):
            return self._tensor(x)
        if isinstance(x, np.ndarray):
            return [f"{x.dtype} array", x.copy() if is_rough else str(x.tolist())]
        return {kind: [self.of(part, is_rough) for part in parts_of(x)]}

    def _tensor(self, x):
        strides = [step for step, size in zip(x.stride(), x.shape, strict=True) if size > 1]
        layout = x.dtype, tuple(x.shape), strides if x.numel() else None
        self.versions[id(x)] = x._version
        return {
            "values": np.array(x.detach().resolve_conj().numpy()),
            "layout": str((*layout, x.requires_grad, x.is_leaf)),
            # Autograd asks only whether a version has changed. None is for a new tensor.
            "written": self.old_versions[id(x)] != x._version if id(x) in self.old_met else None,
            # Only a base that has been met can be told from a copy.
            "base": self.met.get(id(x._base), [None])[0],
            "grad": self.of(x.grad) if x.is_leaf or x.retains_grad else None,
        }


def parts_of(x):
    if isinstance(x, dict):
        return itertools.chain(*x.items())
    if isinstance(x, (list, tuple, set, collections.deque)):
        return x
    if isinstance(x, types.FunctionType):
        return x.__qualname__, x.__defaults__, [cell.cell_contents for cell in x.__closure__ or ()]
    if isinstance(x, (types.MethodType, types.MethodWrapperType, types.BuiltinFunctionType)):
        return x.__name__, None if isinstance(x.__self__, types.ModuleType) else x.__self__
    if isinstance(x, functools.partial):
        return x.func, x.args, x.keywords
    if isinstance(x, types.GeneratorType):
        return x.__qualname__, x.gi_frame and x.gi_frame.f_lineno
    if isinstance(x, ITERATORS):
        return x.__reduce__()[1:]
    if isinstance(x, BaseException):
        return x.args
    if hasattr(x, "__slots__"):
        return [(name, getattr(x, name)) for name in x.__slots__ if hasattr(x, name)]
    return parts_of(vars(x))


def describe_error(error, hides_compiler):
    """With the lines of the user's code. A compiled loop may not add the compiler's to them."""
    if error is None:
        return None
    lines = []
    for frame, line in traceback.walk_tb(error.__traceback__):
        file = frame.f_code.co_filename
        is_ours, is_compilers = file.startswith(str(PACKAGE)), file.startswith(str(COMPILER))
        if not is_ours or (is_compilers and not hides_compiler):
            lines.append(f"{os.path.basename(file)}:{line} {frame.f_code.co_name}")
    return {
        "message": f"{type(error).__name__}: {str(error)[:60]}",
        "traceback": ", ".join(lines),
        "cause": describe_error(error.__cause__, hides_compiler),
        "context": describe_error(error.__context__, hides_compiler),
    }


def largest_in(tree):
    if isinstance(tree, (dict, list)):
        return max(map(largest_in, tree.values() if isinstance(tree, dict) else tree), default=0)
    if isinstance(tree, np.ndarray) and tree.dtype.kind in "fc":
        return float(abs(tree[np.isfinite(tree)]).max(initial=0))
    return 0


def differences(got, wanted, tolerance, place):
    if type(got) is type(wanted) is str and got == wanted:
        return
    if type(got) is type(wanted) is dict and got.keys() == wanted.keys():
        for key in wanted:
            yield from differences(got[key], wanted[key], tolerance, f"{place}, {key}")
    elif type(got) is type(wanted) is list and len(got) == len(wanted):
        for number, pair in enumerate(zip(got, wanted, strict=True)):
            yield from differences(*pair, tolerance, f"{place}[{number}]")
    elif type(got) is type(wanted) is np.ndarray and got.shape == wanted.shape:
        if got.tobytes() == wanted.tobytes():
            return
        slack = tolerance if wanted.dtype.kind in "fc" else 0
        with np.errstate(all="ignore"):
            wrong = ~np.isclose(got, wanted, 0, slack, equal_nan=True)
        if wrong.any():
            yield f"{place}: {got[wrong][:6]} instead of {wanted[wrong][:6]}"
    elif type(got) is not type(wanted) or str(got) != str(wanted):
        yield f"{place}: {got!r:.400} instead of {wanted!r:.400}"
