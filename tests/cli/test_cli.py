import os
import re
import subprocess
import sys
from importlib import metadata
from types import SimpleNamespace

import pytest

import wengert
from wengert._cli import demo, main
from wengert._cli.uci_digits import load_split

DEMO = [sys.executable, "-m", "wengert", "demo"]
PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}


def test_version(capsys):
    assert main(["--version"]) == 0
    assert capsys.readouterr().out == f"wengert {metadata.version('wengert')}\n"


def test_no_command_prints_the_help(capsys):
    assert main([]) == 0
    assert "demo" in capsys.readouterr().out


def test_unknown_command_is_a_usage_error(capsys):
    assert main(["dmeo"]) == 2
    assert "invalid choice: 'dmeo'" in capsys.readouterr().err


def test_split_is_disjoint_and_complete():
    train, test = load_split(360, wengert.Generator().manual_seed(0))
    assert (train.images.shape, test.images.shape) == ((1437, 64), (360, 64))
    assert (float(train.images.min()), float(train.images.max())) == (0, 1)
    assert len({tuple(row) for row in train.images.tolist() + test.images.tolist()}) == 1797
    labels = train.labels.tolist() + test.labels.tolist()
    counts = [178, 182, 177, 183, 181, 182, 181, 179, 174, 180]
    assert [labels.count(digit) for digit in range(10)] == counts


def run_demo(directory, **variables):
    inherited = {k: v for k, v in os.environ.items() if not re.search("COLOR|TTY_", k)}
    done = subprocess.run(DEMO, cwd=directory, env=inherited | variables, check=False, **PIPES)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode("ascii")


def test_demo_when_piped(tmp_path):
    text = run_demo(tmp_path)
    assert "at a = 2, b = 3 is 20" in text
    assert text.count("de/da = 4, de/db = 9") == 2
    assert int(re.search(r"\((\d+) of 360 images\)", text)[1]) >= 0.95 * 360
    assert re.search(r"eager step +\d+ us.*\n +compiled step +\d+ us", text)
    assert "steps replayed as native code" in text
    assert "\x1b" not in text


def test_demo_draws_its_bar_on_an_ascii_terminal(tmp_path):
    text = run_demo(tmp_path, FORCE_COLOR="1", TERM="xterm", PYTHONIOENCODING="ascii")
    assert " 1/30" in text
    assert "30/30" in text


@pytest.mark.parametrize(
    ("replays", "eager_calls", "numpy_calls", "text"),
    [
        (9, 0, 0, "9 of 10 steps replayed as native code"),
        (9, 0, 2, "9 of 10 steps replayed, each with 2 NumPy call(s)"),
        (0, 9, 0, "NOT in native code: all 10 steps ran eagerly"),
    ],
)
def test_demo_says_how_the_step_ran(replays, eager_calls, numpy_calls, text):
    counts = {"replays": replays, "eager_calls": eager_calls, "numpy_calls": numpy_calls}
    assert demo.describe(SimpleNamespace(recordings=1, **counts)) == text


@pytest.mark.parametrize("command", ["demo", "--help"])
def test_closed_pipe_is_quiet(command):
    reader, writer = os.pipe()
    os.close(reader)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    with os.fdopen(writer, "wb") as closed:
        done = subprocess.run(
            [*DEMO[:-1], command], stdout=closed, stderr=subprocess.PIPE, env=buffered, check=False
        )
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("words", [["dmeo"], ["explain", "1 +"]])
def test_closed_pipe_for_errors_has_the_same_status(words):
    reader, writer = os.pipe()
    os.close(reader)
    buffered = os.environ | {"PYTHONUNBUFFERED": ""}
    with os.fdopen(writer, "wb") as closed:
        done = subprocess.run([*DEMO[:-1], *words], stderr=closed, env=buffered, check=False)
    assert done.returncode == 141


@pytest.mark.skipif(os.name != "posix", reason="platform: needs POSIX signals")
def test_ctrl_c_is_quiet():
    # A test run in the background inherits an ignored SIGINT, so the handler is set here.
    # The signal comes at a set place, in the compiled step: Python loses one in a finalizer.
    code = (
        "import signal, sys, wengert; from wengert._cli import main;"
        "signal.signal(signal.SIGINT, signal.default_int_handler);"
        "wengert.optim.Adam.zero_grad = lambda self: signal.raise_signal(signal.SIGINT);"
        "sys.exit(main(['demo']))"
    )
    done = subprocess.run([sys.executable, "-c", code], **PIPES, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (130, b"Interrupted.\n")
