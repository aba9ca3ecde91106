"""Values and slopes over a dtype's whole range, beside the exact ones from mpmath.

    x = points(wengert.float32, 30, low=0)
    assert not faults(wengert.log, mp.log, x)

Each input has one row for each problem: a number, or a vector. A result may be off by what
`ROUNDINGS` roundings of it and of each input would cause, and by the smallest normal number. So the
tolerance follows from the dtype and from the problem's condition number.
"""

import math
from typing import NamedTuple

import mpmath as mp
import numpy as np

import wengert

ROUNDINGS = 16
DTYPES = (wengert.float16, wengert.float32, wengert.float64)


def points(dtype, count, *, low=-math.inf, high=math.inf, width=None, seed=0):
    """`count` seeded normal numbers strictly between `low` and `high`, or vectors of `width`.

    Sizes are spread evenly over the exponents, with more of them near both ends of the range, near
    1, and where `exp` overflows. They are measured from 0 and from each finite bound. In three
    vectors of four, the elements have about the same size.
    """
    info, rng = wengert.finfo(dtype), np.random.default_rng(seed)
    least, most = math.log2(info.tiny), math.log2(info.max)
    ranges = [(least, most), (least, most), (least, least + 3), (most - 2, most), (-4, 4)]
    ranges += [(math.log2(info.eps), 0), (2, math.log2(most) + 1)]
    origins = [0.0, *(bound for bound in (low, high) if math.isfinite(bound))]

    def number(exponent):
        return rng.choice(origins) + rng.choice([-1, 1]) * 2.0**exponent

    def exponent():
        return rng.uniform(*ranges[rng.integers(len(ranges))])

    rows = []
    while len(rows) < count:
        shared = exponent() if width and len(rows) % 4 else None
        exponents = [shared - rng.random() if shared else exponent() for _ in range(width or 1)]
        row = wengert.tensor([float(number(each)) for each in exponents], dtype=dtype)
        if all(low < x < high and info.tiny <= abs(x) <= info.max for x in row.tolist()):
            rows.append(row if width else row[0])
    return wengert.stack(rows)


class Fault(NamedTuple):
    order: int
    what: str
    at: list
    got: list
    exact: list


def faults(function, formula, *inputs, order=2, compiled=False, beside=0):
    """Where `function` or its slopes up to `order` differ from those of `formula`.

    `function` takes the inputs, and gives a number or a vector for each row. `formula` takes one
    row of each as `mpf`, or as a list of them, and gives the same. A vector's error is measured
    against its largest element, and its slopes are those of a weighted sum. A row is judged up to
    the first order that overflows the dtype.

    Some results are by their nature a difference of larger terms, as `1 - tanh(x)**2` is. `beside`
    is the size of those terms, whose rounding is then allowed too. It may be a function of the row.
    """
    info = wengert.finfo(inputs[0].dtype)
    results = _results(function, inputs, order, compiled)
    found = []
    for row in range(len(inputs[0])):
        at = [x[row].tolist() for x in inputs]
        problem = _Problem(formula, at, info)
        terms = beside(*problem.arguments(problem.point)) if callable(beside) else beside
        overflowed = order
        for (what, wrt), result in results.items():
            if len(wrt) > overflowed:
                break
            got, exact = result[row].reshape(-1).tolist(), problem.exact(wrt, problem.point)
            if _largest(exact) > info.max:
                overflowed = len(wrt)
            elif not problem.accepts(wrt, got, exact, terms):
                found.append(Fault(len(wrt), what, at, got, [float(each) for each in exact]))
    return found


def _weights(count):
    return [(-0.75) ** place for place in range(count)]


def _slopes(y, inputs):
    if not y.requires_grad:
        return [wengert.zeros_like(x) for x in inputs]
    return wengert.autograd.grad(y.sum(), inputs, create_graph=True, materialize_grads=True)


def _results(function, inputs, order, compiled):
    """By name and by the inputs differentiated. Second slopes are of a vector's first slope."""
    names = range(len(inputs))
    keys = [("value", ())]
    keys += [(f"slope in input {i}", (i,)) for i in names if order > 0]
    keys += [(f"slope in inputs {i}, {j}", (i, j)) for i in names for j in names if order > 1]

    def run(*inputs):
        y = function(*inputs)
        results = [y]
        if order > 0:
            weighted = y * wengert.tensor(_weights(y.shape[1]), dtype=y.dtype) if y.ndim > 1 else y
            results += _slopes(weighted, inputs)
        for slope in results[1:] if order > 1 else ():
            results += _slopes(slope[:, 0] if slope.ndim > 1 else slope, inputs)
        return [each.detach() for each in results]

    if compiled:
        run = wengert.compile(run, fullgraph=True)
    for _ in range(2 if compiled else 1):  # the second call is a replay
        results = run(*[x.detach().requires_grad_() for x in inputs])
    return dict(zip(keys, results, strict=True))


def _largest(numbers):
    return max(abs(each) for each in numbers)


def _distance(first, second):
    return _largest(a - b for a, b in zip(first, second, strict=True))


class _Problem:
    """One row. Its `point` holds the elements of all the inputs, end to end."""

    def __init__(self, formula, at, info):
        self.formula, self.info = formula, info
        self.is_vector = [isinstance(each, list) for each in at]
        self.point, self.places = [], []
        for each in at:
            elements = [mp.mpf(x) for x in np.ravel(each).tolist()]
            self.places.append(range(len(self.point), len(self.point) + len(elements)))
            self.point += elements

    def arguments(self, point):
        return [
            [point[place] for place in places] if is_vector else point[places[0]]
            for places, is_vector in zip(self.places, self.is_vector, strict=True)
        ]

    def accepts(self, wrt, got, exact, terms):
        info = self.info
        if any(math.isnan(each) for each in got):
            return False
        error = _distance([min(max(each, info.min), info.max) for each in got], exact)
        allowed = ROUNDINGS * info.eps * (_largest(exact) + abs(terms)) + info.tiny
        for place in range(len(self.point)):
            if error <= allowed:
                break
            # A fraction of a rounding, so as to stay inside the domain.
            with mp.workprec(128):
                moved = _moved(self.point, place, self.point[place] * info.eps / 256)
            allowed += ROUNDINGS * 256 * _distance(self.exact(wrt, moved), exact)
        return error <= allowed

    def exact(self, wrt, point):
        """With twice the bits each time, until two answers agree and no slope can be hidden."""
        bits, before = 256, None
        while True:
            with mp.workprec(bits):
                result = self._estimate(wrt, point)
                negligible = (_largest(result) + self.info.tiny) / 2**60
                steps = [min(map(self._step, self.places[i])) for i in wrt]
                hidden = (_largest(self._values(point)) + 1) * mp.eps / mp.fprod(steps)
                is_settled = before and max(hidden, _distance(result, before)) < negligible
            if is_settled or bits > max(256, 6 * math.log2(self.info.max)):
                return result
            bits, before = 2 * bits, result

    def _step(self, place):
        return mp.ldexp(1, mp.mag(self.point[place] or 1) - mp.mp.prec // 8 - 32)

    def _estimate(self, wrt, point):
        if not wrt:
            return self._values(point)
        first = [self.places[i][0] for i in wrt[:-1]]
        return [self._difference([*first, last], point) for last in self.places[wrt[-1]]]

    def _values(self, point):
        result = self.formula(*self.arguments(point))
        return [mp.mpf(each) for each in (result if isinstance(result, list) else [result])]

    def _difference(self, places, point):
        if not places:
            values = self._values(point)
            return mp.fdot(_weights(len(values)), values)
        place, *others = places
        step = self._step(place)
        above, below = (self._difference(others, _moved(point, place, h)) for h in (step, -step))
        return (above - below) / (2 * step)


def _moved(point, place, step):
    return [x + step if each == place else x for each, x in enumerate(point)]
