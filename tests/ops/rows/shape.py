"""Views, rearrangements, and joining and splitting."""

from support.op_table import CUBE, MATRIX, rows

ROWS = [
    *rows(
        "x.view(6, 4); x.reshape(-1, 8); x.permute(2, 0, 1).reshape(24); x.transpose(0, 2); x.mT;"
        "x.flatten(1); x.unflatten(2, (2, -1)); x.unsqueeze(-2); x[:1].squeeze(); x[:1].squeeze(0);"
        "x.movedim((0, 1), (2, 0)); x[:, :1].expand(2, 2, 3, -1); x.repeat(2, 1, 2, 1);"
        "x.narrow(2, -3, 2); x.select(1, -1); x.diagonal(1, 1, 2); x.diagonal(-1, 2, 0);"
        "x.flip(0, 2); x.clone().transpose_(0, 1).unsqueeze_(0);"
        "x.unfold(2, 2, 1); x.unfold(1, 1, 2); x.clone(); x.mT.contiguous(); x.unbind(1);"
        "x.split(3, 2); x.split([1, 2], 1); x.chunk(2, 1);"
        "x[:, :1].expand(2, 3, 4).diagonal(0, 1, 2); T.broadcast_tensors(x[0], x[:, :1]);"
        "x.unfold(2, 3, 1).unfold(3, 2, 1); T.zeros_like(x) + x.new_ones(4)",
        CUBE,
    ),
    *rows("x.T; x.t(); tuple(x); x.clone().t_()", MATRIX),
    *rows("x.contiguous().as_strided((2, 3), (1, 2), 1)", MATRIX, batches=False),
    *rows("T.cat([x, y, x], 1); T.stack([x, y], -1); T.cat([x[:0], y])", [[(2, 3), (2, 3)]]),
    *rows(
        "x.fliplr(), x.flipud(), x.rot90(3, (2, 0)), x.roll((1, -5), (0, 2)), x.roll(7);"
        "x.tile(2, 1), x.repeat_interleave(2, 1), x.sum_to_size(3, 1);"
        "T.constant_pad_nd(x, (1, -2, 0, 2), 1.5), x.movedim(0, 2), x.unflatten(2, (2, 2));"
        "*x.tensor_split(3, 2), *x.tensor_split([1, 5], 1), *x.dsplit(2), *x.hsplit([2])",
        CUBE,
    ),
    *rows("x.repeat_interleave(T.tensor([2, 0, 1]), 0)", MATRIX, compiles=False),
    *rows(
        "T.hstack([x, y]), T.vstack([x, y[0]]), T.dstack([x, y]), T.column_stack([x, y[:, 0]])",
        [[(3, 4), (3, 4)]],
    ),
]
