"""The failure after which publishing the same work again can succeed."""

from agent_dispatch.runner.errors import RunFailed


class NotPublished(RunFailed):
    """For a cause that passes or that a person can mend, such as an outage, a setting, a token or a ruleset."""

    def __init__(self, message: str) -> None:
        super().__init__(message, "not_published")
