"""Hooks on leaves' nodes and on several tensors, gradient edges, and nodes in the user's hands."""

import gc
import weakref

import pytest

import wengert


def ones(t, *shape, **options):
    return t.ones(*shape, requires_grad=True, **options)


def test_the_hooks_around_an_accumulation_run_in_order(t):
    w, log = ones(t, 1), []
    node = t.autograd.graph.get_gradient_edge(w).node
    handle = node.register_prehook(lambda gs: log.append(("before", gs[0].item())) or (gs[0] * 2,))
    node.register_hook(lambda inputs, gs: log.append((inputs, gs[0].item(), w.grad.item())))
    w.register_post_accumulate_grad_hook(lambda _: log.append("accumulated"))
    w.register_hook(lambda g: g * 3)
    assert (t.autograd.grad(w.sum(), w)[0].item(), log) == (3, [])
    w.sum().backward()
    assert log == [("before", 3), "accumulated", ((), 6, 6)]
    handle.remove()
    w.sum().backward()
    assert log[3:] == ["accumulated", ((), 3, 9)]


def test_a_compiled_step_runs_the_hooks_of_a_leafs_node():
    w, seen = ones(wengert, 2), []
    node = wengert.autograd.graph.get_gradient_edge(w).node
    step = wengert.compile(lambda: (w * w).sum().backward())
    handle = node.register_prehook(lambda gs: (gs[0] * 10,))
    node.register_hook(lambda _, gs: seen.append(gs[0]))
    for count in range(6):
        if count == 4:
            handle.remove()
        step()
    assert [g[0].item() for g in seen] == [20, 20, 20, 20, 2, 2]
    assert w.grad.tolist() == [84, 84]
    assert step.report().replays


def test_a_multi_grad_hook_waits_for_the_gradients_that_will_come(t):
    x, y, unused, log = ones(t, 1), ones(t, 1), ones(t, 1), []
    hidden = x * 2
    handle = t.autograd.graph.register_multi_grad_hook(
        (x, hidden, unused), lambda gs: log.append([g if g is None else g.item() for g in gs])
    )
    loss = (hidden * y * 3).sum()
    loss.backward(retain_graph=True)
    t.autograd.grad(loss, hidden, retain_graph=True)
    loss.backward(inputs=[y], retain_graph=True)
    handle.remove()
    loss.backward()
    assert log == [[6, 3, None], [None, 3, None]]


def test_a_multi_grad_hook_may_take_the_first_gradient(t):
    x, log = ones(t, 1), []
    hidden = x * 2
    t.autograd.graph.register_multi_grad_hook((x, hidden, t.ones(1)), log.append, mode="any")
    (hidden * 3).sum().backward()
    assert [g.item() for g in log] == [3]
    with pytest.raises(ValueError, match="Expects mode"):
        t.autograd.graph.register_multi_grad_hook((x,), print, mode="some")


def test_a_multi_grad_hook_runs_once_where_gradients_are_missing(t):
    class First(t.autograd.Function):
        forward = staticmethod(lambda ctx, a, b: a + b)
        backward = staticmethod(lambda ctx, g: (g, None))

    a, b, log = ones(t, 1), ones(t, 1), []
    t.autograd.graph.register_multi_grad_hook((a, b), log.append)
    First.apply(a, b).sum().backward()
    assert [(ga.item(), gb) for ga, gb in log] == [(1, None)]


@pytest.mark.filterwarnings("ignore::wengert.CompileWarning")
@pytest.mark.parametrize("on_leaves", [True, False])
def test_a_compiled_step_runs_a_multi_grad_hook_each_time(on_leaves):
    a, b, log = ones(wengert, 1), ones(wengert, 1), []
    register = wengert.autograd.graph.register_multi_grad_hook

    @wengert.compile
    def step(scale):
        hidden = a * 1
        if not on_leaves:
            register((hidden,), log.append)
        (hidden * b * scale).sum().backward()

    if on_leaves:
        register((a, b), log.append)
    for scale in range(4):
        step(wengert.tensor(float(scale)))
    assert [gs[0].item() for gs in log] == [0, 1, 2, 3]


def test_saved_tensors_may_be_written_to_where_that_is_allowed(t):
    w = t.tensor([2.0], requires_grad=True)
    optimizer = t.optim.SGD([w], lr=1.0)
    with t.autograd.graph.allow_mutation_on_saved_tensors():
        hidden = w * w
        loss = (hidden * hidden).sum()
        hidden.zero_()
        w.grad = t.ones(1)
        optimizer.step()
        (slope,) = t.autograd.grad(loss, w, create_graph=True)
    assert (w.item(), slope.item()) == (1, 32)


def test_saved_tensor_hooks_can_be_forbidden(t):
    graph = t.autograd.graph
    refused = pytest.raises(RuntimeError, match="not here")
    with refused, graph.disable_saved_tensors_hooks("not here"), graph.save_on_cpu():
        pass
    with graph.save_on_cpu(), pytest.raises(RuntimeError, match="not now"):
        graph.disable_saved_tensors_hooks("not now").__enter__()


def test_edges_stand_for_outputs_and_inputs(t):
    edge_of = t.autograd.graph.get_gradient_edge
    x = ones(t, 2, dtype=t.float64)
    hidden = x + 1
    before = edge_of(hidden)
    hidden += x
    second = hidden.unbind()[1]
    assert (edge_of(second).output_nr, second.output_nr, x.output_nr) == (1, 1, 0)
    slopes = t.autograd.grad(edge_of(second), [before, edge_of(x)], t.tensor(3.0, dtype=x.dtype))
    assert [each.tolist() for each in slopes] == [[0, 3], [0, 6]]
    assert slopes[0].dtype == t.float64
    by_hand = t.autograd.graph.GradientEdge(hidden.grad_fn, 0)
    assert t.autograd.grad(second, by_hand)[0].tolist() == [0, 1]
    hidden.retain_grad()
    t.autograd.backward(second, inputs=[edge_of(x), before, edge_of(hidden)])
    assert (x.grad.tolist(), hidden.grad.tolist()) == ([0, 2], [0, 1])
    with pytest.raises(RuntimeError, match="does not require"):
        edge_of(t.ones(1))


def test_an_edge_keeps_no_values_alive():
    x = ones(wengert, 2)
    y = x + 1
    edge, memory = wengert.autograd.graph.get_gradient_edge(y), weakref.ref(y._data)
    del y
    assert memory() is None
    with pytest.raises(RuntimeError, match="get_gradient_edge"):
        wengert.autograd.grad(type(edge)(edge.node, 0), x, x)


def test_inputs_may_be_named(t):
    x, y = ones(t, 1), ones(t, 1)
    assert t.autograd.grad((x * 2 + y).sum(), {"x": x})["x"].item() == 2
    (x * 2 + y).sum().backward(inputs={"y": y})
    assert (x.grad, y.grad.item()) == (None, 1)


def test_a_node_can_be_called(t):
    x, z = t.tensor([2.0], requires_grad=True), t.tensor([1j], requires_grad=True)
    node = (x * t.tensor([5.0])).grad_fn
    slope, missing = node(t.ones(1))
    assert (slope.item(), missing, node(None)) == (5, None, (None, None))
    assert t.autograd.grad(x.sin().grad_fn(t.ones(1)), x)[0].item() == pytest.approx(-0.9092974)
    assert (z * z).grad_fn(t.tensor([1 + 0j]))[0].item() == -1j
    with pytest.raises(TypeError, match="expected 1 arguments, got 0"):
        node()
    y = x * x
    y.backward()
    with pytest.raises(RuntimeError, match="a second time"):
        y.grad_fn(t.ones(1))


def test_metadata_stays_with_a_node(t):
    y = ones(t, 1).exp()
    y.grad_fn.metadata["a"] = 1
    y.grad_fn.next_functions[0][0].metadata["b"] = 2
    gc.collect(0)
    assert (y.grad_fn.metadata, y.grad_fn.next_functions[0][0].metadata) == ({"a": 1}, {"b": 2})


def test_one_saved_tensor_gets_hooks_of_its_own(t):
    x = t.tensor([0.0], requires_grad=True)
    y = x.exp()
    y.grad_fn._raw_saved_result.register_hooks(lambda saved: saved.item(), lambda n: t.ones(1) + n)
    with pytest.raises(RuntimeError, match="already been set"):
        y.grad_fn._raw_saved_result.register_hooks(print, print)
    assert t.autograd.grad(y, x)[0].item() == 2


def test_a_packed_leaf_shows_as_a_leaf(t):
    with t.autograd.graph.saved_tensors_hooks(t.Tensor.tolist, t.tensor):
        y = ones(t, 1).sin()
    assert repr(y.grad_fn._saved_self) == "tensor([1.], requires_grad=True)"


def test_an_old_function(t):
    class Square(t.autograd.function.InplaceFunction):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x * x

        @staticmethod
        def backward(ctx, g):
            with pytest.warns(DeprecationWarning, match="saved_variables"):
                return 2 * g * ctx.saved_variables[0]

    x = ones(t, 1)
    y = Square.apply(x)
    y.grad_fn._raw_saved_tensors[0].register_hooks(lambda x: x * 3, lambda x: x)
    assert t.autograd.grad(y, x)[0].item() == 6


def test_an_inplace_function_keeps_its_flag():
    assert wengert.autograd.function.InplaceFunction(True).inplace


def test_the_multithreading_switch_is_remembered():
    is_on = wengert.autograd.is_multithreading_enabled
    switch = wengert.autograd.grad_mode.set_multithreading_enabled
    with switch(False):
        assert not is_on()
    assert (switch(False)(lambda: is_on())(), is_on()) == (False, True)


def test_dir_lists_the_saved_tensors(t):
    x = t.ones(1, requires_grad=True)
    found = [
        [name for name in dir(y.grad_fn) if name.startswith("_saved")] for y in (x.exp(), x * x)
    ]
    assert found == [["_saved_result"], ["_saved_other", "_saved_self"]]
