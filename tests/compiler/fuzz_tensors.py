"""The fuzzer's tensors, and its statements on them.

A value is *exact* if eager and compiled code must give the same bits, and *rough* if not. Only
exact ones are printed, or go into ops that would turn a difference in rounding into a large one,
such as `floor`, a comparison or a division.
"""

import collections
import functools
import math

import numpy as np

import wengert

SIZES = [0, 1, 1, 2, 2, 3, 3, 3, 4, 5, 7]
LONG_SIZES = [8, 17, 33, 67, 130]
DTYPES = ["float32"] * 8 + ["float64"] * 8 + ["int64"] * 2
DTYPES += ["int32", "int8", "uint8", "bool", "float16", "complex128"]
LAYOUTS = ["plain"] * 5 + ["transposed", "stepped", "offset", "expanded"]
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan]


def texts(listed):
    return [each.strip() for each in listed.split(";")]


# X and Y stand for tensors, N for a number, D for a dim of X, K for a key and I for indices.
VIEWS = texts("""
    X[K]; X[K]; X[K]; X.transpose(D, -1); X.unsqueeze(D); X.squeeze(); X.reshape(-1); X.detach();
    X.diagonal(); X.unfold(D, 2, 1).select(-1, 1); X.movedim(D, 0); X.contiguous(); X.unbind(D)[-1];
    X.chunk(2, D)[-1]; X.flatten(0, D); X.expand(2, *X.shape)[1]""")
# Exact if their operands are, and harmless if not.
SMOOTH = texts("""
    X + Y; X - Y; X * Y; X * N; N - X; X + N; -X; X.clone(); X.flip(D); X.roll(1, D); X.square();
    T.cat([X, Y], D); T.stack([X, X * 2], D); X.index_select(D, I); X[I]; X.repeat(*[2] * X.ndim);
    X.tril(); F.pad(X, (1, 2), value=N); X.double(); T.full_like(X, N); T.add(X, Y, alpha=2);
    X.unsqueeze(D) * Y.unsqueeze(-1); X.expand(3, *X.shape) + 1; X * 2 if S.flag else X + Y;
    T.scan(lambda c, x: (c / 2 + x, c * N), X[0], X, reverse=S.flag)[1]; recurrence(X, N);
    T.scan(lambda c, x: (c + x * T.rand(x.shape), None), X[0], X, checkpoint=S.flag)[0];
    T.while_loop(lambda i, x: i < T.rand(()) * 5, lambda i, x: (i + 1, x / 2 + Y), (0, X))[1];
    helper(X); X * T.rand(X.shape); F.dropout(X, 0.5, S.flag); X + T.randint(3, X.shape)""")
# Exact, and need exact operands.
SHARP = texts("""
    X / Y; N / X; X.floor(); X.round(); X.ceil(); X.trunc(); X.sign(); X.abs(); X.sqrt(); X > Y;
    X == Y; X <= N; X != X; T.where(X > Y, X, Y); X.masked_fill(X < N, N); X.bool(); X.float();
    X.clamp(-9, 9).nan_to_num().long(); X.half(); X.argmax(D); X.argmin(); X.sort(D).values; X % 2;
    ~X; X & Y; X ^ Y; X // Y; X.any(D); X.all(); X.isfinite(); X.gather(D, X.argsort(D)); X[X > 0];
    X.topk(1, D).values; X.reciprocal(); X[Y.isnan().sum()]; F.leaky_relu(X, N); X.max(D).indices;
    X + 1 if (X > 0).any() else X - 1; X * X.flatten()[0].item(); halve(X); X.cumsum(D);
    X.cumprod(D); Twice.apply(X); T.cond((X > 0).any(), lambda x: x * X, lambda x: N - x, (X,));
    T.while_loop(lambda x: (x.abs() > 0.3).any(), lambda x: (x / 2,), (X,), max_steps=9)[0]""")
# Inexact, and harmless on inexact operands.
ROUNDED = texts("""
    X.sum(D); X.sum(); X.mean(D, keepdim=True); X.sin(); X.cos(); X.tanh(); X.sigmoid(); X.erf();
    X @ Y; X @ X.mT; X.mT @ X; X.softmax(D); X.log_softmax(D); F.softplus(X); X.atan(); F.gelu(X);
    X.index_add(D, I, X.index_select(D, I)); X.logsumexp(D); T.lerp(X, Y, 0.25); F.silu(X);
    checkpoint(lambda x: x.sin() * x, X, use_reentrant=False); T.vmap(T.tanh)(X);
    T.func.jvp(T.sin, (X,), (X,))[1]; T.func.grad(lambda x: x.cos().sum())(X);
    T.autograd.grad((X * X).sum(), X, create_graph=True)[0];
    F.conv1d(X, T.ones(2, X.shape[-2], 2, dtype=X.dtype), padding=1)""")
# Inexact, and need exact operands. The sign of a zero from `maximum` or `amax` is left open.
ROUNDED_SHARP = texts("""
    X.exp(); X.log(); X.log1p(); X.expm1(); X.abs() ** N; X ** 3; X.rsqrt(); X.amax(D); X.min();
    T.maximum(X, Y); X.relu(); X.clamp(min=N); X.prod(D); X.var(D); X.norm(dim=D); X.log2();
    F.cross_entropy(X, (Y > 0).sum(-1)); F.max_pool1d(X, 2); X.hypot(Y); F.elu(X); X.lgamma()""")
WRITES = texts("""
    X.add_(Y); X.mul_(N); X.mul_(Y); X[K] = N; X[K] += 1; X[K] = Y.flatten()[-1] * 1; X.zero_();
    X.copy_(Y * 1); X[I] = N; X[I] += 1; X.neg_(); X.fill_(N); X.uniform_(); X[K].sub_(N)""")
KINDS = [VIEWS, SHARP, ROUNDED, WRITES] * 3 + [SMOOTH] * 4 + [ROUNDED_SHARP]
NUMBERS = ["2", "0.5", "-1.5", "0", "p", "p", "s", "(1 - p * 2)", "S.gain", "table['k']", "SHIFT"]

Spec = collections.namedtuple("Spec", "shape dtype layout tracked")


@functools.lru_cache(64)  # the compiled run asks for what the eager run did
def draw(shape, dtype, seed, special):
    """Values lie on a grid, which makes for ties and for zeros."""
    numbers = np.random.default_rng(seed)
    values = np.asarray(numbers.integers(-16, 17, shape) / 8)
    if dtype.startswith("float") and special:
        values = np.where(numbers.random(shape) < 0.15, numbers.choice(SPECIAL, shape), values)
    if "int" in dtype:
        values = np.asarray(values * 2).astype(np.int64)
    return values.astype(dtype)


def make(spec, seed, special):
    shape, layout = spec.shape, spec.layout if spec.shape else "plain"
    stored = {
        "transposed": shape[::-1],
        "stepped": (*shape[:-1], 2 * math.prod(shape[-1:])),
        "offset": tuple(n + 1 for n in shape),
        "expanded": (1, *shape[1:]),
    }.get(layout, shape)
    x = wengert.tensor(draw(stored, spec.dtype, seed, special))
    x = {
        "transposed": lambda: x.permute(*reversed(range(x.ndim))),
        "stepped": lambda: x[..., ::2],
        "offset": lambda: x[(slice(1, None),) * x.ndim],
        "expanded": lambda: x.expand(shape),
    }.get(layout, lambda: x)()
    return x.detach().requires_grad_(spec.tracked)
