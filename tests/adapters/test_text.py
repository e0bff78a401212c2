import pytest

from adapters.text import byte_order_mark, decoded, encoded

TEXT = "Grüße aus dem Café: 日本語\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_decides_even_if_the_end_is_cut(encoding):
    content = f"\ufeff{TEXT}".encode(encoding)
    mark = byte_order_mark(content)
    assert mark + encoded(decoded(content), mark) == content
    assert decoded(content[:-1]).startswith(TEXT.strip())
