"""The first kernel of every step: it checks the arrays, and writes their addresses into the table.

Its words are a `Header`, then a `Record` for each array. Overlap and addresses are looked at again
only for the arrays that have moved since the last run.
"""

from __future__ import annotations

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.codegen.builder import WORD_BYTES, Code, FunctionBody, Term
from wengert._compiler.backend.passes.simplify import memory_size
from wengert._compiler.backend.runtime import cpython_abi
from wengert._compiler.backend.runtime.cpython_abi import Array, Descr

Header = IntEnum("Header", "ARRAYS INPUTS TUPLE_TYPE ARRAY_TYPE IS_SUBTYPE", start=0)
# AXES and USES say at which word a list of pairs starts: (extent, stride in bytes), and
# (word to set, bytes from the array's start). All such positions count from the guard's first word.
Record = IntEnum(
    "Record",
    "START MOVED BYTES WRITTEN KIND ITEM_BYTES FLAGS AXIS_COUNT AXES USE_COUNT USES",
    start=0,
)


class Expected(NamedTuple):
    layout: ir.Layout
    written: bool
    uses: Sequence[tuple[int, int]]  # (word to set, counted from the guard's end; offset)


def guard_words(arrays: Sequence[Expected], input_count: int) -> list[int]:
    is_subtype = cpython_abi.c_function("PyType_IsSubtype")
    words = [len(arrays), input_count, id(tuple), id(np.ndarray), is_subtype]
    lists: list[int] = []
    lists_start = len(Header) + len(Record) * len(arrays)
    end = lists_start + 2 * sum(len(array.layout.shape) + len(array.uses) for array in arrays)
    for layout, written, uses in arrays:
        shape, strides, dtype = layout
        flags = cpython_abi.ALIGNED | cpython_abi.WRITEABLE * written
        words += [0, 1, memory_size(layout) * dtype.itemsize, written]
        words += [ord(dtype.kind), dtype.itemsize, flags]
        axes = [(n, stride * dtype.itemsize) for n, stride in zip(shape, strides, strict=True)]
        for pairs in (axes, [(end + word, offset) for word, offset in uses]):
            words += [len(pairs), lists_start + len(lists)]
            lists += [word for pair in pairs for word in pair]
    return words + lists


class Guard(NamedTuple):
    name: str = "guard"

    def source(self) -> FunctionBody:
        return _CheckEmitter().code.finish()


class _CheckEmitter:
    def __init__(self) -> None:
        self.code = code = Code()
        self.words, arrays = code.argument("words"), code.argument("arrays")
        count = code.word(Header.ARRAYS)
        self._require_equal(self._read(arrays, cpython_abi.TYPE), code.word(Header.TUPLE_TYPE))
        self._require_equal(self._read(arrays, cpython_abi.TUPLE_LENGTH), count)
        with code.loop_if_any(count) as position:
            array = self._read(
                code.advance(arrays, position, WORD_BYTES), cpython_abi.TUPLE_ITEMS, "ptr"
            )
            self._check_layout(array, self._record(position))
        with code.loop_if_any(count) as position:
            record = self._record(position)
            with code.only_if(self._field(record, Record.MOVED) > 0):
                with code.only_if(position < code.word(Header.INPUTS)):
                    self._check_overlap(record, position)
                self._bind(record)

    def _read(self, pointer: Term, offset: int, element: str = "i64") -> Term:
        return self.code.load(self.code.advance(pointer, offset), element)

    def _record(self, position: Term) -> Term:
        records = self.code.advance(self.words, len(Header), WORD_BYTES)
        return self.code.advance(records, position, len(Record) * WORD_BYTES)

    def _field(self, record: Term, field: Record) -> Term:
        return self._read(record, field * WORD_BYTES)

    def _set(self, record: Term, field: Record, value: Term | int) -> None:
        self.code.store(self.code.advance(record, field * WORD_BYTES), self.code.integer(value))

    def _pair(self, record: Term, field: Record, position: Term) -> tuple[Term, Term]:
        pair = self.code.advance(self.words, self._field(record, field) + position * 2, WORD_BYTES)
        return self._read(pair, 0), self._read(pair, WORD_BYTES)

    def _require_equal(self, found: Term, wanted: Term) -> None:
        self._require(found.convert("zext", "i64").compare("eq", wanted))

    def _require(self, condition: Term) -> None:
        self.code.return_unless(condition, ir.Status.OTHER_LAYOUT)

    def _check_layout(self, array: Term, record: Term) -> None:
        code = self.code
        found, wanted = (
            self._read(array, cpython_abi.TYPE, "ptr"),
            code.word(Header.ARRAY_TYPE, "ptr"),
        )
        with code.only_if(found.compare("ne", wanted)):
            is_subtype = code.call(code.word(Header.IS_SUBTYPE, "ptr"), "i32", found, wanted)
            self._require(is_subtype.compare("ne", 0))

        # Kind and size rather than the type number, which tells `long` from an equal `long long`.
        descr = self._read(array, Array.descr.offset, "ptr")
        self._require_equal(
            self._read(descr, Descr.kind.offset, "i8"), self._field(record, Record.KIND)
        )
        self._require_equal(
            self._read(descr, Descr.elsize.offset), self._field(record, Record.ITEM_BYTES)
        )
        self._require(
            self._read(descr, Descr.byteorder.offset, "i8").compare("ne", ord(cpython_abi.SWAPPED))
        )
        flags = self._field(record, Record.FLAGS)
        self._require_equal(
            self._read(array, Array.flags.offset, "i32").convert("zext", "i64") & flags, flags
        )

        axis_count, is_empty = (
            self._field(record, Record.AXIS_COUNT),
            self._field(record, Record.BYTES) < 1,
        )
        self._require_equal(self._read(array, Array.nd.offset, "i32"), axis_count)
        with code.loop_if_any(axis_count) as axis:
            extent, stride = self._pair(record, Record.AXES, axis)
            found_extent, found_stride = (
                code.load(
                    code.advance(self._read(array, field.offset, "ptr"), axis, WORD_BYTES), "i64"
                )
                for field in (Array.dimensions, Array.strides)
            )
            self._require_equal(found_extent, extent)
            self._require(found_stride.compare("eq", stride) | (extent < 2) | is_empty)

        start = self._read(array, Array.data.offset)
        with code.only_if(start.compare("ne", self._field(record, Record.START))):
            self._set(record, Record.START, start)
            self._set(record, Record.MOVED, 1)

    def _check_overlap(self, record: Term, position: Term) -> None:
        def span(record: Term) -> tuple[Term, Term, Term]:
            start = self._field(record, Record.START)
            return (
                start,
                start + self._field(record, Record.BYTES),
                self._field(record, Record.WRITTEN),
            )

        start, end, written = span(record)
        with self.code.loop(self.code.word(Header.INPUTS)) as other:
            other_start, other_end, other_written = span(self._record(other))
            shared = end.at_most(other_end) - start.at_least(other_start)
            harmless = (
                (shared < 1) | ((written | other_written) < 1) | other.compare("eq", position)
            )
            self.code.return_unless(harmless, ir.Status.OVERLAP)

    def _bind(self, record: Term) -> None:
        code, start = self.code, self._field(record, Record.START)
        with code.loop_if_any(self._field(record, Record.USE_COUNT)) as use:
            word, offset = self._pair(record, Record.USES, use)
            code.store(code.advance(self.words, word, WORD_BYTES), start + offset)
        self._set(record, Record.MOVED, 0)
