"""Saving over a file: links, permissions, readers that hold it, and files that are no files."""

import contextlib
import errno
import io
import os
import stat
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import wengert
from wengert._support import atomic_write
from wengert._support.atomic_write import replacing

posix_only = pytest.mark.skipif(sys.platform == "win32", reason="platform: POSIX files")
NOBODY = 65534
WRITERS = {
    "save": lambda path: wengert.save(wengert.ones(1), path),
    "save_file": lambda path: wengert.safetensors.save_file({"x": wengert.ones(1)}, path),
}


def write(path):
    with replacing(path) as stream:
        stream.write(b"new")


@pytest.fixture
def path():
    """Not under `tmp_path`, which only its owner can reach."""
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder).resolve() / "best.pt").write_bytes(b"old")
        yield file


@contextlib.contextmanager
def as_its_owner(path):
    """Root may write to anything, so it gives the file away and becomes that user."""
    if sys.platform == "win32" or os.geteuid():
        yield
        return
    for each in (path, path.parent):
        os.chown(each, NOBODY, NOBODY)
    os.seteuid(NOBODY)
    try:
        yield
    finally:
        os.seteuid(0)


def contents(folder):
    return {each.name: each.read_bytes() for each in folder.iterdir()}


@pytest.mark.parametrize("writer", WRITERS)
def test_a_read_only_file_is_spared(path, writer):
    WRITERS[writer](path)
    before = contents(path.parent)
    path.chmod(0o444)
    with as_its_owner(path), pytest.raises(PermissionError, match="read-only"):
        WRITERS[writer](path)
    assert contents(path.parent) == before


def test_an_interrupted_write_leaves_the_old_file_alone(path):
    with pytest.raises(KeyboardInterrupt), replacing(path):
        raise KeyboardInterrupt
    assert contents(path.parent) == {"best.pt": b"old"}


@contextlib.contextmanager
def held_by_a_reader(path):
    """Windows then refuses to replace the file. Elsewhere that refusal is played."""
    replace = os.replace

    def as_on_windows(source, target):
        if not reader.closed:
            raise PermissionError(errno.EACCES, "Access is denied")
        replace(source, target)

    with path.open("rb") as reader, pytest.MonkeyPatch.context() as patch:
        if sys.platform != "win32":
            patch.setattr(os, "replace", as_on_windows)
        yield reader


def test_a_reader_is_waited_for(path, monkeypatch):
    with held_by_a_reader(path) as reader:
        monkeypatch.setattr(atomic_write.time, "sleep", lambda _: reader.close())
        write(path)
    assert contents(path.parent) == {"best.pt": b"new"}


def test_a_reader_that_stays_costs_no_data(path, monkeypatch):
    monkeypatch.setattr(atomic_write, "_PAUSES", (0, 0))
    with held_by_a_reader(path), pytest.raises(PermissionError, match="may have it open") as raised:
        write(path)
    kept = Path(str(raised.value).partition(" is kept in ")[2])
    assert kept.match("best.new-*.pt")
    assert contents(path.parent) == {"best.pt": b"old", kept.name: b"new"}


def test_a_mounted_file_is_written_in_place(path, monkeypatch):
    def busy(source, target):
        raise OSError(errno.EBUSY, "Device or resource busy")

    monkeypatch.setattr(os, "replace", busy)
    write(path)
    assert contents(path.parent) == {"best.pt": b"new"}


def test_a_hard_link_keeps_the_old_content(path):
    os.link(path, path.with_name("backup.pt"))
    write(path)
    assert contents(path.parent) == {"best.pt": b"new", "backup.pt": b"old"}


def test_the_time_of_the_file_is_new(path):
    os.utime(path, (1e9, 1e9))
    write(path)
    assert path.stat().st_mtime > 1e9


def test_the_null_device_takes_a_file():
    write(os.devnull)
    assert not os.path.isfile(os.devnull)


@posix_only
def test_a_symbolic_link_is_followed(path):
    for target in ("best.pt", "unborn.pt"):
        (link := path.with_name(f"to-{target}")).symlink_to(target)
        write(link)
        assert (link.is_symlink(), path.with_name(target).read_bytes()) == (True, b"new")


@posix_only
def test_the_mode_and_the_owner_stay(path):
    path.chmod(0o640)
    with as_its_owner(path):
        old = path.stat()
    write(path)
    new = path.stat()
    assert (stat.S_IMODE(new.st_mode), new.st_uid, new.st_gid) == (0o640, old.st_uid, old.st_gid)


@posix_only
def test_a_writable_file_in_a_read_only_folder_is_written(path):
    path.parent.chmod(0o555)
    with as_its_owner(path):
        write(path)
        with pytest.raises(PermissionError, match=r"other\.pt"):
            write(path.with_name("other.pt"))
    assert contents(path.parent) == {"best.pt": b"new"}


@posix_only
def test_standard_output_gets_the_file_if_it_is_a_pipe_or_a_file(path):
    command = [sys.executable, "-c", "import wengert; wengert.save(7, '/dev/stdout')"]
    assert wengert.load(io.BytesIO(subprocess.check_output(command))) == 7
    with path.open("w+b") as output:
        subprocess.run(command, stdout=output, check=True)
        output.seek(0)
        assert wengert.load(output) == 7
