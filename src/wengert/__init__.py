"""Automatic differentiation with PyTorch's API, on NumPy, with a compiler for training steps."""

import functools as _functools
import importlib as _importlib
import sys as _sys
import typing as _typing
from math import e as e, inf as inf, nan as nan, pi as pi

from wengert import autograd as autograd
from wengert._compiler import report as _report
from wengert._compiler.api import CompiledFunction as _CompiledFunction, compile as compile
from wengert._compiler.errors import CompileWarning as CompileWarning
from wengert._compiler.flush_denormal import set_flush_denormal as set_flush_denormal
from wengert._core.devices import (
    device as device,
    get_default_device as get_default_device,
    set_default_device as set_default_device,
)
from wengert._core.dtypes import (
    bfloat16 as bfloat16,
    bool as bool,
    can_cast as can_cast,
    complex32 as complex32,
    complex64 as complex64,
    complex128 as complex128,
    dtype as dtype,
    finfo as finfo,
    float16 as float16,
    float32 as float32,
    float64 as float64,
    get_default_dtype as get_default_dtype,
    iinfo as iinfo,
    int8 as int8,
    int16 as int16,
    int32 as int32,
    int64 as int64,
    promote_types as promote_types,
    set_default_dtype as set_default_dtype,
    uint8 as uint8,
    uint16 as uint16,
    uint32 as uint32,
    uint64 as uint64,
)
from wengert._core.grad_mode import (
    enable_grad as enable_grad,
    inference_mode as inference_mode,
    is_grad_enabled as is_grad_enabled,
    is_inference_mode_enabled as is_inference_mode_enabled,
    no_grad as no_grad,
    set_grad_enabled as set_grad_enabled,
)
from wengert._core.hooks import RemovableHandle as _RemovableHandle
from wengert._core.memory_formats import (
    channels_last as channels_last,
    channels_last_3d as channels_last_3d,
    contiguous_format as contiguous_format,
    layout as layout,
    memory_format as memory_format,
    preserve_format as preserve_format,
    sparse_bsc as sparse_bsc,
    sparse_bsr as sparse_bsr,
    sparse_coo as sparse_coo,
    sparse_csc as sparse_csc,
    sparse_csr as sparse_csr,
    strided as strided,
)
from wengert._core.rng import Generator as Generator, default_generator as default_generator
from wengert._core.shapes import Size as Size
from wengert._core.source_location import SourceLine as _SourceLine
from wengert._core.tensor import Tensor as Tensor
from wengert._core.tensor_repr import set_printoptions as set_printoptions
from wengert._core.torch_function import disabled_torch_function as _disabled_torch_function
from wengert._numpy import methods as _methods, protocols as _protocols  # noqa: F401
from wengert._ops.public import *
from wengert._ops.random.parametric import (
    _sample_dirichlet as _sample_dirichlet,
    _standard_gamma as _standard_gamma,
)
from wengert._ops.support import return_types as _return_types
from wengert._ops.tensors.pickling import _unpickle_tensor as _unpickle_tensor
from wengert._support import exports as _exports
from wengert.autograd._diagnostics.anomaly import (
    is_anomaly_check_nan_enabled as is_anomaly_check_nan_enabled,
    is_anomaly_enabled as is_anomaly_enabled,
    set_anomaly_enabled as set_anomaly_enabled,
)
from wengert.autograd._diagnostics.why_no_grad import (
    Diagnosis as _Diagnosis,
    why_no_grad as why_no_grad,
)

if _typing.TYPE_CHECKING:
    from wengert import (
        accelerator as accelerator,
        amp as amp,
        backends as backends,
        compiler as compiler,
        cpu as cpu,
        cuda as cuda,
        distributed as distributed,
        distributions as distributions,
        fft as fft,
        fit as fit,
        func as func,
        futures as futures,
        hub as hub,
        integrate as integrate,
        linalg as linalg,
        mps as mps,
        multiprocessing as multiprocessing,
        nn as nn,
        optim as optim,
        overrides as overrides,
        profiler as profiler,
        random as random,
        return_types as return_types,
        safetensors as safetensors,
        serialization as serialization,
        signal as signal,
        sparse as sparse,
        special as special,
        testing as testing,
        types as types,
        utils as utils,
        version as version,
        xpu as xpu,
    )
    from wengert._as_torch import install_as_torch as install_as_torch
    from wengert._control_flow import cond as cond, scan as scan, while_loop as while_loop
    from wengert._explain import explain as explain, record as record
    from wengert._ops.tensors.old_spellings import range as range
    from wengert.amp import GradScaler as GradScaler, autocast as autocast
    from wengert.func import vmap as vmap
    from wengert.futures import Future as Future
    from wengert.nn.functional import (
        adaptive_avg_pool1d as adaptive_avg_pool1d,
        avg_pool1d as avg_pool1d,
        bilinear as bilinear,
        celu as celu,
        celu_ as celu_,
        channel_shuffle as channel_shuffle,
        conv1d as conv1d,
        conv2d as conv2d,
        conv3d as conv3d,
        conv_transpose1d as conv_transpose1d,
        conv_transpose2d as conv_transpose2d,
        conv_transpose3d as conv_transpose3d,
        cosine_similarity as cosine_similarity,
        group_norm as group_norm,
        hardshrink as hardshrink,
        layer_norm as layer_norm,
        max_pool1d as max_pool1d,
        max_pool2d as max_pool2d,
        max_pool3d as max_pool3d,
        pairwise_distance as pairwise_distance,
        pixel_shuffle as pixel_shuffle,
        pixel_unshuffle as pixel_unshuffle,
        prelu as prelu,
        relu_ as relu_,
        rms_norm as rms_norm,
        rrelu as rrelu,
        rrelu_ as rrelu_,
        selu as selu,
        selu_ as selu_,
        threshold as threshold,
        threshold_ as threshold_,
    )
    from wengert.serialization import load as load, save as save
    from wengert.sparse import (
        dsmm as dsmm,
        sparse_coo_tensor as sparse_coo_tensor,
        sparse_csc_tensor as sparse_csc_tensor,
        sparse_csr_tensor as sparse_csr_tensor,
        spmm as spmm,
    )

__version__ = "0.1.0"

half, float, double = float16, float32, float64
newaxis = None
chalf, cfloat, cdouble = complex32, complex64, complex128
short, int, long = int16, int32, int64

# These are Tensor's own methods, as `sin_(x)` is `x.sin_()`.
_IN_PLACE_FUNCTIONS = """
    abs acos acosh addmv arccos arccosh arcsin arcsinh arctan arctanh as_strided asin asinh atan
    atanh ceil clamp clamp_max clamp_min clip conj_physical cos cosh deg2rad detach erf erfc exp
    exp2 expm1 fill fix floor frac gcd i0 lcm ldexp log log10 log1p log2 logit nan_to_num neg
    negative rad2deg reciprocal resize_as round rsqrt sigmoid sin sinc sinh sqrt square tan tanh
    trunc xlogy zero
"""
globals().update({f"{name}_": getattr(Tensor, f"{name}_") for name in _IN_PLACE_FUNCTIONS.split()})

_exports.publish(
    __name__,
    _CompiledFunction,
    _Diagnosis,
    _RemovableHandle,
    _SourceLine,
    _disabled_torch_function,
    _report.KernelTime,
    _report.Report,
    _return_types.ValuesAndIndices,
    _return_types._describe,
)
_sys.meta_path.append(_exports.OldModuleFinder)

# These and the public submodules are loaded on first use, to keep `import wengert` quick.
_LAZY_NAMES = {
    "Future": "futures",
    "GradScaler": "amp",
    "autocast": "amp",
    "install_as_torch": "_as_torch",
    "cond": "_control_flow",
    "explain": "_explain",
    "load": "serialization",
    "range": "_ops.tensors.old_spellings",
    "record": "_explain",
    "save": "serialization",
    "scan": "_control_flow",
    "vmap": "func",
    "while_loop": "_control_flow",
}
_LAYER_FUNCTIONS = """
    adaptive_avg_pool1d avg_pool1d bilinear celu celu_ channel_shuffle conv1d conv2d conv3d
    conv_transpose1d conv_transpose2d conv_transpose3d cosine_similarity group_norm hardshrink
    layer_norm max_pool1d max_pool2d max_pool3d pairwise_distance pixel_shuffle pixel_unshuffle
    prelu relu_ rms_norm rrelu rrelu_ selu selu_ threshold threshold_
"""
_SPARSE_FUNCTIONS = """
    dsmm sparse_coo_tensor sparse_csc_tensor sparse_csr_tensor spmm _segment_reduce
    _convert_indices_from_coo_to_csr
"""
_LAZY_NAMES |= dict.fromkeys(_SPARSE_FUNCTIONS.split(), "sparse")
_LAZY_NAMES |= dict.fromkeys(_LAYER_FUNCTIONS.split(), "nn.functional")


def load_ipython_extension(shell: object) -> None:
    """What `%load_ext wengert` calls. It makes `torch` mean wengert, and adds `%%compile`."""
    from wengert._as_torch import install_as_torch
    from wengert._compiler.loops import notebook

    notebook.register(shell)
    try:
        install_as_torch()
    except RuntimeError as refusal:  # the magic still serves cells that import wengert
        print(f"wengert: {refusal}", file=_sys.stderr)


@_functools.cache
def _submodules() -> list[str]:
    import pkgutil

    found = pkgutil.iter_modules(_sys.modules[__name__].__path__)
    return [each.name for each in found if not each.name.startswith("_")]


if not _typing.TYPE_CHECKING:  # or type checkers would accept any name

    def __getattr__(name: str) -> object:
        if name in _submodules():
            return _importlib.import_module(f"wengert.{name}")
        if name not in _LAZY_NAMES:
            raise AttributeError(f"module 'wengert' has no attribute {name!r}")
        module = _importlib.import_module(f"wengert.{_LAZY_NAMES[name]}")
        found = getattr(module, name)
        return found if name == "range" else globals().setdefault(name, found)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_submodules(), *_LAZY_NAMES})
