"""Reads the records out of the fakes once a run is over."""

from tests.faults.chaos.records import LedgerTicket, Post, Pull, Records
from tests.faults.chaos.workload.cues import STRANGERS, story_in
from tests.faults.chaos.workload.threads import shown_in_slack, shown_on_github
from tests.support.fakes.slack import markdown_of, thread_of
from tests.support.fakes.slack_workspace import BOT
from tests.support.rig.world import REPO


def gather(cluster, player):
    world, github = cluster.world, cluster.world.github
    stories = {story.thread.name: story.number for story in player.stories}
    stories |= {f"github:{REPO}#{number}": story_in(pull["title"]) for number, pull in github.pulls.items()}
    stories |= {thread.name: STRANGERS for thread in player.strangers_threads}
    return Records(
        outcomes=player.outcomes,
        sayings=[saying for story in player.stories for saying in story.sayings],
        posts=[Post(stories.get(thread), text, key) for thread, text, key in _posts(world)],
        pushes=cluster.remote.pushes,
        pulls=[_pull(github, github.pull(number)) for number in github.pulls],
        prompts=world.model.prompts,
        bad_prompts=world.model.problems,
        tickets=[
            LedgerTicket(stories.get(each["thread"]), each["id"], each["state"], each["reason"], each["detail"])
            for each in world.tickets
        ],
        received=[
            f"{request.path} {request.query} {request.body}"
            for request in (*github.requests, *world.slack.requests)
            if request.body and not request.path.startswith(("conversations.", "users."))
        ],
    )


def _posts(world):
    for comment in world.github.comments:
        if comment["user"]["login"] == world.github.login:
            shown = shown_on_github(comment)
            yield f"github:{REPO}#{comment['issue_url'].rpartition('/')[2]}", shown.text, shown.key
    for message in world.slack.messages():
        shown = shown_in_slack(message)
        yield thread_of(message), shown.text, shown.key
    for message in world.slack.history:
        if message.get("user") == BOT and "files" in message:
            yield thread_of(message), f"the file {message['files'][0]['name']}", None
    for whisper in world.slack.whispers:
        yield f"slack:{whisper['channel']}:{whisper['thread_ts']}", markdown_of(whisper), None


def _pull(github, pull):
    number = pull["number"]
    opened_at, merged_at = (github.moments.get((number, what)) for what in ("opened", "merged"))
    return Pull(story_in(pull["title"]), number, pull["head"]["sha"], opened_at, merged_at)
