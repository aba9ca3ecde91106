"""Building a graph whose names and source lines are given, as those of typed formulas are."""

from __future__ import annotations

import sys
from contextlib import ExitStack
from typing import Any, Self

import numpy as np

from wengert._core.grad_mode import enable_grad
from wengert._core.source_location import SourceLine
from wengert._core.tensor import Tensor, as_leaf, wrap
from wengert._explain.building import Outline
from wengert._explain.capture.recorder import TapeRecorder
from wengert._explain.capture.tape import Entry
from wengert._explain.capture.user_calls import UserCall
from wengert._explain.graph import Graph


class Script:
    """Compute with wengert's ops inside a `with` block, and then read `graph`."""

    def __init__(self, title: str) -> None:
        self.graph = Graph(title)
        self._recorder = TapeRecorder(sys._getframe(1))
        self._contexts = ExitStack()
        self._named: list[Entry] = []  # inputs and constants
        self._outputs: list[tuple[Entry, str | None]] = []

    def __enter__(self) -> Self:
        self._contexts.enter_context(enable_grad())
        self._contexts.enter_context(self._recorder)
        return self

    def __exit__(self, *exception: Any) -> None:
        self._contexts.__exit__(*exception)
        recorder = self._recorder
        outline = Outline(recorder.tape, recorder.names, self._named, self._outputs)
        self.graph._finish(outline, outline.outputs, recorder)

    @property
    def source(self) -> SourceLine | None:
        """The line that the next steps belong to."""
        return self._recorder.anomalies.source

    @source.setter
    def source(self, source: SourceLine | None) -> None:
        self._recorder.anomalies.source = source

    def input(self, name: str, value: float) -> Tensor:
        leaf = as_leaf(wrap(np.array(value, np.float64)))
        self._recorder.names.give(leaf, name)
        self._named.append(self._entry(leaf))
        return leaf

    def name(self, name: str, value: Tensor | float) -> Tensor:
        """Use the tensor that this returns: a value that has a name already needs a new node."""
        names = self._recorder.names
        if not isinstance(value, Tensor) or not value._requires_grad:
            tensor = wrap(np.array(float(value), np.float64))
            self._named.append(self._entry(tensor))
        elif names.given(self._entry(value)) is None:
            tensor = value
        else:
            tensor = value.clone()
            call = self._entry(tensor).call
            assert isinstance(call, UserCall)
            call.name = ""  # so that it reads `y = x`
        names.give(tensor, name)
        return tensor

    def output(self, value: Tensor) -> None:
        self._outputs.append((self._entry(value), "out"))

    def _entry(self, tensor: Tensor) -> Entry:
        return self._recorder.tape.of_tensor(tensor)
