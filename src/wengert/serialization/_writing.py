"""Pickling an object as PyTorch does: tensors refer to storages, which are written apart."""

from __future__ import annotations

import io
import pickle
from collections import OrderedDict
from collections.abc import Callable
from types import FunctionType
from typing import Any

import numpy as np

from wengert._core import dtypes
from wengert._core.devices import device
from wengert._core.memory_formats import layout, strided
from wengert._core.raw_memory import bytes_under, offset_in
from wengert._core.shapes import Size, address, element_strides
from wengert._core.tensor import Tensor
from wengert._ops.tensors.pickling import _user_state
from wengert.nn.parameter import Parameter
from wengert.serialization._allowed import stored_name
from wengert.serialization._archive import StoredBytes
from wengert.serialization._checks import checked_key, is_plain_attribute
from wengert.serialization._errors import Unreadable, how_to_allow
from wengert.serialization._numpy import check_nesting, checked_dtype
from wengert.serialization._scanning import is_common, scan
from wengert.serialization._sparse import parts
from wengert.serialization._storage import CLASS_ATTRIBUTE, STORAGE_NAMES, tensor_class

_ATOMS = frozenset((type(None), bool, int, float, str, bytes))
_PLAIN = _ATOMS | {tuple, list}


class _Global:
    """A name of PyTorch's. Python's pickler would import it to check that it exists."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self) -> None:
        raise NotImplementedError("it is callable only because the pickler asks for that")


class _Reference(tuple[Any, ...]):
    """To a storage."""


# The pickler written in Python, for only that one can be told how to write a name.
class Checkpoint(pickle._Pickler):
    """An object in pickled form. Nothing is written before that has succeeded."""

    def __init__(self, obj: object, protocol: int, is_zip: bool) -> None:
        if protocol == 0:  # it cannot refer to a storage
            raise ValueError(f"pickle_protocol must be 1 to {pickle.HIGHEST_PROTOCOL}, not 0")
        self._is_zip = is_zip
        self._storages: dict[object, StoredBytes] = {}
        self._has_rare_names = False
        self._losses: set[str] = set()
        super().__init__(stream := io.BytesIO(), protocol)
        self.dump(obj)
        self.program, self.storages = stream.getvalue(), list(self._storages.values())

    def losses(self) -> list[str]:
        """What will not come back from `load` as it is, each as the text of a warning."""
        losses = sorted(self._losses)
        if self._has_rare_names and (names := scan(io.BytesIO(self.program))[0]):
            losses.append(
                f"{', '.join(names)}, which load() refuses unless each is allowed. Save state "
                f"dicts and plain values, or before loading call\n    {how_to_allow(names)}"
            )
        return [f"the checkpoint holds {loss}" for loss in losses]

    def persistent_id(self, obj: Any) -> Any:
        return tuple(obj) if type(obj) is _Reference else None

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if isinstance(obj, dtypes.dtype):
            obj = _Global(f"torch.{obj._name}")
        elif type(obj) is pickle.PickleBuffer:  # Python's pickler confuses an empty one with b""
            memory = obj.raw()
            obj = bytes(memory) if memory.readonly else bytearray(memory)
        if type(obj) is _Global:
            module, _, name = obj.name.rpartition(".")
            vars(self)["write"](pickle.GLOBAL + f"{module}\n{name}\n".encode())
        else:
            super().save(obj, save_persistent_id)  # type: ignore[misc]

    def save_global(self, obj: Any, name: str | None = None) -> None:
        module = getattr(obj, "__module__", None)
        self._has_rare_names |= not is_common(f"{module}.{name or obj.__qualname__}")
        super().save_global(obj, name)  # type: ignore[misc]

    def _check(self, check: Callable[[Any], object], value: object) -> None:
        try:
            check(value)
        except Unreadable as error:
            self._losses.add(f"what only PyTorch's load() can read, for {error}")

    def _check_attributes(self, kind: type, attributes: dict[str, Any]) -> None:
        for name, value in attributes.items():
            if not is_plain_attribute(kind, name, value):
                self._losses.add(
                    f"the attribute {name!r} of a {kind.__name__}, which load() leaves out, since "
                    "it would change how that behaves. Give it another name"
                )

    def reducer_override(self, obj: Any) -> Any:
        if type(obj) in _PLAIN:
            return NotImplemented
        if isinstance(obj, Tensor):
            return self._reduce_tensor(obj)
        if isinstance(obj, (dict, set, frozenset)):
            for key in obj:
                if type(key) not in _ATOMS:
                    self._check(checked_key, key)
            if type(obj) is OrderedDict:
                self._check_attributes(OrderedDict, vars(obj))
        elif isinstance(obj, np.ndarray) and obj.dtype.hasobject:
            self._check(check_nesting, obj)
        elif isinstance(obj, np.dtype):
            self._check(checked_dtype, obj)
        elif type(obj) is FunctionType:  # the pickler sends these past our `save_global`
            self._has_rare_names |= not is_common(stored_name(obj))
        if isinstance(obj, Size):
            return _Global("torch.Size"), (tuple(obj),)
        if isinstance(obj, layout):
            return _Global("torch.serialization._get_layout"), (f"torch.{obj.name}",)
        if isinstance(obj, device):
            return _Global("torch.device"), (str(obj),)
        return NotImplemented

    def _attributes(self, tensor: Tensor) -> dict[str, Any]:
        attributes = _user_state(tensor)[0]
        self._check_attributes(Tensor, attributes)
        is_plain = tensor.__class__ in (Tensor, Parameter)  # a sparse tensor's is Tensor
        if not is_plain and not hasattr(tensor, "_is_stored_plain"):
            name = attributes[CLASS_ATTRIBUTE] = stored_name(type(tensor))
            if tensor_class(name) is None:
                self._losses.add(
                    f"{name}, which load() turns into a plain tensor unless it is allowed with\n"
                    f"    {how_to_allow([name])}"
                )
        return attributes

    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, ...]:
        attributes, utils = self._attributes(tensor), "torch._utils._rebuild"
        if isinstance(tensor, Parameter):
            arguments: Any = tensor.detach(), tensor.requires_grad, OrderedDict()
            if attributes:
                return _Global(f"{utils}_parameter_with_state"), (*arguments, attributes)
            return _Global(f"{utils}_parameter"), arguments
        if tensor.layout is not strided:
            rebuild, arguments = _Global(f"{utils}_sparse_tensor"), (tensor.layout, parts(tensor))
        else:
            arguments = *self._place(tensor), tensor.requires_grad, OrderedDict()
            rebuild = _Global(f"{utils}_tensor_v2")
            if tensor.dtype not in STORAGE_NAMES:
                rebuild, arguments = _Global(f"{utils}_tensor_v3"), (*arguments, tensor.dtype)
        if not attributes:
            return rebuild, arguments
        with_type = rebuild, _Global("torch.Tensor"), arguments, attributes
        return _Global("torch._tensor._rebuild_from_type_v2"), with_type

    def _place(self, tensor: Tensor) -> tuple[Any, ...]:
        """Its storage, offset, sizes and strides."""
        array = tensor.numpy(force=True)
        memory, width = bytes_under(array), array.itemsize
        if not array.size or any(
            n % width for n in (memory.size, offset_in(memory, array), *array.strides)
        ):
            memory = bytes_under(array := np.array(array, order="C"))
        identity = address(memory), memory.size, tensor.dtype
        kind = STORAGE_NAMES.get(tensor.dtype)
        count = memory.size // width if kind else memory.size
        stored = StoredBytes(str(len(self._storages)), memory, count)
        key = self._storages.setdefault(identity, stored).key
        kind_name = _Global(f"torch.{kind or 'storage.UntypedStorage'}")
        reference = "storage", kind_name, key, "cpu", count
        return (
            _Reference(reference if self._is_zip else (*reference, None)),
            offset_in(memory, array) // width,
            array.shape,
            element_strides(array),
        )
