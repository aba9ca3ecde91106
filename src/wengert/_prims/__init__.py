"""The primitive operations, each declared once: kernel, derivative and family.

They check nothing and promote nothing; `wengert._ops` does that. Each can be called on Tensors
or on bare NumPy values, which is how one rule serves every mode.
"""

from wengert._core.engine_ops import WindowChores, chores
from wengert._prims.pointwise import complex as complexes
from wengert._prims.reduce import reductions
from wengert._prims.shape import as_strided as windows, complex_views as parts, copies, views
from wengert._support.malloc import expect_large_arrays

expect_large_arrays()

chores.copy = copies.contiguous
chores.conj = complexes.conj
chores.zeros = copies.zeros
chores.expand = views.expand
chores.sum_to_shape = reductions.sum_to_shape
chores.windows = WindowChores(
    windows.read_window, windows.with_window, windows.strided, windows.write_window
)
chores.parts = WindowChores(
    parts.read_window, parts.with_window, parts.window_op, parts.write_window_op
)
