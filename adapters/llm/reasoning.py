"""Asks each API for the `reasoning` that is set. The library drops or changes a level in silence, so this says when."""

from typing import Any, cast

from adapters.llm.connection import Caveat, Connection
from adapters.llm.messages import Reply
from adapters.llm.prices import listed
from adapters.llm.settings import ModelSettings

# Any model can be behind these, under any name, and all of them take OpenAI's field.
_ANY_MODEL = ("openai-compatible", "ollama", "deepseek")
_OPENAI = ("openai", "openai-responses", "azure")
_BEDROCK_LEVELS = {"qwen": {"low", "high"}, "deepseek": {"high"}, "zai": {"high"}}
_OFF_BESIDE_TOOLS = Caveat(
    "its reasoning is off, because Chat Completions refuses it beside tools",
    'if the server has /responses, set reasoning, or provider = "openai-responses"; if not, set reasoning = "off"',
)


def needs_responses(settings: ModelSettings) -> bool:
    """Whether a model of OpenAI's must reason, and cannot do so beside tools on Chat Completions."""
    from pydantic_ai.providers.openai import OpenAIProvider

    profile = OpenAIProvider.model_profile(settings.name) or {}
    must_reason = settings.reasoning not in (None, "off") or profile.get("thinking_always_enabled", False)
    return must_reason and bool(profile.get("openai_chat_function_tools_require_reasoning_off"))


def ask_for_reasoning(settings: ModelSettings, connection: Connection) -> Caveat | None:
    """Adds to the connection's options."""
    level = settings.reasoning
    profile, options = dict(connection.model.profile), cast("dict[str, Any]", connection.options)
    if level is None:
        if not (profile.get("openai_chat_function_tools_require_reasoning_off") and _is_chat(connection)):
            return None
        options["thinking"] = False
        return _OFF_BESIDE_TOOLS if profile.get("thinking_enabled_by_default") else None
    if profile.get("supports_thinking") or profile.get("thinking_always_enabled"):
        options["thinking"] = False if level == "off" else level
        return _changed(settings, profile)
    if settings.provider in _ANY_MODEL or (settings.provider in _OPENAI and not listed(settings)):
        options["openai_reasoning_effort"] = "none" if level == "off" else level
        if settings.provider == "openai-compatible" and "qwen" in settings.name.lower() and not listed(settings):
            # Qwen's template has its own switch, which vLLM and llama.cpp pass on. Hosted services refuse it.
            options["extra_body"] = {"chat_template_kwargs": {"enable_thinking": level != "off"}}
        return None
    if level == "off" and listed(settings):  # a well-known model that never reasons
        return None
    return Caveat(f'reasoning = "{level}" is not sent, because it is not known to take it', "remove reasoning")


def ignored_in(reply: Reply, settings: ModelSettings) -> Caveat | None:
    """A server can drop a field that it does not know, which only its reply shows."""
    if settings.reasoning is None or settings.provider not in _ANY_MODEL:
        return None
    native = reply.native or {}
    has_thought = any(part["part_kind"] == "thinking" and part["content"].strip() for part in native["parts"])
    has_reasoned = has_thought or bool(native["usage"]["details"].get("reasoning_tokens"))
    if has_reasoned == (settings.reasoning != "off"):
        return None
    problem = f'it showed {"its" if has_reasoned else "no"} reasoning in spite of reasoning = "{settings.reasoning}"'
    return Caveat(problem, "the server may ignore reasoning_effort, so set the level there, and remove reasoning")


def _is_chat(connection: Connection) -> bool:
    from pydantic_ai.models.openai import OpenAIChatModel

    return isinstance(connection.model, OpenAIChatModel)


def _changed(settings: ModelSettings, profile: dict[str, Any]) -> Caveat | None:
    level = settings.reasoning
    family = profile.get("bedrock_thinking_variant") or ""
    if settings.provider == "bedrock" and not family:
        return Caveat(f'reasoning = "{level}" is not sent, because Bedrock has no setting for it', "remove reasoning")
    own_levels = profile.get("openai_reasoning_efforts") or profile.get("google_thinking_levels") or ()
    levels = _BEDROCK_LEVELS.get(family) or set(map(str.lower, own_levels))
    if level == "off":
        # Gemini 3 takes a level, and none of those is off.
        always_reasons = profile.get("thinking_always_enabled") or profile.get("google_supports_thinking_level")
        if always_reasons and not profile.get("google_disables_thinking_with_zero_budget"):
            return Caveat("its reasoning cannot be turned off, so it uses the least", 'set reasoning = "low"')
    elif levels and level not in levels:
        usable = " or ".join(f'"{each}"' for each in ("low", "medium", "high") if each in levels)
        return Caveat(f'it has no reasoning = "{level}", so it uses the nearest level', f"set reasoning = {usable}")
    return None
