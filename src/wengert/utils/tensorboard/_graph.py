"""The ops of one call of a model, as TensorBoard's `GraphDef`."""

from __future__ import annotations

import contextlib
import functools
from typing import Any

from tensorboard.compat.proto.graph_pb2 import GraphDef

from wengert._core.grad_mode import no_grad
from wengert._core.observers import Observer
from wengert._core.op import Op
from wengert._core.tensor import Tensor
from wengert._support.pytree import leaves


class _GraphBuilder(Observer):
    def __init__(self) -> None:
        self.graph = GraphDef(versions={"producer": 22})
        self.scopes: list[str] = []  # TensorBoard folds the nodes whose names share a prefix
        # By the id of a tensor's array, which is kept so that no other gets that id.
        self._sources: dict[int, tuple[str, Any]] = {}
        self.parameters: dict[int, str] = {}

    def add(self, name: str, kind: str, inputs: list[Any], result: Tensor) -> str:
        sources = [self._source(each) for each in inputs if isinstance(each, Tensor)]
        name = "/".join([*self.scopes, f"{name}.{len(self.graph.node)}"])
        node = self.graph.node.add(name=name, op=kind, input=sources)
        node.attr["_output_shapes"].list.shape.add(dim=[{"size": n} for n in result._shape])
        self._sources[id(result._memory())] = name, result._memory()
        return name

    def _source(self, tensor: Tensor) -> str:
        if (known := self._sources.get(id(tensor._memory()))) is not None:
            return known[0]
        if id(tensor) in self.parameters:
            return self.add(self.parameters[id(tensor)], "Parameter", [], tensor)
        return self.add("constant", "Constant", [], tensor)

    def computed(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...], out: Tensor) -> None:
        self.add(op.name, op.name, [*args], out)

    def wrote(self, op: Op, args: tuple[Any, ...], params: tuple[Any, ...]) -> None:
        self.add(op.name, op.name, [*args], args[0])
        if (base := args[0]._base) is not None:
            self.add("write", "write", [base, args[0]], base)

    def enter(self, scope: str, *_: object) -> None:
        self.scopes.append(scope)

    def leave(self, *_: object) -> None:
        self.scopes.pop()


def graph_of(model: Any, inputs: Any) -> Any:
    """The model runs in evaluation mode, so that its statistics stay as they are."""
    args = tuple(inputs) if isinstance(inputs, (tuple, list)) else (inputs,)
    builder = _GraphBuilder()
    for name, tensor in [*model.named_parameters(), *model.named_buffers()]:
        builder.parameters[id(tensor)] = name.rpartition(".")[2]
    for tensor in _tensors_in(args):
        builder.add("input/input", "IO Node", [], tensor)
    with contextlib.ExitStack() as undo:
        for path, module in model.named_modules():
            scope = type(module).__name__ + (f"[{path.rpartition('.')[2]}]" if path else "")
            enter = functools.partial(builder.enter, scope)
            undo.enter_context(module.register_forward_pre_hook(enter))
            undo.enter_context(module.register_forward_hook(builder.leave))
            undo.callback(setattr, module, "training", module.training)
        model.eval()
        with no_grad(), builder:
            result = model(*args)
    for tensor in _tensors_in(result):
        builder.add("output/output", "IO Node", [tensor], tensor)
    return builder.graph


def _tensors_in(tree: Any) -> list[Tensor]:
    return [leaf for leaf in leaves(tree) if isinstance(leaf, Tensor)]
