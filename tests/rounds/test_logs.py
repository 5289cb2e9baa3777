"""Whatever is cut from the evidence of failed checks is said, to the agent and to the person."""

from agent_dispatch.github import log_excerpt


def test_logs_and_checks_past_the_limits_are_named(story):
    for number in range(12):
        story.pull.check(f"job{number}", log=f"FAILED test_{number}")
    story.settle()
    (prompt,) = story.rounds
    assert (prompt.count("FAILED test_"), prompt.count("Its log is left out.")) == (3, 7)
    assert all(f"job{number}" in prompt for number in range(12))
    assert "Not sent: the log of `job" in story.comment


def test_a_log_that_is_too_long_gives_its_failures_so_far_and_says_so(story, monkeypatch):
    monkeypatch.setattr(log_excerpt, "_MAX_BYTES", 2**17)
    story.fail(log="FAILED test_early\n" + "noise\n" * 10_000)
    assert "FAILED test_early" in story.rounds[0] and "The log is too long" in story.rounds[0]
    assert "Not sent: the end of the log of `test`" in story.comment
