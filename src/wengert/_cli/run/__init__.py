"""`wengert run`: a script run as Python would run it, but with `torch` meaning wengert."""

import builtins
import contextlib
import os
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

from wengert._as_torch import install_as_torch
from wengert._cli.run import compiling
from wengert._cli.run.missing import describe_missing


def run_script(script: str, arguments: list[str], compiles_loops: bool) -> int:
    """Take over this process and run `script`. Whatever it raises ends the process as usual."""
    path = os.path.abspath(script)
    try:
        with open(path, "rb") as file:
            source = file.read()
    except OSError as error:
        print(f"wengert run: cannot open {script}: {error.strerror}", file=sys.stderr)
        return 2

    sys.argv[:] = script, *arguments
    install_as_torch()
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(path))
    module = sys.modules["__main__"] = ModuleType("__main__")
    loader = SourceFileLoader("__main__", path)
    vars(module).update(__file__=path, __cached__=None, __loader__=loader, __builtins__=builtins)
    try:
        code = compile(source, path, "exec", dont_inherit=True)
        exec(compiling.start(source, code) if compiles_loops else code, vars(module))
    except SystemExit:
        raise
    except BaseException as error:
        _report(error)
        # Python still sets the exit status, which after Ctrl-C is a signal.
        sys.excepthook = lambda *_: None
        raise
    return 0


def _report(error: BaseException) -> None:
    assert error.__traceback__
    error.__traceback__ = error.__traceback__.tb_next  # the script's own frames
    with contextlib.suppress(OSError, ValueError, AttributeError):  # the script may have closed it
        sys.stdout.flush()
    if line := describe_missing(error):
        print(line, file=sys.stderr)
    else:
        sys.excepthook(type(error), error, error.__traceback__)
