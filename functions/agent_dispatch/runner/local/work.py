"""One session on the user's machine, from a trusted clone to kept, proved work."""

import errno
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from agent_dispatch.runner import checkouts, handover
from agent_dispatch.runner.agents import programs
from agent_dispatch.runner.agents.catalogue import AGENTS
from agent_dispatch.runner.agents.command import Command
from agent_dispatch.runner.agents.makers import Options
from agent_dispatch.runner.agents.program import Program
from agent_dispatch.runner.collect import Collector
from agent_dispatch.runner.errors import Cancelled, RunFailed
from agent_dispatch.runner.handover import Result
from agent_dispatch.runner.job import Job, Places, open_session
from agent_dispatch.runner.local import confinement, rescue
from agent_dispatch.runner.local.choice import Choice
from agent_dispatch.runner.local.clone import Clone
from agent_dispatch.runner.local.preflight import Ready, preflight, runtime_for
from agent_dispatch.runner.sandbox import Folders
from agent_dispatch.runner.session import Session
from agent_dispatch.runner.task import Task
from agent_dispatch.runner.workspace import Workspace

_FULL_BELOW_BYTES = 2**20


def work(
    job: Job, choice: Choice, env: Mapping[str, str], clone: Path, scratch: Path, private: Sequence[Path] = ()
) -> Result:
    """Whatever the agent has done is in `job.kept` when this returns.

    `env` is the user's, with its keys. `scratch` is made and removed here. Commands cannot read the `private` folders.
    """
    places, source = Places(scratch.resolve()), Clone.at(clone, env)
    try:
        ready = preflight(choice, env, job.task.model)
        checkouts.remove(places.root)
        for home in (places.agents_home, places.tests_home):
            confinement.furnish(home, env)
        hidden = [*private, clone, places.root, job.kept]
        readable = [*source.objects, places.attachments, *ready.installed.paths]
        spare_hosts = AGENTS[ready.agent].spare_hosts if ready.agent else ()
        start = partial(_start, ready, job.task, confinement.exposed(choice.expose, env), places.attachments)
        with (
            confinement.sandbox(ready.runtime, env, hidden, readable, choice.allowed_hosts, spare_hosts) as sandbox,
            open_session(job, checkouts.Checkouts(source, sandbox, places.root), start) as session,
        ):
            return _run(session, places)
    except (RunFailed, Cancelled, OSError) as error:
        return _failed(error, places.root)
    finally:
        checkouts.remove(places.root)


def salvage(
    task: Task,
    choice: Choice,
    env: Mapping[str, str],
    clone: Path,
    scratch: Path,
    kept: Path,
    private: Sequence[Path] = (),
) -> bool:
    """For a session whose process died: keeps what the agent had done, unproved, and removes `scratch`.

    Returns whether `kept` has any work.
    """
    begun = rescue.noted(scratch)
    if begun and begun.folders.tree.exists() and not (kept / handover.WORK).exists():
        try:
            hidden, readable = [*private, clone, scratch, kept], Clone.at(clone, env).objects
            with confinement.sandbox(runtime_for(choice, env), env, hidden, readable) as sandbox:
                workspace = sandbox.enter(begun.folders)
                rescue.keep(Collector(workspace, begun.beginning, begun.leaves_behind, ()), scratch, kept)
        except (RunFailed, OSError):
            rescue.keep_files(begun.folders.tree, kept)
    rescue.forget(scratch)
    checkouts.remove(scratch)
    return (kept / handover.PATCH).exists() or (kept / rescue.FILES).exists()


def _start(ready: Ready, task: Task, exposed: Mapping[str, str], attachments: Path, workspace: Workspace) -> Program:
    agents_own = replace(workspace, env={**workspace.env, **exposed})
    if ready.agent is None or ready.login is None:
        return Command(ready.installed.command, agents_own)
    model = task.model or ready.login.model
    options = Options(AGENTS[ready.agent], ready.installed, ready.login, model, task.max_spend, attachments)
    return programs.start(options, agents_own)


def _run(session: Session, places: Places) -> Result:
    if session.task.is_planning:  # Its edits are not wanted, so none is rescued.
        return session.run()
    collector = session.collector
    folders = Folders(collector.workspace.tree, places.agents_home, collector.workspace.scratch)
    rescue.note(rescue.Begun(folders, collector.beginning, collector.scratch), places.root)
    try:
        result = session.run()
    except (RunFailed, Cancelled, OSError) as error:
        result = _rescued(session, _failed(error, places.root), places)
    except Exception:
        rescue.keep(collector, places.root, session.kept)
        raise
    else:
        if not session.has_kept_all:
            result = _rescued(session, _failed(RunFailed(result.summary, result.fault), places.root), places)
    finally:
        rescue.forget(places.root)
    return result


def _rescued(session: Session, failure: Result, places: Places) -> Result:
    where = rescue.keep(session.collector, places.root, session.kept)
    summary = f"{failure.summary}\n\nThe agent's work is kept in {where}." if where else failure.summary
    spent = {"cost_usd": session.program.cost_usd, "tokens": session.program.tokens}
    return failure.model_copy(update={"summary": summary, **spent})


def _failed(error: BaseException, scratch: Path) -> Result:
    if _is_for_want_of_room(error, scratch):
        return Result(outcome="failed", summary=f"The disk of {scratch.parent} is full. Make room, and try again.")
    return Result(outcome="failed", summary=str(error), fault=error.fault if isinstance(error, RunFailed) else None)


def _is_for_want_of_room(error: BaseException, scratch: Path) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return True
    is_full = scratch.exists() and shutil.disk_usage(scratch).free < _FULL_BELOW_BYTES
    return is_full or "No space left on device" in str(error)
