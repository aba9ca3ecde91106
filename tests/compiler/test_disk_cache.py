import os
import subprocess
import sys

import pytest

from wengert._compiler.backend.runtime import disk_cache

PROGRAM = """
import wengert
from wengert._compiler.backend.runtime import jit
made, generate = [], jit._generate
jit._generate = lambda *args: made.append(1) or generate(*args)
wengert.manual_seed(0)
net = wengert.nn.Sequential(wengert.nn.Linear(9, 9), wengert.nn.Tanh(), wengert.nn.Linear(9, 3))
optimizer, x = wengert.optim.Adam(net.parameters()), wengert.randn(20, 9)
@wengert.compile(fullgraph=True)
def step():
    optimizer.zero_grad()
    loss = wengert.nn.functional.cross_entropy(net(x), x.argmax(1) % 3)
    loss.backward()
    optimizer.step()
    return loss.item()
print([step() for _ in range(5)][-1], len(made))
"""
posix = pytest.mark.skipif(os.name != "posix", reason="platform: needs permission bits")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("WENGERT_CACHE_DIR", str(tmp_path))
    return tmp_path / "wengert-kernels"


def start():
    command = [sys.executable, "-W", "error", "-c", PROGRAM]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def finish(process):
    loss, compilations = process.communicate()[0].split()
    return loss, int(compilations)


def test_processes_share_code_and_survive_damage(folder):
    (loss, count), (other, _) = map(finish, [start(), start()])
    assert loss == other
    assert finish(start()) == (loss, 0)
    entries = sorted(folder.iterdir())
    assert len(entries) >= max(count, 2)
    entries[0].write_bytes(entries[1].read_bytes())
    for entry in entries[1:]:
        entry.write_bytes(entry.read_bytes()[:-1])
    assert finish(start()) == (loss, len(entries))
    assert finish(start()) == (loss, 0)


def test_a_folder_that_cannot_be_made_costs_only_the_cache(folder):
    folder.write_text("the user's")
    disk_cache.store("key", b"code")
    assert (disk_cache.load("key"), folder.read_text()) == (None, "the user's")
    assert finish(start())[1] > 0


def test_a_write_that_fails_leaves_nothing_behind(folder, monkeypatch):
    def refuse(*paths):
        raise PermissionError

    monkeypatch.setattr(os, "replace", refuse)
    disk_cache.store("key", b"code")
    assert list(folder.iterdir()) == []


@posix
def test_code_that_others_could_have_written_is_not_run(folder):
    disk_cache.store("key", b"code")
    assert [path.stat().st_mode & 0o777 for path in (folder, folder / "key")] == [0o700, 0o600]
    for path in (folder, folder / "key"):
        assert disk_cache.load("key") == b"code"
        path.chmod(0o777)
        assert disk_cache.load("key") is None
        path.chmod(0o700)


def test_the_size_is_bounded_and_the_oldest_go_first(folder, monkeypatch):
    monkeypatch.setattr(disk_cache, "MAX_BYTES", 1 << 20)
    (folder.parent / "notes.txt").write_text("the user's")
    for number in range(100):
        disk_cache.store(str(number), bytes(50_000))
        os.utime(folder / str(number), (number, number))
        assert disk_cache.load("0")
        assert sum(entry.stat().st_size for entry in folder.iterdir()) <= 1 << 20
    assert [disk_cache.load(key) is not None for key in ("1", "99")] == [False, True]
    assert (folder.parent / "notes.txt").exists()
