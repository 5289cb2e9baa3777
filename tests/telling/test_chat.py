"""The same news goes to AGENT_DISPATCH_NOTIFY_URLS, through the real Apprise."""

import json
import logging
import subprocess
import sys
from dataclasses import replace

import pytest
from apprise.plugins.discord import NotifyDiscord
from apprise.plugins.slack import NotifySlack
from apprise.plugins.workflows import NotifyWorkflows

from agent_dispatch import reconcile
from agent_dispatch.controller import notifications
from agent_dispatch.controller.context import FILL
from agent_dispatch.controller.events import Report
from agent_dispatch.core.render.news import for_chat
from agent_dispatch.queue.request import Job
from agent_dispatch.store.tables import NOTIFICATIONS, TABLES
from tests.benchmarks.deployment import Deployment
from tests.rounds.story import Story
from tests.support import jules
from tests.telling.receivers import SECRET, Mailbox

URLS = "AGENT_DISPATCH_NOTIFY_URLS"
PINGS = "Fix <!channel> @everyone <@&42> <at>Ops</at> [a](http://x.example) @here"


def failed(world, *title):
    issue, session = world.started(*title)
    session.fail("The tests would not run.")
    return issue


def problems(world):
    return [each["message"] for each in world.cli("status", "--json").json["problems"]]


def test_serve_sends_a_failure_once_with_its_cause_link_and_next_step(world, chat):
    failed(world)
    world.serve(minutes=12, step_seconds=20)
    (heard,) = chat.heard()
    assert heard.startswith("acme/app#1 Fix typo in README.md\nIts session failed.")
    assert "The tests would not run." in heard and "`/agent retry`" in heard and heard.endswith("/acme/app/issues/1")


def test_the_cloud_functions_send_it_too(receiver):
    site = Deployment("jules")
    site.settings.environment[URLS] = receiver.url("json", "chat")
    site.start_schedules()
    site.issue()
    site.run(minutes=1)
    site.agent.sessions[0].ask("Which README?")
    site.run(minutes=12)
    (heard,) = receiver.heard()
    assert "Which README?" in heard and "`/agent reply TEXT`" in heard


def test_a_command_sends_after_its_work_and_a_dry_run_never(world, chat):
    failed(world)
    world.cli("reconcile", "--dry-run")
    assert chat.heard() == []
    world.cli("reconcile")
    assert len(chat.heard()) == 1


def test_without_urls_nothing_is_stored_for_later(world):
    failed(world)
    world.reconcile()
    assert list(NOTIFICATIONS.scan(world.store)) == []


def test_a_ready_pull_request_is_sent_once(world, chat):
    story = Story(world)
    story.pull.check("test", "success")
    story.settle()
    world.serve()
    (heard,) = chat.heard()
    assert "ready for review" in heard and story.pull.url in heard


@jules.under_its_policy
def test_a_pull_request_that_is_not_followed_goes_only_to_the_chat(world, chat):
    issue, session = world.started()
    pull = session.deliver()
    world.serve(minutes=6, step_seconds=30)
    (heard,) = chat.heard()
    assert pull.url in heard and len(issue.comments) == 1 and world.record(issue).outbox == ()


def test_a_dead_destination_delays_nothing_leaks_nothing_and_catches_up(world, receiver, caplog):
    caplog.set_level(logging.DEBUG)
    receiver.dead.add("first")
    world.env[URLS] = f"{receiver.url('json', 'first')}\r\n{receiver.url('json', 'second')}\n"
    failed(world), failed(world)
    waiting = world.approved()
    world.reconcile(), world.sweep()
    assert (len(world.sessions(waiting)), receiver.posts, receiver.refused) == (1, [], [])
    world.serve(minutes=0.5)
    assert (len(receiver.heard("second")), len(receiver.refused)) == (2, 1)
    assert problems(world) == [f"URL 1 of {URLS} (JSON) did not take a message."]
    stored = str([list(world.store.scan(table.name)) for table in TABLES])
    assert "URL 1 of" in caplog.text and SECRET not in caplog.text + stored
    receiver.dead.clear()
    world.serve(minutes=6, step_seconds=30)
    assert (len(receiver.heard("first")), len(receiver.heard("second")), problems(world)) == (2, 2, [])


def test_a_message_is_dropped_after_a_day_of_tries(world, chat):
    chat.dead.add("chat")
    failed(world)
    world.reconcile()
    for _ in range(31):
        notifications.deliver(world.runtime)
        world.wait(hours=1)
    assert (len(chat.refused), list(NOTIFICATIONS.scan(world.store))) == (30, [])


def test_a_weekends_sleep_uses_up_no_tries(world, chat):
    chat.dead.add("chat")
    failed(world)
    world.cli("reconcile")
    world.wait(days=3)
    world.cli("reconcile")
    chat.dead.clear()
    world.wait(minutes=2)
    world.cli("reconcile")
    assert (len(chat.refused), len(chat.heard())) == (2, 1)


def test_a_setting_that_cannot_be_read_stops_no_work(world):
    world.env[f"{URLS}_FILE"] = str(world.folder / "missing")
    issue = failed(world)
    world.reconcile()
    assert world.state(issue)[1] == "session_failed" and "@maintainer" in issue.comments[-1].body


def test_a_refused_token_is_one_message_and_again_after_it_was_mended(world, chat):
    world.add_repository("acme/web")
    world.configure(repositories={"acme/app": {}, "acme/web": {}})
    for revoked, told in ((False, 0), (True, 1), (True, 1), (False, 1), (True, 2)):
        world.github.token.revoked = revoked
        world.serve(minutes=31, step_seconds=60)
        assert len(chat.heard()) == told
    assert "Renew GITHUB_TOKEN" in chat.heard()[0]


def test_a_token_that_cannot_even_list_a_pattern_is_told(world, chat):
    world.configure(repositories={"acme/*": {}})
    world.github.token.revoked = True
    world.serve()
    (heard,) = chat.heard()
    assert "Renew GITHUB_TOKEN" in heard


def test_a_changed_policy_that_serve_refuses_is_told_once(world, chat):
    world.serve()
    (world.folder / "policy.json").write_text(json.dumps(world.policy | {"max_in_flihgt": 1}))
    world.serve()
    (heard,) = chat.heard()
    assert "max_in_flight" in heard


def test_an_outage_is_one_message_once_it_has_lasted(world, chat):
    world.add_repository("acme/web")
    world.configure(repositories={"acme/app": {}, "acme/web": {}})
    world.sandbox.fail("github", "GET", "", status=502, times=None)
    world.serve(minutes=5, step_seconds=60)
    assert chat.heard() == []
    world.serve(minutes=30, step_seconds=60)
    (heard,) = chat.heard()
    assert "acme/app" in heard and "acme/web" in heard


def test_the_reconciliation_tells_that_the_sweeps_schedule_has_stopped(world, chat):
    world.cli("sweep")
    for _ in range(8):
        world.wait(minutes=20)
        reconcile.handle(world.runtime, FILL, Report())
    reconcile.handle(world.runtime, replace(FILL, job=Job.SEND_NOTIFICATIONS), Report())
    (heard,) = chat.heard()
    assert "No sweep has finished" in heard


@pytest.mark.parametrize("service", ["slack", "slack blocks", "discord", "discord embed", "ntfy"])
def test_a_title_pings_nobody(world, receiver, monkeypatch, service):
    monkeypatch.setattr(NotifySlack, "webhook_url", f"http://{receiver.address}")
    monkeypatch.setattr(NotifyDiscord, "notify_url", f"http://{receiver.address}")
    slack, discord = "slack://T000/B000/XXXX", f"discord://{'1' * 18}/{'t' * 64}"
    world.env[URLS] = {
        "slack": slack,
        "slack blocks": f"{slack}?blocks=yes",
        "discord": discord,
        "discord embed": f"{discord}?format=markdown",
        "ntfy": f"{receiver.url('ntfy', 'topic')}?mode=private",
    }[service]
    _, session = world.started(PINGS)
    session.ask(PINGS)
    world.cli("reconcile")
    ((_, body),) = receiver.posts
    sent = json.dumps(body, ensure_ascii=False)
    assert sent.count("everyone") == 2 and not any(ping in sent for ping in ("@", "<!", "<at>", "](", "allow_mentions"))


def test_nor_in_the_card_that_apprise_builds_for_teams():
    teams = NotifyWorkflows(workflow="made-up", signature="made-up", host="127.0.0.1")
    assert '"mention"' in json.dumps(teams.gen_payload(PINGS))
    assert '"mention"' not in json.dumps(teams.gen_payload(for_chat(PINGS)))


def test_e_mail_arrives_with_the_title_as_its_subject(world):
    with Mailbox() as mailbox:
        world.env[URLS] = f"mailto://{mailbox.address}?from=bot@acme.example&to=team@acme.example&mode=insecure"
        failed(world)
        world.cli("reconcile")
    (letter,) = mailbox.letters
    assert letter["Subject"] == "acme/app#1 Fix typo in README.md"


def doctor(world, *flags):
    result = world.cli("doctor", "--json", *flags)
    assert SECRET not in result.out + result.err
    return [(each["status"], each["message"]) for each in result.json["findings"] if each["check"] == "notifications"]


def test_doctor_sends_a_test_only_when_asked_and_names_each_url_by_its_place(world, receiver):
    assert doctor(world, "--notify")[-1][0] == "failure"
    receiver.dead.add("dead")
    world.env[URLS] = f"{receiver.url('json', 'chat')} {receiver.url('json', 'dead')} slak://{SECRET}"
    assert [status for status, _ in doctor(world)[1:]] == ["unverified", "unverified", "failure"]
    assert receiver.posts == receiver.refused == []
    found = [(status, message[:5]) for status, message in doctor(world, "--notify")[1:]]
    assert found == [("ok", "URL 1"), ("failure", "URL 2"), ("failure", "URL 3")] and len(receiver.heard()) == 1


def test_doctor_warns_a_personal_tokens_owner_and_not_an_app(world):
    ((status, message),) = doctor(world)
    assert status == "warning" and "never notifies dispatcher" in message
    app = world.github.apps.add()
    app.install(world.repo)
    world.env |= app.env
    assert doctor(world) == []


def test_serve_refuses_a_url_that_apprise_cannot_use(world):
    world.env[URLS] = f"slak://{SECRET}"
    result = world.cli("serve", "--port", "0")
    assert (result.code, "URL 1 of" in result.err, SECRET in result.err) == (2, True, False)


def test_starting_does_not_load_apprise():
    code = "import sys, agent_dispatch.cli.app, agent_dispatch.hosts.local; sys.exit('apprise' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], env={}).returncode == 0
