"""Valid values for the tests of review threads. The default: a maintainer's one remark on line 3 of a.py."""

from dataclasses import replace

from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request.observed import ReviewComment, Thread
from tests.support.builders import actor, ago

RULES = FollowUpPolicy(review_bots=("Rabbit[bot]",))


def remark(id=1, body="Rename it.", by="maintainer", **facts):
    """Everyone but the stranger has write access."""
    written = {"at": ago(minutes=2), "edited": False, "ours": False, "review_id": 50, "can_push": by != "stranger"}
    return ReviewComment(id=id, body=body, author=actor(by), **written | facts)


def answer(id, to, **facts):
    return remark(id, f"<!-- agent-dispatch:answer {to} -->\nDone.", "dispatcher[bot]", **{"ours": True} | facts)


def thread(*comments, **facts):
    comments = comments or (remark(),)
    return replace(Thread(comments[0].id, "a.py", 3, comments), **facts)
