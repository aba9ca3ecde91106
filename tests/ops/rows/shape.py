"""Triangles, rearrangements, and joining and splitting."""

from support.op_table import CUBE, EDGES, MATRIX, POSITIVE, complex_rows, rows

PAIR = [[(3, 4), (3, 4)]]
SLOTS = "T.tensor([[0, 2, 2, 1], [1, 2, 0, 1]])"
ROWS_CHOSEN = "T.tensor([2, 0, 2])"
MASK = "T.tensor([True, False, True, True])"

ROWS = [
    *rows("x.tril(); x.triu(1); x.clone().tril_(-1); x.diag_embed(-1, 2, 0)", CUBE),
    *rows("x.diag(1); x[0].diag(); x.diagflat(2); x.trace()", MATRIX),
    *rows("x.clone().fill_diagonal_(3); x.repeat(3, 1).fill_diagonal_(3, wrap=True)", MATRIX),
    *rows("x.expand(3, -1).triu() + x.diag()[:3]", [[(4,)]], edges=EDGES),
    *rows(
        "x.fliplr(), x.flipud(), x.rot90(3, (2, 0)), x.roll((1, -5), (0, 2)), x.roll(7);"
        "x.tile(2, 1), x.repeat_interleave(2, 1), x.sum_to_size(3, 1);"
        "T.constant_pad_nd(x, (1, -2, 0, 2), 1.5), x.movedim(0, 2), x.unflatten(2, (2, 2));"
        "*x.tensor_split(3, 2), *x.tensor_split([1, 5], 1), *x.dsplit(2), *x.hsplit([2])",
        CUBE,
    ),
    *rows("x.repeat_interleave(T.tensor([2, 0, 1]), 0)", MATRIX, compiles=False),
    *rows(
        "T.hstack([x, y]), T.vstack([x, y[0]]), T.dstack([x, y]), T.column_stack([x, y[:, 0]]);"
        "T.block_diag(x, y[0]), T.cartesian_prod(x[0], y[:, 1]), T.combinations(x[0], 2);"
        "*T.meshgrid(x[0], y[:, 0], indexing='xy'), x.kron(y[:2, :2]), x.cross(y, 0);"
        "T.einsum('ij,kj->ik', x, y), T.einsum('ii', x[:, :3]), T.einsum('...j,ij,ij', x, y, x);"
        "T.tensordot(x, y.T, 1), T.tensordot(x, y, ([0], [0])), x.inner(y)",
        PAIR,
    ),
    *rows(
        f"x.scatter(0, {SLOTS}[:1], y[:1]), x.scatter(1, {SLOTS}, 2.5);"
        f"x.scatter_add(0, {SLOTS}, y[:2]);"
        f"x.index_add(0, {ROWS_CHOSEN}, y, alpha=2), x.index_copy(0, {ROWS_CHOSEN}[:2], y[:2]);"
        f"x.index_fill(1, {ROWS_CHOSEN}, 3), x.take({SLOTS}), x.take_along_dim({SLOTS}, 0);"
        "x.select_scatter(y[0], 0, 1), x.slice_scatter(y[:, :2], 1, 0, 4, 2);"
        "x.diagonal_scatter(y[0, :3], 1)",
        PAIR,
    ),
    *rows(
        ";".join(
            f"x.scatter_reduce(0, {SLOTS}, y[:2], {how!r}, include_self={own})"
            for how in ("sum", "prod", "mean", "amax", "amin")
            for own in (True, False)
        ),
        PAIR,
        POSITIVE,
    ),
    *rows(f"x.masked_fill({MASK}, 2), x.masked_fill({MASK}, y[0, 0])", PAIR),
    *complex_rows("(lambda z: (z.real[0], z.mul_(y))[0] * 2)(x.clone())", PAIR),
]
