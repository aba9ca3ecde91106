"""Drives the interactive page in a headless Chromium."""

import re

import pytest

import wengert
from wengert import nn
from wengert._explain.render import graphviz, notebook_html

from support.pages import card, labels, numbers, press, written_sum
from support.picture_graphs import (
    HOSTILE,
    Recurrent,
    Transformer,
    assigned,
    chain,
    classifier,
    named,
    network,
    neuron,
    stack,
    textbook,
    three_inputs,
    two_outputs,
    unused_root,
)

pytestmark = pytest.mark.slow
playwright = pytest.importorskip("playwright.sync_api")


def test_the_reverse_sweep_fills_in_gradients_and_writes_out_each_sum(visit):
    page = visit(textbook())
    press(page, "r")
    assert set(numbers(page, "reverse").values()) == {"?"}
    press(page, "ArrowRight", "ArrowRight")
    assert numbers(page, "reverse") == {"a": "?", "b": "?", "c": "?", "d": "5", "e": "1"}
    press(page, "ArrowRight", "ArrowRight")
    assert written_sum(page) == "∂e/∂b = ∂e/∂c · c′(b) 4 × 1 + ∂e/∂d · d′(b) 5 × 1 = 9"
    assert page.locator(".carried").all_text_contents() == ["◀ 4", "◀ 5"]
    assert page.locator(".link.current .back-arrow:visible").count() == 2
    press(page, "End")
    assert numbers(page, "reverse") == {"a": "4", "b": "9", "c": "4", "d": "5", "e": "1"}
    press(page, "ArrowLeft")
    assert numbers(page, "reverse")["a"] == "?"


def test_the_forward_sweep_follows_the_chosen_input(visit):
    page = visit(textbook())
    press(page, "w", "End")
    assert numbers(page, "forward") == {"a": "0", "b": "1", "c": "1", "d": "1", "e": "9"}
    assert written_sum(page) == "∂e/∂b = e′(c) · ∂c/∂b 4 × 1 + e′(d) · ∂d/∂b 5 × 1 = 9"
    page.select_option("#choose-forward select", "a")
    page.locator("#tape button").last.click()
    assert numbers(page, "forward") == {"a": "1", "b": "0", "c": "1", "d": "0", "e": "4"}


def test_each_output_has_its_reverse_sweep(visit):
    page = visit(two_outputs())
    page.select_option("#choose-reverse select", "y1")
    assert numbers(page, "reverse")["x2"] == "2"
    page.select_option("#choose-reverse select", "y2")
    assert numbers(page, "reverse")["x2"] == "10"


def test_play_runs_through_every_phase_and_stops(visit):
    page = visit(textbook())
    page.clock.install()
    page.click("#play")
    page.clock.run_for(1600 * 3)
    assert numbers(page, "value") == {"a": "2", "b": "3", "c": "5", "d": "?", "e": "?"}
    assert written_sum(page) == "c = a + b 2 + 3 = 5"
    press(page, " ")
    page.clock.run_for(1600 * 3)
    assert page.inner_text("#count") == "3 / 5"
    press(page, " ")
    page.clock.run_for(1600 * 30)
    assert page.get_attribute("body", "data-phase") == "reverse"
    assert (page.inner_text("#count"), page.inner_text("#play")) == ("5 / 5", "Play")


def test_an_input_shows_its_paths_and_a_step_its_line(visit):
    page = visit(textbook())
    card(page, "b").click()
    assert page.locator(".path").all_inner_texts() == [
        "b → d → e\n1 × 5 = 5",
        "b → c → e\n1 × 4 = 4",
    ]
    assert page.inner_text("#details .total") == "∂e/∂b = 5 + 4 = 9"
    assert page.locator(".link.on-path").count() == 4
    page.locator(".path").first.hover()
    assert page.locator(".card.aside > title").all_text_contents() == ["a", "c"]
    card(page, "e").focus()
    press(page, "Enter")
    assert page.inner_text("#details pre") == "e = c * d"
    assert "e′(c) = d = 4" in page.inner_text("#details")
    press(page, "Escape")
    assert page.is_hidden("#details")


def test_pan_zoom_and_fit(visit):
    page = visit(textbook())

    def box(title="c"):
        return card(page, title).evaluate("card => card.getBoundingClientRect().toJSON()")

    start, grip = box(), box("d")  # the card that is gripped gains a focus ring, and so grows
    page.mouse.move(grip["x"] + 20, grip["y"] + 20)
    page.mouse.down()
    page.mouse.move(grip["x"] + 70, grip["y"] + 50, steps=2)
    page.mouse.up()
    assert box()["x"] == pytest.approx(start["x"] + 50, abs=1)
    assert page.is_hidden("#details")
    press(page, "+")
    assert box()["width"] == pytest.approx(start["width"] * 1.25, abs=1)
    press(page, "Shift+ArrowUp", "f")
    assert box() == pytest.approx(start)
    page.mouse.wheel(0, 400)
    playwright.expect(page.locator("#world")).to_have_attribute("style", re.compile(r"scale\(0\."))


def test_the_theme_follows_the_system_until_it_is_switched(visit):
    page = visit(textbook())
    text = page.locator(".row.value .number").first
    playwright.expect(text).to_have_css("fill", "rgb(26, 31, 41)")
    page.emulate_media(color_scheme="dark")
    playwright.expect(text).to_have_css("fill", "rgb(236, 239, 244)")
    press(page, "t")
    playwright.expect(text).to_have_css("fill", "rgb(26, 31, 41)")


def test_a_narrow_window_shows_the_whole_graph_without_sideways_scrolling(visit):
    page = visit(textbook(), (360, 700))
    press(page, "r", "End", "ArrowLeft")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for name in "abcde":
        box = card(page, name).bounding_box()
        assert 0 <= box["x"] <= 360 - box["width"]


def test_boxes_open_and_the_chart_leads_to_its_layers(visit):
    page = visit(network(stack(30, nn.Sigmoid), 4, 8))
    assert "▼ vanishing" in page.text_content("#layers")
    card(page, "0 … 19").dblclick()
    assert page.locator("#crumbs button").all_inner_texts() == ["whole graph", "0 … 19"]
    press(page, "r", "ArrowRight")
    assert page.locator(".card.current > title").text_content() == "18 … 19"
    press(page, "Escape")
    assert page.is_hidden("#trail")
    page.locator(".layer").nth(12).click()
    assert page.inner_text("#details h3") == "24"
    assert "Gradient of 24.weight: 8×8 tensor with norm" in page.inner_text("#details")


def test_users_text_stays_text(visit):
    page = visit(named(*HOSTILE, title=HOSTILE[0]))
    assert page.text_content("h1") == HOSTILE[0]
    assert page.title().startswith(HOSTILE[0])
    press(page, "r", "End")
    for name in HOSTILE:
        card(page, name).dispatch_event("click")
        assert page.text_content("#details h3") == name
    assert page.locator("script").count() == 2
    assert page.locator("img").count() == 0
    assert page.evaluate("window.hacked") is None


def test_pictures_in_one_notebook_are_independent(visit):
    page = visit((notebook_html(textbook()) + notebook_html(chain(3))).encode())
    first, second = (page.frame_locator("iframe").nth(number) for number in range(2))
    first.locator("#phases [data-phase=reverse]").click()
    press(page, "End")
    playwright.expect(first.locator("#count")).to_have_text("5 / 5")
    assert second.locator("body").get_attribute("data-phase") == "overview"
    assert second.locator(".card").count() == 4


def test_without_graphviz_the_page_works_and_says_what_to_install(visit, monkeypatch):
    monkeypatch.setattr(graphviz, "available", lambda: False)
    monkeypatch.delattr(graphviz, "run")
    page = visit(textbook())
    assert "pip install pygraphviz" in page.inner_text("#notes")
    card(page, "b").click()
    assert page.inner_text("#details .total") == "∂e/∂b = 5 + 4 = 9"


LAPTOP, PHONE, PROJECTOR = (1280, 800), (390, 844), (1920, 1080)
TEXT_PIXELS = """texts => texts.filter((text) => text.getClientRects().length).map(
    (text) => parseFloat(getComputedStyle(text).fontSize) * text.getScreenCTM().a)"""
OUT_OF_SIGHT = """cards => cards.filter((card) => {
    const [box, stage] = [card.querySelector(".frame"), card.ownerSVGElement].map(
        (each) => each.getBoundingClientRect());
    return box.left < stage.left || box.right > stage.right
        || box.top < stage.top || box.bottom > stage.bottom;
}).length"""


def smallest_text(page):
    return min(page.locator("svg text").evaluate_all(TEXT_PIXELS))


def transformer():
    return network(Transformer(), 5, 4)


@pytest.mark.parametrize("graph", [assigned, three_inputs, neuron, classifier, transformer])
def test_text_opens_at_eleven_pixels_and_grows_on_a_projector(visit, graph):
    page = visit(graph(), LAPTOP)
    assert page.locator(".card").evaluate_all(OUT_OF_SIGHT) == 0
    for size, least in [(LAPTOP, 11), (PHONE, 11), (PROJECTOR, 15)]:
        page.set_viewport_size({"width": size[0], "height": size[1]})
        page.reload()
        assert smallest_text(page) >= least
        assert page.evaluate("document.documentElement.scrollWidth") == size[0]


def test_the_layout_suits_the_shape_of_the_window(visit):
    def flow(size):
        page = visit(chain(4), size)
        first, last = (page.locator(".card").nth(n).bounding_box() for n in (0, 4))
        return "across" if last["x"] - first["x"] > last["y"] - first["y"] else "down"

    assert [flow((1400, 500)), flow(PHONE)] == ["across", "down"]


def test_the_view_follows_the_step_where_all_does_not_fit(visit):
    page = visit(assigned(), PHONE)
    assert page.locator(".card").evaluate_all(OUT_OF_SIGHT) > 0
    press(page, "r")
    for _ in range(page.locator(".card").count()):
        press(page, "ArrowRight")
        assert page.locator(".card.current").evaluate_all(OUT_OF_SIGHT) == 0
        assert page.evaluate("caption.scrollWidth <= caption.clientWidth")
    assert written_sum(page).endswith("= [6, 26, 14]")


@pytest.mark.parametrize("size", [LAPTOP, PHONE])
def test_details_appear_in_sight_and_leave_their_card_uncovered(visit, size):
    page = visit(neuron(), size)
    for name in ("w", "loss"):
        card(page, name).dispatch_event("click")
        panel, box = page.locator("#details").bounding_box(), card(page, name).bounding_box()
        spans = [("x", "width", size[0]), ("y", "height", size[1])]
        assert all(
            0 <= each[a] <= room - each[n] + 1 for a, n, room in spans for each in (panel, box)
        )
        assert any(panel[a] > box[a] + box[n] or box[a] > panel[a] + panel[n] for a, n, _ in spans)


def test_norms_are_not_added_and_large_numbers_keep_their_digits(visit):
    def f(x):
        h = x * 1277
        y = (h + h.sin() * weights).sum()
        return y

    weights = wengert.arange(8.0)
    page = visit(wengert.explain(f, [1.0] * 8))
    card(page, "h").click()
    details = page.inner_text("#details")
    assert "1277 1277" in details
    assert "e+0" not in details
    assert not re.search(r"norm \S+ \+|\?", details + page.inner_text("#tape"))
    card(page, "v2").dispatch_event("click")
    assert "weights = vector of 8" in page.inner_text("#details")


def test_an_output_that_is_read_again_has_its_seed_in_its_sum(visit):
    def f(x):
        y = x * 2
        z = y * 3
        return y, z

    page = visit(wengert.explain(f, 1.0))
    press(page, "r", "ArrowRight", "ArrowRight")
    assert written_sum(page) == "∂L/∂y = seed 1 + ∂L/∂z · z′(y) 1 × 3 = 4"


def test_a_nan_is_explained_at_the_top_with_a_way_to_its_maker(visit):
    page = visit(unused_root())
    lines = page.inner_text("#anomaly pre").splitlines()
    assert lines[2].strip() == "root = (x * x).sqrt()"
    assert page.locator("#anomaly").bounding_box()["y"] < card(page, "x").bounding_box()["y"]
    page.get_by_role("button", name="Go to root, which made the NaN gradient").click()
    assert page.locator(".card.selected .trouble").text_content() == "✕ made NaN gradient"
    assert numbers(page, "value")["root"] == "0"


def test_a_quiz_hides_each_answer_until_its_step(visit):
    page = visit(textbook())
    page.click("#quiz")
    press(page, "ArrowRight", "ArrowRight")
    card(page, "b").click()
    shown = page.evaluate("document.body.innerText")
    assert "Next: what is ∂e/∂c?" in shown
    assert not re.search(r"(?<![\d.])9\b(?! )|2b", shown)
    assert labels(page) == dict.fromkeys(labels(page), "?") | {"e′(d)": "c = 5"}
    press(page, "End")
    assert "∂e/∂b = a + 2b + 1" in page.inner_text("#symbolic")
    assert "∂e/∂b = 5 + 4 = 9" in page.inner_text("#details")


def test_the_line_of_the_step_is_lit(visit):
    page = visit(textbook())
    press(page, "r", "ArrowRight", "ArrowRight")
    assert page.inner_text("#source [aria-current=true]").endswith("d = b + 1")
    page.get_by_role("button", name="c = a + b").last.click()
    assert page.locator(".card.current > title").text_content() == "c"


def test_a_box_keeps_the_step_and_back_leaves_it(visit):
    page = visit(transformer())
    press(page, "r")
    while "At the end of blocks.3" not in page.inner_text("#caption"):
        press(page, "ArrowRight")
    before = written_sum(page), page.inner_text("#count")
    card(page, "blocks.3").dblclick()
    assert (written_sum(page), page.inner_text("#count")[:2]) == (before[0], "1 ")
    page.go_back()
    playwright.expect(page.locator("#trail")).to_be_hidden()
    assert (written_sum(page), page.inner_text("#count")) == before


def test_the_chart_works_by_keyboard_and_a_menu_does_not_keep_the_keys(visit):
    page = visit(network(Recurrent(), 3, 4))
    page.locator(".layer").first.focus()
    press(page, "ArrowDown", "Enter")
    assert page.inner_text("#details h3") == "mix"
    page = visit(two_outputs())
    page.focus("#choose-reverse select")
    page.select_option("#choose-reverse select", "y2")
    press(page, "r", "ArrowRight")
    assert written_sum(page) == "∂y2/∂y2 = 1"


def test_a_notebook_shows_the_still_picture_only_without_the_frame(visit):
    html = notebook_html(textbook())
    assert visit(html.encode()).is_hidden("img")
    page = visit(re.sub("<iframe.*</iframe>", "", html, flags=re.DOTALL).encode())
    assert page.is_visible("img")
    assert page.evaluate("document.querySelector('img').naturalWidth") > 300


def history(is_freed):
    x = wengert.tensor([1.0, 2.0], requires_grad=True)
    y = (x.exp() * x + 1).sin().sum()
    y.backward(retain_graph=not is_freed)
    return wengert.explain(y)


# Presses keys, clicks and types at random, and gives any text that shows a missing value.
FIDGET = """() => {
    let seed = 7;
    const pick = (list) => list[(seed = (seed * 48271) % 2147483647) % list.length];
    const some = (selector) => pick([...document.querySelectorAll(selector)].filter(
        (each) => each.getClientRects().length && !each.disabled).concat(document.body));
    const send = (target, event) => target.dispatchEvent(event);
    const keys = "ArrowRight ArrowRight ArrowLeft End o e w r q Escape".split(" ");
    const actions = [
        () => send(document.body, new KeyboardEvent("keydown", {key: pick(keys), bubbles: true})),
        () => send(some(".card, .layer, li button"), new MouseEvent("click", {bubbles: true})),
        () => send(Object.assign(some("[type=number]"), {value: pick(["0", "-2.5", "1e308", ""])}),
            new Event("input")),
    ];
    return Array.from({length: 90}, () => {
        pick(actions)();
        return document.body.innerText.match(/.*(undefined|null|false|\\[object).*/)?.[0];
    }).filter(Boolean);
}"""


@pytest.mark.parametrize(
    "graph",
    [
        lambda: history(is_freed=False),
        lambda: history(is_freed=True),
        lambda: wengert.explain(lambda z: (z * z).abs(), 1 + 2j),
        lambda: wengert.explain(lambda x, unused: (x, x * 2, x.detach()), 1, 2),
        lambda: wengert.explain(lambda a: a @ a, [[1.0, 2.0], [3.0, 4.0]]),
        lambda: chain(900),
    ],
)
def test_no_use_of_an_odd_page_breaks_it(visit, graph):
    assert visit(graph()).evaluate(FIDGET) == []
