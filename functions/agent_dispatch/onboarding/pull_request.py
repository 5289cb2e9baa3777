"""The pull request that sets a repository up: the files that `init` writes in a clone, made through GitHub's API."""

from dataclasses import dataclass, field
from typing import Literal

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.core.model import settings_file
from agent_dispatch.github.api import GitHubError, checked
from agent_dispatch.github.git_data import Commit, GitData, Tree
from agent_dispatch.onboarding import settings_plan, summary, workflow_file
from agent_dispatch.onboarding.project import detect
from agent_dispatch.transport.models import Wire, parse
from agent_dispatch.workflows import VERSION, Agent

#: One name, so that a second run finds the work of the first.
BRANCH = f"agent-dispatch-setup-v{VERSION}"
#: A tree, a commit, a branch and the pull request.
WRITES = 4
_TITLE = "Set up agent-dispatch"
_ABOUT = "These files let a coding agent work on the issues that a maintainer approves, and prove its changes."
_MESSAGE = f"{_TITLE}\n\n{_ABOUT}"
_IN_A_CLONE = "Run init in a clone of it."


class _Pull(Wire):
    html_url: str
    state: str


@dataclass(frozen=True)
class SetUp:
    git: GitData
    agent: Agent
    #: `branch_made` is what an interrupted run leaves.
    stage: Literal["to_make", "branch_made", "open", "up_to_date"]
    base: Commit
    #: Those that change, by path.
    files: dict[str, str] = field(default_factory=dict)
    #: What was chosen and from which file, and what a person must still do to the files.
    choices: tuple[str, ...] = ()
    left: tuple[str, ...] = ()
    url: str | None = None


def plan(git: GitData, asked: str | None) -> SetUp:
    """It only reads. Raises `ConfigError` rather than replace what somebody wrote."""
    base = git.tip(git.repository.default_branch)
    if base is None:
        raise ConfigError("It has no commit yet.")
    tree = git.tree(base)
    project = detect(tree.files(), tree.read)
    settings = settings_plan.plan(_existing(tree, settings_file.PATH), project)
    earlier = _workflow(tree)
    workflow = workflow_file.plan(earlier.replace("\r\n", "\n"), asked, project, settings)
    if workflow.keeps_copy:
        raise ConfigError(f"{workflow_file.PATH} has edits of your own, which an update would drop. {_IN_A_CLONE}")
    files, choices = {}, []
    if settings.added:
        files[settings_file.PATH] = settings.content.decode()
        choices += [settings_file.PATH, *summary.of_commands(project, settings)]
    if workflow.writes:
        files[workflow_file.PATH] = workflow.text.replace("\n", "\r\n" if "\r\n" in earlier else "\n")
        choices += [f"{workflow_file.PATH}, for {workflow.agent.title}", *summary.of_toolchains(workflow.toolchains)]
    left = (*settings.left, *workflow.left)
    if not files:
        return SetUp(git, workflow.agent, "up_to_date", base, left=left)
    pulls = _pull_requests(git)
    if url := next((pull.html_url for pull in pulls if pull.state == "open"), None):
        return SetUp(git, workflow.agent, "open", base, left=left, url=url)
    if tip := git.tip(BRANCH):
        _require_unfinished(git, tip, files, pulls)
    return SetUp(git, workflow.agent, "branch_made" if tip else "to_make", base, files, tuple(choices), left)


def _existing(tree: Tree, path: str) -> bytes:
    if not tree.is_ordinary(path):
        raise ConfigError(f"{path} is behind a symbolic link, or is no file. Make it an ordinary file.")
    return tree.content(path)


def _workflow(tree: Tree) -> str:
    try:
        return _existing(tree, workflow_file.PATH).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise ConfigError(f"{workflow_file.PATH} is not UTF-8 text. Save it as UTF-8.") from None


def _pull_requests(git: GitData) -> list[_Pull]:
    """From our branch, the newest first."""
    owner = git.repository.name.partition("/")[0]
    reply = git.get("/pulls", head=f"{owner}:{BRANCH}", state="all")
    return parse(list[_Pull], checked(reply, "looking for an earlier pull request"))


def _require_unfinished(git: GitData, tip: Commit, files: dict[str, str], pulls: list[_Pull]) -> None:
    """A branch is taken over only if it holds what would be written now, and nobody has turned it down."""
    start_over = f"For a new pull request, delete the branch {BRANCH}."
    if pulls:
        raise ConfigError(f"{pulls[0].html_url} is closed. {start_over}")
    tree = git.tree(tip)
    if tip.message != _MESSAGE or any(tree.content(path) != text.encode() for path, text in files.items()):
        raise ConfigError(f"Its branch {BRANCH} holds other work, which is left as it is. {start_over}")


def open_pull_request(planned: SetUp) -> str:
    """Returns its address. After any failure, `plan` again."""
    git = planned.git
    if planned.stage == "to_make":
        git.new_branch(BRANCH, planned.base, _new_tree(planned), _MESSAGE)
    reply = git.post("/pulls", title=_TITLE, head=BRANCH, base=git.repository.default_branch, body=_body(planned))
    return parse(_Pull, checked(reply, "opening the pull request")).html_url


def _new_tree(planned: SetUp) -> str:
    try:
        return planned.git.new_tree(planned.base, planned.files)
    except GitHubError as error:
        if error.status not in (403, 404):  # GitHub answers 404 to a classic token without the scope.
            raise
        raise ConfigError(
            f"GitHub refused the files ({error.status}). A token needs the `workflow` scope, which "
            "`gh auth refresh -s workflow` adds; a fine-grained one needs Contents and Workflows, read and write."
        ) from None


def _body(planned: SetUp) -> str:
    """The choices quote the project's files, so they are set as code, where they mention and close nothing."""

    def as_code(lines: tuple[str, ...]) -> str:
        return "\n".join(f"    {line}" for line in "\n".join(lines).splitlines())

    parts = [_ABOUT, "Check the commands, which were chosen from the project's files and have not been run:"]
    parts.append(as_code(planned.choices))
    if planned.left:
        parts += ["Left to do:", as_code(planned.left)]
    parts.append(f"The workflow needs the secret `{planned.agent.secrets[0]}`, and the right to create pull requests.")
    return "\n\n".join(parts)
