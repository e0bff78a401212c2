import pytest

from adapters.images import prepare
from router.failures import TryLater
from router.slack.files import MAX_FILE_BYTES, file_text
from signalbox.demo.script import says
from signalbox.demo.serving import Response
from tests.support.builders.pictures import png
from tests.support.fakes.model import images_in
from tests.support.fakes.slack import FakeSlack
from tests.support.fakes.slack_workspace import OTHER_BOT

pytestmark = pytest.mark.with_slack


@pytest.fixture
def read(run, client, fake):
    return lambda content, **fields: run(file_text(client, fake.add_file("notes", content, **fields)["id"]))


@pytest.fixture
def elsewhere():
    other = FakeSlack()
    yield other
    other.close()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_text_is_read_whatever_wrote_it(read, encoding):
    assert read("café\r\n\x1b[31mfailed\r\n".encode(encoding)) == "café\n\x1b[31mfailed\n"


@pytest.mark.parametrize(
    ("content", "fields", "text"),
    [
        (b"", {}, "[the file is empty]"),
        ("é日本".encode()[:-1], {}, "é日\ufffd"),
        ("é日本".encode()[1:], {}, "\ufffd日本"),
        ("日本 ".encode() + b"\xff" + " café".encode(), {}, "日本 \ufffd café"),
        ("£5 at the café".encode("cp1252"), {}, "£5 at the café"),
        (b"x" * 500_000 + "é".encode(), {}, "x" * 500_000 + "é"),
        (b"<html>a report</html>", {"mimetype": "text/html"}, "<html>a report</html>"),
        (b"\x7fELF\x02\x01\x00\x00", {"mimetype": "application/octet-stream"}, "[not read: it is not text]"),
        (b"\x89PNG", {"mimetype": "image/png"}, "[not read: it is not text, but image/png]"),
        (b"x", {"size": MAX_FILE_BYTES + 1}, "[not read: it is larger than 1 MB]"),
    ],
)
def test_what_is_not_plain_text_is_said_to_be_so(read, content, fields, text):
    assert read(content, **fields) == text


def test_the_size_limit_does_not_trust_the_stated_size(read):
    assert read(b"x" * (MAX_FILE_BYTES + 1), size=1) == "[not read: it is larger than 1 MB]"


def test_the_token_goes_to_no_other_host(read, fake, elsewhere):
    address = f"{elsewhere.url}/files/F1"
    assert read(b"x", url_private_download=address) == "[not read: it is not on Slack's file host]"
    fake.fail("download", Response(302, b"", {"Location": address}))
    assert read(b"x") == "[not read: it is not on Slack's file host]"
    assert elsewhere.requests == []


def test_a_sign_in_page_is_not_taken_for_the_file(read, fake):
    fake.fail("download", Response(200, b"<html>Sign in</html>", {"Content-Type": "text/html"}))
    assert "files:read" in read(b"the log")


def test_a_missing_scope_is_named(read, fake):
    fake.scopes.remove("files:read")
    assert "add the scope files:read" in read(b"the log")


def test_an_outage_is_not_taken_for_an_unreadable_file(read, fake):
    fake.fail("download", Response(503, b""))
    with pytest.raises(TryLater):
        read(b"the log")


def test_attached_files_and_the_alert_above_reach_the_model(live):
    live.model.will(says("It ran out of disk."))
    alert = live.post("", OTHER_BOT, blocks=[{"type": "section", "text": {"type": "mrkdwn", "text": "Build 7 is red"}}])
    live.reply(alert, "@signalbox why?", files={"build.log": b"No space left on device", "graph.png": png(31)})
    request, thread = live.model.inputs[-2:]
    assert "No space left on device" in request and "Build 7 is red" in thread
    assert images_in(live.model.requests[-1]) == [prepare("graph.png", png(31)).data]
    assert live.slack.posts() == ["It ran out of disk."]
