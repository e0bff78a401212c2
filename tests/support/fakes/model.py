"""A scripted model behind OpenAI's Chat Completions API. Like the real one, it refuses an invalid history."""

import base64
import json
from collections import defaultdict, deque

from signalbox.demo.script import as_asked, completion, says
from signalbox.demo.serving import JsonServer, Response
from tests.support.fakes.faults import Pause

KEY = "model-key-0123456789"
# Calls about a run, by the verb that their instructions open with, and what each is answered unless a test says.
USUAL_ASIDES = {
    "summarise": says("Earlier steps went as planned."),
    "judge": says('{"ok": true}'),
    "learn": says('{"facts": []}'),
}


def together(*steps):
    """Several calls in one reply."""
    return {**steps[0], "tool_calls": [call for step in steps for call in step["tool_calls"]]}


def chooses(action, **fields):
    return says(json.dumps({"action": action, "reason": "scripted", **fields}))


def fails(status, message="failed", **fields):
    return Response(status, {"error": {"message": message, **fields}})


def images_in(request):
    """The bytes of each image in a recorded request, in order."""
    parts = [part for each in request["messages"] if isinstance(each.get("content"), list) for part in each["content"]]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    return [base64.b64decode(url.partition(";base64,")[2], validate=True) for url in urls]


def text_of(message):
    content = message["content"]
    return "\n".join(part["text"] for part in content if "text" in part) if isinstance(content, list) else content


def streaming(response, body):
    """A well-formed completion is streamed if the request asks for that. Anything else goes as it is."""
    match response:
        case Response(200, {"choices": [{"message": dict()}]} as whole, headers) if not headers:
            return as_asked(whole, body)
    return response


class FakeModel:
    """A step is a message, a Response, a Pause (which holds the step after it) or a function of the request."""

    def __init__(self):
        self.requests = []
        self.triage_requests = []
        self.problems = []
        self.is_blind = False  # it then refuses a request with an image, as OpenAI does, and uses up no step
        self.refused_requests = []
        self.otherwise = None  # for work requests once the script has run out
        self.asides = defaultdict(list)  # the requests of each kind in USUAL_ASIDES
        self.aside_steps = dict(USUAL_ASIDES)
        self.task_requests = []
        self.tasks = {}  # the script of the sub-agent whose task has these words
        self._work = deque()
        self._triage = deque()
        self._pauses = []
        self.server = JsonServer(lambda request: streaming(self._respond(request), request.body))
        self.url = f"{self.server.url}/v1"

    def will(self, *steps):
        self._work.extend(steps)

    def will_triage(self, *steps):
        self._triage.extend(steps)

    def will_for_task(self, words, *steps):
        self.tasks[words] = deque(steps)

    def pause(self):
        self._pauses.append(Pause())
        return self._pauses[-1]

    def close(self):
        for pause in self._pauses:
            pause.release()
        self.server.close()

    @property
    def calls_made(self):
        return len(self.requests) + len(self.triage_requests)

    def said_to(self, role, request=-1):
        return [text_of(each) for each in self.requests[request]["messages"] if each["role"] == role]

    @property
    def inputs(self):
        return self.said_to("user")

    @property
    def results(self):
        return self.said_to("tool")

    def _respond(self, request):
        body = request.body
        if request.headers.get("authorization") != f"Bearer {KEY}":
            return fails(401, "Incorrect API key provided", code="invalid_api_key")
        if self.is_blind and images_in(body):
            self.refused_requests.append(body)
            return fails(400, "Invalid content type. image_url is only supported by certain models.")
        script, otherwise = self._script_for(body)
        problem = _invalid_history(body["messages"])
        if not (script or otherwise):
            problem = f"no step is scripted for {body['messages'][-1]}"
        if problem:
            self.problems.append(problem)
            return fails(400, problem)
        step = script.popleft() if script else otherwise
        if isinstance(step, Pause):
            pause, step = step, script.popleft()
            pause.hold()
        step = step(body) if callable(step) else step
        return step if isinstance(step, Response | None) else Response(200, completion(step, body))

    def _script_for(self, body):
        instructions, first = map(text_of, body["messages"][:2])
        if (verb := instructions.split()[1]) in USUAL_ASIDES:
            self.asides[verb].append(body)
            return deque(), self.aside_steps[verb]
        if instructions.startswith("You are a sub-agent"):
            self.task_requests.append(body)
            task = first.partition("</task>")[0]
            script = next((script for words, script in self.tasks.items() if words in task), deque())
            return (script, None) if isinstance(script, deque) else (deque(), script)
        if "tools" not in body:
            self.triage_requests.append(body)
            return self._triage, None
        self.requests.append(body)
        return self._work, self.otherwise


def _invalid_history(messages):
    unanswered = set()
    for message in messages:
        if message["role"] == "tool":
            if message["tool_call_id"] not in unanswered:
                return f"a result answers no call: {message}"
            if images_in({"messages": [message]}):
                return "only a user's message can hold an image"
            unanswered.remove(message["tool_call_id"])
            continue
        if unanswered:
            break
        calls = message.get("tool_calls", [])
        unanswered = {call["id"] for call in calls}
        if len(unanswered) < len(calls) or not all(call["id"] and call["function"]["name"] for call in calls):
            return f"a call lacks a name or an id of its own: {message}"
        if not all(isinstance(json.loads(call["function"]["arguments"]), dict) for call in calls):
            return f"a call's arguments are not an object: {message}"
        if not (calls or message.get("content")):
            return f"an empty message: {message}"
    return f"calls have no result: {unanswered}" if unanswered else None
