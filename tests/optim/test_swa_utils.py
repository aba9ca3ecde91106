"""Averaged models, beside PyTorch's and compiled."""

import pytest

import wengert

from support.derivative_checks import array, assert_same

OPTIONS = [
    "",
    "avg_fn=get_swa_avg_fn(), use_buffers=True",
    "avg_fn=get_ema_avg_fn(0.6)",
    "multi_avg_fn=get_swa_multi_avg_fn()",
    "multi_avg_fn=get_ema_multi_avg_fn(0.6), use_buffers=True",
]


def averaged(t, options, wrap=lambda step: step):
    t.manual_seed(0)
    swa, model = t.optim.swa_utils, t.nn.Sequential(t.nn.Linear(2, 3), t.nn.BatchNorm1d(3))
    average = eval(f"AveragedModel(model, {options})", {**vars(swa), "model": model})
    optimizer, batches = t.optim.SGD(model.parameters(), 0.1), t.rand(5, 4, 2)

    @wrap
    def step(x):
        optimizer.zero_grad()
        model(x).sin().mean().backward()
        optimizer.step()
        average.update_parameters(model)

    for x in batches:
        step(x)
    results = [array(each) for each in average.state_dict().values()]
    swa.update_bn([(x, None) for x in batches], average.eval())
    assert (average.training, average.module[1].momentum) == (False, 0.1)
    return [*results, array(average(batches[0]))], step


@pytest.mark.parametrize("options", OPTIONS)
def test_averages_match_pytorch(torch, options):
    assert_same(averaged(wengert, options)[0], averaged(torch, options)[0], 1e-4, 1e-5)


@pytest.mark.parametrize("options", [OPTIONS[0], OPTIONS[-1]])
@pytest.mark.slow
def test_compiled_averaging_matches_eager(options):
    results, step = averaged(wengert, options, wengert.compile(fullgraph=True))
    assert_same(results, averaged(wengert, options)[0], 1e-4, 1e-5)
    assert step.report().replays
