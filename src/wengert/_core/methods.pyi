# Written by tools/write_method_stub.py; do not edit.
import builtins
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np

from wengert._core import dtypes, formats
from wengert._core.generator import Generator
from wengert._core.hooks import RemovableHandle
from wengert._core.sizes import Array
from wengert._core.sizes import Shape
from wengert._core.sizes import Sizes
from wengert._core.tensor import Tensor
from wengert._ops.creation import DType
from wengert._ops.legacy import TensorType
from wengert._ops.promotion import Number
from wengert._ops.promotion import Operand
from wengert._ops.promotion import Scalar
from wengert._ops.reductions import Dims
from wengert._ops.selection import ValuesAndIndices
from wengert._ops.storage import UntypedStorage

class TensorMethods:
    __slots__ = ()
    @property
    def H(self) -> Tensor:
        """The conjugate transpose of a matrix."""
    @property
    def T(self) -> Tensor:
        """A view with the dimensions in reverse order."""
    def __abs__(self) -> Tensor: ...
    def __add__(self, other: Operand | Array) -> Tensor: ...
    def __and__(self, other: Operand | Array) -> Tensor: ...
    def __array__(self, dtype: Any = None, copy: builtins.bool | None = None) -> Array: ...
    def __array_function__(self, function: Callable[..., Any], types: Collection[Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any: ...
    def __array_ufunc__(self, ufunc: Any, how: str, /, *inputs: Any, **kwargs: Any) -> Any: ...
    def __array_wrap__(self, array: Array, context: Any = None, scalar: Any = False) -> Any: ...
    def __bool__(self) -> builtins.bool: ...
    def __complex__(self) -> builtins.complex: ...
    def __contains__(self, element: Operand) -> builtins.bool: ...
    def __copy__(self) -> Tensor: ...
    def __deepcopy__(self, memo: dict[Any, Any]) -> Tensor: ...
    def __dlpack__(self, **options: Any) -> Any: ...
    def __dlpack_device__(self) -> tuple[builtins.int, builtins.int]: ...
    def __eq__(self, other: Any) -> Tensor: ...  # type: ignore[override]
    def __float__(self) -> builtins.float: ...
    def __floordiv__(self, other: Operand | Array) -> Tensor: ...
    def __format__(self, format_spec: str) -> str: ...
    def __ge__(self, other: Any) -> Tensor: ...
    def __getitem__(self, key: Any) -> Tensor: ...
    def __gt__(self, other: Any) -> Tensor: ...
    def __iadd__(self, other: Operand | Array) -> Tensor: ...
    def __iand__(self, other: Operand | Array) -> Tensor: ...
    def __ifloordiv__(self, other: Operand | Array) -> Tensor: ...
    def __ilshift__(self, other: Operand | Array) -> Tensor: ...
    def __imod__(self, other: Operand | Array) -> Tensor: ...
    def __imul__(self, other: Operand | Array) -> Tensor: ...
    def __index__(self) -> builtins.int: ...
    def __int__(self) -> builtins.int: ...
    def __invert__(self) -> Tensor: ...
    def __ior__(self, other: Operand | Array) -> Tensor: ...
    def __ipow__(self, other: Operand | Array) -> Tensor: ...
    def __irshift__(self, other: Operand | Array) -> Tensor: ...
    def __isub__(self, other: Operand | Array) -> Tensor: ...
    def __iter__(self) -> Iterator[Tensor]: ...
    def __itruediv__(self, other: Operand | Array) -> Tensor: ...
    def __ixor__(self, other: Operand | Array) -> Tensor: ...
    def __le__(self, other: Any) -> Tensor: ...
    def __len__(self) -> builtins.int: ...
    def __lshift__(self, other: Operand | Array) -> Tensor: ...
    def __lt__(self, other: Any) -> Tensor: ...
    def __matmul__(self, other: Tensor) -> Tensor: ...
    def __mod__(self, other: Operand | Array) -> Tensor: ...
    def __mul__(self, other: Operand | Array) -> Tensor: ...
    def __ne__(self, other: Any) -> Tensor: ...  # type: ignore[override]
    def __neg__(self) -> Tensor: ...
    def __new__(cls, *args: Any, device: object = None) -> Self: ...
    def __or__(self, other: Operand | Array) -> Tensor: ...
    def __pos__(self) -> Tensor: ...
    def __pow__(self, other: Operand | Array) -> Tensor: ...
    def __radd__(self, other: Operand | Array) -> Tensor: ...
    def __rand__(self, other: Operand | Array) -> Tensor: ...
    def __reduce__(self) -> tuple[Any, ...]: ...
    def __repr__(self) -> str: ...
    def __rfloordiv__(self, other: Operand | Array) -> Tensor: ...
    def __rlshift__(self, other: Operand | Array) -> Tensor: ...
    def __rmatmul__(self, other: Tensor) -> Tensor: ...
    def __rmod__(self, other: Operand | Array) -> Tensor: ...
    def __rmul__(self, other: Operand | Array) -> Tensor: ...
    def __ror__(self, other: Operand | Array) -> Tensor: ...
    def __rpow__(self, other: Operand | Array) -> Tensor: ...
    def __rrshift__(self, other: Operand | Array) -> Tensor: ...
    def __rshift__(self, other: Operand | Array) -> Tensor: ...
    def __rsub__(self, other: Operand | Array) -> Tensor: ...
    def __rtruediv__(self, other: Operand | Array) -> Tensor: ...
    def __rxor__(self, other: Operand | Array) -> Tensor: ...
    def __setitem__(self, key: Any, value: Any) -> None: ...
    def __sub__(self, other: Operand | Array) -> Tensor: ...
    def __truediv__(self, other: Operand | Array) -> Tensor: ...
    def __xor__(self, other: Operand | Array) -> Tensor: ...
    def abs(self) -> Tensor:
        """The absolute value. Its slope at 0 counts as 0."""
    def abs_(self) -> Tensor:
        """As `abs`, but in place."""
    def absolute(self) -> Tensor:
        """The absolute value. Its slope at 0 counts as 0."""
    def absolute_(self) -> Tensor:
        """As `abs`, but in place."""
    def acos(self) -> Tensor:
        """The inverse cosine, in radians."""
    def acos_(self) -> Tensor:
        """As `acos`, but in place."""
    def add(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """`input + alpha * other`."""
    def add_(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """As `add`, but in place."""
    def addcdiv(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
        """`input + value * tensor1 / tensor2`."""
    def addcdiv_(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
        """As `addcdiv`, but in place."""
    def addcmul(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
        """`input + value * tensor1 * tensor2`."""
    def addcmul_(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
        """As `addcmul`, but in place."""
    def addmm(self, mat1: Tensor, mat2: Tensor, *, beta: Number = 1, alpha: Number = 1) -> Tensor:
        """`beta * input + alpha * (mat1 @ mat2)`. With `beta` 0, even NaN in `input` is left out."""
    def adjoint(self) -> Tensor:
        """The conjugate, with the last two dimensions swapped."""
    def all(self, dim: Dims = None, keepdim: builtins.bool = False) -> Tensor:
        """Whether no element is zero."""
    def allclose(self, other: Tensor, rtol: builtins.float = 1e-05, atol: builtins.float = 1e-08, equal_nan: builtins.bool = False) -> builtins.bool:
        """Whether `isclose` holds for all elements."""
    def amax(self, dim: Dims = (), keepdim: builtins.bool = False) -> Tensor:
        """The largest value. NaN wins, and ties share the gradient."""
    def amin(self, dim: Dims = (), keepdim: builtins.bool = False) -> Tensor:
        """The smallest value. NaN wins, and ties share the gradient."""
    def angle(self) -> Tensor:
        """The angle in radians, from -pi to pi. Of a real number it is 0 or pi."""
    def any(self, dim: Dims = None, keepdim: builtins.bool = False) -> Tensor:
        """Whether any element is not zero."""
    def apply_(self, callable: Callable[[Any], Any]) -> Tensor:
        """Replace each element by `callable` of it, in a Python loop."""
    def arccos(self) -> Tensor:
        """The inverse cosine, in radians."""
    def arccos_(self) -> Tensor:
        """As `acos`, but in place."""
    def arcsin(self) -> Tensor:
        """The inverse sine, in radians."""
    def arcsin_(self) -> Tensor:
        """As `asin`, but in place."""
    def arctan(self) -> Tensor:
        """The inverse tangent, in radians."""
    def arctan2(self, other: Tensor) -> Tensor:
        """The angle of the point (`other`, `input`), in radians."""
    def arctan2_(self, other: Tensor) -> Tensor:
        """As `atan2`, but in place."""
    def arctan_(self) -> Tensor:
        """As `atan`, but in place."""
    def argmax(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Tensor:
        """The index of the first largest value along `dim`, or in the flattened tensor."""
    def argmin(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Tensor:
        """The index of the first smallest value along `dim`, or in the flattened tensor."""
    def argsort(self, dim: builtins.int = -1, descending: builtins.bool = False, *, stable: builtins.bool = False) -> Tensor:
        """The indices that sort along `dim`. NaN counts as largest. The sort is always stable."""
    def as_strided(self, size: Sequence[builtins.int], stride: Sequence[builtins.int], storage_offset: builtins.int | None = None) -> Tensor:
        """A view of the base's memory with any shape and strides that stay within it."""
    def as_subclass(self, cls: Any) -> Tensor:
        """A view of the whole tensor that is an instance of `cls`. Operations on it give Tensors."""
    def asin(self) -> Tensor:
        """The inverse sine, in radians."""
    def asin_(self) -> Tensor:
        """As `asin`, but in place."""
    def atan(self) -> Tensor:
        """The inverse tangent, in radians."""
    def atan2(self, other: Tensor) -> Tensor:
        """The angle of the point (`other`, `input`), in radians."""
    def atan2_(self, other: Tensor) -> Tensor:
        """As `atan2`, but in place."""
    def atan_(self) -> Tensor:
        """As `atan`, but in place."""
    def backward(self, gradient: Tensor | None = None, retain_graph: builtins.bool | None = None, create_graph: builtins.bool = False, inputs: Tensor | Sequence[Tensor] | None = None, **unknown: Any) -> None:
        """Add this tensor's gradient, weighted by the seed `gradient`, to each leaf's `.grad`.

        A scalar needs no seed. The sweep frees the values that the graph saved unless `retain_graph`.
        With `create_graph`, the gradients have a history too. `inputs` limits who receives one.
        """
    def bernoulli(self, p: builtins.float | None = None, *, generator: Generator | None = None) -> Tensor:
        """1 with the probabilities in `input`, or with the one probability `p`; and otherwise 0."""
    def bernoulli_(self, p: builtins.float | Tensor = 0.5, *, generator: Generator | None = None) -> Tensor:
        """Fill with 1 at probability `p`, a number or a tensor that broadcasts, and else with 0."""
    def bfloat16(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as bfloat16; itself, if it is that already."""
    def bitwise_and(self, other: Operand) -> Tensor:
        """`input & other`."""
    def bitwise_and_(self, other: Operand) -> Tensor:
        """As `bitwise_and`, but in place."""
    def bitwise_left_shift(self, other: Operand) -> Tensor:
        """`input << other`. A shift that is negative or past all bits gives 0."""
    def bitwise_left_shift_(self, other: Operand) -> Tensor:
        """As `bitwise_left_shift`, but in place."""
    def bitwise_not(self) -> Tensor:
        """`~input`."""
    def bitwise_not_(self) -> Tensor:
        """As `bitwise_not`, but in place."""
    def bitwise_or(self, other: Operand) -> Tensor:
        """`input | other`."""
    def bitwise_or_(self, other: Operand) -> Tensor:
        """As `bitwise_or`, but in place."""
    def bitwise_right_shift(self, other: Operand) -> Tensor:
        """`input >> other`, which keeps the sign."""
    def bitwise_right_shift_(self, other: Operand) -> Tensor:
        """As `bitwise_right_shift`, but in place."""
    def bitwise_xor(self, other: Operand) -> Tensor:
        """`input ^ other`."""
    def bitwise_xor_(self, other: Operand) -> Tensor:
        """As `bitwise_xor`, but in place."""
    def bmm(self, mat2: Tensor) -> Tensor:
        """The products of two equally long batches of matrices."""
    def bool(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as bool; itself, if it is that already."""
    def broadcast_to(self, size: Sequence[builtins.int]) -> Tensor:
        """The same as `input.expand(size)`."""
    def byte(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as uint8; itself, if it is that already."""
    def cauchy_(self, median: builtins.float = 0, sigma: builtins.float = 1, *, generator: Generator | None = None) -> Tensor:
        """Fill with Cauchy numbers. Half of them lie within `sigma` of the median."""
    def cdouble(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as complex128; itself, if it is that already."""
    def ceil(self) -> Tensor:
        """Round up."""
    def ceil_(self) -> Tensor:
        """As `ceil`, but in place."""
    def cfloat(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as complex64; itself, if it is that already."""
    def char(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as int8; itself, if it is that already."""
    def chunk(self, chunks: builtins.int, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """At most `chunks` views along `dim`, of one size but for the last."""
    def clamp(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """Limit to the range from `min` to `max`. At a limit itself, the gradient passes."""
    def clamp_(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """As `clamp`, but in place."""
    def clamp_max(self, max: Operand) -> Tensor:
        """Lower what is above `max` to it."""
    def clamp_max_(self, max: Operand) -> Tensor:
        """As `clamp_max`, but in place."""
    def clamp_min(self, min: Operand) -> Tensor:
        """Raise what is below `min` to it."""
    def clamp_min_(self, min: Operand) -> Tensor:
        """As `clamp_min`, but in place."""
    def clip(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """Limit to the range from `min` to `max`. At a limit itself, the gradient passes."""
    def clip_(self, min: Operand | None = None, max: Operand | None = None) -> Tensor:
        """As `clamp`, but in place."""
    def clone(self, *, memory_format: formats.Format = None) -> Tensor:
        """A copy in new memory. Gradients flow back through it."""
    def conj(self) -> Tensor:
        """The complex conjugate, in new memory. A real tensor gives itself."""
    def conj_physical(self) -> Tensor:
        """The same as `conj`."""
    def conj_physical_(self) -> Tensor:
        """As `conj_physical`, but in place."""
    def contiguous(self, *, memory_format: formats.memory_format = wengert.contiguous_format) -> Tensor:
        """This tensor if it is contiguous, and otherwise a copy that is."""
    def copy_(self, src: Operand, non_blocking: builtins.bool = False) -> Tensor:
        """Overwrite with `src`, broadcast and converted. On a CPU, every copy blocks."""
    def cos(self) -> Tensor:
        """The cosine, of radians."""
    def cos_(self) -> Tensor:
        """As `cos`, but in place."""
    def cosh(self) -> Tensor:
        """The hyperbolic cosine."""
    def cosh_(self) -> Tensor:
        """As `cosh`, but in place."""
    def cpu(self, memory_format: formats.Format = None) -> Tensor:
        """This tensor, which is on the CPU already."""
    def cuda(self, device: object = None, non_blocking: builtins.bool = False) -> Tensor:
        """Refused: wengert runs on the CPU only."""
    def cumsum(self, dim: builtins.int, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The running sum along `dim`."""
    @property
    def data(self) -> Tensor:
        """As `detach()`, but writes to it go unnoticed by `backward`."""
    @data.setter
    def data(self, value: Tensor) -> None: ...
    def data_ptr(self) -> builtins.int:
        """The address of the first element."""
    def detach(self) -> Tensor:
        """The same memory without history or tangent. Writes to it still count as writes to `input`."""
    def detach_(self) -> Tensor:
        """Forget this tensor's history."""
    def diag(self, diagonal: builtins.int = 0) -> Tensor:
        """A square matrix with a vector on a diagonal, or a copy of a matrix's diagonal."""
    def diag_embed(self, offset: builtins.int = 0, dim1: builtins.int = -2, dim2: builtins.int = -1) -> Tensor:
        """Square matrices over `dim1` and `dim2`, with the last dimension on a diagonal."""
    def diagflat(self, offset: builtins.int = 0) -> Tensor:
        """A square matrix with all the elements of `input` on a diagonal."""
    def diagonal(self, offset: builtins.int = 0, dim1: builtins.int = 0, dim2: builtins.int = 1) -> Tensor:
        """A view of the diagonals over two dimensions, as the last one. `offset` moves it up."""
    def dim(self) -> builtins.int:
        """The number of dimensions."""
    def dim_order(self) -> Shape:
        """The dimensions in the order that they have in memory, from the outermost in."""
    def div(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """`input / other`; with `rounding_mode` "floor" or "trunc", rounded down or toward zero."""
    def div_(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """As `div`, but in place."""
    def divide(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """`input / other`; with `rounding_mode` "floor" or "trunc", rounded down or toward zero."""
    def divide_(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """As `div`, but in place."""
    def dot(self, tensor: Tensor) -> Tensor:
        """The inner product of two vectors."""
    def double(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as float64; itself, if it is that already."""
    def element_size(self) -> builtins.int:
        """The number of bytes in one element."""
    def eq(self, other: Operand) -> Tensor:
        """`input == other`, element by element."""
    def eq_(self, other: Operand) -> Tensor:
        """As `eq`, but in place."""
    def equal(self, other: Tensor) -> builtins.bool:
        """Whether the two have the same shape and values."""
    def erf(self) -> Tensor:
        """The error function."""
    def erf_(self) -> Tensor:
        """As `erf`, but in place."""
    def exp(self) -> Tensor:
        """e to the power of each element."""
    def exp_(self) -> Tensor:
        """As `exp`, but in place."""
    def expand(self, *sizes: Sizes) -> Tensor:
        """A view that repeats the dimensions of size 1 without copying. -1 keeps a size."""
    def expand_as(self, other: Tensor) -> Tensor:
        """`expand` to the shape of `other`."""
    def expm1(self) -> Tensor:
        """`exp(input) - 1`, accurate near 0."""
    def expm1_(self) -> Tensor:
        """As `expm1`, but in place."""
    def exponential_(self, lambd: builtins.float = 1, *, generator: Generator | None = None) -> Tensor:
        """Fill with exponential numbers of rate `lambd`, whose mean is `1 / lambd`."""
    def fill_(self, value: Operand) -> Tensor:
        """Set every element to `value`, a number or a 0-d tensor."""
    def fill_diagonal_(self, fill_value: Number, wrap: builtins.bool = False) -> Tensor:
        """Set the elements whose indices are all equal. `wrap` starts over down a tall matrix."""
    def flatten(self, start_dim: builtins.int = 0, end_dim: builtins.int = -1) -> Tensor:
        """Merge the dimensions from `start_dim` to `end_dim` into one."""
    def flip(self, *along: Sizes, dims: Sequence[builtins.int] | None = None) -> Tensor:
        """A copy in reverse order along the given dimensions."""
    def float(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as float32; itself, if it is that already."""
    def floor(self) -> Tensor:
        """Round down."""
    def floor_(self) -> Tensor:
        """As `floor`, but in place."""
    def floor_divide(self, other: Operand) -> Tensor:
        """`input // other`: the quotient, rounded down."""
    def floor_divide_(self, other: Operand) -> Tensor:
        """As `floor_divide`, but in place."""
    def fmod(self, other: Operand) -> Tensor:
        """The remainder that has the sign of `input`."""
    def fmod_(self, other: Operand) -> Tensor:
        """As `fmod`, but in place."""
    def gather(self, dim: builtins.int, index: Tensor) -> Tensor:
        """For each place in `index`, the input's element at that place, but at `index` along `dim`."""
    def ge(self, other: Operand) -> Tensor:
        """`input >= other`, element by element."""
    def ge_(self, other: Operand) -> Tensor:
        """As `ge`, but in place."""
    def geometric_(self, p: builtins.float, *, generator: Generator | None = None) -> Tensor:
        """Fill with the number of trials up to the first success, each of probability `p`."""
    def get_device(self) -> builtins.int:
        """Always -1, which stands for the CPU."""
    def greater(self, other: Operand) -> Tensor:
        """`input > other`, element by element."""
    def greater_(self, other: Operand) -> Tensor:
        """As `gt`, but in place."""
    def greater_equal(self, other: Operand) -> Tensor:
        """`input >= other`, element by element."""
    def greater_equal_(self, other: Operand) -> Tensor:
        """As `ge`, but in place."""
    def gt(self, other: Operand) -> Tensor:
        """`input > other`, element by element."""
    def gt_(self, other: Operand) -> Tensor:
        """As `gt`, but in place."""
    def half(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as float16; itself, if it is that already."""
    @property
    def imag(self) -> Tensor:
        """A view of a complex tensor's imaginary parts."""
    @imag.setter
    def imag(self, value: Tensor) -> None: ...
    def index_add(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Tensor:
        """`input` with `alpha * source` added to the slices at `index` along `dim`."""
    def index_add_(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: Number = 1) -> Tensor:
        """As `index_add`, but in place."""
    def index_put(self, indices: Sequence[Tensor], values: Tensor, accumulate: builtins.bool = False) -> Tensor:
        """`input` with `values` at `indices`, or added there. Repeated indices add up."""
    def index_put_(self, indices: Sequence[Tensor], values: Tensor, accumulate: builtins.bool = False) -> Tensor:
        """As `index_put`, but in place."""
    def index_select(self, dim: builtins.int, index: Tensor) -> Tensor:
        """The slices at `index` along `dim`."""
    def int(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as int32; itself, if it is that already."""
    def is_complex(self) -> builtins.bool:
        """Whether the dtype is a complex one."""
    def is_conj(self) -> builtins.bool:
        """Always False, since `conj` is never put off until later."""
    def is_contiguous(self, memory_format: formats.memory_format = wengert.contiguous_format) -> builtins.bool:
        """Whether the elements lie in memory without gaps, by default in row-major order."""
    @property
    def is_cpu(self) -> builtins.bool:
        """Always True: tensors are dense, and on the CPU."""
    def is_floating_point(self) -> builtins.bool:
        """Whether the dtype is a floating-point one."""
    @property
    def is_meta(self) -> builtins.bool:
        """Always False: tensors are dense, and on the CPU."""
    @property
    def is_mkldnn(self) -> builtins.bool:
        """Always False: tensors are dense, and on the CPU."""
    @property
    def is_mps(self) -> builtins.bool:
        """Always False: tensors are dense, and on the CPU."""
    def is_neg(self) -> builtins.bool:
        """Always False, since negation is never put off until later."""
    @property
    def is_nested(self) -> builtins.bool:
        """Always False: tensors are dense, and on the CPU."""
    def is_nonzero(self) -> builtins.bool:
        """Whether the only element is not zero."""
    def is_pinned(self) -> builtins.bool:
        """Always False: only memory for an accelerator is pinned."""
    @property
    def is_quantized(self) -> builtins.bool:
        """Always False: tensors are dense, and on the CPU."""
    def is_same_size(self, other: Tensor) -> builtins.bool:
        """Whether the two have one shape."""
    def is_set_to(self, tensor: Tensor) -> builtins.bool:
        """Whether the two are the same elements of the same memory, arranged alike."""
    def is_shared(self) -> builtins.bool:
        """Always False: no memory is shared between processes."""
    def is_signed(self) -> builtins.bool:
        """Whether the dtype has negative numbers."""
    @property
    def is_sparse(self) -> builtins.bool:
        """Always False: tensors are dense, and on the CPU."""
    @property
    def is_sparse_csr(self) -> builtins.bool:
        """Always False: tensors are dense, and on the CPU."""
    @property
    def is_xla(self) -> builtins.bool:
        """Always False: tensors are dense, and on the CPU."""
    @property
    def is_xpu(self) -> builtins.bool:
        """Always False: tensors are dense, and on the CPU."""
    def isclose(self, other: Tensor, rtol: builtins.float = 1e-05, atol: builtins.float = 1e-08, equal_nan: builtins.bool = False) -> Tensor:
        """Where the two are equal, or finite and within `atol + rtol * abs(other)` of each other."""
    def isfinite(self) -> Tensor:
        """Which elements are neither infinite nor NaN."""
    def isinf(self) -> Tensor:
        """Which elements are infinite."""
    def isnan(self) -> Tensor:
        """Which elements are NaN."""
    def isreal(self) -> Tensor:
        """Which elements have no imaginary part."""
    def istft(self, n_fft: builtins.int, hop_length: builtins.int | None = None, win_length: builtins.int | None = None, window: Tensor | None = None, center: builtins.bool = True, normalized: builtins.bool = False, onesided: builtins.bool | None = None, length: builtins.int | None = None, return_complex: builtins.bool = False) -> Tensor:
        """The signal whose `stft`, with these arguments, is nearest to `input`.

        It is cut or padded to `length`. Every sample must lie under some window.
        """
    def item(self) -> Any:
        """The only element, as a Python number."""
    @property
    def itemsize(self) -> builtins.int:
        """The number of bytes in one element."""
    @property
    def layout(self) -> formats.layout:
        """Always `strided`."""
    def le(self, other: Operand) -> Tensor:
        """`input <= other`, element by element."""
    def le_(self, other: Operand) -> Tensor:
        """As `le`, but in place."""
    def lerp(self, end: Tensor, weight: Operand) -> Tensor:
        """The point `weight` of the way from `input` to `end`, exact at 0 and at 1."""
    def lerp_(self, end: Tensor, weight: Operand) -> Tensor:
        """As `lerp`, but in place."""
    def less(self, other: Operand) -> Tensor:
        """`input < other`, element by element."""
    def less_(self, other: Operand) -> Tensor:
        """As `lt`, but in place."""
    def less_equal(self, other: Operand) -> Tensor:
        """`input <= other`, element by element."""
    def less_equal_(self, other: Operand) -> Tensor:
        """As `le`, but in place."""
    def log(self) -> Tensor:
        """The natural logarithm."""
    def log10(self) -> Tensor:
        """The logarithm to base 10."""
    def log10_(self) -> Tensor:
        """As `log10`, but in place."""
    def log1p(self) -> Tensor:
        """`log(1 + input)`, accurate near 0."""
    def log1p_(self) -> Tensor:
        """As `log1p`, but in place."""
    def log2(self) -> Tensor:
        """The logarithm to base 2."""
    def log2_(self) -> Tensor:
        """As `log2`, but in place."""
    def log_(self) -> Tensor:
        """As `log`, but in place."""
    def log_normal_(self, mean: builtins.float = 1, std: builtins.float = 2, *, generator: Generator | None = None) -> Tensor:
        """Fill with numbers whose logarithm is normal, with that mean and standard deviation."""
    def log_softmax(self, dim: builtins.int, dtype: dtypes.dtype | None = None) -> Tensor:
        """The logarithm of `softmax`, without its underflow."""
    def logaddexp(self, other: Tensor) -> Tensor:
        """`log(exp(input) + exp(other))`, without overflow."""
    def logical_and(self, other: Tensor) -> Tensor:
        """Where both are not zero."""
    def logical_and_(self, other: Tensor) -> Tensor:
        """As `logical_and`, but in place."""
    def logical_not(self) -> Tensor:
        """Where `input` is zero."""
    def logical_not_(self) -> Tensor:
        """As `logical_not`, but in place."""
    def logical_or(self, other: Tensor) -> Tensor:
        """Where either is not zero."""
    def logical_or_(self, other: Tensor) -> Tensor:
        """As `logical_or`, but in place."""
    def logical_xor(self, other: Tensor) -> Tensor:
        """Where exactly one is not zero."""
    def logical_xor_(self, other: Tensor) -> Tensor:
        """As `logical_xor`, but in place."""
    def logsumexp(self, dim: Dims, keepdim: builtins.bool = False) -> Tensor:
        """`log(sum(exp(input)))`, without overflow."""
    def long(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as int64; itself, if it is that already."""
    def lt(self, other: Operand) -> Tensor:
        """`input < other`, element by element."""
    def lt_(self, other: Operand) -> Tensor:
        """As `lt`, but in place."""
    @property
    def mH(self) -> Tensor:
        """The conjugate, with the last two dimensions swapped."""
    @property
    def mT(self) -> Tensor:
        """A view with the last two dimensions swapped."""
    def map_(self, tensor: Tensor, callable: Callable[[Any, Any], Any]) -> Tensor:
        """Replace each element by `callable` of it and its partner in `tensor`, in a Python loop."""
    def masked_fill(self, mask: Tensor, value: Operand) -> Tensor:
        """`value` where the bool `mask` is true, else `input`."""
    def masked_fill_(self, mask: Tensor, value: Operand) -> Tensor:
        """As `masked_fill`, but in place."""
    def matmul(self, other: Tensor) -> Tensor:
        """`input @ other`. Leading dimensions broadcast, and a vector is a row or a column."""
    def max(self, dim: builtins.int | Tensor | None = None, keepdim: builtins.bool = False) -> Any:
        """The largest value; along `dim`, values and indices; with a second tensor, `maximum`."""
    def maximum(self, other: Tensor) -> Tensor:
        """The greater of each pair. NaN wins, and a tie splits the gradient."""
    def mean(self, dim: Dims = None, keepdim: builtins.bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The arithmetic mean."""
    def min(self, dim: builtins.int | Tensor | None = None, keepdim: builtins.bool = False) -> Any:
        """The smallest value; along `dim`, values and indices; with a second tensor, `minimum`."""
    def minimum(self, other: Tensor) -> Tensor:
        """The smaller of each pair. NaN wins, and a tie splits the gradient."""
    def mm(self, mat2: Tensor) -> Tensor:
        """The product of two matrices."""
    def movedim(self, source: Sizes, destination: Sizes) -> Tensor:
        """A view with the dimensions `source` at `destination`, and the others in their old order."""
    def mul(self, other: Operand) -> Tensor:
        """`input * other`."""
    def mul_(self, other: Operand) -> Tensor:
        """As `mul`, but in place."""
    def multinomial(self, num_samples: builtins.int, replacement: builtins.bool = False, *, generator: Generator | None = None) -> Tensor:
        """Indices into each row of `input`, drawn with chances in proportion to its values."""
    def multiply(self, other: Operand) -> Tensor:
        """`input * other`."""
    def multiply_(self, other: Operand) -> Tensor:
        """As `mul`, but in place."""
    def mv(self, vec: Tensor) -> Tensor:
        """A matrix times a vector."""
    def narrow(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
        """The view of `length` places along `dim`, from `start`."""
    @property
    def nbytes(self) -> builtins.int:
        """The number of bytes in all elements."""
    def ndimension(self) -> builtins.int:
        """The number of dimensions."""
    def ne(self, other: Operand) -> Tensor:
        """`input != other`, element by element."""
    def ne_(self, other: Operand) -> Tensor:
        """As `ne`, but in place."""
    def neg(self) -> Tensor:
        """`-input`."""
    def neg_(self) -> Tensor:
        """As `neg`, but in place."""
    def negative(self) -> Tensor:
        """`-input`."""
    def negative_(self) -> Tensor:
        """As `neg`, but in place."""
    def nelement(self) -> builtins.int:
        """The number of elements."""
    def new(self, *args: Any, device: object = None) -> Tensor:
        """A tensor of this one's dtype, from sizes or from data."""
    def new_empty(self, *sizes: Sizes, size: Sequence[builtins.int] | None = None, dtype: DType = None, device: object = None, requires_grad: builtins.bool = False) -> Tensor:
        """As `empty`, but by default of this tensor's dtype."""
    def new_empty_strided(self, size: Sequence[builtins.int], stride: Sequence[builtins.int], *, dtype: DType = None, **options: Any) -> Tensor:
        """As `empty_strided`, but by default of this tensor's dtype."""
    def new_full(self, size: Sequence[builtins.int], fill_value: Scalar, *, dtype: DType = None, device: object = None, requires_grad: builtins.bool = False) -> Tensor:
        """As `full`, but by default of this tensor's dtype."""
    def new_ones(self, *sizes: Sizes, size: Sequence[builtins.int] | None = None, dtype: DType = None, device: object = None, requires_grad: builtins.bool = False) -> Tensor:
        """As `ones`, but by default of this tensor's dtype."""
    def new_tensor(self, data: Any, *, dtype: DType = None, device: object = None, requires_grad: builtins.bool = False) -> Tensor:
        """As `tensor`, but by default of this tensor's dtype."""
    def new_zeros(self, *sizes: Sizes, size: Sequence[builtins.int] | None = None, dtype: DType = None, device: object = None, requires_grad: builtins.bool = False) -> Tensor:
        """As `zeros`, but by default of this tensor's dtype."""
    def nonzero(self, *, as_tuple: builtins.bool = False) -> Any:
        """The indices of the elements that are not zero: a row each, or a vector per dimension."""
    def norm(self, p: builtins.float | str | None = 'fro', dim: Dims = None, keepdim: builtins.bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The p-norm of the elements, taken as a vector. The default is the Euclidean one."""
    def normal_(self, mean: builtins.float = 0, std: builtins.float = 1, *, generator: Generator | None = None) -> Tensor:
        """Fill with normal numbers."""
    def not_equal(self, other: Operand) -> Tensor:
        """`input != other`, element by element."""
    def not_equal_(self, other: Operand) -> Tensor:
        """As `ne`, but in place."""
    def numel(self) -> builtins.int:
        """The number of elements."""
    def numpy(self, *, force: builtins.bool = False) -> Array:
        """A NumPy array on the same memory. A tensor that requires grad needs `force`."""
    def outer(self, vec2: Tensor) -> Tensor:
        """The matrix of all products of two vectors' elements."""
    def permute(self, *order: Sizes, dims: Sequence[builtins.int] | None = None) -> Tensor:
        """A view whose dimension i is the input's dimension `order[i]`."""
    def pow(self, exponent: Operand) -> Tensor:
        """`input ** exponent`."""
    def pow_(self, exponent: Operand) -> Tensor:
        """As `pow`, but in place."""
    def prod(self, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The product. Integers and bools multiply as int64."""
    def random_(self, from_: builtins.int | None = None, to: Any = Ellipsis, *, generator: Generator | None = None, **from_keyword: builtins.int) -> Tensor:
        """Fill with uniform whole numbers: `random_(to)` or `random_(from_, to)`, without `to` itself.

        With no `to`, they go as far as the dtype holds every whole number.
        """
    @property
    def real(self) -> Tensor:
        """A view of the real parts. A real tensor gives itself."""
    @real.setter
    def real(self, value: Tensor) -> None: ...
    def reciprocal(self) -> Tensor:
        """`1 / input`."""
    def reciprocal_(self) -> Tensor:
        """As `reciprocal`, but in place."""
    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call `hook` with this tensor's gradient in each sweep. It may return a replacement."""
    def register_post_accumulate_grad_hook(self, hook: Callable[[Tensor], None]) -> RemovableHandle:
        """Call `hook` with this leaf each time that `backward` has added to its `.grad`."""
    def relu(self) -> Tensor:
        """`max(input, 0)`. Its slope at 0 counts as 0."""
    def relu_(self) -> Tensor:
        """As `relu`, but in place."""
    def remainder(self, other: Operand) -> Tensor:
        """`input % other`, which has the sign of `other`."""
    def remainder_(self, other: Operand) -> Tensor:
        """As `remainder`, but in place."""
    def repeat(self, *repeats: Sizes) -> Tensor:
        """A copy, tiled this many times along each dimension."""
    def requires_grad_(self, requires_grad: builtins.bool = True) -> Tensor:
        """Set `requires_grad`, and return this tensor."""
    def reshape(self, *sizes: Sizes, shape: Sequence[builtins.int] | None = None) -> Tensor:
        """The same elements in another shape: a view where the strides allow one, else a copy.

        One size may be -1, and is then worked out from the others.
        """
    def reshape_as(self, other: Tensor) -> Tensor:
        """`reshape` to the shape of `other`."""
    def resize_(self, *sizes: Sizes, size: Sequence[builtins.int] | None = None, memory_format: formats.Format = None) -> Tensor:
        """Take a new shape, on the same memory from the first element on if there is enough of it.

        Otherwise the memory is copied to a longer one, and views keep the old.
        """
    def resize_as_(self, the_template: Tensor, *, memory_format: formats.Format = None) -> Tensor:
        """As `resize_`, to the shape of another tensor."""
    def resolve_conj(self) -> Tensor:
        """The tensor itself, since `conj` is never put off until later."""
    def resolve_neg(self) -> Tensor:
        """The tensor itself, since negation is never put off until later."""
    def retain_grad(self) -> None:
        """Have `backward` fill this tensor's `.grad`, although it is not a leaf."""
    def round(self, *, decimals: builtins.int = 0) -> Tensor:
        """Round to `decimals` places. Halves go to the even neighbour."""
    def round_(self, *, decimals: builtins.int = 0) -> Tensor:
        """As `round`, but in place."""
    def rsqrt(self) -> Tensor:
        """`1 / sqrt(input)`."""
    def rsqrt_(self) -> Tensor:
        """As `rsqrt`, but in place."""
    def select(self, dim: builtins.int, index: builtins.int) -> Tensor:
        """The view at `index` along `dim`, without that dimension."""
    def set_(self, source: Tensor | UntypedStorage | None = None, storage_offset: builtins.int = 0, size: Sequence[builtins.int] | None = None, stride: Sequence[builtins.int] | None = None) -> Tensor:
        """Share the memory of `source`: as it is laid out there, or as the other arguments say."""
    def sgn(self) -> Tensor:
        """`input / abs(input)`, and 0 at 0. For real numbers this is `sign`."""
    def sgn_(self) -> Tensor:
        """As `sgn`, but in place."""
    def short(self, *, memory_format: formats.Format = None) -> Tensor:
        """This tensor as int16; itself, if it is that already."""
    def sigmoid(self) -> Tensor:
        """The logistic function, `1 / (1 + exp(-input))`."""
    def sigmoid_(self) -> Tensor:
        """As `sigmoid`, but in place."""
    def sign(self) -> Tensor:
        """-1, 0 or 1. NaN gives 0."""
    def sign_(self) -> Tensor:
        """As `sign`, but in place."""
    def sin(self) -> Tensor:
        """The sine, of radians."""
    def sin_(self) -> Tensor:
        """As `sin`, but in place."""
    def sinh(self) -> Tensor:
        """The hyperbolic sine."""
    def sinh_(self) -> Tensor:
        """As `sinh`, but in place."""
    def size(self, dim: builtins.int | None = None) -> Any:
        """The shape, or the size of one dimension."""
    def softmax(self, dim: builtins.int, dtype: dtypes.dtype | None = None) -> Tensor:
        """`exp(input)`, scaled to sum to 1 along `dim`."""
    def sort(self, dim: builtins.int = -1, descending: builtins.bool = False, *, stable: builtins.bool = False) -> ValuesAndIndices:
        """The values sorted along `dim`, and `argsort`."""
    def split(self, split_size_or_sections: builtins.int | Sequence[builtins.int], dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Views along `dim`: of one size (the last may be smaller), or of the sizes listed."""
    def sqrt(self) -> Tensor:
        """The square root."""
    def sqrt_(self) -> Tensor:
        """As `sqrt`, but in place."""
    def square(self) -> Tensor:
        """`input ** 2`."""
    def square_(self) -> Tensor:
        """As `square`, but in place."""
    def squeeze(self, dim: Sizes | None = None) -> Tensor:
        """Drop the dimensions of size 1: all of them, or those among `dim`."""
    def squeeze_(self, dim: Sizes | None = None) -> Tensor:
        """As `squeeze`, but in place."""
    def std(self, dim: Dims = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: builtins.float | None = None) -> Tensor:
        """The standard deviation: the square root of `var`."""
    def stft(self, n_fft: builtins.int, hop_length: builtins.int | None = None, win_length: builtins.int | None = None, window: Tensor | None = None, center: builtins.bool = True, pad_mode: str = 'reflect', normalized: builtins.bool = False, onesided: builtins.bool | None = None, return_complex: builtins.bool | None = None, align_to_window: builtins.bool | None = None) -> Tensor:
        """The transforms of frames of `n_fft` samples, as `([batch,] frequency, frame)`.

        The frames start `hop_length` apart, and each is multiplied by `window`. With `center`, the
        signal is first padded so that frame t has its middle at sample `t * hop_length`.
        """
    def storage_offset(self) -> builtins.int:
        """How many elements into its base's memory this view starts."""
    def stride(self, dim: builtins.int | None = None) -> Any:
        """How many elements apart neighbours are in memory, along each dimension or along one."""
    def sub(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """`input - alpha * other`."""
    def sub_(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """As `sub`, but in place."""
    def subtract(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """`input - alpha * other`."""
    def subtract_(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """As `sub`, but in place."""
    def sum(self, dim: Dims = None, keepdim: builtins.bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The sum. Integers and bools add up as int64."""
    def t(self) -> Tensor:
        """The transpose of a matrix, as a view."""
    def t_(self) -> Tensor:
        """As `t`, but in place."""
    def tan(self) -> Tensor:
        """The tangent, of radians."""
    def tan_(self) -> Tensor:
        """As `tan`, but in place."""
    def tanh(self) -> Tensor:
        """The hyperbolic tangent."""
    def tanh_(self) -> Tensor:
        """As `tanh`, but in place."""
    def to(self, *targets: Any, dtype: dtypes.dtype | None = None, device: object = None, non_blocking: builtins.bool = False, copy: builtins.bool = False, memory_format: formats.Format = None) -> Tensor:
        """This tensor with the given dtype, or that of another tensor. The only device is "cpu"."""
    def to_dense(self) -> Tensor:
        """This tensor, which is dense already."""
    def tolist(self) -> Any:
        """The values, as nested Python lists."""
    def trace(self) -> Tensor:
        """The sum of a matrix's diagonal."""
    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """A view with two dimensions swapped."""
    def transpose_(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """As `transpose`, but in place."""
    def tril(self, diagonal: builtins.int = 0) -> Tensor:
        """A copy of each matrix with zeros above a diagonal. The main one is 0, and 1 is above it."""
    def tril_(self, diagonal: builtins.int = 0) -> Tensor:
        """As `tril`, but in place."""
    def triu(self, diagonal: builtins.int = 0) -> Tensor:
        """A copy of each matrix with zeros below a diagonal. The main one is 0, and 1 is above it."""
    def triu_(self, diagonal: builtins.int = 0) -> Tensor:
        """As `triu`, but in place."""
    def true_divide(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """`input / other`; with `rounding_mode` "floor" or "trunc", rounded down or toward zero."""
    def true_divide_(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """As `div`, but in place."""
    def trunc(self) -> Tensor:
        """Round toward zero."""
    def trunc_(self) -> Tensor:
        """As `trunc`, but in place."""
    def type(self, dtype: dtypes.dtype | TensorType | str | None = None, non_blocking: builtins.bool = False) -> Any:
        """The name of the tensor's type, or the tensor converted to the given one."""
    def type_as(self, other: Tensor) -> Tensor:
        """This tensor with the dtype of `other`."""
    def unbind(self, dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """A view for each place along `dim`, without that dimension."""
    def unflatten(self, dim: builtins.int, sizes: Sequence[builtins.int]) -> Tensor:
        """Split one dimension into several. One size may be -1."""
    def unfold(self, dimension: builtins.int, size: builtins.int, step: builtins.int) -> Tensor:
        """A view of all windows of `size` along a dimension, `step` apart, in a new last dimension."""
    def uniform_(self, from_: builtins.float = 0, to: builtins.float = 1, *, generator: Generator | None = None, **from_keyword: builtins.float) -> Tensor:
        """Fill with uniform numbers from `from_` up to but not including `to`."""
    def unsqueeze(self, dim: builtins.int) -> Tensor:
        """Insert a dimension of size 1."""
    def unsqueeze_(self, dim: builtins.int) -> Tensor:
        """As `unsqueeze`, but in place."""
    def untyped_storage(self) -> UntypedStorage:
        """The whole stretch of memory that this tensor lies in."""
    def var(self, dim: Dims = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: builtins.float | None = None) -> Tensor:
        """The variance, dividing by the count less `correction`: 1, or 0 if not `unbiased`."""
    def view(self, *shape: Sizes) -> Tensor:
        """As `reshape`, but refusing to copy."""
    def view_as(self, other: Tensor) -> Tensor:
        """`view` in the shape of `other`."""
    def where(self, condition: Tensor, other: Operand) -> Tensor:
        """This tensor where the condition holds, else `other`."""
    def zero_(self) -> Tensor:
        """Set every element to zero."""
