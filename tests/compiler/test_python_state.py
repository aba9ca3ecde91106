"""Wherever Python keeps a number, a compiled step neither misses a change nor loses a store."""

import warnings

import pytest

import wengert

from compiler.python_state import NAMES, PLACES
from compiler.scenarios import held

every_place = pytest.mark.parametrize("place", PLACES.values(), ids=PLACES)


def observed(place, body, decorator, settings):
    """What the step gives and the place holds, on each call; and the step."""
    scope, seen = dict(NAMES), []
    exec(place.setup, scope)
    try:
        exec(f"def step(x):\n    {body}", scope)
        step = decorator(scope["step"])
        for x, stored in settings:
            if stored is not None:
                exec(place.storing(stored), scope)
            result, kept = step(wengert.tensor(float(x))), eval(place.read, scope)
            seen.append((result.item(), kept, type(kept)))
    finally:
        exec(place.undo, scope)
    return seen, step


def compare(place, body, settings):
    wanted, _ = observed(place, body, lambda step: step, settings)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        got, step = observed(place, body, wengert.compile, settings)
    assert got == wanted
    assert len({kept for _, kept, _ in wanted}) > 1
    assert bool(caught) == bool(step.report().eager_calls)
    return step.report()


@every_place
def test_a_change_is_noticed(place):
    settings = [(1, stored) for stored in (None, None, 3, None, 2)]
    report = compare(place, f"return x * {place.read}", settings)
    assert not report.eager_calls, report.reasons


@every_place
def test_a_store_is_made_on_every_call_and_of_a_plain_number(place):
    """The first calls store what is there already, so that they look as if they changed nothing."""
    settings = [(2, 2.0), *[(x, None) for x in held(2, 3)]]
    compare(place, place.storing("x.item()") + "; return x + 1", settings)


@every_place
def test_a_store_is_noticed_though_the_place_is_first_followed_after_it(place):
    """`getattr` makes the guards follow every attribute, and so one that was just added."""
    body = place.storing(f"(5 - {place.read})") + "\n    return x + getattr(x, 'ndim')"
    compare(place, body, [(1, stored) for stored in (None, None, None, 4)])
