"""Seeded random steps, called many times eagerly and compiled while the world around them changes.

`python -m compiler.fuzzer FIRST COUNT`, in `tests`, prints each program on which the two differ.

A value is *exact* if both must give the same bits. Only those go into ops that would turn a
difference in rounding into a large one, such as `floor`, a comparison or a division.

Most steps also read and store numbers in a few of the places that `python_state.py` lists.
"""

import collections
import contextlib
import math
import random
import re
import sys
import types
import warnings

import numpy as np

import wengert
from wengert.utils.checkpoint import checkpoint

from compiler.backend.fuzzer import limits_for
from compiler.python_state import NAMES, PLACES

SIZES = [0, 1, 1, 2, 2, 3, 3, 3, 4, 5, 7]
LONG_SIZES = [8, 17, 33, 67, 130]
DTYPES = ["float32"] * 8 + ["float64"] * 8 + ["int64"] * 2
DTYPES += ["int32", "int8", "uint8", "bool", "float16", "complex128"]
LAYOUTS = ["plain"] * 5 + ["transposed", "stepped", "offset", "expanded"]
SPECIAL = [0.0, -0.0, math.inf, -math.inf, math.nan]
CALLS = 7
LARGEST = 100


def texts(listed):
    return [each.strip() for each in listed.split(";")]


# X and Y stand for tensors, N for a number, D for a dim of X, K for a key and I for indices.
VIEWS = texts("""
    X[K]; X[K]; X[K]; X.transpose(D, -1); X.unsqueeze(D); X.squeeze(); X.reshape(-1); X.detach();
    X.diagonal(); X.unfold(D, 2, 1).select(-1, 1); X.movedim(D, 0); X.contiguous(); X.unbind(D)[-1];
    X.chunk(2, D)[-1]; X.flatten(0, D); X.expand(2, *X.shape)[1]""")
# Exact if their operands are, and harmless if not.
SMOOTH = texts("""
    X + Y; X - Y; X * Y; X * N; N - X; X + N; -X; X.clone(); X.flip(D); X.roll(1, D); X.square();
    T.cat([X, Y], D); T.stack([X, X * 2], D); X.index_select(D, I); X[I]; X.repeat(*[2] * X.ndim);
    X.tril(); F.pad(X, (1, 2), value=N); X.double(); T.full_like(X, N); T.add(X, Y, alpha=2);
    X.unsqueeze(D) * Y.unsqueeze(-1); X.expand(3, *X.shape) + 1; X * 2 if S.flag else X + Y;
    helper(X); X * T.rand(X.shape); F.dropout(X, 0.5, S.flag); X + T.randint(3, X.shape)""")
# Exact, and need exact operands.
SHARP = texts("""
    X / Y; N / X; X.floor(); X.round(); X.ceil(); X.trunc(); X.sign(); X.abs(); X.sqrt(); X > Y;
    X == Y; X <= N; X != X; T.where(X > Y, X, Y); X.masked_fill(X < N, N); X.bool(); X.float();
    X.clamp(-9, 9).nan_to_num().long(); X.half(); X.argmax(D); X.argmin(); X.sort(D).values; X % 2;
    ~X; X & Y; X ^ Y; X // Y; X.any(D); X.all(); X.isfinite(); X.gather(D, X.argsort(D)); X[X > 0];
    X.topk(1, D).values; X.reciprocal(); X[Y.isnan().sum()]; F.leaky_relu(X, N); X.max(D).indices;
    X + 1 if (X > 0).any() else X - 1; X * X.flatten()[0].item(); halve(X); X.cumsum(D);
    X.cumprod(D); Twice.apply(X)""")
# Inexact, and harmless on inexact operands.
ROUNDED = texts("""
    X.sum(D); X.sum(); X.mean(D, keepdim=True); X.sin(); X.cos(); X.tanh(); X.sigmoid(); X.erf();
    X @ Y; X @ X.mT; X.mT @ X; X.softmax(D); X.log_softmax(D); F.softplus(X); X.atan(); F.gelu(X);
    X.index_add(D, I, X.index_select(D, I)); X.logsumexp(D); T.lerp(X, Y, 0.25); F.silu(X);
    checkpoint(lambda x: x.sin() * x, X, use_reentrant=False); T.vmap(T.tanh)(X);
    T.func.jvp(T.sin, (X,), (X,))[1]; T.func.grad(lambda x: x.cos().sum())(X);
    T.autograd.grad((X * X).sum(), X, create_graph=True)[0];
    F.conv1d(X, T.ones(2, X.shape[-2], 2, dtype=X.dtype), padding=1)""")
# Inexact, and need exact operands. The sign of a zero from `maximum` or `amax` is left open.
ROUNDED_SHARP = texts("""
    X.exp(); X.log(); X.log1p(); X.expm1(); X.abs() ** N; X ** 3; X.rsqrt(); X.amax(D); X.min();
    T.maximum(X, Y); X.relu(); X.clamp(min=N); X.prod(D); X.var(D); X.norm(dim=D); X.log2();
    F.cross_entropy(X, (Y > 0).sum(-1)); F.max_pool1d(X, 2); X.hypot(Y); F.elu(X); X.lgamma()""")
WRITES = texts("""
    X.add_(Y); X.mul_(N); X.mul_(Y); X[K] = N; X[K] += 1; X[K] = Y.flatten()[-1] * 1; X.zero_();
    X.copy_(Y * 1); X[I] = N; X[I] += 1; X.neg_(); X.fill_(N); X.uniform_(); X[K].sub_(N)""")
NUMBERS = ["2", "0.5", "-1.5", "0", "p", "p", "(1 - p * 2)", "S.gain", "table['k']", "SHIFT"]
# What a step stores in a place, which R reads. The place may hold that value already.
STORED = texts("""
    2; 2.0; p; R; R % 3 + 1; X.flatten()[0].nan_to_num().clamp(-3, 3).item();
    (X.flatten()[0] > 0).sum().item() + 2; (X.flatten()[0] > 1).double().item() + 2""")
ENDINGS = ["none", "none", "backward", "grad", "optimizer", "outside", "outside"]

PRELUDE = """
def helper(x):
    return x * S.gain + SHIFT

def halve(x):
    for _ in range(3):
        if not (x > 1).any():
            break
        x = x / 2
    return x
"""


class Twice(wengert.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * 2

    @staticmethod
    def backward(ctx, v):
        return v * ctx.saved_tensors[0]


Spec = collections.namedtuple("Spec", "shape dtype layout tracked")


def make(spec, seed, special):
    """Values lie on a grid, which makes for ties and for zeros."""
    shape, layout = spec.shape, spec.layout if spec.shape else "plain"
    numbers = np.random.default_rng(seed)
    stored = {
        "transposed": shape[::-1],
        "stepped": (*shape[:-1], 2 * math.prod(shape[-1:])),
        "offset": tuple(n + 1 for n in shape),
        "expanded": (1, *shape[1:]),
    }.get(layout, shape)
    values = np.asarray(numbers.integers(-16, 17, stored) / 8)
    if spec.dtype.startswith("float") and special:
        values = np.where(numbers.random(stored) < 0.15, numbers.choice(SPECIAL, stored), values)
    if "int" in spec.dtype:
        values = np.asarray(values * 2).astype(np.int64)
    x = wengert.tensor(values.astype(spec.dtype))
    x = {
        "transposed": lambda: x.permute(*reversed(range(x.ndim))),
        "stepped": lambda: x[..., ::2],
        "offset": lambda: x[(slice(1, None),) * x.ndim],
        "expanded": lambda: x.expand(shape),
    }.get(layout, lambda: x)()
    return x.detach().requires_grad_(spec.tracked)


class Program:
    """Draws one statement at a time, and keeps it if it runs."""

    def __init__(self, seed):
        self.seed, self.random = seed, random.Random(seed)
        shape = self._shape()
        self.specs = {name: self._spec(shape) for name in ("a", "b", "c")}
        self.specs["buffer"] = self._spec(shape)._replace(tracked=False, layout="plain")
        self.specs["weight"] = Spec(shape, "float64", "plain", True)
        self.ending = self.random.choice(ENDINGS)
        # The optimizer rounds, and the buffer keeps what the call before wrote.
        self.rough = {"buffer"} | ({"weight"} if self.ending == "optimizer" else set())
        self.lines, self.names, self.epsilon = [], list(self.specs), 2.0**-52
        places = self.random.sample(list(PLACES.values()), self.random.choice([0, 1, 1, 2, 3]))
        self.places = [place.numbered(number) for number, place in enumerate(places)]
        self.stores = self.random.choice([0, 0, 0, 0.15]) if places else 0  # their share
        with self.world() as self.scope:
            self.scope.update({n: make(self.specs[n], 0, False) for n in "abc"}, p=0.25)
            self._note_precision(*[self.scope[name] for name in self.names])
            for _ in range(self.random.randint(3, 22)):
                self._try_store() if self.random.random() < self.stores else self._try_statement()
        self.results = self.random.sample(self.names, min(len(self.names), 3)) + self.names[-2:]

    @contextlib.contextmanager
    def world(self):
        weight = make(self.specs["weight"], 1, False)
        kind = random.Random(self.seed).choice([{}, {"momentum": 0.5}, {"weight_decay": 0.25}])
        scope = NAMES | {
            "F": wengert.nn.functional,
            "checkpoint": checkpoint,
            "Twice": Twice,
            "S": types.SimpleNamespace(gain=1.5, flag=True),
            "table": {"k": 2},
            "SHIFT": 0.25,
            "buffer": make(self.specs["buffer"], 2, False),
            "weight": weight,
            "optimizer": wengert.optim.SGD([weight], lr=2**-6, **kind),
            "loss_of": loss_of,
        }
        exec(PRELUDE, scope)
        with contextlib.ExitStack() as stack:
            for place in self.places:
                exec(place.setup, scope)
                stack.callback(exec, place.undo, scope)
            yield scope

    def __str__(self):
        results = f"[{', '.join(self.results)}]"
        ending = {
            "backward": ["loss.backward()"],
            "grad": ["results.append(T.autograd.grad(loss, weight))"],
            "optimizer": ["optimizer.zero_grad()", "loss.backward()", "optimizer.step()"],
        }.get(self.ending, [])
        if ending:
            ending = ["loss = loss_of(results, weight)", *ending, "results += [loss, loss.item()]"]
        reads = f"[{', '.join(place.read for place in self.places[:1])}]"
        lines = [*self.lines, f"results = {results}", *ending, f"return results, {reads}"]
        return "def step(a, b, c, p):\n" + "".join(f"    {line}\n" for line in lines)

    def _shape(self):
        shape = [
            self.random.choice(SIZES) for _ in range(self.random.choice([0, 1, 1, 2, 2, 2, 3]))
        ]
        if shape and self.random.random() < 0.4:
            shape[self.random.randrange(len(shape))] = self.random.choice(LONG_SIZES)
        return tuple(shape)

    def _spec(self, shape):
        choice = self.random.choice
        shape = choice([shape] * 4 + [shape[1:], shape[::-1], tuple(choice([1, n]) for n in shape)])
        dtype = choice(DTYPES)
        return Spec(shape, dtype, choice(LAYOUTS), "float" in dtype and self.random.random() < 0.5)

    def _note_precision(self, *tensors):
        for x in tensors:
            if x.is_floating_point():
                self.epsilon = max(self.epsilon, wengert.finfo(x.dtype).eps)

    def _try_statement(self):
        kinds = [VIEWS] * 3 + [SMOOTH] * 4 + [SHARP] * 3 + [ROUNDED] * 3 + [WRITES] * 3
        kind = self.random.choice([*kinds, ROUNDED_SHARP])
        template = self.random.choice(kind)
        exact_only = kind in (SHARP, ROUNDED_SHARP)
        names = [name for name in self.names if not (exact_only and name in self.rough)]
        if not names:
            return
        x, y = self.random.choice(names + names[-2:] * 2), self.random.choice(names)
        line, fresh = self._filled(template, x, y), f"v{len(self.names)}"
        line = line if kind is WRITES else f"{fresh} = {line}"
        is_rough = x in self.rough or (y in self.rough and "Y" in template)
        is_rough |= kind in (ROUNDED, ROUNDED_SHARP) or "complex" in str(self.scope[x].dtype)
        if kind is WRITES and is_rough and x not in self.rough:
            return  # an exact value stays so
        try:
            exec(line, self.scope)
        except (RuntimeError, IndexError, TypeError, ValueError):
            return
        if kind is not WRITES:
            values = describe(self.scope[fresh])[0]
            if values.size > 5000 or (abs(values[np.isfinite(values)]) > LARGEST).any():
                return
            self._note_precision(self.scope[fresh])
            self.names.append(fresh)
            self.rough |= {fresh} if is_rough else set()
        self.lines.append(line)

    def _try_store(self):
        place, x = self.random.choice(self.places), self.random.choice(self.names)
        value = self.random.choice(STORED).replace("X", x).replace("R", place.read)
        if x not in self.rough:
            with contextlib.suppress(RuntimeError, IndexError, TypeError):
                exec(place.storing(value), self.scope)
                self.lines.append(place.storing(value))

    def _filled(self, template, x, y):
        choice, shape = self.random.choice, self.scope[x].shape
        dim = self.random.randrange(len(shape) or 1)
        size = shape[dim if "D" in template else 0] if shape else 0
        items = [
            choice([":", "1:", ":-1", "::2", "None, :", str(self.random.randint(-n, n))])
            for n in shape[: self.random.randint(0, len(shape))]
        ]
        indices = [self.random.randrange(size or 1) for _ in range(self.random.randint(1, 4))]
        numbers = NUMBERS + [place.read for place in self.places] * 4
        words = {"X": x, "Y": y, "N": choice(numbers), "D": str(dim)}
        words |= {"K": ", ".join(items) or "...", "I": f"T.tensor({indices})"}
        return re.sub(r"\b[XYNDKI]\b", lambda match: words[match[0]], template)

    def observe(self, decorator):
        """All that can be seen in each of a series of calls. It is the same series every time."""
        with self.world() as scope:
            return self._observe(decorator, scope)

    def _observe(self, decorator, scope):
        chance, specs = random.Random(self.seed), dict(self.specs)
        exec(str(self), scope)
        step, p, seen = decorator(scope["step"]), 0.25, []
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
        p_changes = chance.random() < 0.5
        wengert.manual_seed(self.seed)
        for call in range(CALLS):
            if call > 1 and chance.random() < 0.25:
                chance.choice(changes)()
            if call > 1 and self.places and chance.random() < 0.3:
                exec(chance.choice(self.places).storing(chance.choice([2, 3, 3, 0.5])), scope)
            p += 0.125 * p_changes
            special = call > 0 and chance.random() < 0.3
            arguments = [make(specs[name], chance.randrange(10**6), special) for name in "abc"]
            if call > 2 and chance.random() < 0.04:
                arguments[1] = arguments[0]
            state = [*arguments, scope["buffer"], scope["weight"]]
            seen.append(self._call(step, arguments, p, state))
            held = [eval(place.read, scope) for place in self.places]
            seen[-1]["places"] = str([(value, type(value)) for value in held])
            with wengert.no_grad():  # so that neither overflow nor NaN fills the calls to come
                for x in (scope["buffer"], scope["weight"], scope["weight"].grad):
                    if x is not None and x.is_floating_point():
                        x.nan_to_num_(1, 1, 1).clamp_(-2, 2)
        return seen, step

    def _call(self, step, arguments, p, state):
        try:
            results, reads = step(*arguments, p)
            facts = {"results": [describe(each) for each in results], "reads": str(reads)}
            tensors = [each for each in results if isinstance(each, wengert.Tensor)] + state
            facts["aliases"] = str([[(x is y, x._base is y) for x in tensors] for y in tensors])
            if self.ending == "outside":
                loss_of(results, state[-1]).backward()
        except Exception as error:
            facts = {"error": (type(error), str(error)[:60])}
        facts["state"] = [[describe(x), describe(x.grad), x._version] for x in state]
        facts["generator"] = hash(wengert.get_rng_state().numpy().tobytes())
        return facts


def loss_of(results, weight):
    tracked = [x for x in results if x.requires_grad and not x.is_complex()]
    # The sine of a huge number depends on its last bit, in which an inexact value may differ.
    terms = [x.clamp(-LARGEST, LARGEST).sin().sum() for x in tracked]
    return sum(terms, weight.cos().sum())


def describe(x):
    if isinstance(x, tuple):
        return [describe(each) for each in x]
    if not isinstance(x, wengert.Tensor):
        return np.array(x) if isinstance(x, float) else x
    strides = [step for step, size in zip(x.stride(), x.shape, strict=True) if size > 1]
    layout = x.dtype, tuple(x.shape), strides if x.numel() else None, x.requires_grad, x.is_leaf
    return [np.array(x.detach().resolve_conj().numpy()), str(layout)]


def arrays_in(tree):
    if isinstance(tree, (dict, list)):
        for item in tree.values() if isinstance(tree, dict) else tree:
            yield from arrays_in(item)
    elif isinstance(tree, np.ndarray):
        yield tree


def differences(got, wanted, tolerance, place):
    if isinstance(wanted, dict) and got.keys() != wanted.keys():
        yield f"{place}: {got.get('error', 'no error')} instead of {wanted.get('error', 'none')}"
    elif isinstance(wanted, dict):
        for key in wanted:
            yield from differences(got[key], wanted[key], tolerance, f"{place}, {key}")
    elif type(got) is type(wanted) is list and len(got) == len(wanted):
        for number, pair in enumerate(zip(got, wanted, strict=True)):
            yield from differences(*pair, tolerance, f"{place}[{number}]")
    elif type(got) is type(wanted) is np.ndarray and got.shape == wanted.shape:
        slack = tolerance if wanted.dtype.kind in "fc" else 0
        with np.errstate(all="ignore"):
            wrong = ~np.isclose(got, wanted, 0, slack, equal_nan=True) if slack else got != wanted
        if wrong.any():
            yield f"{place}: {got[wrong][:6]} instead of {wanted[wrong][:6]}"
    elif type(got) is not type(wanted) or str(got) != str(wanted):
        yield f"{place}: {got} instead of {wanted}"


def check(seed):
    """What differs, and the compiled step's report."""
    with warnings.catch_warnings(), limits_for(seed):
        warnings.simplefilter("ignore")
        program = Program(seed)
        wanted, _ = program.observe(lambda step: step)
        got, step = program.observe(wengert.compile)
    found, scale = [], 1.0
    for call, (ours, theirs) in enumerate(zip(got, wanted, strict=True)):
        floats = [each for each in arrays_in(theirs) if each.dtype.kind in "fc"]
        scale = max([scale, *[float(abs(x[np.isfinite(x)]).max(initial=0)) for x in floats]])
        tolerance = program.epsilon ** (2 / 3) * 4 * scale
        found += differences(ours, theirs, tolerance, f"call {call}")
    report = step.report()
    found += [reason for reason in report.reasons if "native code" in reason]
    setup = "".join(f"{place.setup}\n" for place in program.places)
    text = f"seed {seed}: {program.specs}\n{setup}{program}" + "\n".join(found[:3])
    return text if found else None, report


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    totals = collections.Counter()
    for seed in range(first, first + count):
        text, report = check(seed)
        if text:
            print(text, end="\n\n", flush=True)
        totals.update(programs=1, different=bool(text), replays=report.replays)
        totals.update(recordings=report.recordings, eager_calls=report.eager_calls)
    print(dict(totals))
