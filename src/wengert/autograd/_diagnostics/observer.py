"""Watching a computation, to say later where a gradient was cut and where NaN came from."""

from __future__ import annotations

import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from wengert._core.node import Edge, Node
from wengert._core.op import Op
from wengert._core.source_location import user_site
from wengert._core.state import thread, watching
from wengert._core.tensor import Tensor
from wengert.autograd._diagnostics.detached import Cuts
from wengert.autograd._diagnostics.nonfinite import Anomaly, NonFinite

_latest_cuts: weakref.ref[Cuts] | None = None


class Witness:
    """With `strict`, a NaN gradient raises. An outer witness goes on hearing everything."""

    def __init__(self, strict: bool, cuts: Cuts | None) -> None:
        self._outer = thread.witness
        self._nonfinite = NonFinite(strict)
        self._cuts = cuts
        self._sweeps = 0

    def leave(self) -> None:
        """Stop hearing, even if a later witness is still at work."""
        inner: Any = thread.witness
        if inner is self:
            thread.witness = self._outer
        while inner is not None:
            if inner._outer is self:
                inner._outer = self._outer
            inner = inner._outer

    @property
    def anomaly(self) -> Anomaly | None:
        """The first NaN gradient; failing that, the first NaN or inf that a line computed."""
        return self._nonfinite.first()

    def computed(self, op: Op, args: tuple[Any, ...], out: Tensor) -> None:
        if not self._sweeps:
            site = user_site(3)
            self._nonfinite.computed(op, args, out, site)
            if self._cuts is not None and not thread.in_function:
                self._cuts.computed(op, args, out, site)
        if self._outer is not None:
            self._outer.computed(op, args, out)

    def escaped(self, tensor: Tensor, how: str) -> None:
        if self._cuts is not None and not thread.in_function:
            self._cuts.escaped(tensor, how, user_site(3))
        if self._outer is not None:
            self._outer.escaped(tensor, how)

    def sweep_begins(self, roots: list[Edge]) -> None:
        if self._outer is not None:
            self._outer.sweep_begins(roots)
        self._sweeps += 1

    def pulled(self, node: Node, position: int, v: Any, part: Any) -> None:
        if self._outer is not None:
            self._outer.pulled(node, position, v, part)
        self._nonfinite.pulled(node, position, v, part)

    def sweep_ends(self, found: dict[Any, Any] | None) -> None:
        self._sweeps -= 1
        if self._outer is not None:
            self._outer.sweep_ends(found)
        self._nonfinite.sweep_ends(found)


def latest_cuts() -> Cuts | None:
    """Those of the `record()` block that is open, or else of the last, while its graph lives."""
    return None if _latest_cuts is None else _latest_cuts()


@contextmanager
def witnessing() -> Iterator[Witness]:
    global _latest_cuts
    cuts, outer_cuts = Cuts(), _latest_cuts
    _latest_cuts = weakref.ref(cuts)
    witness = thread.witness = Witness(strict=False, cuts=cuts)
    try:
        with watching():
            yield witness
    finally:
        witness.leave()
        if thread.witness is not None and outer_cuts is not None and outer_cuts() is not None:
            _latest_cuts = outer_cuts


@contextmanager
def unwitnessed() -> Iterator[None]:
    outer, thread.witness = thread.witness, None
    try:
        yield
    finally:
        thread.witness = outer
