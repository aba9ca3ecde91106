"""Tools around training."""

import typing as _typing

from wengert._support import submodules as _submodules
from wengert.utils import checkpoint, data, dlpack

__all__ = ["checkpoint", "data", "dlpack"]

if not _typing.TYPE_CHECKING:  # or type checkers would accept any name
    __getattr__ = _submodules.loader(__name__, "_pytree benchmark hooks model_zoo tensorboard")
