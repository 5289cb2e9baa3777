"""What a local session is asked to do, and what its process is given beside that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from agent_dispatch.base.settings import Settings
from agent_dispatch.runner.local.choice import Choice

PUSH_TOKEN = "AGENT_PR_TOKEN"
#: The two folders in the lane's home.
SESSIONS, REPOSITORIES = "sessions", "repositories"
#: Only the process that a create starts may run the agent. Every later one finishes what that left.
Errand = Literal["work", "finish"]


class Order(BaseModel):
    """`order.json`. It never changes, and holds no secret."""

    model_config = ConfigDict(frozen=True)

    #: It begins with the marker, and then the round's name.
    title: str
    account: str
    created_at: datetime
    choice: Choice
    #: Finished work waits until a person has agreed to its push.
    asks_before_push: bool
    #: Paths that the sandbox must hide.
    private: tuple[str, ...]

    api_url: str
    site_url: str
    clone_url: str
    repository: str
    repository_id: int
    default_branch: str
    issue: int
    branch: str
    model: str | None = None
    max_spend: float | None = None
    screenshots: str = ""
    #: In a round, as in `Task`.
    head: str | None = None
    merge_base: str | None = None
    #: The session whose kept work it goes on from.
    resume_from: str | None = None


@dataclass(frozen=True)
class Handout:
    """It reaches the process through a pipe, and so is in no file, command line or environment."""

    errand: Errand
    #: The user's, without GitHub's credentials.
    environment: Mapping[str, str] = field(repr=False)
    #: `PUSH_TOKEN`, or its `_FILE` form.
    credentials: Mapping[str, str] = field(repr=False)

    def token(self) -> str:
        """A file is read each time, since a token that expires is renewed there."""
        return Settings(self.credentials).token(PUSH_TOKEN, "a token that can write contents and pull requests")


def without_paths(message: str, home: Path, environment: Mapping[str, str]) -> str:
    """For words that may reach an issue. `home` is the lane's."""
    message, users = message.replace(f"{home}/", ""), environment.get("HOME", "").rstrip("/")
    return message.replace(f"{users}/", "~/") if users else message
