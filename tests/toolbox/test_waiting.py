"""Every story is told of both `wait` and `watch`."""

import pytest

from tests.toolbox.support import LOG, ONE_SESSION, later, run, running, seconds_of, setting


@pytest.fixture(params=["wait", "watch"])
def follow(request, world):
    def follow(session, code=0):
        return run(world, request.param, session.id, "--timeout", 200, code=code)

    return follow


@pytest.mark.parametrize(
    ("act", "ended", "code"),
    [
        (lambda s: s.deliver(), "completed", 0),
        (lambda s: s.deliver(stuck=True), "completed", 0),
        (lambda s: s.set_state("COMPLETED"), "completed", 0),
        (lambda s: s.fail(), "failed", 1),
        (lambda s: s.propose_plan(["Read"]), "plan", 0),
        (lambda s: s.ask("Which?"), "question", 0),
        (lambda s: s.say("Halfway."), "message", 0),
        (lambda s: s.archive(), "paused", 0),
    ],
)
def test_news_ends_the_wait(world, follow, act, ended, code):
    session = running(world)
    later(world, 30, lambda: act(session))
    waited = follow(session, code)
    assert (waited["ended"], waited["waited_seconds"]) == (ended, 30)


def test_progress_and_a_plan_that_needs_nobody_do_not(world, follow):
    session = running(world, state="QUEUED")
    later(world, 30, lambda: (session.propose_plan(["Read"], wait=False), session.work(), session.message("Hurry")))
    waited = follow(session, 1)
    assert (waited["ended"], len(waited["new_activities"])) == ("timeout", 4)


@pytest.mark.parametrize(
    "before",
    [
        lambda s: s.say("Hello."),
        lambda s: s.ask("Which?"),
        lambda s: s.propose_plan(["Read"]),
        lambda s: s.deliver(stuck=True),
        lambda s: (s.ask("Which?"), s.message("Both"), s.set_state("AWAITING_USER_FEEDBACK")),
    ],
)
@pytest.mark.parametrize("first_read", ["works", "fails"])
def test_what_was_in_the_log_at_the_start_never_ends_the_wait(world, follow, before, first_read):
    session = running(world)
    before(session)
    if first_read == "fails":
        world.sandbox.fail(*LOG, status=500, times=4)
    later(world, 100, lambda: session.fail("The real news"))
    waited = follow(session, 1)
    assert [each["text"] for each in waited["new_activities"]] == ["The real news"]


def test_a_session_that_was_woken_is_waited_for_though_its_state_lags(world, follow):
    session = running(world)
    session.finish()
    session.message("More")
    session.set_state("COMPLETED")
    later(world, 10, lambda: world.sandbox.fail(*LOG, status=500, times=4))
    later(world, 100, session.finish)
    waited = follow(session)
    assert (waited["ended"], waited["waited_seconds"] >= 100) == ("completed", True)


def test_the_part_of_a_long_log_that_is_read_late_is_not_news(world, follow):
    session = running(world)
    for _ in range(120):
        session.work()
        world.wait(seconds=5)
    session.say("Old words")
    setting(world, max_activity_pages=1)
    waited = follow(session, 1)
    assert (waited["ended"], waited["session"]["last_message"], waited["new_activities"]) == (
        "timeout",
        "Old words",
        [],
    )


def test_a_session_that_is_over_ends_it_at_once(world, follow):
    session = running(world)
    session.finish()
    assert follow(session)["waited_seconds"] == 0


@pytest.mark.parametrize(("act", "ended"), [("ask", "question"), ("propose_plan", "plan")])
def test_a_second_question_or_plan_ends_it_though_the_state_is_the_same(world, follow, act, ended):
    session = running(world)
    getattr(session, act)("1")
    setting(world, watch_settle_on_message="False")
    later(world, 30, lambda: getattr(session, act)("2"))
    assert follow(session)["ended"] == ended


def test_a_mere_message_can_be_set_not_to_end_it(world, follow):
    session = running(world)
    setting(world, watch_settle_on_message="no")
    later(world, 30, lambda: session.say("Halfway."))
    assert follow(session, 1)["ended"] == "timeout"


@pytest.mark.parametrize("refused", [False, True])
def test_polls_ask_only_for_new_activities_and_do_without_that_if_refused(world, follow, refused):
    session = running(world)
    session.say("Old")
    world.jules.refuses_activity_filter = refused
    world.sandbox.after(*LOG, lambda: session.say("New, in the same instant"))
    assert [each["text"] for each in follow(session)["new_activities"]] == ["New, in the same instant"]
    assert ["filter" in call.query for call in world.calls(path="/activities")] == [False, True] + [False] * refused


def test_an_outage_does_not_end_it(world, follow):
    session = running(world)
    later(world, 10, lambda: world.sandbox.fail(*ONE_SESSION, status=503, times=None))
    later(world, 90, lambda: (world.sandbox.heal(), session.finish()))
    assert follow(session)["ended"] == "completed"


def test_an_outage_that_lasts_is_reported(world, follow):
    session = running(world)
    later(world, 10, lambda: world.sandbox.fail(*ONE_SESSION, status=503, times=None))
    assert follow(session, 1)["session"]["warning"].startswith("The last look failed")


def test_a_deleted_session_ends_it_with_an_error(world):
    session = running(world)
    later(world, 10, session.delete)
    result = world.cli("sessions", "wait", session.id)
    assert (result.code, "has no session" in result.err) == (1, True)


@pytest.mark.parametrize(("command", "interval", "budget"), [("wait", 5, 120), ("watch", 15, 1800)])
def test_the_usual_pace_and_budget(world, command, interval, budget):
    assert run(world, command, running(world).id, code=1)["ended"] == "timeout"
    assert seconds_of(world.calls(path="/activities")) == list(range(0, budget + 1, interval))


def test_watch_prints_each_activity_once(world):
    session = running(world)
    session.work("Before")
    later(world, 20, lambda: session.work("During"))
    later(world, 70, session.finish)
    assert world.cli("sessions", "watch", session.id).err.splitlines() == [
        f"Session {session.id} is IN_PROGRESS. Watching for up to 30 min.",
        "2026-10-01 09:00:30Z  progress       During",
        "2026-10-01 09:01:15Z  completed",
    ]
