"""Native code for structured primitives, such as scans, through the IR's op CUSTOM_CALL.

Each module in this folder holds code generators, and says with `implements` which primitives they
are for. Nothing else lists them. They are imported for recording, so they must not import llvmlite.
"""

from __future__ import annotations

import importlib
import pkgutil
from collections.abc import Callable
from typing import ClassVar, NamedTuple

from wengert._compiler import ir
from wengert._compiler.backend.codegen.builder import Code, Term, register_type
from wengert._core.op import Op
from wengert._core.shapes import Array

# Takes the primitive as a NumPy call, and then its params. Gives None to decline.
Lowering = Callable[..., ir.Value | None]
LOWERINGS: dict[Op, Lowering] = {}


class Matrix(NamedTuple):
    """A matrix in memory, as generated code sees it. A load or store takes `lanes` columns."""

    start: Term
    row_stride: Term
    column_stride: Term
    dtype: ir.DType
    lanes: int

    @property
    def transposed(self) -> Matrix:
        return self._replace(row_stride=self.column_stride, column_stride=self.row_stride)

    def place(self, row: Term, column: Term) -> Term:
        return row.code.advance(self.start, row * self.row_stride + column * self.column_stride)

    def __call__(self, row: Term, column: Term) -> Term:
        return row.code.load(self.place(row, column), register_type(self.dtype), self.lanes)

    def set(self, row: Term, column: Term, value: Term) -> None:
        row.code.store(self.place(row, column), value)


class CodeGenerator:
    """Writes the code for one matrix of a stack. The backend adds the loop over it, and threads.

    Generators of one class with equal attributes share their machine code.
    """

    # If so, vectors and threads may take several columns at once.
    has_independent_columns: ClassVar[bool] = False
    # If so, it takes as many vectors of columns at once as suit the tile of a matrix product. Its
    # first operand is then a matrix that every column needs, and the others' rows are contiguous.
    is_tiled: ClassVar[bool] = False
    # If so, the argument `arrays` is `SCRATCH_BYTES` of memory that its thread has to itself.
    needs_scratch: ClassVar[bool] = False
    # If so, `write` returns a bool term, and a replay in which that is false fails a check.
    can_fail: ClassVar[bool] = False

    def write(self, code: Code, rows: Term, columns: Term, matrices: list[Matrix]) -> Term | None:
        """The extents are the result's. The matrices are the result, and then the operands."""
        raise NotImplementedError

    def work(self, rows: int) -> float:
        """Roughly the instructions for each element of the result."""
        return 3

    def would_succeed(self, result: Array) -> bool:
        """If it can fail: whether it would not, on the operands for which NumPy gave this."""
        raise NotImplementedError

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))


def implements(primitive: Op) -> Callable[[Lowering], Lowering]:
    return lambda lowering: LOWERINGS.setdefault(primitive, lowering)


def custom_call(call: ir.Value, generator: CodeGenerator, axis: int) -> ir.Value | None:
    """The NumPy call in native code, unless its dtypes or an empty operand rule that out.

    The operands and the result are seen as stacks of matrices: the axes before `axis`, which they
    must share, are the stack, `axis` is the rows, and the axes after it are the columns.
    """
    if any(each.dtype not in ir.NATIVE_DTYPES for each in (call, *call.inputs)):
        return None
    if 0 not in call.shape and any(0 in each.shape for each in call.inputs):
        return None
    params = ir.CustomCall(*call.params_as(ir.Call)[:2], generator, axis)
    return ir.Value(ir.Opcode.CUSTOM_CALL, call.inputs, params, call.shape, call.dtype)


for _module in pkgutil.iter_modules(__path__, f"{__name__}."):
    importlib.import_module(_module.name)
