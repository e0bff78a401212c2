"""What a terminal would show, wherever the chunks happen to end."""

import pytest

from adapters import screen as screen_module
from adapters.redaction import redact
from adapters.screen import Screen

TOKEN = "ghp_" + "k3Jd9sLq0PzXw7Vb2Nm5Rt8Yc1Hf4Ga6UeIo"
PASSWORD = TOKEN[4:24]


def shown(text, size=65_536):
    screen, content = Screen(), text.encode()
    return "".join(screen.add(content[at : at + size]) for at in range(0, len(content), size)) + screen.take()


@pytest.mark.parametrize(
    ("printed", "expected"),
    [
        ("\x1b[1;31mFAILED\x1b[0m é\x1b(B\n", "FAILED é\n"),
        ("\x1b]8;;https://example.org\x1b\\link\x1b]8;;\x07\x1b[?25l", "link"),
        ("10%\r50%\r100%\ndone", "100%\ndone"),
        ("abcdef\rxy\n", "xycdef\n"),
        ("abcdef\r\x1b[Kxy\n", "xy\n"),
        ("abcdef\x1b[2K\x1b[1Gxy", "xy"),
        ("abcdef\x1b[3D\x1b[1K", "    ef"),
        ("wait |\b/\b-\bok", "wait ok"),
        ("kept\na 1%\nb 1%\n\x1b[2A\x1b[2Ka 9%\n\x1b[2Kb 9%\n", "kept\na 9%\nb 9%\n"),
        ("kept\none\ntwo\n\x1b[2F\x1b[Jend\n", "kept\nend\n"),
        ("kept\none\ntwo\n" + "\x1b[1A\x1b[2K" * 2, "kept\n"),
        ("a\x1b7 1%\x1b8 9%\x1b[2Cb", "a 9%  b"),
        ("error\n\x1b[2J\x1b[3J\x1b[Hwatching\x1bcagain", "error\nwatching\nagain"),
        ("a\r\nb\r\r\n\tc  \n\n\nlast\r", "a\nb\n\tc  \n\n\nlast"),
        ("a\x1b[99999999999Cb\x1b[999A\x1b[999B\0", "a" + " " * 199 + "b\0"),
        (f"key {TOKEN}\rnext key\n", "next keyacted]\n"),
    ],
)
def test_colours_go_and_redraws_apply(printed, expected):
    assert {shown(printed, size) for size in (1, 2, 7, 65_536)} == {expected}


@pytest.mark.parametrize("size", [1_000, 65_536])
def test_plain_output_of_any_shape_is_kept_whole(size):
    text = "".join(f"{number}\tline\n" for number in range(5_000)) + "é" * 100_000 + "\n\n" + "x" * 100_000
    assert shown(text, size) == text


def test_a_redraw_reaches_only_the_end_of_a_long_line_or_a_long_output():
    assert shown("x" * 1_000_000 + "\ry" * 20_000).replace("y", "x") == "x" * 1_000_000
    assert shown("line\n" * 2_000 + "\x1b[9999A\x1b[J") == "line\n" * 1_501


def test_a_read_between_two_chunks_splits_no_character_and_no_escape():
    screen, read = Screen(), []
    for chunk in (b"ready \xc3", b"\xa9 \x1b[3", b"1mred"):
        read.append(screen.add(chunk) + screen.take(is_last=False))
    assert read == ["ready ", "é ", "red"]


SECRETS = [
    f"DB_PASSWORD={PASSWORD}\rother=1\r",
    f"https://u:{PASSWORD}@h.com/x\r100% done\n",
    f"{TOKEN}\r\n".encode("utf-16-le").decode(),
    f"{TOKEN}\rxy".encode("utf-16-le").decode(),
    f"- name: DB_PASSWORD\n  value: {PASSWORD}\n\x1b[2A\x1b[2Kdone\n",
    f"DB_PASSWORD=\x1b[1m{PASSWORD}\x1b[0m\nnext\n\x1b[2Aother=1\n",
]


@pytest.mark.parametrize("printed", SECRETS)
def test_a_secret_stays_masked_wherever_it_falls_between_two_batches(printed, monkeypatch):
    monkeypatch.setattr(screen_module, "_BATCH", 500)
    monkeypatch.setattr(screen_module, "_CONTEXT", 100)
    for start in ("", "1%\r2%\n"):
        for length in range(0, 520, 7):
            before = "é" * length + "\n"
            seen = redact(shown(start + before + printed + "\n\n" + "z" * 600, 3)).replace("\0", "")
            assert PASSWORD[-8:] not in seen and before in seen and seen.endswith("z" * 600), length


def test_a_secret_is_masked_by_a_name_that_an_earlier_read_took():
    screen = Screen()
    screen.add(b"- name: DB_PASSWORD\n")
    screen.take(is_last=False)
    screen.add(f"  value: {PASSWORD}\rok".encode())
    assert screen.take() == "okvalue: [redacted]"


def test_progress_bars_are_scanned_in_few_batches_and_plain_output_not_at_all(monkeypatch):
    scanned, find = [], screen_module.secrets_in
    monkeypatch.setattr(screen_module, "secrets_in", lambda content: scanned.append(len(content)) or find(content))
    assert shown("line\r\n" * 100_000, 1_001) == "line\n" * 100_000 and not scanned
    bars = "".join(f"\r{number:>60}" for number in range(10_000))
    assert shown(bars, 61).strip() == "9999"
    assert 0 < len(scanned) < 10 and sum(scanned) < 2 * len(bars)
