"""The images that people put in an issue, a comment or a review.

An upload's address names no repository, and a token opens it wherever that token has access. So no download is sent
ours. In a private repository, GitHub signs an address for each image when it renders the text.
"""

import re
from dataclasses import dataclass
from functools import partial

from httpx import URL, InvalidURL

from adapters.images import MAX_IMAGE_BYTES
from router.failures import Refused
from router.github.api.client import GitHub
from router.passages import Passage
from router.source import ImageLink
from rules.events import Event, Exposure
from rules.text import markdown

_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# Today's form, the one before it, and Enterprise Server's without and with subdomain isolation.
_UPLOAD = re.compile(rf"/(?:user-attachments/assets|[\w-]+/[\w.-]+/assets/\d+|(?:storage/)?user/\d+/files)/{_UUID}")
_IMAGE_HOSTS = ("user-images.githubusercontent.com", "private-user-images.githubusercontent.com")
_STORAGE = "github-production-user-asset-6210df.s3.amazonaws.com"
_UPLOADER = re.compile(r"/(?:(?:storage/)?user/)?(\d+)/")
_PATHS = {
    "issue_comment": "/issues/comments/{id}",
    "pull_request_review_comment": "/pulls/comments/{id}",
    "pull_request_review": "/pulls/{number}/reviews/{id}",
}


def is_own_host(site: URL, url: URL) -> bool:
    if url.userinfo or (url.scheme, url.port) != (site.scheme, site.port):
        return False
    if site.host == "github.com":
        return url.host in (site.host, _STORAGE, *_IMAGE_HOSTS)
    return url.host == site.host or url.host.endswith(f".{site.host}")


def upload_at(site: URL, address: str) -> URL | None:
    """None for any other address, even on GitHub: a page there could redirect anywhere."""
    try:
        url = URL(address)
        is_upload = is_own_host(site, url) and (url.host in _IMAGE_HOSTS or _UPLOAD.fullmatch(url.path))
    except (InvalidURL, UnicodeError):
        return None
    return url if is_upload else None


@dataclass(frozen=True)
class Attachments:
    """Those of one message in an event's thread."""

    github: GitHub
    event: Event
    passage: Passage

    def links(self) -> list[ImageLink]:
        text = self.passage.text
        addresses = markdown.images_in(markdown.html(text)) if markdown.may_have_images(text) else ()
        return [
            ImageLink(address, address.partition("?")[0], partial(self._download, url) if url else None)
            for address in addresses
            for url in [upload_at(self._site, address)]
        ]

    @property
    def _site(self) -> URL:
        return URL(self.github.roots[1])

    async def _download(self, url: URL) -> bytes:
        # A public thread gets only what the public can see.
        signed = None if self.event.exposure is Exposure.PUBLIC else await self._signed(url)
        try:
            return await self.github.attachment(signed or url, partial(is_own_host, self._site), MAX_IMAGE_BYTES)
        except Refused as error:
            if signed or error.status != 404:
                raise
            raise Refused("it is gone, or it is a private upload that was only linked here") from None

    async def _signed(self, url: URL) -> URL | None:
        """Only for the author's own upload, or a link could show them one from a repository that they cannot read."""
        author, subject, upload = self.passage.author, self.event.subject, re.search(_UUID, url.path)
        if not (author and subject and upload and self.event.repo):
            return None
        *_, kind, number = ["", "", *self.passage.event_key.split(":")]
        path = _PATHS.get(kind, "/issues/{number}").format(id=number, number=subject.number)
        for address in markdown.images_in(await self.github.rendered(self.event.repo, path)):
            found = upload_at(self._site, address)
            uploader = _UPLOADER.match(found.path) if found and upload[0] in found.path else None
            if uploader and uploader[1] == author.id:
                return found
        return None
