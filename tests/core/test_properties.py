"""Seeded property tests for the marker and for admission."""

import json
from datetime import UTC, datetime, timedelta

from hypothesis import given, settings
from hypothesis import strategies as st

from agent_dispatch.base.shipped import CONFIG
from agent_dispatch.core.admission import gates
from agent_dispatch.core.issue import eligibility
from agent_dispatch.core.issue.observed import Actor, Edit, Issue, LabelEvent, Labels, LinkedPull, Rights
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.core.policy.dispatch import LanePolicy, Policy
from agent_dispatch.core.routing.router import Route
from agent_dispatch.core.session.marker import Marker, find_marker
from tests.support.builders import NOW

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=300)

NOON = datetime(2026, 10, 1, 12, tzinfo=UTC)
POLICY = Policy.model_validate(json.loads((CONFIG / "dispatch.json").read_bytes()) | {"automatic_delay_minutes": 0})
REPOSITORY = RepositoryRecord(1, "acme/app", "acme/app", "main", NOON, NOON)
RIGHTS = {"maintainer": Rights.WRITE, "triager": Rights.TRIAGE, "stranger": Rights.NONE}

names = st.text("abcXYZ019._-", min_size=1, max_size=39)
markers = st.builds(
    Marker,
    st.builds("{}/{}".format, names, names),
    st.integers(1, 2**31),
    st.none() | st.text("0123456789abcdef", min_size=1, max_size=20),
)


@seeded
@given(markers, st.text())
def test_a_marker_is_read_back_whatever_follows_it(marker, rest):
    assert find_marker(f"{marker}{rest}") == marker


@seeded
@given(markers, markers, st.text(min_size=1))
def test_only_the_marker_at_the_very_start_counts(ours, quoted, before):
    assert find_marker(f"{before}{quoted}") is None
    assert find_marker(f"{ours} {quoted}", str(quoted)) == ours


# A bot may share a maintainer's login.
actors = st.builds(Actor, st.sampled_from(sorted(RIGHTS)), st.sampled_from([False, False, False, True]))
times = st.integers(0, 4).map(lambda seconds: NOON + timedelta(seconds=seconds))
routes = st.builds(
    Route,
    st.sampled_from(["T1", "T2", "T3"]),
    st.sampled_from(["agent-candidate", "human-gate"]),
    st.booleans(),
    st.just("It is clear."),
)


@st.composite
def issues(draw, extra_labels=()):
    approval = draw(
        st.none() | st.builds(LabelEvent, st.just("e"), st.just("agent-ready"), st.just(True), actors, times)
    )
    plain = draw(st.sets(st.sampled_from(["agent:eligible", "bug", "priority:p0", "size:s"])))
    return Issue(
        number=draw(st.integers(1, 2**31)),
        title="A title",
        body="",
        open=True,
        labels=Labels([*plain, *extra_labels, *(["Agent-Ready"] if approval else [])]),
        created_at=NOON,
        updated_at=NOON,
        assigned=draw(st.booleans()),
        open_blockers=draw(st.sampled_from([0, 0, 0, 1])),
        comment_count=0,
        author=draw(actors),
        association=draw(st.sampled_from(["OWNER", "MEMBER", "COLLABORATOR", "CONTRIBUTOR", "NONE"])),
        linked_pulls=draw(st.sampled_from([(), (), (), (LinkedPull("url", "open"),)])),
        label_events=(approval,) if approval else (),
        edits=tuple(draw(st.lists(st.builds(Edit, st.sampled_from(["title", "body"]), actors, times), max_size=2))),
        edits_known_from=None,
        comments=(),
        read_at=NOON,
        rights=RIGHTS,
    )


def is_queued(issue, route):
    record, _ = eligibility.assess(IssueRecord(1, "acme/app", issue.number), issue, route, REPOSITORY, POLICY, NOON)
    assert (record.queue is not None) == (record.why.reason == "queued")
    return record.queue is not None


@seeded
@given(issues(), routes)
def test_an_issue_is_queued_exactly_when_one_of_the_two_routes_admits_it(issue, route):
    def trusted(actor):
        return not actor.bot and actor.login != "stranger"

    manual = any(
        trusted(approval.actor) and all(trusted(edit.actor) for edit in issue.edits if edit.at >= approval.at)
        for approval in issue.label_events
    )
    simple = route.tier != "T3" and route.authority == "agent-candidate" and route.concrete
    automatic = simple and not issue.assigned and issue.association not in ("CONTRIBUTOR", "NONE")
    assert is_queued(issue, route) == (
        (manual or automatic) and not issue.open_blockers and not issue.open_pull_requests
    )


@seeded
@given(st.data(), st.sampled_from([*POLICY.vetoes, *POLICY.legacy_dispatch_labels]), routes)
def test_a_veto_in_any_letter_case_outranks_everything(data, veto, route):
    spelt = data.draw(st.sampled_from([str.upper, str.title, str.lower]))(veto)
    assert not is_queued(data.draw(issues([spelt])), route)


@seeded
@given(issues(), issues())
def test_the_queue_is_ordered_by_weight_and_then_by_number(one, other):
    def order(issue):
        weights = POLICY.priority_weights | POLICY.size_weights | POLICY.bonus_weights
        return -sum(weights.get(name, 0) for name in issue.labels.names), issue.number

    assert (eligibility.rank(one, POLICY) < eligibility.rank(other, POLICY)) == (order(one) < order(other))


counts = st.integers(0, 5)


@seeded
@given(counts, st.none() | counts, counts, counts)
def test_the_free_slots_are_exactly_the_starts_that_the_gate_lets_through(concurrent, daily, occupied, starts):
    lane = LanePolicy(name="a", provider="any", max_concurrent_tasks=concurrent, max_daily_tasks=daily)
    admitted = 0
    while gates.capacity_gate(lane, gates.LaneUsage(occupied + admitted, starts + admitted), NOW) is None:
        admitted += 1
    assert admitted == gates.free_slots(lane, gates.LaneUsage(occupied, starts), NOW)
    assert admitted == 0 or (occupied + admitted <= concurrent and starts + admitted <= (daily or 99))
