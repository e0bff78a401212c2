"""A script that reads a URL and then its HTML, and prints the page's text as Markdown. Its argument is a time limit."""

import re
import resource
import signal
import sys
from contextlib import suppress

# Finding the main text takes about 30 µs and 1 KB for each tag, and as much for each cell that a span stands for.
_MAX_TAGS = 100_000
_SPAN = re.compile(r"""(?:col|row)span\s*+=[\s"'+]*+0*+([1-9]\d{0,2})""", re.IGNORECASE)
_MEMORY_BYTES = 2 << 30


def main(seconds: int) -> None:
    signal.alarm(seconds)  # kills it even inside the parser, and even if the daemon is gone
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    import trafilatura

    url, _, html = sys.stdin.buffer.read().decode().partition("\n")
    text = None
    if html.count("<") + sum(int(cells) - 1 for cells in _SPAN.findall(html)) <= _MAX_TAGS:
        text = trafilatura.extract(html, url=url, output_format="markdown", include_links=True, favor_recall=True)
    sys.stdout.buffer.write((text or trafilatura.html2txt(html)).encode(errors="replace"))


if __name__ == "__main__":
    main(int(sys.argv[1]))
