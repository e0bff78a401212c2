"""A prompt that is kept between steps is the one that a new turn would derive."""

from adapters.llm.messages import Image, Input, Reply, ToolCall, ToolResult
from tickets.models.tables import Summary
from tickets.runs.goals import Goal
from worker.agent.builtin import Prompt
from worker.context.history import History
from worker.context.images import MAX_SHOWN, images_of
from worker.context.window import Window

ROOM, GOAL = Window(4_000), Goal({1: "Fix it."})


def step(output):
    call = ToolCall(id="call", name="shell", arguments="{}")
    return [Reply(calls=(call,)), ToolResult(call_id="call", name="shell", text=output)]


def summarised():
    return History([Summary(first=1, last=10, text="It looked around.")], step("a"))


def test_a_kept_draft_equals_a_new_one():
    history = summarised()
    kept = Prompt(ROOM, history, GOAL)
    for added in (step("b"), step("long " * 5_000), [Input(text="Go on.")], []):
        history.recent += added
        new = Prompt(ROOM, history, GOAL)
        kept.extend()
        new.extend()
        assert (kept.messages, kept.bytes) == (new.messages, new.bytes) and kept.suits(ROOM, history, GOAL)
    assert kept.messages[-2].text.endswith("recall has this whole, as step 16.")


def test_a_draft_is_dropped_when_its_start_would_change():
    history = summarised()
    draft = Prompt(ROOM, history, GOAL)
    assert not draft.suits(Window(3_000), history, GOAL)
    assert not draft.suits(ROOM, history, Goal(GOAL.messages, "An approved plan."))
    assert not draft.suits(ROOM, summarised(), GOAL)
    history.summaries.append(Summary(first=11, last=12, text="It ran a command."))
    assert not draft.suits(ROOM, history, GOAL)


def screenshot(*names, side=1_200):
    """2,020 tokens each."""
    reply, result = step("An image.")
    images = [Image(name=str(name), sha256="0", media_type="image/png", width=side, height=side) for name in names]
    return [reply, result.model_copy(update={"images": tuple(images)})]


def drafted(history, tokens):
    prompt = Prompt(Window(tokens), history, GOAL)
    prompt.extend()
    return prompt


def names_in(prompt):
    return [image.name for message in prompt.messages for image in images_of(message)]


def test_the_older_half_of_too_many_images_goes_at_once_and_leaves_a_note():
    history = History([], [message for name in "abcd" for message in screenshot(name)])
    assert drafted(history, 30_000).images.after_surplus() is None
    history.recent += screenshot("e")
    before = drafted(history, 30_000)
    history.images_from = before.images.after_surplus()
    after = drafted(history, 30_000)
    assert names_in(after) == ["d", "e"] and not before.suits(Window(30_000), history, GOAL)
    assert after.messages[1].text.endswith("shown without 1 image; read_file shows one.")
    history.images_from = after.images.after_seen()
    assert names_in(drafted(history, 30_000)) == ["e"]


def test_images_that_come_together_share_an_allowance_and_one_is_always_shown():
    history = History([], screenshot(*"abc") + screenshot(*"def")[1:])
    assert (names_in(drafted(history, 30_000)), names_in(drafted(history, 4_000))) == (list("abcd"), ["a"])
    assert len(names_in(drafted(History([], screenshot(*range(30), side=10)), 1_000_000))) == MAX_SHOWN
