"""Which package a file's URL belongs to, and which files a package's page links to."""

import html
import json
import re
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote, urldefrag, urljoin

from packaging.utils import canonicalize_name

from adapters.hostnames import Target
from worker.network.registries.upstream import target_of

_LONGEST_NAME = 500
_NPM_NAME = r"(?:@[\w~][\w.~-]*/)?[\w~][\w.~-]*"
_TARBALL = re.compile(rf"/(?P<name>{_NPM_NAME})/-/(?:@[\w.~-]+/)?[\w.~+-]+\.tgz$", re.ASCII)
_DISTRIBUTION = re.compile(
    r"(?P<wheel>[\w.]+)-[\w.!+-]+\.whl(\.metadata)?"
    r"|(?P<source>\w[\w.-]*)-v?\d[\w.!+]*(-\w+)?\.(tar\.gz|tar\.bz2|tgz|zip)(\.metadata)?",
    re.ASCII,
)


def name_of(url: str) -> str:
    return _path_of(url).rpartition("/")[2]


def python_project(url: str) -> str | None:
    """As an index spells it."""
    match = _DISTRIBUTION.fullmatch(name_of(url))
    return canonicalize_name(match["wheel"] or match["source"]) if match else None


def npm_tarball(url: str) -> tuple[str, str] | None:
    """The package, and the path that any registry has the file at."""
    match = _TARBALL.search(_path_of(url))
    return (match["name"], match[0][1:]) if match else None


def links_on(page: bytes, url: str) -> list[str]:
    """Of an index's page in HTML or JSON, or of an npm package's document."""
    text, links = page.decode(errors="replace"), []
    for in_html, in_json in re.findall(r"""href=["']([^"']+)|"(?:url|tarball)"\s*:\s*("[^"]+")""", text):
        with suppress(ValueError):
            links.append(urldefrag(urljoin(url, html.unescape(in_html) or json.loads(in_json))).url)
    return links


def file_hosts_on(page: bytes) -> set[Target]:
    sites = re.findall(rb"""["'](https?://[\w.:-]+)/[^"'\s]{1,500}?\.(?:whl|tar\.gz|tgz|zip)["'#?]""", page)
    return hosts_of(each.decode() for each in set(sites))


def hosts_of(urls: Iterable[str]) -> set[Target]:
    found = set()
    for site in {"/".join(url.split("/")[:3]) for url in urls}:
        with suppress(ValueError):
            found.add(target_of(site))
    return found


def _path_of(url: str) -> str:
    """Its end alone, which bounds the time that a pattern can take."""
    return unquote(url.partition("?")[0])[-_LONGEST_NAME:]
