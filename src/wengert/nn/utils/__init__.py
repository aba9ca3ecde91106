"""Gradient clipping, parametrizations, pruning, parameter vectors and packed sequences."""

from typing import TYPE_CHECKING

from wengert._support import submodules as _submodules
from wengert.nn.utils import rnn
from wengert.nn.utils.clip_grad import (
    clip_grad_norm,
    clip_grad_norm_,
    clip_grad_value_,
    clip_grads_with_norm_,
    get_total_norm,
)
from wengert.nn.utils.convert_parameters import parameters_to_vector, vector_to_parameters

# These two cannot wait: importing the submodule later would hide the function of its name.
from wengert.nn.utils.spectral_norm import remove_spectral_norm, spectral_norm
from wengert.nn.utils.weight_norm import remove_weight_norm, weight_norm

__all__ = [
    "clip_grad_norm",
    "clip_grad_norm_",
    "clip_grad_value_",
    "clip_grads_with_norm_",
    "fuse_conv_bn_eval",
    "fuse_conv_bn_weights",
    "fuse_linear_bn_eval",
    "fuse_linear_bn_weights",
    "get_total_norm",
    "parameters_to_vector",
    "parametrizations",
    "parametrize",
    "prune",
    "remove_spectral_norm",
    "remove_weight_norm",
    "rnn",
    "skip_init",
    "spectral_norm",
    "stateless",
    "vector_to_parameters",
    "weight_norm",
]

if TYPE_CHECKING:
    from wengert.nn.utils import parametrizations, parametrize, prune, stateless
    from wengert.nn.utils.fusion import (
        fuse_conv_bn_eval,
        fuse_conv_bn_weights,
        fuse_linear_bn_eval,
        fuse_linear_bn_weights,
    )
    from wengert.nn.utils.init import skip_init
else:
    __getattr__ = _submodules.loader(
        __name__,
        "fusion init parametrizations parametrize prune stateless",
        skip_init="init",
        **{name: "fusion" for name in __all__ if name.startswith("fuse_")},
    )
