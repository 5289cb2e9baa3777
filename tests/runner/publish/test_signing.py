"""Sign-offs and signatures."""

import pytest

from tests.runner.github_server import BOT_EMAIL
from tests.runner.publish.run import BRANCH, account
from tests.runner.publish.test_opening import EDIT, EVERY_KIND_OF_CHANGE, WORKFLOW

SIGN_OFF = "echo 'sign_off: true' > .github/agent-dispatch.yml"


def is_signed(run):
    return "\ngpgsig " in run.git(f"cat-file -p {BRANCH}")


def author_and_trailers(run):
    return run.git(f"log -1 --format='%an <%ae>%n%(trailers)' {BRANCH}").splitlines()


@pytest.mark.parametrize(
    ("token", "github", "author"),
    [
        ("job-token", {}, f"github-actions[bot] <{BOT_EMAIL}>"),
        ("user-token", {}, "Mona <7+mona@users.noreply.github.example>"),
        ("job-token", {"signatures": {"main": "ruleset"}}, f"github-actions[bot] <{BOT_EMAIL}>"),
        ("job-token", {"signatures": {"main": "ruleset"}, "bot_email": "9@ghe"}, "github-actions[bot] <9@ghe>"),
    ],
)
def test_the_sign_off_names_the_commits_author_and_nobody_else(run, token, github, author):
    run.push(SIGN_OFF)
    run.token = token
    run.github(**github)
    run.both(EDIT, says=account(commit="Say two\n\nWhy.\n---\nMore.\n\nSigned-off-by: Linus <l@example.com>"))
    assert author_and_trailers(run) == [author, f"Signed-off-by: {author}"]
    run.round("echo 'sign_off: false' > .github/agent-dispatch.yml")
    run.round("echo three > app.txt")
    assert author_and_trailers(run) == [author, f"Signed-off-by: {author}"]


@pytest.mark.parametrize("settings", ["", "sign_off: [oops"])
def test_only_the_default_branch_can_ask_for_a_sign_off_and_an_invalid_file_loses_no_work(run, settings):
    run.push(f"echo '{settings}' > .github/agent-dispatch.yml")
    assert run.both(SIGN_OFF).outcome == "changed" and "Signed-off-by" not in run.message


@pytest.mark.parametrize("rules", [{"main": "ruleset"}, {"main": "classic"}, {BRANCH: "ruleset"}])
def test_github_signs_every_kind_of_change_where_that_is_required(run, rules):
    run.github(signatures=rules)
    run.pr_token = "user-token"
    assert run.both(EVERY_KIND_OF_CHANGE, says=account()).proof.commit == run.tip()
    assert is_signed(run) and run.git(f"rev-parse {BRANCH}^{{tree}}") == run.tree
    assert run.message == "fix(app): say two\n\nOne was wrong."
    assert run.git("for-each-ref --format='%(refname:short)'").split() == [BRANCH, "main"]
    # The push that starts CI is the optional token's.
    assert run.github()["pushes"][-1] == "user-token"


def test_rounds_and_merges_are_signed_though_the_bases_workflows_have_changed(run):
    run.github(signatures={"main": "classic"})
    run.both(EDIT)
    run.push(f"{WORKFLOW}; echo uno > app.txt")
    assert run.round("echo three > app.txt").outcome == "changed" and is_signed(run)
    run.merge_base = "main"
    assert run.round("echo dos > app.txt").outcome == "changed" and is_signed(run)
    assert run.publish().proof.commit == run.tip() and run.parents(BRANCH) == [run.head, run.tip("main")]


def test_a_plan_without_rulesets_needs_no_signature(run):
    run.github(rulesets=False)
    assert run.both(EDIT).outcome == "changed" and not is_signed(run)


@pytest.mark.parametrize(
    ("token", "cause"), [("user-token", "not for a person's"), ("job-token", "web commit signing")]
)
def test_nothing_is_pushed_unsigned_where_a_signature_is_required(run, token, cause):
    run.token = token
    run.github(signatures={"main": "classic"}, signs=False)
    result = run.both(EDIT)
    assert cause in result.summary and result.fault == "not_published"
    assert run.git("for-each-ref --format='%(refname:short)'") == "main"
