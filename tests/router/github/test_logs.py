import pytest

from router.failures import Refused, TryLater
from router.github.api import downloads
from router.github.logs import MAX_EXCERPT_CHARS, excerpt
from signalbox.demo.serving import Response
from tests.support.fakes.faults import Pause
from tests.support.rig.world import REPO

LOGS = "/actions/jobs/1/logs"


def stamped(lines):
    return "\ufeff" + "".join(f"2026-01-01T00:00:00.0000000Z {line}\r\n" for line in lines)


def test_an_early_error_and_the_failed_steps_end_are_kept_and_the_clean_up_is_not():
    passing = [f"test_{number} passed" for number in range(20_000)]
    cause = ["main.c: In function 'main':", "\x1b[1;31mmain.c:3: error: expected ';'\x1b[0m", "  3 | return 0"]
    ending = ["10%\r50%\r100%", "##[error]Process completed with exit code 1."]
    kept = excerpt(stamped([*passing, *cause, *passing, *ending, *["Cleaning up"] * 100]))
    assert "main.c: In function 'main':\nmain.c:3: error: expected ';'\n  3 | return 0\n" in kept
    assert kept.endswith("test_19999 passed\n100%\n##[error]Process completed with exit code 1.")
    assert (kept.count("[…]"), "2026" in kept) == (2, False)


@pytest.mark.parametrize("log", ["error " * 200_000, "error\n" * 200_000, "", "\x00\x07\n"], ids=len)
def test_any_log_gives_a_short_printable_excerpt(log):
    kept = excerpt(log)
    assert len(kept) < MAX_EXCERPT_CHARS * 1.1
    assert kept.replace("\n", "").isprintable()


def test_a_key_that_spans_stamped_lines_is_redacted():
    armour = "-----{} RSA PRIVATE KEY-----"
    assert excerpt(stamped([armour.format("BEGIN"), *["QUJD" * 16] * 20, armour.format("END")])) == "[redacted]"


@pytest.fixture
def download(fake, github, serve, run):
    def download(respond):
        host = serve(respond)
        fake.fail("GET", LOGS, Response(302, None, {"Location": f"{host.url}/log?sig=signature"}))
        return run(github.download(REPO, LOGS))

    return download


def test_only_whole_lines_from_the_end_of_a_long_log_are_kept(download, monkeypatch):
    monkeypatch.setattr(downloads, "KEPT_BYTES", 20)
    assert download(lambda _: Response(200, b"a long first line\n" * 9 + b"the end\n")) == "the end\n"


def test_a_log_past_the_limit_says_that_it_was_cut(download, monkeypatch):
    monkeypatch.setattr(downloads, "MAX_DOWNLOAD_BYTES", 1000)
    log = download(lambda _: Response(200, b"line\n" * 400_000))
    assert len(log) < 500_000
    assert excerpt(log).endswith("Not read to its end: the log is too long.")


def test_a_silent_log_host_is_given_up_on(download, monkeypatch):
    monkeypatch.setattr(downloads, "DOWNLOAD_SECONDS", 0.1)
    pause = Pause()
    try:
        with pytest.raises(TryLater, match="did not answer"):
            download(lambda _: pause.hold())
    finally:
        pause.release()


def test_a_refusal_does_not_show_the_signed_address(download):
    with pytest.raises(Refused, match=r"^127\.0\.0\.1 answered 403$"):
        download(lambda _: Response(403))
