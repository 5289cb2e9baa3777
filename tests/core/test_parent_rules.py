"""The rules of a parent and its steps, as tables."""

from dataclasses import replace

import pytest

from agent_dispatch.core.issue.next_start import Approval
from agent_dispatch.core.issue.observed import Rights
from agent_dispatch.core.issue.watch import watch_of
from agent_dispatch.core.parent import campaign, mandate, on_steps, order, prompt, step
from agent_dispatch.core.parent.observed import UNSEEN, Brief, Family, Mandate, Relative, Steps, SubIssue
from agent_dispatch.core.parent.record import Approvals, Parent, Progress, Step, StepState
from agent_dispatch.core.render import parent as words
from tests.support.builders import NOW, actor, added, ago, comment, edit, issue, later, policy, record, removed, why

PARENT = Relative(1, "acme/app", 7)
GIVEN = Approval(actor("maintainer"), ago(minutes=20))
APPROVED, UNAPPROVED = Mandate(GIVEN), Mandate(why("parent_not_approved"))
RUNNING = Progress(StepState.RUNNING, why("started"), Approvals(), has_attempt=True, holds_review=True)
FAILED = Progress(StepState.NEEDS_PERSON, why("session_failed"), Approvals(), has_attempt=True)
MERGED = Progress(StepState.MERGED, why("completed"), Approvals(), has_attempt=True)


def sub(number, state="open", home=1, by=(), **facts):
    """Its blockers are open issues of the first repository, unless they are given whole."""
    blockers = tuple(Relative(1, "acme/app", each) if isinstance(each, int) else each for each in by)
    name = "acme/app" if home == 1 else f"acme/app{home}"
    return SubIssue(home, name, number, state=state, blockers=blockers, **{"added_at": ago(hours=1)} | facts)


def merged(number, **facts):
    return sub(number, "done", merged_pull=f"https://github.com/acme/app/pull/{number}0", **facts)


def steps(*listed, progress=None, **facts):
    by_key = {each.key: progress[each.number] for each in listed if each.number in (progress or {})}
    return Steps(PARENT, listed, progress=by_key, **facts)


def turns(family, canaries=None):
    """For each open step, "go" or the reason."""
    waits = order.turns(family, replace(APPROVED, canaries=canaries))
    unfinished = [each for each in family.listed if order.outcome(each, family) is None]
    return " ".join(waits[each.key].reason if each.key in waits else "go" for each in unfinished)


ORDERS = {
    "one after another": (steps(sub(1), sub(2), sub(3)), "go awaits_step awaits_step"),
    "repositories side by side": (steps(sub(1), sub(2, home=2), sub(3, home=2)), "go go awaits_step"),
    "closed as done": (steps(sub(1, "done"), sub(2)), "go"),
    "merged and left open": (steps(sub(1), sub(2), progress={1: MERGED}), "go"),
    "the last was not planned": (steps(sub(1, "dropped"), sub(2), sub(3)), "blocker_dropped awaits_step"),
    "an earlier one was not planned": (steps(sub(1, "dropped"), sub(2, "done"), sub(3)), "go"),
    "an open one before a done one": (steps(sub(1), sub(2, "done"), sub(3)), "go awaits_step"),
    "moved ahead of one under way": (steps(sub(2), sub(1), progress={1: RUNNING}), "awaits_step awaits_step"),
    "moved ahead of one that failed": (steps(sub(2), sub(1), progress={1: FAILED}), "go awaits_step"),
    "a blocker reverses the order": (steps(sub(1, by=[2]), sub(2)), "awaits_step go"),
    "and the order closes no circle": (steps(sub(1, by=[3]), sub(2), sub(3)), "awaits_step awaits_step go"),
    "blockers run side by side": (
        steps(sub(1, "done"), sub(2, by=[sub(1, "done")]), sub(3, by=[sub(1, "done")])),
        "go go",
    ),
    "an outside blocker holds": (steps(sub(1, by=[9]), sub(2)), "awaits_step awaits_step"),
    "and keeps the order": (steps(sub(1), sub(2, by=[sub(9, "done")])), "go awaits_step"),
    "one that cannot be read": (steps(sub(1, by=[UNSEEN])), "awaits_step"),
    "one that is not planned": (steps(sub(1, by=[sub(9, "dropped")])), "blocker_dropped"),
    "a circle": (steps(sub(1, by=[2]), sub(2, by=[1]), sub(3)), "blocker_circle blocker_circle awaits_step"),
    "a circle through another issue": (steps(sub(1, by=[9], dependants=((1, 9),))), "blocker_circle"),
    "blocked by its own parent": (steps(sub(1, by=[7])), "blocker_circle"),
}


@pytest.mark.parametrize(("family", "expected"), ORDERS.values(), ids=ORDERS)
def test_whose_turn_it_is(family, expected):
    assert turns(family) == expected


A, B, C = (sub(number, home=number) for number in (1, 2, 3))
CANARIES = {
    "none": (steps(A, B), 0, "go go"),
    "the first go": (steps(A, B, C), 2, "go go awaits_canaries"),
    "one of two has merged": (steps(merged(1), B, C), 2, "go awaits_canaries"),
    "all have merged": (steps(merged(1), B, C), 1, "go go"),
    "one was closed without a merge": (steps(sub(1, "done"), B, C), 1, "go awaits_canaries"),
    "one has failed": (steps(A, B, progress={1: FAILED}), 1, "go awaits_canaries"),
    "and is moved to the end": (steps(B, A, progress={1: FAILED}), 1, "awaits_canaries go"),
    "one is blocked by a later step": (steps(sub(1, by=[B]), B), 1, "awaits_step go"),
    "one is not served": (steps(A, B, unserved=frozenset([1])), 1, "awaits_canaries go"),
    "more than there are steps": (steps(A, B), 5, "go go"),
}


@pytest.mark.parametrize(("family", "canaries", "expected"), CANARIES.values(), ids=CANARIES)
def test_canaries(family, canaries, expected):
    assert turns(family, canaries) == expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"Do it.\n\n{campaign.line(3)}", 3),
        ("Do it.\r\n\r\n **campaign Canaries:** 0. \r\n", 0),
        (f"{campaign.line(0)}\n\n{campaign.line(2)}", 2),
        (f"{campaign.line(2)}\n\n<!--\n{campaign.line(0)}\n-->", 2),
        ("We could use campaign canaries: 3 of them.", None),
    ],
)
def test_a_campaign_is_known_by_its_last_visible_line(body, expected):
    assert campaign.canaries_in(body) == expected


def a_step(allowed=APPROVED, link=None, **facts):
    itself = sub(1, **link or {})
    family = Family(itself, steps(itself), allowed)
    return issue((), **{"author": actor("maintainer"), "is_step": True, "family": family} | facts)


OWN = Approval(actor("triager"), ago(minutes=10))
VERDICTS = {
    "covered": (a_step(), None, GIVEN),
    "not read with its parent": (a_step(family=None), OWN, "awaits_parent"),
    "no approval": (a_step(UNAPPROVED), None, "awaits_parent"),
    "its own": (a_step(UNAPPROVED), OWN, OWN),
    "its own, from before a stop": (a_step(replace(UNAPPROVED, stopped_at=OWN.at)), OWN, "awaits_parent"),
    "its own, from after a stop": (a_step(replace(UNAPPROVED, stopped_at=ago(hours=1))), OWN, OWN),
    "its own, under a veto": (a_step(replace(APPROVED, hold=why("vetoed"))), OWN, "awaits_parent"),
    "a stranger's label takes nothing away": (a_step(), why("untrusted_approval"), GIVEN),
    "added later": (a_step(link={"added_at": NOW}), None, "added_after_approval"),
    "in the same second": (a_step(link={"added_at": GIVEN.at, "added_by": "triager"}), None, "added_after_approval"),
    "by the approver then": (a_step(link={"added_at": GIVEN.at, "added_by": "maintainer"}), None, GIVEN),
    "at an unknown time": (a_step(link={"added_at": None}), None, "awaits_parent"),
    "from the plan": (
        a_step(replace(APPROVED, planned_steps=(1,)), {"added_at": NOW}, author=actor("us[bot]"), ours=True),
        None,
        GIVEN,
    ),
    "another repository's number": (
        a_step(replace(APPROVED, planned_steps=(1,)), {"added_at": NOW, "home": 2}),
        None,
        "added_after_approval",
    ),
    "an outsider wrote it": (a_step(author=actor("stranger")), None, "step_not_approved"),
    "an outsider edited it before": (a_step(edits=(edit(at=ago(days=1)),)), None, "step_not_approved"),
    "a maintainer edited it since": (a_step(edits=(edit("triager"),)), None, GIVEN),
    "who is no approver": (
        a_step(edits=(edit("triager"),), outsiders={"triager": why("not_an_approver")}),
        None,
        "step_not_approved",
    ),
    "too many edits": (a_step(edits_known_from=ago(days=1)), None, "step_not_approved"),
    "transferred since": (a_step(transferred_at=NOW), None, "step_not_approved"),
    "the approver has no right here": (a_step(rights={"maintainer": Rights.NONE}), None, "step_not_approved"),
    "still changing": (a_step(in_flux=True), None, "untrusted_approval"),
}


@pytest.mark.parametrize(("shown", "own", "expected"), VERDICTS.values(), ids=VERDICTS)
def test_what_approves_a_step(shown, own, expected):
    found = step.verdict(shown, own, policy())
    assert getattr(found, "reason", found) == expected


CANCEL = comment("/agent cancel", "triager")
MANDATES = {
    "approved": (issue(), None, None),
    "no label": (issue(()), "parent_not_approved", None),
    "unlabelled": (issue((), label_events=(added("ready"), removed("ready"))), "parent_not_approved", ago(minutes=1)),
    "closed": (issue(open=False, closed_at=NOW), "parent_stopped", NOW),
    "cancelled": (issue(comments=(CANCEL,)), "parent_stopped", CANCEL.at),
    "by a stranger": (issue(comments=(comment("/agent cancel", "stranger"),)), None, None),
    "and approved again": (issue(comments=(CANCEL,), label_events=(added("ready", at=NOW),)), None, CANCEL.at),
    "edited by an outsider": (issue(edits=(edit(),)), "edited_after_approval", None),
}


@pytest.mark.parametrize(("shown", "reason", "stopped_at"), MANDATES.values(), ids=MANDATES)
def test_what_a_parent_allows(shown, reason, stopped_at):
    found = mandate.of(record(), shown, policy())
    assert (getattr(found.verdict, "reason", None), found.stopped_at) == (reason, stopped_at)
    assert (found.brief is None) == (reason is not None)


@pytest.mark.parametrize(
    "given", [Approval(actor("maintainer"), NOW, 1, verb="plan"), Approval(actor("maintainer"), NOW, shown="digest")]
)
def test_asking_for_a_plan_or_running_the_parent_approves_no_step(given):
    shown = issue((), comments=(comment("/agent plan"),))
    given = replace(given, shown=given.shown and shown.exact_digest)
    assert mandate.of(record().with_next_start(approval=given), shown, policy()).approval is None


def test_a_step_goes_only_by_the_text_that_the_parents_own_sync_has_judged():
    judged = record(as_parent=Parent(approval=GIVEN)).with_rivals(text_digest=issue().text_digest)
    assert mandate.for_steps(judged, issue(), policy()).approval == GIVEN
    assert mandate.for_steps(judged, issue(title="Renamed a second ago"), policy()).approval is None
    assert mandate.for_steps(record(), issue(), policy()).approval is None


def followed(family, before=None, now=NOW):
    shown = issue(sub_issue_count=len(family.listed) + family.unseen, steps=family)
    return on_steps.follow(before or record(), shown, policy(), now)


def waiting(reason, message="Because.", state=StepState.WAITING, under=GIVEN.at):
    return Progress(state, why(reason, message), Approvals(parents=under))


REFUSED = waiting("step_not_approved", state=StepState.NEEDS_PERSON)
STANDINGS = {
    "only the first is called": (steps(sub(1), sub(2)), "steps_under_way", [1], "active"),
    "one is running": (steps(sub(1), sub(2), progress={1: RUNNING}), "steps_under_way", [], "review"),
    "its turn has come": (
        steps(merged(1), sub(2), progress={2: waiting("awaits_step")}),
        "steps_under_way",
        [2],
        "active",
    ),
    "it knows what it waits for": (
        steps(sub(1), sub(2), progress={1: RUNNING, 2: waiting("awaits_step", "It comes after #1.")}),
        "steps_under_way",
        [],
        "review",
    ),
    "it is queued out of turn": (
        steps(sub(1), sub(2), progress={1: RUNNING, 2: waiting("queued", state=StepState.QUEUED)}),
        "steps_under_way",
        [2],
        "active",
    ),
    "it has refused this approval": (steps(sub(1), progress={1: REFUSED}), "steps_stuck", [], "review"),
    "or an earlier one": (
        steps(sub(1), progress={1: replace(REFUSED, approvals=Approvals())}),
        "steps_under_way",
        [1],
        "active",
    ),
    "one fails and another runs": (steps(A, B, progress={1: FAILED, 2: RUNNING}), "steps_under_way", [], "review"),
    "only a blocker is awaited": (steps(sub(1, by=[9])), "steps_under_way", [], "active"),
    "all are over": (steps(merged(1), sub(2, "dropped")), "steps_done", [], None),
    "but for one unseen": (steps(merged(1), unseen=1), "steps_stuck", [], "review"),
}


@pytest.mark.parametrize(("family", "reason", "called", "watch"), STANDINGS.values(), ids=STANDINGS)
def test_how_a_parent_stands_and_whom_it_calls(family, reason, called, watch):
    after = followed(family)
    calls = [each.number for each in on_steps.calls(record(), after)]
    assert (after.standing.reason, calls, watch_of(after)) == (reason, called, watch)


def test_a_call_that_comes_to_nothing_is_repeated_but_not_at_once():
    first = followed(steps(sub(1)))
    again = [followed(steps(sub(1)), first, later(minutes=minutes)) for minutes in (4, 5)]
    assert [len(list(on_steps.calls(first, each))) for each in again] == [0, 1]


def test_a_report_with_no_news_wakes_no_parent():
    parent = followed(steps(sub(1), progress={1: RUNNING}))
    assert on_steps.hear(parent, (1, 1), RUNNING) == parent
    assert on_steps.hear(parent, (1, 1), FAILED).todo == "look"


def test_a_report_leaves_the_parents_comment_owed_until_it_is_written():
    parent = followed(steps(sub(1), progress={1: RUNNING}))
    shown = replace(parent, view=replace(parent.view, comment_id=7, pending=False))
    assert [on_steps.hear(shown, (1, 1), report).view.pending for report in (RUNNING, FAILED)] == [False, True]


def test_a_prompt_leaves_out_what_is_private_and_an_outsiders_title():
    earlier = [
        merged(1, title="Ours", has_trusted_title=True),
        merged(2, title="Theirs"),
        merged(3, home=3, private=True),
    ]
    allowed = replace(APPROVED, brief=Brief("Epic", "Seen.<!-- Hidden. -->"))
    family = Family(sub(4), steps(*earlier, sub(4)), allowed)
    text = prompt.background(family)
    assert all(word in text for word in ("Seen.", "#1 Ours", "#2 ("))
    assert not any(word in text for word in ("Hidden", "Theirs", "app3"))
    private = replace(family, steps=replace(family.steps, parent=replace(PARENT, private=True)))
    assert "Seen." not in prompt.background(private)
    assert "Seen." in prompt.background(replace(private, itself=sub(4, private=True)))


def test_titles_stay_text_in_the_table():
    row = Step(1, "acme/app", 2, "a | b ` @all\n<img src=x>", False, StepState.WAITING, "It waits for @all | <b> #3.")
    bar, joiner = "\N{FULLWIDTH VERTICAL LINE}", "\N{WORD JOINER}"
    assert words.table(Parent(steps=(row,))).splitlines()[2:] == [
        f"| acme/app#2 `a {bar} b ' @all <img src=x>` "
        f"| Waiting: It waits for @{joiner}all {bar} &lt;b> acme/app#3. |  |  |"
    ]


def test_the_longest_table_fits_in_a_comment():
    name = f"{'o' * 39}/{'r' * 100}"
    progress = replace(FAILED, pull_request=f"https://github.com/{name}/pull/1000000")
    row = Step(1, name, 10**6, "t" * 256, False, StepState.NEEDS_PERSON, "<" * 250, progress)
    table = words.table(Parent(steps=(row,) * 100))
    assert (len(table) < 50_000, table.count("\n")) == (True, 101)
