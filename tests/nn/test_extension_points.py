"""What libraries built on PyTorch use of `nn`: global hooks, private bases and small helpers."""

# ruff: noqa: E501  # a row of a table is one line

import contextlib
import copy
import importlib
import pickle
from collections import OrderedDict

import pytest

import wengert
from wengert._support.pytree import leaves

from support.derivative_checks import array, assert_same


def test_global_hooks_run_before_a_modules_own(t):
    hooks, layer, seen = t.nn.modules.module, t.nn.Identity(), []
    layer.register_forward_pre_hook(lambda m, args: args[0] + 1)
    layer.register_forward_hook(lambda m, args, y: y + 1)
    with (
        hooks.register_module_forward_pre_hook(lambda m, args: args[0] * 2),
        hooks.register_module_forward_hook(lambda m, args, y: y * 10),
        hooks.register_module_forward_hook(
            lambda *given: seen.append(given[-1]), with_kwargs=True, always_call=True
        ),
    ):
        assert layer(3) == 71
        with pytest.raises(TypeError):
            layer("text")
    assert (seen, layer(3)) == ([70, None], 5)


def test_global_backward_hooks():
    hooks, x = wengert.nn.modules.module, wengert.ones(1, requires_grad=True)
    with (
        hooks.register_module_full_backward_pre_hook(lambda m, out: (out[0] * 2,)),
        hooks.register_module_full_backward_hook(lambda m, into, out: (into[0] + out[0] + 1,)),
    ):
        wengert.nn.ReLU()(x).backward()
    with hooks.register_module_backward_hook(lambda m, into, out: (into[0] * 10,)):
        wengert.nn.ReLU(inplace=True)(x + 0).backward()
    assert x.grad.item() == 15
    assert not wengert.nn.Module._hears_backward  # so calls are quick again


def test_registration_hooks(t):
    hooks, seen = t.nn.modules.module, []
    with (
        hooks.register_module_parameter_registration_hook(lambda m, name, p: seen.append(name)),
        hooks.register_module_buffer_registration_hook(lambda m, name, b: b.double()),
        hooks.register_module_module_registration_hook(lambda m, name, child: t.nn.Tanh()),
    ):
        norm = t.nn.BatchNorm1d(2, bias=False)
        norm.child = t.nn.ReLU()
    assert (seen, norm.running_var.dtype, type(norm.child)) == (["weight"], t.float64, t.nn.Tanh)


@pytest.mark.parametrize("whole", [False, True])
def test_compiled_calls_follow_global_hooks(whole):
    layer, x = wengert.nn.ReLU(), wengert.ones(1)
    compiled = wengert.compile(layer if whole else lambda x: layer(x), fullgraph=True)
    register, seen = wengert.nn.modules.module.register_module_forward_hook, []
    with contextlib.ExitStack() as hooks:
        for _ in range(3):
            seen += [compiled(x).item() for _ in range(2)]
            hooks.enter_context(register(lambda m, args, y: y * 3))
    assert [*seen, compiled(x).item()] == [1, 1, 3, 3, 9, 9, 1]
    assert compiled.report().replays == 4


def test_the_tables_of_hooks_can_be_read_and_replaced(t):
    layer = t.nn.Identity()
    handle = layer.register_forward_hook(slice, with_kwargs=True)
    assert layer._forward_hooks == {handle.id: slice}
    assert layer._forward_hooks_with_kwargs == {handle.id: True}
    assert layer._backward_hooks == layer._state_dict_hooks == {}
    layer._forward_hooks = OrderedDict()
    assert layer(1) == 1


def test_hooks_that_version_0_1_pickled_keep_their_options():
    layer = wengert.nn.Identity()
    layer._forward_hooks = {7: ("{1} {2} {3}".format, True, False)}
    assert pickle.loads(pickle.dumps(layer))(input=1) == "() {'input': 1} 1"


def test_private_methods_of_module(t):
    class Other:
        def __init__(self, size):
            self.size = size

    class Custom(t.nn.Module, Other):
        call_super_init = True

        def forward(self, x):
            return x

        def _call_impl(self, x):
            return super()._call_impl(x) + self.size

        def _get_name(self):
            return "Renamed"

    module, seen = Custom(2), []
    module.register_buffer("a", t.ones(1))
    module._register_state_dict_hook(lambda m, state, *rest: {"b": state["a"]})
    module._register_load_state_dict_pre_hook(lambda state, *rest: state.update(a=state.pop("b")))
    module._register_load_state_dict_pre_hook(lambda m, *rest: seen.append(m), with_module=True)
    keys = module.load_state_dict(module.state_dict())
    assert isinstance(keys, t.nn.modules.module._IncompatibleKeys)
    assert (module(1), repr(module), seen) == (3, "Renamed()", [module])
    with pytest.raises(RuntimeError):
        module.get_extra_state()
    with pytest.raises(RuntimeError):
        module.set_extra_state(1)


def test_a_lazy_module_of_the_users(t):
    class Scale(t.nn.modules.lazy.LazyModuleMixin, t.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = t.nn.UninitializedParameter()
            self.register_buffer("shift", t.nn.UninitializedBuffer())

        def initialize_parameters(self, x):
            for tensor in (self.weight, self.shift) if self.has_uninitialized_params() else ():
                tensor.materialize(x.shape)
                t.nn.init.constant_(tensor, 2)

        def forward(self, x):
            return x * self.weight + self.shift

    first, second = Scale().double(), Scale()
    assert t.nn.parameter.is_lazy(first.shift)
    assert repr(first.shift) == "<UninitializedBuffer>"
    assert first(t.ones(2)).tolist() == [4, 4]
    assert (type(first.shift), first.shift.dtype) == (t.Tensor, t.float64)
    second.load_state_dict({"weight": t.ones(1), "shift": t.ones(1)})
    assert second(t.ones(1)).item() == 2
    with pytest.raises(NotImplementedError):
        t.nn.modules.lazy.LazyModuleMixin.initialize_parameters(first)


def test_sync_batch_norm_replaces_batch_norms(t):
    model, x = t.nn.Sequential(t.nn.Sequential(t.nn.BatchNorm1d(2))), t.rand(3, 2)
    weight, wanted = model[0][0].weight, copy.deepcopy(model)(x)
    converted = t.nn.SyncBatchNorm.convert_sync_batchnorm(model)[0][0]
    assert (type(converted), converted.weight is weight) == (t.nn.SyncBatchNorm, True)
    assert t.equal(converted(x), wanted)


def test_sync_batch_norm_refuses_to_train_in_several_processes(monkeypatch):
    monkeypatch.setattr(wengert.distributed, "is_initialized", lambda: True)
    monkeypatch.setattr(wengert.distributed, "get_world_size", lambda group: 2)
    layer, x = wengert.nn.SyncBatchNorm(2), wengert.ones(3, 2)
    with pytest.raises(NotImplementedError, match="between processes"):
        layer(x)
    assert layer.eval()(x).shape == (3, 2)


def test_share_memory_reaches_parameters_and_buffers(t):
    model = t.nn.Sequential(t.nn.BatchNorm1d(2))
    weight = model[0].weight
    assert model.share_memory()[0].weight is weight
    assert all(each.is_shared() for each in model.state_dict().values())


def test_a_module_goes_to_the_meta_device_and_back(t):
    model = t.nn.Sequential(t.nn.BatchNorm1d(2)).to("meta", t.float64)
    assert all(each.is_meta for each in model.to_empty(device="cpu", recurse=False).parameters())
    model.to_empty(device="cpu")[0].reset_parameters()
    assert model(t.ones(3, 2, dtype=t.float64)).tolist() == [[0, 0]] * 3


def test_skip_init_draws_nothing(t):
    t.manual_seed(0)
    layer, drawn = t.nn.utils.skip_init(t.nn.Linear, 2, 3, bias=False), t.rand(1)
    t.manual_seed(0)
    assert (layer.weight.shape, layer.bias, drawn) == ((3, 2), None, t.rand(1))


def test_a_prefix_is_taken_off_keys_and_metadata(t):
    state = t.nn.DataParallel(t.nn.Sequential(t.nn.BatchNorm1d(1, affine=False))).state_dict()
    t.nn.modules.utils.consume_prefix_in_state_dict_if_present(state, "module.")
    assert next(iter(state)) == "0.running_mean"
    assert state._metadata == {"": {"version": 1}, "0": {"version": 2}}


def test_scatter_and_gather_on_the_cpu():
    x, parallel = wengert.arange(4), wengert.nn.parallel
    shares = parallel.scatter({"x": x, "y": None}, ["cpu", "cpu"])
    assert [share["x"].tolist() for share in shares] == [[0, 1], [2, 3]]
    assert parallel.gather(shares, "cpu")["x"].equal(x)


def results(t, text):
    def trained(norm, x):
        norm(x)
        t.nn.init.uniform_(norm.weight)
        return norm.eval()

    t.manual_seed(0)
    names = {"T": t, "N": t.nn, "F": t.nn.functional, "M": t.nn.modules, "U": t.nn.utils}
    names |= {"I": t.nn.init, "x": t.rand, "trained": trained}
    return [array(t.as_tensor(each)) for each in leaves(eval(text, names))]


OLD_INITS = (
    "uniform normal eye orthogonal xavier_uniform xavier_normal kaiming_uniform kaiming_normal"
)


@pytest.mark.parametrize(
    "text",
    [
        *[f"I.{name}(T.empty(2, 3))" for name in OLD_INITS.split()],
        "I.constant(x(2), 3)",
        "I.dirac(x(2, 2, 3))",
        "I.sparse(x(4, 2), 0.5)",
        "U.clip_grad_norm([], 1.0)",
        "U.stateless.functional_call(N.PReLU(), {'weight': x(1)}, -x(2))",
    ],
)
def test_old_names_work_with_a_warning(torch, text):
    found = []
    for t in (wengert, torch):
        with pytest.warns(Warning) as caught:  # noqa: PT030
            found.append(results(t, text))
        assert caught[0].category is FutureWarning
    assert_same(*found, 1e-5, 1e-6)


@pytest.mark.parametrize(
    "text",
    [
        "M.utils._pair(3), M.utils._triple([1, 2]), M.utils._reverse_repeat_tuple((1, 2), 2)",
        "I._calculate_correct_fan(x(2, 3, 4), 'fan_out')",
        "M.conv._ConvNd(2, 4, (3,), (1,), (2,), (1,), True, (0,), 2, True, 'zeros').weight",
        "N.Conv2d(1, 1, (2, 3), padding='same')._reversed_padding_repeated_twice",
        "isinstance(N.MaxPool2d(2), M.pooling._MaxPoolNd), isinstance(N.AvgPool1d(2), M.pooling._MaxPoolNd)",
        *[f"F.max_pool{n}d_with_indices(x(1, 4, 4, 4)[(0,) * {3 - n}], 2)" for n in (1, 2, 3)],
        *[f"F.adaptive_max_pool{n}d_with_indices(x(1, 3, 3, 3)[(0,) * {3 - n}], 2, False)" for n in (1, 2, 3)],
        "F.fractional_max_pool2d_with_indices(x(2, 2, 9, 7), 2, output_ratio=(0.5, 0.5))",
        "F.fractional_max_pool3d_with_indices(x(2, 6, 7, 8), 2, (1, 4, 5))",
        *[f"N.grad.conv{n}d_input((1, 2) + (6,) * {n}, x((4, 1) + (3,) * {n}), x((1, 4) + (3,) * {n}), 2, 1, 1, 2)" for n in (1, 2, 3)],
        *[f"N.grad.conv{n}d_weight(x((2, 2) + (4,) * {n}), (3, 2) + (2,) * {n}, x((2, 3) + (2,) * {n}), dilation=2)" for n in (1, 2, 3)],
        "U.fuse_conv_bn_eval(N.Conv1d(2, 3, 2).eval(), trained(N.BatchNorm1d(3), x(4, 3))).state_dict()",
        "U.fuse_conv_bn_eval(N.ConvTranspose1d(2, 3, 2, bias=False).eval(), trained(N.BatchNorm1d(3), x(4, 3)), True).state_dict()",
        "U.fuse_linear_bn_eval(N.Linear(2, 3).eval(), trained(N.BatchNorm1d(3), x(4, 3))).state_dict()",
        "U.fuse_linear_bn_weights(x(3, 2), None, x(3), x(3), 0.1, x(3), x(3))",
        "[(m := N.AdaptiveLogSoftmaxWithLoss(8, 5, [1, 3], 2)).reset_parameters() or 0, m.predict(x(20, 8) * 20 - 10)]",
    ],
)  # fmt: skip
def test_helpers_match_pytorch(torch, text):
    assert_same(results(wengert, text), results(torch, text), 1e-5, 1e-6)


def test_the_choice_of_an_attention_kernel_changes_no_result(t):
    attention, x = importlib.import_module(f"{t.__name__}.nn.attention"), t.rand(1, 2, 3)
    wanted = t.nn.functional.scaled_dot_product_attention(x, x, x)
    with attention.sdpa_kernel(attention.SDPBackend.MATH):
        assert t.allclose(t.nn.functional.scaled_dot_product_attention(x, x, x), wanted)
    with pytest.raises(AssertionError), attention.sdpa_kernel("math"):
        pass


def test_a_subclass_s_to_may_call_cpu(t):
    class Placed(t.nn.Linear):
        def to(self, device):
            self.device = device
            return self.cpu()

    layer = Placed(2, 1)
    assert (layer.to("cpu"), layer.device) == (layer, "cpu")


@pytest.mark.parametrize("name", ["half", "float", "double"])
def test_a_cast_goes_through_a_subclass_s_to_as_it_did_in_the_first_release(name):
    class Scaled(wengert.nn.Linear):
        scale = wengert.ones(1, dtype=wengert.int64)

        def to(self, *args):
            self.scale = self.scale.to(*args)
            return super().to(*args)

    layer = getattr(Scaled(2, 1), name)()
    assert layer.scale.dtype == layer.weight.dtype == getattr(wengert, name)
