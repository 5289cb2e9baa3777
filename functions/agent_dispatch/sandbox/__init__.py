"""Stateful fakes of GitHub, the agents and Cloud Tasks, for the demo, the tests, the simulation and the benchmarks.

    sandbox = Sandbox(clock := VirtualClock())         # default: the system clock; clock.advance(minutes=5)
    client = httpx.Client(transport=sandbox.transport())    # in process, or over HTTP:
    with sandbox.serve(): ...                          # `sandbox.env` has the URLs and keys of the active mode

People (`owner`, `maintainer`, `triager`, `stranger`; GITHUB_TOKEN is `dispatcher`'s, who can write; any `NAME[bot]`):

    github.add_person("member", "write", private_member=True); repo.grant("stranger", "triage")
    team = github.add_team("acme/platform", "maintainer"); team.members, .invited, .children
    repo = github.add_repository("acme/app"); repo.rename("web"); repo.archived = True
    issue = repo.open_issue(title, body, author="owner", labels=[...], age=timedelta(...))
    issue.label(name, by="maintainer"), unlabel, edit(title=, body=, by=), close, reopen, assign, delete,
        transfer(repo); comment = issue.comment(text, by=), comment.edit(text), comment.delete()
    step = parent.open_sub_issue(title, body, repo=, author=); parent.add_sub_issue(issue, by=), remove_sub_issue(step),
        move_sub_issue(step, 0), .sub_issues; step.parent; step.block_on(other), unblock(other), close(reason=)
    issue.locked = True; pull.hidden = True; repo.default_branch = "trunk"
    issue.labels, .state, .comments (.body, .author), .label_changes, .revisions, .history
    pull = repo.open_pull_request(closes=issue, head="fix"); pull.close(); pull.merge()    # merging closes the issue
    pull.sha, .commits (.sha, .by, .time, .serial, .checks), .files, .lines, .renamed = {new: old}, .reviews
    pull.push(by="maintainer", files=None, lines=None)    # a new head, with no checks and no conflict
    pull.conflicts = True                              # or None while GitHub works it out; no webhook tells of it
    check = pull.check("test", "failure", log="", annotations=[(path, line, text)], app="github-actions",
        workflow="ci.yml"); check.complete("success")  # the same name again supersedes; `check.log = None` expires it
        # also cancelled, skipped, neutral, timed_out, action_required, startup_failure, billing, or None for running
    pull.check(..., event="push")                      # a twin run; a taken name starts a new run of that event
    run = pull.commits[-1].new_suite("ci.yml", "push"); run.add(name, conclusion)    # a run, job by job
    repo.classic_protection, .requires_signatures, .requires_up_to_date; commit.signed = True
    pull.status(context, state); repo.base_check(name, conclusion); repo.required_checks = {"test"}; repo.push()
    review = pull.review("CHANGES_REQUESTED", body="", by="maintainer", comments=[(path, line, text)]); review.dismiss()
    thread = pull.threads[0]; remark = thread.reply(text, by=); thread.resolve(), .outdated; remark.minimized = True
    repo.add_run("queued", age=...), repo.add_runs(13, "in_progress"); run.start(), run.complete("failure")
    run.cancel(by=), run.time_out(minutes), run.next_job(name); run.jobs (.annotations)
    repo.add_workflow("agent.yml")                     # the four inputs of a lane; its run-name is the marker

    git = HostedGit(repo, folder, {"app.py": "..."})   # a real repository at `repo.clone_url`, while it is served
    git.commit({path: text or None}, message, branch=, by=), .clone(folder), .pushes, .downloads, .bare.read(ref, path)

    github.listing_lag, timeline_lag, run_search_lag   # every lag is a timedelta
    github.enterprise_version = "3.20.1"
    github.limits.exhaust(minutes=30), .throttle(60), .enforce_content = True, .status = 429
    app = github.apps.add(); app.install(repo); app.env; github.apps.issued, .fresh_token_lag
    github.webhooks.secret; .drain(url_or_callable); or .send(reordered(.take()), to)    # delivery.headers, .body

Agents (`sandbox.jules`, `.actions`, `.copilot`, `.cursor`, `.devin`, all in `sandbox.agents`; see `box.AGENTS`):

    agent.connect(repo); agent.listing_lag; sandbox.fail(*agent.create_call, status=503, after_effect=True)
    agent.disconnect(repo); agent.add_session(prompt, repo=, age=)    # someone else's, at work
    session = sandbox.sessions[0]  # .provider, .id, .repository, .issue_number, .text, .created_at, .alive, .model
    session.work(), deliver(), finish(patch=None), fail(reason); ask(question), propose_plan(steps)
    session.rounds; session.revise()                   # the rounds that it got; push one commit, and finish
    sandbox.fail(*agent.round_call, ...); sandbox.copilot.agent_merge = ["fix_ci", "resolve_merge_conflicts"]
    session.charge(amount); agent.reports_spend; session.set_state(...), archive(), cancel(), time_out()   # if any
    jules.add_session(prompt, title=, repo=, state=, age=, archived=); session.set_state(...), deliver(stuck=True)
    jules.max_concurrent, max_daily, creates_despite_refusal, read_only, unordered_listing, session_lag,
        activities_lag (5 s unless set), refuses_activity_filter; session.say(text), work(patch=)
    actions: session.decline(reason), fail(reason, fault), end(conclusion, **result); session.run.upload(name, zip)
    copilot.token, global_ids, session_lag (5 s unless set); session.work(draft=True), follow_up(prompt)
    cursor.max_concurrent, spend_cap_reached, names_pull_requests, cancel_lag, session_lag;
        session.finish(result=question), message(text), .stays_active
    devin.organization, max_concurrent, keeps_tags, prefixes_ids;
        session.sleep(why), say(text), deliver(in_message_only=True)

Cloud Tasks (`POST {CLOUD_TASKS_API_URL}/v2/{tasks.queue}/tasks` with the bearer CLOUD_TASKS_TOKEN):

    tasks.deliver()    # what is due, by HTTP; or tasks.deliver(callable), which gets .url, .headers and .body
    tasks.pending, .created, .next_due; take_due() and settle(task, status) for a scheduler of one's own

Calls and faults (`github`, `storage`, `jules`, `cursor`, `devin`, `tasks`; a path matches if it contains the regex):

    sandbox.calls      # .service, .method, .path, .query, .json, .status, .writes, .performed, .time
    sandbox.fail("github", "POST", "/labels$", status=502, json=..., headers=..., times=1)    # times=None: for ever
    sandbox.fail(..., drop=True), drop="timeout", refuse=True, after_effect=True, writes=True; sandbox.heal()
    sandbox.before("jules", "POST", "/sessions$", lambda: issue.close()); sandbox.after(...)

    @sandbox.around
    def hook(call):    # runs outside the lock; may switch workers, raise, or set call.fault = Fault(...)
        yield

Over HTTP the path is known only once the connection is accepted, so there `refuse` looks like `drop` to the client.
"""

from agent_dispatch.sandbox.agents import AgentSession, FakeAgent
from agent_dispatch.sandbox.box import Sandbox
from agent_dispatch.sandbox.faults import Call, Fault
from agent_dispatch.sandbox.github.hosted_git import HostedGit
from agent_dispatch.sandbox.github.issues import Issue, PullRequest
from agent_dispatch.sandbox.github.repository import Repository
from agent_dispatch.sandbox.world import VirtualClock

__all__ = [
    "AgentSession",
    "Call",
    "FakeAgent",
    "Fault",
    "HostedGit",
    "Issue",
    "PullRequest",
    "Repository",
    "Sandbox",
    "VirtualClock",
]
