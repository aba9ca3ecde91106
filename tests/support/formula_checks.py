"""Reads an edge's formula and summary as text, and holds them against its Jacobian."""

import re

import numpy as np
import scipy.special


class Values(np.ndarray):
    """With the methods that formulas use. Masks are numbers, as they are in a formula."""

    def __array_wrap__(self, array, context=None, return_scalar=False):
        return values(array)

    def __getitem__(self, key):
        return values(np.asarray(self)[key])

    def __or__(self, other):
        return values(np.logical_or(self, other))

    def permute(self, *order):
        return self.transpose(order)

    def expand(self, *shape):
        return values(np.broadcast_to(self, shape))


def values(given):
    array = np.asarray(given)
    return array.astype(np.result_type(array, np.float64)).view(Values)


def _reducing(function):
    return lambda x, dim=None, keepdim=False: function(np.asarray(x), dim, keepdims=keepdim)


_FUNCTIONS = {
    **{name: getattr(np, name) for name in vars(np) if isinstance(getattr(np, name), np.ufunc)},
    **{
        name: getattr(scipy.special, name)
        for name in ("erf", "erfc", "erfinv", "erfcx", "ndtr", "ndtri", "digamma", "polygamma")
    },
    **{name: _reducing(getattr(np, name)) for name in ("sum", "mean", "amax", "amin")},
    "softmax": lambda x, dim=-1: scipy.special.softmax(np.asarray(x), dim),
    "log_softmax": lambda x, dim=-1: scipy.special.log_softmax(np.asarray(x), dim),
    "sigmoid": scipy.special.expit,
    "lgamma": scipy.special.gammaln,
    "relu": lambda x: np.maximum(x, 0),
    "round": np.round,
    "outer": np.outer,
    "flip": lambda x, dims: np.flip(x, dims),
    "cumsum": lambda x, dim: np.cumsum(x, dim),
    "det": np.linalg.det,
    "inverse": np.linalg.inv,
}


def evaluated(edge, graph, grad):
    """The formula's value, by Python's own `eval`."""
    given = {node.name: node.value for node in graph.nodes} | edge.target.constants | {"grad": grad}
    names = sorted(given, key=len, reverse=True)
    pattern = rf"(?<![\w.])({'|'.join(map(re.escape, names))})(?![\w#])"
    text = re.sub(pattern, lambda found: f"_[{names.index(found[0])}]", edge.formula)
    shape = edge.source.shape
    classes = np.arange(shape[1] if len(shape) > 1 else shape[0] if shape else 0)
    functions = _FUNCTIONS | {"onehot": lambda labels: np.asarray(labels)[..., None] == classes}
    scope = {name: lambda *a, f=f, **k: values(f(*a, **k)) for name, f in functions.items()}
    scope |= {"pi": np.pi, "inf": np.inf, "nan": np.nan, "_": [values(given[n]) for n in names]}
    with np.errstate(all="ignore"):
        return np.asarray(eval(text, scope))


def _real(array):
    return np.stack([array.real, array.imag], -1) if array.dtype.kind == "c" else array


def check_formula(edge, graph, matrix):
    target = edge.target
    grad = np.ones(target.shape, target.dtype)
    if re.search(r"\bgrad\b", edge.formula):
        random = np.random.RandomState(1)
        grad = grad * random.randn(*grad.shape)
        grad = grad + 1j * random.randn(*grad.shape) if grad.dtype.kind == "c" else grad
    elif edge.formula != "0" and len(matrix) > 1:
        assert np.array_equal(matrix, np.diag(np.diag(matrix))), edge.formula
    got = np.broadcast_to(evaluated(edge, graph, grad), edge.source.shape)
    got = got.astype(complex) if edge.source.dtype.startswith("complex") else got
    wanted = _real(np.asarray(grad)).ravel() @ matrix
    scale = np.abs(wanted).max(initial=1)
    # A formula's decimals have six digits.
    np.testing.assert_allclose(_real(got).ravel(), wanted, 2e-5, 2e-5 * scale, err_msg=edge.formula)


def _check_numbers(text, wanted):
    """`text` lists the numbers, or gives their range and their norm."""
    stated = [float(x) for x in re.findall(r"-?\d[\d.]*(?:e[-+]\d+)?", text)]
    wanted, tolerance = np.ravel(wanted), 1e-5
    if "norm" in text:
        stated = [stated[0], *stated] if "all" in text else stated
        span = [wanted.min(), wanted.max()]
        wanted, tolerance = [*span, np.linalg.norm(wanted)], 5e-3
    np.testing.assert_allclose(stated, wanted, tolerance, 1e-12, err_msg=text)


def check_summary(edge, matrix):
    summary = edge.summary
    if summary.startswith("elementwise: "):
        assert np.array_equal(matrix, np.diag(np.diag(matrix)))
        _check_numbers(summary, np.diag(matrix))
    elif found := re.fullmatch(r"(\d+)×(\d+) (\w+ )?matrix(.*)", summary):
        assert matrix.shape == (int(found[1]), int(found[2]))
        kind, rest = found[3], found[4]
        if kind or "zeros" in rest:
            assert set(matrix.flat) <= {0, 1}
        if kind:
            assert {*matrix.sum(0), *matrix.sum(1)} == {1}
            assert (kind == "identity ") == np.array_equal(matrix, np.eye(len(matrix)))
        elif ones := re.fullmatch(r" of zeros with (\d+) ones?", rest):
            assert matrix.sum() == int(ones[1])
        elif rest:
            _check_numbers(rest, matrix)
    else:
        assert 1 in matrix.shape, summary
        if not any(node.dtype.startswith("complex") for node in (edge.source, edge.target)):
            _check_numbers(summary, matrix)
