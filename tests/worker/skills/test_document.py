import pytest

from tests.support.builders.skills import document
from worker.skills.document import Malformed, parse

PLAIN = document("release", "Cuts a release of the café app.", "# Steps\n\nTag it.\n\n---\nDone.")
BOMB = "a: &a [x, x]\n" + "".join(
    f"{new}: &{new} [*{old}, *{old}]\n" for old, new in zip("abcde", "bcdef", strict=True)
)


@pytest.mark.parametrize(
    "content",
    [
        PLAIN.encode("utf-8-sig"),
        PLAIN.replace("\n", "\r\n").encode(),
        PLAIN.replace("\n", "\r\n").encode("utf-16"),
        PLAIN.replace("\n", "\r").encode(),
        PLAIN.replace(": ", ":\u00a0").encode(),
        f"\n\n{PLAIN}".encode(),
        PLAIN.replace("---\nname", "---  \nname").encode(),
        PLAIN.replace("description: Cuts a", "description: >\n  Cuts\n  a").encode(),
        PLAIN.replace("name:", "license: MIT\nallowed-tools: [Read]\nmetadata: {version: 1.0}\nname:").encode(),
    ],
)
def test_a_skill_reads_the_same_however_it_was_saved(content):
    skill = parse(content, "release")
    assert (skill.description, skill.procedure) == (
        "Cuts a release of the café app.",
        "# Steps\n\nTag it.\n\n---\nDone.",
    )


@pytest.mark.parametrize(("word", "is_offered"), [("True", False), ("yes", False), ("on", False), ("no", True)])
def test_a_skill_is_kept_from_models_by_any_of_yamls_words_for_true(word, is_offered):
    content = document("release", extra=f"disable-model-invocation: {word}\n")
    assert parse(content.encode(), "release").is_for_models is is_offered


@pytest.mark.parametrize("description", ['Use when: the "build" is red', "no", "1.10", "2024-01-01"])
def test_a_description_stays_the_text_that_was_written(description):
    assert parse(document("release", description).encode(), "release").description == description


@pytest.mark.parametrize(
    ("text", "line", "problem"),
    [
        ("", 1, "no front matter"),
        ("# Release\n", 1, "no front matter"),
        ("---\nname: release\n", 1, "never ends"),
        ("---\n---\nTag it.", 1, "key: value"),
        ("---\nname: release\n---\nTag it.", 1, "no description"),
        (document("Release"), 2, "lower-case"),
        (document("re--lease"), 2, "single hyphens"),
        (document("../release"), 2, "lower-case"),
        (document("deploy"), 2, 'the folder is "release"'),
        (document("release", "x" * 1025), 3, "longer than 1,024"),
        (document("release", "[a, b]"), 3, "not text"),
        (document("release", '"unclosed'), 3, "not valid YAML"),
        (document("release", '"\\UFFFFFFFF"'), 1, "names no character"),
        (document("release", "bell \a"), 3, "control character"),
        (document("release", extra="metadata:\n\tauthor: x\n"), 5, "not valid YAML: indent with spaces"),
        (document("release", extra="disable-model-invocation: ture\n"), 4, "as true or false"),
        (document("release", extra="name: release\n"), 4, "given twice"),
        (document("release", extra=BOMB), 5, "aliases"),
        (document("release", extra=f"x: {'[' * 3000}{']' * 3000}\n"), 4, "nested"),
        (document("release", extra=f"x: {'y' * 9000}\n"), 1, "front matter is longer"),
        (document("release", procedure=""), 4, "no procedure"),
        (document("release", procedure="x" * 200_000), 1, "larger than"),
        (document("release", procedure="caf\xe9"), 5, "not UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_fault_is_named_with_its_line(text, line, problem):
    with pytest.raises(Malformed, match=problem) as caught:
        parse(text.encode("latin-1"), "release")
    assert caught.value.line == line
