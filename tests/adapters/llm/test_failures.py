import socket

import pytest

from adapters.llm.messages import ModelFailure
from signalbox.demo.script import says
from signalbox.demo.serving import Response
from tests.support.fakes import anthropic
from tests.support.fakes.faults import DROP
from tests.support.fakes.model import fails
from tests.support.fakes.providers import chat_reply, output_text, responses_reply

KEY = "a-key-of-no-known-shape"
APIS = ["openai-compatible", "openai-responses", "anthropic"]
OVERFLOW = "no longer fits its context window"
CROWDED_OUT = "input length and `max_tokens` exceed context limit: 9 + 2 > 10"


@pytest.fixture
def failure(talk, monkeypatch):
    """Runs a step that must fail, and checks what every failure promises."""
    monkeypatch.setenv("TEAM_KEY", KEY)

    def run(provider, *step, **settings):
        talk.use(provider, api_key_env="TEAM_KEY", **settings)
        with pytest.raises(ModelFailure) as raised:
            talk.step(*step) if step else talk.complete()
        message = str(raised.value)
        assert message.startswith(f"{talk.settings.name}: ") and message.isprintable() and len(message) <= 300
        assert KEY not in message
        return raised.value

    return run


@pytest.mark.parametrize(
    ("status", "kind", "is_transient", "cause"),
    [
        (400, "invalid_request_error", False, "HTTP 400: Their words"),
        (401, "authentication_error", False, "its key was refused; check TEAM_KEY"),
        (402, "billing_error", False, "quota or credit is used up"),
        (403, "permission_error", False, "HTTP 403: Their words"),
        (404, "not_found_error", False, "check name and base_url"),
        (408, "timeout_error", True, "HTTP 408: Their words"),
        (429, "rate_limit_error", True, "HTTP 429: Their words"),
        (500, "api_error", True, "HTTP 500: Their words"),
        (529, "overloaded_error", True, "HTTP 529: Their words"),
    ],
)
@pytest.mark.parametrize("provider", ["openai-compatible", "anthropic"])
def test_an_error_status_says_whether_to_try_again(failure, endpoint, provider, status, kind, is_transient, cause):
    words = f"Their words,\nwith {KEY} \x1b[0m" + " and more" * 100
    body = anthropic.error(kind, words) if provider == "anthropic" else fails(status, words, type=kind).body
    requests = 2 if status in (400, 500) else 1  # these could be a refusal of streams
    endpoint.will(*[Response(status, body, {"x-should-retry": "true"})] * requests)
    failed = failure(provider)
    assert len(endpoint.requests) == requests
    assert failed.is_transient is is_transient and cause in str(failed)


@pytest.mark.parametrize(
    ("provider", "header", "seconds"),
    [*((api, "17", 17) for api in APIS), ("deepseek", "soon", None), ("deepseek", "999999999999", 3600)],
)
def test_retry_after_is_passed_on_within_a_limit(failure, provider, header, seconds):
    failed = failure(provider, Response(429, fails(429).body, {"Retry-After": header}))
    assert (failed.is_transient, failed.retry_after) == (True, seconds)


@pytest.mark.parametrize("provider", ["openai", "openai-responses"])
def test_waiting_does_not_mend_an_empty_account(failure, provider):
    failed = failure(provider, fails(429, "You exceeded your current quota", code="insufficient_quota"))
    assert not failed.is_transient and "quota or credit is used up" in str(failed)


@pytest.mark.parametrize(
    ("provider", "response"),
    [
        ("openai-responses", fails(400, "Too much.", code="context_length_exceeded")),
        ("deepseek", fails(400, "This model's maximum context length is 131072 tokens.")),
        ("anthropic", Response(400, anthropic.error("invalid_request_error", "prompt is too long: 9 > 8 maximum"))),
        ("anthropic", Response(400, anthropic.error("invalid_request_error", CROWDED_OUT))),
        ("anthropic", Response(413, anthropic.error("request_too_large", "Request exceeds the maximum size"))),
        ("openai-compatible", Response(413, b"<h1>Request Entity Too Large</h1>", {"Content-Type": "text/html"})),
        ("openai-compatible", Response(400, [fails(400, "The input token count (9) exceeds the maximum (8).").body])),
        ("openai-compatible", fails(400, "Invalid request: Your request exceeded model token limit: 8")),
        ("openai-compatible", fails(500, "the request exceeds the available context size")),
        ("openrouter", fails(200, "Provider returned error", code=400, metadata={"raw": "prompt is too long"})),
    ],
)
def test_context_overflow_is_named_and_not_retried(failure, provider, response):
    failed = failure(provider, response)
    assert not failed.is_transient and OVERFLOW in str(failed)


@pytest.mark.parametrize(
    ("step", "is_transient", "cause"),
    [
        (fails(200, "No provider is up", code=502), True, "HTTP 502: No provider is up"),
        (fails(200, "Add credits", code=402), False, "quota or credit is used up"),
        (Response(200, {"error": "The model is loading"}), True, "The model is loading"),
        (chat_reply(says("Half"), "error"), True, "broke off its reply"),
        (chat_reply(says("Half"), "content_filter"), False, "content filter"),
        (chat_reply(says(""), choices=[]), True, "could not be read"),
    ],
)
@pytest.mark.parametrize("provider", ["openai-compatible", "openrouter"])
def test_a_200_without_an_answer_is_a_failure(failure, endpoint, provider, step, is_transient, cause):
    endpoint.will(step, step)  # what holds no reply at all is asked for once more, with no stream
    failed = failure(provider)
    assert failed.is_transient is is_transient and cause in str(failed)


@pytest.mark.parametrize(
    "response",
    [
        Response(200, b"<html>Sign in</html>", {"Content-Type": "text/html"}),
        Response(200, b'{"choices": [\xff'),
        Response(200, {"choices": [7], "output": 7, "content": 7}),
    ],
    ids=["html", "broken", "misshapen"],
)
@pytest.mark.parametrize("provider", APIS)
def test_an_unreadable_body_is_tried_again(failure, endpoint, provider, response):
    endpoint.will(response, response)
    failed = failure(provider)
    assert failed.is_transient and "could not be read" in str(failed)


def test_deepseek_running_out_of_room_is_tried_again(failure):
    failed = failure("deepseek", chat_reply(says("Half"), "insufficient_system_resource"))
    assert failed.is_transient and "broke off its reply (insufficient_system_resource)" in str(failed)


def test_a_failed_response_is_not_a_reply(failure):
    half = responses_reply(output_text("Half")).body
    error = {"code": "server_error", "message": "Their words"}
    failed = failure("openai-responses", Response(200, half | {"status": "failed", "error": error}))
    assert failed.is_transient and "Their words" in str(failed)


def test_a_gateway_s_error_page_is_tried_again(failure):
    failed = failure("openai", Response(502, b"<h1>\nBad gateway</h1>", {"Content-Type": "text/html"}))
    assert failed.is_transient and "HTTP 502: <h1> Bad gateway" in str(failed)


@pytest.mark.parametrize("provider", APIS)
def test_a_dropped_connection_is_tried_again(failure, provider):
    failed = failure(provider, DROP)
    assert failed.is_transient and "the connection failed" in str(failed)


@pytest.mark.parametrize("provider", ["openai-compatible", "anthropic"])
def test_a_refused_connection_is_tried_again(failure, provider):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))  # ours, and not listening
        failed = failure(provider, base_url=f"http://127.0.0.1:{unheard.getsockname()[1]}")
    assert failed.is_transient and "the connection failed" in str(failed)


@pytest.mark.parametrize("provider", ["openai-compatible", "anthropic"])
def test_a_silent_server_times_out(failure, endpoint, provider):
    def silence(body):
        endpoint.closing.wait()

    endpoint.will(silence)
    failed = failure(provider, timeout_seconds=0.2)
    assert failed.is_transient and "did not answer in 0.2 seconds" in str(failed)


def test_keep_alive_lines_do_not_put_off_the_time_out(failure, endpoint):
    def blank_lines():
        while not endpoint.closing.wait(0.01):
            yield b"\n"

    endpoint.will(Response(200, blank_lines()))
    failed = failure("deepseek", timeout_seconds=0.3)
    assert failed.is_transient and "did not answer in 0.3 seconds" in str(failed)


def test_a_key_that_no_header_can_hold_is_named_and_not_shown(failure, endpoint, monkeypatch):
    monkeypatch.setenv("TEAM_KEY", f"{KEY}\nsecond line")
    failed = failure("openai")
    assert not failed.is_transient and "TEAM_KEY holds a line break" in str(failed)
    assert endpoint.requests == []


def test_an_address_that_cannot_be_parsed_is_not_retried(failure):
    failed = failure("openai-compatible", base_url="http://127.0.0.1:port/v1")
    assert not failed.is_transient and "cannot be set up" in str(failed)
