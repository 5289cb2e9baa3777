"""`demo`: `run`, on a small repository of the fake GitHub."""

import re

import typer
from rich.text import Text

from agent_dispatch.base.posix import require_posix
from agent_dispatch.cli.options import AsJson
from agent_dispatch.cli.output import console, print_json, say

_PAGE_WIDTH, _INDENT = 100, 2
#: GitHub draws a coloured box for it.
_ALERT = re.compile(r"^> \[![A-Z]+\]\n", re.MULTILINE)


def demo(as_json: AsJson = False) -> None:
    """Show `run` on a small repository with a bug, with a fake GitHub and a scripted agent. Needs no account or key."""
    require_posix("The demo")
    from agent_dispatch.demo import open_demo  # The fakes take a while to load, and no other command needs them.

    with open_demo() as stage:
        if not as_json:
            say("GitHub is a fake on this machine, and the agent is a script. Git, the tests and the proof are real.")
            say(f"\n$ agent-dispatch {' '.join(stage.arguments)}", "bold")
        ran = stage.run(capture=as_json)
        pulls = [{"title": pull.title, "body": pull.body or ""} for pull in stage.repo.pull_requests]
    if as_json:
        print_json({"output": ran.stdout + ran.stderr, "pull_requests": pulls})
    else:
        for pull in pulls:
            _show(pull["title"], pull["body"])
    if ran.returncode:
        raise typer.Exit(1)


def _show(title: str, body: str) -> None:
    from rich.markdown import Markdown

    out = console()
    page = Markdown(f"**{title}**\n\n{_ALERT.sub('', body)}", hyperlinks=False)
    drawn = out.render_lines(page, out.options.update_width(min(out.width, _PAGE_WIDTH) - _INDENT))
    say("\nThe pull request, as its reviewer sees it:\n", "bold")
    before = ""
    for segments in drawn:
        line = Text.assemble(" " * _INDENT, *((each.text, each.style or "") for each in segments))
        line.rstrip()
        if line.plain or before:  # One blank line is enough.
            out.print(line, soft_wrap=True)
        before = line.plain
