"""What strangers write, in the threads of live tickets and in their own."""

from tests.faults.chaos.workload.cues import STRANGERS
from tests.faults.chaos.workload.threads import STRANGER_NAMES, GitHubThread, SlackThread
from tests.support.fakes.slack_workspace import GENERAL

COMMENTS = 40
_NEW_THREADS = 4
_REQUEST = f"@signalbox here is question {STRANGERS}.1"
_TABLE = "|a" * 256 + "|\n" + "|-" * 256 + "|\n" + "|a\n" * 256 + "\n"
# Each is within Slack's 40,000 characters, and so within GitHub's limit too.
_COSTLY = [_TABLE * 21, "[" * 39_000, "> " * 19_000 + "a", "*a **b " * 5_500, "`a``" * 9_700, "<!-- " * 7_700]


def flood(world, stories, random):
    """Returns the threads that the strangers began."""
    own = [random.choice([GitHubThread(world.github), SlackThread(world.slack, GENERAL)]) for _ in range(_NEW_THREADS)]
    for thread in own:
        thread.say(random.choice(STRANGER_NAMES), _REQUEST)
    costly = [f"{_REQUEST}\n\n{text}" for text in random.sample(_COSTLY, 2)]
    for number in range(COMMENTS - _NEW_THREADS):
        thread = random.choice(own) if number % 4 == 3 else random.choice(stories).thread
        thread.say(random.choice(STRANGER_NAMES), costly.pop() if costly else random.choice(_remarks_in(thread)))
    return own


def _remarks_in(thread):
    digests = [post.digest for post in thread.shown() if post.digest][-1:]
    decisions = [f"@signalbox {verb} {digest}" for digest in digests for verb in ("approve", "reject")]
    return ["+1", "Any news?", _REQUEST, "@signalbox stop", "@signalbox resume", "@signalbox status", *decisions]
