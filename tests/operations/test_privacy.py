"""Nothing that an operator types on their machine reaches GitHub."""

import pytest


def published(issue):
    return " ".join(comment.body for comment in issue.comments)


@pytest.mark.parametrize("target", [[], ["acme/app"], ["acme/a*"], ["actions"]])
def test_github_is_told_only_that_it_is_paused(world, target):
    assert world.cli("pause", *target, "--by", "grace", "--note", "key leaked").code == 0
    issue = world.approved()
    world.serve(minutes=5)
    assert "An operator has paused" in published(issue)
    assert [word for word in ("grace", "leaked", "a*") if word in published(issue)] == []
    assert "grace paused" in (told := world.cli("explain", "acme/app#1", "--json").json["message"]) and "leaked" in told


@pytest.mark.parametrize("verb", ["cancel", "retry"])
def test_a_typed_name_is_in_the_log_and_not_on_the_issue(world, verb):
    issue, _ = world.started()
    assert world.cli(verb, "acme/app#1", "--by", "grace").code == 0
    assert "an operator asked" in published(issue) and "grace" in world.cli("log").out
    assert [call for call in world.writes if b"grace" in call.body] == []
