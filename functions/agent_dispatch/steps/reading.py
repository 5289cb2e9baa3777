"""A fresh read of one issue, with all that a decision about it depends on."""

from dataclasses import replace

from agent_dispatch.core import approval, requests
from agent_dispatch.core.issue import GHOST, Actor, Issue
from agent_dispatch.core.records import IssueRecord, State
from agent_dispatch.errors import Busy
from agent_dispatch.steps.repositories import register, renamed
from agent_dispatch.steps.run import Run


def read_issue(run: Run, record: IssueRecord) -> Issue | None:
    issue = _read(run, record.number)
    unclaimed = record.claim is None or record.claim.state is State.RESERVED  # A reservation may have expired.
    may_be_admitted = issue and issue.open and (unclaimed or record.command or _asking(run, record, issue))
    if issue and may_be_admitted:
        issue = _with_whole_timeline(run, issue)
    if issue is None:
        return None
    people = _asking(run, record, issue) + (approval.people_involved(issue, run.policy) if may_be_admitted else [])
    logins = dict.fromkeys(person.login for person in people if not person.bot and person != GHOST)
    for login in logins:
        if login not in run.rights:
            run.rights[login] = run.github.rights(login)
    return replace(issue, rights={login: run.rights[login] for login in logins})


def _read(run: Run, number: int) -> Issue | None:
    found = run.github.read_issue(number)
    if found.repository_id != run.repository.id:
        register(run.runtime, run.served_as)
        raise Busy(f"{run.repository.name} now names another repository; the run starts again.")
    run.update_repository(lambda repository: renamed(repository, found.repository_name))
    return found.issue


def _asking(run: Run, record: IssueRecord, issue: Issue) -> list[Actor]:
    return requests.people_asking(record, issue, run.policy, run.repository.commands_since, run.now())


def _with_whole_timeline(run: Run, issue: Issue) -> Issue | None:
    """Waits once and no more, so that someone who keeps changing an issue holds up no other."""
    wait = approval.timeline_settles(issue, run.policy)
    if not wait:
        return issue
    run.runtime.clock.sleep(wait.total_seconds())
    later = _read(run, issue.number)
    return later and replace(later, in_flux=bool(approval.timeline_settles(later, run.policy)))
