"""The programs in examples/, at a small size."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wengert

from support.ranks import run_ranks

EXAMPLES = Path(__file__).parents[2] / "examples"


def output(name, *arguments, runner=()):
    command = [sys.executable, "-W", "error", *runner]
    done = subprocess.run([*command, EXAMPLES / name, *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def last_number(label, text):
    return float(re.findall(rf"{label} ([-+.\de]+)", text)[-1])


def test_cnn():
    assert last_number("accuracy", output("cnn.py", "--epochs", "2")) > 0.95


def test_transformer_learns_and_is_drawn(tmp_path):
    picture = tmp_path / "model.html"
    assert (
        last_number("loss", output("transformer.py", "--steps", "80", "--picture", picture)) < 2.6
    )
    assert "blocks" in picture.read_text("utf-8")


def test_pinn():
    assert last_number("largest error", output("pinn.py", "--steps", "400")) < 0.005


def test_ode_fit():
    found = re.findall(r": (\S+) \+/- (\S+) \(true (\S+)\)", output("ode_fit.py", "--counts", "40"))
    estimates, errors, true = np.array(found, float).T
    assert len(found) == 6
    assert (abs(estimates - true) < 3 * errors).all()


def test_two_ranks_reach_the_weights_of_one_process(tmp_path):
    for count in (1, 2):
        arguments = "--epochs", 3, "--out", tmp_path / str(count)
        done = run_ranks(count, EXAMPLES / "data_parallel.py", *arguments)
        assert last_number("loss", done.stdout) < 0.2, done.stderr
    wengert.testing.assert_close(wengert.load(tmp_path / "1"), wengert.load(tmp_path / "2"))


@pytest.mark.usefixtures("torch")
def test_resnet18_with_published_weights_matches_pytorch(tmp_path):
    hub = pytest.importorskip("huggingface_hub")
    try:
        weights = hub.hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")
    except OSError as error:
        pytest.skip(f"the weights cannot be downloaded: {error}")
    for name, runner in (("theirs", ()), ("ours", ("-m", "wengert", "run"))):
        text = output("resnet18.py", "--weights", weights, "--out", tmp_path / name, runner=runner)
        assert text.startswith("ImageNet class 506")  # "coil, spiral"
    ours, theirs = wengert.load(tmp_path / "ours"), wengert.load(tmp_path / "theirs")
    wengert.testing.assert_close(ours, theirs, rtol=0, atol=1e-3)
