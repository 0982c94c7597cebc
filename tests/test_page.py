"""The server's pages in a real browser, with the app mounted under a prefix. They are skipped without Chromium."""

import shutil
import socket
import threading

import numpy as np
import pytest
import uvicorn
from fastapi import FastAPI
from playwright.sync_api import expect, sync_playwright

from fusewise import FusionClassifier
from fusewise.serve import create_app

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
MARKUP = "<img src=x>"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on PATH")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def rows(colours):
    X, y = colours
    return X.assign(**{f"shop{MARKUP}": np.where(y == "red", f"a{MARKUP}", "b")}), np.char.add(y, MARKUP)


@pytest.fixture(scope="module")
def address(rows, encoders):
    site = FastAPI()
    site.mount("/models/colour", create_app(FusionClassifier(encoders=encoders).fit(*rows), choices=rows[0]))
    server = uvicorn.Server(uvicorn.Config(site, log_level="error"))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=[[listener]])
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/models/colour"
        server.should_exit = True
        thread.join()


@pytest.fixture
def page(address):
    """At a phone's width. It must ask for nothing outside the app, and raise no error."""
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page(viewport={"width": 360, "height": 700})
        asked, errors = [], []
        page.on("request", lambda request: asked.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        assert all(url.startswith((address, "blob:", "data:")) for url in asked) and not errors


def assert_fits_and_holds_no_markup(page):
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator("img[src=x]").count() == 0 and MARKUP in page.inner_text("main")


def test_the_page_and_the_docs(page, address, rows):
    X, y = rows
    page.goto(address)
    answer, reasons = page.locator("#answer"), page.locator("#reasons")
    photo_switch = page.get_by_role("switch", name="photo")

    page.get_by_label("photo, file").set_input_files(X["photo"][0])
    expect(answer.locator(".prediction")).to_have_text(y[0])
    expect(reasons.locator(".bars li").first).to_contain_text("photo")

    # By keyboard alone: switch the picture off, pass its disabled field, and type a note.
    photo_switch.focus()
    for key in ("Space", "Tab", "Tab"):
        page.keyboard.press(key)
    page.keyboard.insert_text(f"🙂 {MARKUP} it looks like frog")
    page.keyboard.press("Tab")
    expect(answer.locator("li", has_text="photo")).to_contain_text("missing")
    mark = reasons.locator("mark").last
    assert mark.inner_text() == mark.get_attribute("title")  # though the emoji is two characters in JavaScript

    size = page.get_by_role("textbox", name="size")
    size.fill("large")
    size.press("Enter")
    expect(size).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_role("alert")).to_contain_text("'large'")
    expect(answer).to_be_empty()

    page.get_by_role("button", name="Clear").click()
    page.get_by_role("combobox", name="shop").select_option(f"a{MARKUP}")
    expect(answer.locator(".prediction")).to_have_text(f"red{MARKUP}")
    assert_fits_and_holds_no_markup(page)

    page.get_by_role("link", name="API").click()
    expect(page.locator("#routes")).to_contain_text(f"curl '{address}/predict'")
    assert_fits_and_holds_no_markup(page)
