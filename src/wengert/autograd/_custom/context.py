"""The `ctx` that a Function's methods share."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from wengert._core.recorder import call_back
from wengert._core.tensor import Tensor


class FunctionCtx:
    """Carries values from `forward` to `backward` and `jvp`. Any attribute may be set on it."""

    needs_input_grad: tuple[bool, ...] = ()

    _to_save: tuple[Tensor | None, ...] = ()
    _to_save_for_forward: tuple[Tensor | None, ...] = ()
    _dirty: tuple[Tensor, ...] = ()
    _non_differentiable: tuple[Tensor, ...] = ()
    _materializes = True
    _read_saved: Callable[[], tuple[Tensor | None, ...]] | None = None

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `backward`, which finds them in `saved_tensors`.

        Unlike attributes, they are checked for later writes, keep their history, and are freed.
        """
        self._to_save = _checked(tensors, "save_for_backward")

    def save_for_forward(self, *tensors: Tensor | None) -> None:
        """Keep tensors for `jvp`, which finds them in `saved_tensors`."""
        self._to_save_for_forward = _checked(tensors, "save_for_forward")

    def mark_dirty(self, *inputs: Tensor) -> None:
        """Declare the inputs that `forward` changes in place. It must return them."""
        self._dirty = inputs

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Declare the outputs that get no history."""
        self._non_differentiable = outputs

    def set_materialize_grads(self, value: bool) -> None:
        """Whether an absent gradient or tangent comes as zeros, which is the default, or None."""
        self._materializes = bool(value)

    @property
    def saved_tensors(self) -> tuple[Tensor | None, ...]:
        """What `save_for_backward` kept; in `jvp`, what `save_for_forward` kept."""
        return self._to_save if self._read_saved is None else self._read_saved()

    @property
    def saved_variables(self) -> tuple[Tensor | None, ...]:
        """The old name of `saved_tensors`."""
        message = "'saved_variables' is deprecated; use 'saved_tensors'"
        warnings.warn(message, DeprecationWarning, stacklevel=2)
        return self.saved_tensors

    def _holding(
        self, read_saved: Callable[[], tuple[Tensor | None, ...]], method: Any, *args: Any
    ) -> Any:
        outer, self._read_saved = self._read_saved, read_saved
        try:
            return call_back(method, self, *args)
        finally:
            self._read_saved = outer


def _checked(values: tuple[Any, ...], name: str) -> tuple[Tensor | None, ...]:
    for position, value in enumerate(values):
        if value is not None and not isinstance(value, Tensor):
            raise TypeError(
                f"{name} can only save variables, but argument {position} is of type "
                f"{type(value).__name__}. Keep other values as attributes of ctx."
            )
    return values
