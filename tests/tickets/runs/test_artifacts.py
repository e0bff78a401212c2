"""Names, contents and caps."""

import pytest
from markdown_it import MarkdownIt

from router.github.comments import MAX_COMMENT_CHARS
from router.messages.attachments import as_comments
from tests.support.builders.ledger import open_ticket
from tickets.db.ledger import Refusal
from tickets.models.tables import Artifact, Ticket
from tickets.runs import artifacts


def comments(name, content):
    return as_comments(Artifact(id=1, ticket_id=1, name=name, size=len(content), content=content))


def markup(comment):
    """The HTML and images that GitHub would render."""
    tokens = MarkdownIt().parse(comment)
    every = (*tokens, *(child for token in tokens for child in token.children or ()))
    return [token.content.strip() for token in every if token.type in ("html_block", "html_inline", "image")]


@pytest.fixture
def store(ledger):
    number = ledger.commit(open_ticket)
    return lambda path, content=b"x": ledger.commit(
        lambda db: artifacts.store(db, db.get_one(Ticket, number), path, content)
    )


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize(
    ("path", "name"),
    [
        ("$SCRATCH/out/Übersicht 1.md", "Übersicht 1.md"),
        ("a\nb\x1b[2J\u202egnp.exe", "a_b_[2J_gnp.exe"),
        ("out/ .. ", "file"),
        ("語" * 80 + ".md", "語" * 40 + ".md"),
    ],
)
def test_a_name_is_one_visible_line(store, path, name):
    assert store(path).name == name


def test_content_is_kept_exactly_and_a_ticket_is_capped(store, ledger, monkeypatch):
    whole = bytes(range(256))
    assert ledger.query(artifacts.load, store("a.bin", whole).id).content == whole
    monkeypatch.setattr(artifacts, "MAX_TICKET_BYTES", 400)
    with pytest.raises(Refusal, match="400 bytes"):
        store("b.bin", whole)
    assert [store("A.bin", bytes([n])).name for n in range(19)][-1] == "A-20.bin"
    with pytest.raises(Refusal, match="20 files"):
        store("one more")


def test_a_credential_is_redacted_and_anything_else_is_untouched():
    assert artifacts.without_credentials(f"key ghp_{'a' * 30}".encode("utf-16")) == b"key [redacted]"
    assert artifacts.without_credentials("plain\r\n".encode("utf-16")) == "plain\r\n".encode("utf-16")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-32"])
def test_text_is_read_as_editors_save_it(encoding):
    assert "\n\n# Été\nfin\n\n" in comments("a.md", "# Été\r\nfin\r\n".encode(encoding))[0]


@pytest.mark.parametrize("name", ["a.md", "a.html", "`<img src=x>`.md", "``![x](y)\\", "<!-- signalbox:1 -->"])
@pytest.mark.parametrize("text", ["</details><img src=x>", "```\nopen", "![x](https://example.com/x)", "\n", "`" * 999])
def test_neither_name_nor_content_can_add_markup(name, text):
    (comment,) = comments(name, text.encode())
    assert markup(comment) == ["<details><summary>Contents</summary>", "</details>"]


@pytest.mark.parametrize("name", ["a.md", "a.txt"])
@pytest.mark.parametrize("piece", ["<b> x\n", "`", "\x01"])
@pytest.mark.slow
def test_a_huge_file_is_cut_within_the_limits_and_says_so(name, piece):
    parts = comments(name, (piece * 200_000).encode())
    assert len(parts) <= 3 and max(map(len, parts)) <= MAX_COMMENT_CHARS and "only the start" in parts[-1]
