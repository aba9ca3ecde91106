"""Both profilers. Their clock is replaced by one that the test moves."""

import gzip
import itertools
import json

import pytest

import wengert
from wengert import profiler
from wengert.autograd import _op_timer
from wengert.profiler import ProfilerActivity, profile, record_function


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """A list of nanoseconds that have passed. Each reading adds a microsecond."""
    passed, readings = [], itertools.count(0, 1000)
    monkeypatch.setattr(_op_timer, "perf_counter_ns", lambda: next(readings) + sum(passed))
    monkeypatch.setattr(_op_timer, "_ORIGIN", 0)
    return passed


def outline(events):
    return [
        (each.name, outline(each.cpu_children)) if each.cpu_children else each.name
        for each in events
    ]


def test_ops_nest_in_blocks_and_in_the_nodes_of_a_sweep():
    x = wengert.ones(2, requires_grad=True)
    with profile() as run:
        with record_function("forward"):
            y = x * x
        wengert.autograd.grad(y, x, x)
        wengert.rand(2).zero_()
    roots = [each for each in run.events() if each.cpu_parent is None]
    forward, backward = outline(roots)[:2]
    assert forward == ("forward", ["aten::mul"])
    assert (backward[0], backward[1].count("aten::mul")) == ("MulBackward0", 2)
    assert {"aten::random", "aten::copy_"} <= {each.name for each in roots}
    assert all(a.time_range.end <= b.time_range.start for a, b in itertools.pairwise(roots))
    assert run.events().self_cpu_time_total == sum(each.cpu_time_total for each in roots)
    assert not wengert._core.state.thread.observers


def test_a_block_has_the_time_that_its_children_lack(clock):
    @record_function("inner")
    def inner():
        clock.append(2_000_000)

    with wengert.autograd.profiler.profile() as run, record_function("outer"):
        assert "unfinished" in str(run)
        inner()
        inner()
        clock.append(3_000_000_000)
    outer, both = run.key_averages()
    assert (both.count, both.cpu_time, both.cpu_time_total) == (2, 2001, 4002)
    assert (outer.self_cpu_time_total, run.self_cpu_time_total) == (3_000_003, 3_004_005)
    assert repr(both) == "<FunctionEventAvg key=inner self_cpu_time=4.002ms count=2>"
    assert repr(run.function_events[1]) == "<FunctionEvent name=inner cpu_time=2.001ms>"
    assert run.total_average().count == 3
    lines = run.key_averages().table(sort_by="count", row_limit=1, header="Top").splitlines()
    assert (lines[1], lines[-1]) == ("Top", "Self CPU time total: 3.004s")
    assert lines[5].split() == ["inner", "0.13%", "4.002ms", "0.13%", "4.002ms", "2.001ms", "2"]
    assert len(lines) == 8
    assert str(run).count("inner") == str(run.function_events).count("inner") == 2
    assert "inner" not in run.table(top_level_events_only=True)


def test_an_op_has_none_of_the_time_before_it(clock):
    x = wengert.ones(1)
    with profile() as run:
        clock.append(5_000_000)
        x.exp()
    assert run.events()[0].cpu_time_total == 1


def test_shapes_memory_and_flops_are_pytorchs(t):
    x, image, weight = t.ones(2, 3), t.ones(1, 4, 5, 5), t.ones(6, 2, 3, 3)
    options = {"record_shapes": True, "profile_memory": True, "with_flops": True}
    with t.profiler.profile(**options, acc_events=True) as run:
        (x @ x.T).exp()
        x.exp()
        t.conv2d(image, weight, groups=2)
        t.nn.functional.linear(x, t.ones(5, 3), t.ones(5))
    rows = run.key_averages(group_by_input_shape=True)
    exps = [(r.input_shapes, r.cpu_memory_usage) for r in rows if r.key == "aten::exp"]
    assert exps == [([[2, 2]], 16), ([[2, 3]], 24)]
    assert [r.flops for r in rows if r.flops] == [24, 1944, 60]
    table = rows.table(sort_by="self_cuda_time_total")
    assert all(text in table for text in ("Self CPU Mem", "24 B", "[[2, 3]]", "FLOPs"))


def test_stacks_name_the_users_lines(tmp_path):
    with profile(with_stack=True) as run:
        wengert.ones(1).exp()
    (row,) = [each for each in run.key_averages(group_by_stack_n=1) if each.key == "aten::exp"]
    assert row.stack[0].endswith("test_stacks_name_the_users_lines")
    assert "Source Location" in run.key_averages(group_by_stack_n=2).table()
    run.export_stacks(tmp_path / "stacks")
    assert "test_stacks_name_the_users_lines;aten::exp 1\n" in (tmp_path / "stacks").read_text()


def test_a_schedule_is_pytorchs(torch):
    for first, first_wait, repeat in itertools.product((0, 3), (0, 1), (0, 2)):
        options = {"skip_first": first, "skip_first_wait": first_wait, "repeat": repeat}
        ours, theirs = (
            t.profiler.schedule(wait=2, warmup=1, active=2, **options) for t in (wengert, torch)
        )
        assert [ours(n).name for n in range(20)] == [theirs(n).name for n in range(20)]
    with pytest.raises(ValueError, match="must be positive"):
        profiler.schedule(wait=1, warmup=1, active=0)


@pytest.mark.filterwarnings("ignore:.*Profiler clears events")
@pytest.mark.parametrize(("acc_events", "counts"), [(False, [2, 1]), (True, [2, 3])])
def test_each_cycle_is_handed_over(t, acc_events, counts):
    x, seen = t.ones(1), []

    def ready(run):
        seen.append((run.step_num, sum(each.name == "aten::exp" for each in run.events())))
        assert run.key_averages()[0].key == "ProfilerStep*"

    steps = t.profiler.schedule(wait=1, warmup=1, active=2)
    with t.profiler.profile(schedule=steps, on_trace_ready=ready, acc_events=acc_events) as run:
        for _ in range(7):
            x.exp()
            run.step()
    assert seen == list(zip([4, 7], counts, strict=True))


def test_traces_are_written(tmp_path):
    x = wengert.ones(3)
    handler = profiler.tensorboard_trace_handler(str(tmp_path), "worker", use_gzip=True)
    with profile(on_trace_ready=handler, record_shapes=True) as run:
        x.exp()
    (path,) = tmp_path.glob("worker.*.pt.trace.json.gz")
    run.export_chrome_trace(tmp_path / "plain.json")
    trace = json.loads(gzip.decompress(path.read_bytes()))
    assert trace == json.loads((tmp_path / "plain.json").read_text())
    (event,) = trace["traceEvents"]
    assert (event["name"], event["ph"], event["dur"]) == ("aten::exp", "X", 1)
    assert event["args"] == {"Input Dims": [[3]]}


def test_what_a_profile_cannot_do_is_said():
    with pytest.warns(UserWarning, match="CUDA is not available"):
        run = profile(activities=[*profiler.supported_activities(), ProfilerActivity.CUDA])
    with run, pytest.raises(RuntimeError, match="didn't finish"):
        run.key_averages()
    with wengert.autograd.profiler.profile(enabled=False) as nothing:
        assert nothing is None


def test_a_compiled_step_keeps_its_blocks_for_a_profile():
    square = record_function("square")(lambda x: x * x)

    @wengert.compile(fullgraph=True)
    def step(x, number):
        with record_function(f"step {number}"):
            return square(x) + 1

    assert [step(wengert.tensor(float(n)), n).item() for n in range(4)] == [1, 2, 5, 10]
    assert (step.report().recordings, step.report().replays) == (1, 3)
    x = wengert.ones(())
    with profile() as run:
        step(x, 9)
    assert outline(run.events()[:1]) == [("step 9", [("square", ["aten::mul"]), "aten::add"])]


@pytest.mark.filterwarnings("ignore::wengert.CompileWarning")
@pytest.mark.parametrize("module", ["profiler", "autograd.profiler"])
def test_a_compiled_function_may_hold_a_profile(module):
    kind = profile if module == "profiler" else wengert.autograd.profiler.profile

    @wengert.compile
    def counted(x):
        with kind() as run:
            x.exp()
        return [each.key for each in run.key_averages()]

    assert [counted(wengert.ones(1)) for _ in range(3)] == [["aten::exp"]] * 3
