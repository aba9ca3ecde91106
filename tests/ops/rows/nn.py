"""The primitives behind layers. test_layers.py covers the layers themselves."""

from support.op_table import rows

ROWS = [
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
    *rows("F.binary_cross_entropy(x, y)", [[(2, 3), (2, 3)]], (0.1, 0.9)),
]
