"""Modules as functions. Tests that take `t` run on wengert and on PyTorch."""

import pytest

import wengert


def tied(t):
    net = t.nn.Sequential(t.nn.Linear(2, 2, bias=False), t.nn.Linear(2, 2, bias=False))
    net[1].weight = net[0].weight
    return net


def counter(t):
    class Counter(t.nn.Module):
        def __init__(self):
            super().__init__()
            self.register_buffer("count", t.zeros(()))
            self.scale, self.label = t.ones(()), "name"

        def forward(self, fail=False):
            self.count = self.count + 1
            if fail:
                raise KeyError("on purpose")
            return self.count * self.scale

    return Counter()


def test_tied_weights_follow_each_other_unless_untied(t):
    net, x, call = tied(t), t.ones(2), t.func.functional_call
    own, two, three = net[0].weight, 2 * t.eye(2), 3 * t.eye(2)
    assert call(net, {"0.weight": two}, x, strict=True).tolist() == [4, 4]
    both = {"0.weight": two, "1.weight": three}
    assert call(net, both, (x,), tie_weights=False).tolist() == [6, 6]
    with pytest.raises(ValueError, match="which are tied"):
        call(net, both, x)
    with pytest.raises(RuntimeError, match=r"Missing key\(s\): '1.weight'"):
        call(net, {"0.weight": two}, x, tie_weights=False, strict=True)
    assert net[0].weight is net[1].weight is own


def test_a_module_that_is_used_twice_gets_its_own_weight_back():
    layer = wengert.nn.Linear(2, 2, bias=False)
    own, net = layer.weight, wengert.nn.Sequential(layer, layer)
    result = wengert.func.functional_call(net, {"1.weight": 2 * wengert.eye(2)}, wengert.ones(2))
    assert (result.tolist(), layer.weight is own) == ([4, 4], True)


def test_buffers_and_attributes_are_replaced_and_restored(t):
    module = counter(t)
    count, scale = module.count, module.scale
    state = {"count": t.tensor(5.0), "scale": t.tensor(2.0), "extra": t.ones(1)}
    assert t.func.functional_call(module, state).item() == 12
    assert state["count"].item() == 6
    with pytest.raises(KeyError, match="on purpose"):
        t.func.functional_call(module, state, kwargs={"fail": True})
    assert (module.count is count, module.scale is scale) == (True, True)
    assert not hasattr(module, "extra")


def test_in_place_writes_reach_the_given_buffers(t):
    norm = t.nn.BatchNorm1d(1, momentum=1.0)
    buffers = {name: buffer.clone() for name, buffer in norm.named_buffers()}
    t.func.functional_call(norm, [{"bias": t.ones(1)}, buffers], t.tensor([[1.0], [3.0]]))
    assert (buffers["running_mean"].item(), norm.running_mean.item()) == (2, 0)


@pytest.mark.parametrize(
    ("given", "kind", "phrase"),
    [
        (lambda x: ({"count": x}, {"count": x}), ValueError, "multiple dictionaries"),
        (lambda x: [x], ValueError, "dict"),
        (lambda x: {"count": x, "scale": 3}, TypeError, "Tensor"),
        (lambda x: {"count": x, "label": x}, TypeError, "attribute `label`"),
        (lambda x: {"count": x, "no.such": x}, AttributeError, "no attribute `no`"),
    ],
)
def test_bad_names_and_values_change_nothing(t, given, kind, phrase):
    module = counter(t)
    own = module.count
    with pytest.raises(kind, match=phrase):
        t.func.functional_call(module, given(t.ones(())))
    assert module.count is own


def test_an_ensemble_runs_in_one_batch(t):
    models = [t.nn.Sequential(t.nn.Linear(2, 3), t.nn.BatchNorm1d(3)).eval() for _ in range(3)]
    params, buffers = t.func.stack_module_state(models)
    x = t.rand(4, 2)
    outputs = t.vmap(lambda *state: t.func.functional_call(models[0], state, x))(params, buffers)
    assert (outputs - t.stack([model(x) for model in models])).abs().max() < 1e-6
    outputs.sum().backward()
    assert params["1.bias"].grad.tolist() == [[4] * 3] * 3
    assert models[0][1].bias.grad is None


def test_only_like_models_stack(t):
    linear, frozen = t.nn.Linear(1, 1), t.nn.Linear(1, 1).requires_grad_(False)
    for models, phrase in [
        ([], "at least one"),
        ([linear, tied(t)], "same class"),
        ([linear, t.nn.Linear(1, 1).eval()], "training/eval"),
        ([linear, frozen], "requires_grad"),
    ]:
        with pytest.raises(RuntimeError, match=phrase):
            t.func.stack_module_state(models)


def test_batch_norm_without_running_statistics_can_be_mapped(t):
    net = t.func.replace_all_batch_norm_modules_(t.nn.Sequential(t.nn.BatchNorm1d(1)))
    normalized = t.vmap(net)(t.tensor([[[1.0], [3.0]], [[9.0], [5.0]]]))
    assert normalized.flatten().tolist() == pytest.approx([-1, 1, 1, -1], abs=1e-4)
    assert not list(net.buffers())


def test_a_step_around_functional_call_compiles_whole():
    def train(wrap):
        wengert.manual_seed(0)
        net = wengert.nn.Sequential(tied(wengert), wengert.nn.Tanh(), wengert.nn.BatchNorm1d(2))
        params = {name: p.detach().clone().requires_grad_() for name, p in net.named_parameters()}
        buffers = {name: buffer.clone() for name, buffer in net.named_buffers()}
        optimizer = wengert.optim.SGD(params.values(), lr=0.1)

        @wrap
        def step(x):
            optimizer.zero_grad()
            loss = (wengert.func.functional_call(net, (params, buffers), x) * x).mean()
            loss.backward()
            optimizer.step()
            return loss.detach()

        losses = [step(wengert.randn(5, 2)).item() for _ in range(5)]
        assert all(p.grad is None for p in net.parameters())
        return step, losses + buffers["2.running_mean"].tolist()

    step, compiled = train(wengert.compile(fullgraph=True))
    assert compiled == pytest.approx(train(lambda function: function)[1], rel=1e-4, abs=1e-6)
    assert step.report().replays >= 3
