"""NumPy's protocols and DLPack."""

import numpy as np
import pytest

import wengert


def test_dlpack_shares_memory_in_both_directions(torch):
    for other in (np, torch):
        ours = wengert.arange(6.0).view(2, 3).T
        theirs = other.from_dlpack(ours)
        back = wengert.from_dlpack(theirs)
        back[0, 1] = 9
        assert ours.tolist() == theirs.tolist() == [[0, 9], [1, 4], [2, 5]]


def test_a_tensor_that_needs_gradients_is_not_exported(t):
    x = t.ones(2, requires_grad=True)
    with pytest.raises(BufferError, match="detach"):
        np.from_dlpack(x)
    with pytest.raises(RuntimeError, match="detach"):
        np.asarray(x)


@pytest.mark.parametrize(
    "text",
    """np.sin(x); np.exp(x); np.add(x, 1); np.multiply(np.ones(3), x); np.ones(3) * x; np.sum(x)
    np.mean(x); np.stack([x, x]); np.concatenate([x, x]); np.dot(x, x); np.linalg.norm(x)
    np.where(x > 1, x, 0); np.array([x, x]); np.add.reduce(x); np.cumsum(x); np.clip(x, 0, 1)
    np.float64(2) * x; np.square(x); np.arctan2(x, x + 1); np.max(x); np.interp(x, [0, 3], [0, 1])
    np.transpose(x); np.reshape(x, (3, 1)); np.sqrt(x); np.matmul(np.eye(3), x)""".replace(
        "\n   ", ";"
    ).split("; "),
)
def test_numpy_differentiates_or_raises(text):
    values = np.array([0.5, 1.5, 2.0])
    x = wengert.tensor(values, requires_grad=True)
    try:
        result = eval(text, {"np": np, "x": x})
    except (RuntimeError, TypeError) as error:
        refusal = str(error)
    else:
        result.sum().backward()
        sums = [
            [np.sum(eval(text, {"np": np, "x": values + s * e})) for e in np.eye(3)]
            for s in (1e-6, -1e-6)
        ]
        np.testing.assert_allclose(x.grad, np.subtract(*sums) / 2e-6, 1e-6, 1e-8)
        return
    assert "detach" in refusal


def test_numpy_takes_constants_and_shares_their_memory():
    x = wengert.tensor([1.0, 4.0])
    assert np.sqrt(x).tolist() == [1, 2]
    np.asarray(x)[0] = 7
    assert x.tolist() == [7, 4]
