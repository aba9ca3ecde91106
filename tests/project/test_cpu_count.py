import os
from types import SimpleNamespace

import pytest

import wengert
from wengert._ops.support import settings
from wengert._support import cpu_count


@pytest.fixture
def system(monkeypatch, tmp_path):
    """Lays out the control groups of a process that may use 8 of 64 cores."""
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 64)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: set(range(8)), raising=False)
    monkeypatch.setattr(cpu_count, "_MEMBERSHIPS", tmp_path / "memberships")
    monkeypatch.setattr(cpu_count, "_CGROUPS", tmp_path)

    def write(files):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(f"{text}\n".encode())

    return write


def v1(folder, quota):
    return {f"{folder}/cpu.cfs_quota_us": quota, f"{folder}/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("memberships", "files", "threads"),
    [
        ("0::/", {}, 8),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "10000 100000"}, 1),
        ("0::/", {"cpu.max": "3200000 100000"}, 8),
        ("0::/a/b", {"a/cpu.max": "100000 50000", "a/b/cpu.max": "400000 100000"}, 2),
        ("0::/a", {"other/cpu.max": "100000 100000"}, 8),
        ("3:cpu,cpuacct:/a\n0::/", v1("cpu", -1) | v1("cpu/a", 400_000), 4),
        ("3:cpu,cpuacct:/docker/1f", v1("cpu", 200_000), 2),
        ("4:cpuset:/a\n3:cpu:/", v1("cpu", -1) | v1("cpu/a", 100_000), 8),
    ],
)
def test_quotas(system, memberships, files, threads):
    system({"memberships": memberships} | files)
    assert cpu_count.default_thread_count() == threads


@pytest.mark.parametrize(
    ("asked", "threads"), [("1", 1), (" 4 ", 4), ("3,2", 3), ("99", 8), ("", 2), ("0", 2), ("x", 2)]
)
def test_the_variable_goes_before_a_quota(system, monkeypatch, asked, threads):
    system({"memberships": "0::/", "cpu.max": "200000 100000"})
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert cpu_count.default_thread_count() == threads


def test_a_system_without_affinity_or_control_groups(system, monkeypatch):
    monkeypatch.delattr(os, "sched_getaffinity")
    assert cpu_count.default_thread_count() == 64


@pytest.mark.parametrize(
    ("asked", "blas", "threads"), [("", [64], 3), ("", [2], 2), ("", [], 3), ("1", [], 1)]
)
def test_get_num_threads_keeps_every_limit(system, monkeypatch, asked, blas, threads):
    """With Accelerate, threadpoolctl finds no BLAS."""
    system({"memberships": "0::/", "cpu.max": "300000 100000"})
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    monkeypatch.setattr(settings._requested, "threads", None)
    pools = [{"num_threads": count} for count in blas]
    monkeypatch.setattr(settings, "_blas", lambda: SimpleNamespace(info=lambda: pools))
    assert wengert.get_num_threads() == threads
