"""What cannot be replayed runs eagerly, with one warning that says why."""

import contextlib
import gc
import io
import subprocess
import sys
import warnings

import pytest

import wengert
from wengert.utils.checkpoint import checkpoint

from compiler.scenarios import data, held, run_compiled

EAGER = []


def eager(reason):
    """It must fall back, and give this reason."""
    return lambda scenario: EAGER.append((scenario, reason))


@eager("goes on after an operation failed")
def an_error_that_is_caught(compile):
    @compile
    def f(x, index):
        try:
            return x[index]
        except IndexError:
            return -x

    return [f(data(0, 2), wengert.tensor([i])) for i in held(5, 1)]


@eager("a shape depends on")
def a_mask_that_keeps_selecting_other_counts(compile):
    f = compile(lambda x, k: x[wengert.arange(30) < k])
    return [f(data(i, 30), wengert.tensor(i)) for i in range(12)]


@eager("saved by a hook")
def an_overwritten_input_of_a_checkpoint(compile):
    w, seen = data(0, 2).requires_grad_(), []

    @compile
    def f():
        x = w * 2
        y = checkpoint(lambda x: (x + 1).sin(), x, use_reentrant=False)
        x += 1
        return y

    for y in [f() for _ in range(3)]:
        with pytest.raises(RuntimeError, match="modified by an inplace") as caught:
            y.sum().backward()
        seen.append(str(caught.value))
    return seen


@eager("shares memory")
def overlapping_arguments(compile):
    @compile
    def f(a, b):
        a.mul_(0.5).add_(1)
        return b * 2

    x, y = data(0, 4), data(1, 4)
    return [f(a, b) for a, b in held((x[:3], x[1:]), (x[:3], y[1:]), (y, y.detach()))], x, y


@eager("needs `p` as a plain value")
def an_option_that_keeps_changing_inside_a_transform(compile):
    f = compile(lambda x, p: wengert.vmap(lambda row: row * {p: 2}[p])(x))
    return [f(data(0, 2), i / 2) for i in range(12)]


@eager("inside a transform")
def under_a_transform(compile):
    f = compile(lambda x: x.sin().sum())
    return [[f(data(i, 2)), wengert.func.grad(f)(data(i, 2))] for i in range(4)]


@eager("a tensor's shape, dtype or strides changed. Pad the inputs")
def many_lengths(compile):
    f = compile(lambda x: x.sin().sum())
    return [f(data(0, 1 + i % 40)) for i in range(80)]


@eager("calls print()")
def a_print_inside_a_transform(compile):
    slope = wengert.func.grad(lambda x: (x.sin().sum(), print("inside"))[0])
    f = compile(lambda x: slope(x) * 2)
    with contextlib.redirect_stdout(io.StringIO()) as out:
        return [f(data(i, 2)) for i in range(4)], out.getvalue()


@eager("uses `locals`")
def a_look_at_the_frame(compile):
    f = compile(lambda x: locals()["x"] * 2)
    return [f(data(i, 2)) for i in range(4)]


@pytest.mark.parametrize(("scenario", "reason"), EAGER)
def test_falls_back_with_one_warning_that_names_the_line(scenario, reason):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        report = run_compiled(scenario)
    (warning,) = caught
    assert (warning.category, warning.filename) == (wengert.CompileWarning, __file__)
    assert reason in str(warning.message)
    assert f"at {__file__}:" in str(warning.message)
    assert report.eager_calls > 0 or "in part" in str(warning.message)
    assert reason in str(report)
    with pytest.raises(RuntimeError, match="fullgraph=True"):
        run_compiled(scenario, fullgraph=True)


def test_the_warning_names_the_very_line():
    @wengert.compile
    def f(x):
        y = x * 2
        return y[y > 0]

    with pytest.warns(wengert.CompileWarning, match=f":{f.__code__.co_firstlineno + 3},"):
        [f(wengert.arange(12) - count) for count in range(12)]


def test_without_llvmlite_it_runs_eagerly_and_says_so_once():
    code = """if True:
        import sys
        sys.modules["llvmlite"] = None
        import wengert
        f, x = wengert.compile(lambda x: x.add_(1)), wengert.zeros(1)
        print([f(x).item() for _ in range(3)], f.report()[:4])
    """
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    assert done.stdout == "[1.0, 2.0, 3.0] (0, 1, 2, 0)\n"
    assert done.stderr.count("Install llvmlite") == 1


def test_a_break_in_a_dual_level_leaves_the_level_to_the_eager_call():
    def f(x):
        with wengert.autograd.forward_ad.dual_level():
            dual = wengert.autograd.forward_ad.make_dual(x, x).sin()
            gc.collect()  # the block that the recording has dropped must not close this level
            return wengert.autograd.forward_ad.unpack_dual(dual).tangent

    with pytest.warns(wengert.CompileWarning, match="while a mode is on"):
        assert wengert.compile(f)(wengert.ones(2)).equal(f(wengert.ones(2)))
