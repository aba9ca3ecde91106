"""The small tools around the graph, and what `Function` does when a method is not defined."""

import pytest

import wengert


def test_a_declared_write_spoils_the_graph(t):
    x = t.ones(2, requires_grad=True)
    y = (x * x).sum()
    t.autograd.graph.increment_version(x)
    with pytest.raises(RuntimeError, match="modified by an inplace"):
        y.backward()


def test_save_on_cpu_gives_the_same_gradient(t):
    x = t.tensor([1.0, 3.0], requires_grad=True)
    with t.autograd.graph.save_on_cpu():
        y = (x * x).sum()
    assert t.autograd.grad(y, x)[0].tolist() == [2, 6]


def test_a_leaf_is_reached_through_accumulate_grad(t):
    x = t.ones(1, requires_grad=True)
    ((node, _),) = x.exp().grad_fn.next_functions
    assert node.variable is x
    assert node.name().endswith("AccumulateGrad")
    assert repr(node).startswith("<AccumulateGrad object at 0x")


@pytest.mark.parametrize("enabled", [True, False])
def test_set_grad_enabled_as_a_decorator_acts_during_calls_alone(t, enabled):
    inside = t.set_grad_enabled(enabled)(lambda: t.is_grad_enabled())
    assert t.is_grad_enabled()
    with t.set_grad_enabled(not enabled):
        assert (inside(), t.is_grad_enabled()) == (enabled, not enabled)


@pytest.mark.parametrize("check_nan", [True, False])
def test_anomaly_mode_says_whether_it_checks_for_nan(t, check_nan):
    with t.autograd.set_detect_anomaly(True, check_nan):
        assert t.is_anomaly_check_nan_enabled() is check_nan


def test_a_diagnosis_shows_as_plain_text_at_the_prompt():
    x = wengert.ones(1)
    diagnosis = wengert.why_no_grad(x * 2, x)
    assert repr(diagnosis) == str(diagnosis)
    assert "require" in diagnosis


@pytest.mark.parametrize("name", ["forward", "setup_context", "backward", "jvp", "vmap"])
def test_a_method_that_a_function_lacks_is_named(t, name):
    with pytest.raises(NotImplementedError, match=name):
        getattr(t.autograd.Function, name)(None, (), ())


def test_calling_a_function_points_to_apply():
    class Twice(wengert.autograd.Function):
        pass

    with pytest.raises(RuntimeError, match=r"call Twice\.apply"):
        Twice()(wengert.ones(1))
