"""Chromium on the console. A script error or a breach of the content security policy fails the test."""

from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.support.rig.console import make_token
from tests.support.rig.parts import program

PATIENCE_MS = 60_000


@contextmanager
def chromium():
    path = program("chromium")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser


@contextmanager
def window(browser, **options):
    """A page with cookies of its own."""
    faults = []

    def note(message):
        # Chromium also logs every refusal from the API, and those are the tests' own business.
        if message.type == "error" and "Failed to load resource" not in message.text:
            faults.append(message.text)

    with browser.new_context(**options) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("console", note)
        context.on("weberror", lambda error: faults.append(str(error.error)))
        yield context.new_page()
    assert not faults


def sign_in(page, world, person=None, **options):
    page.goto(world.daemon.url)
    page.get_by_label("Token").fill(make_token(world, person, **options))
    page.get_by_role("button", name="Sign in").click()
    expect(page.get_by_role("heading", name="Needs you", exact=True)).to_be_visible()
    page.wait_for_load_state()
    return page
