"""The first kernel of every step: it checks the arrays, and writes their addresses into the table.

Its words are a `Header`, then a `Record` for each array. Overlap and addresses are looked at again
only for the arrays that have moved since the last run. If many have, overlap is found by sorting.
"""

from __future__ import annotations

import operator
from enum import IntEnum
from functools import cache, reduce

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.codegen.builder import WORD_BYTES, Code, Term, Variable
from wengert._compiler.backend.plan import ExecutionPlan
from wengert._compiler.backend.runtime import cpython_abi, jit
from wengert._compiler.backend.runtime.cpython_abi import Array, Descr
from wengert._compiler.backend.target import host
from wengert._core import shapes

# Comparing this many inputs with all the others takes about as long as sorting them all.
FEW_MOVED = 64

# SWEEP and COMPARE are functions, and SORTED is the word at which a list for sorting starts.
Header = IntEnum(
    "Header", "ARRAYS INPUTS TUPLE_TYPE ARRAY_TYPE IS_SUBTYPE SWEEP COMPARE SORTED", start=0
)
# AXES and USES say at which word a list of pairs starts: (extent, stride in bytes), and
# (word to set, bytes from the array's start). Positions count from this kernel's first word.
Record = IntEnum(
    "Record",
    "START MOVED BYTES WRITTEN KIND ITEM_BYTES FLAGS AXIS_COUNT AXES USE_COUNT USES",
    start=0,
)


def words_for(plan: ExecutionPlan, uses: list[list[tuple[int, int]]]) -> list[int]:
    """`uses` has the pairs of each array, with words counted from the end of this kernel's."""
    is_subtype = cpython_abi.c_function("PyType_IsSubtype")
    words = [len(uses), plan.input_count, id(tuple), id(np.ndarray), is_subtype]
    words += [each.address for each in _sorting()] if plan.input_count > FEW_MOVED else [0, 0]
    lists = [0] * plan.input_count
    lists_start = len(Header) + len(Record) * len(uses)
    words.append(lists_start)
    pair_count = sum(len(each.shape) for each in plan.layouts) + sum(map(len, uses))
    end = lists_start + len(lists) + 2 * pair_count
    for position, (shape, strides, dtype) in enumerate(plan.layouts):
        written = position in plan.written
        flags = cpython_abi.ALIGNED | (cpython_abi.WRITEABLE if written else 0)
        words += [0, 1, shapes.extent(shape, strides) * dtype.itemsize, written]
        words += [ord(dtype.kind), dtype.itemsize, flags]
        axes = [(n, stride * dtype.itemsize) for n, stride in zip(shape, strides, strict=True)]
        for pairs in (axes, [(end + word, offset) for word, offset in uses[position]]):
            words += [len(pairs), lists_start + len(lists)]
            lists += [word for pair in pairs for word in pair]
    return words + lists


def _record(code: Code, position: Term) -> Term:
    records = code.field(code.argument("words"), len(Header))
    return code.advance(records, position, len(Record) * WORD_BYTES)


def _span(record: Term) -> tuple[Term, Term, Term]:
    """Where the array starts and ends, and whether it is written."""
    start = record.code.load_field(record, Record.START)
    end = start + record.code.load_field(record, Record.BYTES)
    return start, end, record.code.load_field(record, Record.WRITTEN)


@cache
def _sorting() -> list[jit.LoadedKernel]:
    """The check of all inputs in the order of their addresses, and its comparison for `qsort`."""
    code = Code()
    count, listed = code.word(Header.INPUTS), code.word(Header.SORTED)
    records = code.field(code.argument("words"), listed)
    with code.loop(count) as position:
        code.store(code.field(records, position), _record(code, position))
    code.declarations.add("declare void @qsort(ptr, i64, i64, ptr)")
    compare = code.word(Header.COMPARE, "ptr")
    code.lines.append(f"call void @qsort({records}, {count}, i64 {WORD_BYTES}, {compare})")
    reach, written_reach = Variable(code.integer(0)), Variable(code.integer(0))
    with code.loop(count, [reach, written_reach]) as position:
        start, end, written = _span(code.load_field(records, position, "ptr"))
        taken_until = (written > 0).select(reach.value, written_reach.value)
        code.return_unless(end.at_most(taken_until) - start < 1, ir.Status.OVERLAP)
        reach.value = reach.value.at_least(end)
        written_reach.value = written_reach.value.at_least(end * written)

    order = Code()
    first, second = (_span(order.load(order.argument(a), "ptr"))[0] for a in ("words", "arrays"))
    sign = (first - second).at_most(1).at_least(-1)
    return jit.load([code.finish(), order.finish(sign)], host(), careful=False)


class InputCheck(Code):
    def __init__(self) -> None:
        super().__init__()
        self.words, arrays = self.argument("words"), self.argument("arrays")
        count = self.word(Header.ARRAYS)
        self._require_equal((self._read(arrays, cpython_abi.TYPE), self.word(Header.TUPLE_TYPE)))
        self._require_equal((self._read(arrays, cpython_abi.TUPLE_LENGTH), count))
        with self.loop_if_any(count) as position:
            array = self._read(self.field(arrays, position), cpython_abi.TUPLE_ITEMS, "ptr")
            self._check_layout(array, _record(self, position))
        moved = Variable(self.integer(0))
        with self.loop_if_any(count, [moved]) as position:
            record = _record(self, position)
            with self.only_if(self.load_field(record, Record.MOVED) > 0, [moved]):
                with self.only_if(position < self.word(Header.INPUTS)):
                    with self.only_if(moved.value < FEW_MOVED):
                        self._check_overlap(record, position)
                    with self.only_if(moved.value.compare("eq", FEW_MOVED)):
                        status = self.call(self.word(Header.SWEEP, "ptr"), "i64", self.words)
                        self.return_unless(status < 1, status)
                moved.value += 1
                self._bind(record)

    def _read(self, pointer: Term, offset: int, element: str = "i64") -> Term:
        return self.load(self.advance(pointer, offset), element)

    def _set(self, record: Term, field: Record, value: Term | int) -> None:
        self.store(self.field(record, field), self.integer(value))

    def _pair(self, record: Term, field: Record, position: Term) -> tuple[Term, Term]:
        pair = self.field(self.words, self.load_field(record, field) + position * 2)
        return self.load_field(pair, 0), self.load_field(pair, 1)

    def _require_equal(self, *pairs: tuple[Term, Term]) -> None:
        """With one branch for all, which is quicker to compile."""
        bits = [found.convert("zext", "i64") ^ wanted for found, wanted in pairs]
        self._require(reduce(operator.or_, bits).compare("eq", 0))

    def _require(self, condition: Term) -> None:
        self.return_unless(condition, ir.Status.OTHER_LAYOUT)

    def _check_layout(self, array: Term, record: Term) -> None:
        found = self._read(array, cpython_abi.TYPE, "ptr")
        wanted = self.word(Header.ARRAY_TYPE, "ptr")
        with self.only_if(found.compare("ne", wanted)):
            is_subtype = self.call(self.word(Header.IS_SUBTYPE, "ptr"), "i32", found, wanted)
            self._require(is_subtype.compare("ne", 0))

        # Kind and size rather than the type number, which tells `long` from an equal `long long`.
        descr = self._read(array, Array.descr.offset, "ptr")
        kind = self._read(descr, Descr.kind.offset, "i8")
        item_bytes = self._read(descr, Descr.elsize.offset)
        byte_order = self._read(descr, Descr.byteorder.offset, "i8")
        wanted_flags = self.load_field(record, Record.FLAGS)
        flags = self._read(array, Array.flags.offset, "i32").convert("zext", "i64")
        axis_count = self.load_field(record, Record.AXIS_COUNT)
        self._require_equal(
            (kind, self.load_field(record, Record.KIND)),
            (item_bytes, self.load_field(record, Record.ITEM_BYTES)),
            (byte_order.compare("eq", ord(cpython_abi.SWAPPED)), self.integer(0)),
            (flags & wanted_flags, wanted_flags),
            (self._read(array, Array.nd.offset, "i32"), axis_count),
        )

        is_empty = self.load_field(record, Record.BYTES) < 1
        with self.loop_if_any(axis_count) as axis:
            extent, stride = self._pair(record, Record.AXES, axis)
            found_extent = self.load_field(self._read(array, Array.dimensions.offset, "ptr"), axis)
            found_stride = self.load_field(self._read(array, Array.strides.offset, "ptr"), axis)
            stride = ((extent < 2) | is_empty).select(found_stride, stride)
            self._require_equal((found_extent, extent), (found_stride, stride))

        start = self._read(array, Array.data.offset)
        with self.only_if(start.compare("ne", self.load_field(record, Record.START))):
            self._set(record, Record.START, start)
            self._set(record, Record.MOVED, 1)

    def _check_overlap(self, record: Term, position: Term) -> None:
        start, end, written = _span(record)
        with self.loop(self.word(Header.INPUTS)) as other:
            other_start, other_end, other_written = _span(_record(self, other))
            are_apart = end.at_most(other_end) - start.at_least(other_start) < 1
            harmless = are_apart | ((written | other_written) < 1) | other.compare("eq", position)
            self.return_unless(harmless, ir.Status.OVERLAP)

    def _bind(self, record: Term) -> None:
        start = self.load_field(record, Record.START)
        with self.loop_if_any(self.load_field(record, Record.USE_COUNT)) as use:
            word, offset = self._pair(record, Record.USES, use)
            self.store(self.field(self.words, word), start + offset)
        self._set(record, Record.MOVED, 0)
