"""Arithmetic, the common functions, shapes, indexing, products and the first layers."""

from support.op_table import (
    BINARY,
    CUBE,
    EDGES,
    FINITE,
    MATRIX,
    POSITIVE,
    REDUCIBLE,
    UNARY,
    UNIT,
    methods,
    rows,
)

LABELS = "T.tensor([2, 0, 3])"
WEIGHTS = "T.tensor([0.5, 1, 2, 3], dtype=x.dtype)"

ROWS = [
    *rows(methods("neg abs exp expm1 sin cos tan atan sinh cosh tanh erf"), UNARY, edges=EDGES),
    *rows(methods("sigmoid relu square sign floor ceil trunc round"), UNARY, edges=EDGES),
    *rows(methods("sqrt rsqrt reciprocal log log1p log2 log10"), UNARY, POSITIVE, edges=EDGES),
    *rows(methods("asin acos"), UNARY, UNIT, edges=EDGES),
    *rows("-x; +x; abs(x); x + 2; 2 - x; 3 * x; x / 4; x.round(decimals=1)", UNARY, edges=EDGES),
    *rows("x ** 0; x ** 1; x ** 2; x ** 3; x ** 4; 2 ** x", UNARY, edges=EDGES),
    *rows("x ** 0.5; x ** -0.5; x ** -1; x ** -2; x ** 1.7; 2 / x", UNARY, POSITIVE, edges=FINITE),
    *rows("x.clamp(-1, 1); x.clamp(min=0); x.clamp_max(0.5); x.clamp(1, -1)", UNARY, edges=EDGES),
    *rows("F.softplus(x); F.logsigmoid(x); F.leaky_relu(x, 0.2); F.elu(x, 2)", UNARY, edges=FINITE),
    *rows("F.softplus(x, 2, 1); F.silu(x); F.gelu(x); F.gelu(x, approximate='tanh')", UNARY),
    *rows("F.relu(x * 1, True); F.elu(x * 1, 2, True); F.silu(x * 1, True)", UNARY),
    *rows("x + y; x - y; x * y; T.add(x, y, alpha=3); T.sub(x, y, alpha=3)", BINARY, edges=EDGES),
    *rows("T.maximum(x, y); T.minimum(x, y); T.max(x, y); x.where(x > y, y)", BINARY, edges=EDGES),
    *rows("x / y; T.div(x, y, rounding_mode='trunc')", BINARY, POSITIVE, edges=EDGES),
    *rows("x ** y", BINARY, POSITIVE, edges=(-2.0, -1.0, 0.0, 0.5, 1.0, 3.0)),
    *rows("x % y; T.fmod(x, y); T.div(x, y, rounding_mode='floor')", BINARY, POSITIVE),
    *rows("T.logaddexp(x, y); T.atan2(x, y)", BINARY, edges=FINITE),
    *rows("x.clamp(min=y); x.clamp(max=y); T.lerp(x, y, 0.3); T.lerp(x, y, 0.8)", BINARY),
    *rows("x == y; x != y; x < y; x <= y; x > y; x >= y; T.isclose(x, y)", BINARY, edges=EDGES),
    *rows("(x > 0) & (y > 0); (x > 0) | (y > 0); (x > 0) ^ ~(y > 0)", BINARY),
    *rows("x.logical_and(y); x.logical_or(y); x.logical_xor(y.logical_not())", BINARY, edges=EDGES),
    *rows(
        "x.isnan(); x.isinf(); x.isfinite(); x.bool(); x.masked_fill(x > 0, 3)", UNARY, edges=EDGES
    ),
    *rows("(x * 5).long(); (x * 5).int() // 2; x.detach().sign() * x; T.where(x > 0, 1, x)", UNARY),
    *rows(
        "T.addcmul(x, y, z, value=2); T.addcdiv(x, y, z, value=2); T.lerp(x, y, z - 1);"
        "(x + y + z).mul_(y).div_(z).sub_(x).pow_(2)",
        [[(2, 3), (3,), (2, 1)]],
        POSITIVE,
    ),
    # Reductions
    *rows("x.sum(); x.mean(); x.prod(); x.max(); x.min(); x.argmax(); x.norm()", REDUCIBLE),
    *rows("x.sum(0); x.amax(-1); x.max(0); x.cumsum(0); x.softmax(0); x.sort(0)", REDUCIBLE),
    *rows(
        "x.sum(0); x.mean(1); x.prod(0); x.logsumexp(1); x.softmax(1); (x > 0).all(0)", [[(0, 3)]]
    ),
    *rows(
        "x.amax(0); x.amin(0); x.max(); x.argmax(); x.argmin(); x.sort(stable=True)",
        [[(4,)]],
        edges=EDGES,
    ),
    *rows("T.stack([x, y, y]).prod(0); T.stack([x, y]).amax(0)", [[(2,), (2,)]], edges=FINITE),
    *rows(
        "T.stack([x, y]).logsumexp(0); T.stack([x, y]).norm(dim=0)", [[(2,), (2,)]], edges=FINITE
    ),
    *rows(
        "x.sum((0, 2)); x.sum(1, keepdim=True); x.mean((-1, 0)); x.mean(1, True); x.prod(1);"
        "x.prod(2, True); x.amax((0, 1)); x.amin(1, True); x.max(1); x.min(-1, True);"
        "x.argmin(1); x.argmax(0, True); x.logsumexp((0, 2)); x.logsumexp(1, True); x.cumsum(1);"
        "x.softmax(1); x.log_softmax(0); x.log_softmax(-1); x.var(); x.var(1, False, True);"
        "x.std((0, 2), correction=2); x.norm(1, 1); x.norm(3, (0, 1)); x.norm(inf, 2);"
        "x.norm(0); (x > 0).any(1); (x > -1).all(); x.sort(1, True); x.argsort(0)",
        CUBE,
    ),
    # Shapes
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
    # Indexing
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
    # Products
    *rows(
        "x @ y",
        [
            [(3,), (3,)],
            [(2, 3), (3,)],
            [(3,), (3, 2)],
            [(2, 3), (3, 4)],
            [(2, 2, 3), (3,)],
            [(3,), (2, 3, 2)],
            [(2, 2, 3), (3, 2)],
            [(2, 3), (2, 3, 2)],
            [(2, 1, 2, 3), (3, 3, 2)],
            [(2, 0), (0, 3)],
        ],
    ),
    *rows(
        "x.mm(y); x.mv(y[0]); x[0].dot(y[1]); x[None].bmm(y[None]); x[0].outer(y[0])",
        [[(3, 3)] * 2],
    ),
    *rows(
        "T.addmm(z, x, y.T, beta=2, alpha=3); T.addmm(z, x, y.T, beta=0)", [[(2, 3), (4, 3), (4,)]]
    ),
    *rows(
        "F.linear(x, y, z); F.linear(x, y) + z",
        [[shape, (4, 3), (4,)] for shape in [(3,), (2, 3), (2, 2, 3), (0, 3)]],
    ),
    # Layers and losses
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
    *rows(
        "F.batch_norm(x, None, None, y, z, training=True);"
        "F.batch_norm(x, x.new_ones(3), x.new_full((3,), 2), y, z)",
        [[(4, 3), (3,), (3,)], [(2, 3, 2), (3,), (3,)]],
    ),
]
