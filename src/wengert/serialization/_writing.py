"""Writing PyTorch's zip format: a pickle, and an entry for each storage that it refers to."""

from __future__ import annotations

import io
import pickle
import sys
import zipfile
from collections import OrderedDict
from types import BuiltinFunctionType, FunctionType
from typing import IO, Any

import numpy as np

from wengert._core import dtypes
from wengert._core.devices import device
from wengert._core.raw_memory import bytes_under, offset_in
from wengert._core.shapes import Array, Size, address, element_strides
from wengert._core.tensor import Tensor
from wengert._ops.tensors.pickling import _user_state
from wengert.nn.parameter import Parameter
from wengert.serialization._allowed import is_known, stored_name
from wengert.serialization._storage import STORAGE_NAMES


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

    def __init__(self, obj: object, protocol: int) -> None:
        if not 2 <= protocol <= pickle.HIGHEST_PROTOCOL:
            raise ValueError(f"pickle_protocol must be 2 to {pickle.HIGHEST_PROTOCOL}: {protocol}")
        self.foreign: set[str] = set()
        self._pickle = io.BytesIO()
        self._storages: dict[object, tuple[str, Array]] = {}
        super().__init__(self._pickle, protocol)
        self.dump(obj)

    def archive_to(self, stream: IO[bytes]) -> None:
        entries: dict[str, Any] = {"data.pkl": self._pickle.getvalue(), "byteorder": sys.byteorder}
        entries |= {f"data/{key}": memory.data for key, memory in self._storages.values()}
        with zipfile.ZipFile(stream, "w") as archive:
            for name, content in (entries | {"version": "3\n"}).items():
                archive.writestr(zipfile.ZipInfo(f"archive/{name}"), content)

    def persistent_id(self, obj: Any) -> Any:
        return tuple(obj) if type(obj) is _Reference else None

    def save(self, obj: Any, save_persistent_id: bool = True) -> None:
        if isinstance(obj, dtypes.dtype):
            obj = _Global(f"torch.{obj._name}")
        if type(obj) is _Global:
            module, _, name = obj.name.rpartition(".")
            vars(self)["write"](pickle.GLOBAL + f"{module}\n{name}\n".encode())
            return
        if isinstance(obj, (type, FunctionType, BuiltinFunctionType)) and not is_known(
            stored_name(obj)
        ):
            self.foreign.add(stored_name(obj))
        super().save(obj, save_persistent_id)  # type: ignore[misc]

    def reducer_override(self, obj: Any) -> Any:
        if isinstance(obj, Tensor):
            return self._reduce_tensor(obj)
        if isinstance(obj, Size):
            return _Global("torch.Size"), (tuple(obj),)
        if isinstance(obj, device):
            return _Global("torch.device"), (str(obj),)
        return NotImplemented

    def _reduce_tensor(self, tensor: Tensor) -> tuple[Any, ...]:
        attributes, utils = _user_state(tensor)[0], "torch._utils._rebuild"
        if isinstance(tensor, Parameter):
            arguments: Any = tensor.detach(), tensor.requires_grad, OrderedDict()
            if attributes:
                return _Global(f"{utils}_parameter_with_state"), (*arguments, attributes)
            return _Global(f"{utils}_parameter"), arguments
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
        key = self._storages.setdefault(identity, (str(len(self._storages)), memory))[0]
        kind = STORAGE_NAMES.get(tensor.dtype)
        count = memory.size // width if kind else memory.size
        reference = (
            "storage",
            _Global(f"torch.{kind or 'storage.UntypedStorage'}"),
            key,
            "cpu",
            count,
        )
        return (
            _Reference(reference),
            offset_in(memory, array) // width,
            array.shape,
            element_strides(array),
        )
