"""Keeps Ctrl-C quiet while the `wengert` command is still importing the package.

The package loads before any code of the command can run, so this is the first thing that it
imports. In any other program, it does nothing.
"""

import os
import signal
import sys

INTERRUPTED = 130  # what a shell reports for a program that SIGINT ended


def _is_the_command() -> bool:
    program = sys.argv[0] if sys.argv else ""
    if program == "-m":  # Python is still looking for the module
        return sys.orig_argv[-len(sys.argv) :][:1] in (["wengert"], ["-mwengert"])
    return os.path.basename(program) in ("wengert", "wengert.exe")


def _stop(*_: object) -> None:
    # Not by an exception, which an extension module may turn into an ImportError.
    os.write(2, b"Interrupted.\n")
    os._exit(INTERRUPTED)


def finish() -> None:
    """Let Ctrl-C raise KeyboardInterrupt again."""
    if signal.getsignal(signal.SIGINT) is _stop:
        signal.signal(signal.SIGINT, signal.default_int_handler)


if _is_the_command() and signal.getsignal(signal.SIGINT) is signal.default_int_handler:
    signal.signal(signal.SIGINT, _stop)
