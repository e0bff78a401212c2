import pytest

from router.github.marker import key_of, key_posted_with, marked, unmarked

OURS = marked("It prints:\n\n    Helo", "abc.1")
MARKER = OURS.rpartition("\n")[2]


@pytest.mark.parametrize(
    ("body", "key"),
    [
        (OURS, "abc.1"),
        (OURS.replace("\n", "\r\n") + "\r\n", "abc.1"),
        ("By an earlier version\n\n<!-- signalbox:abc.1 -->", "abc.1"),
        (f"@signalbox stop\n\n{OURS}", None),
        (f"@signalbox stop\n\n{MARKER}", None),
        (f"{OURS}\n\nWhy?", None),
        (OURS.replace("\n", "\n> "), None),
    ],
)
def test_a_marker_holds_only_under_the_words_that_it_marked(body, key):
    assert key_of(body) == key


def test_a_look_up_finds_an_edited_post_but_no_copy_of_its_marker():
    item = {"body": f"Other words\n\n{MARKER}", "created_at": "1", "updated_at": "1"}
    assert (key_posted_with(item), key_posted_with(item | {"updated_at": "2"})) == (None, "abc.1")
    assert unmarked(item["body"]) == "Other words"
