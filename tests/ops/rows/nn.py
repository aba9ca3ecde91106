"""The primitives behind layers. test_layers.py covers the layers themselves."""

from support.op_table import FINITE, MATRIX, UNARY, rows

LABELS = "T.tensor([2, 0, 3])"
WEIGHTS = "T.tensor([0.5, 1, 2, 3], dtype=x.dtype)"

ROWS = [
    # Activations
    *rows("F.softplus(x); F.logsigmoid(x); F.leaky_relu(x, 0.2); F.elu(x, 2)", UNARY, edges=FINITE),
    *rows("F.celu(x, 0.5); F.softsign(x)", UNARY, edges=FINITE),
    *rows("F.softplus(x, 2, 1); F.silu(x); F.gelu(x); F.gelu(x, approximate='tanh')", UNARY),
    *rows("F.relu(x * 1, True); F.elu(x * 1, 2, True); F.silu(x * 1, True)", UNARY),
    # Layers
    *rows(
        "F.linear(x, y, z); F.linear(x, y) + z",
        [[shape, (4, 3), (4,)] for shape in [(3,), (2, 3), (2, 2, 3), (0, 3)]],
    ),
    *rows(
        "F.conv2d(x, y, None, (2, 1), 1, (1, 2), 2); F.conv_transpose2d(x, y, None, 2, 1, 1, 2)",
        [[(2, 4, 4, 5), (4, 2, 2, 2)]],
        half=False,
    ),
    *rows("F.conv1d(x, y, z)", [[(9, 2, 4), (3, 2, 2), (3,)], [(0, 2, 4), (3, 2, 2), (3,)]]),
    *rows(
        "F.max_pool2d(x, 2); F.max_pool2d(x, 3, 2, 1); F.avg_pool2d(x, 2, 1, 1);"
        "F.fold(F.unfold(x, 2), (4, 5), 2); F.adaptive_max_pool2d(x, 3); F.group_norm(x, 1);"
        "F.layer_norm(x, (4, 5)); F.rms_norm(x, (5,), eps=0.1);"
        "F.batch_norm(x, None, None, training=True)",
        [[(2, 2, 4, 5)]],
    ),
    *rows(
        "F.batch_norm(x, None, None, y, z, training=True);"
        "F.batch_norm(x, x.new_ones(3), x.new_full((3,), 2), y, z)",
        [[(4, 3), (3,), (3,)], [(2, 3, 2), (3,), (3,)]],
    ),
    # Losses
    *rows(
        f"F.cross_entropy(x, {LABELS}); F.cross_entropy(x, {LABELS}, ignore_index=0);"
        f"F.cross_entropy(x, {LABELS}, {WEIGHTS}, label_smoothing=0.1, ignore_index=2);"
        f"F.cross_entropy(x, T.tensor([1, -100, 1]), reduction='none'); F.nll_loss(x, {LABELS});"
        f"F.nll_loss(x, {LABELS}, {WEIGHTS}, reduction='sum'); F.cross_entropy(x[0], T.tensor(1));"
        f"F.cross_entropy(x.T[None], {LABELS}[None]); F.one_hot(x.argmax(1), 4)",
        MATRIX,
    ),
    *rows(
        "F.mse_loss(x, y); F.mse_loss(x, y, reduction='none'); F.l1_loss(x, y, reduction='sum');"
        f"F.cross_entropy(x, y.softmax(1), {WEIGHTS}, label_smoothing=0.2);"
        f"F.binary_cross_entropy_with_logits(x, y.sigmoid(), {WEIGHTS}, pos_weight={WEIGHTS})",
        [[(3, 4), (3, 4)]],
    ),
    *rows("F.binary_cross_entropy(x, y)", [[(2, 3), (2, 3)]], (0.1, 0.9)),
]
