"""`gradcheck` passes right rules and catches planted faults."""

import pytest


def cube(t, backward=1.0, forward=1.0, second=1.0):
    class Slope(t.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return 3 * x**2

        @staticmethod
        def backward(ctx, v):
            return second * v * 6 * ctx.saved_tensors[0].conj()

    class Cube(t.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            ctx.x = x
            return x**3

        @staticmethod
        def backward(ctx, v):
            return backward * v * Slope.apply(ctx.saved_tensors[0]).conj()

        @staticmethod
        def jvp(ctx, v):
            return forward * v * 3 * ctx.x**2

    return Cube.apply


@pytest.fixture(params=[[0.7, -1.3], [0.7 + 1j, -1.3j]], ids=["real", "complex"])
def x(t, request):
    dtype = t.complex128 if isinstance(request.param[0], complex) else t.float64
    return t.tensor(request.param, dtype=dtype, requires_grad=True)


@pytest.mark.parametrize("fast_mode", [False, True])
def test_right_rules_pass(t, x, fast_mode):
    assert t.autograd.gradcheck(cube(t), x, check_forward_ad=True, fast_mode=fast_mode)
    assert t.autograd.gradgradcheck(cube(t), x, fast_mode=fast_mode)


@pytest.mark.parametrize("fast_mode", [False, True])
def test_a_rule_that_is_one_percent_off_fails(t, x, fast_mode):
    with pytest.raises(RuntimeError, match="Jacobian mismatch"):
        t.autograd.gradcheck(cube(t, backward=1.01), x, fast_mode=fast_mode)
    with pytest.raises(RuntimeError, match="forward mode mismatch"):
        t.autograd.gradcheck(cube(t, forward=1.01), x, check_forward_ad=True, fast_mode=fast_mode)
    assert t.autograd.gradcheck(cube(t, second=1.01), x)
    assert not t.autograd.gradgradcheck(cube(t, second=1.01), x, raise_exception=False)
    assert x.grad is None


def test_some_input_must_require_grad(t):
    with pytest.raises(ValueError, match="at least one input"):
        t.autograd.gradcheck(t.sin, t.ones(2, dtype=t.float64))


def test_only_gradgradcheck_draws_from_the_default_generator(t):
    x = t.ones(3, 2, dtype=t.float64, requires_grad=True)
    t.manual_seed(0)
    t.autograd.gradcheck(t.sin, x, fast_mode=True)
    t.autograd.gradgradcheck(t.sin, x)
    assert t.rand(1).item() == pytest.approx(0.0223258, abs=1e-7)
