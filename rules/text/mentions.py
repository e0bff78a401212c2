"""Finding the agent's name in what a person said, as opposed to what they quoted."""

import re

from rules.text import markdown
from rules.text.copies import without_copies
from rules.text.long_texts import text_parser

_NOT_SAID = frozenset({"blockquote", "code", "pre", "del", "s", "strike", "textarea"})
_QUOTED_LINE = re.compile(r"^ {0,3}>.*[@&].*", re.MULTILINE)
_LONE_TILDE = re.compile(r"(?<!~)~(?!~)")


def said(text: str) -> str:
    """The text outside code, quotes, struck-out words and HTML comments."""
    # Raw HTML in a quote can end it early, which must not make the rest the words of whoever quoted it.
    text = _QUOTED_LINE.sub(lambda line: re.sub("[@&]", "%", line[0]), markdown.normalised(text))
    html = markdown.html(_LONE_TILDE.sub("^", text))  # one tilde means "about", and strikes nothing out
    first, *rest = markdown.TAG.split(html)
    pieces = [first]
    within: list[str] = []
    for tag, following in zip(rest[::2], rest[1::2], strict=True):
        tag = (tag or "").lower()
        if tag in _NOT_SAID:
            within.append(tag)
        elif within and tag == f"/{within[-1]}":
            within.pop()
        if not within:
            pieces.append(following)
    return markdown.unescaped(" ".join(pieces))


def mention_pattern(name: str) -> str:
    return rf"(?<![\w@/.+-])@{re.escape(name)}(?:\[bot\])?(?![\w/@-]|\.\w)"


def may_mention(text: str, name: str) -> bool:
    """What can be told without parsing."""
    return f"@{name}".lower() in text.lower()


def mentions(text: str, name: str) -> bool:
    if not may_mention(text, name):
        return False
    # At the very start, nothing can have opened a quote yet.
    return text.lower().startswith(f"@{name} ".lower()) or _is_said(text, name)


@text_parser
def _is_said(text: str, name: str) -> bool:
    mention = mention_pattern(name)
    return re.search(mention, said(without_copies(text, mention)), re.IGNORECASE) is not None
