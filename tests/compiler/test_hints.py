"""`wengert.compiler`."""

import wengert
from wengert import compiler


def test_hints_leave_a_step_whole():
    @compiler.allow_in_graph
    def double(x):
        return x * 2

    @compiler.compile(fullgraph=True)
    def step(x):
        compiler.cudagraph_mark_step_begin()
        return -x if compiler.is_compiling() else double(x)

    assert [step(wengert.ones(())).item() for _ in range(3)] == [2, 2, 2]
    assert step.report().replays == 2
    compiler.reset()
    assert (step(wengert.ones(())).item(), compiler.is_compiling()) == (2, False)


def test_a_disabled_function_really_runs_in_each_call():
    kinds = []

    @compiler.disable(recursive=False)
    def look(x):
        kinds.append(wengert._core.state.thread.recorder)
        return x + 1

    def step(x):
        return look(x * 2) * 3

    compiled = wengert.compile(step)
    assert [compiled(wengert.tensor(x)).item() for x in (1.0, 2.0, 3.0)] == [9, 15, 21]
    assert kinds == [None] * 3
    assert compiled.report().replays == 2
