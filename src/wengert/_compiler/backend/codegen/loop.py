"""The kernel of a loop. It steps through the rows, and runs a small body inline or else calls the
kernels of the body's own plan."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Protocol

from wengert._compiler import ir
from wengert._compiler.backend.codegen.builder import WORD_BYTES, Code, Term, Variable
from wengert._compiler.backend.codegen.kernel import CallHeader, Launch, Runtime, Word
from wengert._compiler.backend.passes.access_patterns import strides_of
from wengert._compiler.backend.passes.buffers import Memory, StackHeader
from wengert._compiler.backend.passes.nodes import Access, LoopSite, Node

# What a loop without a length is taken to run, where its work must be guessed.
USUAL_ITERATIONS = 100
# A loop that may do this much work, in instructions, looks for Ctrl-C. It does so this often.
LONG_WORK, POLL_WORK = 10**9, 50_000
_NEVER = 2**62 - 1


class Words:
    """The words of a kernel, each loaded where it is first given."""

    def __init__(self) -> None:
        self.code = Code()
        self.values: list[Word] = []

    def __call__(self, value: Word, element: str = "ptr") -> Term:
        self.values.append(value)
        return self.code.word(len(self.values) - 1, element)


class Body(Protocol):
    variables: list[Variable]

    def goes_on(self) -> Term:
        """Whether any element of the first carry is true."""

    def iterate(self, rows: list[Term]) -> None:
        """One iteration. The pointers are to its row of each sequence, and then of each stack."""

    def finish(self) -> None: ...


def iterations(loop: ir.Loop) -> int:
    return 1 if loop.runs_once else loop.length or USUAL_ITERATIONS


def write_loop(node: Node, memory: Memory, words: Words, body: Body, work: float) -> Launch:
    """`body` has written what comes before the loop. `work` is that of one iteration."""
    code, loop = words.code, node.params_as(LoopSite).loop
    sequences = node.operands[loop.carries : loop.carries + loop.sequences]
    if loop.length is None:
        rows: _FixedRows | _GrowingRows = _GrowingRows(node, sequences, memory, words)
    else:
        rows = _FixedRows(node, sequences, memory, words)
    is_bounded = loop.length is not None or loop.runs_once
    polls = not is_bounded or work * iterations(loop) > LONG_WORK
    period = 1 << max(0, int(math.log2(POLL_WORK / max(work, 1))))
    mask = words(period - 1 if polls else _NEVER, "i64")
    poll, clock = (words(each if polls else 0) for each in (Runtime.POLL, Runtime.POLL_STATE))

    done = Variable(code.integer(0))
    variables = [done, *body.variables]

    def goes_on() -> Term:
        return body.goes_on() if rows.count is None else done.value < rows.count

    with code.only_if(goes_on(), variables), code.loop(goes_on, variables):
        place = rows.count - done.value - 1 if loop.reverse and rows.count else done.value
        body.iterate(rows.at(place))
        with code.only_if((done.value & mask).compare("eq", mask), is_rare=True):
            status = code.call(poll, "i64", clock)
            code.return_unless(status.compare("eq", 0), status)
        done.value += 1
    rows.finish(done.value)
    body.finish()
    return Launch(code.finish(), words.values, work * iterations(loop))


class _FixedRows:
    """The rows of ordinary arrays."""

    def __init__(
        self, node: Node, sequences: Sequence[Access], memory: Memory, words: Words
    ) -> None:
        loop, results = node.params_as(LoopSite)
        assert loop.length is not None
        self._length = words(loop.length, "i64")
        self.count: Term | None = self._length
        if loop.is_counted:
            self.count = words.code.load(words(memory.start_of(node.operands[-1])), "i64")
        self._starts = []
        for access in (*sequences, *[each.read() for each in results[loop.carries :]]):
            size = math.prod(extent for extent, _ in access.pattern) // loop.length
            step = strides_of(access.pattern, (loop.length, size))[0] * access.node.dtype.itemsize
            self._starts.append((words(memory.start_of(access)), step))
        self._padded = self._starts[len(sequences) :] if loop.is_counted else []

    def at(self, place: Term) -> list[Term]:
        return [place.code.advance(start, place, step) for start, step in self._starts]

    def finish(self, count: Term) -> None:
        code = count.code
        for start, step in self._padded:
            end, size = code.advance(start, count, step), (self._length - count) * step
            code.declarations.add("declare ptr @memset(ptr, i32, i64)")
            code.lines.append(f"call ptr @memset({end}, i32 0, {size})")


class _GrowingRows:
    """A loop without a length keeps all its stacks in one buffer, a row of each after the other."""

    def __init__(
        self, node: Node, sequences: Sequence[Access], memory: Memory, words: Words
    ) -> None:
        code = self._code = words.code
        self.count: Term | None = None
        self._sources = []
        for stack, _, _ in sequences:
            maker = stack.operands[0].node
            header, (offsets, step) = words(memory.stack_header(maker)), _row_layout(maker)
            if self.count is None:
                self.count = code.load_field(header, StackHeader.COUNT)
            data = code.load_field(header, StackHeader.DATA, "ptr")
            self._sources.append((code.advance(data, offsets[stack]), step))
        self._offsets, self._step = _row_layout(node)
        if self._step:
            self._header, self._resize = words(memory.stack_header(node)), words(Runtime.REALLOC)

    def at(self, place: Term) -> list[Term]:
        code = self._code
        rows = [code.advance(start, place, step) for start, step in self._sources]
        if not self._step:
            return rows
        data, size = (code.field(self._header, f) for f in (StackHeader.DATA, StackHeader.BYTES))
        needed = (place + 1) * self._step
        with code.only_if(needed > code.load(size, "i64"), is_rare=True):
            larger = code.call(self._resize, "ptr", code.load(data, "ptr"), needed * 2)
            code.return_unless(
                larger.convert("ptrtoint", "i64").compare("ne", 0), ir.Status.OP_FAILED
            )
            code.store(data, larger)
            code.store(size, needed * 2)
        row = code.advance(code.load(data, "ptr"), place, self._step)
        return rows + [code.advance(row, offset) for offset in self._offsets.values()]

    def finish(self, count: Term) -> None:
        if self._step:
            self._code.store(self._code.field(self._header, StackHeader.COUNT), count)


def _row_layout(node: Node) -> tuple[dict[Node, int], int]:
    """The byte at which each stack's row starts, and the bytes of an iteration."""
    (loop, results), offsets, end = node.params_as(LoopSite), {}, 0
    for stack, row in zip(results[loop.carries :], loop.body.outputs[loop.carries :], strict=True):
        size = max(1, math.prod(row.shape) * row.dtype.itemsize)
        offsets[stack], end = end, end + size + -size % WORD_BYTES
    return offsets, end


class CalledBody:
    """A body that is a table of kernel calls, which follows the loop's own words.

    The table starts with the count of *patches*, and for each the place of a word among the calls,
    the number of a row, and the bytes from that row's start. Then come the count of calls and the
    calls. The carries stay in the arrays of the results, where the calls change them in place.
    """

    def __init__(self, node: Node, memory: Memory, words: Words) -> None:
        self._code = words.code
        self.variables: list[Variable] = []
        first = node.params_as(LoopSite).results[:1]
        self._rows = words(memory.address(node))
        self._condition = [(words(memory.address(each)), each.size) for each in first]
        self._words = words

    def goes_on(self) -> Term:
        code, (start, size) = self._code, self._condition[0]
        found = Variable(code.literal("i1", 1, 0))
        with code.loop(size, [found]) as place:
            found.value |= code.load(code.advance(start, place), "i1")
        return found.value

    def iterate(self, rows: list[Term]) -> None:
        code = self._code
        for number, row in enumerate(rows):
            code.store(code.field(self._rows, number), row)
        table = code.field(code.argument("words"), len(self._words.values))
        patches = code.load(table, "i64")
        counted = code.field(table, patches * 3 + 1)
        calls = code.field(counted, 1)
        with code.loop_if_any(patches) as place:
            patch = code.field(table, place * 3 + 1)
            word, row, offset = (code.load_field(patch, field) for field in range(3))
            code.store(code.field(calls, word), code.load_field(self._rows, row) + offset)
        call = Variable(calls)
        with code.loop_if_any(code.load(counted, "i64"), [call]):
            words, kernel = code.field(call.value, len(CallHeader)), code.load(call.value, "ptr")
            case = code.load_field(call.value, CallHeader.CASE)
            status = code.call(kernel, "i64", words, code.argument("arrays"), case)
            code.return_unless(status.compare("eq", 0), status)
            call.value = code.field(words, code.load_field(call.value, CallHeader.WORD_COUNT))

    def finish(self) -> None:
        pass
