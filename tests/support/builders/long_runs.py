"""What the tests of long runs script and read."""

import json

from signalbox.demo.script import calls, says
from tests.support.fakes.model import fails

TOO_LONG = fails(400, "This model's maximum context length is 9000 tokens", code="context_length_exceeded")


def with_window(world, tokens):
    return {"default": world.config["models"]["default"] | {"context_tokens": tokens}}


def wire(request):
    """In the order in which providers cache it."""
    return json.dumps([request.get("tools"), request["messages"]]).encode()


def filler(number, size=1_500):
    return calls("write_file", path=f"$SCRATCH/{number}", content=f"entry {number} is in order. " * (size // 24))


def rules(ok, reason="It is restyling the README."):
    return says(json.dumps({"ok": ok, "reason": reason}))


def warnings(world):
    return [entry["action"] for entry in world.ticket()["audit"] if entry["action"].startswith("goal.")]
