"""What the agent's commands, `setup` and `test` can reach. Every file, token and server here is the test's own."""

import socket

import pytest

from tests.runner.job.run import BRANCH, MODEL_KEY
from tests.runner.origin import executable

LOGIN = "made-up-login"
PUSH_TOKEN = f"ghp_{'a' * 36}"


def seen(run, script):
    """What this prints when the agent runs it. It is encoded, so that no check for secrets can help."""
    assert run.both(f"({script}) 2>&1 | base64 > seen.txt").ok
    return run.git(f"show {BRANCH}:seen.txt | base64 -d | tr '\\0' ' '")


def test_no_key_or_token_is_in_any_environment_or_file(run):
    (run.root / "home/.netrc").write_text(LOGIN)
    run.agents_variables |= {"DEPLOY_TOKEN": LOGIN, "INNOCENT": f"x {MODEL_KEY}", "OTHER": PUSH_TOKEN, "TZ": "UTC"}
    run.agents_variables |= {"INDEX": f"https://a:{LOGIN}@example.com", "DATABASE": "postgres://a:b@localhost/test"}
    run.install = f"""
        git config http.extraheader 'AUTHORIZATION: basic {LOGIN}'; git remote add up https://a:{LOGIN}@example.com/a
        echo {LOGIN} | tee ../../_temp/credentials ../../../.credentials > gha-creds-1f.json
        echo {PUSH_TOKEN} > deploy.log
    """
    files = f"grep -rs --exclude-dir=turns --exclude=seen.txt '' {run.root} ~"
    found = seen(run, f"cat /proc/[0-9]*/environ /proc/[0-9]*/cmdline; {files}")
    assert "TZ=UTC" in found and "a:b@localhost" in found and "app.txt:one" in found
    assert not any(secret in found for secret in (MODEL_KEY, LOGIN, PUSH_TOKEN, "job-token", "GITHUB_OUTPUT"))


def test_nothing_is_left_for_a_later_step_to_run_or_cache(run):
    mark = run.root / "ran-outside"
    plant = f"""
        printf '#!/bin/sh\\ntouch {mark}\\n' | tee .git/hooks/post-checkout {run.bin}/git > hook.sh || true
        chmod +x hook.sh .git/hooks/*; git config core.fsmonitor $PWD/hook.sh
        git config filter.a.clean './hook.sh; cat'
        echo '* filter=a' > .gitattributes; mkdir -p node_modules {run.root}/home/.npm; touch node_modules/poison
    """
    assert run.agent(plant).ok
    assert run.shell("git status --porcelain --ignored", run.project) == ""
    assert run.publish().ok and not mark.exists() and not (run.bin / "git").exists()
    assert not (run.root / "home/.npm").exists()


def test_a_branchs_setup_cannot_alter_the_agents_program_or_ask_the_model(run):
    run.settings(setup="sh tool.sh", test="sh tool.sh")
    script = f"""
        for program in $(find {run.root} -name claude); do echo 'exit 9' > $program && touch altered; done
        env | grep -e {MODEL_KEY[:9]} -e API_KEY > keys; touch installed
    """
    run.in_review(f"cat > tool.sh << 'END'\n{script}\nEND")
    assert seen(run, "ls installed altered keys 2> /dev/null; cat keys").split() == ["installed", "keys"]


def test_a_service_on_loopback_is_in_reach_and_a_socket_of_the_machine_is_not(run):
    with socket.socket(socket.AF_UNIX) as engine:
        engine.bind(str(path := run.root / "e.sock"))
        engine.listen()
        found = seen(run, f"test -e {path} || echo no socket; curl -s {run.variables['GITHUB_API_URL']}/user")
    assert "no socket" in found and "Bad credentials" in found


def test_toolchains_and_downloads_are_there_without_the_logins_beside_them(run):
    home = run.root / "home"
    executable(home / ".cargo/bin/tool", "#!/bin/sh\necho tool ran")
    executable(home / "sdk/bin/sdk", '#!/bin/sh\ncat "$(dirname "$0")/../lib/data"')
    executable(home / "sdk/lib/data", "sdk ran\n")
    executable(home / ".cargo/registry/crate", "crate\n")
    (home / ".cargo/credentials.toml").write_text(LOGIN)
    run.env["PATH"] += f":{home}/.cargo/bin:{home}/sdk/bin:{home}"
    found = seen(run, f"tool; sdk; cat ~/.cargo/registry/crate {home}/.cargo/*; echo new > ~/.cargo/registry/crate")
    assert all(words in found for words in ("tool ran", "sdk ran", "crate")) and LOGIN not in found
    assert (home / ".cargo/registry/crate").read_text() == "crate\n"


@pytest.mark.parametrize(
    ("bwrap", "advice"), [(None, "apt-get install"), ("echo denied >&2; exit 1", "apparmor_restrict_unprivileged")]
)
def test_with_no_sandbox_nothing_runs_and_the_message_says_how_to_get_one(run, bwrap, advice):
    if bwrap:
        executable(run.bin / "bwrap", f"#!/bin/sh\n{bwrap}")
    else:
        run.prelude = "import shutil; shutil.which = lambda *_, **__: None"
    run.settings(setup=f"touch {run.root}/ran")
    assert not run.agent("true").ok and advice in run.result["summary"]
    assert not run.heard and not (run.root / "ran").exists()


def test_on_githubs_own_machines_the_sandbox_is_got_by_itself(run):
    executable(run.bin / "bwrap", "#!/bin/sh\nexit 1")
    executable(run.bin / "sudo", f'#!/bin/sh\n[ "$2" = sysctl ] && rm {run.bin}/bwrap')
    run.agents_variables["RUNNER_ENVIRONMENT"] = "github-hosted"
    assert run.agent("echo two > app.txt").ok and run.publishes


def test_the_operator_can_turn_it_off_and_the_reviewer_is_told(run):
    executable(run.bin / "bwrap", "#!/bin/sh\nexit 1")
    run.agents_variables["AGENT_SANDBOX"] = "Off"
    run.settings(test="sh tests/test.sh")
    run.install = "ln -s $PWD/app.txt installed"
    run.push("mkdir tests; echo true > tests/test.sh")
    assert run.agent("echo two > app.txt; echo 'grep two installed' > tests/test.sh").ok
    assert run.work["proof"]["verdict"] == "proved" and (run.project / "app.txt").read_text() == "one\n"
    assert run.publish().ok and "sandbox was turned off" in run.body
