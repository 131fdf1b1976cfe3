"""Redraw report.png from the example reviews. It needs Playwright, and Chromium on the PATH."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

import regard

HERE = Path(__file__).resolve().parent
REVIEWS = HERE.parents[1] / "examples" / "reviews.csv"
WIDTH = 1120

with tempfile.TemporaryDirectory() as directory, sync_playwright() as playwright:
    report = regard.report(REVIEWS, Path(directory, "report.html"), title="What customers said")
    browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
    page = browser.new_page(viewport={"width": WIDTH, "height": 800})
    page.goto(report.as_uri())
    last = page.locator("#changes").bounding_box()
    top = {"x": 0, "y": 0, "width": WIDTH, "height": last["y"] + last["height"] + 24}
    page.screenshot(path=HERE / "report.png", clip=top, full_page=True)
    browser.close()
