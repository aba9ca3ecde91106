"""The primitive operations, each declared once: kernel, derivative and family.

They check nothing and promote nothing; `wengert._ops` does that. Each can be called on Tensors
or on bare NumPy values, which is how one rule serves every mode.
"""

from wengert._core.chores import chores
from wengert._prims import complexes, copies, reductions, views, windows

chores.copy = copies.contiguous
chores.conj = complexes.conj
chores.zeros = copies.zeros
chores.expand = views.expand
chores.sum_to_shape = reductions.sum_to_shape
chores.read_window = windows.read_window
chores.with_window = windows.with_window
chores.window_op = windows.strided
chores.write_window_op = windows.write_window
