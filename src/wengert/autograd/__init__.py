"""Differentiation of computations that have run, and ways to extend, observe and check it."""

import typing as _typing

from wengert._core.grad_mode import enable_grad, inference_mode, no_grad, set_grad_enabled
from wengert._core.node import AccumulateGrad as _AccumulateGrad
from wengert._support import exports as _exports, submodules as _submodules
from wengert.autograd import _engine, _methods, forward_ad, function, functional, grad_mode, graph  # noqa: F401
from wengert.autograd._diagnostics.anomaly import detect_anomaly, set_detect_anomaly
from wengert.autograd._engine import backward, grad
from wengert.autograd._variable import Variable
from wengert.autograd.function import Function
from wengert.autograd.grad_mode import is_multithreading_enabled, set_multithreading_enabled
from wengert.autograd.gradcheck import gradcheck, gradgradcheck

__all__ = [
    "Function",
    "Variable",
    "backward",
    "detect_anomaly",
    "enable_grad",
    "forward_ad",
    "function",
    "functional",
    "grad",
    "grad_mode",
    "gradcheck",
    "gradgradcheck",
    "graph",
    "inference_mode",
    "is_multithreading_enabled",
    "no_grad",
    "set_detect_anomaly",
    "set_grad_enabled",
    "set_multithreading_enabled",
]

_exports.publish(__name__, _engine.AfterAccumulation, _engine.AfterBackward)
_exports.publish(function.__name__)
_exports.publish(graph.__name__, _AccumulateGrad)

if not _typing.TYPE_CHECKING:  # or type checkers would accept any name
    __getattr__ = _submodules.loader(__name__, "profiler profiler_util")
