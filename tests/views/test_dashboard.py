"""`dashboard`: what it asks of the store, and what it keeps between refreshes."""

import re
import signal
import subprocess
from dataclasses import replace
from datetime import timedelta

import httpx
import pytest
from google.cloud.firestore_v1.services.firestore import FirestoreClient

from agent_dispatch.cli.dashboard import dashboard_app
from agent_dispatch.cli.options import CliContext
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.parent.record import Parent
from agent_dispatch.core.reasons import Condition, Reason
from agent_dispatch.store.tables import ATTEMPTS, ISSUES
from agent_dispatch.views import archive
from agent_dispatch.views.archive import Archive
from agent_dispatch.views.coverage import coverage
from agent_dispatch.views.figures import figures
from agent_dispatch.views.page import found, page
from tests.benchmarks.meter import MeteredStore
from tests.support.processes import BIN
from tests.support.world import World
from tests.views.stories import everyday, everything_stored, merged, stats, thousands, without_credentials


def browse(world):
    without_credentials(world)
    return dashboard_app(CliContext(world.env, world.client, world.clock)).test_client()


def test_it_asks_firestore_only_to_read(tmp_path, firestore_url, monkeypatch):
    world = World(tmp_path, firestore_url)
    made = everyday(world)
    before, asked = everything_stored(world), set()
    world.forget_calls()

    def recording(name, call):
        return lambda *args, **kwargs: asked.add(name) or call(*args, **kwargs)

    for name, call in vars(FirestoreClient).copy().items():
        if "request" in getattr(call, "__annotations__", ()):  # Each of the service's methods.
            monkeypatch.setattr(FirestoreClient, name, recording(name, call))
    web = browse(world)
    for path in ("/", "/", f"/find/{made.merged_pull.number}"):
        assert "Fix the date format in the export" in web.get(path).text
    assert asked == {"run_query", "run_aggregation_query", "batch_get_documents"}
    assert (everything_stored(world), world.calls()) == (before, [])
    ISSUES.save(world.store, world.record(made.merged))
    assert "commit" in asked  # A write would have been seen.


def test_a_refresh_does_not_read_the_history_again(world):
    thousands(world, everyday(world))
    store, kept = MeteredStore(world.store), Archive(30)
    runtime = replace(world.runtime, store=store)

    def reads(look):
        store.tally.clear()
        look()
        assert store.total("writes") == 0
        return store.total("reads")

    first = reads(lambda: page(runtime, kept, 300))
    world.wait(minutes=5)
    refresh, search = reads(lambda: page(runtime, kept, 300)), reads(lambda: found(runtime, 1002))
    print(f"First load: {first} reads. Refresh: {refresh}. Search for a number: {search}.")
    assert (3000 < first < 3500, refresh < 400, search < 10) == (True, True, True)


def test_a_refresh_shows_what_a_first_load_would(world):
    made, kept = everyday(world), Archive(30)
    changes = [
        made.ready_pull.merge,
        lambda: made.failed.comment("/agent retry", by="maintainer"),
        lambda: world.issue("Rewrite the login", "Move `auth/` to OAuth."),
        lambda: made.declined.label("agent-ready", by="maintainer"),
        lambda: world.sessions(made.running)[0].fail(),
    ]
    seen = {page(world.runtime, kept)}
    for change in changes:
        change()
        world.wait(minutes=3)
        world.reconcile()
        world.sweep()
        assert page(world.runtime, kept) == page(world.runtime)
    record = next(each for each in ATTEMPTS.scan(world.store) if each.number == made.merged.number)
    ATTEMPTS.save(world.store, replace(record, spend=(replace(record.spend[0], amount=77),)))
    world.wait(hours=1)
    assert "$77" in page(world.runtime, kept) and not any("$77" in each for each in seen)


def test_a_search_of_the_store_gives_a_queued_issue_its_gate_and_a_retried_one_its_past(world):
    made = everyday(world)
    assert "5 of 5 review slots" in found(world.runtime, made.queued.number)
    made.failed.comment("/agent retry", by="maintainer")
    world.wait(minutes=1)
    world.sweep()
    tags = re.findall(r'class="tag [^"]*">([^<]*)', found(world.runtime, made.failed.number))
    assert tags == ["review full", "unmerged"]


def test_an_issue_is_on_the_page_whatever_keeps_it_out_of_the_queue(world):
    world.sweep()
    own = list(Reason)[: list(Reason).index(Reason.PAUSED)]
    # These have a place in the queue, are listed as problems, or are over.
    elsewhere = (Reason.QUEUED, Reason.COOLING_DOWN, Reason.CALL_FAILING, Reason.ISSUE_CLOSED)
    reasons = [reason for reason in own if reason not in elsewhere]
    for number, reason in enumerate(reasons, 1):
        standing = Condition(reason, f"Because of {reason}.")
        record = IssueRecord(world.repo.id, "acme/app", number, "A title", standing=standing)
        is_parent = reason in (Reason.STEPS_UNDER_WAY, Reason.STEPS_DONE)
        ISSUES.save(world.store, replace(record, as_parent=Parent() if is_parent else None))
    assert sorted(re.findall(r"Because of (\w+)", page(world.runtime))) == sorted(reasons) != []


def test_of_too_many_declined_issues_the_newest_are_listed(world, monkeypatch):
    monkeypatch.setattr(archive, "MOST_DECLINED", 2)
    world.sweep()
    for number in range(4):
        world.wait(days=8)
        world.issue(f"Rotate signing key {number}", "Replace the key in `auth/keys.py`.")
        world.sweep()
    html = page(world.runtime)
    assert re.findall(r"signing key (\d)", html) == ["3", "1", "0"] and "1 more not listed" in html


@pytest.mark.parametrize(
    ("spends", "value", "basis"),
    [
        ([(None, None)] * 3, None, "no finished attempt has reported a cost."),
        ([(1, "USD"), (2, "USD"), (3, "USD")], "$3", "$6 for 2 merges, failed attempts included."),
        ([(1, "USD"), (None, None), (3, "USD")], "$4", "Left out: 1 attempt with no reported cost."),
        ([(4, "ACUs"), (2, "USD"), (3, "USD")], "$5 or 4 ACUs", "$5 for 1 merge and 4 ACUs for 1 merge"),
        ([(None, None), (None, None), (3, "USD")], None, "$3 for 0 merges"),
    ],
)
def test_the_cost_of_a_merge_counts_failures_and_invents_nothing(world, spends, value, basis):
    merged(world, work_minutes=1), merged(world, work_minutes=1)
    world.started()[1].fail()
    world.reconcile()
    pasts = coverage(world.runtime, world.clock.now() - timedelta(days=30)).pasts
    priced = [
        replace(past, spend=(replace(past.spend[0], amount=spend, unit=unit),))
        for past, (spend, unit) in zip(pasts, spends, strict=True)
    ]
    cost = figures(stats(world.runtime), priced)[1]
    assert cost.value == value and basis in cost.basis


def test_a_store_that_appears_later_is_shown_and_only_to_this_machine(world):
    world.env["AGENT_DISPATCH_STORE"] = f"sqlite:///{world.folder}/later.db"
    env = dict(world.env)
    web = browse(world)
    assert "Get a first pull request" in web.get("/").text and not (world.folder / "later.db").exists()
    world.env = env
    world.restart()
    world.started("Fix typo in later.md")
    for path in ("/", "/find/1"):
        assert "later.md" in web.get(path).text
        assert web.get(path, headers={"Host": "tunnel.example"}).status_code == 403
    assert [web.get("/find/99999999999").status_code, web.post("/webhook").status_code] == [404, 404]


def test_the_command_serves_until_it_is_stopped(world):
    world.started("Fix typo in served.md")
    without_credentials(world)
    command = [BIN / "agent-dispatch", "dashboard", "--port", "0"]
    with subprocess.Popen(command, env=world.env, stderr=subprocess.PIPE, text=True) as process:
        try:
            reply = httpx.get(process.stderr.readline().split()[-1], trust_env=False, timeout=60)
        finally:
            process.send_signal(signal.SIGINT)
    assert (process.returncode, "served.md" in reply.text) == (0, True)
    assert re.search(r"script-src 'sha256-[^' ]+';", reply.headers["Content-Security-Policy"])
