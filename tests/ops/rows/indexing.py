"""Subscripts, gathers and scatters."""

from support.op_table import CUBE, MATRIX, POSITIVE, rows

PAIR = [[(3, 4), (3, 4)]]
SLOTS = "T.tensor([[0, 2, 2, 1], [1, 2, 0, 1]])"
ROWS_CHOSEN = "T.tensor([2, 0, 2])"
MASK = "T.tensor([True, False, True, True])"

ROWS = [
    *rows(
        "x[1]; x[-1, 2, 3]; x[:, 1:, ::2]; x[None, ..., 0]; x[...]; x[[1, 1, 0]]; x[:, [2, -1]];"
        "x[[0, 1], :, [3, 3]]; x[:, [[0], [2]], [1, 1, 3]]; x[0, :, [1, 2]]; x[:, :, []];"
        "x.index_select(2, T.tensor([3, 0, 3])); x.gather(1, x.argsort(1)[:1, :2]);"
        "x[x[:, 0, 0].argsort()]; x[0, 0][x[1].argmax(1)]",
        CUBE,
    ),
    *rows(
        "x[x > 0]; x[:, x[0] > 0]; x.nonzero(); T.where(x > 0)",
        MATRIX,
        compiles=False,
        batches=False,
    ),
    *rows(
        "put(x, 1, y); put(x, (slice(None), 2), y[:3]); put(x, [2, 0], y); put(x, (0, 1), y[0]);"
        "put(x, (slice(None), [1, 3]), y[:2]); put(x, x > 0, y[0]); put(x, 1, 5) * y;"
        "put(x.T, 2, y[1:]); x.clone().copy_(y); x.clone().fill_(y[1]); x.clone().zero_() + y;"
        "x.index_put((T.tensor([0, 0, 2, 0]), T.tensor([1, 1, 1, 3])), y, accumulate=True);"
        "x.index_add(0, T.tensor([2, 2]), T.stack([y, y * y]), alpha=2)",
        [[(3, 4), (4,)]],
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
    *rows(f"x.masked_scatter({MASK}, y), x.put({SLOTS}, y[:2], accumulate=True)", PAIR),
    *rows(f"x.masked_fill({MASK}, 2), x.masked_fill({MASK}, y[0, 0])", PAIR),
]
