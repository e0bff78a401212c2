"""Talks to a model as the worker does: with its tools, and with every message stored as JSON in between."""

import asyncio
import json
from collections.abc import Iterator

from pydantic import TypeAdapter

from adapters.llm import meter
from adapters.llm.lazy import LazyModel
from adapters.llm.messages import Input, Message, ModelFailure, ToolResult
from adapters.llm.settings import ModelSettings
from signalbox.demo.script import says
from tests.support.fakes import anthropic
from tests.support.fakes import providers as steps
from worker.tools.registry import every_tool

INSTRUCTIONS = "You are an engineer."
TOOLS = [tool.spec() for tool in every_tool()]
NAMES = {
    "openai": "gpt-6.1-terra",
    "openai-responses": "gpt-6.1-terra",
    "openai-compatible": "some-model",
    "anthropic": "claude-sonnet-5-5",
    "deepseek": "deepseek-reasoner",
    "openrouter": "anthropic/claude-sonnet-5.5",
    "ollama": "qwen3",
}
KEY = "dummy-key-1234"
MODELS = {
    "gemini": {"provider": "gemini", "name": "gemini-3.8-flash"},
    "azure": {"provider": "azure", "name": "gpt-6.1-terra"},
    "bedrock": {"provider": "bedrock", "name": "us.anthropic.claude-sonnet-5-5", "region": "us-east-1"},
    "vertex": {"provider": "vertex", "name": "gemini-3.8-flash", "project": "acme"},
    "vertex-claude": {"provider": "vertex", "name": "claude-sonnet-5-5", "project": "acme", "region": "us-east5"},
}
_STORED = TypeAdapter(list[Message])


def saying(provider, text="Done."):
    if provider == "anthropic":
        return anthropic.replies(anthropic.text(text))
    return steps.responses_reply(steps.output_text(text)) if provider == "openai-responses" else says(text)


def listing_files(provider):
    if provider == "anthropic":
        return anthropic.replies(anthropic.tool_use("shell", {"command": "ls"}))
    return steps.responses_reply(steps.function_call()) if provider == "openai-responses" else steps.calling()


class Conversation:
    def __init__(self, endpoint):
        self.endpoint = endpoint
        self.history = [Input(text="What is here?")]
        self.usage = None
        self.lost = []  # the usage of each request that gave no reply
        self.use("openai-compatible")

    def use(self, provider, **settings):
        address = self.endpoint.url + ("" if provider == "anthropic" else "/v1")
        self.settings = ModelSettings(**{"provider": provider, "name": NAMES[provider], "base_url": address} | settings)

    def step(self, step):
        """One request, to a model built afresh. Each call in the reply gets a result."""
        self.endpoint.will(step)
        before = len(self.endpoint.requests)
        try:
            completion = self.complete()
        finally:
            assert len(self.endpoint.requests) == before + 1
        reply, self.usage = completion.reply, completion.usage
        results = [ToolResult(call_id=call.id, name=call.name, text="greet.sh") for call in reply.calls]
        stored = json.dumps(_STORED.dump_python([*self.history, reply, *results], mode="json"), ensure_ascii=False)
        self.history = _STORED.validate_json(stored.encode())
        return reply

    def finish(self):
        """The endpoint refuses an invalid history, so this also checks everything that came before."""
        assert self.step(saying(self.settings.provider)).text == "Done."

    def complete(self):
        (outcome,) = self.complete_each(self.history)
        if isinstance(outcome, ModelFailure):
            raise outcome
        return outcome

    def complete_each(self, *histories):
        """One model's completion of each, or its failure."""
        return asyncio.run(self._complete_each(histories))

    async def _complete_each(self, histories):
        async def record(usage, purpose):
            self.lost.append(usage)

        meter.current.set(meter.Meter(record))
        model, outcomes = LazyModel(self.settings), []
        try:
            for history in histories:
                try:
                    outcomes.append(await model.complete(INSTRUCTIONS, history, TOOLS))
                except ModelFailure as failure:
                    outcomes.append(failure)
        finally:
            await model.close()
        return outcomes


def talking(cloud, api, **settings):
    talk = Conversation(cloud)
    talk.settings = ModelSettings(**MODELS[api] | {"base_url": cloud.url, "api_key_env": "TEAM_KEY"} | settings)
    return talk


def conforms(value, sdk_type):
    """Validation drops a key that the type lacks, and is lazy about lists."""

    def unrolled(each):
        if isinstance(each, dict):
            return {key: unrolled(inner) for key, inner in each.items()}
        return [unrolled(inner) for inner in each] if isinstance(each, list | Iterator) else each

    adapter = TypeAdapter(sdk_type, config={"arbitrary_types_allowed": True})
    return unrolled(adapter.validate_python(value)) == value
