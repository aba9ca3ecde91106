import pytest

from wengert._compiler import backend
from wengert._compiler.backend.passes import simplify
from wengert._compiler.guards.live import PythonValues
from wengert._compiler.ir import Opcode
from wengert._compiler.loops import body
from wengert._compiler.replay.objects import ObjectWriter
from wengert._compiler.segments import Break
from wengert._compiler.tracing.tracer import Tracer

from compiler import fuzzer
from compiler.fuzz_program import Program


@pytest.mark.parametrize("first", range(0, 160, 40))
@pytest.mark.slow
def test_random_programs_match_eager(first):
    texts, reports = zip(*map(fuzzer.check, range(first, first + 40)), strict=True)
    assert not any(texts), "\n\n".join(filter(None, texts))
    assert sum(report.replays for each in reports for report in each) > 2 * len(reports)


def test_random_loops_replay():
    loops = [program for program in map(Program, range(40)) if program.form != "step"]
    replays = [sum(report.replays for report in fuzzer.compare(each)[1]) for each in loops]
    assert sum(replays) > len(loops)


def is_found(fault, *, containing="", saying=""):
    """Whether a program with that text differs in that way with the fault, and not without it."""
    for program in map(Program, range(1000)):
        if containing in str(program):
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(*fault)
                found, _ = fuzzer.compare(program)
            if any(saying in each for each in found) and not fuzzer.compare(program)[0]:
                return True
    return False


def test_the_fuzzer_finds_a_wrong_op():
    translate = simplify._Translator.translate

    def wrongly(self, value):
        if value.op is Opcode.SUB:
            value.op = Opcode.ADD
        return translate(self, value)

    assert is_found((simplify._Translator, "translate", wrongly), containing=" - ", saying="values")


def test_the_fuzzer_finds_a_missing_guard():
    assert is_found((PythonValues, "specialize_inputs", lambda *_: None))


@pytest.mark.parametrize("where", ["places", "state", "variables"])
def test_the_fuzzer_finds_a_lost_store(where):
    assert is_found((ObjectWriter, "write_stores", lambda _: None), saying=f", {where}")


def test_the_fuzzer_finds_wrong_output():
    initialize = Break.__init__

    def wrongly(self, *parts):
        initialize(self, *parts)
        if self.function is print:
            self.args = self.args[1:]

    assert is_found((Break, "__init__", wrongly), containing="print(", saying=", output")


def test_the_fuzzer_finds_a_loop_that_ignores_break():
    assert is_found((body, "BREAK", body.CONTINUE), containing=": break")


def fail(*args, **kwargs):
    raise RuntimeError("planted")


def test_the_fuzzer_finds_a_failed_build():
    assert is_found((backend, "build", fail), saying="no native code")


def test_the_fuzzer_finds_a_crash_of_the_recorder():
    assert is_found((Tracer, "operate", fail), saying="recording it failed")
