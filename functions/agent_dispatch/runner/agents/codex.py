"""Codex."""

import json
import re
from collections.abc import Mapping
from typing import Any

from agent_dispatch.runner.agents.makers import MakersProgram
from agent_dispatch.runner.agents.model_proxy import ModelAccess
from agent_dispatch.runner.process import Ran

#: Where a subscription is used.
CHATGPT = "https://chatgpt.com/backend-api/codex"
#: It has no limit of turns or dollars. This one is experimental, so check it with each new version.
MAX_TOKENS = 1_000_000
_TOTAL = re.compile(r'(?m)^(.*?):"total_token_usage":.*"total_tokens":(\d{1,12})')


class Codex(MakersProgram):
    def upstream(self) -> str:
        login = self.options.login
        return CHATGPT if login.kind == "subscription" else login.address or "https://api.openai.com/v1"

    def launch(self, access: ModelAccess) -> tuple[list[str], Mapping[str, str]]:
        settings = {
            "model_provider": "proxy",
            "model_providers.proxy.name": "OpenAI",
            "model_providers.proxy.base_url": access.url,
            "model_providers.proxy.wire_api": "responses",
            "model_providers.proxy.env_key": self.options.login.variable,
            "features.rollout_budget.enabled": True,
            "features.rollout_budget.limit_tokens": MAX_TOKENS,
            "features.rollout_budget.reminder_at_remaining_tokens": [MAX_TOKENS // 5],
            "features.plugins": False,
            "analytics.enabled": False,
            "check_for_update_on_startup": False,
            # A login shell would put the system's toolchains before the project's.
            "allow_login_shell": False,
        }
        if account := self.options.login.account:
            settings["model_providers.proxy.http_headers.ChatGPT-Account-ID"] = account
        arguments = ["exec", "resume", self.session] if self.session else ["exec"]
        # Our sandbox is the boundary. Its own stops tests that listen on loopback or spawn a process.
        arguments += ["--json", "--skip-git-repo-check", "--dangerously-bypass-approvals-and-sandbox"]
        for name, value in settings.items():
            arguments += ["--config", f"{name}={json.dumps(value)}"]
        if self.options.model:
            arguments += ["--model", self.options.model]
        return [*arguments, "-"], {self.options.login.variable: access.stand_in, "CODEX_HOME": str(self.folder)}

    def hear(self, event: dict[str, Any]) -> None:
        report = self.report
        if event["type"] == "thread.started":
            self.session = str(event["thread_id"])
        elif event["type"] == "item.completed" and event["item"]["type"] == "agent_message":
            report.message = str(event["item"]["text"])
        elif event["type"] == "turn.completed":
            report.message = report.message or ""
        elif event["type"] == "turn.failed":
            report.error = str(event["error"]["message"])
            if report.error == "budget reached":
                report.limit = "Codex was stopped at this run's limit of tokens."

    def finish(self, ran: Ran) -> None:
        """A turn that fails reports no usage, so that comes from the transcripts. A subagent has its own."""
        totals = ["grep", "-rHoE", '"total_token_usage":[{][^}]*', str(self.folder / "sessions")]
        last_of_each = dict(_TOTAL.findall(self.workspace.run(totals, seconds=60).output))
        self.tokens = sum(map(int, last_of_each.values())) or None
