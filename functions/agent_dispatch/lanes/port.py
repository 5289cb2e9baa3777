"""What a provider's adapter does. The rest of the product asks for a capability, never for a provider."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any, ClassVar

import httpx

from agent_dispatch.base.clock import Clock
from agent_dispatch.base.settings import Settings
from agent_dispatch.core.attempt.record import Purpose
from agent_dispatch.core.issue.screenshot import Screenshot
from agent_dispatch.core.model.result import AgentResult
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.pull_request.observed import Cause
from agent_dispatch.core.session.marker import Marker
from agent_dispatch.core.session.observed import Capabilities, Session, SessionState
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Auth, Repository
from agent_dispatch.lanes.errors import CannotPublish, Unsupported
from agent_dispatch.transport.client import RetryPolicy, Service

#: Creates have been seen to take over 40 seconds, and giving up early leaves the outcome unknown.
CREATE_TIMEOUT_SECONDS = 90


@dataclass(frozen=True)
class Provider:
    """An entry of `config/providers.json`."""

    name: str
    title: str
    adapter: str
    #: Lane keys that it cannot do without.
    requires: tuple[str, ...] = ()
    key_env: str | None = None
    url_env: str | None = None
    url: str | None = None
    #: What `doctor` cannot check without a write, as a sentence.
    unverifiable: str | None = None
    #: Fields sent with every create that the dispatcher makes.
    create: Mapping[str, Any] = field(default_factory=dict)
    #: A label on which the provider starts sessions by itself. We never add it.
    trigger_label: str | None = None
    read_only_since: date | None = None
    ends_on: date | None = None
    #: Its sessions are processes beside the dispatcher, so no cloud deployment can have it.
    on_this_machine: bool = False


@dataclass(frozen=True)
class Connections:
    settings: Settings
    client: httpx.Client
    clock: Clock
    github: GitHubApi
    retry_policy: RetryPolicy = RetryPolicy()
    #: The GitHub CLI's login, with which a local lane pushes if it is given no token.
    login: Auth | None = None
    #: Where the command was run. A local session's sandbox hides the clone around it.
    folder: Path | None = None
    #: The local sessions that are begun through these wait, before any push, for a person's consent.
    asks_before_push: bool = False


@dataclass(frozen=True)
class Work:
    """One attempt, as it is handed to an agent."""

    repository: Repository
    marker: Marker
    #: Both start with the marker.
    title: str
    prompt: str
    model: str | None = None
    screenshots: tuple[Screenshot, ...] = ()
    #: The prompt says so too. For a plan, the provider is asked to open no pull request, if it can be.
    purpose: Purpose = "change"


@dataclass(frozen=True)
class Target:
    """The open pull request that a round works on."""

    number: int
    branch: str
    base: str
    #: Work is published only on top of this commit.
    head: str
    #: It conflicts, so the base is to be merged in.
    merge_base: bool = False


@dataclass(frozen=True)
class RoundWork:
    """A further round of an attempt. `work.title` and `work.prompt` start with the marker and then `name`."""

    work: Work
    name: str
    #: The attempt's latest session, which is not at work.
    session_id: str
    #: None for the answer to a question that came before any pull request.
    target: Target | None
    #: The session whose kept work it goes on from.
    resume_from: str | None = None

    def resumed(self, turn: str | None = None) -> Session:
        """The same session, once it has accepted this round."""
        return Session(self.session_id, SessionState.IN_PROGRESS, alive=True, marker=self.work.marker, turn=turn)


@dataclass(frozen=True)
class SessionPage:
    sessions: list[Session]
    next_cursor: str | None
    #: By the provider's clock.
    read_at: datetime


class Lane(ABC):
    """Reads and steers sessions. Every method raises a `ServiceError` when it fails, or a `ConfigError` for no key."""

    capabilities: ClassVar[Capabilities]

    def __init__(self, policy: LanePolicy, provider: Provider, connections: Connections) -> None:
        self.policy = policy
        self.provider = provider
        self.connections = connections

    @property
    def service(self) -> Service:
        links, provider = self.connections, self.provider
        setting = provider.url_env or "GITHUB_API_URL"
        url = links.settings.url(setting, provider.url) if provider.url_env else links.github.rest.base_url
        return Service(provider.title, url, setting, links.client, links.clock, links.retry_policy)

    @property
    def key_env(self) -> str:
        return self.policy.api_key_env or self.provider.key_env or "GITHUB_TOKEN"

    def key(self) -> str:
        return self.connections.settings.token(
            self.key_env, f"the {self.provider.title} key of lane {self.policy.name}"
        )

    @abstractmethod
    def check(self, repository: Repository) -> None:
        """Raises `BadKey` or `NotConnected`, with the fix, unless the lane can work there. Changes nothing."""

    @abstractmethod
    def page(self, repository: Repository, cursor: str | None) -> SessionPage:
        """Sessions of the whole account, or of the repository if the capabilities say so, archived ones included."""

    @abstractmethod
    def get(self, repository: Repository, session_id: str) -> Session | None:
        """The truest account that the provider can give of one session. None if it says that there is none."""

    def spellings(self, session_id: str) -> tuple[str, ...]:
        """Every form of a session's id, always in one order. `get` keeps the form that it is given."""
        return (session_id,)

    def find(self, repository: Repository, marker: Marker) -> list[Session]:
        """An attempt's sessions by id or tag, where the provider can do that. Listings are searched as well."""
        return []

    def result(self, repository: Repository, session: Session) -> AgentResult:
        """What a session with an `ending` left. Asked once for each ending."""
        return AgentResult()

    def has_kept_work(self, repository: Repository, session_id: str) -> bool:
        """Whether a round can go on from what the session left unfinished."""
        return False

    def publish_again(self, repository: Repository, session_id: str) -> None:
        """Repeats the publishing of a session that ended as `not_published`, and never its agent. Sent once."""
        raise CannotPublish(f"{self.provider.title} keeps no work.")

    def recover(self, repository: Repository, session_id: str) -> None:
        """Has an `interrupted` session keep or publish its work, and end. It never runs the agent. Safe to repeat."""
        return

    def activity(self, session_id: str) -> str | None:
        """What a session is doing now, if that can be told without a request."""
        return None

    def tidy(self) -> None:
        """Removes what old sessions left on this machine."""
        return

    def caution(self, repository: Repository) -> str | None:
        """What is unsafe about the lane's set-up there, and how to mend it."""
        return None

    def has_round(self, repository: Repository, session_id: str, name: str, turn_before: str | None) -> bool:
        """Whether a round whose reply was lost has reached the session. Not asked where each round has its own."""
        return False

    def answers_itself(self, repository: Repository, pull_number: int) -> frozenset[Cause]:
        """The causes on which the provider goes back to work unasked, so that we must not send a round too."""
        return frozenset()

    def cancel(self, repository: Repository, session_id: str) -> None:
        """Safe to repeat, and a success for a session that has already ended."""
        raise Unsupported(f"{self.provider.title} cannot cancel a session.")

    def message(self, repository: Repository, session_id: str, text: str) -> None:
        raise Unsupported(f"{self.provider.title} cannot take a message.")

    def approve(self, repository: Repository, session_id: str) -> None:
        raise Unsupported(f"{self.provider.title} has no plan approval.")


class Adapter(Lane):
    """A whole provider. Only `lanes.launch` sees a lane as this, and reconciliation may not import that."""

    def prepare(self, repository: Repository) -> None:
        """Whatever may fail before create without making its outcome unknown."""
        self.key()

    def upload(self, repository: Repository, screenshot: Screenshot) -> Screenshot:
        """For a provider that must have a screenshot before create names it. It starts nothing."""
        return screenshot

    @abstractmethod
    def create(self, work: Work) -> Session:
        """Sends one request and never repeats it.

        A `Refusal` means that the provider said no, and `NotSent` that it was never asked.
        Anything else that is raised leaves the outcome unknown.
        """

    @abstractmethod
    def send_round(self, round_: RoundWork) -> Session:
        """Like `create`: one request, never repeated, with the same failures. Returns the session that does it."""
