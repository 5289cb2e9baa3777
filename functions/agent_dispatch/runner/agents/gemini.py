"""Gemini CLI."""

import json
from collections.abc import Mapping
from typing import Any

from agent_dispatch.core.model.runner_settings import JUNIT_FILE
from agent_dispatch.runner.agents.makers import MAX_TURNS, MakersProgram, Options
from agent_dispatch.runner.agents.model_proxy import ModelAccess
from agent_dispatch.runner.agents.program import PROMPT_FILE
from agent_dispatch.runner.process import Ran
from agent_dispatch.runner.workspace import Workspace

#: Its exit code is the HTTP status, modulo 256. Lower ones are its own, or a signal's.
_LOWEST_STATUS_CODE = 144
_AUTH_TYPES = {"key": "gemini-api-key", "subscription": "oauth-personal"}


class Gemini(MakersProgram):
    takes_prompt_as_input = False

    def __init__(self, options: Options, workspace: Workspace) -> None:
        super().__init__(options, workspace)
        self._write_settings()  # Only now, before the agent can have made that folder a link.

    def upstream(self) -> str:
        if self.options.login.kind == "subscription":
            return "https://cloudcode-pa.googleapis.com"
        return self.options.login.address or "https://generativelanguage.googleapis.com"

    def launch(self, access: ModelAccess) -> tuple[list[str], Mapping[str, str]]:
        # It reads no file outside the folders that it is given.
        arguments = ["--yolo", "--output-format", "stream-json", "--include-directories", str(self.options.attachments)]
        if self.options.model:
            arguments += ["--model", self.options.model]
        if self.session:
            arguments += ["--resume", self.session]
        return [*arguments, "--prompt", "/dispatched-task"], {
            self.options.login.variable: access.stand_in,
            **self._way_to(access),
            "GEMINI_CLI_HOME": str(self.folder),
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
        }

    def _way_to(self, access: ModelAccess) -> dict[str, str]:
        login = self.options.login
        if login.kind == "key":
            return {"GOOGLE_GEMINI_BASE_URL": access.url}
        project = {"GOOGLE_CLOUD_PROJECT": login.account} if login.account else {}
        return {"CODE_ASSIST_ENDPOINT": access.url, "GOOGLE_GENAI_USE_GCA": "true", **project}

    def _write_settings(self) -> None:
        settings = {
            "security": {
                "auth": {"selectedType": _AUTH_TYPES[self.options.login.kind]},
                # On Actions its commands get only the variables named here.
                "environmentVariableRedaction": {"allowed": [*self.workspace.env, PROMPT_FILE, JUNIT_FILE]},
            },
            "model": {"maxSessionTurns": MAX_TURNS},
            "context": {"fileName": ["GEMINI.md", "AGENTS.md"]},
            "tools": {"shell": {"enableInteractiveShell": False}},
            "general": {"enableAutoUpdate": False},
            "privacy": {"usageStatisticsEnabled": False},
        }
        commands = self.folder / ".gemini/commands"
        commands.mkdir(parents=True)
        commands.with_name("settings.json").write_text(json.dumps(settings), encoding="utf-8")
        # In a prompt it rewrites what follows an @, and it cuts a long attached file. A command's text arrives whole.
        (commands / "dispatched-task.toml").write_text(f"prompt = '!{{cat \"${PROMPT_FILE}\"}}'", encoding="utf-8")

    def hear(self, event: dict[str, Any]) -> None:
        report = self.report
        if event["type"] == "init":
            self.session = str(event["session_id"])
        elif event["type"] == "tool_use":
            report.message = ""
        elif event["type"] == "message" and event["role"] == "assistant":
            report.message = (report.message or "") + event["content"]
        elif event["type"] == "result":
            self.tokens = (self.tokens or 0) + int(event.get("stats", {}).get("total_tokens", 0)) or None
            report.message = report.message or ""
            if event["status"] != "success":
                error = event.get("error", {})
                report.error = str(error.get("message", "Gemini CLI reported an error."))
                report.limit = report.error if error.get("type") == "FatalTurnLimitedError" else None

    def finish(self, ran: Ran) -> None:
        if ran.exit_code and ran.exit_code >= _LOWEST_STATUS_CODE:
            self.report.status = ran.exit_code + 256
