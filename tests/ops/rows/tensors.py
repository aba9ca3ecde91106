"""Triangles, diagonals and grids."""

from support.op_table import CUBE, EDGES, MATRIX, rows

ROWS = [
    *rows("x.tril(); x.triu(1); x.clone().tril_(-1); x.diag_embed(-1, 2, 0)", CUBE),
    *rows("x.diag(1); x[0].diag(); x.diagflat(2); x.trace()", MATRIX),
    *rows("x.clone().fill_diagonal_(3); x.repeat(3, 1).fill_diagonal_(3, wrap=True)", MATRIX),
    *rows("x.expand(3, -1).triu() + x.diag()[:3]", [[(4,)]], edges=EDGES),
    *rows(
        "T.block_diag(x, y[0]), T.cartesian_prod(x[0], y[:, 1]), T.combinations(x[0], 2);"
        "*T.meshgrid(x[0], y[:, 0], indexing='xy'), x.kron(y[:2, :2]), x.cross(y, 0)",
        [[(3, 4), (3, 4)]],
    ),
]
