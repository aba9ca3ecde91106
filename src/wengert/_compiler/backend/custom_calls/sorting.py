"""Radix sort, which keeps ties in order and takes no branch on the values.

An *item* is a word with 32 bits of a key above the key's place. A wider key takes two rounds.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator

import numpy as np

from wengert._compiler import ir
from wengert._compiler.backend.codegen.builder import Code, Term, Variable
from wengert._compiler.backend.custom_calls import CodeGenerator, Matrix, custom_call, implements
from wengert._compiler.ir import Value
from wengert._core.shapes import row_major_strides
from wengert._prims.reduce import sorting

# A shorter row does not repay its tables of counts, and a longer one leaves the cache.
_LENGTHS = range(128, (1 << 15) + 1)
_DIGITS, _DIGIT_BITS, _BUCKETS = 4, 8, 256
_PLACE_BITS = 32
_PLACE = (1 << _PLACE_BITS) - 1


class RadixSort(CodeGenerator):
    needs_scratch = True

    def __init__(self, descending: bool) -> None:
        self.descending = descending

    def work(self, rows: int) -> float:
        return 50

    def write(self, code: Code, length: Term, columns: Term, matrices: list[Matrix]) -> None:
        (order, x), zero, counts = matrices, code.integer(0), code.argument("arrays")
        items = Variable(code.field(counts, _DIGITS * _BUCKETS))
        spare = Variable(code.field(items.value, length))
        for shift in range(0, 8 * x.dtype.itemsize, _PLACE_BITS):
            with code.loop(_DIGITS * _BUCKETS // 8) as step:
                code.store(code.field(counts, step * 8), code.literal("i64", 8, 0))
            with code.loop(length) as i:
                place = code.load_field(items.value, i) & _PLACE if shift else i
                key = self._key(x(place, zero), x.dtype).binary("lshr", shift)
                item = (key.convert("zext", "i64") << _PLACE_BITS) | place
                code.store(code.field(items.value, i), item)
            for batch in _batches(items.value, length, 2):
                for item, digit in itertools.product(batch, map(code.integer, range(_DIGITS))):
                    _count_up(_bucket(counts, item, digit))
            with code.loop(_DIGITS, [items, spare]) as digit:
                first = _bucket(counts, code.load(items.value, "i64"), digit)
                with code.only_if(code.load(first, "i64") < length, [items, spare]):
                    _distribute(items.value, spare.value, length, counts, digit)
                    items.value, spare.value = spare.value, items.value
        with code.loop(length) as i:
            order.set(i, zero, code.load_field(items.value, i) & _PLACE)

    def _key(self, x: Term, dtype: ir.DType) -> Term:
        """An unsigned integer. NaN is the largest, and the two zeros are equal."""
        sign = -(1 << 8 * dtype.itemsize - 1)
        if x.is_float:
            infinity = int(np.array(np.inf, dtype).view(f"i{dtype.itemsize}"))
            x = x.convert("bitcast", f"i{8 * dtype.itemsize}")
            size = x & ~sign
            x = (size > infinity).select(x.like(infinity + 1), (x < 0).select(-size, size))
        return x ^ (~sign if self.descending else sign)


def _bucket(counts: Term, item: Term, digit: Term) -> Term:
    value = item.binary("lshr", digit * _DIGIT_BITS + _PLACE_BITS) & _BUCKETS - 1
    return item.code.field(item.code.field(counts, digit * _BUCKETS), value)


def _count_up(counter: Term) -> Term:
    """Gives the old count."""
    old = counter.code.load(counter, "i64")
    counter.code.store(counter, old + 1)
    return old


def _distribute(items: Term, target: Term, length: Term, counts: Term, digit: Term) -> None:
    code = items.code
    total = Variable(code.integer(0))
    with code.loop(_BUCKETS, [total]) as bucket:
        counter = code.field(counts, digit * _BUCKETS + bucket)
        count = code.load(counter, "i64")
        code.store(counter, total.value)
        total.value += count
    for batch in _batches(items, length, 6):
        slots = [_count_up(_bucket(counts, item, digit)) for item in batch]
        for slot, item in zip(slots, batch, strict=True):
            code.store(code.field(target, slot), item)


def _batches(items: Term, length: Term, size: int) -> Iterator[list[Term]]:
    """A loop over several items at once, and one over the rest.

    A load may wait until the address of each store before it is known, so loads come together.
    """
    code, whole = items.code, length.binary("udiv", size)
    with code.loop(whole) as step:
        first = code.field(items, step * size)
        yield [code.load_field(first, i) for i in range(size)]
    with code.loop_if_any(length - whole * size) as i:
        yield [code.load_field(items, whole * size + i)]


@implements(sorting.argsort)
def _argsort(call: Value, dim: int, descending: bool, start: int, stop: int) -> Value | None:
    (x,) = call.inputs
    length, last = x.shape[dim], len(x.shape) - 1
    if length not in _LENGTHS or (stop - start) * sorting.SMALL_PART <= length:
        return None
    if x.dtype not in (ir.FLOAT32, ir.FLOAT64, ir.INT32, ir.INT64) or not math.prod(x.shape):
        return None
    swap = [last if each == dim else dim if each == last else each for each in range(last + 1)]
    rows = ir.permuted(x, swap)
    arguments = [rows, last, descending, 0, length]
    whole = ir.call(sorting.argsort.kernel, arguments, rows.shape, call.dtype, "argsort")
    order = custom_call(whole, RadixSort(descending), last)
    assert order is not None
    part = ir.view(order, (*rows.shape[:-1], stop - start), row_major_strides(rows.shape), start)
    return ir.permuted(part, swap)
