from datetime import timedelta

import httpx
import pytest

from agent_dispatch.base.errors import DispatchError, QuotaSpent, ServiceError
from agent_dispatch.base.settings import Settings
from agent_dispatch.core.parent.new_issue import NewIssue, key_of
from agent_dispatch.github import sub_issues
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.sub_issues import MadeIssue
from agent_dispatch.github.writer import GitHubWriter, PretendingWriter
from agent_dispatch.sandbox import Sandbox, VirtualClock
from tests.sandbox.contract import assert_valid_query

STEP = NewIssue("plan/1", "Add the column", "Make it nullable.")


def named(repo):
    return Repository(repo.full_name, repo.id)


class Scene:
    def __init__(self, as_app):
        clock = VirtualClock()
        self.sandbox = Sandbox(clock)
        self.github = self.sandbox.github
        self.repo, self.other = (self.github.add_repository(name, private=True) for name in ("acme/app", "acme/web"))
        self.parent = self.repo.open_issue("The whole plan")
        env = self.sandbox.env
        if as_app:
            app = self.github.apps.add()
            app.install(self.repo, self.other)
            env = env | app.env
        self.api = GitHubApi(Settings(env), httpx.Client(transport=self.sandbox.transport()), clock)
        self.writer = GitHubWriter(self.api, named(self.repo), lambda: None)

    def make(self, new=STEP, home=None):
        return self.writer.make_sub_issue(self.parent.number, new, home and named(home))

    @property
    def writes(self):
        return sum(call.writes for call in self.sandbox.calls)


@pytest.fixture(params=["token", "app"])
def scene(request):
    return Scene(as_app=request.param == "app")


@pytest.mark.parametrize("text", [sub_issues.PARENT_QUERY, sub_issues.HOME_QUERY, sub_issues.CREATE_MUTATION])
def test_github_would_accept_it(text):
    assert_valid_query(text)


def test_a_sub_issue_and_its_link_take_one_write_and_a_repeat_none(scene):
    assert scene.make() == scene.make() == MadeIssue("acme/app", 2, "https://github.com/acme/app/issues/2")
    [step] = scene.parent.sub_issues
    assert (step.title, key_of(step.body), scene.writes) == (STEP.title, STEP.key, 1)
    assert step.body.endswith(f"\n{STEP.body}")
    assert sub_issues.read_parent(scene.api, named(scene.repo), 1).made == {STEP.key: scene.make()}


@pytest.mark.parametrize("after_effect", [True, False])
@pytest.mark.parametrize(
    "fault",
    [{"drop": True}, {"status": 502}, {"status": 200, "json": {"errors": [{"message": "Something went wrong"}]}}],
)
def test_it_is_made_once_in_another_private_repository_whatever_became_of_the_reply(scene, fault, after_effect):
    scene.sandbox.fail("github", "POST", "/graphql", writes=True, after_effect=after_effect, **fault)
    with pytest.raises(ServiceError) as caught:
        scene.make(home=scene.other)
    assert not caught.value.permanent
    assert scene.make(home=scene.other).repository == "acme/web"
    assert list(scene.other.issues.values()) == scene.parent.sub_issues
    assert len(scene.parent.sub_issues) == 1


@pytest.mark.parametrize("fate", ["closed", "removed", "transferred"])
def test_what_a_person_put_away_is_not_made_again(scene, fate):
    scene.make()
    [step] = scene.parent.sub_issues
    {
        "closed": lambda: step.close(reason="not_planned"),
        "removed": lambda: scene.parent.remove_sub_issue(step),
        "transferred": lambda: step.transfer(scene.other),
    }[fate]()
    scene.make()
    assert scene.writes == 1


def test_a_key_counts_only_from_us_and_only_at_the_start(scene):
    scene.parent.open_sub_issue("Forged", STEP.marked_body, author="triager")
    scene.make(NewIssue("plan/0", "Quotes the next", STEP.marked_body))
    assert scene.make().number == 4


def test_the_101st_is_refused_without_a_write_and_the_100th_is_still_found(scene):
    for _ in range(99):
        scene.parent.open_sub_issue("Done").close()
    last = scene.make()
    with pytest.raises(ServiceError, match="acme/app#1 has 100 sub-issues, closed ones included") as caught:
        scene.make(NewIssue("plan/2", "One more", ""))
    assert (caught.value.permanent, scene.make(), scene.writes) == (True, last, 1)


def test_refusals_name_their_cause(scene):
    scene.other.archived = True
    refused = {
        "one owner": lambda: scene.make(home=scene.github.add_repository("rival/app")),
        "acme/web .*archived": lambda: scene.make(home=scene.other),
        "Title is too long": lambda: scene.make(NewIssue("long", "x" * 257, "")),
        "no issue acme/app#9": lambda: scene.writer.make_sub_issue(9, STEP),
    }
    for said, make in refused.items():
        with pytest.raises(ServiceError, match=said) as caught:
            make()
        assert caught.value.permanent
    assert not scene.parent.sub_issues


def test_nothing_is_made_in_a_repository_that_took_over_the_name(scene):
    meant = named(scene.other)
    scene.other.rename("site")
    usurper = scene.github.add_repository("acme/web")
    with pytest.raises(DispatchError, match="acme/web"):
        scene.writer.make_sub_issue(1, STEP, meant)
    assert not usurper.issues


def test_a_caller_that_stalled_past_its_turn_sends_nothing(scene):
    clock = scene.api.clock
    send_by = clock.now() + timedelta(minutes=2)
    scene.sandbox.after("github", "POST", "/graphql", lambda: clock.advance(minutes=3))
    with pytest.raises(ServiceError, match="stalled") as caught:
        scene.writer.make_sub_issue(1, STEP, send_by=send_by)
    assert (caught.value.permanent, scene.writes) == (False, 0)


def test_a_spent_quota_is_no_refusal(scene):
    scene.sandbox.fail(
        "github", "POST", "/graphql", writes=True, status=200, json={"errors": [{"type": "RATE_LIMITED"}]}
    )
    with pytest.raises(QuotaSpent):
        scene.make()


def test_an_apps_token_writes_beyond_one_repository_only_for_a_sub_issue_elsewhere():
    scene = Scene(as_app=True)

    def scopes():
        return [each.repository_ids for each in scene.github.apps.issued if each.allows("issues", "write")]

    scene.make()
    assert scopes() == [{scene.repo.id}]
    scene.make(NewIssue("web", "There", ""), scene.other)
    assert scopes() == [{scene.repo.id}, None]


def test_an_issue_is_opened_and_closed_as_completed(scene):
    issue = scene.repo.issues[scene.writer.open_issue(STEP).number]
    scene.writer.close_issue(issue.number, "completed")
    assert (issue.parent, issue.state, issue.now.state_reason) == (None, "closed", "completed")


def test_pretending_writes_nothing(scene):
    writer = PretendingWriter(scene.api, named(scene.repo), lambda: None)
    writer.close_issue(1, "completed")
    assert (writer.make_sub_issue(1, STEP), writer.open_issue(STEP), scene.writes) == (None, None, 0)
