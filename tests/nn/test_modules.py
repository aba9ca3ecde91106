"""Tests that take `t` run on wengert and on PyTorch, which checks the expectations themselves."""

import copy
import pickle
import re
from collections import OrderedDict

import numpy as np
import pytest
from numpy.testing import assert_allclose

import wengert
from wengert import nn


def network(t):
    inner = t.nn.Sequential(t.nn.BatchNorm1d(3), t.nn.ReLU())
    return t.nn.Sequential(t.nn.Linear(2, 3), inner, t.nn.Linear(3, 1, bias=False))


def parameter(t, *shape):
    return t.nn.Parameter(t.ones(*shape))


def names(pairs):
    return [name for name, _ in pairs]


def values(module):
    return {key: tensor.tolist() for key, tensor in module.state_dict().items()}


# Registration


def test_assignment_moves_a_name_between_kinds(t):
    m = t.nn.Module()
    m.x = t.ones(1)
    assert not m.state_dict()
    m.x = t.nn.Linear(1, 1)
    assert (list(m.state_dict()), "x" in vars(m)) == (["x.weight", "x.bias"], False)
    m.x = p = parameter(t, 1)
    assert (m.x is p, list(m._parameters), m._modules, "x" in dir(m)) == (True, ["x"], {}, True)
    m.x = None
    assert (m._parameters, list(m.parameters())) == ({"x": None}, [])
    del m.x
    assert not hasattr(m, "x")


def test_a_buffer_stays_non_persistent_when_reassigned(t):
    m = t.nn.Module()
    m.register_buffer("kept", t.ones(1))
    m.register_buffer("scratch", t.ones(1), persistent=False)
    m.scratch = t.zeros(2)
    assert (names(m.named_buffers()), list(m.state_dict())) == (["kept", "scratch"], ["kept"])
    assert m.get_buffer("scratch").tolist() == [0, 0]


def test_assignment_before_init_is_refused(t):
    m = t.nn.Module.__new__(t.nn.Module)
    m.plain = 1
    for value in (parameter(t, 1), t.nn.ReLU()):
        with pytest.raises(AttributeError, match=r"before Module.__init__\(\) call"):
            m.x = value


@pytest.mark.parametrize(
    ("action", "error", "phrase"),
    [
        (lambda t, m: m.nothing, AttributeError, "'Sequential' object has no attribute 'nothing'"),
        (lambda t, m: setattr(m[0], "bias", t.ones(3)), TypeError, "as parameter 'bias'"),
        (lambda t, m: setattr(m[0], "bias", t.nn.ReLU()), TypeError, "as parameter 'bias'"),
        (lambda t, m: setattr(m, "0", 1), TypeError, "as child module '0'"),
        (lambda t, m: setattr(m[1][0], "running_var", 1), TypeError, "as buffer 'running_var'"),
        (lambda t, m: setattr(m, "train", parameter(t, 1)), KeyError, "already exists"),
        (lambda t, m: m.register_parameter("a.b", None), KeyError, "contain"),
        (lambda t, m: m.register_parameter("a", t.ones(1)), TypeError, "cannot assign"),
        (lambda t, m: m.register_buffer("", None), KeyError, "empty string"),
        (lambda t, m: m.register_buffer(1, None), TypeError, "should be a string"),
        (lambda t, m: m[0].register_buffer("bias", None), KeyError, "already exists"),
        (lambda t, m: m.add_module("a", 1), TypeError, "int is not a Module subclass"),
        (lambda t, m: m.get_submodule("1.7"), AttributeError, "has no attribute `7`"),
        (lambda t, m: m.get_submodule("0.bias"), AttributeError, "is not an nn.Module"),
        (lambda t, m: m.get_parameter("1.0.eps"), AttributeError, "is not an nn.Parameter"),
        (lambda t, m: m.get_buffer("0.bias"), AttributeError, "is not a buffer"),
        (lambda t, m: m.train("eval"), ValueError, "expected to be boolean"),
        (lambda t, m: m.to(t.int64), TypeError, "only accepts floating point"),
        (lambda t, m: m.to(t.float64, copy=True), RuntimeError, "does not accept copy"),
        (lambda t, m: m.type(t.int64), RuntimeError, "floating point"),
        (lambda t, m: m.load_state_dict([]), TypeError, "dict-like"),
        (lambda t, m: m[3], IndexError, "index 3 is out of range"),
        (lambda t, m: m.insert(4, t.nn.ReLU()), IndexError, "out of range"),
        (lambda t, m: m * 0, ValueError, "Non-positive"),
        (lambda t, m: m[1](t.ones(3)), ValueError, "expected 2D or 3D input (got 1D input)"),
        (lambda t, m: t.nn.Module()(), NotImplementedError, 'missing the required "forward"'),
        (lambda t, m: t.nn.Sequential([m]), TypeError, "list is not a Module subclass"),
        (lambda t, m: t.nn.ModuleList(m[0]), TypeError, "should be called with an iterable"),
        (lambda t, m: t.nn.ParameterList()(), RuntimeError, "should not be called"),
        (lambda t, m: t.nn.Unflatten(0, 3), TypeError, "must be a tuple of ints"),
    ],
)
def test_a_call_that_raises_changes_nothing(t, action, error, phrase):
    m = network(t)
    before = values(m)
    with pytest.raises(error, match=re.escape(phrase)):
        action(t, m)
    assert values(m) == before


# The tree


def test_walks(t):
    m = network(t)
    assert names(m.named_modules(prefix="m")) == ["m", "m.0", "m.1", "m.1.0", "m.1.1", "m.2"]
    assert names(m.named_children()) == ["0", "1", "2"]
    assert names(m.named_parameters()) == [
        *("0.weight", "0.bias", "1.0.weight", "1.0.bias", "2.weight")
    ]
    assert list(m.parameters(recurse=False)) == list(m.buffers(recurse=False)) == []
    assert len(list(m.buffers())) == 3
    assert m.get_submodule("") is m
    assert m.get_parameter("1.0.bias") is m[1][0].bias
    visited = []
    assert m.apply(visited.append) is m
    assert visited == [m[0], m[1][0], m[1][1], m[1], m[2], m]


def test_shared_members_are_walked_once_and_saved_under_every_name(t):
    a, b = t.nn.Linear(1, 1, bias=False), t.nn.Linear(1, 1, bias=False)
    b.weight = a.weight
    m = t.nn.Sequential(a, b, a)
    every_name = ["0.weight", "1.weight", "2.weight"]
    assert (list(m.children()), list(m.modules()), list(m)) == ([a, b], [m, a, b], [a, b, a])
    assert names(m.named_parameters()) == ["0.weight"]
    assert names(m.named_parameters(remove_duplicate=False)) == list(m.state_dict()) == every_name


def test_modes_freezing_and_zero_grad(t):
    m = network(t)
    assert not any(module.training for module in m.eval().modules())
    assert all(module.training for module in m.train().modules())
    m[0].requires_grad_(False)
    (m(t.randn(4, 2)) ** 2).sum().backward()
    grad = m[2].weight.grad
    assert (m[0].weight.grad, bool(grad.abs().sum() > 0)) == (None, True)
    m.zero_grad(set_to_none=False)
    assert (m[2].weight.grad is grad, grad.tolist()) == (True, [[0, 0, 0]])
    m.zero_grad()
    assert all(p.grad is None for p in m.parameters())


@pytest.mark.parametrize(
    ("convert", "dtype"),
    [
        (lambda t, m: m.double(), "float64"),
        (lambda t, m: m.half(), "float16"),
        (lambda t, m: m.double().float(), "float32"),
        (lambda t, m: m.to("cpu", t.float64), "float64"),
        (lambda t, m: m.to(t.ones(1, dtype=t.float64)), "float64"),
        (lambda t, m: m.to(dtype=t.float16).to(device="cpu").cpu(), "float16"),
    ],
)
def test_conversion_keeps_parameters_and_integer_buffers(t, convert, dtype):
    m = network(t)
    m(t.randn(4, 2)).sum().backward()
    weight = m[0].weight
    assert convert(t, m) is m
    assert (m[0].weight is weight, weight.is_leaf, weight.requires_grad) == (True, True, True)
    assert weight.dtype == weight.grad.dtype == m[1][0].running_var.dtype == getattr(t, dtype)
    assert m[1][0].num_batches_tracked.dtype == t.int64
    assert m.type(t.float64)[1][0].num_batches_tracked.dtype == t.float64


def test_other_devices_are_refused():
    for action in (lambda: nn.ReLU().to("cuda"), lambda: nn.Linear(1, 1, device="cuda")):
        with pytest.raises(RuntimeError, match="cuda"):
            action()


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_copies_are_independent_and_keep_their_ties(t, clone):
    m = network(t).eval()
    m[1][0].bias = m[0].bias
    other, before = clone(m), values(m)
    assert (values(other), repr(other), other[1].training) == (before, repr(m), False)
    assert other[1][0].bias is other[0].bias
    assert all(type(p) is t.nn.Parameter and p.requires_grad for p in other.parameters())
    other[0].weight.data.zero_()
    assert values(m) == before


# State dicts


def test_state_dict_shares_memory_and_loads_in_place(t):
    source, target = network(t), network(t)
    source(t.randn(4, 2))
    state, weight = source.state_dict(), target[0].weight
    assert list(state) == [
        *("0.weight", "0.bias", "1.0.weight", "1.0.bias", "1.0.running_mean", "1.0.running_var"),
        *("1.0.num_batches_tracked", "2.weight"),
    ]
    state["0.bias"].fill_(7)
    assert source[0].bias.tolist() == [7, 7, 7]
    assert source.state_dict(prefix="m.", keep_vars=True)["m.0.bias"] is source[0].bias
    assert repr(target.load_state_dict(state)) == "<All keys matched successfully>"
    assert (values(target), target[0].weight is weight) == (values(source), True)
    state["0.bias"].fill_(8)
    assert target[0].bias.tolist() == [7, 7, 7]


def test_lenient_and_assigning_loads(t):
    m, bias = t.nn.Linear(1, 2).requires_grad_(False), t.ones(2, dtype=t.float64)
    result = m.load_state_dict({"bias": bias, "z": bias}, strict=False, assign=True)
    assert repr(result) == "_IncompatibleKeys(missing_keys=['weight'], unexpected_keys=['z'])"
    bias.add_(1)
    assert (type(m.bias), m.bias.tolist(), m.bias.requires_grad) == (t.nn.Parameter, [2, 2], False)
    norm = t.nn.BatchNorm1d(1, affine=False)
    assert norm.load_state_dict({"running_mean": t.ones(1), "running_var": t.ones(1)}) == ([], [])


def test_load_reports_every_fault(t):
    with pytest.raises(RuntimeError) as raised:
        t.nn.Linear(2, 1).load_state_dict({"weight": t.ones(3), "a": t.ones(1), "b": t.ones(1)})
    assert str(raised.value) == (
        "Error(s) in loading state_dict for Linear:\n"
        '\tMissing key(s) in state_dict: "bias". \n'
        '\tUnexpected key(s) in state_dict: "a", "b". \n'
        f"\tsize mismatch for weight: copying a param with shape {t.Size([3])} from checkpoint, "
        f"the shape in current model is {t.Size([1, 2])}."
    )


@pytest.mark.parametrize("assign", [False, True])
@pytest.mark.parametrize(("key", "shape"), [("2.weight", (3,)), ("2.weight", None), ("z", (1,))])
def test_a_refused_load_changes_nothing(key, shape, assign):
    m = network(wengert)
    before = values(m)
    state = network(wengert).state_dict() | {key: shape and wengert.ones(shape)}
    with pytest.raises(RuntimeError, match=key):
        m.load_state_dict(state, assign=assign)
    assert values(m) == before


def test_extra_state_travels_with_the_state_dict(t):
    class Tagged(t.nn.Module):
        def get_extra_state(self):
            return "saved"

        def set_extra_state(self, state):
            self.tag = state

    m = t.nn.Sequential(Tagged())
    assert m.state_dict() == {"0._extra_state": "saved"}
    m.load_state_dict({"0._extra_state": "loaded"})
    assert m[0].tag == "loaded"


def test_loading_can_be_extended_and_hooked(t):
    seen = []

    class Renamed(t.nn.Linear):
        def _load_from_state_dict(self, state, prefix, *rest):
            state[prefix + "weight"] = state.pop(prefix + "old")
            super()._load_from_state_dict(state, prefix, *rest)
            seen.append(self.weight.item())

    m = t.nn.Sequential(Renamed(1, 1))
    m.register_load_state_dict_post_hook(lambda module, keys: keys.missing_keys.clear())
    m.load_state_dict({"0.old": t.full((1, 1), 5.0)})
    m[0].register_state_dict_post_hook(lambda module, state, prefix, _: state.clear())
    assert (seen, values(m)) == ([5], {})


def test_a_refused_load_is_undone_where_hooks_have_seen_it():
    m = network(wengert)
    before, seen = values(m), []
    m.register_load_state_dict_post_hook(lambda module, keys: seen.append(values(module)))
    with pytest.raises(RuntimeError, match="Missing key"):
        m.load_state_dict({"0.bias": wengert.ones(3)})
    assert seen[0]["0.bias"] == [1, 1, 1]
    assert values(m) == before


@pytest.mark.filterwarnings("ignore:Full backward hook is firing")
@pytest.mark.parametrize("tracked", [True, False])
def test_backward_hooks_see_and_replace_gradients(t, tracked):
    layer, seen = t.nn.Linear(1, 1, bias=False), []
    t.nn.init.constant_(layer.weight, 3)

    def hook(module, grad_input, grad_output):
        seen.append([None if each is None else each.item() for each in grad_input + grad_output])
        return (grad_input[0] + 1,) if tracked else None

    layer.register_full_backward_pre_hook(lambda module, grad_output: (grad_output[0] * 2,))
    with layer.register_full_backward_hook(hook):
        x = t.tensor([5.0], requires_grad=tracked)
        layer(x).backward()
    assert (seen, layer.weight.grad.item()) == ([[6 if tracked else None, 2]], 10)
    assert not tracked or x.grad.item() == 7
    layer(x).backward()
    assert len(seen) == 1


def test_lazy_layers_take_their_sizes_from_an_input_or_a_checkpoint(t):
    def lazy():
        return t.nn.Sequential(t.nn.LazyConv2d(2, 3), t.nn.Flatten(), t.nn.LazyLinear(4))

    m, twin, x = lazy(), lazy(), t.rand(1, 3, 4, 4)
    held = list(m.parameters())
    y = m(x)
    assert [tuple(each.shape) for each in held] == [(2, 3, 3, 3), (2,), (4, 8), (4,)]
    assert type(m[2]) is t.nn.Linear
    twin.load_state_dict(m.state_dict())
    assert twin(x).tolist() == y.tolist()


def test_parameter_dicts_and_buffers_register_on_assignment(t):
    m = t.nn.Module()
    m.table = t.nn.ParameterDict({"b": t.ones(1), "a": parameter(t, 2)})
    m.kept, m.scratch = t.nn.Buffer(t.ones(1)), t.nn.Buffer(t.ones(1), persistent=False)
    assert list(m.state_dict()) == ["kept", "table.a", "table.b"]
    del m.table["a"]
    assert (list(m.table), "b" in m.table, len(list(m.buffers()))) == (["b"], True, 2)


# Hooks


def test_hooks_run_in_order_and_can_be_removed(t):
    m = t.nn.Identity()
    m.register_forward_pre_hook(lambda module, args: args[0] + "b")
    m.register_forward_pre_hook(lambda module, args: (args[0] + "a",), prepend=True)
    once = m.register_forward_hook(lambda module, args, out: once.remove() or out + "d")
    m.register_forward_hook(lambda module, args, out: None)
    with m.register_forward_hook(lambda module, args, out: out + "c", prepend=True):
        assert m(">") == ">abcd"
    assert (m(">"), m.forward(">")) == (">ab", ">")


def test_hooks_with_keyword_arguments(t):
    m = t.nn.Identity()
    m.register_forward_pre_hook(lambda _, a, k: ((), {"input": a[0] + 1}), with_kwargs=True)
    m.register_forward_hook(lambda _, a, k, out: (a, k, out), with_kwargs=True)
    assert m(1) == ((), {"input": 2}, 2)
    m.register_forward_pre_hook(lambda _, a, k: 3, with_kwargs=True)
    with pytest.raises(RuntimeError, match="must return None or a tuple"):
        m(1)


def test_always_call_hooks_run_once_despite_errors(t):
    m, seen = t.nn.Identity(), []
    m.register_forward_hook(lambda _, a, out: seen.append(("first", out)), always_call=True)
    m.register_forward_hook(lambda _, a, out: 1 / out)
    m.register_forward_hook(lambda _, a, out: seen.append(("last", out)), always_call=True)
    with pytest.raises(TypeError):
        m()
    with pytest.raises(ZeroDivisionError):
        m(0)
    assert seen == [("first", None), ("last", None), ("first", 0), ("last", 0)]


# Containers and printing


@pytest.mark.parametrize("kind", ["Sequential", "ModuleList"])
def test_sequences_edit_like_lists(t, kind):
    a, b, c, d = (t.nn.ReLU() for _ in range(4))
    m = getattr(t.nn, kind)().append(a).extend([b, c])
    m.insert(1, d)
    assert (list(m), m[-1], list(m[1::2]), type(m[1:])) == ([a, d, b, c], c, [d, c], type(m))
    assert m.pop(0) is a
    m[-1] = a
    m += m[:1] + m[:1]
    del m[1:2]
    assert (list(m), list(m._modules), len(m)) == ([d, a, d, d], ["0", "1", "2", "3"], 4)


def test_sequential_names_and_repeats(t):
    a, b = t.nn.ReLU(), t.nn.Tanh()
    m = t.nn.Sequential(OrderedDict(first=a, second=b))
    assert (m.second, names(m[1:].named_children()), list(2 * m)) == (b, ["second"], [a, b, a, b])
    m = t.nn.Sequential(a, b)
    m *= 2
    assert list(m) == [a, b, a, b]


def test_appending_to_a_slice_overwrites_no_layer():
    m = network(wengert)
    assert list(m[1:].append(m[0])) == [m[1], m[2], m[0]]


def test_module_dict(t):
    a, b, c = (t.nn.Linear(1, 1, bias=False) for _ in range(3))
    m = t.nn.ModuleDict({"z": a})
    m.update([("y", b)])
    m.update(t.nn.ModuleDict({"x": c}))
    m["w"] = a
    del m["z"]
    assert (m.pop("x"), m["y"], m.w, "x" in m, len(m)) == (c, b, a, False, 2)
    assert list(m.items()) == list(zip(m.keys(), m.values(), strict=True)) == [("y", b), ("w", a)]
    assert list(m.state_dict()) == ["y.weight", "w.weight"]
    m.clear()
    assert list(m) == []


def test_parameter_list(t):
    m = t.nn.ParameterList([parameter(t, 2, 3), "note"]).append(t.zeros(1))
    assert (names(m.named_parameters()), m[1], len(m[1:])) == (["0", "2"], "note", 2)
    m[-1] = t.ones(4)
    assert repr(m) == (
        f"ParameterList(\n    (0): Parameter containing: [{t.float32} of size 2x3]\n"
        "    (1): Object of type: str\n"
        f"    (2): Parameter containing: [{t.float32} of size 4]\n)"
    )


def test_repr_nests_and_folds_repeats(t):
    layer = t.nn.Linear(1, 2)
    layer.after = t.nn.ModuleList([t.nn.Sequential(t.nn.Tanh())] * 2 + [t.nn.ModuleDict()])
    assert repr(layer).splitlines() == [
        "Linear(",
        "  in_features=1, out_features=2, bias=True",
        "  (after): ModuleList(",
        "    (0-1): 2 x Sequential(",
        "      (0): Tanh()",
        "    )",
        "    (2): ModuleDict()",
        "  )",
        ")",
    ]


# Layers


def test_linear_and_loss_by_hand(t):
    m = t.nn.Linear(2, 1)
    m.load_state_dict({"weight": t.tensor([[1.0, 2.0]]), "bias": t.tensor([3.0])})
    loss = t.nn.MSELoss()(m(t.tensor([[4.0, 5.0]])), t.tensor([[15.0]]))
    loss.backward()
    assert (loss.item(), m.weight.grad.tolist(), m.bias.grad.tolist()) == (4, [[16, 20]], [4])


def test_batch_norm_by_hand(t):
    m = t.nn.BatchNorm1d(1, eps=1e-12, momentum=0.5)
    assert m(t.tensor([[1.0], [5.0]])).tolist() == [[-1], [1]]
    assert [b.tolist() for b in m.buffers()] == [[1.5], [4.5], 1]
    assert m.eval()(t.tensor([[1.5]])).item() == pytest.approx(0, abs=1e-7)
    assert m.num_batches_tracked.item() == 1


@pytest.mark.parametrize("kind", ["MSELoss", "CrossEntropyLoss", "NLLLoss", "BCEWithLogitsLoss"])
@pytest.mark.parametrize(
    ("legacy", "reduction"),
    [({"size_average": False}, "sum"), ({"reduce": False}, "none"), ({"reduce": True}, "mean")],
)
def test_legacy_reduction_arguments(t, kind, legacy, reduction):
    with pytest.warns(UserWarning, match=f"reduction='{reduction}'"):
        assert getattr(t.nn, kind)(**legacy).reduction == reduction


def layer(kind, *args, target=None, shape=(4, 3), **options):
    settings = [*map(str, args), *(f"{key}={value}" for key, value in options.items())]
    return pytest.param(kind, args, options, target, shape, id="-".join([kind, *settings]))


CLASSES, SHARES = [0, 2, 1, 2], np.linspace(0, 1, 12).reshape(4, 3)
LAYERS = [
    layer("Identity", 3, unused=True),
    layer("Linear", 3, 5),
    layer("Linear", 3, 2, bias=False, shape=(2, 4, 3)),
    layer("Flatten", shape=(2, 3, 4)),
    layer("Flatten", 0, 1, shape=(2, 3, 4)),
    layer("Unflatten", 0, (2, -1)),
    *map(layer, ["ReLU", "LeakyReLU", "ELU", "GELU", "SiLU", "Sigmoid", "LogSigmoid", "Tanh"]),
    *(layer(kind, inplace=True) for kind in ["ReLU", "LeakyReLU", "ELU", "SiLU"]),
    layer("LeakyReLU", 0.3),
    layer("ELU", 0.3),
    layer("GELU", "tanh"),
    layer("Softplus"),
    layer("Softplus", 2, 1),
    layer("Softmax", 0),
    layer("LogSoftmax", -1),
    layer("BatchNorm1d", 3),
    layer("BatchNorm1d", 3, 0.1, None, shape=(2, 3, 4)),
    layer("BatchNorm1d", 3, affine=False),
    layer("BatchNorm1d", 3, track_running_stats=False, bias=False),
    layer("MSELoss", target=SHARES),
    layer("MSELoss", target=SHARES, reduction="none"),
    layer("L1Loss", target=SHARES, reduction="sum"),
    layer("NLLLoss", target=CLASSES, weight=[1.0, 2, 3], ignore_index=1),
    layer("NLLLoss", target=CLASSES, reduction="none"),
    layer("CrossEntropyLoss", target=CLASSES, weight=[1.0, 2, 3], ignore_index=1),
    layer("CrossEntropyLoss", target=CLASSES, label_smoothing=0.2, reduction="sum"),
    layer("CrossEntropyLoss", target=SHARES),
    layer("BCEWithLogitsLoss", target=SHARES, reduction="none"),
    layer("BCEWithLogitsLoss", target=SHARES, weight=[1.0, 2, 3], pos_weight=[3.0, 1, 2]),
]


@pytest.mark.parametrize(("kind", "args", "options", "target", "shape"), LAYERS)
def test_layer_matches_torch(kind, args, options, target, shape):
    def observe(t):
        t.manual_seed(0)
        given = {key: t.tensor(v) if isinstance(v, list) else v for key, v in options.items()}
        m = getattr(t.nn, kind)(*args, **given).double()
        seen = {}
        for call, training in enumerate([True, True, False]):
            x = t.randn(shape, dtype=t.float64, requires_grad=True)
            passed = x * 1  # not a leaf, so that a layer may overwrite it
            y = m.train(training)(passed, *([] if target is None else [t.tensor(target)]))
            y.backward(t.randn(y.shape, dtype=t.float64))
            seen |= {f"output {call}": y, f"input {call}": passed, f"gradient {call}": x.grad}
        seen |= m.state_dict() | {f"{name}.grad": p.grad for name, p in m.named_parameters()}
        return repr(m), {key: tensor.detach().numpy() for key, tensor in seen.items()}

    (text, actual), (their_text, expected) = observe(wengert), observe(pytest.importorskip("torch"))
    assert (text, list(actual)) == (their_text, list(expected))
    for key in expected:
        assert_allclose(actual[key], expected[key], 1e-10, 1e-12, err_msg=key, strict=True)
