"""Making tensors from data and from sizes."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from wengert._core import dtypes, memory_formats, meta
from wengert._core.devices import check_device
from wengert._core.dispatch import apply
from wengert._core.lost_gradient import warn_of_lost_gradient
from wengert._core.recorder import followed
from wengert._core.shapes import Array, Shape, Sizes, as_ints, as_shape
from wengert._core.state import quiet
from wengert._core.sym_number import SymNumber
from wengert._core.tensor import Tensor, from_python
from wengert._ops.shape.cat import stack
from wengert._ops.support.promotion import Number, Scalar, converted, is_pandas, number, scalar
from wengert._ops.support.registry import checked, method
from wengert._prims.shape import copies, views

__all__ = [
    "arange",
    "as_tensor",
    "empty",
    "empty_like",
    "empty_strided",
    "eye",
    "from_numpy",
    "full",
    "full_like",
    "is_tensor",
    "linspace",
    "logspace",
    "ones",
    "ones_like",
    "scalar_tensor",
    "tensor",
    "zeros",
    "zeros_like",
]

DType = dtypes.dtype | None


def finished(made: Tensor, device: object, requires_grad: bool) -> Tensor:
    check_device(device)
    if requires_grad is not False:
        made.requires_grad = requires_grad
    return made


@followed
def is_tensor(obj: object) -> bool:
    """Whether `obj` is a Tensor."""
    return isinstance(obj, Tensor)


def _survey(data: Any, found: set[dtypes.dtype], depth: int = 0) -> bool:
    """Collect the dtypes in nested sequences, and say whether there are tensors among them."""
    if isinstance(data, Tensor):
        found.add(data.dtype)
        return True
    if isinstance(data, SymNumber):
        number: Any = data
        found.add(dtypes.float64 if isinstance(number, np.float64) else dtypes.of_number(number))
        return True
    if isinstance(data, (np.ndarray, np.generic)):
        found.add(dtypes.from_numpy_dtype(data.dtype))
    elif hasattr(data, "keys") and is_pandas(data):
        found.add(dtypes.from_numpy_dtype(np.asarray(data).dtype))
    elif isinstance(data, (int, float, complex)):
        found.add(dtypes.of_number(data))
    elif isinstance(data, (str, bytes)):
        raise TypeError(f"invalid data type '{type(data).__name__}'; tensors hold numbers")
    elif not (hasattr(data, "__len__") and hasattr(data, "__getitem__")) or hasattr(data, "keys"):
        raise RuntimeError(f"Could not infer dtype of {type(data).__name__}")
    elif depth > 64:
        raise ValueError("too many dimensions: the data is nested more than 64 deep")
    else:
        examples = dict(zip(map(type, data), data, strict=True))
        items = examples.values() if examples.keys() <= {bool, int, float, complex} else data
        return any([_survey(item, found, depth + 1) for item in items])  # noqa: C419
    return False


def _array_of(data: Any, dtype: dtypes.dtype) -> Array:
    if isinstance(data, (np.ndarray, np.generic)) and data.dtype.kind == "c":
        return quiet().run(np.array, copies.cast(data, dtype._numpy))
    try:
        return quiet().run(np.array, data, dtype._numpy)
    except OverflowError as error:
        raise RuntimeError(
            f"value cannot be converted to type {dtype._numpy} without overflow: {error}"
        ) from None
    except ValueError as error:
        if "inhomogeneous" not in str(error):
            raise
        raise ValueError("expected sequences of equal length along each dimension") from None


def _from_sym_number(number: SymNumber, dtype: dtypes.dtype) -> Tensor:
    value = number.as_operand(dtype._numpy)
    return value if isinstance(value, Tensor) else from_python(_array_of(value, dtype))


@checked
def tensor(
    data: Any, *, dtype: DType = None, device: object = None, requires_grad: bool = False
) -> Tensor:
    """A new leaf with a copy of `data`: a number, an array, a tensor or nested lists of them.

    Python floats become float32 (the default dtype) and ints int64. Arrays keep their dtype, and so
    do the columns and tables of pandas.
    """
    found: set[dtypes.dtype] = set()
    has_tensors = _survey(data, found)
    inferred = functools.reduce(dtypes.promote_types, found) if found else None
    chosen = dtypes.as_dtype(dtype, inferred or dtypes.get_default_dtype())
    if isinstance(data, Tensor):
        made = converted(data.detach(), chosen).clone()
    elif isinstance(data, SymNumber):
        made = _from_sym_number(data, chosen)
    elif has_tensors:
        for item in filter(is_tensor, data):
            warn_of_lost_gradient(item)
        items = [tensor(item, dtype=chosen) for item in data]
        # A tensor of one element counts as a number, whatever its shape.
        pairs = zip(data, items, strict=True)
        made = stack([t.view(()) if is_tensor(d) and t.numel() == 1 else t for d, t in pairs])
    else:
        made = from_python(_array_of(data, chosen))
    return finished(made, device, requires_grad)


def from_numpy(ndarray: Array) -> Tensor:
    """A tensor that shares the array's memory."""
    if not isinstance(ndarray, np.ndarray):
        raise TypeError(f"expected np.ndarray (got {type(ndarray).__name__})")
    dtypes.from_numpy_dtype(ndarray.dtype)
    for size, stride in zip(ndarray.shape, ndarray.strides, strict=True):
        if size > 1 and (stride < 0 or stride % ndarray.itemsize):
            raise ValueError(
                "At least one stride in the given numpy array is negative, or is no multiple of "
                "the element size. Pass array.copy()."
            )
    # A view of its own, so that reshaping the user's array in place does not reach the tensor.
    return from_python(ndarray.view(np.ndarray), borrowed=True)


def as_tensor(data: Any, dtype: DType = None, device: object = None) -> Tensor:
    """`data` as a tensor, sharing its memory and history where that is possible."""
    check_device(device)
    if isinstance(data, np.ndarray):
        data = from_numpy(data)
    if isinstance(data, Tensor):
        return converted(data, dtypes.as_dtype(dtype, data.dtype))  # type: ignore[no-any-return]
    return tensor(data, dtype=dtype)


def sizes_of(given: Sequence[Any], keyword: Sequence[int] | None) -> Shape:
    if bool(given) == (keyword is not None):
        raise TypeError("give the size once: as ints, as one tuple, or as size=")
    return as_shape(given or [keyword])


def fitted(value: object, dtype: dtypes.dtype) -> Scalar:
    """A number to fill a tensor of `dtype` with."""
    found = scalar(value)
    if dtype._category == dtypes.INTEGER:
        found = number(found)
        limits = np.iinfo(dtype._numpy)
        if not (limits.min or -limits.max) <= found <= limits.max:
            raise RuntimeError(f"value cannot be converted to type {dtype._numpy} without overflow")
        found = int(found)
    return converted(found, dtype)  # type: ignore[no-any-return]


def _filled(shape: Shape, value: Scalar, dtype: DType, device: object, track: bool) -> Tensor:
    chosen = dtypes.as_dtype(dtype, dtypes.get_default_dtype())
    if isinstance(value, SymNumber):
        spread = _from_sym_number(value, chosen).expand(shape)
        return finished(apply(copies.contiguous, (spread,)), device, track)
    array = quiet().run(copies.full.kernel, None, shape, value, chosen._numpy)
    return finished(from_python(array), device, track)


@checked
def zeros(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of zeros."""
    return _filled(sizes_of(sizes, size), 0, dtype, device, requires_grad)


@checked
def ones(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor of ones."""
    return _filled(sizes_of(sizes, size), 1, dtype, device, requires_grad)


@checked
def empty(
    *sizes: Sizes,
    size: Sequence[int] | None = None,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
    memory_format: memory_formats.Format = None,
) -> Tensor:
    """A tensor whose values are yet to be written."""
    # Without elements, it can even have a dtype that NumPy lacks. Programs ask such for its size.
    if meta.is_meta_device(device) or (dtype is dtypes.bfloat16 and 0 in sizes_of(sizes, size)):
        chosen = dtype if isinstance(dtype, dtypes.dtype) else dtypes.get_default_dtype()
        return meta.meta_tensor(sizes_of(sizes, size), chosen).requires_grad_(requires_grad)
    made = _filled(sizes_of(sizes, size), 0, dtype, device, False)
    if memory_format is not None:
        made = made.contiguous(memory_format=memory_format)
    return finished(made, None, requires_grad)


@checked
def empty_strided(
    size: Sequence[int],
    stride: Sequence[int],
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """As `empty`, with the given strides."""
    shape, strides = as_shape([size]), as_ints([stride])
    if len(shape) != len(strides) or min(strides, default=0) < 0:
        raise RuntimeError(
            f"dimensionality of sizes {list(shape)} must match that of strides {list(strides)}, "
            "and no stride may be negative"
        )
    made = apply(copies.clone, (empty(shape, dtype=dtype),), (strides,))
    return finished(made, device, requires_grad)


@checked
def scalar_tensor(
    s: Scalar, *, dtype: DType = None, device: object = None, requires_grad: bool = False
) -> Tensor:
    """A 0-d tensor that holds `s`, by default in the default dtype."""
    natural = dtypes.of_number(s if isinstance(s, complex) else 0.0)
    return full((), s, dtype=dtype or natural, device=device, requires_grad=requires_grad)


@checked
def full(
    size: Sequence[int],
    fill_value: Scalar,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """A tensor with `fill_value` everywhere, and by default of that value's dtype."""
    chosen = dtypes.as_dtype(dtype, dtypes.of_number(scalar(fill_value)))
    return _filled(as_shape([size]), fitted(fill_value, chosen), chosen, device, requires_grad)


@checked
def arange(
    start: Number | Tensor = 0,
    end: Number | Tensor | None = None,
    step: Number | Tensor = 1,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """From `start` up to but not including `end`. `arange(n)` starts at 0."""
    first, last, stride = map(number, (0, start, step) if end is None else (start, end, step))
    if stride == 0:
        raise RuntimeError("step must be nonzero")
    if not all(map(math.isfinite, (first, last, stride))):
        raise RuntimeError(f"unsupported range: {first} -> {last} in steps of {stride}")
    if (last - first) * stride < 0:
        raise RuntimeError("upper bound and lower bound inconsistent with step sign")
    if any(isinstance(each, float) for each in (first, last, stride)):
        natural, count = dtypes.get_default_dtype(), math.ceil((last - first) / stride)
    else:
        natural, count = dtypes.int64, int(-((first - last) // stride))
    values = first + stride * np.arange(count)
    made = from_python(_array_of(values, dtypes.as_dtype(dtype, natural)))
    return finished(made, device, requires_grad)


def _spaced(start: Scalar | Tensor, end: Scalar | Tensor, steps: int, dtype: DType) -> Array:
    if steps < 0:
        raise RuntimeError("number of steps must be non-negative")
    if any(isinstance(each, Tensor) and each.ndim for each in (start, end)):
        raise RuntimeError("linspace and logspace only support 0-dimensional start and end tensors")
    ends = scalar(start), scalar(end)
    if dtype is not None and not dtypes.as_dtype(dtype, dtypes.float32).is_complex:
        ends = number(start), number(end)
    return quiet().run(lambda: np.linspace(*ends, steps))


def _floats(values: Array, dtype: DType) -> Tensor:
    natural = dtypes.of_number(1j if values.dtype.kind == "c" else 1.0)
    return from_python(_array_of(values, dtypes.as_dtype(dtype, natural)))


@checked
def linspace(
    start: Scalar | Tensor,
    end: Scalar | Tensor,
    steps: int,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """`steps` evenly spaced values from `start` to `end`, both included."""
    return finished(_floats(_spaced(start, end, steps, dtype), dtype), device, requires_grad)


@checked
def logspace(
    start: Scalar | Tensor,
    end: Scalar | Tensor,
    steps: int,
    base: float = 10.0,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """`base` to the power of `steps` evenly spaced values from `start` to `end`."""
    values = quiet().run(np.power, float(base), _spaced(start, end, steps, dtype))
    return finished(_floats(values, dtype), device, requires_grad)


@checked
def eye(
    n: int,
    m: int | None = None,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """An n by m matrix with ones on the diagonal and zeros elsewhere."""
    rows, columns = as_shape([n, n if m is None else m])
    chosen = dtypes.as_dtype(dtype, dtypes.get_default_dtype())
    return finished(from_python(np.eye(rows, columns, dtype=chosen._numpy)), device, requires_grad)


@method
def new_full(
    self: Tensor,
    size: Sequence[int],
    fill_value: Scalar,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """As `full`, but by default of this tensor's dtype."""
    chosen = dtypes.as_dtype(dtype, self.dtype)
    params = (as_shape([size]), fitted(fill_value, chosen), chosen._numpy)
    return finished(apply(copies.full, (self,), params), device, requires_grad)


def _new_filled(name: str, value: int) -> None:
    def new(
        self: Tensor,
        *sizes: Sizes,
        size: Sequence[int] | None = None,
        dtype: DType = None,
        device: object = None,
        requires_grad: bool = False,
    ) -> Tensor:
        made = new_full(self, sizes_of(sizes, size), value, dtype=dtype)
        return finished(made, device, requires_grad)

    new.__name__ = new.__qualname__ = f"new_{name}"
    new.__doc__ = f"As `{name}`, but by default of this tensor's dtype."
    method(new)


_new_filled("zeros", 0)
_new_filled("ones", 1)
_new_filled("empty", 0)


@method
def new_empty_strided(
    self: Tensor, size: Sequence[int], stride: Sequence[int], *, dtype: DType = None, **options: Any
) -> Tensor:
    """As `empty_strided`, but by default of this tensor's dtype."""
    return empty_strided(size, stride, dtype=dtype or self.dtype, **options)


@method
def new_tensor(
    self: Tensor,
    data: Any,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
) -> Tensor:
    """As `tensor`, but by default of this tensor's dtype."""
    return tensor(data, dtype=dtype or self.dtype, device=device, requires_grad=requires_grad)


def order_like(model: Tensor, memory_format: memory_formats.Format) -> Shape | None:
    """The order of dimensions in memory for a tensor like the model; None if it is row-major."""
    if memory_format is None or memory_format is memory_formats.preserve_format:
        is_plain = model.is_contiguous() or 0 in model._strides
        return None if is_plain else memory_formats.order_of(model._strides)
    order = memory_formats.order_in(memory_format, model.ndim)
    return None if memory_format is memory_formats.contiguous_format else order


def laid_out_like(
    model: Tensor, make: Callable[[Shape], Tensor], memory_format: memory_formats.Format
) -> Tensor:
    """The model's shape, by default in its layout. `make` gets the sizes in memory order."""
    shape, order = model._shape, order_like(model, memory_format)
    if order is None:
        return make(shape)
    made = make(tuple(shape[dim] for dim in order))
    return views.permute(made, views.inverse_order(order)).detach()  # type: ignore[no-any-return]


@checked
def full_like(
    input: Tensor,
    fill_value: Scalar,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
    memory_format: memory_formats.Format = None,
) -> Tensor:
    """As `full`, with the shape and by default the layout and dtype of `input`."""
    made = laid_out_like(
        input, lambda shape: new_full(input, shape, fill_value, dtype=dtype), memory_format
    )
    return finished(made, device, requires_grad)


@checked
def zeros_like(
    input: Tensor,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
    memory_format: memory_formats.Format = None,
) -> Tensor:
    """As `zeros`, with the shape and by default the layout and dtype of `input`."""
    made = full_like(input, 0, dtype=dtype, memory_format=memory_format)
    return finished(made, device, requires_grad)


@checked
def ones_like(
    input: Tensor,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
    memory_format: memory_formats.Format = None,
) -> Tensor:
    """As `ones`, with the shape and by default the layout and dtype of `input`."""
    made = full_like(input, 1, dtype=dtype, memory_format=memory_format)
    return finished(made, device, requires_grad)


@checked
def empty_like(
    input: Tensor,
    *,
    dtype: DType = None,
    device: object = None,
    requires_grad: bool = False,
    memory_format: memory_formats.Format = None,
) -> Tensor:
    """As `empty`, with the shape and by default the layout and dtype of `input`."""
    made = full_like(input, 0, dtype=dtype, memory_format=memory_format)
    return finished(made, device, requires_grad)
