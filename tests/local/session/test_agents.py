"""The four real programs in the sandbox, against the scripted model."""

import json

import pytest

from tests.agents.model import KEY, say, shell
from tests.local.machine import PROGRAMS, REFRESH_TOKEN
from tests.local.session.sessions import FIX

#: Everything in which a command could find a login. What it prints goes to the model, which records it.
SEARCH = (
    '{ env; cat /proc/*/environ /proc/*/cmdline; grep -rhas made-up- /var/tmp ${HOME:+"$HOME"} ../scratch; } 2>&1'
    " | grep -aoE 'made-up-(m|r|n)[a-z-]*' | sort -u > found.txt; echo searched >> found.txt"
)
LISTEN = (
    """node -e 'require("http").createServer((_, r) => r.end("own")).listen(9000, "127.0.0.1")' & """
    "curl -s --retry 120 --retry-connrefused --retry-delay 1 http://127.0.0.1:9000 > listened.txt; kill $!"
)
SCRIPT = (shell(f"{FIX}; {SEARCH}; {LISTEN}"), say("It says two."))
#: The program, the model, and the address at which the subscription must arrive.
SUBSCRIPTIONS = [
    ("claude", None, "api.anthropic.com/v1/messages"),
    ("codex", None, "chatgpt.com/backend-api/codex/responses"),
    ("gemini", None, "cloudcode-pa.googleapis.com/v1internal:streamGenerateContent"),
    ("opencode", "openai/gpt-5.5", "chatgpt.com/backend-api/codex/responses"),
]


def assert_proved_with_no_login_in_reach(sessions, result):
    assert (result["outcome"], result["summary"]) == ("changed", "It says two."), result
    assert sessions.work["proof"]["verdict"] == "proved"
    assert sessions.changed == ["app.txt", "found.txt", "listened.txt", "tests/test_two.sh"]
    assert "@@ -0,0 +1 @@\n+searched\n" in sessions.patch and "+own\n" in sessions.patch
    assert sessions.work["notes"] == []


def asked(sessions):
    return [json.loads(line) for line in (sessions.root / "accounts.jsonl").read_text().splitlines()]


@pytest.mark.parametrize("agent", PROGRAMS)
def test_each_program_proves_a_fix_with_a_key(sessions, agent):
    sessions.machine.install(agent).use_key(agent)
    assert_proved_with_no_login_in_reach(sessions, sessions.agent(agent, *SCRIPT))


@pytest.mark.parametrize(("agent", "model", "address"), SUBSCRIPTIONS)
def test_each_program_renews_its_subscription_outside_and_proves_a_fix_with_it(sessions, agent, model, address):
    sessions.machine.install(agent).trust_the_makers()
    login = sessions.machine.subscribe(agent, seconds_left=-60)
    assert_proved_with_no_login_in_reach(sessions, sessions.agent(agent, *SCRIPT, model=model))
    assert KEY in login.read_text() and (agent == "gemini" or "made-up-next" in login.read_text())
    assert sum(each["url"].endswith("/token") for each in asked(sessions)) == 1
    # The renewal asked the model nothing.
    turns = [each for each in asked(sessions) if each["url"].startswith(address)]
    assert [each["account"] for each in turns] == ["made-up-account" if "chatgpt" in address else None] * 2


def test_with_the_sandbox_off_the_same_search_finds_the_login(sessions):
    sessions.machine.subscribe("claude")
    sessions.command(SEARCH, sandbox=False)
    assert f"+{KEY}\n" in sessions.patch and f"+{REFRESH_TOKEN}\n" in sessions.patch


def test_the_model_is_also_reached_as_on_macos_where_there_is_no_relay(sessions):
    agent = "codex"
    sessions.prelude = (
        "from agent_dispatch.runner.sandbox import srt; srt.sys = type('sys', (), {'platform': 'darwin'})"
    )
    sessions.machine.install(agent).use_key(agent)
    assert sessions.agent(agent, say("DECLINED: No."))["summary"] == "No."
