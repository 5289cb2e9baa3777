"""The least that a webhook can be, to compare ours with: it checks the signature and makes the same enqueue call."""

import hashlib
import hmac
import os
from base64 import b64encode
from datetime import UTC, datetime, timedelta
from functools import cache

import functions_framework
import httpx

_client = cache(httpx.Client)
_REQUEST = b'{"issue_number": null, "fill_capacity": false, "bootstrap_labels": false, "repository": "acme/app"}'


@functions_framework.http
def bare(request):
    env = os.environ
    digest = hmac.digest(env["GITHUB_WEBHOOK_SECRET"].encode(), request.get_data(), "sha256")
    if not hmac.compare_digest(f"sha256={digest.hex()}", request.headers.get("X-Hub-Signature-256", "")):
        return "", 401
    queue = env["AGENT_DISPATCH_QUEUE"]
    task = {
        "name": f"{queue}/tasks/{hashlib.sha256(digest).hexdigest()}",
        "scheduleTime": f"{datetime.now(UTC) + timedelta(seconds=2):%Y-%m-%dT%H:%M:%SZ}",
        "dispatchDeadline": "330s",
        "httpRequest": {
            "url": env["AGENT_DISPATCH_SWEEP_URL"],
            "httpMethod": "POST",
            "headers": {"Content-Type": "application/json"},
            "body": b64encode(_REQUEST).decode(),
        },
    }
    headers = {"Authorization": f"Bearer {env['CLOUD_TASKS_TOKEN']}"}
    url = f"{env['CLOUD_TASKS_API_URL']}/v2/{queue}/tasks"
    _client().post(url, json={"task": task}, headers=headers, timeout=4).raise_for_status()
    return "", 202
