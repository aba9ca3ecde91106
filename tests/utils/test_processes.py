"""Futures, and groups of processes."""

import os
import pickle
import threading

import pytest

import wengert
from wengert import multiprocessing as mp


def test_a_future_is_set_once_and_runs_its_callbacks(t):
    future, seen = t.futures.Future(), []
    future.add_done_callback(lambda done: seen.append(done.value()))
    doubled = future.then(lambda done: done.wait() * 2)
    assert not future.done()
    threading.Thread(target=future.set_result, args=(4,)).start()
    assert (doubled.wait(), seen) == (8, [4])
    with pytest.raises(RuntimeError, match="only be marked completed once"):
        future.set_result(5)
    with pytest.raises(RuntimeError, match="ZeroDivisionError"):
        future.then(lambda done: 1 / 0).wait()


def test_futures_are_collected(t):
    first, second, failed = (t.futures.Future() for _ in range(3))
    both = t.futures.collect_all([first, second])
    second.set_result(2)
    assert not both.done()
    first.set_result(1)
    assert [each.wait() for each in both.wait()] == t.futures.wait_all([first, second]) == [1, 2]
    assert t.futures.wait_all([]) == []
    failed.set_exception(KeyError("lost"))
    with pytest.raises(KeyError, match="lost"):
        t.futures.wait_all([first, failed])


def test_a_value_that_is_not_there_is_not_waited_for():
    with pytest.raises(RuntimeError, match="call wait"):
        wengert.futures.Future().value()


def test_a_sharing_strategy_is_remembered(monkeypatch):
    monkeypatch.setattr(mp, "_strategy", "file_descriptor")
    mp.set_sharing_strategy("file_system")
    assert mp.get_sharing_strategy() == "file_system"
    with pytest.raises(ValueError, match="file_descriptor"):
        mp.set_sharing_strategy("other")


def test_an_error_comes_back_with_its_traceback(run_code):
    code = "assert index == 0, 'long' * 100_000"  # more than a pipe holds
    with pytest.raises(mp.ProcessRaisedException, match="Process 1 terminated") as caught:
        mp.spawn(run_code, (code,), nprocs=2)
    assert "AssertionError: longlong" in str(pickle.loads(pickle.dumps(caught.value)))


def test_a_failure_ends_the_other_processes(run_code):
    code = "import os, time; os._exit(3) if index else time.sleep(600)"
    group = mp.start_processes(run_code, (code,), 2, join=False)
    assert len({*group.pids(), os.getpid()}) == 3
    with pytest.raises(mp.ProcessExitedException, match="process 1 terminated with exit code 3"):
        group.join()
    assert not any(process.is_alive() for process in group.processes)
    assert group.join()
