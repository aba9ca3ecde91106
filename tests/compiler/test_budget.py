"""Compiling backs off when its recordings do not pay, and warns once with a cure."""

import pytest

import wengert

from compiler.scenarios import data


def over_many_lengths(x):
    for _ in range(400):
        x = x.sin() + x.mean()
    return x


def with_many_branches(x):
    for _ in range(100):
        x = (x * 7).sin() if x.sum() > 0 else (x * 9).cos()
    return x


@pytest.mark.parametrize(
    ("step", "length", "cure"),
    [
        (over_many_lengths, lambda call: 1 + call % 30, "Pad the inputs"),
        (with_many_branches, lambda call: 1, "select with `where`"),
    ],
)
def test_recordings_that_do_not_pay_stop_early(step, length, cure):
    compiled = wengert.compile(step)
    inputs = [data(call, length(call)) for call in range(29)]
    with pytest.warns(wengert.CompileWarning, match=cure) as warned:
        results = [compiled(x) for x in inputs]
    assert all(map(wengert.equal, results, map(step, inputs)))
    report = compiled.report()
    assert len(warned) == 1
    assert report.eager_calls > report.recordings


def test_fullgraph_does_not_back_off():
    compiled = wengert.compile(over_many_lengths, fullgraph=True)
    for length in range(1, 21):
        compiled(data(0, length))
    assert compiled.report().recordings == 20
