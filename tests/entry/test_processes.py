"""Real processes over HTTP: the three functions on the Firestore emulator, and `serve` on SQLite."""

import httpx

from tests.support.jules import DISP
from tests.support.processes import Live, eventually
from tests.support.world import READY, SIMPLE


def from_webhook_to_pull_request(live, pump):
    issue = live.repo.open_issue(*SIMPLE, labels=[READY])
    eventually(lambda: issue.comments, pump)
    (session,) = live.sandbox.sessions
    pull = session.deliver()
    eventually(lambda: pull.url in issue.comments[0].body, pump)
    assert DISP in issue.labels and len(issue.comments) == len(live.sandbox.sessions) == 1
    assert {attempt.status for attempt in live.sandbox.github.webhooks.attempts} <= {200, 202}


def test_three_functions_take_an_issue_from_its_webhook_to_its_pull_request(tmp_path, firestore_url):
    with Live(tmp_path, firestore_url) as live:
        urls = live.start_functions()

        def pump():
            live.sandbox.github.webhooks.drain(urls["webhook"])
            live.sandbox.tasks.deliver()

        from_webhook_to_pull_request(live, pump)
        assert {task.url for task in live.sandbox.tasks.created} == {urls["sweep"], urls["reconcile"]}
        assert {status for task in live.sandbox.tasks.created for status in task.statuses} == {200}
        untyped = httpx.post(urls["sweep"], json={"issue_number": 1}, trust_env=False)
        assert untyped.status_code == 400 and "fill_capacity" in untyped.text
    assert '"event": "heartbeat"' in live.log("sweep") and live.env["JULES_API_KEY"] not in live.log("sweep")


def test_serve_does_the_same_on_sqlite_and_stops_cleanly(tmp_path):
    with Live(tmp_path) as live:
        process, address = live.start_serve()
        from_webhook_to_pull_request(live, lambda: live.sandbox.github.webhooks.drain(f"{address}/webhook"))
        second = live.run("serve", "--port", address.rpartition(":")[2])
        assert second.returncode == 2 and "Cannot listen" in second.stderr
        eventually(lambda: httpx.get(f"{address}/healthz", trust_env=False).status_code == 200, lambda: None)
        process.terminate()
        assert process.wait(30) == 0
        assert "`serve` was stopped" in live.run("status").stdout


def test_with_no_webhook_secret_it_polls_every_minute(world):
    del world.env["GITHUB_WEBHOOK_SECRET"]
    world.restart()
    world.serve(minutes=0.5)
    world.approved()
    world.serve(minutes=1)
    assert world.starts == [1]
    assert {attempt.status for attempt in world.github.webhooks.attempts} == {404}
