"""Which package a file's URL belongs to, and which files a package's page links to."""

import html
import json
import re
from contextlib import suppress
from urllib.parse import unquote, urldefrag, urljoin, urlsplit

_NPM_NAME = r"(?:@[\w~][\w.~-]*(?:/|%2[fF]))?[\w~][\w.~-]*"
TARBALL = rf"/(?P<name>{_NPM_NAME})/-/(?:@[\w.~-]+/)?[\w.~+-]+\.tgz"
_DISTRIBUTION = re.compile(
    r"(?P<wheel>[\w.]+)-[\w.!+-]+\.whl(\.metadata)?"
    r"|(?P<source>\w[\w.-]*)-v?\d[\w.!+]*(-\w+)?\.(tar\.gz|tar\.bz2|tgz|zip)(\.metadata)?",
    re.ASCII,
)


def name_of(url: str) -> str:
    return unquote(urlsplit(url).path.rpartition("/")[2])


def python_project(url: str) -> str | None:
    """As an index spells it."""
    match = _DISTRIBUTION.fullmatch(name_of(url))
    return re.sub(r"[-_.]+", "-", match["wheel"] or match["source"]).lower() if match else None


def npm_tarball(url: str) -> tuple[str, str] | None:
    """The package, and the path that any registry has the file at."""
    match = re.search(f"{TARBALL}$", unquote(urlsplit(url).path), re.ASCII)
    return (match["name"], match[0][1:]) if match else None


def links_on(page: bytes, url: str) -> list[str]:
    """Of an index's page in HTML or JSON, or of an npm package's document."""
    text, links = page.decode(errors="replace"), []
    for in_html, in_json in re.findall(r"""href=["']([^"']+)|"(?:url|tarball)"\s*:\s*("[^"]+")""", text):
        with suppress(ValueError):
            links.append(urldefrag(urljoin(url, html.unescape(in_html) or json.loads(in_json))).url)
    return links
