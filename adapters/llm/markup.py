"""Finds a tool call that a server left in a reply's text, in the notation that the model was trained to write."""

import re
from collections.abc import Collection

_BAR = "[|\uff5c\u2016]"  # DeepSeek's is full-width, and gateways change it
_NAMESPACE = r"(?:[a-z]{1,12}:)?"
_TAGS = rf"{_NAMESPACE}(?:tool_calls?|function_calls?|tool_use|longcat_tool_call|TOOLCALL)"
_FORMS = (
    rf"</?\s?{_BAR}{{1,2}}\s?DSML\s?{_BAR}",  # DeepSeek from V3.2
    rf"<\s?{_BAR}\s?tool[\u2581_ ](?:calls?|sep)(?:[\u2581_ ][a-z]{{1,10}}){{0,2}}\s?{_BAR}?>",  # DeepSeek, Kimi
    r"<tool_call\|>|<(?:start|end)_function_call>",  # Gemma
    r"<\|(?:python_tag|python_start|action_start|START_ACTION|function_call)\|>",  # Llama, InternLM, Command
    r"\[TOOL_CALLS\]|\b\w{1,64}\[ARGS\]\s?\{",  # Mistral
    r"<\|start\|>assistant|<\|channel\|>\s?(?:analysis|commentary|final)|<\|call\|>",  # gpt-oss
    r"(?:\b(?:assistant)?(?:commentary|analysis) )?\bto=functions\.\w",  # the same, less its special tokens
    r"\bfunctions\.[\w-]{1,64}:\d{1,6}\s{0,9}(?:\{|<\|)",  # Kimi, less its special tokens
    r"<function=[\w.-]{1,64}>|<parameter=[\w.-]{1,64}>|<arg_key>\w",  # Qwen3-Coder, Llama, GLM
    rf"<{_NAMESPACE}invoke name=[\"']",  # Claude, MiniMax
    # Hermes, Qwen, GLM and others. A sentence can name such a tag, so what follows it has to look like a call.
    rf"<{_TAGS}>\s{{0,99}}(?:[{{\[<]|```|\0+\n|\Z|[\w.-]{{1,64}}(?:[\n<({{]|\Z))|</{_TAGS}>\s{{0,99}}\Z",
    r"\bfunctools\[\s?\{",  # Phi
)
_MARKUP = re.compile("|".join(_FORMS))
_SPAN = re.compile(r"(?<![`\\])(`{1,9})(?!`|tool_c\w+\n)(?:[^\n]|\n(?!\n)){1,2000}?(?<!`)\1(?!`)")
# These have no token of their own, so they count only where a tool is offered. A model may call one by any name.
_ARGUMENTS = r'"(?:arguments|parameters)":'
_JSON_CALL = (
    r'(?:\[\s*)?\{\s*(?:"(?:type|id)":\s*"[\w-]{1,64}",\s*){0,2}(?:"function":\s*\{\s*)?'
    rf'(?:"name":\s*"[\w.-]{{1,64}}",\s*{_ARGUMENTS}|{_ARGUMENTS}\s*[{{"])'
)
_BARE = r"^\[(?:TOOL)\((?:\w+=|\)\])"  # Llama 4
_FENCED = r"^```tool_(?:code|call)\s+(?:(?:print\()?(?:default_api\.)?(?:TOOL)\(|JSON)"  # Gemma 3, Gemini
_ONE_FENCE = re.compile(r"(```|~~~)\w*+\s*+((?:(?!\n\1).)*)\n\1", re.DOTALL)  # Qwen2.5-Coder
_NEVER = "(?!)"


def start_of_call(text: str, tools: Collection[str]) -> int | None:
    """Where the first one begins. Markup that is quoted as code is part of an honest answer, unless it is all of it."""
    named = "|".join(re.escape(tool) for tool in tools if tool in text) or _NEVER
    as_json = _JSON_CALL if tools and '"name":' in text else _NEVER
    untagged = f"JSON|{_BARE}|{_FENCED}".replace("JSON", as_json).replace("TOOL", named)
    patterns = _MARKUP, re.compile(untagged, re.MULTILINE)
    if not any(pattern.search(text) for pattern in patterns):
        return None
    if (fence := _ONE_FENCE.fullmatch(text.strip())) and any(pattern.match(fence[2]) for pattern in patterns):
        return 0
    prose = _without_code(text)
    return min((found.start() for pattern in patterns if (found := pattern.search(prose))), default=None)


def _without_code(text: str) -> str:
    """Of the same length, with NUL in place of the code."""
    from markdown_it import MarkdownIt

    lines = re.split(r"(?<=\n)|(?<=\r)(?!\n)", text)
    for token in MarkdownIt("commonmark", {"html": False}).disable("inline").parse(text):
        if token.type in ("fence", "code_block") and token.map and not token.info.startswith("tool_"):
            for number in range(*token.map):
                lines[number] = re.sub(r"[^\n]", "\0", lines[number])
    return _SPAN.sub(lambda span: "\0" * len(span[0]), "".join(lines))
