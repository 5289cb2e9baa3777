"""Our verdict on a mix beside that of the real `gh pr checks`, which is pointed at the sandbox."""

import json
import subprocess
from collections import Counter

import httpx

from agent_dispatch.base.settings import Settings
from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request import checks, on_review
from agent_dispatch.core.reasons import Reason
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.pulls import PullReader
from agent_dispatch.sandbox import Sandbox, VirtualClock
from agent_dispatch.sandbox.github.render_checks import check_url
from tests.judge.mixes import Mix
from tests.support.builders import NOW, issue, record
from tests.support.pull_builders import following, in_review, shown
from tests.support.shared import ROOT

GH = ROOT / ".tools/bin/gh"
#: To start gh costs five times as much as all the rest of a mix.
_AT_ONCE = 20
FALSELY_READY, UNEXPLAINED = "WRONG: ready, where gh objects", "WRONG: not ready, for no reason in the records"


def compare(seeds, home):
    """By outcome, its seeds."""
    sandbox, outcomes = Sandbox(VirtualClock()), {}
    with sandbox.serve(), httpx.Client(transport=sandbox.transport()) as client:
        api = GitHubApi(Settings(sandbox.env), client, sandbox.clock)
        for start in range(0, len(seeds), _AT_ONCE):
            mixes = [Mix(seed, sandbox) for seed in seeds[start : start + _AT_ONCE]]
            rows = _ask_gh(_together(mixes, sandbox), sandbox, home)
            for mix in mixes:
                its_rows = [row for row in rows if row["name"].endswith(f" {mix.seed}")]
                outcomes.setdefault(_outcome(mix, _is_ready(mix, api), its_rows), []).append(mix.seed)
    return outcomes


def _is_ready(mix, api):
    rules = FollowUpPolicy(ignore_checks=mix.ignore_checks)
    reader = PullReader(api, Repository(mix.repo.full_name, mix.repo.id, "main"), {"agent.yml"})
    pull = checks.with_ignored(reader.status(mix.pull.number, checks=True, files=False), rules)
    assert pull.checks is not None
    judged = on_review.review(record(in_review()), issue(), shown(pull), following(follow_up=rules), NOW)
    return judged.why.reason is Reason.READY_FOR_REVIEW


def _together(mixes, sandbox):
    """One pull request with the very same checks. gh compares only those of one name, so no mix affects another."""
    pull = sandbox.github.add_repository(f"acme/from-{mixes[0].seed}").open_pull_request()
    for mix in mixes:
        pull.commits[-1].suites += mix.commit.suites
        pull.commits[-1].statuses |= mix.commit.statuses
    return pull


def _ask_gh(pull, sandbox, home):
    """gh speaks plain HTTP to `github.localhost` alone, and on no port but 80. So the sandbox is its proxy."""
    proxy = sandbox.env["GITHUB_API_URL"]
    env = {
        "HOME": str(home),
        "TMPDIR": str(home),
        "GH_HOST": "github.localhost",
        "GH_TOKEN": sandbox.env["GITHUB_TOKEN"],
        "HTTP_PROXY": proxy,
        "HTTPS_PROXY": proxy,
        "GH_TELEMETRY": "false",
        "GH_NO_UPDATE_NOTIFIER": "1",
        "DBUS_SESSION_BUS_ADDRESS": f"unix:path={home}/no-bus",
    }
    command = [
        GH,
        "pr",
        "checks",
        str(pull.number),
        "--repo",
        pull.repo.full_name,
        "--json",
        "name,bucket,link,event",
    ]
    done = subprocess.run(command, env=env, cwd=home, capture_output=True, text=True, timeout=120)
    assert done.stdout, done.stderr
    return json.loads(done.stdout)


def _outcome(mix, ready, rows):
    objections = [row for row in rows if row["bucket"] in ("fail", "pending")]
    if not ready and objections:
        return "agree: not ready"
    if not ready:
        return next((f"only we object: {why}" for why, holds in _what_gh_passes_over(mix) if holds), UNEXPLAINED)
    replaced = {check_url(check) for check in mix.replaced_checks}
    counted = [row for row in objections if not mix.is_ignored(row["name"])]
    if any(row["link"] not in replaced for row in counted):
        return FALSELY_READY
    if counted:
        return "only gh objects: a job of a replaced run"
    return "only gh objects: an ignored check" if objections else "agree: ready"


def _what_gh_passes_over(mix):
    """From the sandbox's records alone."""
    standing, statuses = mix.checks_that_stand, mix.commit.statuses.values()
    counted = [status for status in statuses if not mix.is_ignored(status.context)]
    names = Counter((check.suite.run, check.name) for check in standing)
    troubled = [check for check in standing if check.conclusion not in ("success", "skipped", "neutral")]
    yield "a run that is held or could not start", any(suite.verdict for suite in mix.runs_that_stand)
    yield "a cancelled check", any(check.conclusion == "cancelled" for check in standing)
    yield "a check hidden by another of its name", any(names[each.suite.run, each.name] > 1 for each in troubled)
    between_jobs = (x for x in mix.runs_that_stand if not x.conclusion and all(job.conclusion for job in x.checks))
    yield "a run between two jobs", any(between_jobs)
    yield "a required check never reported", mix.repo.required_checks - {check.name for check in standing}
    results = {check.conclusion for check in standing} | {status.state for status in counted}
    yield "nothing passed", "success" not in results
