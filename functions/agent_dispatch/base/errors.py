"""Failures that are expected in use. Each message gives the cause and the fix, and holds no secret."""

from datetime import datetime


class DispatchError(Exception):
    """Something needs a look."""


class ConfigError(DispatchError):
    """A setting, a policy or an input is wrong, and trying again will not help."""


class CredentialsRefused(ConfigError):
    """GitHub refuses the dispatcher's token or key, or there is none, so nothing works in any repository."""


class ServiceError(DispatchError):
    """GitHub, a lane or the queue failed or could not be reached. A run goes on with its other work."""

    #: Asking again will get the same answer, until a person changes something.
    permanent = False


class StoreError(DispatchError):
    """The store failed, which ends the run. A write that reports this may still have been applied."""


class Busy(DispatchError):
    """Another run is working on the same repository."""

    def __init__(self, message: str, repository_id: int | None = None) -> None:
        super().__init__(message)
        self.repository_id = repository_id


class QuotaSpent(DispatchError):
    """GitHub asked us to stay away until a stated time."""

    def __init__(self, until: datetime) -> None:
        super().__init__(f"GitHub's rate limit is reached; work resumes at {until:%Y-%m-%d %H:%M} UTC.")
        self.until = until


def in_words(error: DispatchError) -> str:
    said = getattr(error, "said", None)
    return f'{error} The provider said: "{said[:500]}"' if said else str(error)
