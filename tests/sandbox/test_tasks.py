import base64
import threading
from datetime import timedelta
from wsgiref.simple_server import make_server

import httpx
import pytest


@pytest.fixture
def create(sandbox):
    client = httpx.Client(transport=sandbox.transport(), base_url=sandbox.env["CLOUD_TASKS_API_URL"])

    def post(name="one", *, token=sandbox.tasks.token, url="http://127.0.0.1/sweep", body=None, **fields):
        request = {"url": url, "body": body or base64.b64encode(b"work").decode()}
        task = {"name": f"{sandbox.tasks.queue}/tasks/{name}", "httpRequest": request, **fields}
        headers = {"Authorization": f"Bearer {token}"}
        return client.post(f"/v2/{sandbox.tasks.queue}/tasks", json={"task": task}, headers=headers).status_code

    return post


def test_refusals(sandbox, create):
    assert create(token="wrong") == 401
    assert {create("a:b"), create(body="{}"), create(scheduleTime="soon"), create(dispatchDeadline="1s")} == {400}
    assert sandbox.tasks.created == []


def test_a_name_stays_taken_after_its_task_has_run(sandbox, create, clock):
    assert (create(), create()) == (200, 409)
    assert (sandbox.tasks.deliver(lambda task: 204), create()) == ([204], 409)
    clock.advance(hours=24)
    assert create() == 200


def test_a_task_waits_for_its_time_and_is_retried_with_backoff(sandbox, create, clock):
    create(scheduleTime=(clock.now() + timedelta(seconds=3)).isoformat())
    assert sandbox.tasks.deliver(lambda task: 200) == []
    waits = []
    for status in (404, 500, 200):
        waits.append((sandbox.tasks.next_due - clock.now()).total_seconds())
        clock.sleep(waits[-1])
        sandbox.tasks.deliver(lambda task, status=status: status)
    assert (waits, sandbox.tasks.pending) == ([3, 0.1, 0.2], [])


def test_a_receiver_that_raises_loses_no_task(sandbox, create):
    create("one"), create("two")
    with pytest.raises(ZeroDivisionError):
        sandbox.tasks.deliver(lambda task: 1 // 0)
    assert len(sandbox.tasks.pending) == 2


def test_tasks_and_webhooks_travel_over_http(sandbox, create):
    got = []

    def receiver(environ, start_response):
        got.append((environ["HTTP_USER_AGENT"], environ["wsgi.input"].read(int(environ["CONTENT_LENGTH"]))))
        start_response("202 Accepted", [])
        return []

    with make_server("127.0.0.1", 0, receiver) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        create(url=url)
        sandbox.github.webhooks.ping()
        statuses = sandbox.tasks.deliver() + sandbox.github.webhooks.drain(url)
        server.shutdown()
    assert (statuses, got[0]) == ([202, 202], ("Google-Cloud-Tasks", b"work"))
    assert got[1][0].startswith("GitHub-Hookshot/")
