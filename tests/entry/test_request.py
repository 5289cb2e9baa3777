"""Tasks outlive a deployment, and schedules are written by hand, so a request's JSON is fixed."""

import json

import pytest

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.queue.request import Job, Request

BODY = {"issue_number": None, "fill_capacity": True, "bootstrap_labels": False}


@pytest.mark.parametrize(
    ("depth", "job"),
    [
        ("active", Job.FOLLOW_ACTIVE),
        ("review", Job.FOLLOW_REVIEWS),
        ("review", Job.SEND_ROUNDS),
        ("resting", Job.FOLLOW_ALL),
        ("daily", Job.FOLLOW_DAILY),
        ("issue", Job.FOLLOW_ISSUE),
        ("outbox", Job.SEND_NOTIFICATIONS),
    ],
)
def test_a_job_is_written_as_a_depth(depth, job):
    request = Request.parse(BODY | {"depth": depth})
    written = json.loads(request.to_json())
    assert (request.job, written["depth"]) == (job, depth)
    assert Request.parse(written) == request


@pytest.mark.parametrize(
    ("more", "words"),
    [
        ({"depth": "deep"}, "depth must be one of active, review, resting, daily, issue, rerun, outbox."),
        ({"job": "active"}, "unknown key 'job'"),
    ],
)
def test_anything_else_is_refused(more, words):
    with pytest.raises(ConfigError, match=words):
        Request.parse(BODY | more)
