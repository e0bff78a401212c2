import json

import pytest

from adapters.llm.markup import start_of_call
from adapters.llm.messages import Input, ModelFailure
from signalbox.demo.script import says
from tests.adapters.llm.conversation import saying
from tests.support.fakes.providers import calling, chat_reply
from worker.agent.prompt import fault_of

TOOLS = ["shell", "read_file"]
CALL = '{"name": "shell", "arguments": {"command": "echo `date`"}}'
WIDE = str.maketrans("|_", "\uff5c\u2581")
DSML = '<|DSML|tool_calls>\n<|DSML|invoke name="shell">\n</|DSML|invoke>\n</|DSML|tool_calls>'.replace("|", "\uff5c")
FORMS = {
    "DeepSeek V3": "<|tool_calls_begin|><|tool_call_begin|>function<|tool_sep|>shell".translate(WIDE),
    "DeepSeek V4": DSML,
    "DeepSeek V4, doubled bars": DSML.replace("\uff5c", "\uff5c\uff5c"),
    "DeepSeek V4, the end only": "</|DSML|invoke>",
    "Hermes": f"<tool_call>\n{CALL}\n</tool_call>",
    "Hermes, never closed": f"<tool_call>{CALL}",
    "Qwen3-Coder": "<function=shell>\n<parameter=command>\nls\n</parameter>\n</function>",
    "GLM": "<tool_call>shell<arg_key>command</arg_key><arg_value>ls</arg_value></tool_call>",
    "Kimi": "<|tool_calls_section_begin|><|tool_call_begin|>functions.shell:0<|tool_call_argument_begin|>{}",
    "Kimi, bare": 'functions.shell:0{"command": "ls"}',
    "Llama 3": '<|python_tag|>{"name": "shell", "parameters": {}}',
    "Llama 3, bare": '{"type": "function", "name": "shell", "parameters": {"command": "ls"}}',
    "arguments first": '{"arguments": {"command": "ls"}, "name": "shell"}',
    "another agent's name": '{"name": "bash", "arguments": {"command": "ls"}}',
    "Llama 4": '[shell(command="ls")]',
    "Mistral": f"[TOOL_CALLS][{CALL}]",
    "Mistral, bare": 'shell[ARGS]{"command": "ls"}',
    "gpt-oss": "<|start|>assistant<|channel|>commentary to=functions.shell <|constrain|>json<|message|>{}<|call|>",
    "gpt-oss, bare": 'assistantcommentary to=functions.shell json{"command": "ls"}',
    "Claude": '<function_calls>\n<invoke name="shell">\n<parameter name="command">ls</parameter>\n</invoke>',
    "MiniMax": '<minimax:tool_call>\n<invoke name="shell">\n</invoke>\n</minimax:tool_call>',
    "Gemma 4": '<|tool_call>call:shell{command:<|"|>ls<|"|>}<tool_call|>',
    "FunctionGemma": "<start_function_call>call:shell{command:<escape>ls<escape>}<end_function_call>",
    "Gemma 3": '```tool_code\nprint(shell(command="ls"))\n```',
    "Command": '<|START_ACTION|>[{"tool_name": "shell"}]<|END_ACTION|>',
    "Phi": f"functools[{CALL}]",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_model_s_markup_is_found_unless_it_is_quoted(form):
    markup, before = FORMS[form], "Run `ls`, as in:\n```\nls\n```\nI will look.\n"
    assert start_of_call(markup, TOOLS) == 0
    assert start_of_call(f"{before}{markup}\nThat is all.", TOOLS) == len(before)
    indented = markup.replace("\n", "\n    ")
    quotes = [f"````\n{markup}\n````", f"~~~xml\n{markup}\n~~~", f"    {indented}", f"- ~~~\n    {indented}\n  ~~~"]
    if "```" not in markup:
        quotes.append(f"this: `` {markup} ``.")
    assert [quote for quote in quotes if start_of_call(f"It writes\n\n{quote}", TOOLS) is not None] == []


@pytest.mark.parametrize(
    "text", [f"```json\n{CALL}\n```", f"<tool_call>\n```json\n{CALL}\n```", f"```xml\n{FORMS['Hermes']}\n```\n"]
)
def test_a_reply_that_is_only_a_call_in_a_fence_is_a_call(text):
    assert start_of_call(text, TOOLS) == 0


def test_a_call_in_json_counts_anywhere_in_a_line_but_only_where_tools_are_offered():
    text = f"I will run it. {CALL}"
    assert (start_of_call(text, TOOLS), start_of_call(text, [])) == (text.index("{"), None)


@pytest.mark.parametrize(
    "text",
    [
        "The parser looks for <tool_call> and </tool_call> in the text.",
        'Send `{"name": "deploy", "parameters": {"region": "eu"}}`.',
        '{"name": "deploy", "region": "eu"}',
        '```json\n{"parameters": {"region": "eu"}}\n```',
        '{"action": "answer", "reply": "It writes `<tool_call>{}` there."}',
        f"The request is:\n```json\n{CALL}\n```",
        "[shell(1)](https://example.com) has it, as does functions.py:12.",
        "DSML is DeepSeek's format. | tool | calls |",
    ],
)
def test_talk_of_calls_is_an_answer(text):
    assert start_of_call(text, TOOLS) is None


@pytest.mark.parametrize("provider", ["deepseek", "openai-responses", "anthropic"])
def test_a_call_left_in_the_text_is_sent_back_twice_and_then_blamed_on_the_parser(talk, endpoint, provider):
    talk.use(provider)
    markup = saying(provider, f"I will look.\n{DSML}")
    for _ in range(2):
        reply = talk.step(markup)
        assert reply.text == "" and "DSML" not in reply.model_dump_json() and "backticks" in fault_of(reply)
        talk.history.append(Input(text=fault_of(reply)))
    with pytest.raises(ModelFailure, match="check the server's tool-call parser") as raised:
        talk.step(markup)
    assert not raised.value.may_be_outage and len(talk.lost) == 1
    assert talk.step(saying(provider, "It wants `<tool_call>{}`.")).text == "It wants `<tool_call>{}`."


def test_markup_beside_a_parsed_call_is_dropped_from_the_reply_and_the_history(talk, endpoint):
    reply = talk.step(calling(content=f"I will look.\n{DSML}"))
    assert (reply.text, [made.fault for made in reply.calls]) == ("I will look.", [None])
    talk.finish()
    assert "DSML" not in json.dumps(endpoint.sent)


def test_markup_that_hit_the_cap_is_a_reply_that_was_cut_off(talk):
    reply = talk.step(chat_reply(says(DSML[:40]), "length"))
    assert (reply.text, reply.cut_off) == ("", True)
