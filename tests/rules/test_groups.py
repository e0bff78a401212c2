import pytest
from pydantic import ValidationError

from rules.access import Access
from rules.events import Actor
from rules.facts import FactNeeded
from rules.policy import Policy

LINKED = Policy(people={"maintainer": {"github": "Maintainer", "slack": "U0MAINTNR"}})
ON_GITHUB = Actor(source="github", id="1", login="maintainer")
IN_SLACK = Actor(source="slack", id="U0MAINTNR", login="U0MAINTNR")
IN_GROUP = {"slack-group:S0CORE:U0MAINTNR": "yes"}


@pytest.mark.parametrize("actor", [ON_GITHUB, IN_SLACK])
@pytest.mark.parametrize(
    ("entry", "facts", "is_covered"),
    [
        ("team:Acme/Core", {"team:acme/core:maintainer": "yes"}, True),
        ("team:acme/core", {"team:acme/core:maintainer": "no"}, False),
        ("slack-group:S0CORE", IN_GROUP | {"standing:U0MAINTNR": "member"}, True),
        ("slack-group:S0CORE", IN_GROUP | {"standing:U0MAINTNR": "guest"}, False),
        ("slack-group:S0CORE", {"slack-group:S0CORE:U0MAINTNR": "no"}, False),
    ],
)
def test_a_team_or_group_covers_both_accounts_of_a_member(actor, entry, facts, is_covered):
    assert Access(LINKED, facts, None, actor).is_among([entry]) is is_covered
    with pytest.raises(FactNeeded, match=r"whether \w+ is in the (team|user group) "):
        Access(LINKED, {}, None, actor).is_among([entry])


def test_unlinked_accounts_and_bots_are_not_even_looked_up():
    bot = Actor(source="github", id="2", login="helper[bot]", is_bot=True)
    for actor, entry in ((IN_SLACK, "team:acme/core"), (ON_GITHUB, "slack-group:S0CORE"), (bot, "team:acme/core")):
        assert not Access(Policy(), {}, None, actor).is_among([entry])


@pytest.mark.parametrize(
    ("entry", "said"),
    [
        ("team:core", "team:org/slug"),
        ("team:acme/..", "team:org/slug"),
        ("team:@acme/core", "team:org/slug"),
        ("slack-group:@oncall", "Copy group ID"),
        ("slack_group:S0CORE", 'did you mean "slack-group"'),
    ],
)
def test_a_malformed_team_or_group_is_refused(entry, said):
    for keys in ({"senders": [entry]}, {"senders": [], "approvers": [entry]}):
        with pytest.raises(ValidationError, match=said):
            Policy(rules=[{"name": "a", **keys}])
