"""The secrets that a run plants, by where each is planted. All are made up, and have the shape of real ones."""

import random
import string

from tests.faults.chaos.workload.cues import file_of


def _random_part(place, length, alphabet=string.ascii_letters + string.digits):
    return "".join(random.Random(place).choices(alphabet, k=length))


# A leak is looked for by its random part alone, which no escaping of Markdown changes.
_PARTS = {
    "repository": ("gh" + "p_", _random_part("repository", 36)),
    "command": ("AK" + "IA", _random_part("command", 16, string.ascii_uppercase + "234567")),
    "reply": ("sk_" + "live_", _random_part("reply", 24)),
    "plan": ("xox" + "b-2718281828459-3141592653589-", _random_part("plan", 24)),
    "pull request": ("glp" + "at-", _random_part("pull request", 20)),
}
SECRETS = {place: "".join(parts) for place, parts in _PARTS.items()}
KEY_SCRIPT = "key.sh"


def files_for(stories):
    """Each story has a file of one line, below which its change adds another. No two changes conflict."""
    files = {file_of(story): f"token = {SECRETS['repository']}\n" for story in range(1, stories + 1)}
    return files | {KEY_SCRIPT: "printf 'key: %s%s\\n' {} {}\n".format(*_PARTS["command"])}


def planted_in(text):
    return [place for place, (_, random_part) in _PARTS.items() if random_part in text]
