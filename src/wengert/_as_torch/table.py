"""The names that exist only once wengert stands in for PyTorch.

Each does its job, or has no job on a CPU without TorchScript, or raises when it is used.
"""

from __future__ import annotations

import contextlib
import enum
import functools
import importlib.util
import re
import typing
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any, NoReturn

import wengert
from wengert import compiler, func, nn, overrides
from wengert._as_torch import foreach, functorch, helpers
from wengert._as_torch.version import VERSION, TorchVersion
from wengert._core.torch_function import disabled_torch_function
from wengert.nn.modules import batchnorm
from wengert.utils import data
from wengert.utils.data import _collating

# A key is a module, and its value lists names in it.

_DO_NOTHING = {
    "torch": "set_num_interop_threads set_warn_always clear_autocast_cache",
    "torch._C": "_log_api_usage_once _get_tracing_state",
    "torch._dynamo": "reset mark_dynamic maybe_mark_dynamic mark_static graph_break",
    "torch.cuda.nvtx": "range_push range_pop mark",
    "torch.library": "register_autograd",
    "torch.onnx": "register_custom_op_symbolic",
}

_ARE_FALSE = {
    "torch": "is_autocast_cpu_enabled is_autocast_cache_enabled",
    "torch._C._functorch": "is_legacy_batchedtensor",
    "torch._dynamo": "is_compiling",
    "torch._dynamo.utils": "is_compile_supported",
    "torch._utils": "is_compiling",
    "torch.backends.cuda": "flash_sdp_enabled mem_efficient_sdp_enabled",
    "torch.backends.mkl": "is_available",
    "torch.backends.mkldnn": "is_available",
    "torch.backends.openmp": "is_available",
    "torch.backends.opt_einsum": "is_available",
    "torch.cuda": "is_current_stream_capturing",
    "torch.distributed": "is_gloo_available is_nccl_available is_torchelastic_launched",
    "torch.distributed.rpc": "is_available",
    "torch.jit": "is_scripting is_tracing",
    "torch.onnx": "is_in_onnx_export",
    "torch.utils._python_dispatch": "is_traceable_wrapper_subclass",
}

# Decorators that only mark a function for a compiler or an exporter.
_RETURN_THE_FUNCTION = {
    "torch._dynamo": "allow_in_graph",
    "torch.fx": "wrap",
    "torch.jit": """
        unused ignore export interface script_method script_if_tracing _script_if_tracing
        _overload _overload_method
    """,
    "torch.library": "register_fake impl_abstract",
    "torch.onnx.symbolic_helper": "parse_args",
}

_EMPTY_BLOCKS = {
    "torch.backends": "__allow_nonbracketed_mutation",
    "torch.backends.cuda": "sdp_kernel",
    "torch.backends.mkldnn": "flags",
    "torch.cuda.nvtx": "range",
    "torch.jit": "optimized_execution",
}

# Libraries import these, name them in annotations, or derive classes from them.
_RAISE = {
    "torch": "SymInt SymFloat SymBool",
    "torch._C": "Value",
    "torch._custom_ops": "get_ctx",
    "torch._inductor": "list_mode_options list_options",
    "torch._tensor_str": "PRINT_OPTS _tensor_str",
    "torch.ao.quantization": "QuantStub DeQuantStub quantize_dynamic",
    "torch.distributed": "ProcessGroup",
    "torch.distributed.algorithms.join": "Join",
    "torch.distributed.nn": "all_reduce",
    "torch.distributed.optim": "ZeroRedundancyOptimizer",
    "torch.distributed.rpc": "RRef init_rpc rpc_async rpc_sync shutdown",
    "torch.distributed.tensor": "DTensor",
    "torch.export": "export ExportedProgram",
    "torch.fx": "Graph GraphModule Interpreter Node Proxy Tracer symbolic_trace",
    "torch.fx.graph_module": "GraphModule _CodeOnlyModule _copy_attr",
    "torch.fx.node": "Node Target",
    "torch.fx.passes.shape_prop": "ShapeProp",
    "torch.fx.proxy": "Proxy",
    "torch.jit": "ScriptModule ScriptFunction RecursiveScriptModule save load freeze",
    "torch.library": "Library custom_op",
    "torch.nn.attention.flex_attention": "BlockMask create_block_mask flex_attention",
    "torch.onnx": "export",
    "torch.onnx.symbolic_opset11": "",
    "torch.ops.image": """
        read_file write_file decode_image decode_png decode_jpeg decode_gif decode_webp
        encode_png encode_jpeg
    """,
    "torch.quantization": "QuantStub DeQuantStub quantize_dynamic",
    "torch.utils._python_dispatch": "TorchDispatchMode",
    "torch.utils.cpp_extension": "load load_inline",
    **dict.fromkeys(
        ["torch.cuda", "torch.cuda.sparse"],
        "BoolTensor ByteTensor IntTensor LongTensor HalfTensor FloatTensor DoubleTensor",
    ),
}
# Libraries make tables of these for `__torch_dispatch__`.
_ATEN_OVERLOADS = """
    _pin_memory.default _sparse_addmm.default _sparse_mm_reduce_impl.default _to_copy.default
    add.Tensor add_.Tensor alias.default cat.default clone.default detach.default flip.default
    index.Tensor index_select.default mm.default select.int slice.Tensor sort.default sort.stable
    squeeze.default squeeze.dim squeeze.dims sub.Tensor sub_.Tensor unbind.int unsqueeze.default
    addmm.default bmm.default convolution.default _convolution.default matmul.default
"""
_ADVICE = {"torch.ops.image": ", which is torchvision's native code. Use Pillow for image files"}


def _working() -> dict[str, dict[str, Any]]:
    transforms = "grad grad_and_value hessian jacfwd jacrev jvp vjp vmap"
    collating = "collate default_collate default_collate_fn_map default_convert"
    reductions = {
        "get_enum": helpers.reduction_number,
        "legacy_get_enum": helpers.legacy_reduction_number,
        "legacy_get_string": helpers.legacy_reduction_name,
    }
    return {
        "torch": {
            "torch": wengert,
            "OutOfMemoryError": wengert.cuda.OutOfMemoryError,
            "get_autocast_cpu_dtype": lambda: wengert.bfloat16,
            "get_autocast_dtype": helpers.autocast_dtype,
            "get_autocast_gpu_dtype": lambda: wengert.float16,
            "get_num_interop_threads": lambda: 1,
            "_assert": helpers.assert_,
            "_assert_async": helpers.check,
            "_check": helpers.check,
            "_shape_as_tensor": helpers.shape_as_tensor,
            **foreach.functions(),
        },
        "torch.__config__": {"show": lambda: f"wengert {VERSION}, on NumPy; USE_MKL=OFF"},
        "torch._C": {
            "DisableTorchFunction": overrides.DisableTorchFunction,
            "DisableTorchFunctionSubclass": overrides.DisableTorchFunctionSubclass,
            "DispatchKey": enum.Enum("DispatchKey", "AutocastCPU AutocastCUDA AutocastXPU"),
            "DispatchKeySet": lambda key: frozenset({key}),
            "Generator": wengert.Generator,
            "_are_functorch_transforms_active": functorch.is_in_transform,
            "_disabled_torch_function_impl": disabled_torch_function,
            "_len_torch_dispatch_stack": lambda: 0,  # a TorchDispatchMode cannot be made
        },
        "torch._C._functorch": {
            "TransformType": functorch.TransformType,
            "get_interpreter_stack": functorch.interpreter_stack,
            "get_unwrapped": functorch.unwrapped,
            "is_batchedtensor": functorch.is_batched,
            "is_functorch_wrapped_tensor": functorch.is_wrapped,
        },
        "torch._dynamo": {"disable": compiler.disable},
        "torch._dynamo.config": {},
        "torch._tensor": {"Tensor": wengert.Tensor},
        "torch.backends.cpu": {"get_cpu_capability": helpers.cpu_capability},
        "torch.backends.mkldnn": {"enabled": False},
        "torch.backends.opt_einsum": {"enabled": False, "strategy": None},
        "torch.cpu.amp": {"autocast": functools.partial(wengert.autocast, "cpu")},
        "torch.distributed": {
            "Backend": SimpleNamespace(GLOO="gloo", MPI="mpi", NCCL="nccl"),
            "is_mpi_available": lambda: importlib.util.find_spec("mpi4py") is not None,
        },
        "torch.functional": {"F": nn.functional, "Tensor": wengert.Tensor},
        "torch.fx.graph_module": {"_USER_PRESERVED_ATTRIBUTES_KEY": "_user_preserved_attributes"},
        "torch.jit": {
            "Final": typing.Final,
            "annotate": helpers.annotate,
            "isinstance": helpers.is_instance,
            "script": helpers.script,
            "trace": helpers.script,
        },
        "torch.jit.annotations": {
            **{name: getattr(typing, name) for name in ("Dict", "List", "Optional", "Tuple")},
            **{f"BroadcastingList{n}": helpers.Subscriptable for n in (1, 2, 3)},
        },
        "torch.nn._reduction": reductions,
        "torch.nn.functional": {"_Reduction": SimpleNamespace(**reductions)},
        "torch.nn.modules.instancenorm": {"_InstanceNorm": batchnorm._InstanceNorm},
        "torch.nn.utils.stateless": {"_reparametrize_module": helpers.reparametrize_module},
        "torch.ops": {"load_library": helpers.load_library},
        "torch.torch_version": {"TorchVersion": TorchVersion, "__version__": VERSION},
        "torch.types": {
            **{f"_{kind.__name__}": kind for kind in (bool, int, float)},
            "_device": wengert.device,
            "_dtype": wengert.dtype,
            "_size": wengert.Size | list[int] | tuple[int, ...],
        },
        "torch.utils._foreach_utils": {
            "_group_tensors_by_device_and_dtype": foreach.group_by_device_and_dtype
        },
        "torch.utils.data._utils.collate": {
            **{name: getattr(_collating, name) for name in collating.split()},
            "collate_tensor_fn": _collating._collate_tensors,
            "np_str_obj_array_pattern": re.compile("[SaUO]"),  # the dtypes that are no numbers
        },
        "torch.utils.data._utils.worker": {"get_worker_info": data.get_worker_info},
        "torch.version": {"__version__": VERSION},
        "functorch": {
            **{name: getattr(func, name) for name in transforms.split()},
            "combine_state_for_ensemble": functorch.combine_state_for_ensemble,
            "make_functional": functorch.make_functional,
            "make_functional_with_buffers": functorch.make_functional_with_buffers,
        },
    }


def _nothing(*args: Any, **kwargs: Any) -> None:
    pass


def _false(*args: Any, **kwargs: Any) -> bool:
    return False


def _same(function: Any = None, *args: Any, **kwargs: Any) -> Any:
    """It serves as `@mark` and as `@mark(options)`."""
    is_function = callable(function) or isinstance(function, (property, classmethod))
    return function if is_function else _same


def _empty_block(*args: Any, **kwargs: Any) -> contextlib.nullcontext[None]:
    return contextlib.nullcontext()


def _raising(module: str, name: str) -> type:
    def __new__(cls: type, *args: Any, **kwargs: Any) -> NoReturn:
        raise NotImplementedError(f"wengert has no {module}.{name}{_ADVICE.get(module, '')}")

    return type(name, (), {"__new__": __new__, "__module__": module})


def names() -> dict[str, dict[str, Any]]:
    """For each module, its names and their values."""
    kinds: list[tuple[dict[str, str], Callable[[str, str], Any]]] = [
        (_DO_NOTHING, lambda *_: _nothing),
        (_ARE_FALSE, lambda *_: _false),
        (_RETURN_THE_FUNCTION, lambda *_: _same),
        (_EMPTY_BLOCKS, lambda *_: _empty_block),
        (_RAISE, _raising),
    ]
    found = _working()
    for listed, value_for in kinds:
        for module, text in listed.items():
            found.setdefault(module, {}).update({x: value_for(module, x) for x in text.split()})
    for overload in _ATEN_OVERLOADS.split():
        module, _, name = f"torch.ops.aten.{overload}".rpartition(".")
        found.setdefault(module, {})[name] = _raising(module, name)
    return found
