"""What is asked, and what the scripted model answers."""

from signalbox.demo.script import Step, calls, says

STEPS = 1_000
STRETCH = 40  # steps that are timed in a row
STRETCH_EVERY = 200
WARM_UP_STEPS = 5  # in a ticket of their own, so that no figure includes imports or the choice of a sandbox

REQUEST = "@signalbox greet.sh prints Helo where it should print Hello. Please fix it, and ship the fix."
# More than `[memory] recall_tokens` has room for.
FACTS = [
    f"Service {number} is built with `make service-{number}`, and its tests need a clean tree." for number in range(20)
]
WEB = {"egress": ["docs.example.com"], "search": {"provider": "searxng", "base_url": "http://search.example.com"}}


def echo(number: int) -> Step:
    """Each differs, or the run would be stopped as a loop."""
    return calls("shell", command=f"echo step {number}")


def last_words() -> Step:
    return calls("stay_silent")


def aside(instructions: str) -> Step:
    """For the judge, or for a summary."""
    return says('{"ok": true}' if instructions.startswith("You judge") else "It echoed each step's number.")


def stretches(steps: int) -> list[range]:
    """The first steps, the last, and some on the way."""
    ends = {STRETCH, *range(STRETCH_EVERY, steps, STRETCH_EVERY), steps}
    return [range(end - STRETCH + 1, end + 1) for end in sorted(ends)]
