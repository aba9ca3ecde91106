"""The primitive operations, each declared once: kernel, derivative and family.

They check nothing and promote nothing; `wengert._ops` does that. Each can be called on Tensors
or on bare NumPy values, which is how one rule serves every mode.
"""

from wengert._core.engine_ops import ViewOps, engine_ops
from wengert._prims.pointwise import complex as complex_prims
from wengert._prims.reduce import reductions
from wengert._prims.shape import as_strided, complex_views, copies, views
from wengert._support.malloc import expect_large_arrays

expect_large_arrays()

engine_ops.copy = copies.contiguous
engine_ops.conj = complex_prims.conj
engine_ops.zeros = copies.zeros
engine_ops.expand = views.expand
engine_ops.sum_to_shape = reductions.sum_to_shape
engine_ops.views = ViewOps(
    as_strided.read_view, as_strided.with_view, as_strided.as_strided, as_strided.as_strided_scatter
)
engine_ops.complex_views = ViewOps(
    complex_views.read_view,
    complex_views.with_view,
    complex_views.complex_as_strided,
    complex_views.complex_as_strided_scatter,
)
