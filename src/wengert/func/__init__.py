"""Transforms of functions. They nest in any order, over tensors in tuples, lists and dicts."""

from wengert._support import exports as _exports
from wengert.func._batching import vmap as vmap
from wengert.func._forward import jvp as jvp, linearize as linearize
from wengert.func._jacobians import hessian as hessian, jacfwd as jacfwd, jacrev as jacrev
from wengert.func._modules import (
    functional_call as functional_call,
    replace_all_batch_norm_modules_ as replace_all_batch_norm_modules_,
    stack_module_state as stack_module_state,
)
from wengert.func._reverse import grad as grad, grad_and_value as grad_and_value, vjp as vjp

_exports.define_all(__name__)
_exports.publish(__name__)
