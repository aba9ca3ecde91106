"""Downloads from files and from a loopback server, and models from a folder."""

import hashlib
import http.server
import sys
import threading
from collections import OrderedDict

import pytest

import wengert
from wengert import hub
from wengert.utils import hooks, model_zoo


@pytest.fixture(autouse=True)
def own_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(hub, "_chosen_dir", None)


@pytest.fixture
def weights(tmp_path):
    wengert.save({"w": wengert.arange(3)}, path := tmp_path / "net.pth")
    return path.rename(tmp_path / f"net-{hashlib.sha256(path.read_bytes()).hexdigest()[:8]}.pth")


def test_the_folder_is_pytorchs_until_another_is_set(torch, tmp_path):
    assert hub.get_dir() == torch.hub.get_dir() == str(tmp_path / "home" / "hub")
    hub.set_dir(tmp_path)
    assert hub.get_dir() == str(tmp_path)


def test_weights_are_downloaded_once(weights, tmp_path, capsys):
    assert model_zoo.load_url(weights.as_uri(), check_hash=True)["w"].tolist() == [0, 1, 2]
    assert (tmp_path / "home" / "hub" / "checkpoints" / weights.name).exists()
    weights.unlink()
    assert hub.load_state_dict_from_url(weights.as_uri())["w"].tolist() == [0, 1, 2]
    assert capsys.readouterr().out.count("Downloading") == 1


def test_a_wrong_hash_leaves_nothing(weights, tmp_path):
    with pytest.raises(RuntimeError, match="invalid hash value"):
        hub.load_state_dict_from_url(
            weights.as_uri(), str(tmp_path / "got"), check_hash=True, file_name="net-00000000.pth"
        )
    assert list((tmp_path / "got").iterdir()) == []


def test_a_download_that_is_cut_short_keeps_the_old_file(tmp_path):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.send_header("Content-Length", "100")
            self.end_headers()
            self.wfile.write(b"half")

    (path := tmp_path / "file").write_text("old")
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        with pytest.raises(RuntimeError, match="after 4 of 100 bytes"):
            hub.download_url_to_file(f"http://127.0.0.1:{server.server_port}/file", str(path))
    assert path.read_text() == "old"


def test_the_bar_shows_on_a_terminal(monkeypatch, capsys):
    monkeypatch.setenv("FORCE_COLOR", "1")
    assert list(model_zoo.tqdm("abc", desc="[letters]", total=3)) == ["a", "b", "c"]
    shown = capsys.readouterr().err
    assert "[letters]" in shown
    assert "3/3" in shown


def test_a_model_from_a_folder(t, tmp_path):
    source = "dependencies = ['numpy']\ndef net(a, b=1): return a * b, dependencies"
    (tmp_path / "hubconf.py").write_text(source)
    assert t.hub.load(str(tmp_path), "net", 2, b=3, source="local") == (6, ["numpy"])
    assert str(tmp_path) not in sys.path
    with pytest.raises(RuntimeError, match="Cannot find callable other"):
        t.hub.load(str(tmp_path), "other", source="local")


def test_what_load_refuses(tmp_path):
    (tmp_path / "hubconf.py").write_text("dependencies = ['not_installed']")
    with pytest.raises(RuntimeError, match="Missing dependencies: not_installed"):
        hub.load(tmp_path, "net", source="local")
    with pytest.raises(NotImplementedError, match="source='local'"):
        hub.load("owner/repository", "net")


def test_a_handle_removes_its_key_from_each_dict(t):
    table, extra = OrderedDict(), OrderedDict()
    with t.utils.hooks.RemovableHandle(table, extra_dict=[extra]) as handle:
        table[handle.id] = extra[handle.id] = print
        assert handle.hooks_dict_ref() is table
    assert table == extra == {}


def test_hooks_that_a_pickle_loses_are_warned_of():
    x = wengert.ones(1, requires_grad=True)
    x.register_hook(hooks.unserializable_hook(lambda g: None))
    hooks.warn_if_has_hooks(x)
    x.register_hook(print)
    with pytest.warns(UserWarning, match="will not be serialized"):
        hooks.warn_if_has_hooks(x)
