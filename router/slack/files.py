"""Reading a file that someone attached."""

from adapters.images import MAX_IMAGE_BYTES, ImageRefused, is_image
from adapters.text import byte_order_mark, decoded, one_line, storable
from router.failures import Refused, TryLater
from router.slack import reads
from router.slack.api.client import Json, Slack
from router.slack.api.errors import SlackRefused
from router.slack.api.transport import proxy_for
from rules.events import Exposure
from rules.facts import MEMBER

MAX_FILE_BYTES = 1024 * 1024
"""Messages: one text file attached in Slack, in UTF-8, Windows-1252, or UTF-16 or UTF-32 with a byte-order mark."""
_MAX_REDIRECTS = 3
_MAX_CHANNELS = 3  # of a file's, that are checked for a public one
_NEVER_TEXT = ("image/", "audio/", "video/", "application/pdf", "application/zip")
_CONTROLS = set(map(chr, range(32))) - set("\b\t\n\v\f\r\x1b")


class _Unreadable(Refused):
    pass


async def file_text(slack: Slack, file_id: str) -> str:
    """The file's text, or a line in brackets that says why it cannot be read."""
    try:
        file = await _describe(slack, file_id)
        if (kind := _kind(file)).startswith(_NEVER_TEXT) and not kind.endswith("+xml"):
            raise _Unreadable(f"it is not text, but {one_line(kind, 60)}")
        return _decode(await _download(slack, file, MAX_FILE_BYTES))
    except (SlackRefused, _Unreadable) as why:
        return f"[not read: {why}]"


async def image_content(slack: Slack, file_id: str) -> bytes | None:
    """None if neither its name nor its type is an image's. Raises a Failure."""
    file = await _describe(slack, file_id)
    return await _download(slack, file, MAX_IMAGE_BYTES) if may_be_image(file) else None


async def embedded_image_content(slack: Slack, file_id: str, *, channel: str, author: str, asker: str) -> bytes | None:
    """As `image_content`, for a file that `author`'s message only names. It can name any that the app can read."""
    file = await _describe(slack, file_id)
    if not may_be_image(file):
        return None
    is_here = any(channel in (file.get(kind) or ()) for kind in ("channels", "groups", "ims"))
    if not (is_here or file.get("user") == author or await _is_open_to(slack, file, channel, {author, asker})):
        raise ImageRefused("it is not shared in this conversation")
    return await _download(slack, file, MAX_IMAGE_BYTES)


async def _is_open_to(slack: Slack, file: Json, channel: str, people: set[str]) -> bool:
    """Whether it is in a public channel, which only the workspace's full members can be sure to read."""
    exposures = [await reads.exposure(slack, each) for each in (file.get("channels") or ())[:_MAX_CHANNELS]]
    if Exposure.TEAM not in exposures or await reads.is_shared_outside(slack, channel):
        return False
    return {await reads.membership(slack, each) for each in people} == {MEMBER}


def may_be_image(file: Json) -> bool:
    kind = _kind(file)
    return is_image(str(file.get("name") or "")) or (kind.startswith("image/") and not kind.endswith("+xml"))


async def _describe(slack: Slack, file_id: str) -> Json:
    """Always asked, because the event of a file from another organisation holds only its id."""
    return dict((await slack.read("files.info", file=file_id))["file"])


def _kind(file: Json) -> str:
    return str(file.get("mimetype") or "")


async def _download(slack: Slack, file: Json, limit: int) -> bytes:
    too_large = _Unreadable(f"it is larger than {limit // 10**6} MB")
    if (file.get("size") or 0) > limit:
        raise too_large
    address = str(file.get("url_private_download") or file.get("url_private") or "")
    for _hop in range(_MAX_REDIRECTS + 1):
        if (url := slack.transport.own_address(address, "files")) is None:
            raise _Unreadable("it is not on Slack's file host")
        async with (
            slack.transport.exchange() as http,
            http.get(url, headers=slack.authorization, allow_redirects=False, proxy=proxy_for(url)) as response,
        ):
            if response.status == 429 or response.status >= 500:
                raise TryLater(f"Slack's file host answered {response.status}")
            if 300 <= response.status < 400:
                location = response.headers.get("Location", "")
                address = f"{url.origin()}{location}" if location.startswith("/") else location
                continue
            if response.status != 200:
                raise _Unreadable(f"Slack's file host answered {response.status}")
            content = bytearray()
            async for chunk in response.content.iter_any():
                content += chunk
                if len(content) > limit:
                    raise too_large
            if response.content_type == "text/html" and "html" not in _kind(file) and len(content) != file.get("size"):
                raise _Unreadable("Slack sent its sign-in page; the app needs the scope files:read")
            return bytes(content)
    raise _Unreadable("Slack's file host kept redirecting")


def _decode(content: bytes) -> str:
    # Detectors rule UTF-8 out at one stray byte, and so garble the whole of a log that was cut.
    is_unicode = byte_order_mark(content) or not content.decode(errors="ignore").isascii()
    text = decoded(content) if is_unicode else content.decode("cp1252", "replace")
    if sum(map(text.count, _CONTROLS)) > len(content) // 100:
        raise _Unreadable("it is not text")
    return storable(text.replace("\r\n", "\n").replace("\r", "\n")) or "[the file is empty]"
