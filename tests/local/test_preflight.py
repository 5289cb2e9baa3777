"""What is missing is named with the command that mends it. No program here is real, and PATH has no other."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from agent_dispatch.runner.errors import RunFailed
from agent_dispatch.runner.local.choice import Choice
from agent_dispatch.runner.local.preflight import preflight
from tests.agents.model import KEY
from tests.local.machine import Machine
from tests.runner.origin import executable

NPM = """#!/bin/sh
PATH={path}
echo "$*" >> {root}/npm-ran
grep -q '"integrity"' package-lock.json && ! grep -q '"resolved"' package-lock.json || exit 1
dist=node_modules/@anthropic-ai/sandbox-runtime/dist
mkdir -p $dist; test -e {root}/offline && exit 1; touch $dist/index.js
"""


@pytest.fixture
def machine(tmp_path):
    machine = Machine(tmp_path)
    for link in (machine.bin / "node", machine.srt):
        link.unlink()
    (machine.bin / "bash").symlink_to(shutil.which("bash"))
    machine.env["PATH"] = str(machine.bin)
    has(machine, "bwrap", "socat", "rg", "which")
    has(machine, "node", script="echo v22.1.0 /usr/bin/node")
    executable(machine.bin / "npm", NPM.format(root=tmp_path, path=os.defpath))
    return machine


def has(machine, *programs, script="true"):
    for name in programs:
        executable(machine.bin / name, f"#!/bin/sh\n{script}\n")


def refusal(machine, model=None, **choice):
    with pytest.raises(RunFailed) as raised:
        preflight(Choice(**choice), machine.env, model)
    return str(raised.value)


def test_it_takes_the_first_agent_that_has_a_login(machine):
    assert refusal(machine).endswith("on the PATH. Run `npm install --global @anthropic-ai/claude-code`.")
    has(machine, "claude", "codex")
    assert refusal(machine).startswith("Claude Code is not logged in. Run `claude auth login`")
    machine.subscribe("codex")
    assert preflight(Choice(), machine.env).summary == "Codex, with your subscription, in the sandbox"
    assert refusal(machine, agent="gemini").endswith("Run `npm install --global @google/gemini-cli`.")


def test_a_key_that_is_set_for_other_programs_is_not_spent_in_place_of_a_subscription(machine):
    has(machine, "codex", "gemini")
    machine.env |= {"OPENAI_API_KEY": KEY, "GEMINI_API_KEY": KEY}
    machine.write(".gemini/settings.json", json.dumps({"security": {"auth": {"selectedType": "oauth-personal"}}}))
    for agent in ("codex", "gemini"):
        assert preflight(Choice(agent), machine.env).login.kind == "key"
        machine.subscribe(agent)
        assert preflight(Choice(agent), machine.env).login.kind == "subscription"


@pytest.mark.parametrize(
    ("agent", "path", "content"),
    [
        ("claude", ".claude.json", json.dumps({"primaryApiKey": KEY})),
        ("codex", ".codex/auth.json", "\ufeff" + json.dumps({"OPENAI_API_KEY": f"{KEY}\n"})),
        ("gemini", ".gemini/.env", f'A=b\r\nGEMINI_API_KEY = "{KEY}"\r\n'),
        ("opencode", ".local/share/opencode/auth.json", json.dumps({"groq": {"type": "api", "key": KEY}})),
    ],
)
def test_a_key_that_the_program_has_stored_is_found(machine, agent, path, content):
    has(machine, agent)
    machine.write(path, "[damaged")
    assert "is not logged in" in refusal(machine, "groq/a")
    machine.write(path, content)
    assert preflight(Choice(), machine.env, "groq/a").login.secret() == KEY


def test_opencode_takes_its_own_last_model(machine):
    has(machine, "opencode")
    machine.env["GROQ_API_KEY"] = KEY
    assert refusal(machine).startswith("OpenCode needs a model")
    machine.write(".local/state/opencode/model.json", json.dumps({"recent": [{"providerID": "groq", "modelID": "a"}]}))
    assert preflight(Choice(), machine.env).login.model == "groq/a"


def test_a_login_that_cannot_be_renewed(machine):
    has(machine, "codex")
    machine.subscribe("codex", seconds_left=-60)
    assert refusal(machine) == "Codex's login has expired, and could not be renewed. Run `codex login`."


def test_eight_sessions_renew_a_login_once(machine):
    fresh = machine.subscribe("codex").rename(machine.root / "fresh")
    login = machine.subscribe("codex", seconds_left=-60)
    has(machine, "codex", script=f"echo >> {machine.root}/renewed; /bin/mv {fresh} {login}")
    with ThreadPoolExecutor(8) as pool:
        tokens = set(pool.map(lambda _: preflight(Choice(sandbox=False), machine.env).login.secret(), range(8)))
    assert [token.endswith(KEY) for token in tokens] == [True] and (machine.root / "renewed").read_text() == "\n"


def test_a_command_needs_its_program_and_what_is_exposed_to_it(machine):
    assert "starts with aider, which is no program here" in refusal(machine, command=["aider"])
    assert refusal(machine, command=["bash"], expose=["MY_KEY"]).endswith("Run `export MY_KEY=...`.")


def test_missing_packages_are_named_in_one_command_unless_the_sandbox_is_off(machine):
    for name in ("socat", "rg"):
        (machine.bin / name).unlink()
    has(machine, "dnf")
    assert "Run `sudo dnf install socat ripgrep`." in refusal(machine, command=["bash"])
    assert preflight(Choice(command=["bash"], sandbox=False), machine.env).summary == "bash, with no sandbox"


@pytest.mark.parametrize(
    ("program", "script", "said"),
    [
        ("node", "echo v18.19.0 /usr/bin/node", "20.11 or newer, and `node` here is 18.19. Run `"),
        ("bwrap", "echo 'Permission denied' >&2; exit 1", "kernel.apparmor_restrict_unprivileged_userns=0`"),
    ],
)
def test_a_program_that_is_there_and_will_not_do(machine, program, script, said):
    has(machine, program, script=script)
    assert said in refusal(machine, command=["bash"])


def test_a_broken_fetch_is_never_used_and_eight_at_once_fetch_once_more(machine):
    (machine.root / "offline").touch()
    assert refusal(machine, command=["bash"]).startswith("npm could not fetch the sandbox")
    (machine.root / "offline").unlink()
    with ThreadPoolExecutor(8) as pool:
        [runtime] = set(pool.map(lambda _: preflight(Choice(command=["bash"]), machine.env).runtime, range(8)))
    runs = (machine.root / "npm-ran").read_text().splitlines()
    assert len(runs) == 2 and runs[1].startswith("ci --ignore-scripts") and runtime.package.is_relative_to(machine.srt)
    assert sorted(path.name for path in machine.srt.parent.iterdir()) == [machine.srt.name, "srt.lock"]
