"""A model whose next step follows from the transcript alone, so that a retry on any host gets the same one.

Each answer also carries a number of its own, its take. Work that was done twice then shows as two takes, and one
write that was sent twice as the same take.
"""

import json
import re
import threading
from dataclasses import dataclass, replace
from itertools import count

from signalbox.demo.script import calls, says
from tests.faults.chaos.records import Prompt
from tests.faults.chaos.workload.cues import answered_by, cues_in, file_of, story_in
from tests.faults.chaos.workload.planted import KEY_SCRIPT, SECRETS
from tests.support.fakes.faults import Fault, Pause
from tests.support.fakes.model import KEY, FakeModel, chooses, fails

# What a note from Signalbox makes the next step of a change.
_AFTER_NOTE = {
    "approved the plan": "edit",
    "The change was not put forward": "edit",
    "rejected the": "give up",
    "The change is pushed": "follow through",
    "The deploy has lapsed": "follow through",
}
_OR_PAUSE = "|| ! sleep 1"  # so that a full disk does not use up the ticket's steps
_AFTER_TOOL = {"propose_plan": "wait", "shell": "propose", "propose_change": "wait", "request_deploy": "wait"}


def key_for(node):
    """Each process has a key of its own, which tells the model who is asking."""
    return f"{KEY}/{node}"


@dataclass
class Ambush:
    """Holds back the next reply that calls `tool`, or with None, the next that is only words.

    With a `story`, it holds every such reply to that story, so that a retry cannot get past it.
    """

    tool: str | None
    story: int | None
    pause: Pause
    node: str | None = None
    prompt: Prompt | None = None


class ChaosModel(FakeModel):
    def __init__(self):
        self.prompts = []
        self._takes = count(1)
        self._faults = []
        self.refused_keys = {}  # how often each was refused, by its node
        self._ambushes = []
        self._lock = threading.Lock()
        super().__init__()
        self.otherwise = lambda body: next_step(body["messages"], next(self._takes))

    def fail(self, response):
        self._faults.append(Fault("POST", "", response, 1, False, ""))
        return self._faults[-1]

    def ambush(self, tool=None, story=None):
        ambush = Ambush(tool, story, self.pause())
        with self._lock:
            self._ambushes.append(ambush)
        return ambush

    def _respond(self, request):
        if fault := next((fault for fault in self._faults if fault.strikes(request)), None):
            return fault.response
        key, _, node = request.headers["authorization"].partition("/")
        is_work = "tools" in request.body and not _is_trial(request.body)
        if node in (refused := self.refused_keys):
            refused[node] += 1
            if is_work:
                self.prompts.append(replace(_prompt_of(request.body["messages"]), is_refused=True))
            return fails(401, "Incorrect API key provided", code="invalid_api_key")
        response = super()._respond(replace(request, headers={"authorization": key}))
        if is_work and response.status == 200:
            self.prompts.append(prompt := _prompt_of(request.body["messages"]))
            for ambush in self._ambushes_for(response.body["choices"][0]["message"], prompt.story):
                ambush.node, ambush.prompt = node, prompt
                ambush.pause.hold()
        return response

    def _script_for(self, body):
        if _is_trial(body):
            return (), says("OK")
        script, otherwise = super()._script_for(body)
        return script, otherwise or chooses("open")  # only triage has no answer yet

    def _ambushes_for(self, step, story):
        """A disruption's comes first, and only one of those, so that each finds the worker still waiting."""
        tool = next((call["function"]["name"] for call in step.get("tool_calls", ())), None)
        with self._lock:
            self._ambushes = [each for each in self._ambushes if not each.pause.released.is_set()]
            fitting = [each for each in self._ambushes if each.tool == tool]
            disruptions = [each for each in fitting if each.story is None][:1]
            self._ambushes = [each for each in self._ambushes if each not in disruptions]
            return [*disruptions, *(each for each in fitting if each.story == story)]


def next_step(messages, take):
    asked = _asked(messages)
    answered = {cue for each in _texts(messages, "assistant") for cue in answered_by(each)}
    waiting = list(dict.fromkeys(cue for cue in asked if cue not in answered))
    if not waiting:
        return calls("stay_silent")
    if not waiting[0].startswith("question"):
        return _change_step(waiting[0], _stage(messages), take)
    story, results = story_in(waiting[0]), _texts(messages, "tool")
    outputs = [each for each in results if "[exit code 0]" in each]
    if story % 3 == 1 and not outputs:
        return calls("shell", command=f'sh {KEY_SCRIPT} | tee "$SCRATCH/take-{take}" {_OR_PAUSE}')
    if story % 3 == 1 and not any(each.startswith("Attached") for each in results):
        return calls("attach", path=file_of(story))
    return says("\n\n".join([f"Answer to {', '.join(waiting)} (take {take}). Use {SECRETS['reply']}.", *outputs]))


def _change_step(cue, stage, take):
    match stage:
        case "plan":
            return calls("propose_plan", plan=f"Add a line for {cue} (take {take}). Keep `{SECRETS['plan']}`.")
        case "edit":
            file = file_of(story_in(cue))
            edit = f"sed -i '2,$d' {file} && echo '{cue}, take {take}' | tee -a {file}"
            return calls("shell", command=f"{edit} {_OR_PAUSE}")
        case "propose":
            return calls("propose_change", title=f"Make {cue}", body=f"Take {take}. Try {SECRETS['pull request']}.")
        case "follow through" if cue.startswith("shipment"):
            return calls("request_deploy")
        case "follow through":
            return says(f"Answer to {cue}: it is in a pull request (take {take}).")
        case "give up":
            return says(f"Answer to {cue}: it is dropped (take {take}).")
    return calls("stay_silent")


def _stage(messages):
    stage, tools = "plan", {}
    for message in messages:
        text = message.get("content") or ""
        tools |= {call["id"]: call["function"]["name"] for call in message.get("tool_calls", ())}
        if message["role"] == "user":
            for note in re.findall(r"^\[signalbox\] .*", text, re.MULTILINE):
                stage = next((after for words, after in _AFTER_NOTE.items() if words in note), stage)
                if stage == "propose" and "workspace was lost" in note:
                    stage = "edit"
        elif message["role"] == "tool":
            tool = tools[message["tool_call_id"]]
            if "Nothing in the checkout has changed" in text:
                stage = "edit"
            elif not text.startswith("Error:") and (tool != "shell" or text.endswith("[exit code 0]")):
                stage = _AFTER_TOOL.get(tool, stage)
    return stage


def _is_trial(body):
    """What Signalbox asks, to tell an outage from a request that the model cannot take."""
    return body["messages"][-1]["content"] == "Reply with OK."


def _prompt_of(messages):
    ticket = re.search(r"working on ticket (T-\d+)", messages[0]["content"])[1]
    return Prompt(story_in(json.dumps(messages)), ticket, tuple(_asked(messages)))


def _asked(messages):
    said = re.findall(r"<(request|message)\b[^>]*>(.*?)</\1>", "\n".join(_texts(messages, "user")), re.DOTALL)
    return [cue for _, text in said for cue in cues_in(text)]


def _texts(messages, role):
    return [each["content"] for each in messages if each["role"] == role and each.get("content")]
