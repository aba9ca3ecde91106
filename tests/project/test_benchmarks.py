"""That the benchmarks run, and that their contenders do the same work. Nothing is timed."""

import importlib
import os
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[2] / "benchmarks"


@pytest.mark.skipif(os.name != "posix", reason="platform: measures memory with getrusage")
def test_the_command_prints_a_table():
    options = ["--rounds", "1", "--without", "JAX", "PyTorch", "torch.compile"]
    command = [sys.executable, FOLDER / "run.py", "rosenbrock", *options]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    assert "| Workload | Step | compiled | eager |" in printed
    assert "| `rosenbrock` |" in printed


def test_the_repeated_fits_agree_with_scipys(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    refits = importlib.import_module("refits")
    for name, (problem, *contenders) in refits.RACES.items():
        ours, theirs = (each(problem, problem.data(1)[0]) for each in contenders)
        assert ours == pytest.approx(theirs, rel=1e-3), name


@pytest.mark.parametrize("half", range(2))
@pytest.mark.slow
def test_every_workload_gives_pytorchs_losses(half, torch, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    libraries, suites = map(importlib.import_module, ("libraries", "suites"))
    for make in (*suites.SUITES["basic"], *suites.SUITES["wide"])[half::2]:
        workload, losses = make(), []
        for library, compiled in [("torch", False), ("wengert", False), ("wengert", True)]:
            step = libraries.TorchLike(library).step(workload, compiled)
            losses.append([float(step()[0]) for _ in range(4 if workload.trains else 2)])
        assert losses[1:] == [pytest.approx(losses[0], rel=1e-4)] * 2, make.__name__


@pytest.mark.slow
def test_two_long_loops_solve_the_same_equations(monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    libraries, long_loops = map(importlib.import_module, ("libraries", "long_loops"))
    fixed, adaptive = long_loops.rk4_100k(), long_loops.adaptive()
    adaptive.data[1] = adaptive.data[1][[0, -1]]
    steps = [libraries.TorchLike("wengert").step(each, True) for each in (fixed, adaptive)]
    (end, [slopes]), (both_ends, [wanted]) = (step() for step in steps)
    assert end.item() + 2 == pytest.approx(both_ends.item())
    assert slopes.tolist() == pytest.approx(wanted.tolist(), rel=1e-4)
