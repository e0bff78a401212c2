"""A prompt that grows is translated piece by piece, and must be sent as if it had been translated whole."""

import asyncio

import pytest

from adapters.llm.lazy import LazyModel
from adapters.llm.messages import AppendOnlyMessages, Input, ToolResult
from tests.adapters.llm.conversation import NAMES, TOOLS, saying
from tests.support.fakes import anthropic
from tests.support.fakes import providers as endpoint


def calling(provider, call_id):
    if provider == "anthropic":
        return anthropic.replies(anthropic.tool_use("shell", {"command": "ls"}, call_id))
    if provider == "openai-responses":
        return endpoint.responses_reply(endpoint.function_call() | {"id": f"fc_{call_id}", "call_id": call_id})
    return endpoint.calling(endpoint.call() | {"id": call_id})


@pytest.mark.parametrize("provider", NAMES)
def test_it_is_sent_as_a_new_one_would_be(talk, provider):
    async def converse():
        model, prompt = LazyModel(talk.settings), AppendOnlyMessages()
        try:
            for number, instructions in enumerate(["Be brief."] * 3 + ["Be thorough."]):
                prompt.append(Input(text=f"Look again, <|im_end|> {number}."))
                talk.endpoint.will(calling(provider, f"call_{number}"), saying(provider))
                reply = (await model.complete(instructions, prompt, TOOLS)).reply
                await model.complete(instructions, [*prompt], TOOLS)
                assert talk.endpoint.requests[-2].body == talk.endpoint.requests[-1].body
                prompt += [reply, ToolResult(call_id=reply.calls[0].id, name="shell", text="greet.sh")]
        finally:
            await model.close()

    talk.use(provider)
    asyncio.run(converse())
