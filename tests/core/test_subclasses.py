"""`__torch_function__`: subclasses of Tensor, other classes that have it, and modes."""

import copy
import inspect
import io
import pickle
import subprocess
import sys

import pytest

import wengert
from wengert import overrides
from wengert._core import override_wrappers


class Tagged(wengert.Tensor):
    pass


def subclass(t, name="Sub", base=None):
    return type(name, (base or t.Tensor,), {})


def logging_subclass(t, log):
    class Logging(t.Tensor):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            log.append(func)
            return super().__torch_function__(func, types, args, kwargs)

    return Logging


def wrapper_class(t, log):
    """No Tensor: it holds one, and hands that to each function."""

    class Wrapper:
        def __init__(self, inner):
            self.inner = inner

        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            def bare(each):
                if isinstance(each, list):
                    return [bare(item) for item in each]
                return each.inner if isinstance(each, Wrapper) else each

            log.append(func)
            named = {name: bare(each) for name, each in (kwargs or {}).items()}
            return Wrapper(func(*map(bare, args), **named))

    return Wrapper


KEEP_THE_CLASS = """
    x + 1; 1 - x; p * x; 2 / x; x // 2; x ** 2; 2 ** x; p @ x; -x; abs(x); x == 1; p < x; x[0]
    p[x.long()]; x.T; x.data; x.real; x.sum(); x.to(t.float64); x.new_zeros(2); x.max(0).indices
    x.split(1)[1]; next(iter(x)); t.cat([p, x]); t.zeros_like(x); t.add(p, other=x); x.detach()
    t.linalg.norm(x); t.fft.fft(x); t.special.expit(x); t.nn.functional.softmax(x, 0)
    t.nn.Linear(2, 2)(x); t.einsum("ij->i", x); (x > 1) & (p > 1); t.autograd.grad(x.sum(), x)[0]
    t.distributions.Normal(x, 1).log_prob(p); copy.copy(x.detach()); t.nn.Parameter(x)
"""


def expressions(text):
    return [each.strip() for line in text.strip().splitlines() for each in line.split(";")]


def test_results_keep_the_class_and_have_the_plain_values(t):
    cls, p = subclass(t), t.tensor([[1.0, 0.5], [0.25, 1.5]])
    plain = (p * 0.5).requires_grad_()
    for text in expressions(KEEP_THE_CLASS):
        results = []
        for x in (plain, plain.as_subclass(cls)):
            t.manual_seed(0)
            results.append(eval(text, {"t": t, "x": x, "p": p, "copy": copy}))
        assert type(results[1]) is cls, text
        assert results[0].tolist() == results[1].tolist(), text


def test_what_stays_plain(t):
    x = t.ones(2).as_subclass(subclass(t))
    assert type(t.tensor(x.tolist())) is type(x.as_subclass(t.Tensor)) is t.Tensor
    assert (type(x.size()), type(x.sum().item()), len(x)) == (t.Size, float, 2)
    weight = subclass(t, base=t.nn.Parameter)(t.ones(2))
    assert type(weight * 2) is t.Tensor


def test_gradients_pass_through(t):
    leaf = t.tensor([1.0, 2.0], requires_grad=True)
    loss = (leaf.as_subclass(subclass(t)) ** 3).sum()
    (slope,) = t.autograd.grad(loss, leaf, create_graph=True)
    slope.sum().backward()
    assert (slope.tolist(), leaf.grad.tolist()) == ([3, 12], [6, 12])


def test_the_most_derived_class_wins_and_strangers_are_refused(t):
    base = subclass(t)
    derived, other = subclass(t, "Derived", base), subclass(t, "Other")
    assert type(t.add(base([1.0]), derived([1.0]))) is derived
    with pytest.raises(TypeError):
        t.add(base([1.0]), other([1.0]))
    with pytest.raises(TypeError, match="unsupported operand"):
        base([1.0]) + other([1.0])
    with pytest.raises(TypeError, match="unsupported operand"):
        base([1.0]) + "text"


def test_only_the_users_call_is_handed_over(t):
    log, softmax = [], t.nn.functional.softmax  # taken before there is any subclass
    signature = inspect.signature(softmax)
    x = logging_subclass(t, log)([[1.0, 2.0]])
    softmax(x, 1), t.ones(2) + x, t.nn.Linear(2, 1)(x), x.var(), x.T, x == 1
    expected = [softmax, t.Tensor.add, t.nn.functional.linear, t.Tensor.var, t.Tensor.T.__get__]
    assert log[:-1] == expected
    assert log[-1].__name__ == "__eq__"
    assert inspect.signature(softmax) == signature


def test_repr_has_the_name_of_the_class(t):
    x = t.eye(2, dtype=t.float64).as_subclass(subclass(t, "Image"))
    assert repr(x) == f"Image([[1., 0.],\n       [0., 1.]], dtype={t.float64})"


def test_a_parameter_of_a_subclass_stays_one_and_is_learnt(t):
    cls, module = subclass(t), t.nn.Module()
    module.weight = t.nn.Parameter(cls([1.0, 2.0]))
    assert type(module.weight) is cls
    assert isinstance(module.weight, t.nn.Parameter)
    assert not isinstance(module.weight * 2, t.nn.Parameter)
    module.weight.square().sum().backward()
    t.optim.SGD(module.parameters(), 0.25).step()
    assert module.weight.tolist() == [0.5, 1.0]


def test_make_subclass_gives_a_leaf(t):
    made = t.Tensor._make_subclass(subclass(t), t.ones(2, requires_grad=True) * 2, True)
    assert (made.is_leaf, made.requires_grad, type(made + 1)) == (True, True, type(made))


@pytest.mark.parametrize(
    ("text", "reported"),
    [
        ("t.sin(w)", "t.sin"),
        ("t.add(p, w)", "t.add"),
        ("t.matmul(p, other=w)", "t.matmul"),
        ("t.cat([p, w])", "t.cat"),
        ("t.linalg.inv(w)", "t.linalg.inv"),
        ("p.matmul(w)", "t.Tensor.matmul"),
        ("p.sub(w)", "t.Tensor.sub"),
        ("p + w", "t.Tensor.add"),
        ("p / w", "t.Tensor.div"),
        ("p @ w", "t.Tensor.matmul"),
    ],
)
def test_an_object_that_is_no_tensor_is_noticed_in_its_first_call(t, text, reported):
    log, p = [], t.tensor([[1.0, 2.0], [3.0, 5.0]])
    result = eval(text, {"t": t, "p": p, "w": wrapper_class(t, log)(p * 2)})
    assert log == [eval(reported)]
    assert result.inner.tolist() == eval(text, {"t": t, "p": p, "w": p * 2}).tolist()


def test_an_object_may_decline(t):
    class Declines:
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            return NotImplemented

        def __radd__(self, other):
            return "reflected"

    assert t.ones(1) + Declines() == "reflected"
    with pytest.raises(TypeError, match=r"no implementation found|Multiple dispatch failed"):
        t.mean(Declines())


def test_a_mode_gets_each_call_and_the_innermost_comes_first(t):
    log = []

    class Noting(t.overrides.TorchFunctionMode):
        def __init__(self, name):
            self.name = name

        def __torch_function__(self, func, types, args=(), kwargs=None):
            log.append((self.name, t.overrides.resolve_name(func)))
            return func(*args, **(kwargs or {}))

    with Noting("outer"):
        x = t.ones(2)
        with Noting("inner"):
            x * x
    x.sum()
    multiplied = [(name, "torch.Tensor.mul") for name in ("inner", "outer")]
    assert log == [("outer", "torch.ones"), *multiplied]


def test_a_function_of_the_users_can_be_made_overridable(t):
    @t.overrides.wrap_torch_function(lambda x, scale: (x,))
    def scaled(x, scale):
        return x * scale

    log = []
    assert scaled(t.ones(1), 2).item() == 2
    assert scaled(wrapper_class(t, log)(t.ones(1)), 3).inner.item() == 3
    assert log == [scaled]


def test_questions_about_overrides(t):
    ask, x = t.overrides, subclass(t)([1.0])
    assert [ask.has_torch_function_unary(each) for each in (x, t.ones(1), 1)] == [1, 0, 0]
    assert [ask.is_tensor_like(each) for each in (x, t.ones(1), 1)] == [1, 1, 0]
    assert [ask.is_tensor_method_or_property(f) for f in (t.Tensor.add, t.add)] == [1, 0]
    assert t.linalg.inv in ask.get_overridable_functions()[t.linalg]
    assert t.Tensor.grad.__get__ in ask.get_default_nowrap_functions()
    assert ask.resolve_name(t.Tensor.T.__get__) == "torch.Tensor.T.__get__"


def test_overrides_can_be_disabled():
    log, x = [], Tagged([1.0])
    wrapped = wrapper_class(wengert, log)(wengert.ones(1))
    with overrides.TorchFunctionMode(), overrides.DisableTorchFunctionSubclass():
        assert type(x + 1) is wengert.Tensor
        assert wengert.neg(wrapped).inner.item() == -1
        with overrides.DisableTorchFunction(), pytest.raises(TypeError, match="must be Tensor"):
            wengert.neg(wrapped)
    assert type(x + 1) is Tagged


def test_nothing_is_wrapped_until_there_is_an_instance():
    subclass(wengert), wengert.nn.Parameter(wengert.ones(1))
    with pytest.raises(TypeError):
        wengert.sin("text")
    assert not override_wrappers.ORIGINALS
    x = wengert.ones(1)
    x.__class__ = Tagged
    assert type(x + 1) is Tagged


def test_a_function_that_the_program_has_put_in_keeps_its_code(monkeypatch):
    def relu(x):
        return x

    code = relu.__code__
    monkeypatch.setattr(wengert.nn.functional, "relu", relu)
    assert type(Tagged([1.0]) + 1) is Tagged
    assert relu.__code__ is code


def test_stored_instances_come_back():
    file, x = io.BytesIO(), Tagged([1.0, 2.0])
    with wengert.serialization.safe_globals([Tagged]):
        wengert.save(x, file)
        loaded = wengert.load(io.BytesIO(file.getvalue()))
    for each in (loaded, copy.deepcopy(x)):
        assert (type(each + 1), each.tolist()) == (Tagged, [1, 2])


@pytest.mark.slow
def test_an_unpickled_instance_is_the_first():
    stored = pickle.dumps(Tagged([1.0]), protocol=2).replace(__name__.encode(), b"__main__")
    code = """if True:
        import pickle, sys, wengert
        class Tagged(wengert.Tensor): pass
        print(pickle.load(sys.stdin.buffer) + 1)
    """
    assert subprocess.check_output([sys.executable, "-c", code], input=stored).strip() == (
        b"Tagged([2.])"
    )


def test_a_compiled_step_replays_with_the_class():
    weight = wengert.ones(2, requires_grad=True)

    @wengert.compile(fullgraph=True)
    def step(x):
        loss = (wengert.nn.functional.softplus(x * weight)[1:] + 1).sum()
        loss.backward()
        return loss.detach()

    for cls in [wengert.Tensor] * 2 + [Tagged] * 3 + [wengert.Tensor]:
        x, weight.grad = wengert.randn(2).as_subclass(cls), None
        loss = step(x)
        assert type(loss) is cls
        assert weight.grad[1].item() == pytest.approx((x * x.sigmoid())[1].item(), rel=1e-5)
    assert step.report().replays == 4
    with overrides.DisableTorchFunctionSubclass():
        assert type(step(Tagged([1.0, 2.0]))) is wengert.Tensor


def test_a_compiled_step_follows_the_users_override():
    log, scale = [], [2.0]

    class Scaling(logging_subclass(wengert, log)):
        @classmethod
        def __torch_function__(cls, func, types, args=(), kwargs=None):
            result = super().__torch_function__(func, types, args, kwargs)
            return result * scale[0] if func is wengert.sin else result

    def step(x):
        return wengert.sin(x) + x[0]

    compiled = wengert.compile(step, fullgraph=True)
    for scale[0] in (2.0, 2.0, 2.0, 3.0, 3.0):
        x, outcomes = Scaling([1.0, 2.0]), []
        for function in (step, compiled):
            log.clear()
            result = function(x)
            outcomes.append((log.copy(), type(result), result.tolist()))
        assert outcomes[0][:2] == outcomes[1][:2]
        assert outcomes[0][2] == pytest.approx(outcomes[1][2])
    assert compiled.report().replays >= 2


def test_a_mode_sees_into_a_compiled_function():
    class Doubling(overrides.TorchFunctionMode):
        def __torch_function__(self, func, types, args=(), kwargs=None):
            return func(*args, **kwargs) * (2 if func is wengert.neg else 1)

    compiled, x = wengert.compile(lambda x: wengert.neg(x)), wengert.ones(1)
    results = [compiled(x), compiled(x)]
    with Doubling():
        results.append(compiled(x))
    assert [each.item() for each in results] == [-1, -1, -2]


def test_neither_library_takes_the_others_tensors_for_overrides(torch):
    theirs = torch.ones(2)
    for ours in (wengert.ones(2), wengert.nn.Parameter(wengert.ones(2), False)):
        assert torch.Tensor(ours).tolist() == [1, 1]
        for mix in ("theirs + ours", "ours @ theirs", "wengert.sin(theirs)", "torch.sin(ours)"):
            with pytest.raises(TypeError, match=r"unsupported operand|must be Tensor"):
                eval(mix, globals(), {"ours": ours, "theirs": theirs, "torch": torch})
    assert not override_wrappers.ORIGINALS
