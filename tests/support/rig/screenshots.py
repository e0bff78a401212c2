"""Photographs every page, empty and with fifty tickets: `python -m tests.support.rig.screenshots FOLDER [WORD...]`.

With words, it takes only the pictures whose names hold one. `light-readme.png` is the one for docs/console.png.
"""

import sys
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.builders import sample_team as sample
from tests.support.rig.browser import chromium, sign_in, window
from tests.support.rig.waiting import until
from tests.support.rig.world import World, rule

DESK = {"viewport": {"width": 1280, "height": 800}}
LOOKS = {
    "light": DESK,
    "dark": DESK | {"color_scheme": "dark"},
    "phone": {"viewport": {"width": 390, "height": 844}, "is_mobile": True, "has_touch": True},
}
LISTS = {"needs": "/", **{name: f"/{name}" for name in ("tickets", "events", "activity", "memory", "ask")}}
DETAILS = {
    "unfolded": "/",
    "ticket": "/tickets/T-50",
    **{tab: f"/tickets/T-50/{tab}" for tab in ("plan", "change", "commands", "transcript")},
    "failed-checks": "/tickets/T-41",
    "unchecked": "/tickets/T-38",
    "set-up": "/tickets/T-46",
    "question": "/tickets/T-47",
    "absent": "/why?q=https://github.com/acme/api/issues/9999%23issuecomment-1",
    "missing": "/tickets/T-999",
    "sign-in": "/sign-in",
}
RULES = [rule(), rule(name="label-new-issues", events=["issues.opened"], mention=None, scope=None)]


def main(folder, words):
    def shoot(browser, world, look, prefix, pages):
        wanted = {f"{prefix}-{name}": path for name, path in pages.items()}
        wanted = {name: path for name, path in wanted.items() if not words or any(word in name for word in words)}
        if not wanted:
            return
        with window(browser, **LOOKS[look]) as page:
            sign_in(page, world)
            for name, path in wanted.items():
                page.goto(world.daemon.url + path)
                if name.endswith("-unfolded"):
                    page.locator(".decision").evaluate_all("all => all.forEach(each => each.open = true)")
                page.screenshot(path=folder / f"{name}.png", full_page=name != "light-readme")
                if page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]:
                    print(f"{name} is wider than its window")

    with (
        tempfile.TemporaryDirectory() as home,
        pytest.MonkeyPatch.context() as monkeypatch,
        closing(World(Path(home), monkeypatch)) as world,
        chromium() as browser,
    ):
        world.start(mode="observe", rules=None)
        shoot(browser, world, "light", "empty", LISTS)
        world.daemon.stop()
        world.ledger.commit(sample.fill)
        world.start(mode="live", rules=RULES)
        shoot(browser, world, "light", "light", {"readme": "/"})
        world.ledger.commit(sample.raise_alarm)
        world.github.open_issue("visitor", "Please add a dark theme", "@signalbox could you do this one?")
        until(lambda: world.events[-1]["decision"] == "dropped" and world.events[-1]["kind"] == "issues.opened")
        for look in LOOKS:
            shoot(browser, world, look, look, LISTS | DETAILS | {"why": f"/events/{world.events[-1]['id']}"})


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    main(Path(sys.argv[1]), sys.argv[2:])
