"""The ops of nodes, and the classes of them that the passes tell apart."""

from __future__ import annotations

from enum import StrEnum

from wengert._compiler import ir
from wengert._compiler.ir import Opcode

# The ops that only the backend has. The last four are statements of loop nests, and never nodes.
BackendOp = StrEnum(
    "BackendOp", "EMPTY COPY CHECK BLAS TRANSPOSE SCALAR_BLOCK LITERAL LOAD STORE SCATTER_ADD"
)
NodeOp = Opcode | BackendOp

POINTWISE = ir.ELEMENTWISE | ir.ON_PARTS | {Opcode.WHERE, Opcode.CAST, BackendOp.COPY}
# These can hand their result to a reader in the same loop, without storing it.
STREAMED = POINTWISE | {Opcode.GATHER}
# Each with the op that combines two of its terms.
REDUCTIONS: dict[NodeOp, Opcode] = {Opcode.SUM: Opcode.ADD, Opcode.PROD: Opcode.MUL}
REDUCTIONS |= {Opcode.AMAX: Opcode.MAXIMUM, Opcode.AMIN: Opcode.MINIMUM}
IN_PLACE = frozenset({Opcode.UPDATE, Opcode.SCATTER})
# These address their first operand themselves.
ADDRESSING = IN_PLACE | {Opcode.GATHER}
READ_ONLY = frozenset({Opcode.INPUT, Opcode.CONSTANT})
SOURCES = READ_ONLY | {BackendOp.EMPTY}
PRODUCTS = frozenset({Opcode.MATMUL, BackendOp.BLAS})
IN_PYTHON = frozenset({BackendOp.BLAS, Opcode.CALL})
# These are never fused.
STANDALONE = IN_PYTHON | PRODUCTS | {BackendOp.TRANSPOSE, BackendOp.SCALAR_BLOCK}
STANDALONE |= {Opcode.CUSTOM_CALL, Opcode.LOOP, Opcode.RESULT}

# Rough instruction counts; any other op counts as one.
COSTS: dict[NodeOp, int] = dict.fromkeys(ir.ELEMENTARY, 25)
COSTS |= {Opcode.DIV: 5, Opcode.SQRT: 7, Opcode.GATHER: 16, Opcode.POW: 200, Opcode.ERF: 45}
COSTS |= {Opcode.ARCTAN2: 45, **dict.fromkeys([*ir.DIVISIONS, Opcode.GCD], 200)}
# An arm of a WHERE that costs this much is skipped in the vectors where no lane takes it.
SKIPPED_COST = 40
