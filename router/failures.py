"""The ways that a call to the outside fails, told apart by what may safely happen next."""

# With the default back-off, this outlasts an outage of about two hours.
MAX_ATTEMPTS = 16
_FEW_ATTEMPTS = 3


class Failure(Exception):
    """The message is fit to show to a person."""


class TryLater(Failure):
    """Nothing was changed."""

    def __init__(self, message: str, after: float | None = None) -> None:
        super().__init__(message)
        self.after = after


class Deferred(TryLater):
    """Held back here, to keep within a rate limit. The service was not asked, so it is no attempt."""


class Unauthorized(TryLater):
    """The credential was refused. A fresh one may work, but not after several tries."""


class Down(TryLater):
    """Nothing was changed, and a worker waits for the outcome, so it is soon told."""


class Uncertain(Failure):
    """A write may or may not have happened."""


class Unknowable(Failure):
    """A write may or may not have happened, and no look-up can tell."""


class Refused(Failure):
    """Trying again will not help."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class Revoked(Refused):
    """The credential is dead, and nothing will work until the operator replaces it."""


class Stale(Failure):
    """What was approved is no longer what is there."""


def is_final(error: Exception, attempts: int) -> bool:
    limit = _FEW_ATTEMPTS if isinstance(error, Unauthorized | Down) else MAX_ATTEMPTS
    return isinstance(error, Refused) or attempts >= limit


def may_be_the_network(error: Exception) -> bool:
    return isinstance(error, TryLater | Uncertain) and not isinstance(error, Unauthorized)


def wait_asked_by(error: Exception) -> float | None:
    return error.after if isinstance(error, TryLater) else None
