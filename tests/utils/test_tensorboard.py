"""What `SummaryWriter` writes, read back by TensorBoard and beside PyTorch's."""

import importlib
import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

pytest.importorskip("tensorboard")

from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader
from tensorboard.plugins.hparams.plugin_data_pb2 import HParamsPluginData
from tensorboard.util.tensor_util import make_ndarray

import wengert
from wengert import nn
from wengert.utils.tensorboard import SummaryWriter


def figure():
    from matplotlib.figure import Figure

    drawing = Figure((1, 1), dpi=30)
    drawing.add_artist(importlib.import_module("matplotlib.lines").Line2D([0, 1], [0, 1]))
    return drawing


def wave(t, *shape):
    return t.tensor(np.sin(np.arange(np.prod(shape)) * 1.7).reshape(shape), dtype=t.float32)


CALLS = [
    "add_scalar('a/b', t.tensor([0.5], requires_grad=True), t.tensor(3))",
    "add_scalar('a', 0.1, new_style=True, double_precision=True)",
    "add_scalars('a/b', {'x': 1, 'y': np.float32(2)}, 4)",
    "add_histogram('h', wave(t, 50), 1)",
    "add_histogram('h', wave(t, 50), bins=10, max_bins=3)",
    "add_histogram('h', t.arange(9), bins='auto')",
    "add_image('i', wave(t, 3, 4, 5) * 2)",
    "add_image('i', (wave(t, 4, 5) > 0).byte() * 9, dataformats='HW')",
    "add_image('i', wave(t, 4, 5, 4), dataformats='HWC')",
    "add_images('i', wave(t, 11, 1, 2, 3))",
    "add_figure('f', figure(), 2)",
    "add_figure('f', [figure(), figure()])",
    "add_audio('s', wave(t, 1, 20), sample_rate=8000)",
    "add_text('t', '*é* <b>', 5)",
    "add_pr_curve('p', wave(t, 40) > 0, wave(t, 40).flip(0).abs(), num_thresholds=7)",
    "add_pr_curve('p', wave(t, 9) > 0, wave(t, 9).abs(), weights=np.arange(9.0))",
    "add_hparams({'a': 0.1, 'b': 'x', 'c': None, 'd': 3}, {'loss': 2}, {'b': ['x', 'y']}, 'run')",
    "add_embedding(wave(t, 5, 2), list('abcde'), wave(t, 5, 1, 2, 2).abs(), 7, 'a/b')",
    "add_embedding(wave(t, 2, 2), [(1, 2), (3, 4)], metadata_header=['x', 'y'])",
]


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png))).tolist()


def decoded(value):
    """Pictures and tensors have several encodings."""
    parts = []
    if value.HasField("image"):
        parts.append(pixels(value.image.encoded_image_string))
        value.image.ClearField("encoded_image_string")
    if value.HasField("tensor"):
        parts.append(repr(make_ndarray(value.tensor)))
        value.ClearField("tensor")
    if value.metadata.plugin_data.plugin_name == "hparams":
        parts.append(HParamsPluginData.FromString(value.metadata.plugin_data.content))
        value.metadata.plugin_data.ClearField("content")
    return value, parts


def contents(folder):
    found = {}
    for path in filter(lambda path: path.is_file(), folder.rglob("*")):
        place = path.relative_to(folder)
        if "tfevents" in path.name:
            events = list(LegacyEventFileLoader(str(path)).Load())
            found[place.parent] = [
                (e.step, e.WhichOneof("what"), *map(decoded, e.summary.value)) for e in events
            ]
        else:
            found[place] = pixels(path.read_bytes()) if path.suffix == ".png" else path.read_text()
    return found


@pytest.mark.parametrize("call", CALLS)
def test_the_files_are_pytorchs(torch, tmp_path, call):
    for t in (wengert, torch):
        module = importlib.import_module(f"{t.__name__}.utils.tensorboard")
        with module.SummaryWriter(str(tmp_path / t.__name__), purge_step=2) as writer:
            eval(f"writer.{call}", globals() | {"t": t, "writer": writer})
    assert contents(tmp_path / "wengert") == contents(tmp_path / "torch")


def test_events_can_be_read_after_a_flush_and_written_after_a_close(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    writer = SummaryWriter(comment="-mine")
    (folder,) = tmp_path.glob("runs/*-mine")
    assert folder.samefile(writer.get_logdir())
    writer.add_scalar("loss", 1, 0, walltime=5)
    writer.flush()
    events = EventAccumulator(str(folder))
    assert [(e.wall_time, e.value) for e in events.Reload().Scalars("loss")] == [(5, 1)]
    writer.close()
    writer.add_scalar("loss", 2, 1)
    writer.close()
    assert sorted(e.value for e in EventAccumulator(str(folder)).Reload().Scalars("loss")) == [1, 2]


def test_a_graph_leads_from_the_input_to_the_output(tmp_path, capsys):
    model = nn.Sequential(nn.Linear(2, 3), nn.BatchNorm1d(3), nn.ReLU(inplace=True))
    with SummaryWriter(tmp_path) as writer:
        writer.add_graph(model, wengert.ones(4, 2), verbose=True)
    nodes = {node.name: node for node in EventAccumulator(str(tmp_path)).Reload().Graph().node}
    behind = [name for name in nodes if name.startswith("output/")]
    assert [dim.size for dim in nodes[behind[0]].attr["_output_shapes"].list.shape[0].dim] == [4, 3]
    for name in behind:
        behind += nodes[name].input
    expected = {"input/input", "Sequential/Linear[0]/weight", "Sequential/ReLU[2]/relu"}
    assert expected <= {name.rpartition(".")[0] for name in behind}
    assert (model[1].training, model[1].num_batches_tracked.item()) == (True, 0)
    assert "= relu(" in capsys.readouterr().out


def test_a_label_stays_in_its_cell(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        writer.add_embedding(wengert.ones(2, 1), ["a\tb", "c\nd"])
    assert (tmp_path / "00000" / "default" / "metadata.tsv").read_text() == "a b\nc d\n"


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("add_scalar('a', wengert.ones(2))", "one element"),
        ("add_scalar('a', 'text')", "not str"),
        ("add_histogram('a', wengert.ones(0))", "is empty"),
        ("add_image('a', wengert.ones(2, 2))", "does not fit"),
        ("add_image('a', wengert.ones(5, 5, 3))", "1, 3 or 4 channels"),
        ("add_hparams({'a': [1]}, {})", "should be one of"),
        ("add_embedding(wengert.ones(2, 2), ['a'])", "each of 2 points"),
    ],
)
def test_a_bad_value_is_refused_and_leaves_no_file(tmp_path, call, complaint):
    with SummaryWriter(tmp_path) as writer, pytest.raises((TypeError, ValueError), match=complaint):
        eval(f"writer.{call}", globals() | {"writer": writer})
    assert len(list(tmp_path.iterdir())) == 1


def test_without_tensorboard_the_error_says_what_to_install():
    code = "import sys; sys.modules['tensorboard'] = None; import wengert.utils.tensorboard"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert "ImportError: wengert.utils.tensorboard needs TensorBoard" in done.stderr
