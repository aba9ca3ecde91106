"""`x[mask] op= y`, whose shapes need not depend on the mask's values."""

import pytest

import wengert

SAMPLES = wengert.tensor([[1.0, -2.0, 3.0], [-4.0, -5.0, 6.0], [-7.0, -8.0, -9.0]])


def raised(x):
    y = x.clone()
    y[y > 0] *= 10
    y[..., y < -4] += x[0]
    return y


def in_three_lines(x):
    y, mask = x.clone(), x > 0
    part = y[mask]
    part -= 1
    y[mask] = part
    return y


@pytest.mark.parametrize("function", [raised, in_three_lines])
def test_vmap_matches_a_loop(function):
    for each in (function, wengert.func.grad(lambda x: function(x).square().sum())):
        assert wengert.vmap(each)(SAMPLES).tolist() == [each(x).tolist() for x in SAMPLES]


def test_one_recording_serves_every_mask():
    compiled = wengert.compile(raised, fullgraph=True)
    assert [compiled(x).tolist() for x in SAMPLES] == [raised(x).tolist() for x in SAMPLES]
    assert compiled.report().recordings == 1


def moved(x):
    y = x.clone()
    y[x < 0] = y[x > 0]
    return y


def with_another_mask(x):
    y, mask = x.clone(), x > 0
    part = y[mask]
    mask.logical_not_()
    y[mask] = part
    return y


def by_a_vector(x):
    x.clone()[x > 0] += wengert.ones(2)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[x > 0],
        lambda x: x[x > 0].sum(),
        lambda x: 2 * x[x > 0],
        lambda x: len(x[x > 0]),
        lambda x: wengert.cat([x, x[x > 0]]),
        moved,
        with_another_mask,
        by_a_vector,
    ],
)
def test_vmap_refuses_every_other_use_of_the_selection(function):
    with pytest.raises(RuntimeError, match="shape of its result depends on the values"):
        wengert.vmap(function)(SAMPLES)


def test_a_mask_that_changes_between_the_read_and_the_write_is_followed():
    def step(x):
        y, mask = x.clone(), x > 0
        y[mask] += mask.copy_(mask.roll(1)).sum()
        return y

    compiled = wengert.compile(step, fullgraph=True)
    for x in (SAMPLES[0], SAMPLES[0] * 2):
        assert compiled(x).tolist() == step(x).tolist()
