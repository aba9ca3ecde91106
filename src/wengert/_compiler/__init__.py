"""`wengert.compile`: record a step, guard what it depends on, and replay it as native code."""

from typing import Any

from wengert._core.engine_ops import engine_ops


def _build_eager_kernel(*request: Any) -> Any:
    from wengert._compiler.eager_kernels import build  # a small program never loads it

    return build(*request)


engine_ops.build_kernel = _build_eager_kernel
