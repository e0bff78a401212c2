"""Images that a worker reads, in a prompt that is rebuilt and that fills up."""

from io import BytesIO

import pytest
from PIL import Image

from signalbox.demo.script import calls, says
from tests.support.builders.long_runs import filler, with_window
from tests.support.fakes.model import fails, images_in
from tests.support.rig.leases import expire_leases

pytestmark = pytest.mark.slow


def colours_in(request):
    return [Image.open(BytesIO(content)).getpixel((0, 0)) for content in images_in(request)]


def test_an_image_outlives_a_crash_and_its_file_and_goes_before_any_text(sandboxed):
    world, red = sandboxed, (255, 0, 0)

    def take_a_screenshot(_request):
        Image.new("RGB", (2880, 1800), red).save(world.workspace / "scratch" / "shot.png")
        return look

    world.start_process(models=with_window(world, 16_000))
    look, pause = calls("read_file", path="$SCRATCH/shot.png"), world.model.pause()
    world.model.will(take_a_screenshot, pause, says("Lost."))
    world.github.open_issue("maintainer", "A look", "@signalbox how does the page look?")
    pause.wait_until_reached()
    world.daemon.kill()
    Image.new("RGB", (10, 10), "blue").save(world.workspace / "scratch" / "shot.png")
    expire_leases(world)

    def fill_the_window(request):
        return filler(len(world.model.requests)) if images_in(request) else says("It is red.")

    world.model.otherwise = fill_the_window
    world.start_process().settle()
    assert colours_in(world.model.requests[2]) == colours_in(world.model.requests[-2]) == [red]
    assert "shown without 1 image" in world.model.results[0] and not world.model.asides["summarise"]

    world.model.will(look, fails(413, "Request Entity Too Large"), says("I could not look."))
    world.say("@signalbox look again")
    assert [colours_in(each) for each in world.model.requests[-2:]] == [[(0, 0, 255)], []]
    assert world.github.posts()[-2:] == ["It is red.", "I could not look."]
    assert "window.narrowed" not in str(world.ticket())
