"""Views and writes in random sequences, in every mode."""

import os

import numpy as np
import pytest

import wengert
from wengert.autograd import forward_ad

from support.derivative_checks import (
    assert_same,
    check_forward,
    check_reverse,
    gradient_function,
    leaves,
    pull_back,
    value_and_gradient,
    weights_like,
)
from support.random_programs import Program

SEEDS = range(int(os.environ.get("WENGERT_TEST_PROGRAMS", "150")))


@pytest.fixture(params=SEEDS)
def program(request):
    drawn = Program(request.param, wengert)
    print(drawn)
    return drawn


@pytest.mark.slow
def test_both_modes_match_differences_to_second_order(program):
    function = program.function(wengert)
    for each in (function, gradient_function(function)):
        check_reverse(each, program.arrays)
        check_forward(each, program.arrays)


def test_values_and_gradients_match_pytorch(program, torch):
    # PyTorch mistakes a view for a leaf when its constant base gains a history, so leave none.
    program.lines[2] = "v2 = c * 0 + 0.5"
    got, wanted = (
        value_and_gradient(t, program.function(t), program.arrays) for t in (wengert, torch)
    )
    assert_same(got[0] + got[1], wanted[0] + wanted[1])


@pytest.mark.slow
def test_every_way_to_a_derivative_agrees(program):
    function, inputs = program.function(wengert), tuple(map(wengert.tensor, program.arrays))
    _, bare = value_and_gradient(wengert, function, program.arrays)
    assert_same(value_and_gradient(wengert, function, program.arrays, create_graph=True)[1], bare)
    assert_same(gradient_function(function)(*inputs), bare)

    directions = tuple(weights_like(wengert, inputs, 2))
    with forward_ad.dual_level():
        outputs = function(*map(forward_ad.make_dual, inputs, directions))
        pairs = [forward_ad.unpack_dual(y) for y in outputs]
    tangents = [wengert.zeros_like(y) if t is None else t for y, t in pairs]
    assert_same(tangents, wengert.func.jvp(function, inputs, directions)[1])


@pytest.mark.slow
def test_vmap_matches_a_loop_inside_and_outside_of_grad(program):
    function = program.function(wengert)
    samples = [[wengert.tensor(each * scale) for each in program.arrays] for scale in (1, 0.5)]
    batch = [wengert.stack(column) for column in zip(*samples, strict=True)]
    for each in (function, gradient_function(function)):
        wanted = [wengert.stack(ys) for ys in zip(*[each(*s) for s in samples], strict=True)]
        assert_same(wengert.vmap(each)(*batch), wanted)
    check_reverse(wengert.vmap(function), [each.numpy() for each in batch])


@pytest.mark.slow
def test_compiled_matches_eager_in_values_and_in_aliases(program):
    function = program.function(wengert)

    def step(*inputs):
        outputs = function(*inputs)
        seeds = [wengert.arange(y.numel(), dtype=y.dtype).view(y.shape) for y in outputs]
        return [y.detach() for y in outputs] + pull_back(wengert, outputs, seeds, inputs)

    compiled = wengert.compile(step, fullgraph=True)
    compiled(*leaves(wengert, program.arrays))
    arrays = [np.asarray(each * 0.7) for each in program.arrays]
    got, wanted = (each(*leaves(wengert, arrays)) for each in (compiled, step))
    assert compiled.report().replays == 1
    assert_same(got, wanted)
    for results in (got, wanted):
        for position, result in enumerate(results):
            result += position
    assert_same(got, wanted)


def tangent_function(function, count):
    """The function from the inputs, and a direction for each, to the outputs' tangents."""
    return lambda *xs: wengert.func.jvp(function, xs[:count], xs[count:])[1]


@pytest.mark.slow
@pytest.mark.parametrize("program", SEEDS[::15], indirect=True)
def test_tangents_can_be_differentiated_and_partly_batched(program):
    function, count = program.function(wengert), len(program.arrays)
    inputs = tuple(map(wengert.tensor, program.arrays))
    tangents = tangent_function(function, count)
    for check in (check_reverse, check_forward):
        check(tangents, program.arrays * 2)

    # One vector alone has a batch axis, so buffers gain theirs on the way.
    outputs, pullback = wengert.func.vjp(function, *inputs)
    for linear, vectors in [
        (lambda *directions: tangents(*inputs, *directions), weights_like(wengert, inputs, 2)),
        (lambda *seeds: pullback(seeds), weights_like(wengert, outputs, 1)),
    ]:
        first, second, *others = vectors
        samples = [linear(first, second * scale, *others) for scale in (1, -2)]
        dims = (None, 0, *[None] * len(others))
        got = wengert.vmap(linear, dims)(first, wengert.stack([second, second * -2]), *others)
        assert_same(got, [wengert.stack(each) for each in zip(*samples, strict=True)])
