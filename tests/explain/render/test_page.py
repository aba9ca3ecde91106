"""Drives the interactive page in a headless Chromium."""

import os
import re
import shutil
from itertools import count

import pytest

from wengert import nn
from wengert._explain.render import graphviz, notebook_html, render

from support.picture_graphs import HOSTILE, chain, named, network, stack, textbook, two_outputs

playwright = pytest.importorskip("playwright.sync_api")


@pytest.fixture(scope="module")
def browser():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    program = os.environ.get("WENGERT_TEST_BROWSER") or next(found, None)
    if not program:
        pytest.skip("no Chromium on PATH or in WENGERT_TEST_BROWSER")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=program, args=["--disable-gpu", "--disable-background-networking"]
        )


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a graph's page. The test fails if the page errs or asks for any other file."""
    context = browser.new_context(viewport={"width": 1200, "height": 720}, reduced_motion="reduce")
    page, faults, numbers = context.new_page(), [], count()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))

    def visit(graph, **options):
        path = tmp_path / f"{next(numbers)}.html"
        path.write_bytes(graph if isinstance(graph, bytes) else render(graph, ".html", **options))
        page.goto(path.as_uri())
        return page

    yield visit
    context.close()
    assert not faults


def card(page, title):
    titles = page.locator(".card > title").all_text_contents()
    return page.locator(".card").nth(titles.index(title))


def numbers(page, row):
    titles = page.locator(".card > title").all_text_contents()
    return dict(zip(titles, page.locator(f".row.{row} .number").all_text_contents(), strict=True))


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def written_sum(page):
    return " ".join(page.locator("#caption .sum").inner_text().split())


def test_the_reverse_sweep_fills_in_gradients_and_writes_out_each_sum(visit):
    page = visit(textbook())
    press(page, "r")
    assert set(numbers(page, "reverse").values()) == {"?"}
    press(page, "ArrowRight", "ArrowRight")
    assert numbers(page, "reverse") == {"a": "?", "b": "?", "c": "?", "d": "5", "e": "1"}
    press(page, "ArrowRight", "ArrowRight")
    assert written_sum(page) == "∂e/∂b = ∂e/∂c · ∂c/∂b 4 × 1 + ∂e/∂d · ∂d/∂b 5 × 1 = 9"
    assert page.locator(".carried").all_text_contents() == ["4 × 1 = 4", "5 × 1 = 5"]
    assert page.locator(".link.current .back-arrow:visible").count() == 2
    press(page, "End")
    assert numbers(page, "reverse") == {"a": "4", "b": "9", "c": "4", "d": "5", "e": "1"}
    press(page, "ArrowLeft")
    assert numbers(page, "reverse")["a"] == "?"


def test_the_forward_sweep_follows_the_chosen_input(visit):
    page = visit(textbook())
    press(page, "w", "End")
    assert numbers(page, "forward") == {"a": "0", "b": "1", "c": "1", "d": "1", "e": "9"}
    assert written_sum(page) == "∂e/∂b = ∂e/∂c · ∂c/∂b 4 × 1 + ∂e/∂d · ∂d/∂b 5 × 1 = 9"
    page.select_option("#choose-forward select", "a")
    page.locator("#tape button").last.click()
    assert numbers(page, "forward") == {"a": "1", "b": "0", "c": "1", "d": "0", "e": "4"}


def test_each_output_has_its_reverse_sweep(visit):
    page = visit(two_outputs())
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
    assert page.inner_text(".total") == "∂e/∂b = 5 + 4 = 9"
    assert page.locator(".link.on-path").count() == 4
    page.locator(".path").first.hover()
    assert page.locator(".card.aside > title").all_text_contents() == ["a", "c"]
    card(page, "e").focus()
    press(page, "Enter")
    assert page.inner_text("#details pre") == "e = c * d"
    assert "∂e/∂c = d = 4" in page.inner_text("#details")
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
    page.mouse.wheel(0, 200)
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
    page = visit(textbook())
    page.set_viewport_size({"width": 360, "height": 700})
    page.reload()
    press(page, "r", "End", "ArrowLeft")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for name in "abcde":
        box = card(page, name).bounding_box()
        assert 0 <= box["x"] <= 360 - box["width"]


def test_boxes_open_and_the_chart_leads_to_its_layers(visit):
    page = visit(network(stack(30, nn.Sigmoid), 4, 8))
    assert "▼ vanishing" in page.text_content("#layers")
    card(page, "0 … 19").dblclick()
    assert page.locator("#trail button").all_inner_texts() == ["whole graph", "0 … 19"]
    press(page, "r", "ArrowRight")
    assert page.locator(".card.current > title").text_content() == "18 … 19"
    press(page, "Escape")
    assert page.is_hidden("#trail")
    page.locator(".layer").nth(12).click()
    assert page.inner_text("#details h3") == "24"
    assert "Gradient of 24.weight: norm" in page.inner_text("#details")


def test_users_text_stays_text(visit):
    page = visit(named(*HOSTILE, title=HOSTILE[0]))
    assert page.title() == page.text_content("h1") == HOSTILE[0]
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
    assert page.inner_text(".total") == "∂e/∂b = 5 + 4 = 9"
