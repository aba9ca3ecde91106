"""Straight-line code for a run of single-element nodes."""

from __future__ import annotations

from wengert._compiler import ir
from wengert._compiler.backend.codegen import operations
from wengert._compiler.backend.codegen.builder import Code, Term, register_type
from wengert._compiler.backend.codegen.kernel import Launch
from wengert._compiler.backend.passes.buffers import Address, Memory
from wengert._compiler.backend.passes.fusion import Group
from wengert._compiler.backend.passes.nodes import Access, Node
from wengert._compiler.backend.passes.ops import IN_PLACE, STREAMED
from wengert._compiler.ir import Opcode


def launch_scalars(group: Group, memory: Memory) -> Launch:
    emitter = _ScalarsEmitter(memory)
    for node in group.nodes:
        emitter.write(node, node in group.stored)
    starts = [start for start, _ in emitter.regions.values()]
    return Launch(emitter.code.finish(), starts, len(group.nodes))


class _ScalarsEmitter:
    def __init__(self, memory: Memory) -> None:
        self.code = Code()
        self.memory = memory
        # One pointer for each region: to the first address used there.
        self.regions: dict[int, tuple[Address, Term]] = {}
        self.known: dict[Access, Term] = {}

    def write(self, node: Node, stored: bool) -> None:
        code, op, operands = self.code, node.op, node.operands
        if op in STREAMED:
            value = self.known[node.read()] = self._computed(node)
            if stored:
                code.store(self._pointer(node, 0), value)
        elif op in IN_PLACE:
            place, value = self._pointer(node, node.offset), self._value(operands[1])
            if isinstance(node.params, ir.Scatter):
                place = code.advance(place, self._value(operands[2]), node.dtype.itemsize)
                if node.params.accumulate:
                    old = code.load(place, value.element)
                    value = operations.apply(Opcode.ADD, (old, value), node.dtype, node.dtype)
            code.store(place, value)
        else:
            code.return_unless(self._value(operands[0]), node.params_as(ir.Status))

    def _computed(self, node: Node) -> Term:
        if node.op is Opcode.GATHER:
            (source, _, offset), shift = node.operands[0], self._value(node.operands[1])
            place = self.code.advance(self._pointer(source, offset), shift, node.dtype.itemsize)
            return self.code.load(place, register_type(node.dtype))
        values = [self._value(access) for access in node.operands]
        return operations.apply(node.op, values, node.operands[-1][0].dtype, node.dtype)

    def _value(self, access: Access) -> Term:
        value = self.known.get(access)
        if value is None:
            node, _, offset = access
            element = register_type(node.dtype)
            if node.op is Opcode.CONSTANT and node.dtype in ir.NATIVE_DTYPES:
                value = self.code.literal(element, 1, node.array[offset].item())
            else:
                value = self.code.load(self._pointer(node, offset), element)
            self.known[access] = value
        return value

    def _pointer(self, node: Node, element: int) -> Term:
        address = self.memory.address(node, element)
        if address.region not in self.regions:
            self.regions[address.region] = (address, self.code.word(len(self.regions), "ptr"))
        start, pointer = self.regions[address.region]
        return self.code.advance(pointer, address.offset - start.offset)
