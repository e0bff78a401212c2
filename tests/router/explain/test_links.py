import pytest

from router.explain.links import DeliveryId, EventId, MessageLink, ThreadLink, TicketId, read_target
from tickets.db.ledger import Refusal

THREAD = "github:acme/api#7"
COMMENT = MessageLink(THREAD, "comment", "issue_comment", "123")
INLINE = MessageLink(THREAD, "inline comment", "pull_request_review_comment", "55")
TS, PARENT = "1700000000.123456", "1699999999.000100"
REPLY = MessageLink(f"slack:C0GENERAL:{PARENT}", "message", "message", TS)
PERMALINK = "https://acme.slack.com/archives/C0GENERAL/p1700000000123456"

CASES = {
    "https://github.com/acme/api/issues/7#issuecomment-123": COMMENT,
    "github.com/Acme/API/pull/7#issuecomment-123": COMMENT,
    "https://git.example.com:8443/acme/api/issues/7?notification_referrer_id=x#issuecomment-123": COMMENT,
    "see [this](https://github.com/acme/api/issues/7#issuecomment-123).": COMMENT,
    " <https://github.com/acme/api/issues/7#issuecomment-123|a comment>\n": COMMENT,
    "https://github.com/acme/api/pull/7#discussion_r55,": INLINE,
    "https://github.com/acme/api/pull/7/files/abc..def#r55": INLINE,
    "https://github.com/acme/api/pull/7#pullrequestreview-9": MessageLink(THREAD, "review", "pull_request_review", "9"),
    "https://github.com/acme/api/pull/7/checks": ThreadLink(THREAD, "pull request"),
    "https://github.com/acme/api/issues/7/#issue-4": ThreadLink(THREAD, "issue"),
    "https://git.example.com/api/v3/repos/acme/api/issues/7": ThreadLink(THREAD, "issue"),
    "acme/api#7": ThreadLink(THREAD, "issue or pull request"),
    PERMALINK: MessageLink(f"slack:C0GENERAL:{TS}", "message", "message", TS),
    f"{PERMALINK}?cid=C0GENERAL&amp;thread_ts={PARENT}": REPLY,
    f"slack:C0GENERAL:{TS}": ThreadLink(f"slack:C0GENERAL:{TS}", "thread"),
    "e-12": EventId(12),
    "`T-3`": TicketId(3),
    "72d3162e-cc78-11e3-81ab-4c9367dc0958": DeliveryId("72d3162e-cc78-11e3-81ab-4c9367dc0958"),
}


def test_links_and_ids_are_read_as_people_paste_them():
    assert {text: read_target(text) for text in CASES} == CASES


@pytest.mark.parametrize("text", ["", "why not", "https://github.com/acme/api", "http://[", "github.com/acme"])
def test_anything_else_is_refused_with_the_fix(text):
    with pytest.raises(Refusal, match="Copy link"):
        read_target(text)
