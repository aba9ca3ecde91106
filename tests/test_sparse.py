"""Sparse tensors in eager mode. The products' derivatives have rows in ops/rows/sparse.py."""

import copy
import io
import itertools
import pickle
import subprocess
import sys

import numpy as np
import pytest

import wengert
from wengert import nn
from wengert._support import exports
from wengert.utils.checkpoint import checkpoint

from support.derivative_checks import assert_same
from support.sparse_product import Product

pytestmark = pytest.mark.filterwarnings(
    "ignore:(Sparse (CS. tensor support|invariant checks)|torch.sparse.SparseTensor):UserWarning"
)

PLACES = [[1, 0, 1, 1, 3], [2, 1, 0, 2, 2]]  # out of order, with a repeat and an empty row
VALUES = [1.0, -2.0, 3.0, 4.0, 0.5]


def matrix(t=wengert, **options):
    return t.sparse_coo_tensor(PLACES, VALUES, (4, 3), **options)


def names(t):
    """What the expressions below are written in. All gradients end in `v`, `d` and `x`."""
    t.manual_seed(0)
    v, d, x = t.tensor(VALUES), t.randn(4, 3), t.randn(3, 2)
    i, leaves = t.tensor(PLACES), [each.requires_grad_() for each in (v, d, x)]
    a = t.sparse_coo_tensor(i, v, (4, 3))
    hybrid = t.sparse_coo_tensor(i, v[:, None] * x[0], (4, 3, 2))
    found = {"T": t, "F": t.nn.functional, "i": i, "v": v, "d": d, "x": x, "a": a, "h": hybrid}
    found["s"] = (d - d.detach().clamp(max=0)).to_sparse()  # its zeros depend on d too
    return found | {"b": a.coalesce(), "k": matrix(t), "c": matrix(t).to_sparse_csr()}, leaves


def each_line(text):
    """One test for a line of expressions, as the first sparse tensor of a test is slow to make."""
    return pytest.mark.parametrize("line", [line.strip() for line in text.strip().splitlines()])


def parts(result, t):
    """The facts and the tensors that describe a result in full."""
    if not isinstance(result, t.Tensor):
        return [tuple(result) if isinstance(result, tuple) else result], []
    facts = [str(each).split(".")[1] for each in (result.layout, result.dtype)]
    facts += [tuple(result.shape), result.sparse_dim(), result.dense_dim(), result.is_sparse]
    if result.layout == t.strided:
        return facts, [result]
    if result.layout == t.sparse_coo:
        return [*facts, result._indices().tolist()], [result._values()]
    indices = "crow col" if result.is_sparse_csr else "ccol row"
    indices = [getattr(result, f"{name}_indices")() for name in indices.split()]
    return facts + [(each.tolist(), each.element_size()) for each in indices], [result.values()]


DIFFERENTIATED = """
    a; b; a.to_dense(); b.values(); h.to_dense(); h.coalesce(); a.t(); a.transpose(-1, 0); b.T
    a.double(); a.clone(); a * 2; 2 * a; a / 4; -a; a * x[0, 0]; b + b; b - 2 * b; d + b
    T.sparse.mm(a, x); T.sparse.mm(a.t(), d); T.mm(a, x); a @ x; d.t() @ a; T.spmm(a, x)
    T.dsmm(a, x); T.sparse.addmm(d[:, :2], a, x, beta=2, alpha=3); T.addmm(x[0], a, x)
    F.linear(a, d, d[:, 0]); F.linear(d, k); c @ x; c.t() @ d; d.t() @ c
    T.sparse.mm(a, a.t()); T.sparse.sum(a); T.sparse.sum(a, 0); T.sparse.sum(a, [0, 1]); a.sum()
    T.sparse.sum(h, (1, 2)); T.sparse.softmax(a, 1); T.sparse.log_softmax(a, 0); b * d
    T.sparse.softmax(h, 0); T.sparse.softmax(h, 2); d.sparse_mask(k.coalesce()); b.relu()
    T.sparse.mm(c, x, 'mean'); T.sparse.mm(c, x, 'amax'); T.sparse.mm(c, x, 'amin')
    T.sparse.FloatTensor(i, v, (4, 3)); T.sparse.mm(b.to_sparse_csr(), x); d.to_sparse()
    s @ x; d.t() @ s; T.spmm(s, x); T.addmm(x[0], s, x); s @ x[:, 0]; F.linear(s, d); d + s; s.sum()
    s.t() @ d; s.t().coalesce() @ d; (-s * 2 / 3).clone() @ x; (s * d) @ x; (b - 2 * s) @ x; s + b
    s.to_sparse_csr() @ x; s.to_sparse_csc().t() @ d; s.to_sparse_csr().to_sparse_coo() @ x
    s @ s.t() @ d; T.sparse.mm(s, x); T.sparse.addmm(d[:, :2], s, x); T.sparse.sum(s); s.to_dense()
"""
COMPUTED = """
    T.sparse_coo_tensor(i, v); T.sparse_coo_tensor(size=(2, 3)); T.sparse_coo_tensor([[0]], 1.0)
    T.sparse_coo_tensor(i.numpy().astype('int32'), [1, 2, 3, 4, 5], dtype=T.float64)
    T.sparse_csr_tensor([0, 2, 2, 3], [0, 2, 1], v[:3])
    T.sparse_csr_tensor(T.tensor([0, 1]).int(), T.tensor([1]).int(), [1.0], (1, 4)).t()
    T.sparse.DoubleTensor(2, 3); T.sparse.LongTensor(); T.sparse.IntTensor(T.Size([2]))
    T.sparse.ByteTensor(1); T.sparse.CharTensor(1); T.sparse.ShortTensor(1); T.sparse.HalfTensor(1)
    d.relu().to_sparse_coo(); d.relu().to_sparse_csr(); d.relu().to_sparse_csc(); k.to_sparse()
    d.relu().to_sparse(1); d[0, 0].to_sparse().to_dense(); d.to_sparse(layout=T.sparse_csr)
    k.to_sparse_csc(); c.to_sparse_coo(); c.t().to_sparse_csr(); c.to_dense(); k.bool().to_dense()
    k.is_coalesced(); b.is_coalesced(); b.t().is_coalesced(); (b + b).is_coalesced(); b.indices()
    k._nnz(); len(k); k.size(); k.size(-1); k.dim(); k.numel(); k.ndim; k.is_cuda; k.is_leaf
    k.type().split('.')[1:]; k.type(T.int32); k.type(T.sparse.DoubleTensor); k.is_contiguous()
    isinstance(k, T.sparse.FloatTensor); isinstance(d, T.sparse.FloatTensor); T.is_tensor(k)
    T.is_floating_point(k); k.cpu() is k; k.to('cpu', T.float64); k.data
    k ** 2; T.tanh(k); k.long() / 2; k.div(2, rounding_mode='floor'); k * d[0]; c * 2
    k.sum(1); k.sum(0, keepdim=True); c.sum(1, keepdim=True); k.int().sum(1); h.sum(2)
    T.sparse.sum(k.int(), 1); c + c; c + d; d - k; (k + k.coalesce()).to_dense(); c @ c.t()
    k @ x[:, 0]; T.mv(k, x[:, 0]); d[:, 0] @ k; k.long() @ i[:, :3].t(); T.sparse.mm(d, x)
    k @ x[:, :0]; T.sparse.FloatTensor(2, 3) @ x; T.sparse.FloatTensor(2, 0) @ x[:0]
    k.clone().mul_(2).div_(4); d.detach().clone().add_(k); k.coalesce().sub_(3 * k.coalesce())
    k.clone().copy_(k.t().t() * 2); d.sparse_mask(c); d.sparse_mask(k); k.abs().sqrt()
    k.sum((0, 1), True); isinstance(k, T.FloatTensor); T.sparse_csc_tensor([0, 1], [2], [1.0])
    T._convert_indices_from_coo_to_csr(T.tensor([0, 0, 2]), 4, out_int32=True)
"""


@each_line(DIFFERENTIATED + COMPUTED.lstrip())
def test_results_match_pytorch(line, torch):
    for text in line.split("; "):
        got, wanted = (parts(eval(text, names(t)[0]), t) for t in (wengert, torch))
        assert got[0] == wanted[0], text
        assert_same(got[1], wanted[1], 1e-5, 1e-6)


@each_line(DIFFERENTIATED)
def test_gradients_match_pytorch(line, torch):
    def gradients(t, text):
        scope, leaves = names(t)
        result = eval(text, scope).to_dense()
        (result * t.randn(result.shape)).sum().backward()
        return [t.zeros_like(x) if x.grad is None else x.grad.to_dense() for x in leaves]

    for text in line.split("; "):
        assert_same(gradients(wengert, text), gradients(torch, text), 1e-5, 1e-6)


PRINTED = """
    k; a; b; c; c.t(); k.long(); k.double().requires_grad_(); T.nn.Parameter(k); h.detach()
    T.sparse.FloatTensor(2, 3); T.sparse_coo_tensor(T.arange(2000)[None], T.arange(2000) / 7)
"""


@each_line(PRINTED)
def test_text_matches_pytorch(line, torch, monkeypatch):
    monkeypatch.setattr(exports, "shown_name", "torch")
    for text in line.split("; "):
        assert repr(eval(text, names(wengert)[0])) == repr(eval(text, names(torch)[0]))


def test_a_sparse_leaf_has_a_sparse_gradient_that_counts_a_repeated_place_once(t):
    a, x = matrix(t, requires_grad=True), t.arange(6.0).view(3, 2)
    wanted = [[0, 5, 0], [1, 0, 9], [0, 0, 0], [0, 0, 9]]
    (returned,) = t.autograd.grad(t.sparse.mm(a, x).sum(), a)
    assert a.grad is None
    t.sparse.mm(a, x).sum().backward(inputs=[a])
    assert a.grad.is_sparse
    assert a.grad.to_dense().tolist() == returned.to_dense().tolist() == wanted
    a.grad = None
    assert a.grad is None


def test_a_csc_matrix_lists_its_columns():
    a = wengert.sparse.sparse_csc_tensor([0, 1, 3], [2, 0, 1], [1.0, 2.0, 3.0])
    assert a.to_dense().tolist() == [[0, 2], [0, 3], [1, 0]]


def test_the_parts_share_memory_but_not_requires_grad(t):
    indices, values = t.tensor([[0, 1], [0, 1]]), t.ones(2)
    a = t.sparse_coo_tensor(indices, values, (2, 2))
    scaled = a * 2
    indices[1, 0], values[1] = 1, 5.0
    assert (a @ t.eye(2)).tolist() == [[0, 1], [0, 5]]
    assert scaled.to_dense().tolist() == [[2, 0], [0, 2]]
    assert a.requires_grad_().requires_grad
    assert not values.requires_grad


def test_a_dense_factor_may_have_batch_dims():
    a, x = matrix(), wengert.randn(2, 2, 3, 4)
    assert_same([a @ x, x @ a], [a.to_dense() @ x, x @ a.to_dense()], 1e-5, 1e-6)


def test_segments_reduce_as_in_pytorch(torch):
    def outcome(t, function, reduce, initial):
        data = t.tensor([[1.0, -2], [3, 0.5], [-1, 4]], requires_grad=True)
        result = function(data, reduce, offsets=t.tensor([0, 2, 2, 3]), initial=initial)
        return [result, *t.autograd.grad(result[::2].square().sum(), data)]

    for options in itertools.product(["sum", "mean", "prod", "amax", "min"], [None, 2]):
        got = outcome(wengert, wengert.sparse._segment_reduce, *options)
        assert_same(got, outcome(torch, torch._segment_reduce, *options), 1e-6)


def test_a_huge_matrix_is_never_made_dense():
    n = 1_000_000
    values, x = wengert.ones(2, requires_grad=True), wengert.ones(n, 1, requires_grad=True)
    a = wengert.sparse_coo_tensor([[0, n - 1], [n - 1, 5]], values, (n, n))
    ((a + a.t()).to_sparse_csr() @ x).sum().backward()
    assert values.grad.tolist() == [2, 2]
    assert x.grad.sum() == 4


@pytest.mark.parametrize("index", [-1, 3, 1 << 40])
def test_an_index_that_a_write_puts_out_of_range_is_refused(index):
    a, x = matrix(requires_grad=True), wengert.ones(3, 2)
    before = (a @ x).sum()
    a._indices().numpy()[1, 0] = index
    for use in (lambda: a @ x, before.backward, lambda: wengert.vmap(a.mm)(x[None])):
        with pytest.raises(RuntimeError, match=f"index {index} is out of bounds for dimension 1"):
            use()


BAD = {
    "T.sparse_coo_tensor([[0, 3]], [1, 2], (3,))": "index 3 is out of bounds for dimension 0",
    "T.sparse_coo_tensor([[0, -1]], [1, 2])": "index -1 is out of bounds",
    "T.sparse_coo_tensor([0, 1], [1, 2])": "indices must be sparse_dim x nnz",
    "T.sparse_coo_tensor(i, v[:2])": "must have same nnz",
    "T.sparse_coo_tensor(i, v, (4,))": "does not fit indices",
    "T.sparse_coo_tensor(i, v, (1 << 40, 1 << 40))": "overflows",
    "T.sparse_coo_tensor(i, v, is_coalesced=True, check_invariants=True)": "sorted and distinct",
    "T.sparse_csr_tensor([0, 2, 1, 2], [0, 1], v[:2])": "never fall",
    "T.sparse_csr_tensor([0, 3], [0, 1], v[:2])": "end at nnz",
    "T.sparse_csr_tensor([0, 1], [4], v[:1], (1, 4))": "index 4 is out of bounds for dimension 1",
    "T.sparse_csr_tensor([0, 1], [0], v[:1], (2, 4))": "2 compressed indices do not fit",
    "T.sparse_csr_tensor([0.0, 1], [0], v[:1])": "both be int32 or both int64",
    "T.sparse_csr_tensor([0, 2], [1, 0], v[:2], check_invariants=True)": "sorted and distinct",
    "k.values()": "uncoalesced tensor",
    "k.crow_indices()": "expected sparse row compressed",
    "c.coalesce()": "expected sparse coordinate",
    "k @ d": r"shapes cannot be multiplied \(4x3 and 4x3\)",
    "k @ x.double()": "same dtype",
    "k.mm(x[:, 0])": "takes a 2D and a 2D tensor",
    "k + k.t()": "does not broadcast",
    "x.sparse_mask(k)": "incompatible sizes",
}


def test_bad_input_is_refused():
    for text, message in BAD.items():
        with pytest.raises(RuntimeError, match=message):
            eval(text, names(wengert)[0])


UNSUPPORTED = {
    "k.exp()": "exp",
    "T.cat([d, k])": "cat",
    "F.dropout(k)": "dropout",
    "k[0]": "__getitem__",
    "k == 0": "__eq__",
    "d / k": "div",
    "k + 1": "add",
    "k.real": "real",
    "k.numpy()": "numpy",
    "T.mm(k, x, out=d)": "out=",
    "h @ x": "no matrix",
    "np.asarray(k)": "__array__",
    "np.sin(k)": "__array_ufunc__",
    "T.vmap(lambda row: row.sum())(k)": "sum",
    "T.func.grad(lambda a: a.sum())(k)": "sum",
    "a.backward()": "backward",
}


def test_what_is_not_supported_says_so():
    for text, name in UNSUPPORTED.items():
        with pytest.raises(NotImplementedError, match=rf"{name}.*to_dense\(\)"):
            eval(text, names(wengert)[0] | {"np": np})


@pytest.mark.parametrize(
    "multiply",
    [
        Product.apply,
        lambda a, x: checkpoint(wengert.spmm, a, x, use_reentrant=False),
        lambda a, x: checkpoint(wengert.spmm, a, x, use_reentrant=True),
        lambda a, x: wengert.vmap(wengert.mv, (None, 1), 1)(a, x),
    ],
)
def test_a_constant_sparse_argument_passes_through(multiply):
    x = wengert.ones(3, 2, requires_grad=True)
    multiply(matrix(), x).sum().backward()
    assert x.grad.tolist() == [[3, 3], [-2, -2], [5.5, 5.5]]


def test_the_zeros_that_to_sparse_leaves_out_have_derivatives_in_both_modes():
    def function(dense, x):
        a = dense.to_sparse()
        return (a + a.t()).mul_(3).div_(2).double() @ x.double() + a.sum(1).to_dense()[:, None]

    def densely(a, x):
        return (a + a.t()).double() * 1.5 @ x.double() + a.sum(1)[:, None]

    args = wengert.tensor([[1.0, 0, 0], [2, 3, 0], [4, 0, 5]]), wengert.arange(6.0).view(3, 2)
    for jacobian in (wengert.func.jacrev, wengert.func.jacfwd):
        got, wanted = (jacobian(each, (0, 1))(*args) for each in (function, densely))
        assert_same(got, wanted, 1e-6, 1e-6)


def test_the_zeros_that_to_sparse_leaves_out_do_not_meet_infinities():
    a = wengert.eye(2, requires_grad=True).to_sparse()
    assert (a @ wengert.tensor([np.inf, 1])).tolist() == [np.inf, 1]
    assert (a * np.inf + wengert.ones(2, 2)).tolist() == [[np.inf, 1], [1, np.inf]]


def test_the_zeros_that_to_sparse_leaves_out_lose_their_history_with_the_values():
    a = wengert.eye(2, requires_grad=True).to_sparse()
    with wengert.no_grad():
        constants = [a.to_sparse_csr(), a.t().coalesce(), a + a]
    for each in (*constants, a.detach(), a.bool().float(), a.long().float()):
        assert not (each @ wengert.ones(2)).requires_grad


def test_checkpoint_keeps_the_gradient_of_a_sparse_argument():
    a = matrix(requires_grad=True)
    checkpoint(lambda a, x: a @ x, a, wengert.ones(3, 2), use_reentrant=False).sum().backward()
    assert a.grad.values().tolist() == [2] * 4


def test_a_function_does_not_lose_the_gradient_of_a_sparse_argument():
    with pytest.raises(
        NotImplementedError, match=r"Function.apply\(\) of an argument that has a deriv"
    ):
        Product.apply(matrix(requires_grad=True), wengert.ones(3, 2))


class Graph(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("adjacency", matrix())
        self.frozen = nn.Parameter(matrix().to_sparse_csr(), requires_grad=False)
        self.weight = nn.Parameter(wengert.ones(3, 1))

    def forward(self):
        return (self.adjacency @ self.weight + self.frozen @ self.weight).sum()


def test_a_module_holds_converts_and_copies_sparse_tensors():
    model = Graph().double()
    assert list(model.state_dict()) == ["frozen", "weight", "adjacency"]
    twin = copy.deepcopy(model)
    model.adjacency.mul_(0)
    assert (model().item(), twin().item(), twin().dtype) == (6.5, 13, wengert.float64)
    assert isinstance(twin.frozen, nn.Parameter)
    model.load_state_dict(twin.state_dict())
    assert model().item() == 13
    optimizer = wengert.optim.Adam(twin.parameters(), 1.0)
    twin().backward()
    optimizer.step()
    optimizer.zero_grad()
    assert twin.weight.round().tolist() == [[0], [2], [0]]


def test_copies_and_pickles_keep_everything():
    for a in (matrix(requires_grad=True), matrix().coalesce(), matrix().to_sparse_csc()):
        a.note = "kept"
        assert b"wengert.sparse._" not in pickle.dumps(a)
        for twin in (copy.copy(a), copy.deepcopy(a), pickle.loads(pickle.dumps(a))):
            assert (repr(twin), twin.note, twin._coalesced) == (repr(a), "kept", a._coalesced)


@pytest.mark.parametrize("is_zip", [True, False])
def test_checkpoints_go_both_ways(t, torch, is_zip):
    def contents(library):
        a, noted = matrix(library), matrix(library)
        noted.note = 1
        return [
            a,
            a.coalesce(),
            a.to_sparse_csr(),
            a.to_sparse_csc(),
            library.nn.Parameter(a),
            noted,
        ]

    for reader in {wengert, torch if t is wengert else wengert}:
        t.save(contents(t), file := io.BytesIO(), _use_new_zipfile_serialization=is_zip)
        loaded = reader.load(io.BytesIO(file.getvalue()))
        assert list(map(repr, loaded)) == list(map(repr, contents(reader)))
        assert (loaded[0].is_coalesced(), loaded[1].is_coalesced()) == (False, True)
        assert loaded[-1].note == 1


def test_a_checkpoint_with_bad_indices_is_refused():
    a = matrix()
    a._indices()[0, 0] = 9
    wengert.save(a, file := io.BytesIO())
    with pytest.raises(pickle.UnpicklingError, match="not valid: index 9 is out of bounds"):
        wengert.load(io.BytesIO(file.getvalue()))


def test_explain_shows_the_product():
    values, x = wengert.tensor(VALUES, requires_grad=True), wengert.ones(3, 2, requires_grad=True)

    def total(values, x):
        return (wengert.sparse_coo_tensor(PLACES, values, (4, 3)).coalesce() @ x).sum()

    with wengert.record() as recorded:
        y = total(values, x)
    assert "sparse_mm(" in str(recorded)
    assert "sparse_mm(" in str(wengert.explain(total, values, x))
    assert "_parts" not in str(recorded)
    assert "sparse_mm(" in str(wengert.explain(lambda a, x: (a @ x).sum(), matrix(), x))
    assert "spmm(" in str(wengert.explain(y))


@pytest.mark.slow
def test_dense_programs_load_none_of_it():
    program = "import sys, wengert; wengert.ones(2).to_dense(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True)
    assert not {b"scipy", b"wengert.sparse"} & set(loaded.stdout.split())


def test_a_mask_must_be_sparse():
    with pytest.raises(TypeError, match="must be a sparse tensor"):
        wengert.ones(2).sparse_mask(wengert.ones(2))
