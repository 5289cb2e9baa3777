"""OpenCode. It has no limit that stops it, so this counts its steps and their cost."""

import json
import re
from collections.abc import Mapping
from typing import Any

from agent_dispatch.runner.agents.codex import CHATGPT
from agent_dispatch.runner.agents.makers import MAX_TURNS, MakersProgram, Options
from agent_dispatch.runner.agents.model_proxy import ModelAccess
from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.workspace import Workspace

#: Its catalogue has the addresses of the other providers.
_BUILT_IN = {
    "anthropic": "https://api.anthropic.com/v1",
    "cerebras": "https://api.cerebras.ai/v1",
    "cohere": "https://api.cohere.com/v2",
    "google": "https://generativelanguage.googleapis.com/v1beta",
    "groq": "https://api.groq.com/openai/v1",
    "mistral": "https://api.mistral.ai/v1",
    "openai": "https://api.openai.com/v1",
    "perplexity": "https://api.perplexity.ai",
    "togetherai": "https://api.together.xyz/v1",
    "venice": "https://api.venice.ai/api/v1",
    "xai": "https://api.x.ai/v1",
}
_ADDRESS = re.compile(r'"url": "(https://[\w./-]+)"')
_NEVER = 2**50
#: Unless it finds these, it downloads a library for plugins into the new home folder, which has no plugin.
_NO_PLUGIN_LIBRARY = """
mkdir -p ~/.config/opencode/node_modules
echo '{"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}' > ~/.config/opencode/package-lock.json
"""


class OpenCode(MakersProgram):
    def __init__(self, options: Options, workspace: Workspace) -> None:
        super().__init__(options, workspace)
        self.provider, _, self.model = (options.model or "").partition("/")
        self.steps = 0
        workspace.shell(_NO_PLUGIN_LIBRARY, seconds=60)

    def upstream(self) -> str:
        if self.options.login.kind == "subscription":
            return CHATGPT
        if known := self.options.login.address or _BUILT_IN.get(self.provider):
            return known
        settings = json.dumps({"provider": {self.provider: {"options": {"apiKey": "none"}}}})
        listing = [*self.options.installed.command, "models", self.provider, "--verbose"]
        if found := _ADDRESS.search(self.workspace.run(listing, 120, {"OPENCODE_CONFIG_CONTENT": settings}).output):
            return found[1]
        raise RunFailed(
            f"OpenCode gives no address for the provider of {self.options.model}. Check the model's name, or set "
            "the variable MODEL_BASE_URL to the provider's API."
        )

    def launch(self, access: ModelAccess) -> tuple[list[str], Mapping[str, str]]:
        # Naming the model lets it run one that is newer than its catalogue.
        provider = {"options": {"apiKey": access.stand_in, "baseURL": access.url}, "models": {self.model: {}}}
        settings = {
            "provider": {self.provider: provider},
            # Nobody is there to ask, and a subagent's cost would not be reported.
            "permission": {"*": "allow", "question": "deny", "task": "deny"},
            "share": "disabled",
        }
        arguments = ["run", "--format", "json", "--model", f"{self.provider}/{self.model}"]
        arguments += ["--session", self.session] if self.session else ["--title", "Task"]
        variables = {"OPENCODE_CONFIG_CONTENT": json.dumps(settings), "OPENCODE_DISABLE_AUTOUPDATE": "1"}
        if self.options.login.kind == "subscription":
            variables["OPENCODE_AUTH_CONTENT"] = json.dumps({self.provider: self._stand_in_login(access)})
        return arguments, variables

    def _stand_in_login(self, access: ModelAccess) -> dict[str, object]:
        """It words its requests differently for a subscription, so it must believe that it has one."""
        account = {"accountId": self.options.login.account} if self.options.login.account else {}
        return {"type": "oauth", "access": access.stand_in, "refresh": access.stand_in, "expires": _NEVER, **account}

    def hear(self, event: dict[str, Any]) -> None:
        report, self.session = self.report, str(event["sessionID"])
        if event["type"] == "step_start":
            report.message = ""
        elif event["type"] == "text":
            report.message = (report.message or "") + event["part"]["text"]
        elif event["type"] == "step_finish":
            self._count(event["part"])
        elif event["type"] == "error":
            said = event["error"].get("data", {})
            report.error, report.status = str(said.get("message") or event["error"]["name"]), said.get("statusCode")
            if event["error"]["name"] == "UnknownError" and not self.tokens:
                report.error += f" Check that OpenCode knows the provider of {self.options.model}."

    def _count(self, step: dict[str, Any]) -> None:
        self.steps += 1
        # It reports a cost of 0 for a model whose price it does not know.
        self.cost_usd = (self.cost_usd or 0) + float(step["cost"]) or None
        self.tokens = (self.tokens or 0) + int(step["tokens"].get("total", 0)) or None
        if step["reason"] == "stop":
            return
        if self.options.max_spend and (self.cost_usd or 0) >= self.options.max_spend:
            self.report.limit = f"OpenCode was stopped at this run's limit of ${self.options.max_spend:g}."
        elif self.steps >= MAX_TURNS:
            self.report.limit = f"OpenCode was stopped at this run's limit of {MAX_TURNS} turns."
