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
