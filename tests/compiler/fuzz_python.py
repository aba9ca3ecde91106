"""The fuzzer's Python statements, on the state in `fuzz_world.py`.

X stands for an exact tensor, Z for any tensor, E for an exact number, J for a small int that
changes, Q for a condition, U for one that seldom holds, W for a class of errors, and O for an
object that may have another name too. `new` is a new tensor's name, and `own` is a local.
"""

from compiler.fuzz_tensors import texts


def statements(listed):
    """One to a line or between bars, since they have semicolons of their own."""
    return [each.strip() for line in listed.strip().splitlines() for each in line.split(" | ")]


WORDS = {
    "E": texts("""
        2; 0.5; p; p; i; J; n; first(X); first(X); first(X); (X > 0).sum().item(); float(first(X));
        count % 5; total % 3; cell % 4; O.k % 3; box.k; stats['k'] % 3; len(events) % 3; stack[-1];
        len(right); window[0]; meter.half % 2; s; float(s); arr[1]; array[J]; (E + E); (E * p);
        (E if Q else E); max(E, E); abs(E); int(E); round(E, 1); math.floor(E); advance() % 3;
        box.call() % 3; box.made.k % 3; bump() % 3; ramp[J].item() % 4; group['lr']; tally[J]"""),
    "J": texts("""
        i % 3; i % 3; i // 2; (i % 4 - 2); count % 4; len(events) % 3; -1;
        (X > 0).sum().item() % 3; np.int64(i % 3)"""),
    "Q": texts("""
        S.flag; i % 2; i % 3 == 0; i > 5; i >= 0; p > 0.6; E > 1; first(X) > 0; (X > 0).any();
        one is two; left is right; count % 2; J in marks; last is None; not events;
        math.isnan(X.flatten()[0].item()); random.random() < 0.7; T.is_grad_enabled()"""),
    "U": texts("i == 3; i == 6; i == 7; i % 4 == 3; i > 5; (i > 2 and first(X) > 1); count == 7"),
    "W": texts("ValueError; ValueError; KeyError; KeyboardInterrupt; StopIteration; SystemExit"),
    "O": texts("one; two; one; two; meter; slotted; pool[0]; pool[i % 3]"),
}
# What a step stores in a place of `python_state.py`, which R reads. It may be there already.
STORED = texts("""
    2; 2.0; p; R; R % 3 + 1; first(X); (X.flatten()[0] > 0).sum().item() + 2;
    (X.flatten()[0] > 1).double().item() + 2""")

STORES = statements("""
    count += 1 | count += 1 | total += E | total = total * 0.5 + first(X) | cell += 1 | cell = E
    n = E | n += E | n, cell = cell % 3, n | last = E | last = X.detach() | last = None | SHIFT = E
    O.k += 1 | O.k = E | box.k = E | S.gain = E | S.flag = not S.flag | meter.half = E
    one.k, two.k = two.k, E | slotted.spare = E | setattr(box, f"k{J}", E) | vars(box)['k'] = E
    box.spare = E; del box.spare | vars(box).pop('k0', None) | Meter.shared = E
    n = getattr(slotted, 'spare', 1) | n = getattr(O, 'shared', 2) | meter.update(E)
    slotted.spare = E; del slotted.spare | stats['k'] += E | stats[J] = E | table['k'] = E
    stats.update(k=E, other=E) | n = stats.setdefault(J, E) | n = stats.pop(J, 0)
    stats['k'] = stats.pop('k') | n = len(stats) | n = sum(stats.values()) % 3 | tally[J] += 1
    groups[J].append(E) | marks.add(J) | marks.discard(J) | window.append(E) | window.rotate()
    events.append(E) | events.append((i, E)) | events.extend([E, 'x']) | events.clear()
    events.append(list(stats)) | del events[:-2] | events.insert(0, E) | events[-1:] = [E]
    stack.append(E); n = stack.pop(0) | stack.append(E); stack.pop() | stack[i % 3] = E
    stack.reverse() | stack.sort() | stack[0], stack[-1] = stack[-1], E | n = sum(stack)
    left.append(E) | right.append(E); n = left[-1] | left[0] = E; n = right[0] | left += [E]
    left, right = right, left | right = left | right = left[:] | O.items.append(E)
    one.items.append(E); n = len(two.items) | one.items = two.items | pool.reverse()
    O.items = [] | O.items += [E] | events.append(O) | events.append(one.items is two.items)
    kept.total += Z.flatten()[0].item() | kept.items.append(Z.detach()) | kept.last = Z
    kept.items.append(Z.tolist()) | kept.named[J] = Z * 2 | kept.last = (Z, [Z], {'k': Z[None]})
    box.t = box.t * 0.5 + E | box.t.add_(E) | box.t += first(X) | new = box.t * E | new = box.t
    layer.mean = layer.mean / 2 + E | new = layer.mean + 1 | layer.train(bool(Q))
""")
OBJECTS = statements("""
    box.made = Meter(E) | box.made = Slotted(E) | box.made.items.append(E) | pool[0] = Meter(E)
    own = [E]; events.append(own); events.append(own) | own = [E]; own.append(own); last = own
    own = Meter(E); random.random(); own.update(E); box.made = own
    own = [E]; opaque(lambda: own.append(count)); own.append(E); events.append(own)
    own = {'k': E}; alias = own; print(own); alias['k'] = E; n = own['k']
    own = {'a': (E, [E]), J: {1}}; last = own | last = types.SimpleNamespace(k=E, t=X.detach())
    box.call = counter(E) | box.call = lambda k=E: k | box.call = lambda: n | box.call = advance
    box.call = functools.partial(max, E, 1) | box.call = Meter(E).update(E).items.__len__
    own = counter(E); own(); print(own()); n = own() | last = [lambda: j + n for j in range(2)]
    box.source = iter([E, E, E]) | box.source = countdown(3) | n = next(box.source, 1)
    box.source = (j * p for j in range(3)) | box.source = map(abs, [E, E]) | last = reversed([E, 1])
    own = iter([E, E, E]); next(own); print(next(own)); n = next(own) | last = enumerate([E])
    own = zip([E, E], range(3)); next(own); random.random(); events.extend(own)
    own = countdown(3); next(own); print(count); n = next(own); own.close()
    own = iter(stack); next(own); stack[1] = E; random.random(); n = next(own)
    events.extend(countdown(J)) | events.append([shown(j * p) for j in range(2)])
    n = sum(shown(j) for j in (E, E)) | events.append(sorted([E, E, 1], key=shown))
    last = ValueError(E) | last = range(J) | last = slice(J, None) | last = f"{E}"
""")
OUTPUT = statements("""
    print('step') | print(i, E) | print(f"{i:3d} {E:.3f} {E!r}") | print(E, E, sep='|', end=';')
    print('%s %.2f' % (E, E)) | print('{} {k}'.format(E, k=E)) | print(str(E) + repr(E))
    print(stats, stack, count, total, cell) | print(events[-1:] == [1], len(events), left, right)
    print(X.detach()) | print(X) | print(X.tolist()) | print(f"{X.flatten()[0]:.2f}")
    print(Z.shape, Z.dtype, Z.requires_grad) | print(T.is_grad_enabled(), weight.grad is None)
    new = kept.leaf * E; print(kept.leaf + 1)
    logger.info('%d %s', i, E) | logger.warning(f"{E}") | sys.stdout.write(f"{E}") | shown(E)
    events.append(f"{E:+.1e}") | print(type(E).__name__, isinstance(E, float)) | print(box.t, ramp)
""")
OPAQUE_CALLS = statements("""
    n = random.random() | new = X * random.randint(1, 3) | random.shuffle(stack)
    n = np.random.rand() | new = T.from_numpy(np.random.rand(3)) | n = numbers.integers(3)
    new = ramp[np.random.randint(12, size=3)] | new = ramp[random.randrange(12)]
    new = next(loader) | new = next(loader) * box.k | box.t = next(loader) % 4 | n = next(ticket)
    new = cached(J) + E | cached(J).add_(1) | opaque(bump) | n = opaque(lambda: meter.k + cell)
    new = opaque(lambda: X * 2) | opaque(lambda: ramp.add_(1)) | new = shown(E) * X
    new = T.tensor(X.detach().numpy()) | ramp.numpy()[J] = E | n = float(box.t.numpy().max())
    own = box.t.numpy(); box.t.add_(1); n = own[0] | kept.last = Z.detach().numpy().copy()
    T.manual_seed(i) | new = T.rand(2) + random.random() + T.rand(2) | n = math.exp(E % 2)
""")
ARRAYS = statements("""
    new = T.from_numpy(arr) | new = T.tensor(arr) * E | new = T.as_tensor(arr)[J] | new = X * s
    new = ramp[:4] + T.from_numpy(arr) | new = T.tensor(s) | new = T.tensor(arr[1:] * 2)
    arr[0] = E | arr += 1 | array[J] = E | T.from_numpy(arr).add_(1) | n = arr.sum() | last = arr
    own = T.from_numpy(array); array[0] = E; new = own * 2 | last = arr[1:] | last = s * 2
    T.from_numpy(array).mul_(-1); n = array[1] | total += s | n = np.sqrt(abs(E)) | n = len(arr)
    last = np.array([E, E]) | new = T.tensor([E, E]) | new = grid[(abs(arr) % 6).astype(int)]
""")
INDEXING = statements("""
    new = ramp[J] | new = ramp[i : i + 3] | new = grid[J] | new = grid[J, 1:] | new = X[J]
    new = grid[:, i % 4] | new = grid[i % 5 : i % 5 + 2] * 2 | new = X[i % 2 : i % 2 + 1]
    new = ramp[J:] | new = ramp[:J] | new = ramp[i % 3 :: 4] | new = ramp.narrow(0, i % 9, 3)
    new = grid.select(0, J) | new = ramp[[J, J]] | new = Z[..., i % 2] | new = ramp[i + 5 : i + 8]
    ramp[J] = E | ramp[J] += 1 | ramp[i : i + 2] = E | grid[J] = first(X) | grid[J, i % 4] -= E
    grid[J] = grid[J] * 1 | ramp[i % 9 : i % 9 + 3] = box.t | ramp[i : i + 3].neg_() | X[J] = E
    new = ramp[i : i + 3]; ramp.add_(1) | new = grid[J]; new.add_(E) | ramp.neg_() | grid.add_(1)
    new = ramp[J]; ramp[J] = E | box.view = ramp[i % 9 : i % 9 + 3] | box.view.add_(1)
    new = box.view * 1 | n = stack[i % 3] | new = (ramp, grid, X)[i % 3] * 1
""")
HOOKS = statements("""
    Z.register_hook(keep_gradient) | Z.register_hook(lambda g: g * p) | Z.retain_grad()
    Z.register_hook(lambda g: print('hook', i, count)) | Z.register_hook(lambda g: fail(U, W))
    handles.append(weight.register_hook(keep_gradient)) | handles and handles.pop().remove()
    handles.append(layer.register_forward_hook(keep_output)) | new = layer(X) | new = layer(X)
    own = layer.register_forward_pre_hook(lambda m, x: x[0] + E); new = layer(X); own.remove()
    new = Noisy.apply(Z) | kept.last = weight.grad
""")
OPTIONS = statements("""
    scheduler.step() | scheduler.step() | group['lr'] *= 0.5 | group['lr'] = 2**-6 / (i + 1)
    group['weight_decay'] = i % 3 / 8 | group['maximize'] = bool(Q) | print(scheduler.get_last_lr())
    group.update(momentum=i / 16, betas=(0.5 + i / 64, 0.75)) | optimizer.zero_grad(bool(Q))
    T.set_grad_enabled(not U) | weight.grad = None
""")
ERRORS = statements("""
    if U: raise W('planned', E) | fail(U, W) | opaque(fail, bool(U), W) | assert not U, i
    n = 1 // (i - 6) | n = [1, 2, 3, 4, 5, 6, 7][i] | n = {False: 1}[bool(U)] | n = 1 / (not U)
    n = int('x' if U else '1') | new = grid[i - 1] | new = ramp[T.tensor(i + 6)] | grid[i - 1] = E
    ramp[T.tensor([0, i + 5])] = E | new = ramp.view(5 if U else 4, -1) | U and box.absent
    kept.last = T.linalg.cholesky(T.eye(2) * (6.5 - i)) | if U: raise W(i) from KeyError(E)
    n = int(first(X) * (math.inf if U else 1)) | n = math.sqrt(6.5 - i)
""")
KINDS = [STORES] * 4 + [OBJECTS, OUTPUT, OPAQUE_CALLS, ARRAYS, INDEXING, HOOKS, OPTIONS, ERRORS]

# `...` stands for a body, and DECLARE for the lines that share a function's variables with it.
BLOCKS = [
    ["if Q:", " ..."],
    ["if Q:", " ...", "else:", " ..."],
    ["for own in range(2):", " ..."],
    ["for n in range(J):", " ...", "else:", " ..."],
    ["for n in countdown(2):", " ..."],
    ["for _, n in zip('ab', stack):", " ..."],
    ["for group in optimizer.param_groups:", " ..."],
    ["own = 0", "while (own := own + 1) < 3 and Q:", " ..."],
    ["try:", " ...", "finally:", " ..."],
    ["try:", " ...", " fail(U, W)", "finally:", " ..."],
    ["try:", " ...", "except Exception as error:", " events.append(type(error))", " ..."],
    ["try:", " opaque(fail, bool(Q), W)", " ...", "except BaseException:", " ...", "else:", " ..."],
    ["try:", " ...", " fail(U, W)", "except W:", " ...", " raise"],
    ["with T.no_grad():", " ..."],
    ["with T.no_grad():", " ..."],
    ["with T.set_grad_enabled(bool(Q)):", " ..."],
    ["with meter:", " ...", " fail(U, W)"],
    ["with scaled(E), contextlib.suppress(IndexError, KeyError):", " ..."],
    ["def own():", " DECLARE", " ...", "own()"],
    ["def own(k=E):", " DECLARE", " ...", " return k", "n = own() + own(1)"],
    ["@T.no_grad()", "def own():", " DECLARE", " ...", "own()"],
    ["def own():", " DECLARE", " ...", "opaque(own)"],
    ["def own():", " DECLARE", " ...", " yield E", " ...", "for n in own():", " ..."],
]

# The loops of a script, in which `feed` gives what a step has as its arguments.
ARGUMENTS = "a, b, c, p, i, arr, s, one, two"
LOOPS = [
    [f"for {ARGUMENTS} in feed:", " ..."],
    [f"for {ARGUMENTS} in feed:", " ...", "else:", " print('else', count)"],
    ["for batch in feed:", f" {ARGUMENTS} = batch", " ..."],
    ["while batch := next(feed, None):", f" {ARGUMENTS} = batch", " ...", "else:", " cell += 1"],
    [
        "while True:",
        " if not (batch := next(feed, None)): break",
        f" {ARGUMENTS} = batch",
        " ...",
    ],
    [
        "for epoch in range(3):",
        f" for {ARGUMENTS} in itertools.islice(feed, 5):",
        "  ...",
        " print(epoch, n, total)",
    ],
    ["try:", f" for {ARGUMENTS} in feed:", "  ...", "finally:", " print('finally', n, count)"],
]
