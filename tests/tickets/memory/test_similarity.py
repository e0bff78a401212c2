import pytest

from tickets.memory import similarity


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Use pnpm.", "use  `pnpm`"),
        ("Use pnpm to install packages", "To install packages, always use pnpm."),
        ("Don\u2019t use npm", "Never use npm!"),
        ("The test needs a database", "Tests need the database."),
        ("テストは make test で実行する", "テストは make test で実行する。"),
    ],
)
def test_these_are_one_fact(one, other):
    assert similarity.is_same(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Use pnpm", "Do not use pnpm"),
        ("Use pnpm", "Use yarn"),
        ("The tests do not always pass", "The tests never pass"),
        ("Copy with cp -a here", "Copy with cp here"),
        ("Use pnpm, not npm", "Use npm, not pnpm"),
        ("It needs Python 3.11", "It needs Python 3.12"),
        ("It needs Python >= 3.11", "It needs Python < 3.11"),
        ("Run pytest with -v", "Run pytest with -V"),
        ("The core is written in C", "The core is written in C++"),
        ("Verwende pnpm", "Verwende nicht pnpm"),
        ("Serve it over http", "Serve it over https"),
    ],
)
def test_these_are_two_even_if_a_model_says_otherwise(one, other):
    assert not similarity.is_same(one, other)
    assert not similarity.could_repeat(one, other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Run lint before tests", "Run tests before lint"),
        ("The cache is enabled in CI", "The cache is disabled in CI"),
        ("Install the packages of this project with pnpm", "Install the packages of this project with yarn"),
    ],
)
def test_a_swapped_word_makes_another_fact(one, other):
    assert not (
        similarity.is_same(one, other) or similarity.is_rewording(one, other) or similarity.could_repeat(one, other)
    )
