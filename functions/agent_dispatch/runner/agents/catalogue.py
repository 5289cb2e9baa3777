"""The agents that the runner can run."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Agent:
    name: str
    title: str
    #: Any one of them will do. The usual one is first.
    secrets: tuple[str, ...]
    #: Its packages on npm, of which one fits the machine, and a pattern for the program's path inside that.
    packages: tuple[str, ...]
    program: str
    #: Patterns of the files that the program leaves in the working tree for itself.
    scratch: tuple[str, ...] = ()


_ALL = (
    Agent(
        "claude",
        "Claude Code",
        secrets=("ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"),
        packages=("@anthropic-ai/claude-code-linux-x64", "@anthropic-ai/claude-code-linux-arm64"),
        program="claude",
        scratch=(".claude/settings.local.json", ".claude/worktrees/*"),
    ),
    Agent(
        "codex",
        "Codex",
        secrets=("OPENAI_API_KEY",),
        packages=("@openai/codex-linux-x64", "@openai/codex-linux-arm64"),
        program="vendor/*/bin/codex",
        scratch=(".codex/auth.json",),
    ),
    Agent(
        "gemini",
        "Gemini CLI",
        secrets=("GEMINI_API_KEY",),
        packages=("@google/gemini-cli",),
        program="bundle/gemini.js",
    ),
    Agent(
        "opencode",
        "OpenCode",
        secrets=("MODEL_API_KEY",),
        packages=("opencode-linux-x64", "opencode-linux-arm64"),
        program="bin/opencode",
    ),
)
AGENTS = {agent.name: agent for agent in _ALL}
