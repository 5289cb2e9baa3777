"""How a lane fails, named for the caller's next move."""

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.transport.client import Reply


class LaneError(ServiceError):
    """The message is ours. The provider's own words are kept apart, since they are shown only as quoted text."""

    def __init__(self, message: str, said: str | None = None) -> None:
        super().__init__(message)
        self.said = said


class Unsupported(LaneError):
    """The provider has no such operation."""


class Broken(LaneError):
    """A server error or a timeout on the provider's side. The request may have had its effect."""


class Refusal(LaneError):
    """A definite no."""

    permanent = True


class Backpressure(Refusal):
    """The provider is full or a quota is spent. Nobody is to blame."""

    permanent = False


class Busy(Refusal):
    """The session is at work on someone else's message, so it has not taken ours."""


class BadKey(Refusal):
    """The credential is wrong, or its plan does not allow this."""


class NotConnected(Refusal):
    """The provider cannot work in this repository."""


class Outdated(Refusal):
    """The repository's workflow lacks inputs that the policy needs. This is checked before any run is made."""


class NoScreenshots(Refusal):
    """The repository's workflow lacks only the input for screenshots. Nothing was made, so it may go without them."""


class CannotPublish(Refusal):
    """A session's kept work is gone, or its publishing can no longer be repeated."""


class NotFound(Refusal):
    """No such session, source or activity."""


def by_status(reply: Reply, key_env: str, said: str | None = None) -> LaneError:
    """What a status means where the provider has no quirk of its own."""
    answered = f"{reply.service} answered {reply.status}"
    if reply.status in (402, 429):
        return Backpressure(f"{answered}: it is at a limit.", said)
    if reply.status in (401, 403):
        return BadKey(f"{answered}: it does not accept the key in {key_env} for this. Renew the key.", said)
    if reply.status == 404:
        return NotFound(f"{answered}: there is no such thing.", said)
    if 400 <= reply.status < 500 and reply.status not in (408, 499):
        return Refusal(f"{answered} and refused the request.", said)
    return Broken(f"{answered}.", said)
