"""Running a fuzzed program, eagerly or compiled, while the world around it changes."""

import contextlib
import math
import random
from unittest import mock

import numpy as np

import wengert
from wengert._compiler import budget
from wengert._compiler.loops import loop, training
from wengert._compiler.loops.rewrite import compile_with_loops
from wengert._core.state import process

from compiler.fuzz_compare import Snapshot, describe_error
from compiler.fuzz_program import is_ctrl_c
from compiler.fuzz_tensors import LAYOUTS, make, texts

CALLS = 8  # an int is live only from its fifth value on
FILE = "<program>"
STATE = texts("""
    S; table; events; stack; stats; marks; window; tally; groups; meter; slotted; pool; ramp; grid;
    box; array; advance""")


class Run:
    """`seen` has all that can be seen after each call or iteration. A seed fixes their inputs.

    It is compiled if it is given the eager run.
    """

    def __init__(self, program, eager=None):
        self.program, self.eager, self.is_compiled = program, eager, eager is not None
        self.carried = []  # at the start of each call: the values that differ by rounding
        self.chance, self.specs = random.Random(program.seed), dict(program.specs)
        self.seen, self.reports, self.arguments, self.snapshot = [], [], (), None
        self.p, self.p_step = 0.25, self.chance.choice([0, 0.125])
        self.array = self.chance.choice([None, None, np.ones(4)])  # None for a new one each time
        self.scalar = self.chance.choice([np.float64, np.float32, np.int64])
        with program.world() as self.scope:
            self.pair = self.scope["pool"][:2]
            if program.form == "step":
                self._step()
            else:
                self._loop()

    def _step(self):
        exec(compile(str(self.program), FILE, "exec"), self.scope)
        step = self.scope["main"]()
        step = wengert.compile(step) if self.is_compiled else step

        def call():
            outcome = step(*self.arguments)
            if self.program.ending == "outside":
                self.scope["loss_of"](outcome[0], self.scope["weight"]).backward()
            return outcome

        for number in range(CALLS):
            self._prepare(number)
            self._observe(call)
        self.reports += [step.report()] if self.is_compiled else []

    def _loop(self):
        """It starts again after a `break`, a `return` or an error, until the data runs out."""
        source, scope = str(self.program), self.scope

        def batches():
            for number in range(CALLS + 2):
                self._observe(lambda: None)
                self._prepare(number)
                yield self.arguments

        def call():
            exec(code, scope)
            return scope["main"]() if self.program.form == "function" else None

        feed = scope["feed"] = batches()
        with low_thresholds(self.program.seed):
            if self.is_compiled:
                code = compile_with_loops(source.encode(), FILE, is_script=True)
            else:
                code = compile(source, FILE, "exec")
            while feed.gi_frame is not None:
                self._observe(call)
            self.reports += [each.step.report() for each in training.training_loops() if each.step]

    def _prepare(self, number):
        chance, specs, scope, places = self.chance, self.specs, self.scope, self.program.places
        with wengert.no_grad():  # so that neither overflow nor NaN fills the calls to come
            for x in (scope["buffer"], scope["weight"], scope["weight"].grad):
                if x is not None and x.is_floating_point():
                    x.nan_to_num_(1, 1, 1).clamp_(-2, 2)
        self._start_alike()
        if number > 1 and chance.random() < 0.2:
            self._change_tensors_or_settings()
        if number > 1 and chance.random() < 0.3:
            self._change_python_state()
        if number > 1 and places and chance.random() < 0.2:
            exec(chance.choice(places).storing(chance.choice([2, 3, 3, 0.5])), scope)
        self.p += self.p_step
        special = number > 0 and chance.random() < 0.3
        a, b, c = [make(specs[name], chance.randrange(10**6), special) for name in "abc"]
        if number > 2 and chance.random() < 0.03:
            b = a
        array = np.empty(4) if self.array is None else self.array
        array[:] = [chance.randint(-8, 8) / 4 for _ in range(4)]
        scalar = self.scalar(chance.randint(0, 6) / 2)
        self.arguments = a, b, c, self.p, number, array, scalar, *self.pair

    def _start_alike(self):
        """What the last call left has been compared. Training can magnify its rounding at will."""
        scope, weight = self.scope, self.scope["weight"]
        states = [x for state in scope["optimizer"].state.values() for x in state.values()]
        tensors = [x for x in (scope["buffer"], weight, weight.grad, *states) if x is not None]
        arrays = [x.detach().numpy() for x in tensors]
        if self.is_compiled and len(self.carried) < len(self.eager.carried):
            for ours, theirs in zip(arrays, self.eager.carried[len(self.carried)], strict=False):
                if ours.shape == theirs.shape:
                    ours[...] = theirs
        self.carried.append([each.copy() for each in arrays])

    def _change_tensors_or_settings(self):
        chance, specs, scope = self.chance, self.specs, self.scope
        changes = [
            lambda: setattr(scope["S"], "gain", -scope["S"].gain),
            lambda: setattr(scope["S"], "flag", not scope["S"].flag),
            lambda: scope["table"].update(k=chance.choice([3, 2.0])),
            lambda: scope.update(SHIFT=chance.choice([0.0, -0.0, 1])),
            lambda: scope.update(buffer=make(specs["buffer"], chance.randrange(99), False)),
            lambda: scope["optimizer"].param_groups[0].update(lr=2**-7),
            lambda: setattr(scope["weight"], "grad", None),
            lambda: specs.update(a=specs["a"]._replace(layout=chance.choice(LAYOUTS))),
            lambda: specs.update(b=specs["b"]._replace(tracked=False)),
            lambda: specs.update(c=specs["c"]._replace(shape=specs["c"].shape[1:])),
        ]
        chance.choice(changes)()

    def _change_python_state(self):
        chance, scope = self.chance, self.scope
        objects = [*scope["pool"], scope["meter"], scope["slotted"]]
        changes = [
            lambda: setattr(self, "pair", chance.choices(objects, k=2)),
            lambda: setattr(self, "pair", [self.pair[0]] * 2),
            lambda: setattr(self, "array", chance.choice([np.ones(4, "f"), scope["array"][1:5]])),
            lambda: setattr(self.pair[0], "items", self.pair[1].items),
            lambda: scope.update(right=scope["left"]),
            lambda: scope.update(right=list(scope["right"])),
            lambda: scope.update(count=0, total=0),
            lambda: scope["events"].clear(),
            lambda: scope["ramp"].neg_(),
            lambda: scope["handles"].append(scope["weight"].register_hook(scope["keep_gradient"])),
            lambda: scope["layer"].register_forward_hook(scope["keep_output"]),
        ]
        chance.choice(changes)()

    def _observe(self, call):
        scope, outcome, facts = self.scope, None, {"error": None}
        try:
            outcome = call()
        except BaseException as error:
            if is_ctrl_c(error):
                raise
            facts["error"] = describe_error(error, hides_compiler=self.program.form == "step")
        facts["grad mode"] = wengert.is_grad_enabled()
        wengert.set_grad_enabled(True)
        facts["output"] = scope["output"].getvalue()
        scope["output"].seek(0)
        scope["output"].truncate()
        results, reads = outcome or vars(scope["kept"]).pop("outcome", (None, None))
        snapshot = self.snapshot = Snapshot(self.snapshot)
        exact = {name: scope[name] for name in STATE}
        exact |= {"reads": reads, "arguments": self.arguments[5:], "mean": scope["layer"].mean}
        tensors = [*self.arguments[:3], scope["buffer"], scope["weight"]]
        facts["tensors"] = snapshot.of(tensors)
        facts["versions"] = [x._version for x in (*tensors, scope["ramp"], scope["grid"])]
        facts["state"] = {name: snapshot.of(value) for name, value in exact.items()}
        facts["variables"] = snapshot.of(scope["peek"]())
        facts["results"] = snapshot.of(results, is_rough=True)
        facts["kept"] = snapshot.of([scope["kept"], [*scope["optimizer"].state.values()]], True)
        scope["kept"].items.clear()
        held = [self._held_in(place) for place in self.program.places]
        facts["places"] = str([(value, type(value)) for value in held])
        facts["others"] = str(
            [
                *(scope["cached"].cache_info(), scope["ticket"], scope["layer"].training),
                *(vars(scope["Meter"]).get("shared"), scope["scheduler"].last_epoch),
            ]
        )
        facts["generators"] = [
            hash(wengert.get_rng_state().numpy().tobytes()),
            *(random.random(), np.random.rand(), scope["numbers"].random()),
        ]
        self.seen.append(facts)

    def _held_in(self, place):
        try:
            return eval(place.read, self.scope)
        except AttributeError as error:  # a history that the program has stored under no_grad()
            return str(error)


@contextlib.contextmanager
def low_thresholds(seed):
    """Any loop that trains is compiled, and for two seeds in three, its rare paths too."""
    with (
        mock.patch.multiple(loop, COMPILE_SECONDS=-math.inf, COMPILE_ITERATIONS=0),
        mock.patch.object(loop, "INLINE_ITERATIONS", 1 + seed % 2),
        mock.patch.object(budget, "MISSES_TO_RECORD", 0 if seed % 3 else budget.MISSES_TO_RECORD),
        mock.patch.object(training, "_loops", {}),
        mock.patch.object(process, "on_training", None),
    ):
        yield
