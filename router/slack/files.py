"""Reading a file that someone attached."""

import codecs
from contextlib import suppress

from adapters.text import one_line, storable
from router.failures import TryLater
from router.slack.client import Json, Slack
from router.slack.errors import SlackRefused
from router.slack.transport import proxy_for

MAX_FILE_BYTES = 1024 * 1024
"""Messages: one text file attached in Slack."""
_MAX_REDIRECTS = 3
_NEVER_TEXT = ("image/", "audio/", "video/", "application/pdf", "application/zip")
# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_CONTROLS = bytes(set(range(32)) - set(b"\b\t\n\v\f\r\x1b"))


class _Unreadable(Exception):
    pass


async def file_text(slack: Slack, file_id: str) -> str:
    """The file's text, or a line in brackets that says why it cannot be read."""
    try:
        # Always asked, because the event of a file from another organisation holds only its id.
        file = (await slack.read("files.info", file=file_id))["file"]
        return _decode(await _download(slack, file))
    except (SlackRefused, _Unreadable) as why:
        return f"[not read: {why}]"


async def _download(slack: Slack, file: Json) -> bytes:
    kind = str(file.get("mimetype") or "")
    too_large = _Unreadable(f"it is larger than {MAX_FILE_BYTES // 2**20} MB")
    if kind.startswith(_NEVER_TEXT) and not kind.endswith("+xml"):
        raise _Unreadable(f"it is not text, but {one_line(kind, 60)}")
    if (file.get("size") or 0) > MAX_FILE_BYTES:
        raise too_large
    address = str(file.get("url_private_download") or file.get("url_private") or "")
    for _hop in range(_MAX_REDIRECTS + 1):
        if (url := slack.wire.own_address(address, "files")) is None:
            raise _Unreadable("it is not on Slack's file host")
        async with (
            slack.wire.exchange() as http,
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
                if len(content) > MAX_FILE_BYTES:
                    raise too_large
            if response.content_type == "text/html" and "html" not in kind and len(content) != file.get("size"):
                raise _Unreadable("Slack sent its sign-in page; the app needs the scope files:read")
            return bytes(content)
    raise _Unreadable("Slack's file host kept redirecting")


def _decode(content: bytes) -> str:
    return storable(_characters(content).replace("\r\n", "\n").replace("\r", "\n")) or "[the file is empty]"


def _characters(content: bytes) -> str:
    for mark, encoding in _MARKS:
        if content.startswith(mark):
            return content.decode(encoding, errors="replace")
    if len(content) - len(content.translate(None, _CONTROLS)) > len(content) // 100:
        raise _Unreadable("it is not text")
    with suppress(UnicodeDecodeError):
        return content.decode("utf-8-sig")
    # A log that was cut inside a character is still UTF-8. With no valid one at all, it is from Windows.
    is_utf8 = not content.decode(errors="ignore").isascii()
    return content.decode("utf-8-sig" if is_utf8 else "cp1252", errors="replace")
