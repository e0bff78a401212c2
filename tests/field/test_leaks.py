"""Secrets and private words stay where they are."""

import pytest

from signalbox.demo.script import calls, says
from tests.rig.slack_world import SlackWorld, slack_rule
from tests.rig.world import PROPOSE

pytestmark = pytest.mark.slow

# In pieces, so that no scanner takes this file for a leak.
RANDOM = "q7Zk2Lm9" + "Xv4Tb8Rn" + "c3Wd6Hy1" + "Fj5Gs0Pe" + "u2Ka"
GITHUB_TOKEN, STRIPE_KEY, PASSWORD = f"ghp_{RANDOM}", f"sk_live_{RANDOM[::-1]}", RANDOM[3:21].swapcase()
ENV = f"PORT=80\nGITHUB_TOKEN={GITHUB_TOKEN}\nDB_PASSWORD={PASSWORD}\nDEBUG=0\n"


@pytest.fixture
def world(_sealed_environment, tmp_path, monkeypatch):
    world = SlackWorld(tmp_path, monkeypatch)
    yield world
    world.close()


def leaked(*posts):
    return [secret for secret in (GITHUB_TOKEN, STRIPE_KEY, PASSWORD) if secret[-12:] in str(posts)]


def test_secrets_are_masked_in_every_post_and_not_in_what_is_pushed(world):
    padding = "".join(f"# line {number} of a diff that is too long for a message\n" for number in range(50))
    world.remote.commit("main", {"settings.env": ENV}, "Add settings")
    world.start(rules=[slack_rule(gates=["change"])])
    world.model.will(
        calls("edit_file", path="settings.env", old="PORT=80", new="PORT=81"),
        PROPOSE,
    )
    thread = world.post()
    request = world.slack.posts()[-1]
    assert "+PORT=81" in request and not leaked(request) and "is masked" in request

    world.model.will(
        calls("write_file", path="notes.txt", content=padding),
        calls("attach", path="settings.env"),
        calls("propose_change", title=f"Stop using {STRIPE_KEY}", body=f"It was postgres://app:{PASSWORD}@db/app."),
    )
    world.reply(thread, "add notes, and send me the file")
    world.model.will(says(f"Done (the key was {STRIPE_KEY})."))
    world.press()

    [branch] = world.branches
    pull, message = world.github.pull(1), world.remote.git("log", "-1", "--format=%B", branch)
    assert [name.rpartition(".")[2] for name, _ in world.slack.uploads()] == ["env", "diff"]
    assert not leaked(world.slack.messages(), world.slack.uploads(), pull, message)
    assert "is masked" in pull["body"] and "is masked" in world.slack.posts()[-1]
    assert world.remote.git("show", f"{branch}:settings.env").split() == ENV.replace("=80", "=81").split()
