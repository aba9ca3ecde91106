"""Two real MPI ranks. A job that hangs fails by its timeout."""

import textwrap
from pathlib import Path

import pytest

import wengert

from support.ranks import run_ranks

PRELUDE = """
import datetime, os, sys, time, warnings
import wengert as torch, wengert.distributed as dist
from wengert import nn
"""
COUNT_CALLS = f"""
sys.path.append({str(Path(__file__).parent)!r})
from support.reach import count_this_process
count_this_process(torch)
"""
JOIN = "dist.init_process_group('gloo'); rank = dist.get_rank()\n"


def job(body, join=JOIN):
    return run_ranks(2, "-c", PRELUDE + join + textwrap.dedent(body))


def assert_passes(body):
    done = job(textwrap.dedent(body) + "print('passed', end=' ')", COUNT_CALLS + JOIN)
    assert (done.returncode, done.stdout.count("passed"), done.stderr) == (0, 2, "")


def test_collectives():
    assert_passes("""
        assert (dist.get_world_size(), os.environ["LOCAL_RANK"]) == (2, str(rank))
        assert (dist.is_available(), dist.get_backend()) == (True, "mpi")
        assert dist.barrier(async_op=True).is_completed()
        for dtype in (torch.float16, torch.float64, torch.int32):
            for op, wanted in (("SUM", 5), ("PRODUCT", 6), ("MIN", 2), ("MAX", 3)):
                x = torch.full((3, 2), 2 + rank, dtype=dtype)
                dist.all_reduce(x[:, 0], dist.ReduceOp[op])
                assert x.tolist() == [[wanted, 2 + rank]] * 3
        for op, wanted in (("BAND", 2), ("BOR", 3), ("BXOR", 1)):
            dist.all_reduce(x := torch.tensor(2 + rank), dist.ReduceOp[op])
            assert x.item() == wanted
        x = torch.tensor(1.0 + rank, requires_grad=True)
        dist.reduce(x, 1, dist.ReduceOp.AVG, async_op=True).wait()
        parts = [torch.zeros(()), torch.zeros(())]
        dist.all_gather(parts, x)
        assert torch.stack(parts).tolist() == [1, 1.5]
        dist.broadcast(x, src=1)
        notes, seen = [f"from {rank}"], [None, None]
        dist.broadcast_object_list(notes)
        dist.all_gather_object(seen, (x.item(), *notes))
        assert seen == [(1.5, "from 0")] * 2
        dist.barrier()
        dist.destroy_process_group()
        time.sleep(rank)  # one rank may go on by itself
    """)


def test_gradients_are_averaged_with_unused_parameters_accumulation_and_compile():
    assert_passes("""
        class Branches(nn.Module):
            def __init__(self):
                super().__init__()
                self.weights = nn.ParameterList([torch.tensor(1.0 + rank) for _ in range(3)])
                self.register_buffer("calls", torch.zeros(()))

            def forward(self, x):
                self.calls += 1 + rank
                return self.weights[rank] * x

        model = nn.parallel.DistributedDataParallel(net := Branches())
        assert [each.item() for each in net.weights] == [1, 1, 1]
        with model.no_sync():
            model(torch.tensor(2.0)).backward()
        assert net.weights[1 - rank].grad is None
        model(torch.tensor(4.0 + rank)).backward()
        assert [each.grad for each in net.weights] == [3, 3.5, None]

        @torch.compile
        def step(x):
            model.zero_grad()
            model(x).backward()

        warnings.simplefilter("error", torch.CompileWarning)
        for number in range(8):
            step(torch.tensor(2.0 * number))
            assert [each.grad for each in net.weights] == [number, number, None]
        assert net.calls == 10 + rank
        assert step.report().replays >= 5, step.report()
    """)


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        ("raise KeyError('lost sample')", "lost sample"),
        ("sys.exit(0)", "the end of the program"),
        ("sys.exit('giving up')", "giving up"),
        ("os.kill(os.getpid(), 9)", ""),
        ("dist.barrier()", "out of step"),
        ("dist.all_reduce(torch.ones(3))", "float32 [3]"),
        ("time.sleep(600)", "Timed out after 3 s"),
    ],
)
def test_a_failing_rank_ends_the_job(fault, phrase):
    join = JOIN.replace("'gloo'", "timeout=datetime.timedelta(seconds=3)")
    done = job(
        f"""
        try:
            if rank == 1:
                {fault}
            dist.all_reduce(torch.ones(2))
        finally:
            dist.destroy_process_group()
        """,
        join,
    )
    assert done.returncode != 0
    assert phrase in done.stderr


def test_a_rank_that_fails_before_joining_ends_the_job():
    done = job(
        "dist.barrier()", "assert os.environ.get('PMI_RANK', '1') == '0', 'no data here'\n" + JOIN
    )
    assert done.returncode != 0
    assert "no data here" in done.stderr


def test_calls_need_a_group():
    assert not wengert.distributed.is_initialized()
    with pytest.raises(ValueError, match="init_process_group"):
        wengert.distributed.barrier()
    with pytest.raises(RuntimeError, match="CPU only"):
        wengert.distributed.init_process_group("nccl")
