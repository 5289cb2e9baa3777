"""The conformance suite on the local lane, with real sessions. What is about a provider's HTTP API cannot apply."""

import pytest

from tests.lanes import test_conformance_dispatch as dispatch
from tests.lanes import test_conformance_port as port
from tests.lanes import test_conformance_rounds as rounds
from tests.lanes.driver import Driver
from tests.local_lane.world import local_world

attempt = rounds.attempt

test_create = port.test_create_makes_one_session_with_the_prompt
test_find = port.test_find_gives_no_other_attempts_session
test_listed_when_finished = port.test_a_finished_and_archived_session_is_still_listed
test_states = port.test_states
test_delivery = port.test_a_delivery_names_its_pull_request_or_its_branch
test_missing = port.test_a_session_that_does_not_exist_is_none
test_renamed = port.test_a_session_is_still_read_and_found_after_the_repository_is_renamed
test_cancel = port.test_cancel_works_exactly_where_it_is_declared
test_message = port.test_a_message_arrives_exactly_where_it_is_declared
test_plan = port.test_a_plan_is_approved_exactly_where_it_is_declared
test_repeated_create = port.test_a_repeated_create_is_harmless_exactly_where_it_is_declared
test_check = port.test_check_passes_and_changes_nothing
test_round = rounds.test_a_round_adds_one_commit_to_the_same_pull_request
test_answers_unasked = rounds.test_who_answers_unasked
test_start_to_close = dispatch.test_from_start_to_pull_request_to_close
test_quarantine = dispatch.test_a_failure_is_quarantined_until_a_maintainer_retries
test_lost_store = dispatch.test_a_lost_store_starts_nothing_twice
test_closing = dispatch.test_closing_the_issue_cancels_where_the_lane_can
test_retry = dispatch.test_a_retry_never_runs_beside_a_live_session


class LocalDriver(Driver):
    provider, service = "local", "github"

    def __init__(self, world):
        self.world, self.sandbox, self.agent, self.can = world, world.sandbox, self, world.lane.capabilities

    @property
    def sessions(self):
        return self.world.puppets


@pytest.fixture
def world(tmp_path, asked_policy):
    with local_world(tmp_path, **asked_policy) as world:
        yield world


@pytest.fixture
def driver(world):
    return LocalDriver(world)


def test_the_model_is_asked_for_only_when_one_is_named(driver):
    port.test_the_model_is_asked_for_only_when_one_is_named(driver)


def test_one_round_is_not_taken_for_another(attempt):
    rounds.test_one_round_is_not_taken_for_another(attempt)


def test_pages_hold_every_session_once_and_newest_first(driver, monkeypatch):
    monkeypatch.setattr("agent_dispatch.lanes.local.lane._PAGE", 2)
    made = [driver.start() for _ in range(3)]
    assert len(driver.pages()) == 2
    assert [(row.marker, row.id) for row in driver.listed()] == [(marker, each.id) for marker, each in made[::-1]]


@pytest.mark.parametrize("meanwhile", ["close", "push"])
def test_a_round_whose_pull_request_closed_or_moved_pushes_nothing(world, driver, attempt, meanwhile):
    attempt.send()
    attempt.session.work()
    attempt.pull.close() if meanwhile == "close" else world.git.commit({"theirs": "1"}, branch=attempt.pull.head)
    head = attempt.pull.sha
    attempt.session.revise()
    assert (driver.get(attempt.session).state, world.git.bare.tip(attempt.pull.head)) == ("FAILED", head)
