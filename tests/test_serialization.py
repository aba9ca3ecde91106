"""`save`, `load` and safetensors: crossing with PyTorch, resuming, and damaged or hostile files."""

import argparse
import collections
import gzip
import io
import lzma
import os
import pickle
import random
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from safetensors import SafetensorError

import wengert
from wengert import nn

STORED = Path(__file__).parent / "stored"
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float64", "complex64"]


def assortment(t):
    grid, tagged = t.arange(24.0).view(2, 3, 4), t.ones(1)
    tagged.note = "kept"
    return {
        "views": [grid, grid[1, :, ::2].T, grid[0, 0].expand(2, 4), grid[1, 2, 3], grid[:0]],
        "dtypes": [t.arange(3).to(getattr(t, name)) for name in [*DTYPES, "uint16", "uint64"]],
        "tracked": (t.nn.Parameter(t.ones(2)), t.ones(1, requires_grad=True) * 2, tagged),
        "conjugate": t.tensor([1 + 2j]).conj(),
        "plain": [None, True, 2**70, -0.5, "é", b"\xff", {1, 2}, 1j, collections.Counter("aab")],
        "own": (t.float32, t.Size([2, 3]), t.device("cpu")),
    }


def described(t, value):
    if isinstance(value, t.Tensor):
        strides = value.stride() if value.numel() else None
        kind = type(value).__name__, str(value.dtype).partition(".")[2]
        return kind, value.tolist(), strides, value.requires_grad, getattr(value, "note", None)
    if isinstance(value, dict):
        return {key: described(t, item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(described(t, item) for item in value)
    return repr(value).replace("wengert", "torch")


def saved(t, value, **options):
    stream = io.BytesIO()
    t.save(value, stream, **options)
    return stream.getvalue()


def loaded(t, content):
    return t.load(io.BytesIO(content))


@pytest.mark.parametrize(
    ("writer", "reader", "options"),
    [
        ("wengert", "wengert", {}),
        ("wengert", "wengert", {"pickle_protocol": 5}),
        ("wengert", "wengert", {"pickle_protocol": 1, "_use_new_zipfile_serialization": False}),
        ("wengert", "torch", {}),
        ("wengert", "torch", {"_disable_byteorder_record": True}),
        ("torch", "wengert", {}),
        ("torch", "wengert", {"pickle_protocol": 4}),
        ("torch", "wengert", {"_use_new_zipfile_serialization": False}),
    ],
)
def test_files_cross_whole(writer, reader, options):
    writer, reader = map(pytest.importorskip, (writer, reader))
    found = loaded(reader, saved(writer, assortment(writer), **options))
    assert described(reader, found) == described(writer, assortment(writer))
    found["views"][0][1, 0, 2] = -1
    assert found["views"][1][1, 0] == -1


def test_bfloat16_widens_and_numpy_numbers_are_read(torch):
    narrow = torch.tensor([[1.5, -3e38], [float("inf"), 2**-130]]).bfloat16()
    numbers = [np.float64(0.25), np.asfortranarray(np.arange(6, dtype=">i2").reshape(2, 3))]
    tensor, (scalar, array) = loaded(wengert, saved(torch, [narrow.T, numbers]))
    assert (tensor.dtype, tensor.tolist()) == (wengert.float32, narrow.T.float().tolist())
    assert (scalar, array.tolist()) == (0.25, numbers[1].tolist())


@pytest.mark.parametrize("zip64_limit", [zipfile.ZIP64_LIMIT, 50])
def test_pytorch_maps_storages_that_are_aligned(torch, tmp_path, monkeypatch, zip64_limit):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", zip64_limit)  # large entries have longer headers
    wengert.save(assortment(wengert), tmp_path / "a.pt")
    found = torch.load(tmp_path / "a.pt", mmap=True)
    assert described(torch, found) == described(wengert, assortment(wengert))
    tensors = [found["views"][0], *found["dtypes"]]
    assert {each.data_ptr() % 64 for each in tensors} == {0}


def test_pytorch_reads_our_old_format(torch):
    values = assortment(wengert)
    del values["dtypes"][len(DTYPES) :]  # in this format, it cannot read its own uint16 either
    content = saved(wengert, values, _use_new_zipfile_serialization=False)
    assert not zipfile.is_zipfile(io.BytesIO(content))
    assert described(torch, loaded(torch, content)) == described(wengert, values)


def test_a_file_without_checksums_loads(torch):
    torch.serialization.set_crc32_options(False)
    try:
        content = saved(torch, torch.arange(3))
    finally:
        torch.serialization.set_crc32_options(True)
    assert loaded(wengert, content).tolist() == [0, 1, 2]


@pytest.mark.parametrize("module", [gzip, lzma])
@pytest.mark.parametrize("is_zip", [True, False])
def test_checkpoints_follow_one_another_in_a_compressed_stream(tmp_path, module, is_zip):
    with module.open(tmp_path / "a", "wb") as stream:
        stream.write(b"header")
        for size in (1, 2, 3):
            wengert.save(wengert.ones(size), stream, _use_new_zipfile_serialization=is_zip)
    with module.open(tmp_path / "a") as stream:
        assert stream.read(6) == b"header"
        assert [len(wengert.load(stream)) for _ in range(3)] == [1, 2, 3]


def test_a_stream_may_take_a_part_of_each_write():
    class Trickle(io.RawIOBase):
        content = b""

        def write(self, data):
            self.content += data[:7]
            return len(data[:7])

    wengert.save(wengert.arange(77.0)[:9:3], stream := Trickle())
    assert stream.content == SMALL


def test_older_arguments_are_taken():
    stream = io.BytesIO()
    wengert.save(wengert.ones(1), stream, pickle, -1)
    assert wengert.load(io.BytesIO(stream.getvalue()), "cpu", pickle).item() == 1
    with pytest.warns(UserWarning, match="pickle_module=struct is not used"):
        wengert.save(1, stream, struct)


def test_strings_and_arrays_of_python_2_are_decoded():
    def load(program, **options):
        return wengert.load(io.BytesIO(with_pickle(program)), **options)

    text = b"U\x02\xc3\xa9."
    assert [load(text), load(text, encoding="latin1")] == ["é", "Ã©"]
    assert load(text, encoding="ascii", errors="ignore") == ""
    array = (
        b"cnumpy.core.multiarray\n_reconstruct\ncnumpy\nndarray\nK\x00\x85U\x01b\x87R(K\x01K\x01\x85"
        b"cnumpy\ndtype\nU\x02u1K\x00K\x01\x87R(K\x03U\x01|NNNJ\xff\xff\xff\xffJ\xff\xff\xff\xff"
        b"K\x00tb\x89U\x01\xfftb."
    )
    assert [load(array, encoding=it).tolist() for it in ("latin1", "bytes")] == [[255], [255]]


def training(t):
    t.manual_seed(0)
    net = t.nn.Sequential(t.nn.Linear(3, 4), t.nn.BatchNorm1d(4), t.nn.Dropout(), t.nn.Linear(4, 1))
    optimizer = t.optim.NAdam(net.double().parameters(), 0.05)
    return net, optimizer, t.optim.lr_scheduler.MultiStepLR(optimizer, [2, 5])


def train(t, parts, steps):
    net, optimizer, scheduler = parts
    for _ in range(steps):
        optimizer.zero_grad()
        net(t.rand(5, 3).double()).square().mean().backward()
        optimizer.step()
        scheduler.step()
    return np.concatenate([each.flatten().numpy() for each in net.state_dict().values()])


def test_resuming_continues_exactly(tmp_path):
    parts = training(wengert)
    train(wengert, parts, 3)
    wengert.save([wengert.get_rng_state(), *[p.state_dict() for p in parts]], tmp_path / "run.pt")
    wanted, fresh = train(wengert, parts, 4), training(wengert)
    random_state, *states = wengert.load(tmp_path / "run.pt", map_location="cpu")
    for part, state in zip(fresh, states, strict=True):
        part.load_state_dict(state)
    wengert.set_rng_state(random_state)
    assert train(wengert, fresh, 4).tolist() == wanted.tolist()


@pytest.mark.parametrize("order", [1, -1])
def test_training_moves_between_libraries(torch, order):
    first, second = (wengert, torch)[::order]
    parts, others = training(first), training(second)
    train(first, parts, 3)
    states = loaded(second, saved(first, [part.state_dict() for part in parts]))
    for part, state in zip(others, states, strict=True):
        part.load_state_dict(state)
    ends = [(t.manual_seed(1), train(t, p, 4))[1] for t, p in ((first, parts), (second, others))]
    np.testing.assert_allclose(*ends, 1e-6, 1e-8)


def test_files_from_version_0_1_open():
    stored = wengert.load(STORED / "0.1.pt")
    net = nn.Sequential(nn.Linear(2, 2), nn.BatchNorm1d(2))
    optimizer = wengert.optim.Adam(net.parameters())
    scheduler = wengert.optim.lr_scheduler.MultiStepLR(optimizer, [9])
    for name, part in (("model", net), ("optimizer", optimizer), ("scheduler", scheduler)):
        part.load_state_dict(stored[name])
    net[0].bias.grad = wengert.ones(2)
    optimizer.step()
    scheduler.step()
    assert net[0].bias.tolist() == pytest.approx([0.8, 0.8])  # two Adam steps of 0.1 from 1
    assert scheduler.get_last_lr() == [0.05]
    wengert.set_rng_state(stored["rng"])
    assert wengert.rand(1).item() == pytest.approx(0.4963, abs=1e-4)
    stored["grid"] += 1
    assert (stored["column"].tolist(), stored["parameter"].item()) == ([2, 5], 1 + 2j)
    flag, wide, *others = stored["others"]
    assert (flag.item(), wide.item(), wide.dtype) == (True, 7, wengert.uint16)
    assert others == [wengert.float16, (2,), None, "é", b"\xff"]
    tensors = wengert.safetensors.load_file(STORED / "0.1.safetensors")
    assert {name: each.tolist() for name, each in tensors.items()} == {
        "flag": True,
        "grid": [[0, 3], [1, 4], [2, 5]],
        "half": [1.5],
    }


def rewritten(content, name, change):
    stream = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(content)) as old, zipfile.ZipFile(stream, "w") as new:
        for entry in old.namelist():
            new.writestr(
                entry, change(old.read(entry)) if entry.endswith(name) else old.read(entry)
            )
    return stream.getvalue()


def with_pickle(program):
    return rewritten(saved(wengert, 0), "data.pkl", lambda _: program)


def test_load_runs_no_code_and_names_what_it_refuses(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    for protocol in (2, 5):
        with pytest.raises(pickle.UnpicklingError, match=r"GLOBAL \w+\.mkdir"):
            wengert.load(
                io.BytesIO(with_pickle(pickle.dumps(Trap(), protocol))), weights_only=False
            )
    assert not list(tmp_path.iterdir())


def test_other_objects_are_warned_of_and_can_be_allowed():
    with pytest.warns(UserWarning, match=r"argparse\.Namespace"):
        content = saved(wengert, argparse.Namespace(lr=0.1))
    with wengert.serialization.safe_globals([argparse.Namespace]):
        assert loaded(wengert, content).lr == 0.1
    with pytest.raises(pickle.UnpicklingError, match=r"argparse\.Namespace"):
        loaded(wengert, content)


def test_a_whole_module_opens_once_its_classes_are_allowed():
    net = nn.Sequential(nn.Linear(2, 1))
    with wengert.serialization.safe_globals([nn.Sequential, nn.Linear]):
        assert loaded(wengert, saved(wengert, net))[0].weight.tolist() == net[0].weight.tolist()


SMALL = saved(wengert, wengert.arange(77.0)[:9:3])
OLD = saved(wengert, wengert.ones(2), _use_new_zipfile_serialization=False)


@pytest.mark.parametrize(
    ("content", "phrase"),
    [
        (b"", "it is empty"),
        (b"<html>", "not a PyTorch checkpoint"),
        (pickle.dumps({"a": 1}), "not a PyTorch checkpoint"),
        (wengert.safetensors.save({}), "safetensors"),
        (SMALL[:-30], "truncated"),
        (SMALL.replace(np.float32(76).tobytes(), bytes(4)), "CRC"),
        (rewritten(SMALL, "data/0", lambda data: data[:-4]), "needs 308 bytes"),
        (
            rewritten(SMALL, "data.pkl", lambda p: p.replace(b"K\x03\x85", b"K\x63\x85")),
            "out of bounds",
        ),
        (
            rewritten(SMALL, "data.pkl", lambda p: p.replace(b"QK\x00", b"QJ\xff\xff\xff\xff")),
            "no valid",
        ),
        (rewritten(SMALL, "data.pkl", lambda p: p.replace(b"KM", b"J\xff\xff\xff\x7f")), "bytes"),
        (with_pickle(b"ctorch\ndevice\n}b."), "sets attributes"),
        (with_pickle(b"c__builtin__\nbytearray\nJ\xff\xff\xff\x7f\x85R."), "corrupted"),
        (with_pickle(b"})" + b"\x85" * 200_000 + b"Ns."), "a key has more"),
        (gzip.compress(SMALL), r"compressed. Use wengert.load\(gzip.open"),
        (OLD[:-1], "ends in the middle"),
        (OLD[:200], "truncated"),
        (with_pickle(b"U\x01\xe9."), "Pass encoding='latin1'"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_files_get_a_clear_error(content, phrase):
    with pytest.raises(RuntimeError, match=f"cannot load the stream: .*{phrase}"):
        loaded(wengert, content)


def test_a_damaged_pickle_loads_or_is_refused():
    content, draw, refused = saved(wengert, assortment(wengert)), random.Random(0), 0

    def damaged(program):
        program = bytearray(program)
        program[draw.randrange(len(program))] = draw.randrange(256)
        return bytes(program)

    for _ in range(400):
        try:
            loaded(wengert, rewritten(content, "data.pkl", damaged))
        except pickle.UnpicklingError:
            refused += 1
    assert 200 < refused < 400


@pytest.mark.skipif(
    sys.platform == "win32", reason="platform: it sets a limit on the size of files"
)
@pytest.mark.parametrize("call", ["save(tensors, path)", "safetensors.save_file(tensors, path)"])
@pytest.mark.parametrize("on_limit", ["SIG_IGN", "SIG_DFL"], ids=["disk full", "killed"])
def test_a_failed_save_leaves_the_old_file(tmp_path, call, on_limit):
    path = tmp_path / "model"
    path.write_bytes(b"old")
    program = f"""if True:
        import resource, signal, sys, wengert
        tensors, path = {{"x": wengert.ones(10**5)}}, sys.argv[1]
        signal.signal(signal.SIGXFSZ, signal.{on_limit})
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (10**5, 10**5))
        wengert.{call}
    """
    done = subprocess.run(
        [sys.executable, "-B", "-c", program, path], capture_output=True, text=True
    )
    assert path.read_bytes() == b"old"
    if on_limit == "SIG_IGN":
        assert f"File too large: '{path}'" in done.stderr
        assert list(tmp_path.iterdir()) == [path]
    else:
        assert done.returncode < 0


def test_safetensors_cross_with_pytorch(torch, tmp_path):
    import safetensors.torch

    def tensors(t):
        return {name: t.arange(6).view(2, 3).to(getattr(t, name)) for name in DTYPES}

    path = tmp_path / "x.safetensors"
    wengert.safetensors.save_file(tensors(wengert), path, {"format": "pt"})
    assert described(torch, safetensors.torch.load_file(path)) == described(torch, tensors(torch))
    safetensors.torch.save_file(tensors(torch) | {"narrow": torch.tensor(-1.5).bfloat16()}, path)
    found = wengert.safetensors.load_file(path)
    assert found.pop("narrow").add_(1).item() == -0.5
    assert described(wengert, found) == described(torch, tensors(torch))
    with pytest.raises(ValueError, match="__metadata__"):
        wengert.safetensors.save_file({"__metadata__": wengert.ones(1)}, path)
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(SafetensorError, match="truncated"):
        wengert.safetensors.load_file(path)
