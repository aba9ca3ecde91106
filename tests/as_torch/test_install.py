"""`install_as_torch`. Each test has a process of its own, since the switch is for good."""

import os
import subprocess
import sys
import types
from pathlib import Path

import pytest

import wengert


def python(*words):
    done = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_what_holds_after_the_switch(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    inside = Path(__file__).with_name("inside.py")
    report = python("-m", "pytest", "-q", "--noconftest", "-p", "no:cacheprovider", inside)
    assert "skipped" not in report or not os.environ.get("WENGERT_TEST_CI")


def test_it_is_refused_once_pytorch_is_imported(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", types.ModuleType("torch"))
    with pytest.raises(RuntimeError, match="PyTorch is already imported"):
        wengert.install_as_torch()
    assert (wengert.__version__, str(wengert.int8)) == ("0.1.0", "wengert.int8")
    assert not hasattr(wengert, "jit")


def test_a_spawned_worker_has_it_too(tmp_path):
    (tmp_path / "work.py").write_text("import torch\ndef version(): return torch.__version__")
    code = f"""if True:
        import multiprocessing, sys, wengert
        sys.modules["torch"] = None  # as where PyTorch is made to look absent
        wengert.install_as_torch()
        sys.path.append({str(tmp_path)!r})
        import work
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print(pool.apply(work.version))
    """
    assert python("-c", code) == "2.13.0+wengert.0.1.0\n"


@pytest.mark.slow
def test_the_notebook_extension_switches(monkeypatch, tmp_path):
    pytest.importorskip("IPython")
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    cell = "%load_ext wengert\nimport torch\nprint('using', torch.__name__)"
    assert "using wengert" in python("-m", "IPython", "-c", cell)
