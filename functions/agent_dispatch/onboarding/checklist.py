"""What a repository needs on GitHub. Each item is found done, is done with the user's consent, or is left to them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from agent_dispatch.base.errors import ConfigError, DispatchError
from agent_dispatch.base.logs import remember_secret
from agent_dispatch.base.settings import Settings
from agent_dispatch.onboarding.repository_settings import MAX_SECRET_BYTES, RepositorySettings
from agent_dispatch.workflows import Agent

_PR_TOKEN = "AGENT_PR_TOKEN"
_SUBSCRIPTION = "CLAUDE_CODE_OAUTH_TOKEN"
_SETTING = '"Allow GitHub Actions to create and approve pull requests"'


class User(Protocol):
    def agrees(self, question: str) -> bool: ...

    def secret(self, question: str) -> str:
        """Empty if none is given."""


@dataclass
class Checklist:
    user: User
    #: Hears of each item as soon as it is done.
    announce: Callable[[str], None]
    site: str
    #: None where no repository is known.
    name: str | None
    #: None where GitHub cannot be asked.
    github: RepositorySettings | None = None
    left: list[str] = field(default_factory=list)
    #: Whether a change that the user agreed to was not made.
    failed: bool = False

    def go_through(self, agent: Agent, settings: Settings, files: Mapping[str, str]) -> None:
        """`files` has the text of each file that must be on the default branch, by its path."""
        secrets, problem = None, ""
        try:
            secrets = self.github.secret_names() if self.github else None
        except DispatchError as error:
            problem = f"The secrets could not be listed. {error}"
        has_token = _PR_TOKEN in (secrets or ())
        if secrets is None:
            self._leave_secret(agent, problem)
        else:
            self._model_secret(agent, settings, secrets)
        if has_token:
            self.announce(
                f"The secret {_PR_TOKEN} exists, so the workflow can open pull requests, and CI starts on them."
            )
        else:
            self._pull_request_setting()
        self._push(files)
        if not has_token:
            self.left.append(
                "Optional: CI on an agent's pull request waits until someone with write access approves it. To let it "
                "start unapproved, on code that nobody has read, make a fine-grained token with Contents and Pull "
                f"requests read and write, and add it as a second secret: {self._set_command(_PR_TOKEN)}"
            )

    def _model_secret(self, agent: Agent, settings: Settings, existing: set[str]) -> None:
        assert self.github
        if present := [name for name in agent.secrets if name in existing]:
            return self.announce(f"The secret {present[0]} exists, and is left as it is.")
        try:
            given = self._ask_for_key(agent, settings)
            if given is None:
                return self._leave_secret(agent)
            added = self.github.add_secret(*given)
        except DispatchError as error:
            self.failed = True
            return self._leave_secret(agent, f"It could not be set. {error}")
        return self.announce(f"Set the secret {given[0]}." if added else f"The secret {given[0]} was set meanwhile.")

    def _ask_for_key(self, agent: Agent, settings: Settings) -> tuple[str, str] | None:
        name = next((name for name in agent.secrets if settings.get(name) or settings.get(f"{name}_FILE")), None)
        if name and self.user.agrees(f"Set the secret {name} in {self.name} to the {name} of this shell?"):
            value = settings.secret(name) or ""
        else:
            name = agent.secrets[0]
            what = "the key, or the token from `claude setup-token`" if _SUBSCRIPTION in agent.secrets else "the key"
            value = self.user.secret(f"To set the secret {name} in {self.name}, paste {what} (Enter skips)").strip()
            if not value:
                return None
            remember_secret(value)
            if value.startswith("sk-ant-oat") and _SUBSCRIPTION in agent.secrets:
                name = _SUBSCRIPTION  # A subscription's token does not work as an API key.
        if not (0 < len(value) <= MAX_SECRET_BYTES and value.isascii() and value.isprintable() and " " not in value):
            raise ConfigError(f"The value for {name} is empty, is over 48 KB, or holds a character that no key has.")
        return name, value

    def _leave_secret(self, agent: Agent, problem: str = "") -> None:
        task = f"Add the model's key as a secret: {self._set_command(agent.secrets[0])}"
        if _SUBSCRIPTION in agent.secrets:
            task += f"\nA subscription works too: run `claude setup-token`, and add its token as {_SUBSCRIPTION}."
        self._leave(task, problem)

    def _pull_request_setting(self) -> None:
        problem, agreed = "", False
        try:
            if self.github and self.github.allows_pull_requests():
                return self.announce(f"{_SETTING} is on.")
            if self.github and (agreed := self.user.agrees(f"Turn on {_SETTING} in {self.name}?")):
                self.github.allow_pull_requests()
                return self.announce(f"Turned on {_SETTING}.")
        except DispatchError as error:
            self.failed |= agreed
            problem = f"It could not be {'changed' if agreed else 'read'}. {error}"
        where = f"at {self.site}/{self.name}/settings/actions" if self.name else "in Settings > Actions > General"
        return self._leave(f"Turn on {_SETTING} {where}", problem)

    def _push(self, files: Mapping[str, str]) -> None:
        branch = self.github.repository.default_branch if self.github else "the default branch"
        waiting = [path for path, text in files.items() if not self._is_pushed(path, text)]
        if waiting:
            them = "them" if len(waiting) > 1 else "it"
            return self._leave(f"Commit {' and '.join(waiting)}, and push {them} to {branch}.")
        return self.announce(f"The workflow {'and its settings are' if len(files) > 1 else 'is'} on {branch}.")

    def _is_pushed(self, path: str, text: str) -> bool:
        with suppress(DispatchError):
            if self.github:
                return _plain(self.github.file(path) or "") == _plain(text)
        return False

    def _set_command(self, secret: str) -> str:
        host = "" if self.site == "https://github.com" else f"{self.site.partition('://')[2]}/"
        return f"`gh secret set {secret}{f' --repo {host}{self.name}' if self.name else ''}`"

    def _leave(self, task: str, problem: str = "") -> None:
        self.left.append(f"{task}\n{problem}" if problem else task)


def _plain(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n")
