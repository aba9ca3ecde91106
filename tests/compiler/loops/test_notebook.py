"""`%%compile`, in an IPython shell."""

import sys
from types import ModuleType

import pytest

from wengert._compiler.loops import loop

pytest.importorskip("IPython")

TRAIN = "for i in range(300):\n    loss = w.sin()\n    loss.backward()\n"


@pytest.fixture
def shell(fake_step, monkeypatch, tmp_path, capsys):
    from IPython.core.interactiveshell import InteractiveShell
    from traitlets.config import Config

    monkeypatch.setattr(loop, "COMPILE_SECONDS", 0)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path))
    monkeypatch.setattr(InteractiveShell, "init_sys_modules", lambda self: None)  # `__main__`
    monkeypatch.setitem(
        sys.modules, "torch", ModuleType("torch")
    )  # so this process is not switched
    shell = InteractiveShell.instance(config=Config(HistoryManager={"enabled": False}))
    shell.run_cell("%load_ext wengert\nimport wengert\nw = wengert.zeros((), requires_grad=True)")
    assert "PyTorch is already imported" in capsys.readouterr().err
    yield shell
    InteractiveShell.clear_instance()


def test_a_cell_keeps_its_variables_magics_and_last_expression(shell, capsys):
    result = shell.run_cell(f"%%compile\nplace = %pwd\n{TRAIN}w.grad.item()", store_history=True)
    assert result.result == 300
    assert {"loss", "i", "place"} <= shell.user_ns.keys()
    assert capsys.readouterr().err == "wengert: line 3: 298 of 300 iterations ran natively\n"
    assert shell.run_cell("%%compile\n1 + 1;").result is None
    assert "no training loop" in capsys.readouterr().err


def test_an_error_fails_the_cell_at_its_own_line(shell, capsys):
    result = shell.run_cell(f"%%compile\n{TRAIN}    1 / (i - 9)")
    assert type(result.error_in_exec) is ZeroDivisionError
    last = result.error_in_exec.__traceback__
    while last.tb_next:
        last = last.tb_next
    assert last.tb_lineno == 5
    assert "8 of 10 iterations" in capsys.readouterr().err


def test_a_function_from_an_earlier_cell(shell, capsys):
    shell.run_cell("%%compile\ndef train():\n for i in range(300): w.sin().backward()")
    shell.run_cell("%%compile\ntrain()")
    assert capsys.readouterr().err.endswith(":3: 298 of 300 iterations ran natively\n")


def test_it_can_be_turned_off(shell, capsys, monkeypatch, fake_step):
    monkeypatch.setenv("WENGERT_COMPILE", "off")
    assert shell.run_cell(f"%%compile\n{TRAIN}w.grad.item()").result == 300
    assert (capsys.readouterr().err, fake_step.all_calls) == ("", 0)


def test_it_takes_no_arguments(shell):
    assert "no arguments" in str(shell.run_cell("%%compile fast\n1").error_in_exec)
