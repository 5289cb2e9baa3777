"""What a seed is about: its plot and its policy."""

import json
from functools import cache

from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.core.routing.policy import RoutingPolicy
from tests.lanes.catalogue import LANES
from tests.simulation.budgets import draw_budgets
from tests.support.world import AT_ONCE

_REVIEWING = (
    "fail_a_check check twin_runs request_changes butt_in dismiss conflict revise push format update_branch "
    "break_the_base agent_revises deliver veto command merge_or_close"
)
IN_A_FAMILY = (
    "add_step remove_step reorder block drop_step outsider_edits approve_parent stop_parent finish_step ask_for_a_plan "
    "agent_plans approve_plan open_parent approve edit veto close_or_reopen ask_again command agent_acts merge_or_close"
)
#: The first acts, the verbs of the rest, and how many more acts there are. Chance alone seldom gets far into a review.
PLOTS = (
    *[("", "", 0)] * 4,
    ("deliver", "", 2),
    ("deliver", f"{_REVIEWING} wake trouble close_or_reopen ask_again rename", 8),
    *[("deliver", _REVIEWING, 6)] * 2,
    ("agent_acts ask_again deliver check", "", 0),
    ("open_parent", IN_A_FAMILY, 2),
    ("open_parent", f"{IN_A_FAMILY} trouble rename fail_a_check", 2),
    ("ask_for_a_plan agent_plans approve_plan", IN_A_FAMILY, 0),
)


@cache
def shipped():
    routing = RoutingPolicy.model_validate_json((CONFIG / "routing.json").read_bytes())
    return json.loads((CONFIG / "dispatch.json").read_bytes()) | AT_ONCE, routing


def draw_policy(rng, providers):
    rules = {"max_rounds": rng.setting("max_rounds", 1, 2, 3), "quiet_minutes": rng.choice((0, 1))}
    follow_up = rng.setting("follow_up", "off", "policy", "lanes", "lanes")
    daily_rounds = rng.setting("daily_rounds", None, None, 1, 2)
    lanes = [
        LANES[provider]
        | {"max_concurrent_tasks": rng.setting("slots", 1, 2, 3)}
        | {"max_daily_tasks": rng.setting("daily", None, None, 3), "max_daily_rounds": daily_rounds}
        | ({"follow_up": rules} if follow_up == "lanes" else {})
        for provider in providers
    ]
    return shipped()[0] | {
        **draw_budgets(rng, lanes),
        "max_in_flight": rng.setting("reviews", 1, 2, 4),
        "follow_up": None if follow_up == "off" else rules,
        **({"review_reminder_hours": None} if follow_up == "off" else {}),
        "automatic_scope": "all",
        "label_definitions": {},
        "ci_backpressure": {"enabled": rng.setting("ci_gate", False, False, False, True), "max_queued_runs": 1},
    }
