"""`load(weights_only=False)`, which also builds the program's own modules."""

import dataclasses
import functools
import pickle

import pytest

import wengert


@dataclasses.dataclass
class Options:
    width: int


class Net(wengert.nn.Module):
    def __init__(self):
        super().__init__()
        self.options, self.act = Options(2), functools.partial(wengert.softmax, dim=0)
        self.layer = wengert.nn.TransformerEncoderLayer(2, 1, 2)

    def forward(self, x):
        return self.act(self.layer(x))


def test_a_model_loads_only_with_the_flag(tmp_path):
    model, x, path = Net().eval(), wengert.randn(3, 2), tmp_path / "model.pt"
    wengert.save(model, path)
    assert wengert.load(path, weights_only=False)(x).equal(model(x))
    with pytest.raises(pickle.UnpicklingError, match="pass weights_only=False, or first call"):
        wengert.load(path)


@pytest.mark.parametrize("function", [print, wengert.save, wengert.manual_seed])
def test_a_function_that_is_no_op_stays_refused(function, tmp_path):
    model, path = Net(), tmp_path / "model.pt"
    model.act = functools.partial(function, 1)
    with pytest.warns(UserWarning, match=f"{function.__name__}, which load"):
        wengert.save(model, path)
    with pytest.raises(pickle.UnpicklingError, match="If you trust the file, first call"):
        wengert.load(path, weights_only=False)
