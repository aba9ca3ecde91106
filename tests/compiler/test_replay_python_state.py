"""A compiled function does what the eager one does, whatever Python state changes between calls."""

import collections
import contextlib
import dataclasses
import enum
import functools
import operator
import types

import numpy as np
import pytest

import wengert

from compiler.scenarios import assert_replays, data, held

SCALE = 1.0
NATIVE = []
native = NATIVE.append


@native
def global_read_by_a_called_function(compile):
    global SCALE

    def scaled(x):
        return x * SCALE

    f, seen = compile(lambda x: scaled(x) + 1), []
    for i, scale in enumerate(held(1.0, 2.5, 0.0)):
        SCALE = scale
        seen.append(f(data(i, 3)))
    return seen


@native
def closure_cell_and_nested_containers(compile):
    power, config, seen = 2, {"terms": [1.0, {"absolute": False}]}, []

    @compile
    def f(x):
        return sum(
            (x.abs() if config["terms"][1]["absolute"] else x) ** power for _ in config["terms"]
        )

    for i, change in enumerate(held(0, 1, 2, 3)):
        power = 2 + (change == 1)
        config["terms"][1]["absolute"] = change != 1
        config["terms"][2:] = [None] * (change == 3)
        seen.append(f(data(i, 3)))
    return seen


@native
def equal_numbers_of_other_types_and_signs(compile):
    f = compile(lambda x, k=7: (x * k, 1 / (x * k)))
    return [f(wengert.tensor([True]), k=k) for k in held(1, 1.0, True, 0.0, -0.0, np.float32(2))]


@native
def attributes_of_every_kind(compile):
    class Base:
        shift = 1.0

        @property
        def doubled(self):
            return 2 * self.shift

        @staticmethod
        def bend(x):
            return x.sin()

        def __call__(self, x):
            return self.bend(x) * self.doubled

    class Model(Base):
        pass

    @dataclasses.dataclass(slots=True)
    class Options:
        gain: float

    model, options, space, seen = Model(), Options(1.0), types.SimpleNamespace(a=0.0), []
    f = compile(lambda x: model(x) * options.gain + space.a)
    changes = [
        lambda: setattr(Base, "shift", 2.0),
        lambda: setattr(Model, "shift", 3.0),
        lambda: setattr(model, "shift", 4.0),
        lambda: setattr(Base, "bend", staticmethod(wengert.cos)),
        lambda: setattr(options, "gain", 5.0),
        lambda: setattr(space, "a", 6.0),
        lambda: setattr(Model, "__call__", lambda self, x: -x),
    ]
    for change in changes:
        seen += [f(data(i, 2)) for i in range(3)]
        change()
    return [*seen, f(data(0, 2))]


@native
def attribute_names_that_are_computed(compile):
    layers, seen = types.SimpleNamespace(gain0=1.0, gain1=2.0), []
    f = compile(lambda x: sum(x * getattr(layers, f"gain{i}", 0.0) for i in range(3)))
    for name in ("gain1", "gain2"):
        seen += [f(data(i, 2)) for i in range(3)]
        setattr(layers, name, 7.0)
    return [*seen, f(data(0, 2))]


@native
def attribute_of_a_module_a_function_and_a_tensor(compile):
    settings, w, seen = types.ModuleType("settings"), data(0, 2), []

    def helper():
        pass

    settings.gain = helper.gain = w.gain = 1.0
    f = compile(lambda x: x * w * settings.gain * helper.gain * w.gain)
    for owner in (settings, helper, w):
        seen += [f(data(i, 2)) for i in range(3)]
        owner.gain = 2.0
    return [*seen, f(data(0, 2))]


@native
def wrappers_defaults_generators_and_local_classes(compile):
    weights, seen = [1.0, 2.0], []
    Pair = collections.namedtuple("Pair", "first second")
    Mode = enum.Enum("Mode", "UP DOWN")

    def terms(x, weights=weights):
        for weight in weights:
            yield weight * x

    @contextlib.contextmanager
    def untracked():
        with wengert.no_grad():
            yield

    total = functools.partial(functools.reduce, operator.add)

    @compile
    @wengert.no_grad()
    def f(x, mode):
        import math as local_math

        with untracked():
            return Pair(total(terms(x)) * local_math.pi, {"up": mode is Mode.UP})

    for i, (weight, mode) in enumerate(held((2.0, Mode.UP), (3.0, Mode.UP), (3.0, Mode.DOWN))):
        weights[1] = weight
        seen.append(f(data(i, 2), mode))
    return seen


@native
def functions_as_arguments_and_compiled_methods(compile):
    class Solver:
        def __init__(self, rate):
            self.rate = rate

        @compile
        def advance(self, x, field):
            return x + self.rate * field(x)

    settings = held((1.0, 1), (1.0, 2), (0.5, 2))
    return [Solver(rate).advance(data(0, 2), lambda x, k=k: x**k) for rate, k in settings]


@native
def contents_of_a_numpy_array(compile):
    table, seen = np.ones(2), []
    f = compile(lambda x: x.squeeze() * wengert.from_numpy(table) + np.linalg.norm(table))
    for i, table[0] in enumerate(held(1.0, 3.0)):
        seen.append(f(data(i, 2)))
    return seen


@native
def tensors_that_are_rebound_need_no_new_recording(compile):
    batch, seen = None, []
    f = compile(lambda: batch["x"] * 2)
    for i in range(30):
        batch = {"x": data(i, 2)}
        seen.append(f())
    return seen


@native
def a_print_on_a_line_that_does_not_run(compile):
    @compile
    def f(x, verbose=False):
        if verbose:
            print(x)
        return x + 1

    return [f(data(i, 2)) for i in range(3)]


@native
def modes(compile):
    w, seen = data(0, 2).requires_grad_(), []
    f = compile(lambda: ((w * 2).requires_grad, wengert.ones(1)))
    for enabled, dtype in held(
        (True, wengert.float32), (False, wengert.float32), (True, wengert.float64)
    ):
        wengert.set_default_dtype(dtype)
        with wengert.set_grad_enabled(enabled):
            seen.append(f())
    return seen


@native
def results_in_a_dataclass(compile):
    @dataclasses.dataclass(frozen=True)
    class Result:
        values: object
        extra: object

    Extra = types.SimpleNamespace
    f = compile(lambda x: Result(x * 2, Extra(total=x.argmax().item())))
    return [[each.values, vars(each.extra)] for each in [f(data(i, 3)) for i in range(4)]]


@pytest.mark.parametrize("scenario", NATIVE)
def test_replays_and_matches_eager(scenario):
    assert_replays(scenario)
