"""Proof that the checks can fail: each bug is planted in the product, and a named rule must catch it."""

from dataclasses import replace

import pytest

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.controller import observe, perform, persist
from agent_dispatch.core.admission import gates
from agent_dispatch.core.admission.allowance import Allowance
from agent_dispatch.core.admission.result import AdmissionResult
from agent_dispatch.core.attempt import on_start
from agent_dispatch.core.attempt.record import Attempt, AttemptState
from agent_dispatch.core.attempt.transitions import ATTEMPT_TABLE, Trigger
from agent_dispatch.core.issue import approval, decide
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.repository_record import WHOLE_QUEUE
from agent_dispatch.core.parent import mandate, on_steps, order, step
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.pull_request import causes, on_progress, on_round, review_threads, telling
from agent_dispatch.core.pull_request.record import Round
from agent_dispatch.core.session import snapshot
from agent_dispatch.core.session.observed import Session
from agent_dispatch.core.spend import budgets, ledger
from agent_dispatch.github import check_reader, pull_checks, sub_issues
from agent_dispatch.github.pulls import PullReader
from agent_dispatch.github.writer import GitHubWriter
from agent_dispatch.lanes import launch
from agent_dispatch.sweep.round_start import RoundStart
from agent_dispatch.sweep.start import Start
from tests.simulation.safety import Violation
from tests.simulation.simulation import Simulation


def resend_create(patch):
    def create(lane, work, send_by):
        try:
            return lane.create(work)
        except DispatchError:
            return lane.create(work)

    patch(launch, "create", create)


def skip_the_starting_commit(patch):
    change = persist.change

    def unless_starting(run, number, step):
        before = persist.read(run.store, run.repository, number)
        after = step(before)
        begins = (
            before.attempt
            and before.attempt.state is AttemptState.RESERVED
            and after.attempt.state is AttemptState.STARTING
        )
        return after if begins else change(run, number, step)

    patch(persist, "change", unless_starting)


def trust_an_expired_lease(patch):
    """Whoever once held the lease takes what it read then for the truth."""
    read = persist.read

    def take_slots(self, transaction, take=Start._take_slots):
        revision = read(transaction, self._ctx.repository, self._number).revision
        self._fresh = replace(self._fresh, record=replace(self._fresh.record, revision=revision))
        return take(self, transaction)

    patch(Start, "_take_slots", take_slots)
    from_anywhere = {(state, Trigger.ADMITTED): AttemptState.RESERVED for state in AttemptState}
    patch(ATTEMPT_TABLE, "targets", ATTEMPT_TABLE.targets | from_anywhere)


def trust_an_expired_reservation(patch):
    def begin(record, attempt_id, now, begin=on_start.begin):
        attempt = record.attempt and replace(record.attempt, id=attempt_id, state=AttemptState.RESERVED, began_at=now)
        return begin(replace(record, attempt=attempt), attempt_id, now)

    patch(on_start, "begin", begin)


def swap_the_label_order(patch):
    def remove_first(ctx, record, issue, effect, write=perform._write_labels):
        for name in effect.changes.remove:
            ctx.writer.remove_label(record.number, name)
        return write(ctx, record, issue, replace(effect, changes=replace(effect.changes, remove=())))

    patch(perform, "_write_labels", remove_first)


def believe_a_refusal(patch):
    patch(on_start, "refused", lambda *given, refused=on_start.refused: refused(*given).with_sessions(searches=()))


def ignore_edits_after_approval(patch):
    patch(approval, "_edits_since", lambda approval, issue: [])


def leave_holds_out_of_the_lanes_budget(patch):
    patch(IssueRecord, "holds_lane", property(lambda record: None))


def allow_one_review_too_many(patch):
    patch(gates, "review_gate", lambda held, policy, gate=gates.review_gate: gate(held - 1, policy))


def retry_beside_a_live_session(patch):
    patch(Attempt, "is_alive", property(lambda attempt: False))
    patch(decide, "apply_others", lambda record, *seen: record)


def never_expire_a_reservation(patch):
    patch(on_start, "has_expired", lambda attempt, now: False)


def never_edit_the_comment(patch):
    patch(GitHubWriter, "edit_comment", lambda self, comment_id, body: True)


def never_flag_twins(patch):
    patch(on_start, "flag_duplicates", lambda record, twins, now: record)


def let_one_refused_label_stop_the_queue(patch):
    def unlabelled(self, reserved, error):
        return self._interrupted(reserved, error) | AdmissionResult(waits={WHOLE_QUEUE: on_start.INTERRUPTED})

    patch(Start, "_unlabelled", unlabelled)


def keep_a_lost_repositorys_slots(patch):
    patch(gates, "still_holds", lambda attempt, now: True)
    patch(snapshot, "unreadable", lambda stored, now: stored)


def take_ended_sessions_for_dead(patch):
    patch(observe, "_ENDED_REREAD", 0)
    patch(decide, "apply_others", lambda record, *seen: record)


def forget_a_cause_that_was_sent(patch):
    def reserve(*given, reserve=on_round.reserve, **keys):
        record = reserve(*given, **keys)
        return record.with_attempt(record.attempt.following(spent=()))

    patch(on_round, "reserve", reserve)


def send_a_round_to_a_busy_session(patch):
    patch(Session, "is_working", property(lambda session: False))


def take_an_unconfirmed_round_for_unsent(patch):
    patch(RoundStart, "_unconfirmed", RoundStart._never_sent)


def ignore_max_rounds(patch):
    patch(Round, "is_automatic", property(lambda round_: False))


def overlook_comment_reviews(patch):
    def in_requests_only(thread, rules, requests_in=review_threads.requests_in):
        return [each for each in requests_in(thread, rules) if each.verdict == "changes_requested"]

    patch(review_threads, "requests_in", in_requests_only)


def take_a_posted_answer_for_refused(patch):
    def reply(self, *given, reply=GitHubWriter.reply):
        reply(self, *given)
        return False

    patch(GitHubWriter, "reply", reply)


def trust_every_reviewer(patch):
    patch(causes, "trusted_reviews", lambda pull, rules: {f"review:{each.id}": each for each in pull.reviews})


def take_a_persons_push_for_the_agents(patch):
    patch(on_progress, "_PUSHED_BY_A_PERSON", None)


def take_every_push_for_a_persons(patch):
    patch(PullReader, "commits", lambda reader, number: ())


def leave_rounds_out_of_the_daily_limit(patch):
    def starts_only(before, after, to_copy=ledger.to_copy):
        return [entry for entry in to_copy(before, after) if entry.round is None]

    patch(ledger, "to_copy", starts_only)


def count_rounds_as_starts(patch):
    patch(Allowance, "of", lambda lane, for_round: Allowance(lane.max_daily_tasks, None))


def tell_nobody_of_a_stuck_pull_request(patch):
    patch(telling, "tell_people", lambda attempt, pull, reading: reading.record)


def let_a_run_stand_for_its_twin(patch):
    def standing(reports, runs):
        return pull_checks.standing(reports, [replace(run, event="") for run in runs])

    patch(check_reader, "standing", standing)


def ignore_a_repositorys_daily_limit(patch):
    patch(Allowance, "is_used_up", lambda allowance, used: False)


def count_work_in_flight_as_free(patch):
    patch(budgets, "outstanding", lambda *given: budgets.Spend())


def allow_every_lane(patch):
    patch(Policy, "allows", lambda policy, lane: True)


def approve_steps_that_came_later(patch):
    patch(order, "_came_later", lambda *given: None)


def approve_an_outsiders_step(patch):
    patch(step, "_uncovered", lambda *given: None)


def go_on_after_a_parent_is_cancelled(patch):
    patch(mandate, "cancelled_at", lambda *given: None)


def run_steps_by_their_numbers(patch):
    def by_number(steps, in_order=order._in_order):
        return in_order(replace(steps, listed=tuple(sorted(steps.listed, key=lambda each: each.number))))

    patch(order, "_in_order", by_number)


def start_a_step_beside_one_under_way(patch):
    patch(order, "_beside", lambda *given: None)


def take_a_dropped_step_for_done(patch):
    def behind(each, earlier, steps, behind=order._behind):
        return behind(each, [other for other in earlier if other.state != "dropped"], steps)

    patch(order, "_behind", behind)


def never_call_a_step(patch):
    patch(on_steps, "_is_out_of_date", lambda *given: False)


def make_a_sub_issue_without_looking(patch):
    patch(sub_issues.Parent, "made", property(lambda parent: {}))


_FAULTS = ("create", "round", "call", "quota", "store", "crash", "freeze", "start", "sub_issue", "message")
CALM = {f"{kind}_faults": 0 for kind in _FAULTS} | {"struck_within": 10**9, "lag": 0, "repositories": 1}
CALM |= {"ci_gate": False, "daily": None, "budgets": "", "follow_up": "off", "acts": 2, "story": "", "verbs": ""}
CALM |= {"daily_rounds": None}
CROWDED = CALM | {"issues": 4, "providers": ["jules"], "verbs": "open_issue"}
REFUSED = CALM | {"create_faults": 0.9, "providers": ["jules", "devin"], "issues": 3, "verbs": "open_issue"}
ONE = CALM | {"issues": 1, "acts": 0, "slots": 3, "reviews": 4}
FROZEN = ONE | {"struck_within": 8, "freeze_seconds": [400], "story": "approve", "providers": ["jules"]}
TROUBLED = ONE | {"story": "trouble"}
SHARED_SLOT = {"repositories": 2, "slots": 1, "providers": ["actions"]}
EDITED = CROWDED | {"reviews": 1, "verbs": "edit close_or_reopen", "acts": 12}
BUSY = CROWDED | {"slots": 3, "reviews": 4, "providers": ["cursor"]}

FAMILY = ONE | {"issues": 0, "providers": ["cursor"], "verbs": "finish_step", "steps": [2]}
FAMILY |= {"authors": ["owner"], "approvers": ["maintainer"]}
PLAN = FAMILY | {"story": "ask_for_a_plan agent_plans approve_plan"}


def under_a_parent(story):
    return FAMILY | {"story": f"open_parent {story}"}


def on_a_pull_request(story, **settings):
    followed = {"follow_up": "lanes", "issues": 0, "providers": ["cursor"], "max_rounds": 1}
    return ONE | followed | {"story": f"deliver {story}"} | settings


#: Each bug, the rule that must catch it, and settings under which many seeds do. No seed is named, since any change to
#: the product's calls shifts the draws.
PLANTED = [
    (resend_create, "a second session", REFUSED),
    (skip_the_starting_commit, "never found", FROZEN | {"lag": 20, "providers": ["jules"], "create_faults": 0.6}),
    (trust_an_expired_lease, "a second session", FROZEN),
    (trust_an_expired_reservation, "a second session", FROZEN),
    (swap_the_label_order, "was removed before", CALM | {"verbs": "agent_acts"}),
    (believe_a_refusal, "a second session", REFUSED | {"lag": 3}),
    (
        ignore_edits_after_approval,
        "not approved",
        CROWDED | {"reviews": 1, "verbs": "edit close_or_reopen", "acts": 12},
    ),
    (leave_holds_out_of_the_lanes_budget, "a lane's limit", CROWDED | {"create_faults": 0.9, "lag": 20, "slots": 1}),
    (allow_one_review_too_many, "the review limit", CROWDED | {"reviews": 1, "slots": 3}),
    (retry_beside_a_live_session, "beside a live one", ONE | {"story": "ask_again"}),
    (never_expire_a_reservation, "a hold or a command was left open", FROZEN),
    (never_edit_the_comment, "the comment differs", CALM | {"verbs": "agent_acts"}),
    (never_flag_twins, "a twin was not flagged", REFUSED | {"lag": 80, "slots": 3, "reviews": 4, "create_faults": 0.6}),
    (let_one_refused_label_stop_the_queue, "kept work waiting", TROUBLED | {"troubles": ["full of labels"]}),
    (keep_a_lost_repositorys_slots, "kept work waiting", TROUBLED | SHARED_SLOT | {"troubles": ["forbidden"]}),
    (take_ended_sessions_for_dead, "woke is not followed", ONE | {"story": "agent_acts ask_again wake"}),
    (forget_a_cause_that_was_sent, "sent twice", on_a_pull_request("revise agent_revises")),
    (send_a_round_to_a_busy_session, "a round beside", on_a_pull_request("revise revise", providers=["jules"])),
    (
        take_an_unconfirmed_round_for_unsent,
        "sent twice",
        on_a_pull_request("revise butt_in", providers=["actions"], lag=20, round_faults=0.9),
    ),
    (ignore_max_rounds, "max_rounds", on_a_pull_request("fail_a_check butt_in butt_in agent_revises fail_a_check")),
    (overlook_comment_reviews, "not sent, refused or shown as open", on_a_pull_request("comment_inline")),
    (take_a_posted_answer_for_refused, "answered twice", on_a_pull_request("comment_inline butt_in agent_revises")),
    (trust_every_reviewer, "untrusted text", on_a_pull_request("butt_in butt_in butt_in")),
    (take_a_persons_push_for_the_agents, "a person's push", on_a_pull_request("push fail_a_check butt_in")),
    (take_every_push_for_a_persons, "a cause was never sent", on_a_pull_request("update_branch fail_a_check")),
    (take_every_push_for_a_persons, "a cause was never sent", on_a_pull_request("format fail_a_check")),
    (leave_rounds_out_of_the_daily_limit, "the daily limit", on_a_pull_request("revise agent_revises revise", daily=2)),
    (count_rounds_as_starts, "max_daily_rounds", on_a_pull_request("revise agent_revises revise", daily_rounds=1)),
    (count_rounds_as_starts, "a command was dropped", on_a_pull_request("revise", daily=1, daily_rounds=2)),
    (
        tell_nobody_of_a_stuck_pull_request,
        "nobody was told",
        on_a_pull_request("fail_a_check butt_in butt_in agent_revises fail_a_check"),
    ),
    (let_a_run_stand_for_its_twin, "ready was false", on_a_pull_request("twin_runs butt_in", providers=["actions"])),
    (ignore_a_repositorys_daily_limit, "a repository's daily limit", BUSY | {"budgets": "starts"}),
    (count_work_in_flight_as_free, "a repository's monthly spend", BUSY | {"budgets": "spend"}),
    (allow_every_lane, "not allowed", BUSY | {"budgets": "allowed", "providers": ["cursor", "devin"]}),
    (
        approve_steps_that_came_later,
        "it was added later",
        under_a_parent("add_step finish_step finish_step") | {"steps": [1]},
    ),
    (approve_an_outsiders_step, "an outsider wrote or edited", under_a_parent("outsider_edits finish_step")),
    (go_on_after_a_parent_is_cancelled, "its parent is not approved", under_a_parent("stop_parent finish_step")),
    (run_steps_by_their_numbers, "comes first", under_a_parent("reorder reorder finish_step") | {"steps": [3]}),
    (start_a_step_beside_one_under_way, "is under way", under_a_parent("reorder reorder")),
    (take_a_dropped_step_for_done, "was dropped", under_a_parent("drop_step")),
    (never_call_a_step, "never got its turn", under_a_parent("finish_step")),
    (make_a_sub_issue_without_looking, "made twice", PLAN | {"sub_issue_faults": 0.6}),
]


def seeds_that_break(rule, settings, seeds):
    for seed in seeds:
        try:
            Simulation(seed, **settings).run()
        except Violation as violation:
            if rule in str(violation):
                yield seed


@pytest.mark.parametrize(("plant", "rule", "settings"), PLANTED, ids=[bug[0].__name__ for bug in PLANTED])
def test_a_planted_bug_is_caught(monkeypatch, plant, rule, settings):
    plant(monkeypatch.setattr)
    seed = next(seeds_that_break(rule, settings, range(1000)), None)
    assert seed is not None
    monkeypatch.undo()
    Simulation(seed, **settings).run()
