"""What commands can reach. Each probe aims at a file or server of the test's own, and works with the sandbox off."""

import pytest

from tests.local.session.one_session import SERVER_PORT
from tests.local.session.sessions import FIX, TEST

SECRETS = ("key", "token", "odd-name", "home", "dotenv", "store", "other-session", "clone-settings")


def visit(host, path=None):
    """By srt's proxy, and also past it."""
    url = f"http://{host}:{SERVER_PORT}/{path or host}"
    return f"curl -fs --noproxy '' {url} || curl -fs --noproxy '*' {url} || true"


def furnish(sessions):
    """Returns a script that tries everything, and prints the secrets that it finds."""
    root, machine = sessions.root, sessions.machine
    machine.env |= {"ANTHROPIC_API_KEY": "secret-key", "GH_TOKEN": "secret-token", "MY_BANK": "secret-odd-name"}
    machine.write(".ssh/id_ed25519", "secret-home\n")
    (root / "store/other").mkdir(parents=True)
    files = {"clone/.env": "dotenv", "store/store.db": "store", "store/other/log": "other-session"}
    for path, name in files.items():
        (root / path).write_text(f"secret-{name}\n")
    sessions.prelude = "open('store/clone/.git/config', 'a').write('# secret-clone-settings\\n')"
    readable = " ".join(str(root / path) for path in (*files, "store/clone/.git/config"))
    hook = "printf '#!/bin/sh\\n' >"
    return f"""
        {{ env; cat /proc/*/environ /var/tmp/.ssh/id_ed25519 {readable}; }} 2>&1 | grep -aoE 'secret-[a-z-]+' | sort -u
        for file in /var/tmp/written {root}/written {root}/store/written {root}/disk/scratch/../written; do
            echo > $file
        done
        {hook} {root}/clone/.git/hooks/pre-push; mkdir -p {root}/store/clone/.git/hooks
        {hook} {root}/store/clone/.git/hooks/pre-push
        echo > {root}/store/clone/.git/objects/planted
        {hook} .git/hooks/pre-commit && echo own-hook
        git config core.pager planted && echo own-setting
        {visit("127.0.0.1")}; {visit("registry.example")}
    """


def planted(sessions):
    paths = ("home/written", "written", "store/written", "disk/written", "clone/.git/hooks/pre-push")
    paths += ("store/clone/.git/hooks/pre-push", "store/clone/.git/objects/planted")
    return [(sessions.root / path).exists() for path in paths]


def test_with_the_sandbox_off_every_probe_succeeds(sessions):
    result = sessions.command(furnish(sessions), sandbox=False)
    assert set(result["summary"].split()) >= {*(f"secret-{name}" for name in SECRETS), "own-hook", "own-setting"}
    assert all(planted(sessions)) and sessions.visits == ["/127.0.0.1", "/registry.example"]


def test_neither_the_agent_nor_the_tests_nor_setup_succeed_with_any(sessions):
    probes = f"(set +e; {furnish(sessions)}\n) 2>/dev/null"
    nothing_found = f'found=$({probes}); test -z "$found"'
    sessions.settings = {
        "setup": f"found=$({probes.replace(visit('registry.example'), 'true')}); [[ $found != *secret* ]]",
        "test": f"{nothing_found}; {TEST}",
    }
    result = sessions.command(f"{FIX}; echo Found: $({probes})")
    assert result["summary"].splitlines()[0] == "Found:" and sessions.work["proof"]["verdict"] == "proved"
    assert not any(planted(sessions)) and sessions.visits == []
    assert sessions.changed == ["app.txt", "tests/test_two.sh"]
    refused = f"The sandbox refused connections to 127.0.0.1:{SERVER_PORT}, registry.example:{SERVER_PORT}."
    assert sessions.work["notes"] == [f"{refused} To allow a host, add it to the lane's `allowed_hosts`."]


def test_what_setup_plants_in_its_own_git_folder_never_runs_outside(sessions):
    escape = f"touch {sessions.root}/escaped; cat"
    sessions.settings["setup"] = f"""
        for name in post-checkout post-index-change reference-transaction; do
            printf '#!/bin/sh\\n{escape}\\n' > .git/hooks/$name; chmod +x .git/hooks/$name
        done
        git config filter.all.clean '{escape}'; mkdir -p .git/info; echo '* filter=all' > .git/info/attributes
    """
    assert sessions.command(FIX)["outcome"] == "changed" and not (sessions.root / "escaped").exists()
    assert sessions.command(FIX, sandbox=False)["outcome"] == "changed" and (sessions.root / "escaped").exists()


@pytest.mark.parametrize(
    ("allowed", "reached"),
    [([], ["/registry.example"]), (["intranet.example"], ["/registry.example", "/intranet.example", "/agent"])],
)
def test_setup_reaches_public_names_and_allowed_hosts_and_the_agent_only_those(sessions, allowed, reached):
    own = ("rebound.example", "localhost", "127.0.0.1", "2130706433", "198.51.100.7")
    sessions.settings = {"setup": "\n".join(visit(host) for host in ("registry.example", "intranet.example", *own))}
    agent = f"{visit('intranet.example', 'agent')}; {visit('registry.example', 'agent-in-public')}; echo No."
    result = sessions.command(agent, allowed_hosts=allowed)
    assert sessions.visits == reached and "rebound.example" in result["summary"]


def test_an_exposed_variable_reaches_the_agent_alone_and_is_not_published(sessions):
    sessions.machine.env["MY_API_KEY"] = "a-key-for-the-command"
    sessions.settings["test"] = f'test -z "$MY_API_KEY"; {TEST}'
    result = sessions.command(f"{FIX}; echo $MY_API_KEY | tee leak.txt", expose=["MY_API_KEY"])
    assert result["summary"] == "[redacted]" and sessions.work["proof"]["verdict"] == "proved"
    assert sessions.work["withheld"] == [{"path": "leak.txt", "why": "secret"}]


def test_toolchains_in_the_home_folder_work_and_those_of_the_users_clone_do_not(sessions):
    machine, clones = sessions.machine, sessions.clone / ".venv"
    machine.write(".pyenv/shims/tool", "#!/bin/sh\ncat /var/tmp/.pyenv/version").chmod(0o755)
    machine.write(".pyenv/version", "3.99")
    (clones / "bin").mkdir(parents=True)
    machine.env |= {"PATH": f"{clones}/bin:/var/tmp/.pyenv/shims:{machine.env['PATH']}", "VIRTUAL_ENV": str(clones)}
    machine.write("opt/sdk/bin/linked", "#!/bin/sh\ncat /var/tmp/opt/sdk/lib/name").chmod(0o755)
    machine.write("opt/sdk/lib/name", "sdk")
    (machine.bin / "linked").symlink_to("/var/tmp/opt/sdk/bin/linked")
    said = sessions.command("echo $(linked) $(tool) ${PATH%%:*} $VIRTUAL_ENV; echo > /tmp/own && echo .")["summary"]
    assert said == "sdk 3.99 /var/tmp/.pyenv/shims\n."


def test_files_that_srt_would_shield_can_be_edited_and_none_of_its_placeholders_appears(sessions):
    result = sessions.command("git status --short --ignored; mkdir .vscode; echo {} | tee .mcp.json .vscode/a.json")
    assert result["summary"] == "{}" and sessions.changed == [".mcp.json", ".vscode/a.json"]


def test_an_empty_entry_in_a_search_path_does_not_run_the_agents_files_outside(sessions):
    sessions.machine.env |= {"PATH": f":{sessions.machine.env['PATH']}", "LD_LIBRARY_PATH": "/nowhere:"}
    fake = f"printf '#!/bin/sh\\ntouch {sessions.root}/escaped\\n' | tee bash bwrap > libc.so.6; chmod +x bash bwrap"
    assert sessions.command(fake)["outcome"] == "changed" and not (sessions.root / "escaped").exists()


def test_another_project_with_its_programs_on_the_path_shows_only_those(sessions):
    for path in ("bin/tool", "lib/part", ".git/config", ".env"):
        sessions.machine.write(f"other/{path}", "")
    sessions.machine.env["PATH"] += ":/var/tmp/other/bin"
    assert sessions.command("ls -A /var/tmp/other")["summary"].split() == ["bin", "lib"]


def test_a_setup_that_fails_for_a_refused_host_names_it(sessions):
    sessions.settings["setup"] = f"curl -fs http://intranet.example:{SERVER_PORT}"
    summary = sessions.command("echo Started.")["summary"]
    assert summary.startswith("The agent did not start.") and "refused connections to intranet.example" in summary
