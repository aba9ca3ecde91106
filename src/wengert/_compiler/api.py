"""`wengert.compile`, with the keywords of `torch.compile`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar, overload

from wengert._compiler.function import CompiledFunction

P = ParamSpec("P")
R = TypeVar("R")

_MODES = (None, "default", "lite", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")
_BACKENDS = (None, "inductor", "eager", "aot_eager", "cudagraphs")


@overload
def compile(
    model: Callable[P, R],
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | None = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> CompiledFunction[P, R]: ...
@overload
def compile(
    model: None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | None = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Callable[[Callable[P, R]], CompiledFunction[P, R]]: ...
def compile(
    model: Any = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | None = "inductor",
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    disable: bool = False,
) -> Any:
    """Run a function or a module as native code: at best a whole step, with its `backward()`.

    The first call runs eagerly and is recorded. Later calls replay the recording while all that it
    depends on is unchanged, and record again if not. A call that cannot be replayed faithfully
    runs eagerly with one `CompileWarning`, or with `fullgraph` raises RuntimeError. With `disable`,
    every call is eager. `report()` on the result tells how the calls went.

    There is one backend with one way of working, and each shape gets a recording of its own,
    whatever `backend`, `mode`, `options` and `dynamic` say.
    """
    if mode not in _MODES:
        raise RuntimeError(f"Unrecognized mode={mode}, should be one of: {_listed(_MODES)}")
    if backend not in _BACKENDS:
        raise RuntimeError(
            f"Invalid backend: {backend!r}. wengert has only its own, which answers to the names "
            f"{_listed(_BACKENDS)}."
        )
    if mode is not None and options is not None:
        raise RuntimeError("Either mode or options can be specified, but not both.")
    if model is None:
        return functools.partial(compile, fullgraph=fullgraph, disable=disable)
    if not callable(model):
        raise TypeError(f"compile() takes a function or a module, not {type(model).__name__}")
    # A module, which this layer does not know, wraps itself in another module.
    wrap = getattr(type(model), "_as_compiled", CompiledFunction)
    return wrap(model, fullgraph, disable)


def _listed(names: tuple[str | None, ...]) -> str:
    return ", ".join(filter(None, names))


compile.__module__ = "wengert"  # pickles name the public place
