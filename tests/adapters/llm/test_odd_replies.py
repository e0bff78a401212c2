import json

import pytest

from adapters.llm.messages import Input
from signalbox.demo.script import says
from tests.adapters.llm.conversation import saying
from tests.support.fakes import anthropic
from tests.support.fakes.providers import call, calling, chat_reply

UNSTORABLE, STORED = "a\ud83db\x00c", "a\ufffdb\ufffdc"


@pytest.mark.parametrize("name", ["", None, "shell<|channel|>commentary", "x" * 65])
def test_a_call_with_an_impossible_name_is_marked_and_renamed(talk, endpoint, name):
    (made,) = talk.step(calling(call(name))).calls
    assert "is not the name of a tool" in made.fault
    talk.finish()
    assert endpoint.sent_as("assistant")[0]["tool_calls"][0]["function"]["name"] == "invalid_tool_name"


@pytest.mark.parametrize("arguments", ['{"command": "ls', "[1]", "null", '{"command": "\\ud83d"}'])
def test_bad_arguments_reach_the_worker_as_written_and_go_back_as_an_object(talk, endpoint, arguments):
    assert talk.step(calling(call(arguments=arguments))).calls[0].arguments == arguments
    talk.finish()
    sent = endpoint.sent_as("assistant")[0]["tool_calls"][0]["function"]["arguments"]
    assert isinstance(json.loads(sent), dict)


@pytest.mark.parametrize("provider", ["openai-compatible", "openrouter", "ollama"])
def test_arguments_may_be_an_object_or_absent(talk, provider):
    talk.use(provider)
    shapes = [{"command": "ls"}, None, ""]
    reply = talk.step(calling(*(call(arguments=shape, call_id=f"call_{n}") for n, shape in enumerate(shapes))))
    assert [(json.loads(made.arguments), made.fault) for made in reply.calls] == [
        ({"command": "ls"}, None),
        ({}, None),
        ({}, None),
    ]
    talk.finish()


def test_calls_without_ids_get_their_own_and_may_run(talk):
    reply = talk.step(chat_reply(calling(call(call_id=""), call(call_id=""), call(call_id=None)), id=None))
    assert len({made.id for made in reply.calls if made.id and not made.fault}) == 3
    talk.finish()


@pytest.mark.parametrize("provider", ["openai-compatible", "anthropic"])
def test_an_id_repeated_in_one_reply_marks_the_second_call(talk, provider):
    talk.use(provider)
    use = anthropic.tool_use("shell", {"command": "ls"}, "call_1")
    first, second = talk.step(anthropic.replies(use, use) if provider == "anthropic" else calling(call(), call())).calls
    assert (first.id, first.fault) == ("call_1", None)
    assert second.fault == "Another call in the same reply has this id."
    talk.finish()


@pytest.mark.parametrize("finish_reason", ["stop", "tool_calls", None, "something_new"])
def test_calls_count_whatever_the_finish_reason(talk, endpoint, finish_reason):
    endpoint.streams = finish_reason is not None  # a stream needs one
    reply = talk.step(chat_reply(calling(), finish_reason))
    assert (reply.text, [(made.name, made.fault) for made in reply.calls]) == ("", [("shell", None)])


@pytest.mark.parametrize("content", [None, "", " \n"])
def test_an_empty_reply_is_left_out_of_later_requests(talk, endpoint, content):
    reply = talk.step(says(content))
    assert (reply.text, reply.calls) == ("", ())
    talk.history.append(Input(text="Your reply was empty."))
    talk.finish()
    assert endpoint.sent_as("assistant") == []


def test_blank_text_beside_a_call_does_not_go_back_to_anthropic(talk, endpoint):
    talk.use("anthropic")
    use = anthropic.tool_use("stay_silent", {})
    assert talk.step(anthropic.replies(anthropic.text("\n\n"), use)).calls[0].arguments == "{}"
    talk.finish()
    assert endpoint.sent_as("assistant")[0]["content"] == [use]


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}])
def test_missing_usage_is_estimated_from_size(talk, endpoint, usage):
    talk.step(chat_reply(says("word " * 400), usage=usage))
    assert talk.usage.input_tokens == pytest.approx(len(json.dumps(endpoint.sent)) / 4, rel=0.25)
    assert talk.usage.output_tokens == pytest.approx(500, rel=0.25)


def test_lone_surrogates_and_nul_are_replaced_in_every_field(talk, endpoint):
    made = call(arguments=f'{{"command": "{UNSTORABLE}"}}', call_id=UNSTORABLE, extra_content={UNSTORABLE: UNSTORABLE})
    reply = talk.step(calling(made, call(UNSTORABLE), content=UNSTORABLE, reasoning_content=UNSTORABLE))
    assert (reply.text, reply.calls[0].id, json.loads(reply.calls[0].arguments)) == (
        STORED,
        STORED,
        {"command": STORED},
    )
    assert "\\u0000" not in reply.model_dump_json()
    talk.finish()
    assert endpoint.sent_as("assistant")[0]["reasoning_content"] == STORED


@pytest.mark.parametrize("provider", ["anthropic", "openai-responses", "openrouter"])
def test_lone_surrogates_and_nul_are_replaced_in_both_directions(talk, endpoint, provider):
    talk.use(provider)
    talk.history = [Input(text=UNSTORABLE)]
    endpoint.will(saying(provider, UNSTORABLE))
    assert talk.complete().reply.text == STORED
    assert json.dumps(STORED) in json.dumps(endpoint.sent)


@pytest.mark.parametrize("provider", ["openai-compatible", "anthropic"])
def test_a_reply_that_hit_the_cap_is_cut_off_and_its_last_call_may_not_run(talk, provider):
    talk.use(provider)
    if provider == "anthropic":
        uses = (anthropic.tool_use("shell", {"command": "ls"}, name) for name in "ab")
        step = anthropic.replies(*uses, stop_reason="max_tokens")
    else:
        step = chat_reply(calling(call(call_id="a"), call(call_id="b")), "length")
    reply = talk.step(step)
    assert reply.cut_off
    assert reply.calls[0].fault is None and "length limit" in reply.calls[1].fault
    talk.finish()


def test_text_that_hit_the_cap_is_cut_off(talk):
    reply = talk.step(chat_reply(says("The answer is"), "length"))
    assert (reply.text, reply.cut_off) == ("The answer is", True)


@pytest.mark.parametrize(
    ("message", "text"),
    [
        (says("They want a greeting.\n</think>\n\nHello."), "Hello."),
        (says("<think>\nThey want a greeting.\n</think>\n\nHello."), "Hello."),
        (says("Strip the `</think>` tag."), "Strip the `</think>` tag."),
        (says("It prints:\n</think>") | {"reasoning": "Quote it."}, "It prints:\n</think>"),
        (says("It splits on:\n```\n</think>\n```"), "It splits on:\n```\n</think>\n```"),
        (says("It ends with `</tool_call>`."), "It ends with `</tool_call>`."),
    ],
)
def test_reasoning_in_the_text_is_no_part_of_the_reply_but_talk_of_tags_is(talk, message, text):
    assert talk.step(message).text == text
    talk.finish()
