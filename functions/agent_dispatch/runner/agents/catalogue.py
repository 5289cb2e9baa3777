"""The agents that the runner can run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    #: Any one of them will do. The usual one is first.
    secrets: tuple[str, ...]
    #: The variable that names another address of the model's service, such as a company's gateway.
    address: str
    #: The package by which a person installs it, and the command by which they log in.
    users_package: str
    log_in: str
    #: Its packages on npm, of which one fits the machine, and a pattern for the program's path inside that.
    packages: tuple[str, ...]
    program: str
    #: Patterns of the files that the program leaves in the working tree for itself.
    scratch: tuple[str, ...] = ()
    #: Hosts that the program always tries, and does without.
    spare_hosts: tuple[str, ...] = ()


_ALL = (
    Agent(
        "claude",
        "Claude Code",
        secrets=("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"),
        address="ANTHROPIC_BASE_URL",
        users_package="@anthropic-ai/claude-code",
        log_in="claude auth login",
        packages=("@anthropic-ai/claude-code-linux-x64", "@anthropic-ai/claude-code-linux-arm64"),
        program="claude",
        scratch=(".claude/settings.local.json", ".claude/worktrees/*"),
    ),
    Agent(
        "codex",
        "Codex",
        secrets=("OPENAI_API_KEY",),
        address="OPENAI_BASE_URL",
        users_package="@openai/codex",
        log_in="codex login",
        packages=("@openai/codex-linux-x64", "@openai/codex-linux-arm64"),
        program="vendor/*/bin/codex",
        scratch=(".codex/auth.json",),
    ),
    Agent(
        "gemini",
        "Gemini CLI",
        secrets=("GEMINI_API_KEY",),
        address="GOOGLE_GEMINI_BASE_URL",
        users_package="@google/gemini-cli",
        log_in="gemini",
        packages=("@google/gemini-cli",),
        program="bundle/gemini.js",
        spare_hosts=("www.googleapis.com",),
    ),
    Agent(
        "opencode",
        "OpenCode",
        secrets=("MODEL_API_KEY",),
        address="MODEL_BASE_URL",
        users_package="opencode-ai",
        log_in="opencode auth login",
        packages=("opencode-linux-x64", "opencode-linux-arm64"),
        program="bin/opencode",
        spare_hosts=("models.opencode.ai",),
    ),
)
AGENTS = {agent.name: agent for agent in _ALL}
