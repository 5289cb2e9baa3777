"""From the lane that a record names to the policy's."""

from agent_dispatch.core.attempt.record import LaneRef
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy


def lane_of(ref: LaneRef, policy: Policy) -> LanePolicy:
    """The policy's lane on that account, or one rebuilt from the reference if the policy has dropped it."""
    same_account = [lane for lane in policy.lanes if lane.account == ref.account]
    same_name = [lane for lane in same_account if lane.name == ref.name]
    return next(iter(same_name or same_account), None) or LanePolicy(**vars(ref))
