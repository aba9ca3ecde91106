import operator

import pytest

from wengert._compiler.backend.passes import simplify
from wengert._compiler.guards.live import PythonValues
from wengert._compiler.ir import Opcode
from wengert._compiler.replay.objects import ObjectWriter

from compiler import fuzzer


@pytest.mark.parametrize("first", range(0, 200, 40))
@pytest.mark.slow
def test_random_steps_match_eager(first):
    texts, reports = zip(*map(fuzzer.check, range(first, first + 40)), strict=True)
    assert not any(texts), "\n\n".join(filter(None, texts))
    assert sum(map(operator.attrgetter("replays"), reports)) > 2 * len(reports)


def test_the_fuzzer_finds_a_wrong_op(monkeypatch):
    translate = simplify._Translator.translate

    def wrongly(self, value):
        if value.op is Opcode.SUB:
            value.op = Opcode.ADD
        return translate(self, value)

    monkeypatch.setattr(simplify._Translator, "translate", wrongly)
    assert any(fuzzer.check(seed)[0] for seed in range(100))


def test_the_fuzzer_finds_a_missing_guard(monkeypatch):
    monkeypatch.setattr(PythonValues, "specialize_inputs", lambda *_: None)
    assert any(fuzzer.check(seed)[0] for seed in range(100))


def test_the_fuzzer_finds_a_lost_store(monkeypatch):
    monkeypatch.setattr(ObjectWriter, "write_stores", lambda _: None)
    assert any("places" in (fuzzer.check(seed)[0] or "") for seed in range(200))
