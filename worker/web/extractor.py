"""A script that reads a URL and then its HTML, and prints the page's text as Markdown. Its argument is a time limit."""

import signal
import sys


def main(seconds: int) -> None:
    signal.alarm(seconds)  # kills it even inside the parser, and even if the daemon is gone
    import trafilatura

    url, _, html = sys.stdin.buffer.read().decode().partition("\n")
    text = trafilatura.extract(html, url=url, output_format="markdown", include_links=True, favor_recall=True)
    sys.stdout.buffer.write((text or trafilatura.html2txt(html)).encode(errors="replace"))


if __name__ == "__main__":
    main(int(sys.argv[1]))
