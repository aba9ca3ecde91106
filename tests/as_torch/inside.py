"""Checks that run after `install_as_torch`, which cannot be undone. See test_install.py."""

import importlib.metadata
import importlib.util
import io
import pickle
import sys

import pytest

import wengert

wengert.install_as_torch()

import torch  # noqa: E402


def test_torch_is_wengert_and_a_second_call_changes_nothing():
    before = sys.path.copy(), sys.meta_path.copy()
    wengert.install_as_torch()
    assert (torch, sys.path, sys.meta_path) == (wengert, *before)


def test_the_version_is_that_of_the_api():
    version = torch.__version__
    assert version == importlib.metadata.version("torch") == "2.13.0+wengert.0.1.0"
    assert (2, 9) < version < "2.14"
    assert "1.9.1" <= version >= "2.13"
    assert type(pickle.loads(pickle.dumps(version))) is str


def test_text_names_torch():
    x = torch.ones(1, dtype=torch.float64)
    shown = x, x.shape, x.type(), x.layout, type(x), type(torch.nn.Parameter(x))
    assert " ".join(map(str, shown)) == (
        "tensor([1.], dtype=torch.float64) torch.Size([1]) torch.DoubleTensor torch.strided "
        "<class 'torch.Tensor'> <class 'torch.nn.parameter.Parameter'>"
    )
    assert repr(x.max(0)).startswith("torch.return_types.max(")


def test_pickles_still_name_wengert():
    layer = torch.nn.Linear(1, 1)
    stored = pickle.dumps([layer, torch.ones(1), torch.float32, torch.Size([1])])
    assert b"torch" not in stored
    again = pickle.loads(stored)
    assert (type(again[0].weight), type(again[1])) == (torch.nn.Parameter, torch.Tensor)
    torch.save(layer, file := io.BytesIO())
    assert torch.load(io.BytesIO(file.getvalue()), weights_only=False).bias.equal(layer.bias)


@pytest.mark.parametrize(
    "name", ["torch._ops", "torch._core", "torch.jit.nothing", "torch.nothing"]
)
def test_no_other_module_is_there(name):
    with pytest.raises(ModuleNotFoundError):
        importlib.import_module(name)
    assert not hasattr(torch.jit, "nothing")
    assert not hasattr(torch.ops.aten, "nothing")


def test_marks_for_torchscript_leave_a_module_as_it_is():
    class Net(torch.nn.Module):
        scale: torch.jit.Final[int] = 2

        @torch.jit.ignore(drop=True)
        def size(self, sizes: torch.jit.annotations.BroadcastingList2[int]):
            return torch.jit.annotate(list[int], sizes)

        @torch.jit.unused
        @property
        def shift(self):
            return 1

        @torch.fx.wrap
        def forward(self, x):
            torch._assert(x.ndim == 1, "a vector")
            torch._check(self.size(1) == 1)
            torch._C._log_api_usage_once("net")
            with torch.backends.cuda.sdp_kernel(enable_flash=True):
                return 0 if torch.jit.is_scripting() else x * self.scale + self.shift

    net = torch.jit.script(Net())
    compiled = torch.compile(net, fullgraph=True)
    assert [compiled(torch.ones(1)).item() for _ in range(3)] == [3, 3, 3]
    with pytest.raises(AssertionError, match="a vector"):
        net(torch.ones(()))
    with pytest.raises(RuntimeError, match="too big"):
        torch._check(False, lambda: "too big")


def test_isinstance_looks_at_the_items():
    x, ask = torch.ones(1), torch.jit.isinstance
    assert ask({"a": [(x, None)]}, dict[str, list[tuple[torch.Tensor, int | None]]])
    assert not ask({"a": 1}, dict[str, torch.Tensor])
    assert not ask([x], tuple[torch.Tensor])
    assert (x._is_view(), x[0]._is_view()) == (False, True)


def test_what_is_missing_raises_when_it_is_used():
    class Traced(torch.fx.GraphModule):
        pass

    for use in (Traced, torch.onnx.export, torch.ops.aten.add.Tensor, torch.cuda.FloatTensor):
        with pytest.raises(NotImplementedError, match="wengert has no torch"):
            use()
    assert not isinstance(torch.nn.ReLU(), torch.jit.ScriptModule)


def test_foreach_applies_a_method_to_each_tensor():
    def pair():
        return [torch.tensor([1.0, -2.0]), torch.tensor([4.0])]

    def values(tensors):
        return torch.cat([each.reshape(-1) for each in tensors]).tolist()

    assert values(torch._foreach_add(pair(), pair(), alpha=2)) == [3, -6, 12]
    assert values(torch._foreach_mul(pair(), [2, 3])) == [2, -4, 12]
    assert values(torch._foreach_maximum(pair(), 0.0)) == [1, 0, 4]
    assert values(torch._foreach_norm(pair(), ord=1)) == [3, 4]
    assert values(torch._foreach_pow(2.0, pair())) == [2, 0.25, 16]
    for scales in ([1, -1], torch.tensor([1.0, -1.0])):
        torch._foreach_addcmul_(changed := pair(), pair(), pair(), scales)
        assert values(changed) == [2, 2, -12]
    with pytest.raises(RuntimeError, match="same number of tensors"):
        torch._foreach_add_(changed, pair()[:1])
    assert values(changed) == [2, 2, -12]


def test_tensors_are_grouped_by_dtype():
    from torch.utils._foreach_utils import _group_tensors_by_device_and_dtype as group

    a, b = torch.ones(1), torch.ones(1).double()
    found = group([[a, b, a], [b, None, b], []], with_indices=True)
    assert found[a.device, a.dtype] == ([[a, a], [b, b], []], [0, 2])


def test_functorch():
    import functorch

    models, x = [torch.nn.Linear(2, 1) for _ in range(3)], torch.ones(2)
    function, parameters = functorch.make_functional(models[0])
    gradients = functorch.grad(lambda p: function(p, x).sum())(parameters)
    assert [each.tolist() for each in gradients] == [[[1, 1]], [1]]
    function, parameters, buffers = functorch.combine_state_for_ensemble(models)
    results = functorch.vmap(function, (0, 0, None))(parameters, buffers, x)
    torch.testing.assert_close(results, torch.stack([model(x) for model in models]))


def test_a_library_can_ask_which_transforms_are_running():
    inner, seen = torch._C._functorch, []

    def function(x):
        seen.append([each.key().name for each in inner.get_interpreter_stack()])
        row = inner.get_unwrapped(x)
        seen.append([inner.is_batchedtensor(x), inner.is_batchedtensor(row)])
        seen.append(inner.get_unwrapped(row).shape)
        return x.sum()

    torch.vmap(torch.func.grad(function))(torch.ones(3, 2))
    assert seen == [["Vmap", "Grad"], [False, True], (3, 2)]
    assert inner.get_interpreter_stack() is None
    assert torch._C._len_torch_dispatch_stack() == 0


def test_a_module_holds_other_parameters_within_a_block():
    layer, weight = torch.nn.Linear(2, 1, bias=False), torch.ones(1, 2, requires_grad=True)
    own = layer.weight
    with torch.nn.utils.stateless._reparametrize_module(layer, {"weight": weight}):
        layer(torch.tensor([2.0, 3.0])).backward()
    assert weight.grad.tolist() == [[2, 3]]
    assert layer.weight is own


def test_the_names_and_numbers_of_reductions():
    from torch.nn import _reduction

    assert [_reduction.get_enum(name) for name in ("none", "mean", "sum")] == [0, 1, 2]
    assert _reduction.legacy_get_string(None, None, emit_warning=False) == "mean"
    with pytest.warns(UserWarning, match="reduction='sum'"):
        assert torch.nn.functional._Reduction.legacy_get_enum(False, None) == 2
    with pytest.raises(ValueError, match="not a valid value for reduction"):
        _reduction.get_enum("total")


@pytest.mark.skipif(not importlib.util.find_spec("torchvision"), reason="needs torchvision")
def test_torchvision_gives_what_it_does_on_pytorch():
    import torchvision
    from torchvision.transforms import v2

    torch.manual_seed(0)
    steps = [v2.RandomResizedCrop(32), v2.ColorJitter(0.2, 0.2), v2.Normalize([0.5], [0.2])]
    image = v2.Compose(steps)(torchvision.tv_tensors.Image(torch.rand(3, 40, 40)))
    assert (type(image).__name__, type(image + 1).__name__) == ("Image", "Tensor")
    model = torchvision.models.shufflenet_v2_x0_5(num_classes=2).eval()
    found = [image.std().item(), *model(image[None])[0].tolist()]
    assert found == pytest.approx([0.837092, 0.010646, -0.010153], rel=1e-4)  # from PyTorch 2.13
    with pytest.raises(RuntimeError, match="custom C"):
        torchvision.ops.nms(torch.ones(1, 4), torch.ones(1), 0.5)
