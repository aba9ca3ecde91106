"""The `wengert` command."""

import argparse
import errno
import os
import sys
from collections.abc import Sequence

import wengert
from wengert._cli import options

_CALLS_OPS_AS_A_USER = True  # so `explain` shows each of this package's calls as a step
# What a shell reports for a program that SIGINT or SIGPIPE ended.
_INTERRUPTED, _PIPE_CLOSED = 130, 141
_BROKEN_PIPE = (errno.EPIPE, errno.EINVAL) if sys.platform == "win32" else (errno.EPIPE,)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line `argv` (by default the process's own) and return the exit status."""
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        try:
            arguments = options.parse(words, f"wengert {wengert.__version__}")
        except SystemExit as stop:  # argparse has printed the help, the version or a usage error
            sys.stdout.flush()
            sys.stderr.flush()
            return int(stop.code or 0)
        if arguments.command != "run":
            return _run_own_command(arguments)
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return _INTERRUPTED
    except OSError as error:
        if error.errno not in _BROKEN_PIPE:
            raise
        # Python flushes both once more as it exits, and would report the same error.
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        return _PIPE_CLOSED

    # Ctrl-C and closed pipes are the script's own affair.
    from wengert._cli.run import run_script

    return run_script(arguments.script, arguments.arguments, arguments.compile)


def _run_own_command(arguments: argparse.Namespace) -> int:
    # The commands are imported late, since rich is slow to import.
    status = 0
    if arguments.command == "demo":
        from wengert._cli import demo

        demo.run()
    else:
        from wengert._cli import explain

        status = explain.run(arguments)
    sys.stdout.flush()
    return status
