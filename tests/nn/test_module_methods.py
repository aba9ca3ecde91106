"""The less common methods of modules, of their containers and of packed sequences."""

import re

import pytest

import wengert

from support.expressions import assert_as_in_pytorch, each_expression


@each_expression("""
    T.nn.Transformer.generate_square_subsequent_mask(3)
    T.nn.Transformer.generate_square_subsequent_mask(2, dtype=T.float64)
    T.nn.Embedding.from_pretrained(x.detach())(rows)
    T.nn.Embedding.from_pretrained(x.detach(), freeze=False, max_norm=1.0)(rows)
    T.nn.EmbeddingBag.from_pretrained(x.detach(), mode="sum")(slots)
    repr(T.nn.UninitializedParameter())
""")
def test_an_expression_matches_pytorch(torch, text):
    assert_as_in_pytorch(torch, text)


@pytest.mark.parametrize(
    ("old", "options"),
    [
        ("upsample", {"mode": "nearest"}),
        ("upsample_nearest", {"mode": "nearest"}),
        ("upsample_bilinear", {"mode": "bilinear", "align_corners": True}),
    ],
)
def test_the_old_names_of_interpolate_warn(t, old, options):
    x = t.arange(6.0).view(1, 1, 2, 3)
    with pytest.warns(UserWarning, match="deprecated"):
        got = getattr(t.nn.functional, old)(x, (3, 5))
    assert got.tolist() == t.nn.functional.interpolate(x, (3, 5), **options).tolist()


@pytest.mark.parametrize("kind", ["Conv", "ConvTranspose"])
@pytest.mark.parametrize("dims", [1, 2, 3])
def test_a_lazy_convolution_becomes_the_plain_one(t, kind, dims):
    x = t.rand(1, 3, *[4] * dims)
    t.manual_seed(0)
    plain = getattr(t.nn, f"{kind}{dims}d")(3, 2, 3, stride=2)
    lazy = getattr(t.nn, f"Lazy{kind}{dims}d")(2, 3, stride=2)
    t.manual_seed(0)
    assert lazy(x).tolist() == plain(x).tolist()
    assert (type(lazy), repr(lazy)) == (type(plain), repr(plain))


@pytest.mark.parametrize("kind", ["BatchNorm", "InstanceNorm"])
@pytest.mark.parametrize("dims", [1, 2, 3])
def test_a_lazy_normalization_becomes_the_plain_one(t, kind, dims):
    x = t.rand(2, 3, *[2] * dims)
    plain = getattr(t.nn, f"{kind}{dims}d")(3, 0.1, affine=True, track_running_stats=True)
    lazy, loaded = [getattr(t.nn, f"Lazy{kind}{dims}d")(0.1) for _ in range(2)]
    assert lazy(x).tolist() == plain(x).tolist()
    assert repr(lazy.state_dict()) == repr(plain.state_dict())
    assert (type(lazy), repr(lazy)) == (type(plain), repr(plain))
    loaded.load_state_dict(plain.state_dict())
    assert repr(loaded.state_dict()) == repr(plain.state_dict())


def test_all_weights_lists_each_layer_and_direction(t):
    rnn = t.nn.GRU(3, 2, 2, bias=False, bidirectional=True)
    rnn.flatten_parameters()
    names = {id(weight): name for name, weight in rnn.named_parameters()}
    assert [[names[id(weight)] for weight in group] for group in rnn.all_weights] == [
        [f"weight_ih_{end}", f"weight_hh_{end}"] for end in ("l0", "l0_reverse", "l1", "l1_reverse")
    ]


def test_set_submodule_replaces_or_adds(t):
    net, layer = t.nn.Sequential(t.nn.Sequential(t.nn.ReLU())), t.nn.Tanh()
    net.set_submodule("0.0", layer, strict=True)
    net.set_submodule("0.extra", layer)
    assert list(net[0]) == [layer, layer]
    with pytest.raises(AttributeError):
        net.set_submodule("0.missing", layer, strict=True)


def test_to_empty_keeps_the_module_and_its_shapes(t):
    layer = t.nn.Linear(2, 3)
    assert layer.to_empty(device="cpu") is layer
    assert (layer.weight.shape, layer.weight.requires_grad) == ((3, 2), True)


def test_hooks_run_before_state_is_read_and_loaded(t):
    def fill(module, prefix, keep_vars):
        module.bias.data.fill_(len(prefix))

    def rename(module, state, prefix, *rest):
        state[prefix + "bias"] = state.pop(prefix + "offset") + 1

    net = t.nn.Sequential(t.nn.Linear(1, 1))
    net[0].register_state_dict_pre_hook(fill)
    net[0].register_load_state_dict_pre_hook(rename)
    state = net.state_dict()
    assert state["0.bias"].item() == 2
    net.load_state_dict({"0.weight": state["0.weight"], "0.offset": t.tensor([5.0])})
    assert net[0].bias.item() == 6


@pytest.mark.filterwarnings("ignore:Using a non-full backward hook")
def test_the_old_backward_hook_can_replace_the_gradient(t):
    layer, x = t.nn.ReLU(), t.tensor([-1.0, 1.0], requires_grad=True)
    layer.register_backward_hook(lambda module, grad_input, grad_output: (3 * grad_input[0],))
    layer(x).sum().backward()
    assert x.grad.tolist() == [0, 3]


def test_a_parameter_list_grows_in_place(t):
    weights = same = t.nn.ParameterList([t.ones(1)])
    weights += [t.ones(2)]
    assert [(name, len(each)) for name, each in same.named_parameters()] == [("0", 1), ("1", 2)]


def test_a_parameter_dict_shows_each_entry(t):
    lines = repr(t.nn.ParameterDict({"a": t.ones(2, 3), "b": 3})).splitlines()
    assert re.fullmatch(r"    \(a\): Parameter containing: \[\S+ of size 2x3\]", lines[1])
    assert lines[2:] == ["    (b): Object of type: int", ")"]


@pytest.mark.parametrize("kind", ["ParameterDict", "ParameterList"])
def test_a_container_of_parameters_cannot_be_called(kind):
    with pytest.raises(RuntimeError, match="should not be called"):
        getattr(wengert.nn, kind)()(wengert.ones(1))


def test_a_packed_sequence_converts_its_data_alone(t):
    packed = t.nn.utils.rnn.pack_sequence([t.tensor([1, 2]), t.tensor([3])])
    converted = [packed.cpu(), packed.float(), packed.double(), packed.to(t.int8)]
    assert [each.data.dtype for each in converted] == [t.int64, t.float32, t.float64, t.int8]
    for each in converted:
        assert (each.data.tolist(), each.batch_sizes.tolist()) == ([1, 3, 2], [2, 1])
        assert each.batch_sizes.dtype is t.int64
