"""Layers, losses and the `Module` class that models are built from."""

import typing as _typing

from wengert._support import submodules as _submodules
from wengert.nn import functional as functional, init as init, parallel as parallel, utils as utils
from wengert.nn.modules import *
from wengert.nn.parallel import DataParallel as DataParallel
from wengert.nn.parameter import (
    Buffer as Buffer,
    Parameter as Parameter,
    UninitializedBuffer as UninitializedBuffer,
    UninitializedParameter as UninitializedParameter,
)

if _typing.TYPE_CHECKING:
    from wengert.nn import attention as attention, common_types as common_types, grad as grad
else:
    __getattr__ = _submodules.loader(__name__, "attention common_types grad")
