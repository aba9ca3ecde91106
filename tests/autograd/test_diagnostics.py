"""Errors and diagnoses name the user's lines. A line that one must name ends in a `# tag`."""

import inspect
import math
import threading

import pytest

import wengert
from wengert.autograd import detect_anomaly, set_detect_anomaly


def leaf(*values):
    return wengert.tensor(values, dtype=wengert.float64, requires_grad=True)


def place(tag):
    """The place of the tagged line in the test that asks."""
    lines, first = inspect.getsourcelines(inspect.currentframe().f_back.f_code)
    (offset,) = [n for n, line in enumerate(lines) if line.rstrip().endswith(f"# {tag}")]
    return f"{__file__}:{first + offset}\n"


def message_of(action):
    with pytest.raises(RuntimeError) as raised:
        action()
    return str(raised.value)


def test_an_overwritten_value_names_the_save_and_the_first_write_after_it():
    h = leaf(1.0, 2.0) * 1
    h += 5
    y = h.sin()  # save
    h[0] = 3  # write
    h *= 2
    message = message_of(y.sum().backward)
    assert message.startswith("one of the variables needed for gradient computation has been")
    assert "saved at " + place("save") in message
    assert "overwritten at " + place("write") in message
    assert "h[0] = 3" in message
    assert "out-of-place" in message


def test_an_output_that_was_saved_in_place_blames_the_later_write():
    h = leaf(1.0, 2.0) * 1
    h.exp_()  # save
    h.add_(1)  # write
    message = message_of(h.sum().backward)
    assert "saved at " + place("save") in message
    assert "overwritten at " + place("write") in message


def test_a_step_before_backward_gets_its_own_cure():
    layer = wengert.nn.Linear(2, 2)
    optimizer = wengert.optim.SGD(layer.parameters(), lr=0.1)
    y = layer(wengert.ones(1, 2, requires_grad=True))  # save
    y.sum().backward(retain_graph=True)
    optimizer.step()  # write
    message = message_of((y * y).sum().backward)
    assert "saved at " + place("save") in message
    assert "overwritten at " + place("write") in message
    assert "backward() before the update" in message


def test_a_write_by_a_replay_names_the_line_in_the_compiled_function():
    @wengert.compile(fullgraph=True)
    def bump(x):
        x.add_(1)  # write

    bump(wengert.ones(2))
    factor = wengert.ones(2)
    y = factor * wengert.ones(2, requires_grad=True)
    bump(factor)
    assert bump.report().replays == 1
    assert "overwritten at " + place("write") in message_of(y.sum().backward)


def test_a_second_backward_names_the_first():
    y = leaf(1.0).exp()  # save
    y.backward()  # first
    message = message_of(y.backward)
    assert message.startswith("Trying to backward through the graph a second time")
    assert "saved at " + place("save") in message
    assert "first backward pass was at " + place("first") in message
    assert "retain_graph=True" in message
    assert "carried" not in message


def test_a_value_carried_between_iterations_is_named():
    w = leaf(0.5)

    def train():
        hidden = wengert.ones(1)
        for _ in range(2):
            scaled = hidden * w  # use
            hidden = scaled.tanh()  # carried
            (hidden**2).sum().backward()  # first

    message = message_of(train)
    assert "first backward pass was at " + place("first") in message
    assert "`hidden` is carried over from an earlier iteration" in message
    assert "comes from " + place("carried") in message
    assert "used again at " + place("use") in message
    assert "hidden = hidden.detach()" in message


def test_a_value_computed_once_before_the_loop_is_named():
    scale = leaf(0.5).exp() + 1  # once
    (scale * 2).backward()
    message = message_of((scale * 3).backward)
    assert "`scale` was computed before that pass" in message
    assert "comes from " + place("once") in message


def test_why_no_grad_without_a_record():
    x = leaf(1.0, 2.0)
    h = x * 2  # made
    loss = h.sum()
    assert wengert.why_no_grad(loss, wengert.ones(2)).reason == "no requires_grad"
    assert "int64" in wengert.why_no_grad(loss, wengert.arange(2))
    assert wengert.why_no_grad(loss, h).reason == "non-leaf"
    assert place("made") in wengert.why_no_grad(loss, h)
    assert wengert.why_no_grad(loss, leaf(1.0)).reason == "not reached"
    assert "record()" in wengert.why_no_grad(x.detach().sum(), x)
    assert "has not run" in wengert.why_no_grad(loss, x)
    assert x.grad is None
    loss.backward()
    assert "is there" in wengert.why_no_grad(loss, x)
    with pytest.raises(TypeError, match="'loss' must be Tensor"):
        wengert.why_no_grad(loss.item(), x)


def test_why_no_grad_finds_a_step_function_only_if_every_path_has_one():
    x = leaf(1.2)
    rounded = x.round()  # step
    assert place("step") in wengert.why_no_grad(rounded * 2, x)
    assert wengert.why_no_grad(rounded * x, x).reason == "reached"


def under_no_grad(h):
    with wengert.no_grad():
        return h * 2


def through_a_buffer(h):
    buffer = wengert.zeros(3, dtype=h.dtype)
    buffer[1:] = h.detach()
    return buffer[:2]


@pytest.mark.parametrize(
    ("cut", "word", "lines_down"),
    [
        (lambda h: h.detach(), "Detach()", 0),
        (lambda h: h.data, ".data", 0),
        (lambda h: h.long(), "integer cast", 0),
        (lambda h: h > 0, "`gt`", 0),
        (lambda h: h.argmax(), "`argmax`", 0),
        (lambda h: wengert.tensor(math.sin(h.sum().item())), "Item()", 0),
        (lambda h: wengert.tensor(h.tolist()), "Tolist()", 0),
        (lambda h: wengert.from_numpy(h.detach().numpy() * 2), "Detach()", 0),
        (under_no_grad, "no_grad()", 2),
        (through_a_buffer, "Detach()", 2),
    ],
)
def test_inside_record_why_no_grad_names_the_line_that_cut(cut, word, lines_down):
    x, w = leaf(1.0, 2.0), leaf(3.0, 4.0)
    with wengert.record() as g:
        (x * 3).detach()  # a cut that the loss does not come through
        loss = (cut(x.exp()) * w).sum()
        inside = wengert.why_no_grad(loss, x)
    assert inside == wengert.why_no_grad(loss, x), g
    assert inside.reason == "cut"
    assert word.lower() in inside.lower()
    assert inside.count(__file__) == 1
    assert f"{__file__}:{cut.__code__.co_firstlineno + lines_down}\n" in inside


def test_inside_record_an_unused_tensor_is_not_called_cut():
    x, w = leaf(1.0), leaf(2.0)
    with wengert.record():
        loss = w.detach() * w
        assert "not computed from this tensor" in wengert.why_no_grad(loss, x)


def test_detect_anomaly_names_op_line_and_element_of_the_origin():
    x = leaf(1.0, -2.0, 3.0)
    with detect_anomaly():
        h = x.log()  # origin
        loss = (h * h).sum()
        message = message_of(loss.backward)
    assert message.startswith("Function 'MulBackward0' returned nan values")
    assert "NaN at element [1] first arose in `log`, as log(-2)" in message
    assert place("origin") in message
    assert "where" not in message.replace(", where the incoming", "")
    assert x.grad is None


def test_nan_is_traced_back_to_the_inf_that_caused_it():
    x = leaf(1.0, 800.0)
    with detect_anomaly():
        big = x.exp()  # overflow
        share = big / big.sum()  # ratio
        message = message_of((share**2).sum().backward)
    assert place("ratio") in message
    assert "inf at element [1] first arose in `exp`, as exp(800)" in message
    assert place("overflow") in message


@pytest.mark.parametrize("at", [-1.0, 0.0])
def test_the_unused_branch_of_where_is_recognized(at):
    x = leaf(4.0, at)
    with detect_anomaly():
        root = x.sqrt() * 2  # branch
        y = wengert.where(x > 0, root, 0.0)  # where
        message = message_of(y.sum().backward)
        safe = wengert.where(x > 0, x, 1.0)
        wengert.where(x > 0, safe.sqrt() * 2, 0.0).sum().backward()
    assert "'SqrtBackward0'" in message
    assert "element [1]" in message
    assert place("branch") in message
    assert "unused branch of the `where` at " + place("where") in message
    assert "safe = wengert.where(" in message
    assert x.grad.tolist() == [0.5, 0.0]


def test_record_notes_an_anomaly_without_raising():
    x = leaf(4.0, 0.0)
    with wengert.record() as g:
        y = wengert.where(x > 0, x.log(), 0.0)  # line
        y.sum().backward()
    assert "unused branch" in g.anomaly.message
    assert place("line") in g.anomaly.message
    assert math.isnan(x.grad[1])


def test_a_mask_of_minus_infinity_is_no_anomaly():
    x = leaf(1.0, 2.0)
    with wengert.record() as g, detect_anomaly():
        scores = x.masked_fill(wengert.tensor([True, False]), -math.inf)
        (scores.softmax(0) * x).sum().backward()
    assert g.anomaly is None


def test_an_infinite_gradient_warns():
    x = leaf(1.0, 0.0)
    with detect_anomaly(), pytest.warns(RuntimeWarning, match=r"inf at element \[1\]") as caught:
        x.sqrt().sum().backward()
    assert caught[0].filename == __file__
    assert x.grad.tolist() == [0.5, math.inf]


def test_detection_covers_a_graph_made_before_it_and_compiled_functions():
    x = leaf(0.0)
    loss = x.sqrt() * 0
    step = wengert.compile(lambda: (x.sqrt() * 0).backward())
    step(), step()
    with detect_anomaly():
        assert "SqrtBackward0" in message_of(loss.backward)
        assert "SqrtBackward0" in message_of(step)


def test_detection_can_be_switched_and_belongs_to_its_thread():
    seen = []
    with set_detect_anomaly(True):
        with set_detect_anomaly(False):
            (leaf(0.0).sqrt() * 0).backward()
        other = threading.Thread(target=lambda: seen.append(wengert.is_anomaly_enabled()))
        other.start()
        other.join()
        assert wengert.is_anomaly_enabled()
        assert "nan values" in message_of((leaf(0.0).sqrt() * 0).backward)
    assert seen == [False]
    assert not wengert.is_anomaly_enabled()
    assert not wengert._core.state.process.modes
