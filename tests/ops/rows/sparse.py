"""Sparse tensors. `x` holds the values, whose places are out of order and repeat."""

from support.op_table import complex_rows, rows

PLACES = "[[2, 0, 2, 0, 2], [3, 1, 0, 3, 3]]"
# A copy, for PyTorch does not notice a write to the values, and gives a wrong gradient after it.
SPARSE = f"T.sparse_coo_tensor({PLACES}, x * 1, (3, 4), check_invariants=True)"

ROWS = [
    *rows(f"T.sparse.mm({SPARSE}, y)", [[(5,), (4, 1)], [(5,), (4, 3)]]),
    *complex_rows(f"T.sparse.mm({SPARSE}, y)", [[(5,), (4, 2)]]),
    *rows(f"y @ {SPARSE}", [[(5,), (2, 3)]]),
]
