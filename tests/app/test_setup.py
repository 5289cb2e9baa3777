import errno
import json
import os
import shlex
import socket
import stat
import sys
from html.parser import HTMLParser
from pathlib import Path

import httpx
import pytest

from agent_dispatch.app_setup import manifest
from agent_dispatch.github.addresses import site_url
from tests.app.helpers import HOOK, OPTIONAL, OPTIONAL_EVENTS, TO_REPLY, WITH_ACTIONS_LANE, WITHOUT_ACTIONS_LANE
from tests.support import jules
from tests.support.world import ACTIONS_LANE

NAMES = ["GITHUB_APP_ID", "GITHUB_APP_PRIVATE_KEY", "GITHUB_WEBHOOK_SECRET"]
SECRETS = [
    "agent-dispatch-github-app-id",
    "agent-dispatch-github-app-private-key",
    "agent-dispatch-github-webhook-secret",
]
FAKE_GCLOUD = f"""#!{sys.executable} -S
import json, os, sys
with open(os.environ["GCLOUD_LOG"], "a") as log:
    print(json.dumps([sys.argv[1:], sys.stdin.read()]), file=log)
if os.environ.get("GCLOUD_REFUSES", "nothing") in " ".join(sys.argv):
    sys.exit("ERROR: (gcloud.secrets) PERMISSION_DENIED")
"""

EVENTS = ["issues", "issue_comment", "issue_dependencies", "sub_issues", "pull_request", "repository", "workflow_run"]


class Form(HTMLParser):
    def __init__(self, page):
        super().__init__()
        self.tags = {}
        self.feed(page)

    def handle_starttag(self, tag, attrs):
        self.tags[tag] = dict(attrs)


class Browser:
    """A person who opens the address, and confirms on the sandbox's GitHub."""

    def __init__(self, world):
        self.world, self.opened = world, []
        self.before_returning = self.after_returning = lambda address: None

    def get(self, address):
        assert httpx.URL(address).host == "127.0.0.1"
        return httpx.get(address, trust_env=False)

    def open(self, address):
        self.opened.append(address)
        self.form = Form(self.get(address).text)
        field = self.form.tags["input"]
        confirmed = self.world.client.post(self.form.tags["form"]["action"], data={field["name"]: field["value"]})
        assert confirmed.status_code == 302, confirmed.text
        self.before_returning(back := httpx.URL(confirmed.headers["location"]))
        assert "The terminal has the next step" in self.get(back).text
        self.after_returning(back)


@pytest.fixture(autouse=True)
def browser(world, monkeypatch):
    browser = Browser(world)
    monkeypatch.setattr("webbrowser.open", browser.open)
    monkeypatch.setattr(manifest, "TIMEOUT_SECONDS", 0.05)
    monkeypatch.setenv("HOME", str(world.folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(world.folder / "config"))
    return browser


@pytest.fixture
def folder(world):
    return world.folder / "my secrets"


@pytest.fixture
def setup(world, folder):
    return lambda *arguments: world.cli("setup", "--folder", folder, *arguments)


@pytest.fixture
def gcloud(world):
    """The only program on PATH. Gives its calls, each with its standard input."""
    program, log = world.folder / "bin/gcloud", world.folder / "gcloud.log"
    program.parent.mkdir()
    program.write_text(FAKE_GCLOUD)
    program.chmod(0o755)
    world.env |= {"PATH": str(program.parent), "GCLOUD_LOG": str(log)}
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]


def exported(result):
    return dict(shlex.split(line)[1].split("=", 1) for line in result.out.splitlines())


def test_a_new_user_gets_from_setup_to_a_started_issue(world, setup, folder):
    result = setup("--org", "acme", "--name", "Acme dispatch", "--webhook-url", HOOK)
    (app,) = world.github.apps.registered
    assert (result.code, app.organization, app.hook_url) == (0, "acme", HOOK)
    assert exported(result) == {f"{name}_FILE": str(folder / name) for name in NAMES}
    assert "https://github.com/apps/acme-dispatch/installations/new" in result.err
    values = [str(app.id), app.private_key, world.github.webhooks.secret]
    assert [(folder / name).read_text() for name in NAMES] == values
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600, 0o600, 0o600]
    assert values[2] not in result.out + result.err and "PRIVATE KEY" not in result.out + result.err

    app.install(world.repo)
    world.env |= exported(result) | {"GITHUB_TOKEN": "", "GITHUB_WEBHOOK_SECRET": ""}
    assert world.cli("doctor").code == 0
    world.restart()
    world.serve(minutes=0.1)
    issue = world.approved()
    world.serve(minutes=1)
    assert (world.starts, issue.comments[0].author) == ([1], "acme-dispatch[bot]")


@pytest.mark.parametrize(("lanes", "permissions"), [([], WITHOUT_ACTIONS_LANE), ([ACTIONS_LANE], WITH_ACTIONS_LANE)])
@jules.under_its_policy
def test_the_app_has_exactly_what_the_policy_needs(world, setup, browser, lanes, permissions):
    world.configure(lanes=lanes)
    setup("--webhook-url", HOOK)
    (app,) = world.github.apps.registered
    assert (app.permissions, app.organization) == (permissions, None)
    assert app.events == EVENTS
    assert json.loads(browser.form.tags["input"]["value"])["public"] is False


def test_the_default_policys_app_can_read_checks_and_hears_of_them(world, setup):
    world.configure(base="dispatch")
    setup("--webhook-url", HOOK)
    (app,) = world.github.apps.registered
    assert app.permissions == WITH_ACTIONS_LANE | OPTIONAL | TO_REPLY
    assert app.events == EVENTS + OPTIONAL_EVENTS


def test_without_a_webhook_the_exports_leave_the_dispatcher_polling(world):
    result = world.cli("setup", "--json")
    (app,) = world.github.apps.registered
    assert (app.hook_url, app.events, result.json["app_id"]) == ("", [], app.id)
    assert list(result.json["environment"]) == ["GITHUB_APP_ID_FILE", "GITHUB_APP_PRIVATE_KEY_FILE"]
    folder = Path(result.json["environment"]["GITHUB_APP_ID_FILE"]).parent
    assert folder.name == "agent-dispatch" and folder.is_relative_to(world.folder)
    assert len((folder / "GITHUB_WEBHOOK_SECRET").read_text()) == 64


def test_a_webhook_that_github_gave_no_secret_is_reported(world, setup, folder):
    world.github.webhooks.secret = None
    result = setup("--webhook-url", HOOK, "--name", "x", "--org", "acme")
    assert result.code == 1
    assert f"{folder}/GITHUB_WEBHOOK_SECRET at https://github.com/organizations/acme/settings/apps/x" in result.err


def test_a_request_without_the_state_is_refused_and_setup_goes_on(world, setup, browser):
    def stray_requests(back):
        other = world.github.apps.submit_manifest({"name": "other"})
        for params in ({"code": other}, {"code": other, "state": "é"}):
            for path in ("/", "/created"):
                page = browser.get(back.copy_with(path=path, params=params))
                assert page.status_code == 403 and back.params["state"] not in page.text
        assert browser.get(back.copy_set_param("code", "../x")).status_code == 400

    browser.before_returning = stray_requests
    assert setup("--name", "mine").code == 0
    assert [app.slug for app in world.github.apps.registered] == ["mine"]


def test_a_name_stays_text_on_the_page(setup, browser):
    name = '"><script>{{7*7}}</script>'
    setup("--name", name)
    assert "script" not in browser.form.tags
    assert json.loads(browser.form.tags["input"]["value"])["name"] == name


@pytest.mark.parametrize(
    "arguments",
    [
        ("--org", "acme/app"),
        ("--org", ""),
        ("--name", "x" * 35),
        ("--webhook-url", "dispatch.example/webhook"),
        ("--webhook-url", "http://localhost:8080/webhook"),
        ("--webhook-url", "http://[::1]/webhook"),
        ("--webhook-url", "https://me:pw@dispatch.example"),
        ("--webhook-url", ""),
        ("--folder", "/dev/null/secrets"),
        ("--project", "without-gcloud"),
    ],
)
def test_bad_options_are_refused_before_the_browser_opens(setup, browser, folder, arguments):
    result = setup(*arguments)
    assert (result.code, browser.opened, folder.exists()) == (2, [], False)
    assert arguments[0] in result.err


def test_a_port_in_use_is_named(setup):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = setup("--port", taken.getsockname()[1])
    assert result.code == 2 and "Choose another --port" in result.err


def test_a_second_setup_overwrites_nothing_and_creates_no_app(world, setup, folder):
    setup()
    before = {path: path.read_bytes() for path in folder.iterdir()}
    result = setup()
    assert (result.code, len(world.github.apps.registered)) == (2, 1)
    assert "never overwrites" in result.err
    assert {path: path.read_bytes() for path in folder.iterdir()} == before


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_the_new_key(world, setup, folder, browser):
    browser.before_returning = lambda _: (folder / NAMES[1]).write_text("earlier")
    result = setup()
    key = Path(exported(result)["GITHUB_APP_PRIVATE_KEY_FILE"])
    assert (key.parent.parent, key.read_text()) == (folder, world.github.apps.registered[0].private_key)
    assert ((folder / NAMES[1]).read_text(), (folder / NAMES[0]).exists()) == ("earlier", False)


def test_a_folder_that_is_spoilt_meanwhile_loses_no_key(world, setup, folder, browser, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(world.folder))
    browser.before_returning = lambda _: (folder.rmdir(), folder.touch())
    result = setup()
    key = Path(exported(result)["GITHUB_APP_PRIVATE_KEY_FILE"])
    assert key.read_text() == world.github.apps.registered[0].private_key
    assert "Move them to a lasting place" in result.err


def test_with_no_disk_left_it_says_how_to_get_a_new_key(world, setup, monkeypatch):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr("tempfile.tempdir", str(world.folder))
    monkeypatch.setattr("os.fsync", full)
    result = setup("--name", "x")
    assert result.code == 1
    assert "Generate a new private key and webhook secret at https://github.com/settings/apps/x" in result.err


def test_after_an_outage_a_reload_gets_the_secrets(world, setup, browser):
    world.sandbox.fail("github", "POST", "/conversions", status=502, times=3)
    browser.after_returning = browser.get
    result = setup()
    assert (result.code, len(exported(result))) == (0, 2)
    assert "Reload the page" in result.err


def test_a_lost_reply_names_the_app_that_is_left_behind(world, setup, folder):
    world.sandbox.fail("github", "POST", "/conversions", drop=True, after_effect=True)
    result = setup("--org", "acme")
    assert (result.code, list(folder.iterdir())) == (1, [])
    assert "/organizations/acme/settings/apps, delete it" in result.err


def test_it_does_not_wait_for_ever(setup, browser):
    result = setup("--no-browser")
    assert (result.code, browser.opened) == (1, [])
    assert "http://127.0.0.1:" in result.err and "Run setup again" in result.err


def test_a_project_gets_each_secret_on_standard_input(setup, folder, gcloud):
    assert setup("--project", "my-project", "--webhook-url", HOOK).code == 0
    assert gcloud() == [
        *([["secrets", "describe", secret, "--project=my-project", "--quiet"], ""] for secret in SECRETS),
        *(
            [
                ["secrets", "versions", "add", secret, "--project=my-project", "--data-file=-", "--quiet"],
                (folder / name).read_text(),
            ]
            for secret, name in zip(SECRETS, NAMES, strict=True)
        ),
    ]


def test_a_project_without_the_secrets_is_found_before_an_app_is_made(world, setup, browser, gcloud):
    world.env["GCLOUD_REFUSES"] = "describe"
    result = setup("--project", "my-project")
    assert (result.code, browser.opened) == (2, [])
    assert "PERMISSION_DENIED" in result.err and "make deploy" in result.err


def test_a_version_that_is_refused_leaves_the_file_and_the_command_to_add_it(world, setup, folder, gcloud):
    world.env["GCLOUD_REFUSES"] = f"add {SECRETS[1]}"
    result = setup("--project", "my-project")
    assert (result.code, len(exported(result)), gcloud()[-1][0][3]) == (1, 2, SECRETS[2])
    assert (
        f"gcloud secrets versions add {SECRETS[1]} --project=my-project '--data-file={folder / NAMES[1]}'" in result.err
    )
    assert "/installations/new" in result.err


@pytest.mark.parametrize(
    ("api", "site"),
    [
        ("https://api.github.com", "https://github.com"),
        ("https://api.acme.ghe.com", "https://acme.ghe.com"),
        ("https://api.acme.example/api/v3", "https://api.acme.example"),
    ],
)
def test_the_site_follows_from_the_api(api, site):
    assert site_url(api) == site
