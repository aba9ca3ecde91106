import os
import shutil
from itertools import count

import pytest

from wengert._explain.render import render


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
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
    context = browser.new_context(reduced_motion="reduce")
    page, faults, numbers = context.new_page(), [], count()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: faults.append(message.text))
    page.on("request", lambda request: request.is_navigation_request() or faults.append(request))

    def visit(graph, size=(1280, 800), **options):
        page.set_viewport_size(dict(zip(["width", "height"], size, strict=True)))
        path = tmp_path / f"{next(numbers)}.html"
        path.write_bytes(graph if isinstance(graph, bytes) else render(graph, ".html", **options))
        page.goto(path.as_uri())
        return page

    yield visit
    context.close()
    assert not faults
