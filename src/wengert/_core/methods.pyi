# Written by tools/write_method_stub.py; do not edit.
import builtins
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np

from wengert._core import dtypes, memory_formats
from wengert._core.hooks import RemovableHandle
from wengert._core.rng import Generator
from wengert._core.shapes import Array, Shape, Sizes
from wengert._core.tensor import Tensor
from wengert._ops.linalg.aliases import Qr, Reflectors, Slogdet, Svd, TriangularSolution
from wengert._ops.pointwise.float_bits import MantissaAndExponent
from wengert._ops.reduce.histograms import Histogram
from wengert._ops.reduce.reductions import Dims, Extremes
from wengert._ops.support.promotion import Number, Operand, Scalar
from wengert._ops.support.return_types import ValuesAndIndices
from wengert._ops.tensors.creation import DType
from wengert._ops.tensors.legacy_types import TensorType
from wengert._ops.tensors.storage_types import Storage, TypedStorage, UntypedStorage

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
    def __delitem__(self, key: Any) -> None: ...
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
    def __matmul__(self, other: Any) -> Tensor: ...
    def __mod__(self, other: Operand | Array) -> Tensor: ...
    def __mul__(self, other: Operand | Array) -> Tensor: ...
    def __ne__(self, other: Any) -> Tensor: ...  # type: ignore[override]
    def __neg__(self) -> Tensor: ...
    def __new__(cls, *args: Any, device: object = None) -> Self: ...
    def __or__(self, other: Operand | Array) -> Tensor: ...
    @property
    def __pandas_priority__(self) -> builtins.int:
        """The operand with the higher one answers an operator. A Series has 3000, a DataFrame 4000.

            A DataFrame can take a row of plain values itself, as in `table - means`.
    
        """
    def __pos__(self) -> Tensor: ...
    def __pow__(self, other: Operand | Array) -> Tensor: ...
    def __radd__(self, other: Operand | Array) -> Tensor: ...
    def __rand__(self, other: Operand | Array) -> Tensor: ...
    def __rdiv__(self, other: Operand) -> Tensor: ...
    def __reduce__(self) -> tuple[Any, ...]: ...
    def __repr__(self) -> str: ...
    def __rfloordiv__(self, other: Operand | Array) -> Tensor: ...
    def __rlshift__(self, other: Operand | Array) -> Tensor: ...
    def __rmatmul__(self, other: Any) -> Tensor: ...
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
    def _is_view(self) -> builtins.bool: ...
    def _make_subclass(self, data: Tensor, require_grad: builtins.bool = False) -> Tensor:
        """A leaf of class `cls` on the memory of `data`."""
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
    def acosh(self) -> Tensor:
        """The inverse hyperbolic cosine."""
    def acosh_(self) -> Tensor:
        """As `acosh`, but in place."""
    def add(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """`input + alpha * other`."""
    def add_(self, other: Operand, *, alpha: Scalar = 1) -> Tensor:
        """As `add`, but in place."""
    def addbmm(self, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
        """As `addmm`, with the sum of the products of two batches of matrices."""
    def addbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
        """As `addbmm`, but in place."""
    def addcdiv(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
        """`input + value * tensor1 / tensor2`."""
    def addcdiv_(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
        """As `addcdiv`, but in place."""
    def addcmul(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
        """`input + value * tensor1 * tensor2`."""
    def addcmul_(self, tensor1: Tensor, tensor2: Tensor, *, value: Scalar = 1) -> Tensor:
        """As `addcmul`, but in place."""
    def addmm(self, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
        """`beta * input + alpha * (mat1 @ mat2)`. With `beta` 0, even NaN in `input` is left out."""
    def addmm_(self, mat1: Tensor, mat2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
        """As `addmm`, but in place."""
    def addmv(self, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
        """As `addmm`, with a matrix times a vector."""
    def addmv_(self, mat: Tensor, vec: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
        """As `addmv`, but in place."""
    def addr(self, vec1: Tensor, vec2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
        """As `addmm`, with the outer product of two vectors."""
    def addr_(self, vec1: Tensor, vec2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
        """As `addr`, but in place."""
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
    def aminmax(self, *, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Extremes:
        """`amin` and `amax`."""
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
    def arccosh(self) -> Tensor:
        """The inverse hyperbolic cosine."""
    def arccosh_(self) -> Tensor:
        """As `acosh`, but in place."""
    def arcsin(self) -> Tensor:
        """The inverse sine, in radians."""
    def arcsin_(self) -> Tensor:
        """As `asin`, but in place."""
    def arcsinh(self) -> Tensor:
        """The inverse hyperbolic sine."""
    def arcsinh_(self) -> Tensor:
        """As `asinh`, but in place."""
    def arctan(self) -> Tensor:
        """The inverse tangent, in radians."""
    def arctan2(self, other: Tensor) -> Tensor:
        """The angle of the point (`other`, `input`), in radians."""
    def arctan2_(self, other: Tensor) -> Tensor:
        """As `atan2`, but in place."""
    def arctan_(self) -> Tensor:
        """As `atan`, but in place."""
    def arctanh(self) -> Tensor:
        """The inverse hyperbolic tangent."""
    def arctanh_(self) -> Tensor:
        """As `atanh`, but in place."""
    def argmax(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Tensor:
        """The index of the first largest value along `dim`, or in the flattened tensor."""
    def argmin(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Tensor:
        """The index of the first smallest value along `dim`, or in the flattened tensor."""
    def argsort(self, dim: builtins.int = -1, descending: builtins.bool = False, *, stable: builtins.bool | None = False) -> Tensor:
        """The indices that sort along `dim`. NaN counts as largest. The sort is always stable."""
    def argwhere(self) -> Tensor:
        """The indices of the elements that are not zero, a row each."""
    def as_strided(self, size: Sequence[builtins.int], stride: Sequence[builtins.int], storage_offset: builtins.int | None = None) -> Tensor:
        """A view of the base's memory with any shape and strides that stay within it."""
    def as_strided_(self, size: Sequence[builtins.int], stride: Sequence[builtins.int], storage_offset: builtins.int | None = None) -> Tensor:
        """As `as_strided`, but in place."""
    def as_strided_scatter(self, src: Tensor, size: Sequence[builtins.int], stride: Sequence[builtins.int], storage_offset: builtins.int | None = None) -> Tensor:
        """`input` with `src` in place of `input.as_strided(size, stride, storage_offset)`."""
    def as_subclass(self, cls: Any) -> Tensor:
        """A view of the whole tensor that is an instance of `cls`."""
    def asin(self) -> Tensor:
        """The inverse sine, in radians."""
    def asin_(self) -> Tensor:
        """As `asin`, but in place."""
    def asinh(self) -> Tensor:
        """The inverse hyperbolic sine."""
    def asinh_(self) -> Tensor:
        """As `asinh`, but in place."""
    def astype(self, dtype: Any, *, copy: builtins.bool = True) -> Tensor:
        """As `to`, for a dtype of NumPy's or wengert's. It copies unless `copy` is False."""
    def atan(self) -> Tensor:
        """The inverse tangent, in radians."""
    def atan2(self, other: Tensor) -> Tensor:
        """The angle of the point (`other`, `input`), in radians."""
    def atan2_(self, other: Tensor) -> Tensor:
        """As `atan2`, but in place."""
    def atan_(self) -> Tensor:
        """As `atan`, but in place."""
    def atanh(self) -> Tensor:
        """The inverse hyperbolic tangent."""
    def atanh_(self) -> Tensor:
        """As `atanh`, but in place."""
    def backward(self, gradient: Tensor | None = None, retain_graph: builtins.bool | None = None, create_graph: builtins.bool = False, inputs: Tensor | Sequence[Tensor] | None = None, **unknown: Any) -> None:
        """Add this tensor's gradient, weighted by the seed `gradient`, to each leaf's `.grad`.

        A scalar needs no seed. The sweep frees the values that the graph saved unless `retain_graph`.
        With `create_graph`, the gradients have a history too. `inputs` limits who receives one.
        """
    def baddbmm(self, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
        """As `addmm`, with the products of two batches of matrices."""
    def baddbmm_(self, batch1: Tensor, batch2: Tensor, *, beta: Scalar = 1, alpha: Scalar = 1) -> Tensor:
        """As `baddbmm`, but in place."""
    def bernoulli(self, p: builtins.float | None = None, *, generator: Generator | None = None) -> Tensor:
        """1 with the probabilities in `input`, or with the one probability `p`; and otherwise 0."""
    def bernoulli_(self, p: builtins.float | Tensor = 0.5, *, generator: Generator | None = None) -> Tensor:
        """Fill with 1 at probability `p`, a number or a tensor that broadcasts, and else with 0."""
    def bfloat16(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as bfloat16; itself, if it is that already."""
    def bincount(self, weights: Tensor | None = None, minlength: builtins.int = 0) -> Tensor:
        """How often each of 0, 1, ... occurs, or its `weights` summed, in `minlength` bins or more."""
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
    def bool(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as bool; itself, if it is that already."""
    def broadcast_to(self, size: Sizes, *more: builtins.int) -> Tensor:
        """The same as `input.expand(size, *more)`."""
    def byte(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as uint8; itself, if it is that already."""
    def cauchy_(self, median: builtins.float = 0, sigma: builtins.float = 1, *, generator: Generator | None = None) -> Tensor:
        """Fill with Cauchy numbers. Half of them lie within `sigma` of the median."""
    def cdouble(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as complex128; itself, if it is that already."""
    def ceil(self) -> Tensor:
        """Round up."""
    def ceil_(self) -> Tensor:
        """As `ceil`, but in place."""
    def cfloat(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as complex64; itself, if it is that already."""
    def char(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as int8; itself, if it is that already."""
    def cholesky(self, upper: builtins.bool = False) -> Tensor:
        """See `linalg.cholesky`."""
    def cholesky_inverse(self, upper: builtins.bool = False) -> Tensor:
        """The inverse of the matrix whose lower or upper Cholesky factor is `input`."""
    def cholesky_solve(self, input2: Tensor, upper: builtins.bool = False) -> Tensor:
        """The X with `A @ X == input`, where `input2` is A's lower or upper Cholesky factor."""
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
    def clone(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """A copy in new memory. Gradients flow back through it."""
    def conj(self) -> Tensor:
        """The complex conjugate, in new memory. A real tensor gives itself."""
    def conj_physical(self) -> Tensor:
        """The same as `conj`."""
    def conj_physical_(self) -> Tensor:
        """As `conj_physical`, but in place."""
    def conjugate(self) -> Tensor:
        """NumPy's name for `conj`."""
    def contiguous(self, *, memory_format: memory_formats.memory_format = ...) -> Tensor:
        """This tensor if it is contiguous, and otherwise a copy that is."""
    def copy(self) -> Tensor:
        """NumPy's name for `clone`."""
    def copy_(self, src: Operand, non_blocking: builtins.bool = False) -> Tensor:
        """Overwrite with `src`, broadcast and converted. On a CPU, every copy blocks."""
    def copysign(self, other: Operand) -> Tensor:
        """The magnitude of `input` with the sign of `other`."""
    def copysign_(self, other: Operand) -> Tensor:
        """As `copysign`, but in place."""
    def corrcoef(self) -> Tensor:
        """Pearson's correlation matrix of variables in rows, whose observations are the columns."""
    def cos(self) -> Tensor:
        """The cosine, of radians."""
    def cos_(self) -> Tensor:
        """As `cos`, but in place."""
    def cosh(self) -> Tensor:
        """The hyperbolic cosine."""
    def cosh_(self) -> Tensor:
        """As `cosh`, but in place."""
    def count_nonzero(self, dim: Dims = None) -> Tensor:
        """How many elements are not zero."""
    def cov(self, *, correction: builtins.int = 1, fweights: Tensor | None = None, aweights: Tensor | None = None) -> Tensor:
        """The covariance matrix of variables in rows, whose observations are the columns.

        `fweights` count how often each observation was made, and `aweights` say how much it matters.
        """
    def cpu(self, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor, which is on the CPU already."""
    def cross(self, other: Tensor, dim: builtins.int | None = None) -> Tensor:
        """The cross product of the 3-vectors along `dim`: by default, the first one of size 3."""
    def cuda(self, device: object = None, non_blocking: builtins.bool = False) -> Tensor:
        """Refused: wengert runs on the CPU only."""
    def cummax(self, dim: builtins.int) -> ValuesAndIndices:
        """The largest value so far along `dim`, and its index: the last of equals. NaN wins."""
    def cummin(self, dim: builtins.int) -> ValuesAndIndices:
        """The smallest value so far along `dim`, and its index: the last of equals. NaN wins."""
    def cumprod(self, dim: builtins.int, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The running product along `dim`. Integers and bools multiply as int64."""
    def cumprod_(self, dim: builtins.int, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """As `cumprod`, but in place."""
    def cumsum(self, dim: builtins.int, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The running sum along `dim`. Integers and bools add up as int64."""
    def cumsum_(self, dim: builtins.int, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """As `cumsum`, but in place."""
    @property
    def data(self) -> Tensor:
        """As `detach()`, but writes to it go unnoticed by `backward`."""
    @data.setter
    def data(self, value: Tensor) -> None: ...
    def data_ptr(self) -> builtins.int:
        """The address of the first element."""
    def deg2rad(self) -> Tensor:
        """Degrees as radians."""
    def deg2rad_(self) -> Tensor:
        """As `deg2rad`, but in place."""
    def dense_dim(self) -> builtins.int:
        """How many dimensions are dense: all, in a dense tensor."""
    def det(self) -> Tensor:
        """See `linalg.det`."""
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
    def diagonal_scatter(self, src: Tensor, offset: builtins.int = 0, dim1: builtins.int = 0, dim2: builtins.int = 1) -> Tensor:
        """`input` with `src` in place of `input.diagonal(offset, dim1, dim2)`."""
    def diff(self, n: builtins.int = 1, dim: builtins.int = -1, prepend: Tensor | None = None, append: Tensor | None = None) -> Tensor:
        """Each element less the one before it along `dim`, `n` times over. The ends join on first."""
    def digamma(self) -> Tensor:
        """The derivative of `lgamma`."""
    def digamma_(self) -> Tensor:
        """As `digamma`, but in place."""
    def dim(self) -> builtins.int:
        """The number of dimensions."""
    def dim_order(self) -> Shape:
        """The dimensions in the order that they have in memory, from the outermost in."""
    def dist(self, other: Tensor, p: builtins.float = 2) -> Tensor:
        """The p-norm of `input - other`."""
    def div(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """`input / other`; with `rounding_mode` "floor" or "trunc", rounded down or toward zero."""
    def div_(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """As `div`, but in place."""
    def divide(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """`input / other`; with `rounding_mode` "floor" or "trunc", rounded down or toward zero."""
    def divide_(self, other: Operand, *, rounding_mode: str | None = None) -> Tensor:
        """As `div`, but in place."""
    def dot(self, tensor: Any) -> Tensor:
        """The inner product of two vectors. Of other shapes, and with an array, as `np.dot`."""
    def double(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as float64; itself, if it is that already."""
    def dsplit(self, indices_or_sections: builtins.int | Sequence[builtins.int]) -> tuple[Tensor, ...]:
        """`tensor_split` along the third dimension. Sections must be equal."""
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
    def erfc(self) -> Tensor:
        """`1 - erf(input)`, accurate in the tail."""
    def erfc_(self) -> Tensor:
        """As `erfc`, but in place."""
    def erfinv(self) -> Tensor:
        """The inverse of `erf`."""
    def erfinv_(self) -> Tensor:
        """As `erfinv`, but in place."""
    def exp(self) -> Tensor:
        """e to the power of each element."""
    def exp2(self) -> Tensor:
        """2 to the power of each element."""
    def exp2_(self) -> Tensor:
        """As `exp2`, but in place."""
    def exp_(self) -> Tensor:
        """As `exp`, but in place."""
    def expand(self, *sizes: Sizes, size: Sequence[builtins.int] | None = None) -> Tensor:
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
    def fix(self) -> Tensor:
        """Round toward zero."""
    def fix_(self) -> Tensor:
        """As `trunc`, but in place."""
    def flatten(self, start_dim: builtins.int = 0, end_dim: builtins.int = -1) -> Tensor:
        """Merge the dimensions from `start_dim` to `end_dim` into one."""
    def flip(self, *along: Sizes, dims: Sequence[builtins.int] | None = None) -> Tensor:
        """A copy in reverse order along the given dimensions."""
    def fliplr(self) -> Tensor:
        """A copy with the columns in reverse order."""
    def flipud(self) -> Tensor:
        """A copy with the rows in reverse order."""
    def float(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as float32; itself, if it is that already."""
    def float_power(self, exponent: Operand) -> Tensor:
        """`input ** exponent`, in double precision."""
    def float_power_(self, exponent: Operand) -> Tensor:
        """As `float_power`, but in place."""
    def floor(self) -> Tensor:
        """Round down."""
    def floor_(self) -> Tensor:
        """As `floor`, but in place."""
    def floor_divide(self, other: Operand) -> Tensor:
        """`input // other`: the quotient, rounded down."""
    def floor_divide_(self, other: Operand) -> Tensor:
        """As `floor_divide`, but in place."""
    def fmax(self, other: Tensor) -> Tensor:
        """The greater of each pair. NaN loses, and `input` takes a tie's gradient."""
    def fmin(self, other: Tensor) -> Tensor:
        """The smaller of each pair. NaN loses, and `input` takes a tie's gradient."""
    def fmod(self, other: Operand) -> Tensor:
        """The remainder that has the sign of `input`."""
    def fmod_(self, other: Operand) -> Tensor:
        """As `fmod`, but in place."""
    def frac(self) -> Tensor:
        """The part after the point, which has the sign of `input`."""
    def frac_(self) -> Tensor:
        """As `frac`, but in place."""
    def frexp(self) -> MantissaAndExponent:
        """A mantissa of magnitude from 0.5 up to 1, and an int32 exponent of 2."""
    def gather(self, dim: builtins.int, index: Tensor, *, sparse_grad: builtins.bool = False) -> Tensor:
        """For each place in `index`, the input's element at that place, but at `index` along `dim`."""
    def gcd(self, other: Tensor) -> Tensor:
        """The greatest common divisor, which is never negative."""
    def gcd_(self, other: Tensor) -> Tensor:
        """As `gcd`, but in place."""
    def ge(self, other: Operand) -> Tensor:
        """`input >= other`, element by element."""
    def ge_(self, other: Operand) -> Tensor:
        """As `ge`, but in place."""
    def geometric_(self, p: builtins.float, *, generator: Generator | None = None) -> Tensor:
        """Fill with the number of trials up to the first success, each of probability `p`."""
    def geqrf(self) -> Reflectors:
        """The QR factorization as Householder reflections, for `orgqr` and `ormqr`. No derivative."""
    def ger(self, vec2: Tensor) -> Tensor:
        """The matrix of all products of two vectors' elements."""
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
    def half(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as float16; itself, if it is that already."""
    def heaviside(self, values: Tensor) -> Tensor:
        """0 below zero, 1 above it, and `values` at it."""
    def heaviside_(self, values: Tensor) -> Tensor:
        """As `heaviside`, but in place."""
    def histc(self, bins: builtins.int = 100, min: builtins.float = 0, max: builtins.float = 0) -> Tensor:
        """The counts in equal bins from `min` to `max`, or if those are equal, over all the values."""
    def histogram(self, bins: builtins.int | Tensor = 100, *, range: Sequence[builtins.float] | None = None, weight: Tensor | None = None, density: builtins.bool = False) -> Histogram:
        """The counts, or sums of `weight`, in so many equal bins over `range`, or between given edges.

        A bin holds its left edge, and the last holds both. With `density`, the integral is 1.
        """
    def hsplit(self, indices_or_sections: builtins.int | Sequence[builtins.int]) -> tuple[Tensor, ...]:
        """`tensor_split` along the second dimension, or along a vector. Sections must be equal."""
    def hypot(self, other: Tensor) -> Tensor:
        """`sqrt(input ** 2 + other ** 2)`, without overflow."""
    def hypot_(self, other: Tensor) -> Tensor:
        """As `hypot`, but in place."""
    def i0(self) -> Tensor:
        """The modified Bessel function of the first kind and order 0."""
    def i0_(self) -> Tensor:
        """As `i0`, but in place."""
    def igamma(self, other: Operand) -> Tensor:
        """The probability below `other` in a gamma distribution of shape `input` and rate 1."""
    def igamma_(self, other: Operand) -> Tensor:
        """As `igamma`, but in place."""
    def igammac(self, other: Operand) -> Tensor:
        """`1 - igamma(input, other)`, accurate in the tail."""
    def igammac_(self, other: Operand) -> Tensor:
        """As `igammac`, but in place."""
    @property
    def imag(self) -> Tensor:
        """A view of a complex tensor's imaginary parts."""
    @imag.setter
    def imag(self, value: Tensor) -> None: ...
    def index_add(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: Scalar = 1) -> Tensor:
        """`input` with `alpha * source` added to the slices at `index` along `dim`."""
    def index_add_(self, dim: builtins.int, index: Tensor, source: Tensor, *, alpha: Scalar = 1) -> Tensor:
        """As `index_add`, but in place."""
    def index_copy(self, dim: builtins.int, index: Tensor, source: Tensor) -> Tensor:
        """`input` with the slices of `source` at `index` along `dim`."""
    def index_copy_(self, dim: builtins.int, index: Tensor, source: Tensor) -> Tensor:
        """As `index_copy`, but in place."""
    def index_fill(self, dim: builtins.int, index: Tensor, value: Operand) -> Tensor:
        """`input` with `value`, a number or a 0-d tensor, in the slices at `index` along `dim`."""
    def index_fill_(self, dim: builtins.int, index: Tensor, value: Operand) -> Tensor:
        """As `index_fill`, but in place."""
    def index_put(self, indices: Sequence[Tensor], values: Tensor, accumulate: builtins.bool = False) -> Tensor:
        """`input` with `values` at `indices`, or added there. Repeated indices add up."""
    def index_put_(self, indices: Sequence[Tensor], values: Tensor, accumulate: builtins.bool = False) -> Tensor:
        """As `index_put`, but in place."""
    def index_reduce(self, dim: builtins.int, index: Tensor, source: Tensor, reduce: str, *, include_self: builtins.bool = True) -> Tensor:
        """As `index_add`, but slices that meet give their "prod", "mean", "amax" or "amin".

        Without `include_self`, the input counts only where nothing else arrives.
        """
    def index_reduce_(self, dim: builtins.int, index: Tensor, source: Tensor, reduce: str, *, include_self: builtins.bool = True) -> Tensor:
        """As `index_reduce`, but in place."""
    def index_select(self, dim: builtins.int, index: Tensor) -> Tensor:
        """The slices at `index` along `dim`."""
    def inner(self, other: Tensor) -> Tensor:
        """Sum products over the last dimension of both. With a 0-d tensor, the plain product."""
    def int(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as int32; itself, if it is that already."""
    def inverse(self) -> Tensor:
        """See `linalg.inv`."""
    def is_complex(self) -> builtins.bool:
        """Whether the dtype is a complex one."""
    def is_conj(self) -> builtins.bool:
        """Always False, since `conj` is never put off until later."""
    def is_contiguous(self, memory_format: memory_formats.memory_format = ...) -> builtins.bool:
        """Whether the elements lie in memory without gaps, by default in row-major order."""
    @property
    def is_cpu(self) -> builtins.bool:
        """True, for a dense tensor on the CPU."""
    def is_floating_point(self) -> builtins.bool:
        """Whether the dtype is a floating-point one."""
    @property
    def is_meta(self) -> builtins.bool:
        """False, for a dense tensor on the CPU."""
    @property
    def is_mkldnn(self) -> builtins.bool:
        """False, for a dense tensor on the CPU."""
    @property
    def is_mps(self) -> builtins.bool:
        """False, for a dense tensor on the CPU."""
    def is_neg(self) -> builtins.bool:
        """Always False, since negation is never put off until later."""
    @property
    def is_nested(self) -> builtins.bool:
        """False, for a dense tensor on the CPU."""
    def is_nonzero(self) -> builtins.bool:
        """Whether the only element is not zero."""
    def is_pinned(self) -> builtins.bool:
        """Always False: only memory for an accelerator is pinned."""
    @property
    def is_quantized(self) -> builtins.bool:
        """False, for a dense tensor on the CPU."""
    def is_same_size(self, other: Tensor) -> builtins.bool:
        """Whether the two have one shape."""
    def is_set_to(self, tensor: Tensor) -> builtins.bool:
        """Whether the two are the same elements of the same memory, arranged alike."""
    def is_shared(self) -> builtins.bool:
        """Whether the tensor is in memory that other processes can map."""
    def is_signed(self) -> builtins.bool:
        """Whether the dtype has negative numbers."""
    @property
    def is_sparse(self) -> builtins.bool:
        """False, for a dense tensor on the CPU."""
    @property
    def is_sparse_csr(self) -> builtins.bool:
        """False, for a dense tensor on the CPU."""
    @property
    def is_xla(self) -> builtins.bool:
        """False, for a dense tensor on the CPU."""
    @property
    def is_xpu(self) -> builtins.bool:
        """False, for a dense tensor on the CPU."""
    def isclose(self, other: Tensor, rtol: builtins.float = 1e-05, atol: builtins.float = 1e-08, equal_nan: builtins.bool = False) -> Tensor:
        """Where the two are equal, or finite and within `atol + rtol * abs(other)` of each other."""
    def isfinite(self) -> Tensor:
        """Which elements are neither infinite nor NaN."""
    def isinf(self) -> Tensor:
        """Which elements are infinite."""
    def isnan(self) -> Tensor:
        """Which elements are NaN."""
    def isneginf(self) -> Tensor:
        """Which elements are negative infinity."""
    def isposinf(self) -> Tensor:
        """Which elements are positive infinity."""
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
    def kron(self, other: Tensor) -> Tensor:
        """The Kronecker product: a block for each element of `input`, which is that times `other`."""
    def kthvalue(self, k: builtins.int, dim: builtins.int = -1, keepdim: builtins.bool = False) -> ValuesAndIndices:
        """The `k`th smallest value along `dim`, counting from 1, and its index."""
    @property
    def layout(self) -> memory_formats.layout:
        """`strided`, for a dense tensor."""
    def lcm(self, other: Tensor) -> Tensor:
        """The least common multiple, which is never negative."""
    def lcm_(self, other: Tensor) -> Tensor:
        """As `lcm`, but in place."""
    def ldexp(self, other: Tensor) -> Tensor:
        """`input * 2 ** other`."""
    def ldexp_(self, other: Tensor) -> Tensor:
        """As `ldexp`, but in place."""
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
    def lgamma(self) -> Tensor:
        """The logarithm of the gamma function's magnitude."""
    def lgamma_(self) -> Tensor:
        """As `lgamma`, but in place."""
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
    def logaddexp2(self, other: Tensor) -> Tensor:
        """`log2(2 ** input + 2 ** other)`, without overflow."""
    def logcumsumexp(self, dim: builtins.int) -> Tensor:
        """`log(cumsum(exp(input)))`, without overflow."""
    def logdet(self) -> Tensor:
        """The logarithm of the determinant, which for a negative one is NaN."""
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
    def logit(self, eps: builtins.float | None = None) -> Tensor:
        """`log(input / (1 - input))`, the inverse of `sigmoid`. `eps` first keeps it from 0 and 1."""
    def logit_(self, eps: builtins.float | None = None) -> Tensor:
        """As `logit`, but in place."""
    def logsumexp(self, dim: Dims, keepdim: builtins.bool = False) -> Tensor:
        """`log(sum(exp(input)))`, without overflow."""
    def long(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as int64; itself, if it is that already."""
    def lt(self, other: Operand) -> Tensor:
        """`input < other`, element by element."""
    def lt_(self, other: Operand) -> Tensor:
        """As `lt`, but in place."""
    def lu(self, pivot: builtins.bool = True, get_infos: builtins.bool = False) -> tuple[Tensor, ...]:
        """As `linalg.lu_factor_ex`, with its third result only if `get_infos`."""
    def lu_solve(self, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
        """As `linalg.lu_solve`, with the right-hand side first."""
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
    def masked_scatter(self, mask: Tensor, source: Tensor) -> Tensor:
        """`input` with the first elements of `source`, in order, where `mask` is true."""
    def masked_scatter_(self, mask: Tensor, source: Tensor) -> Tensor:
        """As `masked_scatter`, but in place."""
    def masked_select(self, mask: Tensor) -> Tensor:
        """A vector of the elements where `mask` is true. The two broadcast."""
    def matmul(self, other: Tensor) -> Tensor:
        """`input @ other`. Leading dimensions broadcast, and a vector is a row or a column."""
    def matrix_exp(self) -> Tensor:
        """The matrix exponential. It is NaN for a matrix that holds inf or NaN."""
    def matrix_power(self, n: builtins.int) -> Tensor:
        """The product of `n` copies of a matrix, or of its inverse if `n` is negative."""
    def max(self, dim: builtins.int | Tensor | None = None, keepdim: builtins.bool = False, *, other: Tensor | None = None) -> Any:
        """The largest value; along `dim`, values and indices; with a second tensor, `maximum`."""
    def maximum(self, other: Tensor) -> Tensor:
        """The greater of each pair. NaN wins, and a tie splits the gradient."""
    def mean(self, dim: Dims = None, keepdim: builtins.bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The arithmetic mean."""
    def median(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Any:
        """The middle value, or the lower of two; along `dim`, values and indices. NaN wins."""
    def min(self, dim: builtins.int | Tensor | None = None, keepdim: builtins.bool = False, *, other: Tensor | None = None) -> Any:
        """The smallest value; along `dim`, values and indices; with a second tensor, `minimum`."""
    def minimum(self, other: Tensor) -> Tensor:
        """The smaller of each pair. NaN wins, and a tie splits the gradient."""
    def mm(self, mat2: Tensor) -> Tensor:
        """The product of two matrices."""
    def mode(self, dim: builtins.int = -1, keepdim: builtins.bool = False) -> ValuesAndIndices:
        """The most frequent value along `dim`, or the smallest of several, and its last index."""
    def moveaxis(self, source: Sizes, destination: Sizes) -> Tensor:
        """A view with the dimensions `source` at `destination`, and the others in their old order."""
    def movedim(self, source: Sizes, destination: Sizes) -> Tensor:
        """A view with the dimensions `source` at `destination`, and the others in their old order."""
    def msort(self) -> Tensor:
        """The values sorted along the first dimension."""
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
    def mvlgamma(self, p: builtins.int) -> Tensor:
        """The logarithm of the gamma function of dimension `p`, for `input > (p - 1) / 2`."""
    def mvlgamma_(self, p: builtins.int) -> Tensor:
        """As `mvlgamma`, but in place."""
    def nan_to_num(self, nan: builtins.float | None = 0.0, posinf: builtins.float | None = None, neginf: builtins.float | None = None) -> Tensor:
        """Replace NaN and the infinities: by default, with 0 and the dtype's largest numbers."""
    def nan_to_num_(self, nan: builtins.float | None = 0.0, posinf: builtins.float | None = None, neginf: builtins.float | None = None) -> Tensor:
        """As `nan_to_num`, but in place."""
    def nanmean(self, dim: Dims = None, keepdim: builtins.bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The mean, leaving out NaN."""
    def nanmedian(self, dim: builtins.int | None = None, keepdim: builtins.bool = False) -> Any:
        """As `median`, but leaving out NaN."""
    def nanquantile(self, q: builtins.float | Tensor, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, interpolation: str = 'linear') -> Tensor:
        """As `quantile`, but leaving out NaN."""
    def nansum(self, dim: Dims = None, keepdim: builtins.bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The sum, leaving out NaN."""
    def narrow(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
        """The view of `length` places along `dim`, from `start`."""
    def narrow_copy(self, dim: builtins.int, start: builtins.int, length: builtins.int) -> Tensor:
        """As `narrow`, but giving a contiguous copy for a view."""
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
    def nextafter(self, other: Tensor) -> Tensor:
        """The next floating-point number from `input` toward `other`."""
    def nextafter_(self, other: Tensor) -> Tensor:
        """As `nextafter`, but in place."""
    def nonzero(self, *, as_tuple: builtins.bool = False) -> Any:
        """The indices of the elements that are not zero: a row each, or a vector per dimension."""
    def nonzero_static(self, *, size: builtins.int, fill_value: builtins.int = -1) -> Tensor:
        """As `nonzero`, cut or padded to `size` rows, so that it can be compiled and batched."""
    def norm(self, p: builtins.float | str | None = 'fro', dim: Dims = None, keepdim: builtins.bool = False, dtype: dtypes.dtype | None = None) -> Tensor:
        """The p-norm of the elements, taken as a vector. The default, "fro", is the Euclidean one.

        With `p="nuc"`, the sum of a matrix's singular values.
        """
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
    def orgqr(self, input2: Tensor) -> Tensor:
        """See `linalg.householder_product`."""
    def ormqr(self, input2: Tensor, input3: Tensor, left: builtins.bool = True, transpose: builtins.bool = False) -> Tensor:
        """`Q @ input3`, or `input3 @ Q` if not `left`, for the square Q that `geqrf` described.

        With `transpose`, `Q.mH` takes Q's place.
        """
    def outer(self, vec2: Tensor) -> Tensor:
        """The matrix of all products of two vectors' elements."""
    @property
    def output_nr(self) -> builtins.int:
        """Which output of its `grad_fn` this tensor is."""
    def permute(self, *order: Sizes, dims: Sequence[builtins.int] | None = None) -> Tensor:
        """A view whose dimension i is the input's dimension `order[i]`."""
    def pin_memory(self, device: object = None) -> Tensor:
        """This tensor. Pinning speeds up copies to an accelerator, and there is none."""
    def pinverse(self, rcond: builtins.float = 1e-15) -> Tensor:
        """See `linalg.pinv`."""
    def polygamma(self, n: builtins.int) -> Tensor:
        """The `n`th derivative of `digamma`."""
    def polygamma_(self, n: builtins.int) -> Tensor:
        """As `polygamma`, but in place."""
    def positive(self) -> Tensor:
        """`input` itself."""
    def pow(self, exponent: Operand) -> Tensor:
        """`input ** exponent`."""
    def pow_(self, exponent: Operand) -> Tensor:
        """As `pow`, but in place."""
    def prod(self, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, dtype: dtypes.dtype | None = None) -> Tensor:
        """The product. Integers and bools multiply as int64."""
    def put(self, index: Tensor, source: Tensor, accumulate: builtins.bool = False) -> Tensor:
        """`input` with `source` at, or added at, `index`, which counts as if it were flattened."""
    def put_(self, index: Tensor, source: Tensor, accumulate: builtins.bool = False) -> Tensor:
        """As `put`, but in place."""
    def qr(self, some: builtins.bool = True) -> Qr:
        """As `linalg.qr`, in mode "reduced" if `some` and otherwise "complete"."""
    def quantile(self, q: builtins.float | Tensor, dim: builtins.int | None = None, keepdim: builtins.bool = False, *, interpolation: str = 'linear') -> Tensor:
        """The value that a share `q` of the elements lie below. Several `q` make a first dimension.

        Between two elements, `interpolation` is "linear", "lower", "higher", "midpoint" or "nearest".
        """
    def rad2deg(self) -> Tensor:
        """Radians as degrees."""
    def rad2deg_(self) -> Tensor:
        """As `rad2deg`, but in place."""
    def random_(self, from_: builtins.int | None = None, to: Any = Ellipsis, *, generator: Generator | None = None, **from_keyword: builtins.int) -> Tensor:
        """Fill with uniform whole numbers: `random_(to)` or `random_(from_, to)`, without `to` itself.

        With no `to`, they go as far as the dtype holds every whole number.
        """
    def ravel(self) -> Tensor:
        """All elements as a contiguous vector: a view if they already lie so, else a copy."""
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
    def renorm(self, p: builtins.float, dim: builtins.int, maxnorm: builtins.float) -> Tensor:
        """Scale down each slice along `dim` whose p-norm is over `maxnorm`, to that norm."""
    def renorm_(self, p: builtins.float, dim: builtins.int, maxnorm: builtins.float) -> Tensor:
        """As `renorm`, but in place."""
    def repeat(self, *counts: Sizes, repeats: Sequence[builtins.int] | None = None) -> Tensor:
        """A copy, tiled this many times along each dimension."""
    def repeat_interleave(self, repeats: builtins.int | Tensor | None = None, dim: builtins.int | None = None, *, output_size: builtins.int | None = None) -> Tensor:
        """Each slice along `dim`, or each element, repeated: all alike, or by a vector of counts.

        Given counts alone, each position i as often as its count says. `output_size` is the length of
        the result along `dim`, and lets `vmap` batch the counts.
        """
    def requires_grad_(self, requires_grad: builtins.bool = True) -> Tensor:
        """Set `requires_grad`, and return this tensor."""
    def reshape(self, *sizes: Sizes, shape: Sequence[builtins.int] | None = None) -> Tensor:
        """The same elements in another shape: a view where the strides allow one, else a copy.

        One size may be -1, and is then worked out from the others.
        """
    def reshape_as(self, other: Tensor) -> Tensor:
        """`reshape` to the shape of `other`."""
    def resize(self, *sizes: Any) -> Tensor:
        """As `reshape`."""
    def resize_(self, *sizes: Sizes, size: Sequence[builtins.int] | None = None, memory_format: memory_formats.Format = None) -> Tensor:
        """Read the memory from this tensor's first element on in another shape, row by row by default.

        If that memory is too short, the tensor moves to a longer copy, which its views do not follow.
        """
    def resize_as(self, tensor: Tensor) -> Tensor:
        """As `reshape_as`."""
    def resize_as_(self, the_template: Tensor, *, memory_format: memory_formats.Format = None) -> Tensor:
        """`resize_` to the shape of another tensor."""
    def resolve_conj(self) -> Tensor:
        """The tensor itself, since `conj` is never put off until later."""
    def resolve_neg(self) -> Tensor:
        """The tensor itself, since negation is never put off until later."""
    def retain_grad(self) -> None:
        """Have `backward` fill this tensor's `.grad`, although it is not a leaf."""
    def roll(self, shifts: Sizes, dims: Sizes | None = None) -> Tensor:
        """A copy shifted round along `dims`, or without them as if it were flattened."""
    def rot90(self, k: builtins.int = 1, dims: Sequence[builtins.int] = (0, 1)) -> Tensor:
        """A copy, given `k` quarter turns from the first of `dims` towards the second."""
    def round(self, *, decimals: builtins.int = 0) -> Tensor:
        """Round to `decimals` places. Halves go to the even neighbour."""
    def round_(self, *, decimals: builtins.int = 0) -> Tensor:
        """As `round`, but in place."""
    def rsqrt(self) -> Tensor:
        """`1 / sqrt(input)`."""
    def rsqrt_(self) -> Tensor:
        """As `rsqrt`, but in place."""
    def scatter(self, dim: builtins.int, index: Tensor, src: Operand | None = None, *, value: Operand | None = None, reduce: str | None = None) -> Tensor:
        """`input` with each element of `src` at its own place, but at `index` along `dim`.

        `src` may be one number. `reduce` may "add" or "multiply" instead of overwriting.
        """
    def scatter_(self, dim: builtins.int, index: Tensor, src: Operand | None = None, *, value: Operand | None = None, reduce: str | None = None) -> Tensor:
        """As `scatter`, but in place."""
    def scatter_add(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor:
        """As `scatter`, but adding. Values that meet at one place add up."""
    def scatter_add_(self, dim: builtins.int, index: Tensor, src: Tensor) -> Tensor:
        """As `scatter_add`, but in place."""
    def scatter_reduce(self, dim: builtins.int, index: Tensor, src: Tensor, reduce: str, *, include_self: builtins.bool = True) -> Tensor:
        """As `scatter`, but values that meet give their "sum", "prod", "mean", "amax" or "amin".

        Without `include_self`, the input counts only where nothing else arrives.
        """
    def scatter_reduce_(self, dim: builtins.int, index: Tensor, src: Tensor, reduce: str, *, include_self: builtins.bool = True) -> Tensor:
        """As `scatter_reduce`, but in place."""
    def select(self, dim: builtins.int, index: builtins.int) -> Tensor:
        """The view at `index` along `dim`, without that dimension."""
    def select_scatter(self, src: Tensor, dim: builtins.int, index: builtins.int) -> Tensor:
        """`input` with `src` in place of `input.select(dim, index)`."""
    def set_(self, source: Tensor | Storage | None = None, storage_offset: builtins.int = 0, size: Sequence[builtins.int] | None = None, stride: Sequence[builtins.int] | None = None) -> Tensor:
        """Share the memory of `source`: as it is laid out there, or as the other arguments say."""
    def sgn(self) -> Tensor:
        """`input / abs(input)`, and 0 at 0. For real numbers this is `sign`."""
    def sgn_(self) -> Tensor:
        """As `sgn`, but in place."""
    def share_memory_(self) -> Tensor:
        """Move the tensor and its views to memory that other processes can map, and return it.

        A NumPy array that was on the old memory stays there.
        """
    def short(self, *, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor as int16; itself, if it is that already."""
    def sigmoid(self) -> Tensor:
        """The logistic function, `1 / (1 + exp(-input))`."""
    def sigmoid_(self) -> Tensor:
        """As `sigmoid`, but in place."""
    def sign(self) -> Tensor:
        """-1, 0 or 1. NaN gives 0."""
    def sign_(self) -> Tensor:
        """As `sign`, but in place."""
    def signbit(self) -> Tensor:
        """Which elements are negative, counting -0.0."""
    def sin(self) -> Tensor:
        """The sine, of radians."""
    def sin_(self) -> Tensor:
        """As `sin`, but in place."""
    def sinc(self) -> Tensor:
        """`sin(pi * input) / (pi * input)`, and 1 at 0."""
    def sinc_(self) -> Tensor:
        """As `sinc`, but in place."""
    def sinh(self) -> Tensor:
        """The hyperbolic sine."""
    def sinh_(self) -> Tensor:
        """As `sinh`, but in place."""
    def size(self, dim: builtins.int | None = None) -> Any:
        """The shape, or the size of one dimension."""
    def slice_scatter(self, src: Tensor, dim: builtins.int = 0, start: builtins.int | None = None, end: builtins.int | None = None, step: builtins.int = 1) -> Tensor:
        """`input` with `src` in place of the slice `start:end:step` along `dim`."""
    def slogdet(self) -> Slogdet:
        """See `linalg.slogdet`."""
    def softmax(self, dim: builtins.int, dtype: dtypes.dtype | None = None) -> Tensor:
        """`exp(input)`, scaled to sum to 1 along `dim`."""
    def sort(self, dim: builtins.int = -1, descending: builtins.bool = False, *, stable: builtins.bool | None = False) -> ValuesAndIndices:
        """The values sorted along `dim`, and `argsort`."""
    def sparse_dim(self) -> builtins.int:
        """How many dimensions are sparse: none, in a dense tensor."""
    def sparse_mask(self, mask: Tensor) -> Any:
        """A sparse tensor with the indices of `mask`, and this tensor's elements there."""
    def split(self, split_size: builtins.int | Sequence[builtins.int], dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Views along `dim`: of one size (the last may be smaller), or of the sizes listed."""
    def split_with_sizes(self, split_sizes: Sequence[builtins.int], dim: builtins.int = 0) -> tuple[Tensor, ...]:
        """Views along `dim` of the sizes listed."""
    def sqrt(self) -> Tensor:
        """The square root."""
    def sqrt_(self) -> Tensor:
        """As `sqrt`, but in place."""
    def square(self) -> Tensor:
        """`input ** 2`."""
    def square_(self) -> Tensor:
        """As `square`, but in place."""
    def squeeze(self, dim: Sizes | None = None, *more: builtins.int) -> Tensor:
        """Drop the dimensions of size 1: all of them, or those among `dim` and `more`."""
    def squeeze_(self, dim: Sizes | None = None, *more: builtins.int) -> Tensor:
        """As `squeeze`, but in place."""
    def std(self, dim: Dims = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: builtins.float | None = None) -> Tensor:
        """The standard deviation: the square root of `var`. At 0, its slope counts as 0."""
    def stft(self, n_fft: builtins.int, hop_length: builtins.int | None = None, win_length: builtins.int | None = None, window: Tensor | None = None, center: builtins.bool = True, pad_mode: str = 'reflect', normalized: builtins.bool = False, onesided: builtins.bool | None = None, return_complex: builtins.bool | None = None, align_to_window: builtins.bool | None = None) -> Tensor:
        """The transforms of frames of `n_fft` samples, as `([batch,] frequency, frame)`.

        The frames start `hop_length` apart, and each is multiplied by `window`. With `center`, the
        signal is first padded so that frame t has its middle at sample `t * hop_length`.
        """
    def storage(self) -> TypedStorage:
        """As `untyped_storage`, but with elements of this tensor's dtype."""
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
    def sum_to_size(self, *sizes: Sizes, size: Sequence[builtins.int] | None = None) -> Tensor:
        """Undo broadcasting: sum down to a shape that expands to this tensor's."""
    def svd(self, some: builtins.bool = True, compute_uv: builtins.bool = True) -> Svd:
        """As `linalg.svd`, but with V for its adjoint, and full matrices only if not `some`.

        Without `compute_uv`, U and V are square and zero.
        """
    def swapaxes(self, axis0: builtins.int, axis1: builtins.int) -> Tensor:
        """`transpose`, under NumPy's name."""
    def swapaxes_(self, axis0: builtins.int, axis1: builtins.int) -> Tensor:
        """As `swapaxes`, but in place."""
    def swapdims(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """A view with two dimensions swapped."""
    def swapdims_(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """As `transpose`, but in place."""
    def t(self) -> Tensor:
        """The transpose of a matrix, as a view."""
    def t_(self) -> Tensor:
        """As `t`, but in place."""
    def take(self, index: Tensor) -> Tensor:
        """The elements at `index` of the flattened input, in the shape of `index`."""
    def take_along_dim(self, indices: Tensor, dim: builtins.int | None = None) -> Tensor:
        """As `gather`, but the other dimensions broadcast. Without `dim`, both are flattened."""
    def tan(self) -> Tensor:
        """The tangent, of radians."""
    def tan_(self) -> Tensor:
        """As `tan`, but in place."""
    def tanh(self) -> Tensor:
        """The hyperbolic tangent."""
    def tanh_(self) -> Tensor:
        """As `tanh`, but in place."""
    def tensor_split(self, indices_or_sections: builtins.int | Sequence[builtins.int] | Tensor | None = None, dim: builtins.int = 0, *, sections: builtins.int | None = None, indices: Sequence[builtins.int] | None = None) -> tuple[Tensor, ...]:
        """Views along `dim`: so many, with sizes that differ by one at most, or cut at these places."""
    def tile(self, *counts: Sizes, dims: Sequence[builtins.int] | None = None) -> Tensor:
        """As `repeat`, but the leading dimensions may go without a count."""
    def to(self, *targets: Any, dtype: dtypes.dtype | None = None, device: object = None, non_blocking: builtins.bool = False, copy: builtins.bool = False, memory_format: memory_formats.Format = None) -> Tensor:
        """This tensor with the given dtype, or that of another tensor.

        The only device that computes is "cpu". On "meta", a tensor keeps only its shape and dtype.
        """
    def to_dense(self) -> Tensor:
        """This tensor, which is dense already."""
    def to_sparse(self, sparse_dim: builtins.int | None = None, *, layout: memory_formats.layout | None = None, blocksize: Shape | None = None, dense_dim: builtins.int | None = None) -> Any:
        """The elements that are not zero, or the slices after `sparse_dim` dims that hold one."""
    def to_sparse_coo(self) -> Any:
        """The elements that are not zero, each with its indices."""
    def to_sparse_csc(self, dense_dim: builtins.int | None = None) -> Any:
        """The elements of a matrix that are not zero, column by column."""
    def to_sparse_csr(self, dense_dim: builtins.int | None = None) -> Any:
        """The elements of a matrix that are not zero, row by row."""
    def tolist(self) -> Any:
        """The values, as nested Python lists."""
    def topk(self, k: builtins.int, dim: builtins.int = -1, largest: builtins.bool = True, sorted: builtins.bool = True) -> ValuesAndIndices:
        """The `k` largest or smallest values along `dim`. They always come as `sort` gives them."""
    def trace(self) -> Tensor:
        """The sum of a matrix's diagonal."""
    def transpose(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """A view with two dimensions swapped."""
    def transpose_(self, dim0: builtins.int, dim1: builtins.int) -> Tensor:
        """As `transpose`, but in place."""
    def triangular_solve(self, A: Tensor, upper: builtins.bool = True, transpose: builtins.bool = False, unitriangular: builtins.bool = False) -> TriangularSolution:
        """The X with `A @ X == input`, or with `A.mT` for A. See `linalg.solve_triangular`."""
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
    def unique(self, sorted: builtins.bool = True, return_inverse: builtins.bool = False, return_counts: builtins.bool = False, dim: builtins.int | None = None) -> Any:
        """The distinct elements, or slices along `dim`, always sorted. No NaN equals another.

        On request, also each element's index among them, and how often each occurs.
        """
    def unique_consecutive(self, return_inverse: builtins.bool = False, return_counts: builtins.bool = False, dim: builtins.int | None = None) -> Any:
        """As `unique`, but merging only equal neighbours, and keeping their order."""
    def unsqueeze(self, dim: builtins.int) -> Tensor:
        """Insert a dimension of size 1."""
    def unsqueeze_(self, dim: builtins.int) -> Tensor:
        """As `unsqueeze`, but in place."""
    def untyped_storage(self) -> UntypedStorage:
        """The whole stretch of memory that this tensor lies in."""
    def var(self, dim: Dims = None, unbiased: builtins.bool | None = None, keepdim: builtins.bool = False, *, correction: builtins.float | None = None) -> Tensor:
        """The variance, dividing by the count less `correction`: 1, or 0 if not `unbiased`."""
    def vdot(self, other: Tensor) -> Tensor:
        """The inner product of two vectors, with the first conjugated."""
    def view(self, *shape: Sizes | dtypes.dtype, size: Sequence[builtins.int] | None = None, dtype: dtypes.dtype | None = None) -> Tensor:
        """As `reshape`, but refusing to copy. Given a dtype, the same bytes read as that."""
    def view_as(self, other: Tensor) -> Tensor:
        """`view` in the shape of `other`."""
    @property
    def volatile(self) -> builtins.bool:
        """Always False, and setting it does nothing. Use `no_grad`."""
    @volatile.setter
    def volatile(self, value: Tensor) -> None: ...
    def vsplit(self, indices_or_sections: builtins.int | Sequence[builtins.int]) -> tuple[Tensor, ...]:
        """`tensor_split` along the first of two or more dimensions. Sections must be equal."""
    def where(self, condition: Tensor, other: Operand) -> Tensor:
        """This tensor where the condition holds, else `other`."""
    def xlogy(self, other: Operand) -> Tensor:
        """`input * log(other)`, but 0 wherever `input` is 0 and `other` is not NaN."""
    def xlogy_(self, other: Operand) -> Tensor:
        """As `xlogy`, but in place."""
    def zero_(self) -> Tensor:
        """Set every element to zero."""
