"""Starting a program as several MPI ranks."""

import os
import shutil
import subprocess
import sys
import sysconfig

import pytest


def run_ranks(count, *arguments):
    folders = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    launcher = shutil.which("mpiexec", path=folders) or pytest.skip("no mpiexec")
    command = [launcher, "-n", str(count), sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)
