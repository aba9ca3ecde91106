"""A compiled function does what the eager one does, whatever its tensors' layouts and values."""

import pytest

import wengert

from compiler.scenarios import assert_replays, data, held

NATIVE = []
native = NATIVE.append


@native
def layouts_of_arguments(compile):
    f, big = compile(lambda x: (x.reshape(-1) * 2, x.sum(0), x.shape)), data(0, 4, 4)
    inputs = data(1, 2, 2), data(1, 2, 2).t(), big[2:, 1:3], big[0, :2].expand(2, 2), big[:0]
    return [f(x) for x in held(*inputs, big.float(), big.half(), (big * 9).long())]


@native
def a_tensor_used_for_its_shape_alone(compile):
    f = compile(lambda x, model: x * len(model))
    return [f(data(0, 2), data(0, n)) for n in held(1, 2)]


@native
def one_tensor_twice_and_then_two(compile):
    f = compile(lambda a, b: wengert.autograd.grad((a * b * b).sum(), a))
    x, y = data(0, 2).requires_grad_(), data(1, 2).requires_grad_()
    return [f(a, b) for a, b in held((x, y), (x, x), (x, x.detach()))]


@native
def results_are_fresh_and_alias_as_in_eager(compile):
    @compile
    def f(x):
        y = x * 2
        return x, x[1:], x.detach(), y, y[:1], y.t(), x * 1, wengert.zeros(1)

    seen = []
    for i in range(4):
        x = data(i, 2, 2)
        results = f(x)
        seen.append([results[0] is x, [each.add_(10**k) for k, each in enumerate(results)]])
        results[4].mul_(data(0, 2).requires_grad_())
    return seen


@native
def a_view_of_an_argument_that_is_a_view(compile):
    f, seen = compile(lambda x: x[1:]), []
    for i in range(3):
        base = data(i, 2, 2)
        f(base[1]).mul_(data(0, 1).requires_grad_())
        seen.append(base)
    return seen


@native
def second_order_transforms_and_flags_inside(compile):
    @compile
    def f(x):
        x.requires_grad_()
        (slope,) = wengert.autograd.grad(x.sin().sum(), x, create_graph=True)
        slope.pow(2).sum().backward()
        each = wengert.vmap(wengert.func.grad(wengert.tanh))(x.detach())
        return each, wengert.func.jvp(wengert.exp, (each,), (each,))

    xs = [data(i, 3) for i in range(4)]
    return [f(x) for x in xs], xs, [x.grad for x in xs]


@native
def branches_on_values(compile):
    @compile
    def f(x, calls):
        calls += 1
        noise = wengert.rand(())
        while x.sum() > 1:
            x = x / 2
        return x + noise

    wengert.manual_seed(1)
    calls = wengert.zeros(())
    return [f(wengert.tensor([v]), calls) for v in held(0.5, 3.0, 9.0)], calls, wengert.rand(1)


@native
def random_draws(compile):
    wengert.manual_seed(2)
    own = wengert.Generator().manual_seed(3)
    f = compile(
        lambda x: (x + wengert.randn(3), x[wengert.randperm(3, generator=own)], x.normal_())
    )
    return [f(data(i, 3)) for i in range(4)], wengert.rand(1), wengert.rand(1, generator=own)


@native
def one_compiled_function_calls_another(compile):
    gain, seen = 1.0, []
    inner = compile(lambda x: x * gain)
    outer = compile(lambda x: inner(x) + 1)
    for i, gain in enumerate(held(1.0, 2.0)):  # noqa: B007
        seen.append(outer(data(i, 2)))
    return seen


@native
def assignments_that_change_nothing_at_first(compile):
    @compile
    def f(a, b, c, d):
        a[:] = b
        c.data = d

    x, seen = data(0, 2), []
    f(x[:1], x[:1], x.detach(), x.detach())
    for i in range(3):
        seen.append([data(i, 2)[:1], data(i + 1, 2)[:1], data(i + 2, 2), data(i + 3, 2)])
        f(*seen[-1])
    return seen


@native
def reading_a_value(compile):
    f = compile(lambda x: x / x.abs().max().item())
    return [f(data(i, 3)) for i in range(4)]


@pytest.mark.parametrize("scenario", NATIVE)
def test_replays_and_matches_eager(scenario):
    assert_replays(scenario)
