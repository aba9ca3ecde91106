"""The primitive operations, each declared once: kernel, derivative and family.

They check nothing and promote nothing; `wengert._ops` does that. Each can be called on Tensors
or on bare NumPy values, which is how one rule serves every mode.
"""

from wengert._core.engine_ops import WindowChores, chores
from wengert._prims.pointwise import complex as complex_prims
from wengert._prims.reduce import reductions
from wengert._prims.shape import as_strided, complex_views, copies, views
from wengert._support.malloc import expect_large_arrays

expect_large_arrays()

chores.copy = copies.contiguous
chores.conj = complex_prims.conj
chores.zeros = copies.zeros
chores.expand = views.expand
chores.sum_to_shape = reductions.sum_to_shape
chores.windows = WindowChores(
    as_strided.read_window, as_strided.with_window, as_strided.strided, as_strided.write_window
)
chores.parts = WindowChores(
    complex_views.read_window,
    complex_views.with_window,
    complex_views.window_op,
    complex_views.write_window_op,
)
