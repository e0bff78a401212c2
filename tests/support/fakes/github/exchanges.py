"""Recording what passes between Signalbox and the fake, and holding it to GitHub's schemas."""

import json
from copy import deepcopy

from tests.support.fakes.github.schemas import ALL_CALLS, call_of, mismatches, model


def record(fake):
    """Every call, with the fake's answer if it succeeded."""
    exchanges, respond = [], fake.routes

    def recording(handler):
        def handle(request, *groups):
            response = handler(request, *groups)
            if response.status < 300:
                exchanges.append((call_of(request), request.body, deepcopy(response.body)))
            return response

        return handle

    fake.routes = lambda: [(method, path, recording(handler)) for method, path, handler in respond()]
    return exchanges


def check(exchanges, subtests):
    with subtests.test("requests"):
        for call, sent, _ in exchanges:
            shape = model(ALL_CALLS[call][0])
            assert mismatches(sent, shape, call) == []
            if sent is not None:
                shape.model_validate_json(json.dumps(sent))  # nothing required is left out
    with subtests.test("replies"):
        found = {each for call, _, reply in exchanges for each in mismatches(reply, model(ALL_CALLS[call][1]), call)}
        assert not found, found
