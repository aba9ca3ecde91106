"""Redraws the pictures in docs/images. Needs the `test` extra, and Chromium on PATH."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import wengert
from wengert import nn

IMAGES = Path(__file__).parent.parent / "docs" / "images"


def f(a: wengert.Tensor, b: wengert.Tensor) -> wengert.Tensor:
    c = a + b
    d = b + 1
    e = c * d
    return e


def photograph(page_file: Path, image: Path) -> None:
    """The page at the step of the reverse sweep where two paths meet."""
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(
            viewport={"width": 1120, "height": 600},
            device_scale_factor=1.5,
            reduced_motion="reduce",
        )
        page.goto(page_file.as_uri())
        for key in ["r", "End", "ArrowLeft"]:
            page.keyboard.press(key)
        page.screenshot(path=image)


def main() -> None:
    formula = wengert.explain(f, a=2, b=3)
    formula.save(IMAGES / "formula.svg")
    with tempfile.TemporaryDirectory() as folder:
        formula.save(Path(folder, "formula.html"))
        photograph(Path(folder, "formula.html"), IMAGES / "page.png")

    wengert.manual_seed(0)
    net = nn.Sequential(*(m for _ in range(30) for m in (nn.Linear(16, 16), nn.Sigmoid())))
    wengert.explain(net, wengert.randn(8, 16)).save(IMAGES / "vanishing.svg")


if __name__ == "__main__":
    main()
