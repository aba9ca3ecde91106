"""`wengert run`, beside `python` where the two must agree."""

import os
import re
import signal
import subprocess
import sys
import textwrap

import pytest

from wengert._cli import main


@pytest.fixture(autouse=True)
def in_empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, code):
    os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    with open(path, "w", encoding="utf-8") as file:
        file.write(textwrap.dedent(code).lstrip("\n"))


def python(*words):
    done = subprocess.run([sys.executable, *words], capture_output=True, text=True, check=False)
    return done.returncode, done.stdout, done.stderr


def run(*words):
    return python("-m", "wengert", "run", *words)


def test_torch_is_wengert_however_it_is_imported():
    write("project/helper.py", "from torch.nn.functional import relu\nfrom torch.optim import *")
    write(
        "project/train.py",
        """
        import importlib.util, pickle, sys
        import torch.nn.functional as F
        import torch.autograd.forward_ad, torch.backends.cudnn as cudnn
        from torch import nn, func
        from torch.nn.modules.linear import Linear
        from torch.cuda.amp import GradScaler
        from torch.autograd import gradcheck
        import helper, wengert
        assert torch is wengert and F is wengert.nn.functional and Linear is nn.Linear
        assert cudnn is wengert.backends.cudnn and callable(gradcheck)
        assert helper.relu is F.relu and helper.Adam is wengert.optim.Adam
        assert F.__spec__.name == F.__name__ == "wengert.nn.functional"
        for name, module in list(sys.modules.items()):
            if name.startswith("torch.") and module.__name__ != name:
                assert module is sys.modules[name.replace("torch", "wengert", 1)], name
        assert importlib.util.find_spec("torch")
        for absent in "torch.nothing", "torchaudio":
            assert importlib.util.find_spec(absent) is None
        class Net(nn.Linear): pass
        assert type(pickle.loads(pickle.dumps(Net(1, 1)))) is Net
        x = torch.tensor(3.0, requires_grad=True)
        (x * x).backward()
        print(x.grad)
        """,
    )
    assert run("project/train.py") == (0, "tensor(6.)\n", "")


SAME_AS_PYTHON = {
    "surroundings": """
        "Doc."
        import atexit, sys
        print(sys.argv, __name__, __file__, sys.path[0], __doc__, __spec__, __package__)
        print(sys.modules["__main__"].__dict__ is globals(), __builtins__.__name__)
        mark = "__file__" if sys.version_info < (3, 14) else "__doc__"  # 3.14 drops it on exit
        atexit.register(lambda: print(getattr(sys.modules["__main__"], mark)))
        sys.exit(7)
        """,
    "message": "raise SystemExit('no data')",
    "traceback": """
        def fail():
            try:
                [].nothing
            except AttributeError as error:
                raise NotImplementedError("the script's own") from error
        fail()
        """,
    "syntax": "x = (1,\n",
    "other package": "import no_such_package",
    "hook": "import sys\nsys.excepthook = lambda kind, *_: print(kind)\n1 / 0",
    "interrupt": "raise KeyboardInterrupt",
}


@pytest.mark.parametrize("case", SAME_AS_PYTHON)
def test_a_script_runs_as_under_python(case):
    write("project/script.py", SAME_AS_PYTHON[case])
    words = "project/script.py", "--help", "-o", "a b", "--", "--version"
    expected = python(*words)
    assert expected[0] in (1, 7, 0xC000013A if os.name == "nt" else -signal.SIGINT)
    assert run(*words) == expected


@pytest.mark.parametrize("method", ["spawn", "forkserver"][: 1 + (os.name == "posix")])
def test_worker_processes_see_wengert(method):
    write(
        "pool.py",
        """
        import multiprocessing, sys
        import torch.nn as nn
        import torch
        def work(x):
            return torch.__name__, nn.__name__, x * 2
        if __name__ == "__main__":
            with multiprocessing.get_context(sys.argv[1]).Pool(1) as pool:
                print(*pool.apply(work, [torch.ones(1)]))
        """,
    )
    assert run("pool.py", method) == (0, "wengert wengert.nn tensor([2.])\n", "")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("torch.ones(1).to('cuda')", "wengert runs on the CPU only"),
        ("torch.ones(1).cuda()", "wengert runs on the CPU only"),
        ("torch.jit.fork", "wengert has no torch.jit.fork\n"),
        ("torch.onnx.export(None)", "NotImplementedError: wengert has no torch.onnx.export\n"),
        ("torch.nn.Liner", "wengert has no torch.nn.Liner; the nearest name is Linear"),
        ("from torch.nn import Nothing", "wengert has no torch.nn.Nothing"),
        ("import torch.onnx.utils", "wengert has no torch.onnx.utils\n"),
        ("import torch._ops", "wengert has no torch._ops"),
        ("import torchaudio.transforms as T", "torchaudio needs PyTorch's own native code"),
        ("from torch.amp import autocast; autocast('cpu')", "NotImplementedError: wengert has no"),
    ],
)
def test_a_missing_feature_is_one_line(line, message):
    write("train.py", f"import torch\n\n{line}")
    status, printed, errors = run("train.py")
    assert (status, printed, errors.count("\n")) == (1, "", 1)
    assert errors.startswith(f"train.py:3: {message}")


def test_a_fault_in_the_script_keeps_its_traceback():
    write("train.py", "import torch\ntorch.ones(2) @ torch.ones(3)")
    status, _, errors = run("train.py")
    assert status == 1
    assert errors.splitlines()[1].endswith('train.py", line 2, in <module>')


def test_no_such_script(capsys):
    assert main(["run", "absent.py"]) == 2
    assert capsys.readouterr().err.startswith("wengert run: cannot open absent.py: ")
    assert main(["run"]) == 2
    assert "required: script" in capsys.readouterr().err


TRAINER = """
    import torch

    def fit(steps, fail_at=None):
        w = torch.zeros(30, requires_grad=True)
        for step in range(steps):
            sum(w.unbind()).backward()
            if step == fail_at:
                print(1 / (step - fail_at))
        return w.grad[0]
"""


def split_summary(outcome):
    status, output, errors = outcome
    before, mark, summary = errors.partition("wengert: ")
    return (status, output, before), mark + summary


def test_compile_finds_a_loop_in_a_module_and_leaves_no_rewritten_bytecode(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    write("trainer.py", TRAINER.replace("if step == fail_at", "if fail_at"))
    write("train.py", "import sys, trainer\nprint(trainer.fit(600), sys.argv[1:])")
    outcome, summary = split_summary(run("--compile", "train.py", "--compile"))
    assert outcome == (0, "tensor(600.) ['--compile']\n", "") == run("train.py", "--compile")
    assert re.match(r"wengert: trainer.py:5: \d+ of 600 iterations ran natively\n", summary)
    assert "too short" not in summary


def test_compile_keeps_tracebacks_and_warnings():
    write("trainer.py", TRAINER + "    fit is 1\n")
    write("train.py", "import trainer\nfor i in range(1):\n    trainer.fit(9000, 5) is 1")
    outcome, summary = split_summary(python("-Bm", "wengert", "run", "--compile", "train.py"))
    assert outcome == python("-Bm", "wengert", "run", "train.py")
    assert outcome[2].count("SyntaxWarning") == 2
    assert "ZeroDivisionError" in outcome[2]
    assert "of 6 iterations" in summary


@pytest.mark.parametrize("script", ["broken.py", "importer.py"])
def test_compile_keeps_syntax_errors(script):
    write("broken.py", "for i in range(3):\n    print(i)\nreturn")
    write("importer.py", "import broken")
    outcome, _ = split_summary(run("--compile", script))
    assert outcome == run(script)
    assert "SyntaxError" in outcome[2]


@pytest.mark.parametrize("ending", ["sys.exit('bye')", "raise KeyboardInterrupt"])
def test_compile_reports_once_however_the_script_ends(ending):
    write(
        "train.py",
        f"""
        import os, sys, warnings
        warnings.simplefilter("ignore")  # of a fork among threads
        if hasattr(os, "fork"):
            os.wait() if os.fork() else sys.exit()
        {ending}
        """,
    )
    outcome, summary = split_summary(run("--compile", "train.py"))
    assert outcome == run("train.py")
    assert summary == "wengert: no training loop was found, so none was compiled\n"


def test_compile_can_be_turned_off(monkeypatch):
    monkeypatch.setenv("WENGERT_COMPILE", "off")
    write("train.py", TRAINER + "    print(fit(3))")
    assert run("--compile", "train.py") == (0, "tensor(3.)\n", "")
