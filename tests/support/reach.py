"""A pytest plugin that fails the run unless every public function ran in some test.

`cProfile` notes the calls. It adds no frame and wraps nothing, so the compiler, the explainer and
the error messages see what they always see. It sees the thread that runs the test, and no other.
Each process leaves the names that it reached in a folder, which an environment variable names.
"""

import atexit
import cProfile
import os
import tempfile
from pathlib import Path

import pytest

from support.public_api import public_functions

FOLDER = "WENGERT_TEST_REACHED"


class CallLog:
    def __init__(self, package):
        self.names = public_functions(package)
        # The profiler knows code objects, and the functions from one factory share theirs.
        for function in self.names:
            if "<locals>" in function.__code__.co_qualname:
                function.__code__ = function.__code__.replace()
        self.profile = cProfile.Profile(subcalls=False, builtins=False)

    def save(self, folder):
        ran = {id(entry.code) for entry in self.profile.getstats()}  # since copies are equal
        reached = [name for function, name in self.names.items() if id(function.__code__) in ran]
        Path(folder, str(os.getpid())).write_text("\n".join(reached), "utf-8")


def count_this_process(package):
    """For a program that a test starts, whose calls would otherwise not count."""
    if FOLDER in os.environ:
        log = CallLog(package)
        atexit.register(log.save, os.environ[FOLDER])
        log.profile.enable()


class ReachCheck:
    def __init__(self, package):
        self.log = CallLog(package)
        self.unreached = None

    def pytest_configure(self, config):
        self.is_worker = hasattr(config, "workerinput")  # of xdist, which starts them after this
        if not self.is_worker:
            folder = tempfile.TemporaryDirectory()
            config.add_cleanup(folder.cleanup)
            os.environ[FOLDER] = folder.name
        self.folder = Path(os.environ[FOLDER])

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self):
        with self.log.profile:
            return (yield)

    pytest_runtest_setup = pytest_runtest_call

    def pytest_sessionfinish(self, session):
        self.log.save(self.folder)
        has_ended = session.exitstatus in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED)
        if has_ended and not self.is_worker:
            texts = [file.read_text("utf-8") for file in self.folder.iterdir()]
            reached = {name for text in texts for name in text.splitlines()}
            self.unreached = sorted(set(self.log.names.values()) - reached)
            if self.unreached:
                session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def pytest_terminal_summary(self, terminalreporter):
        if self.unreached is not None:
            title = f"no test ran {len(self.unreached)} of {len(self.log.names)} public names"
            terminalreporter.section(title, red=bool(self.unreached))
            for name in self.unreached:
                terminalreporter.line(name)
