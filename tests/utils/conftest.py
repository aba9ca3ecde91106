import sys
from importlib import import_module

import pytest


@pytest.fixture
def run_code(tmp_path, monkeypatch):
    """`run_code(index, code, *args)`, in a module that a new process can import."""
    source = "def run_code(index, code, *args): exec(code, {'index': index, 'args': args})"
    (tmp_path / "in_process.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    yield import_module("in_process").run_code
    del sys.modules["in_process"]
