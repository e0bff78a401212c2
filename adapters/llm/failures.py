"""Turns whatever a request raised into one line for a person, and a verdict on trying again."""

import re
from enum import Enum, auto

from pydantic_ai import exceptions

from adapters.llm.messages import ModelFailure, Overflow, Unanswered
from adapters.llm.settings import ProviderSettings
from adapters.redaction import redact
from adapters.text import one_line, printable

# A longer Retry-After would hold a ticket in the queue with nobody told.
_LONGEST_WAIT = 3600
_TRANSIENT_STATUSES = (408, 409, 429)
_TOO_LONG = "the conversation no longer fits its context window"
# Providers share no code for this, and the library knows only some of their wordings.
_OVERFLOW = re.compile(
    "exceeds the (context window|available context size)|maximum context length|prompt is too long"
    "|input token count.*exceeds the maximum|exceeded model token limit|exceed context limit",
    re.IGNORECASE,
)
# These come as a 400, which would otherwise be the request's own fault.
_NO_CREDIT = re.compile(
    "credit balance is too low|reached your specified (workspace )?API usage limits|billing hard limit", re.IGNORECASE
)
_BAD_KEY = re.compile("API key (not valid|expired)|incorrect API key|organization has been disabled", re.IGNORECASE)
_BAD_AWS_CREDENTIALS = ("UnrecognizedClientException", "InvalidSignatureException", "ExpiredTokenException")
_LOCATED_BY = {"azure": "deployment and base_url", "bedrock": "name and region", "vertex": "name, project and region"}
_BLIND = re.compile(
    "image_url is only supported by certain models|unknown variant .image_url|'image_url' is not one of"
    "|no endpoints found that support image|not a multi-?modal model|at most 0 image|missing data required for image"
    r"|(not|n't) support (images|(the )?image (input|content|field)|vision|multi-?modal)"
    "|(image inputs?|images|vision) (is|are) not (supported|enabled)|content.{0,20} must be a string",
    re.IGNORECASE,
)
_TOO_MANY_IMAGES = re.compile(
    r"(at most|up to|more than|maximum of) \w+ image|too many images|too much media|multi-image", re.IGNORECASE
)


class ImageFault(Enum):
    BLIND = auto()
    TOO_MANY = auto()
    BAD_IMAGE = auto()
    UNKNOWN = auto()  # the request was turned down with no word of images


class Silence(TimeoutError):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"it sent nothing for {seconds:g} seconds (silence_seconds)")


def failure(
    settings: ProviderSettings, cause: str, *, is_transient: bool, retry_after: float | None = None
) -> ModelFailure:
    message = one_line(printable(redact(f"{settings.name}: {cause}")), 300)
    return ModelFailure(message, is_transient=is_transient, retry_after=retry_after and min(retry_after, _LONGEST_WAIT))


def refusal(settings: ProviderSettings, cause: str) -> ModelFailure:
    return ModelFailure(str(failure(settings, cause, is_transient=False)), is_transient=False, is_refusal=True)


def explained(settings: ProviderSettings, error: Exception) -> ModelFailure:
    status, said = _status_and_words(error)
    # A 413 is about bytes and not tokens, but the cure is the same.
    if isinstance(error, exceptions.ModelContextWindowExceededError) or status == 413 or _OVERFLOW.search(said):
        return Overflow(f"{settings.name}: {_TOO_LONG}", is_transient=False)
    if cause := _why_refused(settings, error, status, said):
        return refusal(settings, cause)
    cause, is_transient = _diagnosis(settings, error, status, said)
    if isinstance(error, TimeoutError | exceptions.ModelTimeoutError | exceptions.ModelConnectionError):
        return Unanswered(str(failure(settings, cause, is_transient=is_transient)), is_transient=is_transient)
    return failure(settings, cause, is_transient=is_transient, retry_after=getattr(error, "retry_after", None))


def may_be_the_stream(settings: ProviderSettings, error: Exception) -> bool:
    """Whether the request may work with no stream. Servers share no wording for that, so this rules out the rest."""
    status, _ = _status_and_words(error)
    verdict = explained(settings, error)
    if type(verdict) is not ModelFailure or verdict.is_refusal or getattr(error, "in_stream", False):
        return False
    if status:
        return not verdict.is_transient or status in (200, 500, 501)  # llama.cpp's is 500
    return not isinstance(error, ModelFailure | exceptions.UserError)


def image_fault(settings: ProviderSettings, error: Exception) -> ImageFault | None:
    """How a request's images may have caused this. The status says little: llama.cpp's is 500, OpenRouter's 404."""
    status, said = _status_and_words(error)
    if not (status or isinstance(error, exceptions.ModelRequestRejectedError) or getattr(error, "in_stream", False)):
        return None
    if _TOO_MANY_IMAGES.search(said) and "at most 0" not in said.lower():
        return ImageFault.TOO_MANY
    if _BLIND.search(said):
        return ImageFault.BLIND
    verdict = explained(settings, error)
    is_lasting = not (verdict.may_be_outage or isinstance(verdict, Overflow))
    if "image" in said.lower() and (is_lasting or status in (0, 200, 403, 500)):
        return ImageFault.BAD_IMAGE
    return ImageFault.UNKNOWN if is_lasting else None


def may_be_charged(error: BaseException) -> bool:
    """Whether the provider may have worked on the request: it had left, and was not turned down."""
    if isinstance(error, exceptions.ModelConnectionError):
        return error.phase not in ("pool", "connect")
    if isinstance(error, exceptions.ModelHTTPError):
        return error.status_code == 200
    return not isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UserError)


def _status_and_words(error: Exception) -> tuple[int, str]:
    if isinstance(error, exceptions.ModelHTTPError):
        return error.status_code, f"HTTP {error.status_code}: {_message_in(error.body)}".rstrip(": ")
    return 0, str(error)


def _why_refused(settings: ProviderSettings, error: Exception, status: int, said: str) -> str | None:
    if isinstance(error, exceptions.ModelQuotaExceededError) or status == 402 or _NO_CREDIT.search(said):
        return f"its quota or credit is used up ({said})"
    code = getattr(error, "provider_error_code", None)
    if status == 401 or (status == 400 and _BAD_KEY.search(said)) or code in _BAD_AWS_CREDENTIALS:
        # Not in the provider's words, which often quote part of the key.
        if settings.uses_cloud_login:
            return "its cloud's login was refused; log in again, or replace its credentials"
        return f"its key was refused; check {settings.key_variable or 'api_key_env'}"
    if status == 404 or isinstance(error, exceptions.ModelNotFoundError):
        return f"it was not found; check {_LOCATED_BY.get(settings.provider, 'name and base_url')} ({said})"
    return said if status == 403 else None


def _diagnosis(settings: ProviderSettings, error: Exception, status: int, said: str) -> tuple[str, bool]:
    if status:
        return said, status in _TRANSIENT_STATUSES or not 400 <= status < 500
    if isinstance(error, Silence):
        return said, True
    if isinstance(error, TimeoutError | exceptions.ModelTimeoutError):
        return f"it did not answer in {settings.timeout_seconds:g} seconds", True
    if isinstance(error, exceptions.ModelConnectionError):
        return f"the connection failed ({said})", True
    if isinstance(error, exceptions.ModelRequestRejectedError | exceptions.UserError):
        return said, False
    if getattr(error, "in_stream", False):
        return f"it broke off its reply ({said})", True
    return f"its reply could not be read ({said or type(error).__name__})", True


def _message_in(body: object) -> str:
    match body:
        case [inner] | {"error": inner} if inner:
            return _message_in(inner)
        case {"message": message, "metadata": {"raw": upstream}}:
            return f"{message}: {upstream}"
        case {"message": str(message)} | {"Error": {"Message": str(message)}} if message:
            return message
        case _:
            return str(body or "")
