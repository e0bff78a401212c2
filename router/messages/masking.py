"""Masks the secrets in a text that is about to be posted.

It is the last check, and what tells readers. Code that cuts or escapes a text calls `redact` first as well.
"""

from adapters.redaction import MASKED, is_masked, redact


def masked(text: str, *beside: str | bytes) -> str:
    """`beside` is what goes with the text, such as a title or a file, and is masked already."""
    text = redact(text)
    says_so = any(is_masked(each) for each in (text, *beside))
    return f"{text}\n\n{MASKED}".lstrip("\n") if says_so and not text.endswith(MASKED) else text
