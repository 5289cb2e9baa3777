"""How a repository wants its commits and pull requests, read before the model is paid."""

import json
import re
from contextlib import suppress
from urllib.parse import quote

from agent_dispatch.core.model.runner_settings import RunnerSettings
from agent_dispatch.core.text.characters import visible_characters
from agent_dispatch.core.text.fences import fenced
from agent_dispatch.runner import account
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.git import Git
from agent_dispatch.runner.github import GitHub, GitHubFailed, PullRequest
from agent_dispatch.runner.publish import body, signing
from agent_dispatch.runner.task import Task

_SUBJECTS = 15
_MAX_QUOTED_CHARACTERS = 10_000
_MAX_TEMPLATES = 4
#: In GitHub's order of preference. The second kind is a folder of templates to choose from.
_TEMPLATE_PATHS = [
    re.compile(rf"{folder}pull_request_template{ending}", re.IGNORECASE)
    for ending in (r"(\.(md|markdown|txt))?", r"/[^/]+\.(md|markdown|txt)")
    for folder in (r"\.github/", "", "docs/")
]


def briefing(task: Task, git: Git, github: GitHub, settings: RunnerSettings, pull: PullRequest | None) -> str:
    """What to add to the agent's prompt. Raises `RunFailed` if its work could not be merged for want of a signature."""
    _check_that_we_can_sign(github, pull.base if pull else task.default_branch, task.branch)
    parts = [account.instructions(in_round=task.head is not None)]
    if subjects := _recent_subjects(task, git, github):
        parts += ["Write the title and the commit's subject in the style of these recent ones:", _quoted(subjects)]
    if settings.sign_off:
        parts.append("This repository wants a Signed-off-by line. Write none: the right one is added.")
    if templates := _templates(task, git) or _owners_template(github):
        which = "this template" if len(templates) == 1 else "whichever of these templates fits best"
        parts.append(f"Write the description in {which}. Keep its headings, and tick only what you did:")
        parts += map(_quoted, templates)
    if pull:
        parts += ["The pull request's present title:", _quoted(pull.title)]
        if description := body.description_in(pull.body):
            parts += ["Its present description:", _quoted(description)]
    return "\n\n".join(parts)


def _check_that_we_can_sign(github: GitHub, *branches: str) -> None:
    with suppress(GitHubFailed):
        if (branch := signing.required_by(github, *branches)) and github.person():
            raise RunFailed(f"The agent was not started. {signing.needs_a_bot(branch)}")


def _recent_subjects(task: Task, git: Git, github: GitHub) -> str:
    """GitHub is asked because the checkout may hold a single commit."""
    messages = git.paths("log", "-z", "--no-merges", f"-{_SUBJECTS}", "--format=%s", task.default_commit, "--")
    if len(messages) < _SUBJECTS:
        with suppress(GitHubFailed):
            listed = github.get(f"commits?sha={quote(task.default_commit)}&per_page={3 * _SUBJECTS}")
            messages = [each["commit"]["message"] for each in listed if len(each["parents"]) < 2]
    # A squash adds the pull request's number, which the agent would make up.
    subjects = [re.sub(r" \(#\d+\)$", "", message.partition("\n")[0][:200].strip()) for message in messages]
    return "\n".join(subjects[:_SUBJECTS])


def _templates(task: Task, git: Git) -> list[str]:
    listed = git.paths("ls-tree", "-r", "-z", task.default_commit)
    named = [entry for entry in listed if entry.startswith("100") and "pull_request_template" in entry.lower()]
    paths = [entry.partition("\t")[2] for entry in named]
    for pattern in _TEMPLATE_PATHS:
        files = [git.file(task.default_commit, path) or b"" for path in paths if pattern.fullmatch(path)]
        texts = [content.decode("utf-8-sig", errors="replace") for content in files[:_MAX_TEMPLATES]]
        if found := [text for text in texts if text.strip()]:
            return found
    return []


def _owners_template(github: GitHub) -> list[str]:
    """A repository with no template inherits that of its owner's public repository `.github`."""
    with suppress(GitHubFailed):
        owner = json.dumps(github.repository.split("/")[0])
        query = f'{{ repository(owner: {owner}, name: ".github") {{ pullRequestTemplates {{ body }} }} }}'
        found = github.graphql(query)["repository"]["pullRequestTemplates"] or []
        return [template["body"] for template in found[:_MAX_TEMPLATES] if template["body"]]
    return []


def _quoted(text: str) -> str:
    return fenced(visible_characters(text[:_MAX_QUOTED_CHARACTERS]).strip())
