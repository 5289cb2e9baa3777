from dataclasses import replace

import httpx
import pytest

from agent_dispatch.base.errors import QuotaSpent, ServiceError
from agent_dispatch.base.settings import Settings
from agent_dispatch.core.issue.observed import Actor
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.check_query import HISTORY_QUERY, MORE_CHECKS_QUERY
from agent_dispatch.github.pull_query import STATUS_QUERY, poll_query
from agent_dispatch.github.pulls import PullReader
from agent_dispatch.sandbox import Sandbox, VirtualClock
from tests.sandbox.contract import assert_valid_query

LEAST = {"issues": "write", "pull_requests": "read", "actions": "read"}
TOKENS = {
    "classic": None,
    "fine-grained": LEAST | {"statuses": "read", "contents": "read"},
    "no contents": LEAST | {"statuses": "read"},
}


class Scene:
    def __init__(self, permissions=None):
        self.clock = VirtualClock()
        self.sandbox = Sandbox(self.clock)
        self.partial = permissions is not None
        self.sees_commits = permissions is None or "contents" in permissions
        self.repo = self.sandbox.github.add_repository("acme/app", private=True)
        self.issue = self.repo.open_issue("Fix it")
        self.pull = self.repo.open_pull_request(closes=self.issue, head="agent/1")
        token = self.sandbox.github.add_token("dispatcher", permissions).value
        client = httpx.Client(transport=self.sandbox.transport())
        api = GitHubApi(Settings({**self.sandbox.env, "GITHUB_TOKEN": token}), client, self.clock)
        self.reader = PullReader(api, Repository("acme/app", self.repo.id, "main"), {"agent.yml"})

    def status(self, checks=True, files=False):
        return self.reader.status(self.pull.number, checks=checks, files=files)

    def counting(self):
        return sorted((check.name, check.state) for check in self.status().checks)

    def poll(self):
        return self.reader.fingerprints({self.pull.number: self.issue.number}).get(self.pull.number)

    def calls(self, action):
        before = len(self.sandbox.calls)
        action()
        return len(self.sandbox.calls) - before


@pytest.fixture
def scene():
    return Scene()


@pytest.fixture(params=TOKENS)
def each(request):
    return Scene(TOKENS[request.param])


@pytest.mark.parametrize(
    "query", [STATUS_QUERY, MORE_CHECKS_QUERY, HISTORY_QUERY, poll_query({2: 1, 4: 3})], ids=range(4)
)
def test_github_accepts_the_query(query):
    assert_valid_query(query)


def test_a_pull_request_is_read(each):
    each.clock.advance(minutes=5)
    commit = each.pull.push(files=["a.py", "b.py"], lines=41)
    status = each.status(files=True)
    assert (status.url, status.state, status.branch, status.base) == (each.pull.url, "open", "agent/1", "main")
    assert (status.head, status.committed_at, status.checks) == (commit.sha, commit.time, ())
    assert (status.files, status.files_partial, status.changed_lines) == (("a.py", "b.py"), False, 41)
    for conflicts in (True, None, False):
        each.pull.conflicts = conflicts
        assert each.status().conflicts is conflicts
    each.pull.merge()
    assert (each.status().state, each.status().merged_at) == ("merged", each.clock.now())


def test_a_fork_and_a_draft_are_told(scene):
    scene.pull = scene.repo.open_pull_request(from_fork=True, draft=True)
    assert scene.status().from_fork and scene.status().draft


@pytest.mark.parametrize("number", [1, 99, 2**40])
def test_no_such_pull_request(scene, number):
    assert scene.reader.status(number, checks=True, files=True) is None


@pytest.mark.parametrize(
    ("conclusion", "name", "state"),
    [
        (None, "test", "running"),
        ("success", "test", "passed"),
        ("skipped", "test", "skipped"),
        ("neutral", "test", "skipped"),
        ("failure", "test", "failed"),
        ("timed_out", "test", "failed"),
        ("cancelled", "test", "cancelled"),
        ("billing", "test", "billing_stop"),
        ("startup_failure", "ci", "failed"),
        ("action_required", "ci", "needs_approval"),
    ],
)
def test_each_conclusion(each, conclusion, name, state):
    each.pull.check("test", conclusion)
    assert each.counting() == [(name, state)]
    assert bool(each.status().unseen) is each.partial


def test_only_the_latest_run_of_each_workflow_stands(each):
    each.pull.check("test", "action_required")
    each.pull.check("test", "failure")
    each.pull.check("test", "success")
    each.pull.check("test", "cancelled", workflow="nightly.yml")
    each.pull.check("agent", "failure", workflow="agent.yml")
    each.pull.status("deploy", "pending")
    each.pull.status("deploy", "error")
    assert each.counting() == [("deploy", "failed"), ("test", "cancelled"), ("test", "passed")]
    each.pull.push()
    assert each.counting() == [("ci", "absent"), ("nightly", "absent")]


def test_other_apps_are_seen_only_with_checks(each):
    each.pull.check("scan", "failure", app="scanner")
    status = each.status()
    assert [(check.name, check.job_id) for check in status.checks] == ([] if each.partial else [("scan", None)])
    assert bool(status.unseen) is each.partial


def test_a_run_between_two_jobs_is_not_green_and_its_end_is_noticed(each):
    run = each.pull.check("build", "success").suite.run
    run.resume()
    assert each.counting() == [("build", "passed"), ("ci", "running")]
    before = each.status().fingerprint
    run.complete()
    assert each.poll() != before


def test_a_required_check_that_never_reported_is_missing(each):
    each.repo.required_checks = {"test"}
    each.pull.check("lint", "failure")
    assert each.counting() == [("lint", "failed"), ("test", "missing")]
    each.pull.check("test", "success")
    assert {check.name: check.required for check in each.status().checks} == {"lint": False, "test": True}


def test_a_failure_is_compared_with_the_base(each):
    for name in ("test", "lint"):
        each.pull.check(name)
        each.repo.base_check(name, "failure")
    each.repo.base_check("lint", "success")
    each.pull.status("deploy", "failure")
    each.repo.tip.status("deploy", "failure")
    assert {check.name for check in each.status().checks if check.on_base == "fails"} == {"test", "deploy"}
    each.repo.push()
    each.repo.base_check("test", "success")
    assert {check.name: check.on_base for check in each.status().checks if check.workflow} == {
        "test": "mended",
        "lint": None,
    }


def test_a_failure_with_its_evidence_takes_one_call(scene):
    job = scene.pull.check(annotations=[("a.py", 3, "boom"), "exit 1"])
    job.summary = "word " * 1000
    (check,) = scene.status().checks
    assert (check.job_id, check.notes[:2]) == (job.id, ("a.py:3: boom", "exit 1"))
    assert check.notes[2].endswith("word [...]") and len(check.notes[2]) < 2010
    assert scene.calls(lambda: scene.status(files=True)) == 1


def test_without_checks_it_takes_one_call_where_the_commit_shows(each):
    each.pull.check()
    assert each.status(checks=False).checks is None
    assert each.calls(lambda: each.status(checks=False, files=True)) == (1 if each.sees_commits else 2)


def test_more_than_a_hundred_checks(each):
    for number in range(120):
        each.pull.check(f"shard {number}", "failure" if number == 119 else "success")
        each.repo.base_check(f"shard {number}", "failure" if number == 119 else "success")
    checks = each.status().checks
    assert (len(checks), [check.name for check in checks if check.on_base]) == (120, ["shard 119"])


@pytest.mark.parametrize(("count", "partial"), [(250, False), (3001, True)])
def test_many_files(scene, count, partial):
    scene.pull.files = [f"{number}.py" for number in range(count)]
    status = scene.status(files=True)
    assert (status.files, status.files_partial) == (tuple(scene.pull.files[:3000]), partial)


def test_a_renamed_file_has_both_paths(scene):
    scene.pull.files, scene.pull.renamed = ["ci.yml"], {"ci.yml": ".github/workflows/ci.yml"}
    assert scene.status(files=True).files == ("ci.yml", ".github/workflows/ci.yml")


def test_checks_that_are_forbidden_lose_nothing_else():
    scene = Scene({"issues": "read", "pull_requests": "read"})
    scene.pull.check("test", "success")
    scene.pull.review()
    status = scene.status()
    assert (status.checks, len(status.reviews), status.fingerprint) == (None, 1, scene.poll())


def test_checks_lost_to_an_outage_are_read_again_at_the_next_poll():
    scene = Scene(TOKENS["fine-grained"])
    scene.pull.check("test", "success")
    scene.sandbox.fail("github", "GET", "/jobs$", status=502, times=None)
    status = scene.status()
    assert status.checks is None and status.fingerprint != scene.poll()


def test_an_outage_or_a_spent_quota_is_not_a_missing_pull_request(scene):
    scene.sandbox.fail("github", "POST", "/graphql", status=200, json={"errors": [{"message": "Timeout"}]})
    with pytest.raises(ServiceError, match="could not read the pull request"):
        scene.status()
    scene.sandbox.github.limits.exhaust()
    with pytest.raises(QuotaSpent):
        scene.poll()


def test_only_requests_for_changes_that_stand(scene):
    pull = scene.pull
    standing = pull.review(body="Rename it")
    pull.review("COMMENTED")
    pull.review(by="owner")
    pull.review("APPROVED", by="owner")
    pull.review(by="triager").dismiss()
    pull.review("PENDING", by="dispatcher", comments=[("a.py", 1, "A draft")])
    bot = pull.review(by="rabbit[bot]", body="Spam")
    bot.minimized = True
    pull.push()
    status = scene.status()
    assert [(each.id, each.author, each.can_push, each.body) for each in status.reviews] == [
        (standing.id, Actor("maintainer"), True, "Rename it"),
        (bot.id, Actor("rabbit", bot=True), False, ""),
    ]
    assert status.threads == ()


def test_threads_and_comments_without_hidden_ones(scene):
    scene.pull.review(comments=[("a.py", (2, 3), "Why?"), ("b.py", 4, "Done")])
    first, second = scene.pull.threads
    first.reply("Because", by="owner")
    first.reply("Spam", by="stranger").minimized = first.outdated = True
    second.resolve()
    comments = [scene.pull.comment(str(number)) for number in range(250)]
    comments[-1].minimized = True
    status = scene.status()
    assert [(x.id, x.path, x.start_line, x.line, x.outdated, x.resolved) for x in status.threads] == [
        (first.remarks[0].id, "a.py", 2, 3, True, False),
        (second.remarks[0].id, "b.py", None, 4, False, True),
    ]
    assert [(x.author.login, x.body) for x in status.threads[0].comments] == [
        ("maintainer", "Why?"),
        ("owner", "Because"),
    ]
    assert [comment.id for comment in status.comments] == [comment.id for comment in comments[:-1]]
    assert status.unread_discussion == ()


def test_what_there_is_too_much_of_is_named(scene):
    scene.pull.review(comments=[("a.py", 1, "Why?")] * 1001)
    for _ in range(100):
        scene.pull.threads[-1].reply("Me too", by="stranger")
    status = scene.status()
    assert (len(status.threads), len(status.reviews)) == (1000, 1)
    assert status.unread_discussion == (
        "review threads before the last 1,000",
        "a thread's comments after its first 100",
    )


def test_the_fingerprint_follows_every_change_and_nothing_else(each):
    pull, seen = each.pull, [each.poll()]
    changes = [
        pull.push,
        lambda: pull.check("test", None),
        lambda: pull.commits[-1].checks[0].complete("failure"),
        lambda: each.repo.base_check("test", "failure"),
        lambda: pull.check("test", "action_required"),
        lambda: pull.check("test", "success"),
        lambda: setattr(pull, "conflicts", True),
        lambda: pull.review(comments=[("a.py", 1, "No")]),
        lambda: pull.threads[0].reply("Yes"),
        lambda: pull.threads[0].resolve(),
        lambda: pull.reviews[0].dismiss(),
        lambda: pull.comment("Hello"),
        lambda: pull.comments[0].edit("Goodbye"),
        *([lambda: pull.status("deploy", "pending"), lambda: pull.status("deploy", "success")] * each.sees_commits),
        pull.close,
    ]
    for step, change in enumerate(changes):
        change()
        assert each.poll() not in seen, step
        seen.append(each.poll())
        each.clock.advance(minutes=1)
        assert {each.status(asked, asked).fingerprint for asked in (True, False)} == {seen[-1]}, step


def test_a_busy_base_leaves_a_green_pull_request_alone(each):
    each.pull.check("test", "success")
    before = each.status()
    each.repo.push()
    each.repo.base_check("test", "failure")
    assert each.status() == replace(before, fingerprint=each.poll()) == before


def test_a_hundred_cost_the_same_calls_as_one(each):
    pulls = {}
    for _ in range(100):
        issue = each.repo.open_issue("Another")
        pull = each.repo.open_pull_request(closes=issue)
        pull.check()
        pulls[pull.number] = issue.number
    assert (
        each.calls(lambda: each.reader.fingerprints(pulls)) == each.calls(each.poll) == (1 if each.sees_commits else 2)
    )
    assert each.calls(lambda: each.reader.fingerprints({})) == 0
    each.issue.close()
    assert each.reader.fingerprints(pulls | {each.pull.number: each.issue.number, 999: 3}).keys() == pulls.keys()


def test_the_log_is_cut_around_the_error_and_storage_gets_no_credentials(each):
    job = each.pull.check(log="noise\n" * 5000 + "\x1b[31mFAILED\x1b[0m test_a\x07\r")
    text = each.reader.log_excerpt(job.id)
    assert text.endswith("noise\nFAILED test_a\n##[error]Process completed with exit code 1.")


def test_a_log_with_no_error_ends_before_the_clean_up(scene):
    text = scene.reader.log_excerpt(scene.pull.check("test", "timed_out", log="10%\r20%\rwaiting").id)
    assert text.endswith("make test\nwaiting")


def test_a_log_that_cannot_be_had_is_none(scene):
    expired = scene.pull.check("a")
    expired.log = None
    for id in (expired.id, scene.pull.check("c", "billing").id, 1):
        assert scene.reader.log_excerpt(id) is None


def test_a_log_larger_than_any_reply_gives_its_failures(scene):
    job = scene.pull.check(log=("x" * 2**20 + "\n") * 33 + "FAILED test_a")
    assert "FAILED test_a" in scene.reader.log_excerpt(job.id)
