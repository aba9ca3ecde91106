"""The forms of ops that the op table leaves out. It mostly calls `x.f()`, and not `wengert.f`."""

import numpy as np
import pytest

import wengert

from support.derivative_checks import check_forward, check_reverse
from support.expressions import assert_as_in_pytorch, each_expression, flattened

POINTWISE = """
    T.ceil(x); T.floor(x); T.round(x, decimals=1); T.frac(x); T.sgn(x); T.signbit(x); T.angle(x)
    T.abs(x); T.sign(x); T.sqrt(p); T.expm1(x); T.log2(p); T.log10(p); T.hypot(x, y); T.erf(x)
    T.acos(u); T.arcsin(u); T.arctan(x); T.tan(u); T.sinh(x); T.cosh(x); T.relu(x); T.sigmoid(x)
    T.positive(x); T.square(x); T.reciprocal(x); T.rsqrt(p); T.deg2rad(x); T.rad2deg(x)
    T.erfinv(u); T.logit(u, 0.3); T.mvlgamma(p, 2); T.igammac(p.detach(), u); T.relu_(x * 1)
    T.mul(x, v); T.remainder(x, u); x.remainder(-u); T.remainder(i, -j); T.remainder(7, j)
    T.clamp(x, -1, 0.5); T.clamp(x, -u, u)
    T.copysign(x, y); T.fmax(gaps, y); T.fmin(gaps, y); T.logaddexp2(x, y); T.gcd(i, j); T.lcm(i, j)
    T.heaviside(i, j); T.nextafter(x, y).tolist()
    T.isnan(gaps); T.isposinf(i / 0); T.isneginf(i / 0); T.isreal(x + 1j * a)
    T.conj_physical(T.complex(x, y)); T.resolve_conj(T.complex(x, y).conj()); T.resolve_neg(x)
    [f(i % 4, j) for f in (T.ge, T.greater, T.le, T.less, T.ne)]
    [f(a, i % 2) for f in (T.logical_and, T.logical_or, T.logical_xor)], T.logical_not(i % 2)
    [(f(i, j), f(a, b), f(i, 6)) for f in (T.bitwise_and, T.bitwise_or, T.bitwise_xor)]
    T.bitwise_left_shift(i, j); T.bitwise_right_shift(i, j)
    100 >> j; 7.5 % u.detach(), 7 % j; x.__rdiv__(2); complex(T.tensor([1 + 2j]))
"""
SHAPE = """
    T.flatten(cube, 1); T.unflatten(x, 1, (2, 2)); T.ravel(x.T); T.squeeze(x[None, :1], 0)
    T.permute(cube, (2, 0, 1)); T.swapaxes(cube, 0, 2); T.select(cube, 1, -1); T.diagonal(x, 1)
    T.broadcast_to(v, (2, 4)); T.broadcast_shapes((2, 1), (3,), (4, 1, 1)); T.tile(x, (2, 1, 2))
    T.fliplr(x); T.flipud(x); T.roll(x, 1, 1); T.rot90(x); T.repeat_interleave(x, 2, 0)
    T.chunk(x, 3, 1)
    T.hsplit(x, 2); T.vsplit(x, [1]); T.dsplit(cube, 2); T.split_with_sizes(x, [1, 3], 1)
    T.as_strided_scatter(x.detach(), square[:2], (2, 3), (5, 1), 1)
    x.ravel(); x.reshape_as(y.T); v.broadcast_to((2, 4)); x.vsplit(3); x.split_with_sizes([2, 1])
"""
TENSORS = """
    T.diag(x, 1), T.diag(v); T.diagflat(v, -1); T.triu(x, 1); T.trace(x)
    T.tril_indices(3, 4, 1); T.triu_indices(3, 4, -1); T.fill(x, 2.5)
    T.asarray([[1, 2]]), T.asarray(j.numpy(), dtype=T.float64); T.scalar_tensor(3)
    T.logspace(-1, 2, 4, dtype=T.float64), T.logspace(0, 3, 4, 2, dtype=T.float64)
    T.frombuffer(bytearray(range(8)), dtype=T.int16, count=2, offset=2)
    T.empty_strided((2, 3), (1, 2)).stride(); T.from_dlpack(T.to_dlpack(i))
    T.numel(cube); T.get_device(x); T.is_same_size(x, y), T.is_same_size(x, v)
    [(T.is_floating_point(t), T.is_complex(t), T.is_signed(t)) for t in (x, i, i.byte(), x * 1j)]
    T.is_conj(x), T.is_neg(x); T.is_nonzero(j[0, 0]), T.is_nonzero(T.zeros(1, 1))
    T.is_inference(x), T.is_inference(T.inference_mode()(T.ones)(1))
"""
INDEXING = """
    T.gather(x, 0, slots); T.index_select(x, 1, rows); T.take(x, slots)
    T.take_along_dim(x, slots, 0); T.masked_select(x, a); x.masked_select(a[0])
    x.index_reduce(0, rows // 3, y[:2], "amax", include_self=False)
    T.nonzero(a); T.argwhere(a); b.argwhere(); T.unravel_index(j, (2, 3))
    T.nonzero_static(a, size=2); a.nonzero_static(size=12, fill_value=-3)
    T.index_add(x, 0, rows, y[:2], alpha=2); T.index_copy(x, 0, rows, y[:2])
    T.index_fill(x, 1, rows, 3); T.index_put(x, (rows,), v); T.put(x, rows, v[:2])
    T.index_reduce(x, 0, rows // 3, y[:2], "prod"); T.masked_fill(x, a, 3)
    T.masked_scatter(x, a, y); T.scatter(x, 0, slots, y[:2]); T.scatter_add(x, 0, slots, y[:2])
    T.scatter_reduce(x, 0, slots, y[:2], "amax"); T.select_scatter(x, v, 0, 1)
    T.slice_scatter(x, y[:, :2], 1, 1, None, 2); T.diagonal_scatter(x, v[:3], 1)
"""
REDUCE = """
    T.all(j), T.all(a, 0); T.any(a), T.any(a, 1, True); T.count_nonzero(a, 0)
    T.min(x), T.min(x, 1), T.min(x, y); T.argmin(x, 0); T.argsort(x, 1, True); T.msort(x)
    T.topk(x, 2); T.kthvalue(x, 2, 0); T.quantile(x, 0.3, 1); T.nanquantile(gaps, 0.3)
    T.nanmean(gaps, 1); T.nanmedian(gaps); T.var(x, 1); T.std(x, 0, correction=0); T.corrcoef(x)
    T.cummax(x, 1); T.cumprod(x, 0); T.logcumsumexp(x, 1); T.diff(x, 2); T.softmax(x, 0)
    T.log_softmax(x, 1); T.logsumexp(x, 0)
    T.unique(j, return_counts=True); T.unique_consecutive(a[0], return_inverse=True)
    T.bincount(j[0], minlength=6); T.histc(x.detach(), 3); T.histogram(x.detach(), 3)
"""
LINALG = """
    T.dot(v, x[0]); T.vdot(T.complex(v, x[0]), T.complex(y[0], v)); T.inner(x, y); T.ger(v, x[0])
    T.mv(x, v); T.bmm(cube, cube.mT); T.kron(x, y); T.cross(x, y, 0)
    T.addmv(x[:, 0], y, v, beta=2, alpha=3); T.addr(x, y[:, 0], v, beta=2, alpha=3)
    T.addbmm(square, cube, cube.mT, beta=2, alpha=3); T.baddbmm(square, cube, cube.mT, alpha=3)
    T.norm(x), T.norm(x, 1, 0); T.dist(x, y, 3); T.renorm(x, 2, 0, 2.0)
    T.inverse(square); T.pinverse(x); T.slogdet(-square); T.cholesky(square @ square.T, True)
    T.qr(x.T); T.lu(square.flip(0)); T.lu_solve(x, *T.linalg.lu_factor(square))
    (lambda left, s, right: (s, left * s.sqrt() @ right.T))(*T.svd(x))
"""
COPIES = """
    T.alias_copy(x); T.detach_copy(x).detach(); T.view_copy(x, (2, 6)); T.expand_copy(x, (2, 3, 4))
    T.t_copy(x); T.transpose_copy(x, 0, 1); T.permute_copy(x, (1, 0)); T.diagonal_copy(x, 1)
    T.squeeze_copy(x[:1]); T.unsqueeze_copy(x, 1); T.select_copy(x, 1, 2); T.unfold_copy(x, 1, 2, 1)
    T.slice_copy(x, 1, 1, None, 2); T.narrow_copy(x, 1, 1, 2); x.narrow_copy(0, 1, 2)
    T.split_copy(x, 2); T.split_with_sizes_copy(x, [1, 2]); T.unbind_copy(x, 1)
    T.as_strided_copy(x, (2, 2), (1, 3), 2)
"""


@pytest.mark.filterwarnings("ignore:torch.* is deprecated", "ignore:index_reduce.* is in beta")
@each_expression(
    "\n".join(map(str.strip, [POINTWISE, SHAPE, TENSORS, INDEXING, REDUCE, LINALG, COPIES]))
)
def test_a_function_matches_pytorch(torch, text):
    assert_as_in_pytorch(torch, text)


@pytest.mark.parametrize("check", [check_reverse, check_forward])
def test_as_strided_scatter_matches_differences(check):
    """PyTorch's gradient by the first argument does not."""
    check(lambda x, y: x.as_strided_scatter(y, (2,), (3,), 1), [np.arange(6.0), np.ones(2)])


@each_expression(COPIES)
def test_the_copy_of_a_view_has_its_own_memory(text):
    x = wengert.ones(3, 4)
    copies = flattened(eval(text, {"T": wengert, "x": x}))
    x.zero_()
    assert [each.min().item() for each in copies] == [1] * len(copies)


def test_the_method_broadcast_to_takes_sizes_one_by_one(t):
    assert t.ones(4).broadcast_to(2, 4).shape == t.ones(4).broadcast_to(size=(2, 4)).shape == (2, 4)


def test_sizes_may_come_one_by_one_or_from_numpy(t):
    x, two = t.ones(1, 1, 4), np.int64(2)
    assert x.squeeze(0, 1).shape == (4,)
    assert t.nn.MaxPool1d(two)(x).shape == (1, 1, 2)
    assert t.nn.ZeroPad1d(two)(x).shape == (1, 1, 8)


def test_seeds_may_come_from_an_iterator(t):
    x = t.ones(2, requires_grad=True)
    assert t.autograd.grad([x * 2], x, map(t.ones_like, [x]))[0].tolist() == [2, 2]
