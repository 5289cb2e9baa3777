"""Valid values for the tests of rounds. The defaults: the pull request is green, and its session has ended."""

from dataclasses import replace

from agent_dispatch.core.policy.dispatch import FollowUpPolicy
from agent_dispatch.core.pull_request.observed import Check, PullStatus, Review
from agent_dispatch.core.pull_request.record import Instruction, PullState, Round, RoundState
from tests.support.builders import PULL, actor, ago, attempt, having, lane, policy, pull, seen

NAME = "round-1-a"
ASKED = Instruction(id="command:5", by="maintainer", text="Use a set.")


def following(**keys):
    return policy(**{"follow_up": FollowUpPolicy()} | keys)


def check(state="passed", name="test", **facts):
    return Check(name=name, state=state, **{"workflow": "ci"} | facts)


def review(id=1, by="maintainer", **facts):
    return replace(Review(id=id, author=actor(by), can_push=True, at=ago(minutes=2)), **facts)


def status(*checks, **facts):
    """With these checks, or else one that has passed."""
    defaults = PullStatus(PULL, 9, "open", "fix", "main", "h1", ago(minutes=5), conflicts=False, fingerprint="f1")
    return replace(defaults, **{"checks": checks or (check(),)} | facts)


def round_(state="running", **facts):
    return replace(
        Round(id=NAME, state=RoundState(state), causes=("ci:h1",), began_at=ago(minutes=4), head="h1"), **facts
    )


def in_review(*rounds, phase="in_review", facts=None, pull_state=None, **follow_up):
    """An attempt that has had these rounds, and has seen its pull request before."""
    known = {
        "automatic": True,
        "rounds": rounds,
        "spent": tuple(cause for each in rounds for cause in each.causes),
        "sent": len(rounds),
        "automatic_sent": sum(each.is_automatic for each in rounds),
        "head": "h1",
        "head_at": ago(minutes=5),
        "changed_at": ago(minutes=5),
        "fingerprint": "f1",
    }
    usual_state = "revising" if rounds and rounds[-1].is_live else "not_in_review"
    made = attempt(phase, **{"pull_requests": (pull(),)} | (facts or {}))
    return having(made.with_followed_pull(state=PullState(pull_state or usual_state)), **known | follow_up)


def shown(pull_status=None, state="COMPLETED", *, also=None, **facts):
    """A read of the session, which has these facts, and of its pull request."""
    return replace(seen(state, **facts), **{"pull": pull_status or status(), "lane": lane()} | (also or {}))
