import asyncio

import pytest

from worker.network.fetch import text_of
from worker.network.http import Answer, Link

RUSSIAN = "Привет, мир! Это проверка кодировки страницы.\n" * 3
JAPANESE = "こんにちは世界。これは文字コードのテストです。\n" * 3


def read(body, charset, media_type="text/plain"):
    return asyncio.run(text_of(Link.parse("https://site.test/"), Answer(200, media_type, charset, None, body, False)))


@pytest.mark.parametrize("charset", ["no-such-charset", "punycode", None])
@pytest.mark.parametrize(("text", "encoding"), [(RUSSIAN, "cp1251"), (JAPANESE, "shift_jis")], ids=["ru", "ja"])
def test_the_encoding_is_guessed_when_the_server_names_none_that_pages_use(text, encoding, charset):
    assert read(text.encode(encoding), charset) == text


@pytest.mark.parametrize(("text", "charset"), [("中文", "big5"), ("設定", "iso-2022-jp"), ("naïve", "utf-16le")])
def test_a_charset_that_fits_is_believed(text, charset):
    assert read(text.encode(charset), charset) == text


def test_binary_content_is_not_text_whatever_its_label():
    assert read(b"\x01\x00\x02\x00" * 100, None) is None
    assert read(b"\xe9\xff\x80", None, "application/octet-stream") is None
