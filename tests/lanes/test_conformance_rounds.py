"""What every adapter owes a round, against the fake of its provider."""

from dataclasses import replace

import pytest

from agent_dispatch.base.errors import ServiceError
from agent_dispatch.core.session.observed import SessionState
from agent_dispatch.lanes import launch
from agent_dispatch.lanes.errors import Backpressure, Outdated, Refusal
from agent_dispatch.lanes.port import RoundWork, Target, Work
from agent_dispatch.sandbox.github.runs import AGENT_INPUTS
from tests.lanes.catalogue import BACKPRESSURE
from tests.lanes.driver import having
from tests.support import jules

NAME = "round-1-a1b2c3"


def only(*providers):
    return pytest.mark.parametrize("provider", providers)


class Delivered:
    """An attempt with an open pull request, and the round that is due on it."""

    def __init__(self, driver):
        self.driver = driver
        self.marker, self.first = driver.start()
        self.pull = self.first.deliver()
        driver.world.wait(minutes=1)
        self.turn = driver.get(self.first).turn
        self.target = Target(self.pull.number, self.pull.head, self.pull.base, self.pull.sha)
        self.prompt = f"{self.marker} {NAME}\n\nThe check `test` failed."

    def send(self, **changes):
        work = Work(self.driver.repository, self.marker, f"{self.marker} {NAME} Fix a typo", self.prompt)
        round_ = RoundWork(work, NAME, self.first.id, self.target)
        sent = launch.send_round(self.driver.lane, replace(round_, **changes))
        self.driver.world.wait(minutes=1)
        return sent

    @property
    def session(self):
        return self.driver.agent.sessions[-1]

    @property
    def received(self):
        return [text for session in self.driver.agent.sessions for text in session.rounds]

    def found(self, name=NAME):
        driver = self.driver
        if driver.can.session_per_round:
            return any((each.marker, each.round) == (self.marker, name) for each in driver.listed())
        return driver.lane.has_round(driver.repository, self.first.id, name, self.turn)


@pytest.fixture
def attempt(driver):
    return Delivered(driver)


def test_a_round_adds_one_commit_to_the_same_pull_request(driver, attempt):
    assert not attempt.found()
    sent = attempt.send()
    assert (sent.id, sent.alive, sent.marker) == (attempt.session.id, True, attempt.marker)
    assert (sent.id != attempt.first.id) is driver.can.session_per_round
    assert sent.round == driver.get(sent).round == (NAME if driver.can.session_per_round else None)
    assert attempt.received == [attempt.prompt] and attempt.found() and driver.get(sent).alive

    attempt.session.revise()
    ended = driver.get(sent)
    assert (ended.state, ended.turn) == (SessionState.COMPLETED, sent.turn)
    assert ended.pull_request_urls == (attempt.pull.url,) or ended.branch == attempt.pull.head
    assert driver.world.repo.pull_requests == [attempt.pull]
    assert [commit.by for commit in attempt.pull.commits[1:]] == [attempt.session.bot]


@pytest.mark.parametrize("arrived", [True, False])
def test_a_round_whose_reply_is_lost_is_not_repeated_and_is_found_only_if_it_arrived(driver, attempt, arrived):
    driver.sandbox.fail(*driver.agent.round_call, status=503, after_effect=arrived)
    with pytest.raises(ServiceError) as raised:
        attempt.send()
    driver.world.wait(minutes=1)
    assert not isinstance(raised.value, Refusal)
    assert (len(attempt.received), attempt.found()) == (arrived, arrived)


def test_a_provider_at_its_limit_refuses_a_round(driver, attempt):
    fault = BACKPRESSURE[driver.provider]
    driver.sandbox.fail(*driver.agent.round_call, status=fault.status, json=fault.json, headers=fault.headers)
    with pytest.raises(Backpressure):
        attempt.send()
    assert attempt.received == []


@jules.on_its_lane
@only("actions", "copilot", "devin", "jules")
def test_one_round_is_not_taken_for_another(attempt):
    attempt.send()
    assert not attempt.found("round-2-a1b2c3") and not attempt.found("round-1-a1b2")


@jules.on_its_lane
@only("devin", "jules")
def test_an_agent_that_quotes_a_round_has_not_received_it(attempt):
    attempt.first.say(attempt.prompt)
    assert not attempt.found()


@only(*having("session_per_round", False))
def test_a_look_that_fails_does_not_say_that_the_round_is_absent(driver, attempt):
    driver.fail_reads(status=503)
    with pytest.raises(ServiceError):
        attempt.found()


@only(*having("session_per_round", False))
def test_a_round_that_changes_nothing_leaves_the_agents_words(driver, attempt):
    words = "The check fails on the base too."
    assert attempt.send().state is SessionState.IN_PROGRESS
    if driver.provider == "cursor":
        attempt.session.finish(result=words)
    else:
        attempt.session.finish()
        attempt.session.say(words)
    ended = driver.get(attempt.session)
    assert (ended.state, ended.note) == (SessionState.COMPLETED, words)
    assert ended.pull_request_urls == (attempt.pull.url,) and attempt.pull.sha == attempt.target.head


@jules.on_its_lane
@pytest.mark.parametrize(("provider", "state"), [("devin", ("running", "finished")), ("jules", ("COMPLETED",))])
def test_a_state_that_lags_behind_a_round_does_not_end_it(driver, attempt, state):
    attempt.send()
    attempt.session.set_state(*state)
    assert driver.get(attempt.session).state is SessionState.IN_PROGRESS


@jules.on_its_lane
def test_who_answers_unasked(driver, attempt):
    expected = {"ci", "review", "threads"} if driver.provider in ("devin", "jules") else set()
    assert driver.lane.answers_itself(driver.repository, attempt.pull.number) == expected


@only("actions")
@pytest.mark.parametrize("conflicts", [False, True])
def test_a_run_is_given_the_head_and_a_base_that_conflicts(attempt, conflicts):
    attempt.send(target=replace(attempt.target, branch="renamed", merge_base=conflicts))
    assert attempt.session.run.inputs == {
        "marker": f"{attempt.marker} {NAME}",
        "issue_number": str(attempt.marker.number),
        "branch": "renamed",
        "prompt": attempt.prompt,
        "head_sha": attempt.pull.sha,
    } | ({"merge_base": attempt.pull.base} if conflicts else {})


@only("actions")
def test_a_workflow_of_four_inputs_takes_an_answer_but_is_outdated_for_a_revision(driver, attempt):
    driver.world.repo.workflows["agent.yml"].inputs = AGENT_INPUTS
    with pytest.raises(Outdated) as raised:
        attempt.send(target=replace(attempt.target, merge_base=True))
    assert "`head_sha` and `merge_base`" in str(raised.value) and attempt.received == []
    assert attempt.send(target=None).round == NAME
    assert attempt.session.run.inputs["branch"] == attempt.marker.branch


@only("actions")
@pytest.mark.parametrize("meanwhile", ["close", "push"])
def test_a_run_whose_pull_request_closed_or_moved_pushes_nothing(driver, attempt, meanwhile):
    attempt.send()
    getattr(attempt.pull, meanwhile)()
    head = attempt.pull.sha
    attempt.session.revise()
    assert (driver.get(attempt.session).state, attempt.pull.sha) == (SessionState.FAILED, head)


@only("copilot")
def test_a_task_for_a_closed_pull_request_starts_afresh_and_opens_no_other(driver, attempt):
    attempt.pull.close()
    attempt.send()
    assert attempt.session.deliver() is None
    assert driver.get(attempt.session).branch not in (None, attempt.pull.head)


@only("copilot")
def test_agent_merge_owns_what_it_is_allowed_to_do(driver, attempt):
    def owned():
        return driver.lane.answers_itself(driver.repository, attempt.pull.number)

    driver.agent.agent_merge = ["fix_ci", "something_new"]
    assert owned() == {"ci"}
    driver.agent.agent_merge = ["fix_ci", "resolve_merge_conflicts"]
    assert owned() == {"ci", "conflict"}
    driver.sandbox.fail("github", "GET", "agent-merge", status=403)
    assert owned() == set()
    driver.sandbox.fail("github", "GET", "agent-merge", status=503, times=None)
    with pytest.raises(ServiceError):
        owned()


@only("cursor")
def test_a_busy_agent_refuses_a_round(attempt):
    attempt.first.message("Rename it too.")
    with pytest.raises(Refusal, match="while the agent works"):
        attempt.send()
    assert attempt.received == []
