"""report.html, in headless Chromium."""

import os
import shutil

import pytest
from helpers import command
from playwright.sync_api import sync_playwright

NAME = "<img src=x onerror=alert(1)> & {{ 7 * 7 }} <b>é"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def opened(simulation, tmp_path_factory):
    """The page, and whatever it has asked for or complained of."""
    chromium = shutil.which("chromium") or shutil.which("google-chrome")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("this needs Chromium on the PATH")
    folder, noted = tmp_path_factory.mktemp("report"), []
    (folder / NAME).symlink_to(simulation / "bag")
    assert command("run", folder / NAME, "-o", folder / "out").returncode == 0
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=chromium, args=[*QUIET, "--enable-unsafe-swiftshader"]
        )
        page = browser.new_page(offline=True)
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:")) or noted.append(request.url)
        )
        page.on("console", lambda message: message.type == "error" and noted.append(message.text))
        page.on("pageerror", noted.append)
        page.on("dialog", noted.append)
        page.goto((folder / "out" / "report.html").as_uri(), timeout=120_000)
        page.wait_for_selector("#stages .bars", state="attached")
        yield page, noted


def test_it_draws_everything_with_no_network_and_no_error(opened):
    page, noted = opened
    assert page.locator("#plan .scatterlayer .trace").count() >= 2
    assert page.locator("#cloud canvas").count() == 1
    assert page.locator("#stages .bars .point").count() == 4
    for words in ("39 of 39", "Radar calibration", "yaw, degrees", "/velodyne_points"):
        assert words in page.inner_text("body")
    assert noted == []


def test_names_stay_text(opened):
    page, _ = opened
    assert page.inner_text("h1").endswith(NAME)
    assert page.locator("img, h1 b, td b").count() == 0


def test_the_switch_shows_the_movers(opened):
    page, _ = opened
    picture = "document.querySelector('#plan image').href.baseVal"
    clean = page.wait_for_function(picture).json_value()
    for button, movers in (("#before", True), ("#after", False)):
        page.check(button)
        page.wait_for_function(f"([clean, movers]) => ({picture} != clean) == movers", arg=[clean, movers])
        assert page.evaluate("document.getElementById('cloud').data[1].visible") is movers
