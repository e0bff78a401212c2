import subprocess
import sys

import pytest

from adapters.text import byte_order_mark, decoded, encoded

TEXT = "Grüße aus dem Café: 日本語\n"


@pytest.mark.parametrize("otherwise", ["utf-8", "cp1252", None])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_decides_even_if_the_end_is_cut(encoding, otherwise):
    content = f"\ufeff{TEXT}".encode(encoding)
    mark = byte_order_mark(content)
    assert mark + encoded(decoded(content, otherwise=otherwise), mark) == content
    assert decoded(content[:-1], otherwise=otherwise).startswith(TEXT.strip())


@pytest.mark.parametrize("otherwise", ["cp1252", None])
def test_a_few_stray_bytes_leave_utf_8_readable(otherwise):
    tail_of_a_log = "é".encode()[1:] + TEXT.encode() + b"\xe9 and more"
    assert decoded(tail_of_a_log, otherwise=otherwise) == f"\ufffd{TEXT}\ufffd and more"


def test_what_is_not_unicode_is_read_as_the_caller_says():
    assert decoded("café €".encode("cp1252"), otherwise="cp1252") == "café €"


def test_the_guesser_is_not_loaded_for_files_that_need_no_guess():
    """A search of the code decodes every file, in a new process and against a time limit."""
    script = "import sys; from adapters.text import decoded; decoded(b'caf\\xe9'); sys.exit('chardet' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)
