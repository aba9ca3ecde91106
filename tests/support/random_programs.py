"""Seeded programs of views, in-place writes and arithmetic, as text that either library can run."""

import math
import random

import numpy as np

SHAPES = [(), (1,), (3,), (4,), (2, 3), (3, 3), (2, 1), (2, 3, 2), (0, 2)]
INPUTS = ("a", "b", "c")


class Program:
    """Draws one statement at a time, and runs it on `library` to learn its shape."""

    def __init__(self, seed, library, length=12):
        self.random = random.Random(seed)
        self.arrays = [self._values(self.random.choice(SHAPES)) for _ in INPUTS]
        self.lines = ["v0 = a * 1", "v1 = b.clone()", "v2 = T.zeros_like(c) + 0.5"]
        self.names = ["v0", "v1", "v2"]
        inputs = [library.tensor(each, requires_grad=True) for each in self.arrays]
        self.scope = {"T": library, **dict(zip(INPUTS, inputs, strict=True))}
        exec("\n".join(self.lines), self.scope)
        for _ in range(length):
            line = self._statement()
            try:
                exec(line, self.scope)
            except (RuntimeError, IndexError):  # a refused statement changes nothing
                continue
            self.lines.append(line)
            if line.startswith(f"v{len(self.names)} ="):
                self.names.append(f"v{len(self.names)}")

    def function(self, library):
        scope = {"T": library}
        exec(str(self), scope)
        return scope["program"]

    def __str__(self):
        body = "".join(f"    {line}\n" for line in self.lines)
        return f"def program(a, b, c):\n{body}    return {', '.join(self.names)}\n"

    def _values(self, shape):
        return np.array([self.random.uniform(0.3, 1.2) for _ in range(math.prod(shape))]).reshape(
            shape
        )

    def _key(self, shape):
        items = []
        for size in shape[: self.random.randint(0, len(shape))]:
            items.append(self.random.choice([":", "1:", ":-1", "::2", "None, :"]))
            if size and self.random.random() < 0.4:
                items[-1] = str(self.random.randrange(-size, size))
        return ", ".join(items) or "..."

    def _view(self, name):
        shape = tuple(self.scope[name].shape)
        order = self.random.sample(range(len(shape)), len(shape))
        choices = [f"[{self._key(shape)}]"] * 4 + [f".permute({order})", ".reshape(-1)"]
        choices += [".unsqueeze(0)", ".squeeze()", ".contiguous()", ".diagonal()"]
        return name + self.random.choice([*choices, f".expand({(2, *shape)})[1]"])

    def _operand(self, shape):
        """A fresh value that broadcasts to `shape`."""
        name = self.random.choice([*self.names, *INPUTS])
        if tuple(self.scope[name].shape) in (shape, shape[-1:]):
            return f"({name} + 0.25)"
        return self.random.choice([f"({name} + 1).sum().cos()", "0.75"])

    def _statement(self):
        name, fresh = self.random.choice(self.names), f"v{len(self.names)}"
        shape = tuple(self.scope[name].shape)
        key = self._key(shape)
        other = self._operand(shape)
        part = self._operand(tuple(eval(f"{name}[{key}].shape", self.scope)))
        index = (
            f"T.tensor({self.random.sample(range(shape[0]), min(2, shape[0]))})" if shape else ""
        )
        choices = [f"{fresh} = {self._view(name)}"] * 6
        choices += [f"{fresh} = {name} + {other}", f"{fresh} = ({name} + 0).sin() * {other}"]
        choices += [f"{name}.mul_({other})", f"{name}.add_({other})", f"{name}.sin_()"]
        choices += [f"{name}[{key}] = {part}", f"{name}[{key}] *= {part}", f"{name}[{key}].zero_()"]
        choices += [f"{name}.unsqueeze_(0)", f"{name}.transpose_(0, -1)"]
        if shape and shape[0]:
            choices += [f"{name}[{index}] = {self._operand(shape[1:])}", f"{name}[{index}] += 1"]
        return self.random.choice(choices)
