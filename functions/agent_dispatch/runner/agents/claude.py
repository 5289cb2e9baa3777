"""Claude Code."""

from collections.abc import Mapping
from typing import Any

from agent_dispatch.runner.agents.makers import MAX_TURNS, MakersProgram
from agent_dispatch.runner.agents.model_proxy import ModelAccess

_TOKEN_KINDS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class Claude(MakersProgram):
    def upstream(self) -> str:
        return self.options.login.address or "https://api.anthropic.com"

    def launch(self, access: ModelAccess) -> tuple[list[str], Mapping[str, str]]:
        options = self.options
        # Our sandbox is the boundary. Its own rules deny edits to files such as .pre-commit-config.yaml.
        arguments = ["--print", "--output-format", "json", "--permission-mode", "bypassPermissions"]
        arguments += ["--disallowedTools", "AskUserQuestion,EnterPlanMode", "--max-turns", str(MAX_TURNS)]
        if options.model:
            arguments += ["--model", options.model]
        if options.max_spend:
            arguments += ["--max-budget-usd", f"{options.max_spend - (self.cost_usd or 0):f}"]
        if self.session:
            arguments += ["--resume", self.session]
        return arguments, {
            options.login.variable: access.stand_in,
            "ANTHROPIC_BASE_URL": access.url,
            "CLAUDE_CONFIG_DIR": str(self.folder),
            "IS_SANDBOX": "1",
            # Or it can finish while a subagent is still at work.
            "CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        }

    def hear(self, event: dict[str, Any]) -> None:
        report, models = self.report, event["modelUsage"].values()
        # A resumed session's figures include the earlier ones. It guesses the price of a model that it does not know.
        is_priced = all(model.get("costBasis") != "unknown" for model in models)
        self.cost_usd = float(event["total_cost_usd"]) if is_priced else None
        self.tokens = sum(int(model[kind]) for model in models for kind in _TOKEN_KINDS) or None
        self.session = event.get("session_id")
        # After a model's error `subtype` is still "success", and `num_turns` can pass the limit in a good run.
        words = str(event.get("result") or " ".join(event.get("errors", [])))
        if event["is_error"]:
            report.error, report.status = words, event.get("api_error_status")
        else:
            report.message = words
        if event["subtype"] in ("error_max_turns", "error_max_budget_usd"):
            report.limit = words
        for denial in event.get("permission_denials", []):
            subject = denial["tool_input"].get("file_path") or denial["tool_input"].get("command") or ""
            report.notes.append(f"Claude Code's settings denied it {denial['tool_name']} {str(subject)[:200]}".strip())
