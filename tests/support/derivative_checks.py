"""Ways to look at a function's derivatives, on wengert or PyTorch, and to hold them to differences.

Directions and seeds are random: ones would hide a wrong permutation, and zero softmax's gradient.
"""

import numpy as np

import wengert

STEP = 1e-5


def array(tensor):
    return np.array(tensor.numpy(force=True))


def outputs_of(function, *inputs):
    result = function(*inputs)
    return list(result) if isinstance(result, (tuple, list)) else [result]


def leaves(library, arrays):
    return [library.tensor(np.array(each), requires_grad=True) for each in arrays]


def weights_like(library, tensors, salt):
    random = np.random.RandomState(salt)
    drawn = [np.asarray(random.uniform(0.5, 1.5, tuple(each.shape))) for each in tensors]
    return [library.tensor(w).to(each.dtype) for w, each in zip(drawn, tensors, strict=True)]


def pull_back(library, outputs, seeds, inputs, **options):
    live = [(y, seed) for y, seed in zip(outputs, seeds, strict=True) if y.requires_grad]
    if not live:
        return [library.zeros_like(x) for x in inputs]
    ys, seeds = zip(*live, strict=True)
    return list(library.autograd.grad(ys, inputs, seeds, materialize_grads=True, **options))


def value_and_gradient(library, function, arrays, **options):
    inputs = leaves(library, arrays)
    outputs = outputs_of(function, *inputs)
    seeds = weights_like(library, outputs, 1)
    return outputs, pull_back(library, outputs, seeds, inputs, **options)


def differences(function, arrays, directions):
    """The derivative of each floating-point output along `directions`, by five points."""

    def at(step):
        moved = [
            wengert.tensor(a + step * array(d)) for a, d in zip(arrays, directions, strict=True)
        ]
        return [array(y).astype(float) for y in outputs_of(function, *moved)]

    samples = zip(at(-2 * STEP), at(-STEP), at(STEP), at(2 * STEP), strict=True)
    return [(a - 8 * b + 8 * c - d) / (12 * STEP) for a, b, c, d in samples]


def assert_same(got, wanted, rtol=1e-9, atol=1e-11):
    assert len(got) == len(wanted)
    for a, b in zip(got, wanted, strict=True):
        a, b = (
            each if isinstance(each, (np.ndarray, np.generic)) else array(each) for each in (a, b)
        )
        np.testing.assert_allclose(a, b, rtol=rtol, atol=atol, strict=True)


def inner(tensors, others):
    pairs = zip(tensors, others, strict=True)
    return sum((array(a) * b).sum() for a, b in pairs if a.is_floating_point())


def check_reverse(function, arrays):
    outputs, gradients = value_and_gradient(wengert, function, arrays)
    directions = weights_like(wengert, gradients, 2)
    wanted = inner(weights_like(wengert, outputs, 1), differences(function, arrays, directions))
    got = inner(gradients, map(array, directions))
    np.testing.assert_allclose(got, wanted, rtol=1e-6, atol=1e-7)


def check_forward(function, arrays):
    inputs = tuple(wengert.tensor(each) for each in arrays)
    directions = tuple(weights_like(wengert, inputs, 2))
    outputs, tangents = wengert.func.jvp(lambda *xs: outputs_of(function, *xs), inputs, directions)
    wanted = differences(function, arrays, directions)
    floats = [i for i, y in enumerate(outputs) if y.is_floating_point()]
    assert_same([tangents[i] for i in floats], [wanted[i] for i in floats], 1e-6, 1e-7)


def gradient_function(function):
    """The function from the inputs to a weighted gradient, by `func.vjp`, so that it nests."""

    def float_outputs(*xs):
        return [y for y in outputs_of(function, *xs) if y.is_floating_point()] or [xs[0].detach()]

    def gradient(*inputs):
        outputs, vjp = wengert.func.vjp(float_outputs, *inputs)
        return vjp(weights_like(wengert, outputs, 1))

    return gradient
