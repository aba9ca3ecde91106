"""Drawing one random program: a step, or a script with a training loop."""

import contextlib
import io
import itertools
import random
import re
import warnings
from pathlib import Path

import numpy as np

import wengert
from wengert import optim

from compiler import fuzz_python as python, fuzz_tensors as tensors
from compiler.fuzz_tensors import Spec, make
from compiler.python_state import NAMES, PLACES

WORLD_FILE = Path(__file__).with_name("fuzz_world.py")
WORLD = compile(WORLD_FILE.read_text(), WORLD_FILE, "exec")
GLOBALS = "count, total, last, left, right, SHIFT, group"

FORMS = ["step"] * 6 + ["script", "function"]
TRAINING = {
    "backward": ["loss.backward()"],
    "grad": ["results.append(T.autograd.grad(loss, weight))"],
    "optimizer": ["optimizer.zero_grad()", "loss.backward()", "optimizer.step()"],
}
ENDINGS = ["none", "outside", "outside", "optimizer", *TRAINING]
OPTIMIZERS = [
    lambda weights: optim.SGD(weights, 2**-6),
    lambda weights: optim.SGD(weights, 2**-6, momentum=0.5),
    lambda weights: optim.SGD(weights, 2**-6, weight_decay=0.25),
    lambda weights: optim.Adam(weights, 2**-6, eps=0.5),  # a small eps would magnify rounding
]
SCHEDULERS = [
    lambda optimizer: optim.lr_scheduler.StepLR(optimizer, 3, 0.5),
    lambda optimizer: optim.lr_scheduler.LambdaLR(optimizer, lambda epoch: 1 / (epoch + 1)),
    lambda optimizer: optim.lr_scheduler.CosineAnnealingLR(optimizer, 20),
]


def indented(lines, depth=1):
    return [" " * depth + line for line in lines]


def is_ctrl_c(error):
    """A program's own KeyboardInterrupt has arguments."""
    return isinstance(error, KeyboardInterrupt) and not error.args


class Program:
    """Draws one statement at a time, and keeps it if it runs."""

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        choice, shape = self.random.choice, self._shape()
        self.specs = {name: self._spec(shape) for name in ("a", "b", "c")}
        self.specs["buffer"] = self._spec(shape)._replace(tracked=False, layout="plain")
        self.specs["weight"] = Spec(shape, "float64", "plain", True)
        self.form, self.loop = choice(FORMS), choice(python.LOOPS)
        self.ending = choice(ENDINGS if self.form == "step" else [*TRAINING])
        self.optimizer, self.scheduler = choice(OPTIMIZERS), choice(SCHEDULERS)
        # The optimizer rounds, and the buffer keeps what the call before wrote.
        self.rough = {"buffer"} | ({"weight"} if self.ending == "optimizer" else set())
        self.names, self.epsilon, self.numbers = list(self.specs), 2.0**-52, itertools.count()
        places = self.random.sample(list(PLACES.values()), choice([0, 0, 1, 1, 2, 3]))
        self.places = [place.numbered(number) for number, place in enumerate(places)]
        self.store_share = choice([0, 0, 0.15]) if places else 0
        self.python_share = choice([0, 0.3, 0.6, 0.9])
        # With few kinds, statements meet each other's state, and some programs have no break.
        self.kinds = self.random.sample(python.KINDS, choice([1, 2, 3, 6]))
        with self.world() as self.scope:
            self.scope.update({name: make(self.specs[name], 0, False) for name in "abc"})
            self.scope.update(p=0.25, i=0, arr=np.ones(4), s=np.float64(1), n=1, cell=0)
            self.scope.update(one=self.scope["pool"][0], two=self.scope["pool"][1])
            self._note_precision(*[self.scope[name] for name in self.names])
            self.lines = self._body()
        self.read_after = self.random.sample(self.names, 2)

    @contextlib.contextmanager
    def world(self):
        """The program's globals. What it prints goes to `output` among them."""
        with contextlib.ExitStack() as stack:
            output = stack.enter_context(contextlib.redirect_stdout(io.StringIO()))
            stack.enter_context(warnings.catch_warnings(action="ignore"))
            stack.enter_context(wengert.enable_grad())
            stack.callback(random.setstate, random.getstate())
            stack.callback(np.random.set_state, np.random.get_state())
            for seed in (random.seed, np.random.seed, wengert.manual_seed):
                seed(self.seed)
            scope = NAMES | {"__name__": "__main__", "output": output}
            exec(WORLD, scope)
            scope["buffer"] = make(self.specs["buffer"], 2, False)
            scope["weight"] = make(self.specs["weight"], 1, False)
            optimizer = scope["optimizer"] = self.optimizer([scope["weight"]])
            scope.update(scheduler=self.scheduler(optimizer), group=optimizer.param_groups[0])
            for place in self.places:
                exec(place.setup, scope)
                stack.callback(exec, place.undo, scope)
            yield scope

    def __str__(self):
        """`peek` shows the variables that the program rebinds. `main` gives a step or is a loop."""
        start = ["cell = 0", f"peek = lambda: [cell, {GLOBALS}]"]
        if self.form == "step":
            body = [f"global {GLOBALS}", "nonlocal cell", "n = 1", *self.lines]
            lines = [*start, f"def step({python.ARGUMENTS}):", *indented(body), "return step"]
        else:
            lines = [*start, "n = 1"]
            for line in self.loop:
                lines += indented(self.lines, line.index(".")) if line.endswith("...") else [line]
            lines.append(f"kept.after = [n, {', '.join(self.read_after)}]")
        shared = f"global {GLOBALS}, cell, n"
        if self.form != "script":
            lines = ["def main():", *indented([f"global {GLOBALS}, peek", *lines])]
            shared = f"global {GLOBALS}; nonlocal cell, n"
        text = "\n".join(lines).replace("DECLARE", shared) + "\n"
        return re.sub(r"(?m)^ +", lambda spaces: spaces[0] * 4, text)

    def _body(self):
        exits = [] if self.form == "step" else ["break", "continue", "continue"]
        exits += [] if self.form == "script" else ["return [Z], [E]"]
        most = 8 if self.python_share else 22
        lines = self._statements(self.random.randint(3, most), 0, exits)
        results = self.random.sample(self.names, 3) + self.names[-2:]
        ending = [f"results = [{', '.join(results)}]"]
        if self.ending in TRAINING:
            ending += ["loss = loss_of(results, weight)", *TRAINING[self.ending]]
            ending += ["results += [loss, loss.item()]"]
        for line in ending:
            self._runs(line)
            lines.append(line)
            if self.random.random() < self.python_share / 2:
                lines += self._statements(self.random.randint(1, 2), 0, exits)
        reads = ", ".join(place.read for place in self.places[:1])
        end = "return" if self.form == "step" else "kept.outcome ="
        return [*lines, f"{end} [*results, {self.names[-1]}], [n, {reads}]"]

    def _statements(self, count, depth, exits):
        lines, chance = [], self.random.random
        for _ in range(count):
            if chance() < self.store_share:
                lines += self._place_store()
            elif chance() >= self.python_share:
                lines += self._tensor_statement()
            elif depth < 2 and chance() < 0.15:
                lines += self._block(depth, exits)
            elif exits and chance() < 0.06:
                condition = self.random.choice("QUU")
                lines += [self._expanded(f"if {condition}: {self.random.choice(exits)}", [])]
            else:
                lines += self._python_statement()
        return lines

    def _block(self, depth, exits):
        lines, own, header = [], f"w{next(self.numbers)}", ""
        for line in self.random.choice(python.BLOCKS):
            if line != " ...":
                lines.append(re.sub(r"\bown\b", own, self._expanded(line, [])))
                header = header if line.startswith(" ") else line
                continue
            inner_exits = [] if header.startswith("def") else exits
            if header.startswith(("for", "while")):
                inner_exits = [*exits, "break", "continue"]
            names = list(self.names)
            with wengert.set_grad_enabled(wengert.is_grad_enabled() and "no_grad" not in header):
                body = self._statements(self.random.randint(1, 3), depth + 1, inner_exits)
            lines += indented(body or ["pass"])
            if not header.startswith("with T."):  # what the body binds may be unbound after it
                kept = self.names[len(names) :][-1:]
                lines += [f" kept.items.append({name})" for name in kept]
                self.names = names
        return lines

    def _python_statement(self):
        template, operands = self.random.choice(self.random.choice(self.kinds)), []
        number = next(self.numbers)
        line = self._expanded(template, operands)
        line = re.sub(r"\bnew\b", f"v{number}", re.sub(r"\bown\b", f"w{number}", line))
        if not self._runs(line):
            return []
        is_rough = not self.rough.isdisjoint(operands)
        return [line] if "new = " not in template or self._adopt(f"v{number}", is_rough) else []

    def _place_store(self):
        place, value = self.random.choice(self.places), self.random.choice(python.STORED)
        line = place.storing(self._expanded(value, []).replace("R", place.read))
        return [line] if self._runs(line) else []

    def _expanded(self, template, operands):
        """With the words of `fuzz_python.py` filled in. `operands` gets the tensors for each Z."""

        def word(match):
            if match[0] == "Z":
                operands.append(self.random.choice(self.names))
                return operands[-1]
            if match[0] == "X":
                exact = [x for x in self.names if x not in self.rough]
                return self.random.choice([x for x in exact if self._is_real(x)] or ["ramp"])
            return self._expanded(self.random.choice(python.WORDS[match[0]]), operands)

        return re.sub(r"\b[XZEJQUWO]\b", word, template)

    def _is_real(self, name):
        return not self.scope[name].is_complex()

    def _tensor_statement(self):
        kind = self.random.choice(tensors.KINDS)
        template = self.random.choice(kind)
        exact_only = kind in (tensors.SHARP, tensors.ROUNDED_SHARP)
        names = [name for name in self.names if not (exact_only and name in self.rough)]
        x, y = self.random.choice(names + names[-2:] * 2), self.random.choice(names)
        line, fresh = self._filled(template, x, y), f"v{next(self.numbers)}"
        is_rough = x in self.rough or (y in self.rough and "Y" in template)
        is_rough |= kind in (tensors.ROUNDED, tensors.ROUNDED_SHARP) or not self._is_real(x)
        if kind is tensors.WRITES:
            stays_exact = not is_rough or x in self.rough
            return [line] if stays_exact and self._runs(line) else []
        line = f"{fresh} = {line}"
        return [line] if self._runs(line) and self._adopt(fresh, is_rough) else []

    def _runs(self, line):
        try:
            exec(line, self.scope)
        except BaseException as error:
            if isinstance(error, SyntaxError) or is_ctrl_c(error):
                raise
            return False
        return True

    def _adopt(self, name, is_rough):
        """Whether later statements may use this new tensor."""
        values = self.scope[name].detach().resolve_conj().numpy()
        if values.size > 5000 or (abs(values[np.isfinite(values)]) > self.scope["LARGEST"]).any():
            return False
        self._note_precision(self.scope[name])
        self.names.append(name)
        self.rough |= {name} if is_rough else set()
        return True

    def _filled(self, template, x, y):
        choice, shape = self.random.choice, self.scope[x].shape
        dim = self.random.randrange(len(shape) or 1)
        size = shape[dim if "D" in template else 0] if shape else 0
        items = [
            choice([":", "1:", ":-1", "::2", "None, :", str(self.random.randint(-n, n))])
            for n in shape[: self.random.randint(0, len(shape))]
        ]
        indices = [self.random.randrange(size or 1) for _ in range(self.random.randint(1, 4))]
        number = choice(tensors.NUMBERS + [place.read for place in self.places] * 4)
        if self.random.random() < self.python_share:
            number = f"({self._expanded(choice(['n', 'E']), [])})"
        words = {"X": x, "Y": y, "N": number, "D": str(dim)}
        words |= {"K": ", ".join(items) or "...", "I": f"T.tensor({indices})"}
        return re.sub(r"\b[XYNDKI]\b", lambda match: words[match[0]], template)

    def _shape(self):
        shape = [
            self.random.choice(tensors.SIZES)
            for _ in range(self.random.choice([0, 1, 1, 2, 2, 2, 3]))
        ]
        if shape and self.random.random() < 0.4:
            shape[self.random.randrange(len(shape))] = self.random.choice(tensors.LONG_SIZES)
        return tuple(shape)

    def _spec(self, shape):
        choice = self.random.choice
        shape = choice([shape] * 4 + [shape[1:], shape[::-1], tuple(choice([1, n]) for n in shape)])
        dtype = choice(tensors.DTYPES)
        is_tracked = "float" in dtype and self.random.random() < 0.5
        return Spec(shape, dtype, choice(tensors.LAYOUTS), is_tracked)

    def _note_precision(self, *values):
        for x in values:
            if x.is_floating_point():
                self.epsilon = max(self.epsilon, wengert.finfo(x.dtype).eps)
