"""For the stories about Jules, which is nobody's default."""

import pytest

from tests.support.world import JULES_LANE

#: The shipped policy, with Jules as its one lane.
on_its_lane = pytest.mark.policy(lanes=[JULES_LANE | {"max_concurrent_tasks": 3}])
#: config/jules.json, which is the original's policy: no rounds, routing labels, and the labels below.
under_its_policy = pytest.mark.policy(base="jules")

ELIG = "agent:jules-eligible"
DISP = "agent:jules-dispatched"
ATTN = "agent:jules-needs-attention"
