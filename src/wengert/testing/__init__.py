"""Helpers for testing code that uses tensors."""

from wengert._support import exports as _exports
from wengert.testing._closeness import assert_close
from wengert.testing._samples import make_tensor

__all__ = ["assert_close", "make_tensor"]

_exports.publish(__name__)
