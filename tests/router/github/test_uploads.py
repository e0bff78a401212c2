"""An attached image or video in a comment, and what people and the model get where it cannot be shown."""

import socket
from dataclasses import replace

import pytest

from adapters import clock
from adapters.availability import AVAILABILITY
from router.failures import Deferred, Refused, TryLater, Uncertain
from router.github.comments import CommentPoster
from router.github.marker import unmarked
from router.github.settings import GitHubSettings
from router.github.uploads import UPLOAD_RETRY_SECONDS
from router.send_attempt import Attempt
from rules.events import Place
from rules.sources import GITHUB, SLACK
from signalbox.demo.serving import Response
from tests.support.builders.screenshots import screenshot
from tests.support.fakes.faults import DROP, error
from tests.support.fakes.github.api import TOKEN, FakeGitHubApi
from tests.support.fakes.github.keys import app_secrets, public_pem
from tests.support.fakes.github.uploads import Uploading
from tests.support.rig.world import REPO, SECRET
from tickets.delivery import media, replies
from tickets.models.tables import Artifact, Gate
from tickets.models.writes import Share

PNG = screenshot()
VIDEO = b"\0\0\0\x18ftypmp42"
LONG_SVG = b"<svg>\n" + b"<g/>\n" * 15_000 + b"</svg>"
ASSETS = "/user-attachments/assets"


class FakeWithUploads(Uploading, FakeGitHubApi):
    pass


@pytest.fixture
def fake(unchanging_remote, cleanup, request):
    fake = FakeWithUploads(REPO, unchanging_remote, SECRET, prefix=getattr(request, "param", ""))
    cleanup.callback(fake.close)
    fake.issues[1], fake.app_public_key = fake._topic("maintainer", "How does it look?", None), public_pem()
    return fake


@pytest.fixture
def poster(github):
    return CommentPoster(github)


def sharing(name="after.png", content=PNG):
    file = Artifact(id=2, ticket_id=1, name=name, size=len(content), content=content)
    write = Share(place=Place(thread=f"github:{REPO}#1"), artifact_id=2)
    return Attempt("key", write, clock.after(60), queued_at=clock.now(), artifact=file)


def posts(fake):
    return [unmarked(comment["body"]) for comment in fake.comments]


def uploads(fake):
    return [request for request in fake.requests if request.path == ASSETS]


def is_only_the_note(fake):
    (post,) = posts(fake)
    return post.startswith("**Not attached:** ") and "`signalbox artifacts T-1 --save FOLDER`" in post


@pytest.mark.parametrize(
    ("api_url", "root"),
    [
        ("https://API.GitHub.com/", "https://uploads.github.com"),
        ("https://api.acme.ghe.com", "https://uploads.acme.ghe.com"),
        ("https://api.proxy.example/github", "https://api.proxy.example/github"),
        ("https://api.github.com.example", "https://api.github.com.example"),
        ("https://api.example.com/api/v3/", None),
    ],
)
def test_the_upload_host_is_githubs_own_or_the_apis(api_url, root):
    assert GitHubSettings(api_url=api_url).upload_url == (root and root + ASSETS)


@pytest.mark.parametrize(
    ("name", "content", "media_type", "shown"),
    [
        ("after.png", PNG, "image/png", "![after.png]({})"),
        ("a](x) @b&c=.JPG", screenshot(kind="JPEG"), "image/jpeg", "![a__x___b_c_.JPG]({})"),
        ("chart.svg", b"<svg/>", "image/svg+xml", "![chart.svg]({})"),
        ("demo.mp4", VIDEO, "video/mp4", "{}"),
    ],
    ids=["image", "odd name", "svg", "video"],
)
def test_it_is_uploaded_and_shown(poster, fake, run, name, content, media_type, shown):
    run(poster.send(sharing(name, content)))
    (sent,), (asset,), (post,) = uploads(fake), fake.uploads, posts(fake)
    assert (sent.body, sent.query["content_type"]) == (content, media_type)
    assert post.startswith("**Attached:** ") and post.split("\n\n")[1:] == [shown.format(f"{fake.url}{ASSETS}/{asset}")]


@pytest.mark.parametrize(
    ("fake", "secrets"),
    [("", app_secrets), ("", lambda: {"token": "ghs_actions"}), ("/api/v3", dict)],
    indirect=["fake"],
)
def test_an_installation_and_enterprise_server_are_sent_no_file(connect, fake, run, secrets):
    fake.tokens.add("ghs_actions")
    run(CommentPoster(connect(fake.url, **secrets())).send(sharing()))
    assert is_only_the_note(fake) and not uploads(fake)


@pytest.mark.parametrize(
    ("name", "size"), [("a.pdf", 0), ("a", 0), ("a.svg", 0), ("a.png", media.MAX_IMAGE_UPLOAD_BYTES + 1)]
)
def test_another_file_is_not_uploaded_and_the_model_is_told_so(poster, fake, run, name, size):
    content = PNG.ljust(size, b"\0")
    run(poster.send(sharing(name, content)))
    assert is_only_the_note(fake) and not uploads(fake)
    assert "people get only its name" in replies.what_people_get(GITHUB, name, content)


@pytest.mark.parametrize(
    ("source", "name", "content", "told"),
    [
        (GITHUB, "a.png", PNG, "only its name. Say in words what it shows"),
        (GITHUB, "a.svg", b"<svg/>", "only its source. Say in words what it shows"),
        (GITHUB, "a.png", b"Not Found", "Attached (9 bytes)"),
        (GITHUB, "a.mp4", b"Not Found", "Attached (9 bytes)"),
        (GITHUB, "a.log", LONG_SVG, "only its start"),
        (SLACK, "a.mp4", VIDEO, "Attached (12 bytes)"),
    ],
    ids=["image", "svg", "no image", "no video", "long text", "slack"],
)
def test_the_model_is_promised_only_what_is_sure(source, name, content, told):
    assert told in replies.what_people_get(source, name, content)


def test_a_refusal_leaves_the_note_and_no_redirect_is_followed(poster, fake, run, serve):
    elsewhere = serve(lambda _: Response(201, {"url": "https://example.com/a"}))
    odd = (Response(201, body) for body in ({}, [], {"url": "https://example.com/a) @acme/all"}))
    refusals = (error(status, "No") for status in (401, 403, 404, 413, 422))
    for answer in (*refusals, *odd, Response(307, None, {"Location": elsewhere.url})):
        fake.comments.clear()
        refusal = fake.fail("POST", ASSETS, answer)
        run(poster.send(sharing()))
        assert refusal.hits == 1 and is_only_the_note(fake)
    assert elsewhere.requests == []


@pytest.mark.parametrize("answer", [DROP, error(502, "Bad Gateway"), error(429, "Slow down", retry_after="5")])
def test_a_passing_failure_is_retried(poster, github, fake, run, advance, answer):
    fake.fail("POST", ASSETS, answer)
    attempt = sharing()
    with pytest.raises(TryLater):
        run(poster.send(attempt))
    assert run(github.list(REPO, "/issues/1/comments")) == []  # and other calls are not held up
    advance(5)
    run(poster.send(attempt))
    assert ["![after.png]" in post for post in posts(fake)] == [True]


def test_the_upload_host_gets_the_token_and_the_api_no_file(poster, github, fake, run, serve):
    host = serve(lambda _: Response(201, {"url": "https://example.com/a"}))
    github.upload_url = host.url + ASSETS
    run(poster.send(sharing()))
    (sent,) = host.requests
    assert sent.headers["authorization"] == f"token {TOKEN}" and not uploads(fake)
    assert sent.query == {"name": "T-1-2-after.png", "content_type": "image/png", "repository_id": "1"}


def test_a_blocked_upload_host_is_given_up_on_and_is_no_outage(poster, github, fake, run, advance, cleanup):
    AVAILABILITY.watch(sleep_seconds=3600, offline_seconds=3600)
    cleanup.callback(AVAILABILITY.watch, sleep_seconds=None)
    deaf = cleanup.enter_context(socket.socket())
    deaf.bind(("127.0.0.1", 0))
    github.upload_url, attempt = f"http://127.0.0.1:{deaf.getsockname()[1]}{ASSETS}", sharing()
    with pytest.raises(TryLater):
        run(poster.send(attempt))
    assert AVAILABILITY.away_for() is None
    advance(UPLOAD_RETRY_SECONDS)
    run(poster.send(attempt))
    assert is_only_the_note(fake)


def test_an_approval_of_a_name_and_size_publishes_no_picture(poster, fake, run):
    run(poster.send(replace(sharing(), gate=Gate())))
    assert is_only_the_note(fake) and not uploads(fake)
    assert "people get only its name" in replies.what_people_get(GITHUB, "after.png", PNG, is_gated=True)
    run(poster.send(replace(sharing("chart.svg", b"<svg/>"), gate=Gate())))  # all its text was approved
    assert len(fake.uploads) == 1


@pytest.mark.parametrize("held", [Deferred("a stop may be coming"), Refused("it was closed")])
def test_nothing_is_uploaded_before_the_last_check(poster, fake, run, held):
    async def last_check():
        raise held

    with pytest.raises(type(held)):
        run(poster.send(replace(sharing(), last_check=last_check)))
    assert fake.writes == []


@pytest.mark.parametrize(("name", "content"), [("after.png", PNG), ("long.svg", LONG_SVG)], ids=["png", "svg"])
def test_a_comment_whose_answer_was_lost_is_found_with_no_second_upload(poster, fake, run, name, content):
    attempt = sharing(name, content)
    assert run(poster.find(attempt)) is None
    fake.fail("POST", "/comments$", DROP, after_accepting=True)
    with pytest.raises(Uncertain):
        run(poster.send(attempt))
    (comment,) = fake.comments
    assert run(poster.find(attempt)).ref == str(comment["id"]) and len(uploads(fake)) == 1


def test_a_source_that_is_half_posted_is_finished(poster, fake, run):
    attempt = sharing("long.svg", LONG_SVG)
    fake.fail("POST", ASSETS, error(422, "No"))
    fake.fail("POST", "/comments$", error(408, "Timeout"), containing="Part 2 of")
    with pytest.raises(TryLater):
        run(poster.send(attempt))
    run(poster.send(attempt))
    assert "".join(posts(fake)).count("<g/>") == 15_000 and not fake.uploads
