"""What a terminal, a locale, a pipe and Ctrl-C make of the output."""

import io
import logging
import re
import subprocess
import sys
from pathlib import Path

import pytest
from rich.console import Console

from agent_dispatch.base.logs import TextFormatter, log
from agent_dispatch.cli import output
from agent_dispatch.sandbox.google import error_body
from tests.support import jules
from tests.support.processes import BIN

LONG = "an-organization-with-a-long-name/and-a-repository-with-one-too"


@pytest.fixture
def narrow(monkeypatch):
    def console(*, stderr=False):
        return Console(file=sys.stderr if stderr else sys.stdout, width=80, color_system=None)

    monkeypatch.setattr(output, "console", console)


@jules.on_its_lane
@pytest.mark.parametrize("name", ["acme/web", LONG])
def test_eighty_columns_lose_no_word_and_break_no_address(world, narrow, name):
    world.approved(repo=world.add_repository(name))
    out = world.cli("sweep", "--repo", name).out
    assert f"{name}#1" in out and "It was handed to an agent on lane jules." in " ".join(out.split())
    assert re.search(rf"https://\S+/{world.sandbox.sessions[0].id}$", out, re.MULTILINE)
    assert not re.search(r" $", out, re.MULTILINE)


def test_the_last_column_folds_beside_the_others_or_else_beneath_them(narrow, capsys):
    output.print_table(("Issue", "Detail"), [("a" * 40, "word " * 9), ("b", None)])
    output.print_table(("Issue", "Detail"), [("a" * 60, "word " * 9)])
    assert capsys.readouterr().out.splitlines() == [
        f"{'Issue':42}Detail",
        f"{'a' * 40}  word word word word word word word",
        f"{'':42}word word",
        "b",
        "Issue",
        "  Detail",
        "a" * 60,
        "  " + " ".join(["word"] * 9),
    ]


def test_a_wide_character_takes_two_columns(narrow, capsys):
    output.print_columns([("a" * 40, "日本語 " * 6)])
    assert [line.count("日本語") for line in capsys.readouterr().out.splitlines()] == [5, 1]


@jules.on_its_lane
def test_the_text_log_has_the_reason_the_providers_words_and_the_address(world, monkeypatch):
    handler = logging.StreamHandler(text := io.StringIO())
    handler.setFormatter(TextFormatter())
    monkeypatch.setattr(log, "handlers", [handler])
    monkeypatch.setattr(log, "isEnabledFor", lambda level: True)
    world.sandbox.fail("jules", "POST", "/sessions$", status=400, json=error_body(400, "No such\nbranch"))
    world.approved(), world.approved()
    world.sweep()
    assert re.search(r'acme/app#1 \(create_refused\) .* The provider said: "No such branch"', text.getvalue())
    assert re.search(r"acme/app#2 \(started\) .* https://jules", text.getvalue())


def test_a_title_that_the_locale_cannot_show_is_still_listed(world):
    world.started("Fix typo in café → 日本語.md")
    env = {name: world.env[name] for name in ("AGENT_DISPATCH_STORE", "AGENT_DISPATCH_POLICY")}
    done = subprocess.run(
        [BIN / "agent-dispatch", "status"], env=env | {"PYTHONIOENCODING": "latin-1"}, capture_output=True
    )
    assert (done.returncode, done.stderr) == (0, b"") and "café ? ???.md".encode("latin-1") in done.stdout


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_behind_standard_output_gets_a_message():
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run([BIN / "agent-dispatch", "template", "claude"], stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 1 and b"No space left" in done.stderr and b"Traceback" not in done.stderr


def test_ctrl_c_while_the_commands_load_is_quiet():
    script = (
        "import sys\n"
        "from agent_dispatch.cli.start import start\n"
        "def interrupt(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'typer':\n"
        "        raise KeyboardInterrupt\n"
        "sys.addaudithook(interrupt)\n"
        "start()"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (done.returncode, done.stderr) == (130, b"")


def test_a_wrong_option_shows_how_to_name_the_target_and_h_is_help(world):
    assert "OWNER/REPO|LANE" in world.cli("pause", "--repo", "acme/app").err
    assert "--note" in world.cli("pause", "-h").out


def test_an_unanswered_question_ends_its_line(world):
    assert "\nError: No answer" in world.cli("sweep", "--backfill").err
