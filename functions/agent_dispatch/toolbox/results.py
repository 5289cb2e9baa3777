"""What the toolbox answers: the JSON of the commands and the output schemas of the tools.

Every key is always there. Missing text is "", a missing list is empty, and a missing time or number is null.
"""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from agent_dispatch.core.session.observed import SessionState
from agent_dispatch.lanes.jules.state import Kind

Known = Literal["yes", "no", "unknown"]
LogState = Literal["read", "partial", "unreadable", "not_offered"]
Ending = Literal["completed", "failed", "plan", "question", "message", "paused", "timeout"]


class Result(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, json_schema_serialization_defaults_required=True)


class SourceRow(Result):
    repository: str
    name: str
    default_branch: str
    private: bool


class SourceList(Result):
    sources: list[SourceRow]


class SessionRow(Result):
    id: str
    lane: str
    state: SessionState
    title: str = ""
    repository: str = ""
    branch: str = ""
    url: str = ""
    archived: bool = False
    marker: str = Field("", description="The tag that the toolbox or the dispatcher gave it at its start.")
    created_at: datetime | None = None
    updated_at: datetime | None = None
    pull_request_urls: list[str] = []


class SessionList(Result):
    sessions: list[SessionRow]
    more: bool = Field(description="Older sessions were left out.")


class ShellCommand(Result):
    command: str
    exit_code: int
    output: str = Field(description="Its last 2,000 characters.")


class LogEntry(Result):
    id: str
    time: datetime | None
    kind: Kind
    originator: str
    text: str
    commands: list[ShellCommand] = []
    files: list[str] = Field([], description="The files of the patch that it carries.")
    media: list[str] = Field([], description="The types of the media that it carries.")


class EventList(Result):
    warning: str
    activities: list[LogEntry]
    earlier: int = Field(description="How many earlier activities were left out.")


class SessionReport(SessionRow):
    warning: str = Field(description="What could not be read. Empty fields then prove nothing.")
    log: LogState
    reported_state: SessionState = Field(description="The provider's state field; `state` follows the activity log.")
    prompt: str
    plan: str
    plan_approved: Known
    plan_approval_required: Known
    automatic_pull_request: Known
    progress: str = Field(description="The latest progress, or the latest command where that is empty.")
    latest_command: str
    last_message: str = Field(description="The agent's.")
    failure: str
    files: list[str]
    patch_help: str
    spend: str
    unchanged_seconds: int | None = Field(description="Since the last activity or update.")


class CreatedSession(SessionRow):
    recovered: bool = Field(description="The reply was lost or was an error, and the session was found afterwards.")


class Receipt(Result):
    id: str
    #: It was accepted, and the session's log shows it, does not show it yet, or could not be read.
    outcome: Literal["confirmed", "not_yet_visible", "unverifiable"] = Field(description="None of them is a failure.")
    message: str


class Waited(Result):
    ended: Ending
    message: str
    waited_seconds: int
    new_activities: list[LogEntry]
    session: SessionReport


class Patch(Result):
    id: str
    warning: str
    files: list[str] = Field(description="Of the whole patch.")
    base_commit: str
    commit_message: str
    sha256: str = Field(description="Of the whole patch. If it changes between pieces, start again from offset 0.")
    total_bytes: int
    offset: int
    next_offset: int | None = Field(description="Null in the last piece.")
    diff: str


class Exported(Result):
    folder: str
    saved: int
    unchanged: int
    #: What went wrong, by session.
    failed: dict[str, str]
    #: Why the export ended before it had tried every session.
    stopped: str
