"""Transforms of functions. They nest in any order, over tensors in tuples, lists and dicts."""

from wengert.func._batching import vmap
from wengert.func._forward import jvp, linearize
from wengert.func._jacobians import hessian, jacfwd, jacrev
from wengert.func._modules import (
    functional_call,
    replace_all_batch_norm_modules_,
    stack_module_state,
)
from wengert.func._reverse import grad, grad_and_value, vjp

__all__ = [
    "functional_call",
    "grad",
    "grad_and_value",
    "hessian",
    "jacfwd",
    "jacrev",
    "jvp",
    "linearize",
    "replace_all_batch_norm_modules_",
    "stack_module_state",
    "vjp",
    "vmap",
]
