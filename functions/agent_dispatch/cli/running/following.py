"""Follows the sessions on this machine and the pull request on GitHub, until it is ready or needs a person."""

import time
from dataclasses import dataclass, field

import typer

from agent_dispatch.base.errors import QuotaSpent, ServiceError
from agent_dispatch.cli.output import confirm, say
from agent_dispatch.cli.running.showing import quote, show_work
from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.claim.taking import Outlook, begun_by_run, outlook
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.reasons import Reason, Trait
from agent_dispatch.core.render import amounts, comment
from agent_dispatch.core.spend.record import Cost
from agent_dispatch.lanes.local.lane import LocalLane
from agent_dispatch.operations.one_issue import OneIssue
from agent_dispatch.runner.local.folder import SessionFolder, Stage

#: A session's folder costs nothing to read. GitHub is asked less and less often while nothing changes.
_GLANCE_SECONDS = 0.1
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1, 20
_QUIET_MINUTES = 10
#: The session's own lines say more.
_UNSAID = (Reason.STARTING, Reason.STARTED, Reason.ADOPTED)


@dataclass
class Follower:
    job: OneIssue
    lane: LocalLane
    yes: bool
    #: By session: how many lines of its log have been shown.
    _lines_shown: dict[str, int] = field(default_factory=dict)
    _links_shown: set[str] = field(default_factory=set)
    _silent_sessions: set[str] = field(default_factory=set)
    _last_said: str = ""

    def follow(self, record: IssueRecord) -> IssueRecord:
        """From a record that is up to date."""
        pause = _FIRST_PAUSE_SECONDS
        while outlook(record) is Outlook.UNDER_WAY or self._held(record):
            self._tell_news(record)
            self._watch(record, pause)
            before, record = record, self._synced(record)
            pause = min(2 * pause, _LONGEST_PAUSE_SECONDS) if record.why == before.why else _FIRST_PAUSE_SECONDS
        return record

    def _synced(self, record: IssueRecord) -> IssueRecord:
        """The work goes on through an outage, and so do we."""
        try:
            return self.job.follow()
        except (ServiceError, QuotaSpent) as error:
            if isinstance(error, ServiceError) and error.permanent:
                raise
            self._say_once(f"{error} It is tried again.")
        return record

    def _folder(self, record: IssueRecord) -> SessionFolder | None:
        attempt = begun_by_run(record)
        return self.lane.folder(attempt.session.id) if attempt and attempt.session else None

    def _held(self, record: IssueRecord) -> bool:
        folder = self._folder(record)
        return record.open and folder is not None and folder.stage() is Stage.HELD

    def _watch(self, record: IssueRecord, seconds: float) -> None:
        """Returns early once the session has moved on."""
        attempt, folder = begun_by_run(record), self._folder(record)
        if folder is None or attempt is None or not attempt.is_alive:
            self.job.runtime.clock.sleep(seconds)
            return
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            time.sleep(_GLANCE_SECONDS)
            stage = folder.stage()
            self._show_progress(folder)
            if stage is Stage.HELD:
                self._offer(folder)
            elif stage is Stage.WORKING:
                self._point_out_silence(folder)
            else:
                return

    def _show_progress(self, folder: SessionFolder) -> None:
        """How it ended is told from the record, which knows what to do next."""
        lines = folder.progress()
        for line in lines[self._lines_shown.get(folder.id, 0) :]:
            say("  " + line.replace("\n", "\n    "), "dim")
        self._lines_shown[folder.id] = len(lines)

    def _point_out_silence(self, folder: SessionFolder) -> None:
        is_silent = time.time() - folder.changed_ns / 1e9 > 60 * _QUIET_MINUTES
        if is_silent and folder.id not in self._silent_sessions:
            self._silent_sessions.add(folder.id)
            subject = f"{self.job.repository}#{self.job.number}"
            say(
                f"This step has taken over {_QUIET_MINUTES} minutes. A session is stopped after an hour, or now by "
                f"`agent-dispatch cancel {subject}`. Either way its work is kept."
            )

    def _offer(self, folder: SessionFolder) -> None:
        work, order = folder.work(), folder.order()
        if work:
            show_work(folder.patch() or "", work)
        what = "Push this to its pull request" if order.head else "Push this and open a pull request"
        if not self.yes:
            say()
        if not confirm(f"{what}? CI will then run it.", yes=self.yes):
            say("Nothing was pushed, and the work is kept. The same command asks again.")
            say(f"To give it up, run `agent-dispatch cancel {order.repository}#{order.issue}`.")
            raise typer.Exit(1)
        say()
        # The question may have stood for hours, in which the issue was closed or the work cancelled.
        if self.yes or self._held(self.job.follow()):
            self.lane.push(folder.id)

    def _tell_news(self, record: IssueRecord) -> None:
        attempt = begun_by_run(record)
        if attempt is None or attempt.why.reason in _UNSAID:
            return
        if self._show_link(attempt):
            say("Following it until it is ready. You may leave with Ctrl-C, and come back.", "dim")
        held_by = attempt.follow_up.held_by
        self._say_once(f"{attempt.why.message} {held_by.message}" if held_by else attempt.why.message)

    def _show_link(self, attempt: Attempt) -> bool:
        """Whether there was a new one."""
        new = [pull.url for pull in attempt.pull_requests if pull.url not in self._links_shown]
        self._links_shown.update(new)
        for url in new:
            say(f"Pull request: {url}", "bold")
        return bool(new)

    def _say_once(self, message: str) -> None:
        if (line := " ".join(message.split())) != self._last_said:
            self._last_said = line
            say(line)

    def conclude(self, record: IssueRecord) -> None:
        """Says where it stands, and what a person does next."""
        attempt, is_ready = begun_by_run(record), outlook(record) is Outlook.READY
        if attempt:
            self._show_link(attempt)
        cost = amounts.cost(Cost.of(record.attempt_spend))
        message = " ".join(record.why.message.split())
        say(f"{message} Cost: {cost}." if cost else message, "bold green" if is_ready else "bold yellow")
        if attempt is None or is_ready:
            return
        if attempt.report.note and (attempt.is_quarantined or attempt.report.outcome != "changed"):
            quote(attempt.report.note)
        if attempt.state is AttemptState.IN_REVIEW or attempt.why.reason.has(Trait.ASKS):
            step = comment.next_step(record, self.job.runtime.policies.dispatch)
            say(f"{step} To have the agent go on, then run the same command again.")
