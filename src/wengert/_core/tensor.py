"""The Tensor's state and properties. Its operations are attached by `wengert._ops`."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy import ndarray

from wengert._core import devices, dtypes
from wengert._core.methods import TensorMethods
from wengert._core.shapes import Array, Shape, Size, element_strides
from wengert._core.state import process, thread

if TYPE_CHECKING:
    from wengert._core.levels import Level
    from wengert._core.node import Node
    from wengert._core.source_location import Site
    from wengert._core.views import View


class Version:
    """The writes to one piece of memory, shared by the tensors that alias it."""

    # Most memory is never written to, and defaults in the class cost nothing to set up.
    count = written_at = 0
    inference = False
    is_tangent_buffer = False  # see `forward_mode`
    site: Site | None = None  # of the last write
    # The last few other lines that wrote, each with the last time that it did.
    earlier: tuple[tuple[int, Site], ...] = ()

    def first_writer_after(self, time: int) -> Site | None:
        return next((site for when, site in self.earlier if when > time), self.site)


_assign_class = vars(object)["__class__"].__set__


def _set_class(tensor: Tensor, cls: type) -> None:
    from wengert._core.override_wrappers import note_class

    note_class(cls)
    _assign_class(tensor, cls)


class Tensor(TensorMethods):
    """An array that can remember how it was computed, so that it can be differentiated.

    Make one with `wengert.tensor(data)` or a factory such as `wengert.zeros(2, 3)`.
    """

    __slots__ = (
        "__dict__",
        "__weakref__",
        "_data",
        "_grad",
        "_level",
        "_node",
        "_requires_grad",
        "_tangent",
        "_view",
        "_writes",
    )
    __array_priority__ = 1000  # `np.float64(2) * tensor` is for the tensor to answer
    __hash__ = object.__hash__
    if not TYPE_CHECKING:
        __class__ = property(type, _set_class)

    # A NumPy array; a NumPy scalar until something needs its memory; or, in a transform, the
    # Tensor of the level below.
    _data: Any
    _level: Level | None
    _node: Node | None
    _requires_grad: bool
    _grad: Tensor | None
    _tangent: Tensor | None
    _view: View | None
    _writes: Version | None
    _hooks: dict[int, Callable[[Tensor], Tensor | None]] | None = None

    @property
    def _shape(self) -> Shape:
        level = self._level
        if level is None:
            return self._data.shape  # type: ignore[no-any-return]
        return self._data._shape[level.batch_axes :]  # type: ignore[no-any-return]

    @property
    def _strides(self) -> Shape:
        level = self._level
        if level is None:
            return element_strides(self._data)
        return self._data._strides[level.batch_axes :]  # type: ignore[no-any-return]

    def _memory(self) -> Array:
        """The NumPy array underneath, with any batch axes in front."""
        data = self._data
        if self._level is not None:
            return data._memory()  # type: ignore[no-any-return]
        if type(data) is not ndarray:
            data = self._data = np.asarray(data)
        return data  # type: ignore[no-any-return]

    def _versioned(self) -> Version:
        writes = self._writes
        if writes is None:
            writes = self._writes = Version()
        return writes

    def _sync(self) -> None:
        if self._view is not None:
            self._view.sync(self, strict=False)

    @property
    def _version(self) -> int:
        return 0 if self._writes is None else self._writes.count

    @property
    def _base(self) -> Tensor | None:
        return None if self._view is None else self._view.root(self)

    @property
    def shape(self) -> Size:
        """The size of each dimension."""
        return Size(self._shape)

    @property
    def ndim(self) -> int:
        """The number of dimensions."""
        return self._data.ndim if self._level is None else len(self._shape)

    @property
    def _numel(self) -> int:
        return math.prod(self._shape)

    @property
    def dtype(self) -> dtypes.dtype:
        """The type of the elements."""
        found = self._data.dtype
        return dtypes.BY_NUMPY[found] if self._level is None else found

    @property
    def device(self) -> devices.device:
        """The CPU, unless the tensor was moved to "meta"."""
        return devices.CPU

    @property
    def is_cuda(self) -> bool:
        """Always False."""
        return False

    @property
    def grad_fn(self) -> Node | None:
        """The graph node that made this tensor, or None for a leaf."""
        self._sync()
        return None if self._node is None else self._node.shown()

    @property
    def is_leaf(self) -> bool:
        """Whether the tensor has no history. `backward` fills `.grad` of leaves only."""
        self._sync()
        return self._node is None

    @property
    def requires_grad(self) -> bool:
        """Whether operations on this tensor are recorded for `backward`."""
        self._sync()
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, wanted: bool) -> None:
        if not isinstance(wanted, bool):
            raise RuntimeError(f"requires_grad must be a bool, not {type(wanted).__name__}")
        if wanted == self.requires_grad:
            return
        if self._node is not None:
            raise RuntimeError(
                "you can only change requires_grad flags of leaf variables. "
                "Use tensor.detach() for the same values without their history."
            )
        if wanted and self.is_inference() and not thread.inferring:
            raise RuntimeError(
                "Setting requires_grad=True on inference tensor outside InferenceMode is not "
                "allowed. Use a clone() of it."
            )
        if wanted and not self.dtype._differentiable:
            raise RuntimeError(
                "Only Tensors of floating point and complex dtype can require gradients, and "
                f"this one is {self.dtype}. Write 2.0 for 2, or convert it with .float()."
            )
        if self._level is not None and not self._level.records_graph:
            raise RuntimeError(
                "requires_grad_() is not supported on a tensor inside vmap or jvp; "
                "use wengert.func.grad there."
            )
        self._requires_grad = wanted
        if wanted:
            self._view = None  # a leaf's history is its own

    def is_inference(self) -> bool:
        """Whether the tensor's memory was made under `inference_mode`."""
        return self._writes is not None and self._writes.inference

    @property
    def retains_grad(self) -> bool:
        """Whether `retain_grad()` was called on this non-leaf tensor."""
        node = self._node
        return node is not None and node.grad_hooks is not None and node.grad_hooks.retains(self)

    @property
    def grad(self) -> Tensor | None:
        """The gradient that `backward` calls have added up, or None before the first."""
        if process.modes:
            for observer in thread.observers:
                observer.will_read_grad(self)
        grad = self._grad
        if grad is None and self._node is not None and not self.retains_grad:
            warnings.warn(
                "The .grad attribute of a Tensor that is not a leaf Tensor is being accessed; "
                "backward() leaves it None. Call .retain_grad() on the tensor before backward().",
                stacklevel=2,
            )
        return grad

    @grad.setter
    def grad(self, grad: Tensor | None) -> None:
        if grad is not None:
            self._check_grad(grad)
        if process.modes:
            for observer in thread.observers:
                observer.will_set_grad(self)
        self._grad = grad

    @grad.deleter
    def grad(self) -> None:
        self.grad = None

    def _check_grad(self, grad: object) -> None:
        if not isinstance(grad, Tensor):
            raise TypeError(f"assigned grad expected to be a Tensor or None but got {type(grad)}")
        if grad is self:
            raise RuntimeError("can't assign Variable as its own grad")
        if grad.dtype is not self.dtype or grad._shape != self._shape:
            raise RuntimeError(
                f"attempting to assign a gradient of size {list(grad._shape)} and {grad.dtype} "
                f"to a tensor of size {list(self._shape)} and {self.dtype}; they must be the same"
            )


_allocate = object.__new__


def wrap(data: Any, kind: type[Tensor] = Tensor) -> Tensor:
    """A tensor on `data`, without history."""
    tensor = _allocate(kind)
    tensor._data = data
    tensor._requires_grad = False
    tensor._node = tensor._view = tensor._writes = None
    tensor._level = tensor._tangent = tensor._grad = None
    return tensor


def alias(tensor: Tensor) -> Tensor:
    """The same memory and version at the same level, without history."""
    data, level = tensor._data, tensor._level
    other = wrap(data if type(data) is ndarray or level is not None else tensor._memory())
    other._level = level
    if tensor._writes is None:
        tensor._writes = Version()
    other._writes = tensor._writes
    return other


def has_derivative(tensor: Tensor) -> bool:
    """Whether either mode, or a transform, follows it."""
    return tensor.requires_grad or tensor._level is not None or tensor._tangent is not None


# Code outside `_core` changes a tensor's fields through functions such as these alone.


def as_leaf(tensor: Tensor, requires_grad: bool = True) -> Tensor:
    """For a tensor that nobody else has seen, which needs none of `requires_grad_`'s checks."""
    tensor._requires_grad = requires_grad
    return tensor


def set_version(tensor: Tensor, version: Version | None) -> None:
    """Count the tensor's writes with those of all others that have this version."""
    tensor._writes = version


def use_own_array(tensor: Tensor) -> None:
    """Give the tensor an array object that no other has, on the same memory."""
    tensor._data = tensor._memory().view()


def leaf_hooks(tensor: Tensor) -> dict[int, Callable[[Tensor], Tensor | None]]:
    if tensor._hooks is None:
        tensor._hooks = {}
    return tensor._hooks


def save_fields(tensor: Tensor) -> Callable[[], None]:
    """A function that puts back the tensor's memory, history, gradient and count of writes."""
    writes = vars(tensor._versioned()).copy()
    names = ("_data", "_grad", "_node", "_requires_grad", "_view", "_writes")
    fields = {name: getattr(tensor, name) for name in names}

    def restore() -> None:
        for name, value in fields.items():
            setattr(tensor, name, value)
        vars(tensor._versioned()).clear()
        vars(tensor._versioned()).update(writes)

    return restore


def set_grad(tensor: Tensor, grad: Tensor | None) -> None:
    """Unlike `tensor.grad = grad`, it checks nothing and tells no observer."""
    tensor._grad = grad


def from_python(array: Array, borrowed: bool = False) -> Tensor:
    """A tensor whose values come from outside the engine."""
    tensor = wrap(array)
    if process.modes:
        for observer in thread.observers:
            observer.created(tensor, borrowed)
        if thread.inferring:
            tensor._versioned().inference = True
    return tensor
