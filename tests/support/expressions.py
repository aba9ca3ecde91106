"""Tables of expressions, each evaluated on wengert and on PyTorch, with `T` for the library."""

import numpy as np
import pytest

import wengert

from support.derivative_checks import array, assert_same, pull_back, weights_like


def each_expression(table):
    """One test for each expression. They are separated by semicolons or by line breaks."""
    texts = [text.strip() for text in table.strip().replace("\n", ";").split(";")]
    return pytest.mark.parametrize("text", texts)


def operands(library):
    """Floats that require grad, integers and masks. Matrices are 3 by 4, unless square."""
    random = np.random.RandomState(0)
    floats = {
        "x": random.uniform(-2, 2, (3, 4)),
        "y": random.uniform(-2, 2, (3, 4)),
        "p": random.uniform(1.1, 3, (3, 4)),
        "u": random.uniform(0.1, 0.9, (3, 4)),
        "v": random.uniform(-2, 2, 4),
        "square": random.uniform(-1, 1, (3, 3)) + 3 * np.eye(3),
        "cube": random.uniform(-2, 2, (2, 3, 4)),
    }
    others = {
        "i": random.randint(-20, 20, (3, 4)),
        "j": random.randint(1, 5, (3, 4)),
        "a": random.rand(3, 4) < 0.5,
        "b": random.rand(3, 4) < 0.5,
        "rows": np.array([2, 0]),
        "slots": np.array([[0, 2, 1, 1], [1, 0, 2, 0]]),
        "gaps": np.where(random.rand(3, 4) < 0.3, np.nan, floats["x"]),
    }
    return {name: library.tensor(each, requires_grad=True) for name, each in floats.items()} | {
        name: library.tensor(each) for name, each in others.items()
    }


def flattened(result):
    if isinstance(result, (tuple, list)):
        return [leaf for each in result for leaf in flattened(each)]
    return [result]


def observed(library, text, names):
    """The tensors in the result and their gradients, and all else about it."""
    given = operands(library)
    scope = {"T": library, "F": library.nn.functional, **given, **names(library)}
    results = flattened(eval(text, scope))
    tensors = [each for each in results if isinstance(each, library.Tensor)]
    facts = [each.requires_grad if isinstance(each, library.Tensor) else each for each in results]
    inputs = [each for each in given.values() if each.requires_grad]
    gradients = pull_back(library, tensors, weights_like(library, tensors, 1), inputs)
    return [array(each) for each in tensors + gradients], facts


def assert_as_in_pytorch(torch, text, names=lambda library: {}):
    """Values, shapes, dtypes and gradients. `names` gives the expression further names."""
    got, facts = observed(wengert, text, names)
    wanted, wanted_facts = observed(torch, text, names)
    assert facts == wanted_facts
    assert_same(got, wanted)
