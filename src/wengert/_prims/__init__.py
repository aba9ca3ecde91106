"""The primitive operations, each declared once: kernel, derivative and family.

They check nothing and promote nothing; `wengert._ops` does that. Each can be called on Tensors
or on bare NumPy values, which is how one rule serves every mode.
"""

from wengert._core.chores import WindowChores, chores
from wengert._core.heap import expect_large_arrays
from wengert._prims import complexes, copies, parts, reductions, views, windows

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
