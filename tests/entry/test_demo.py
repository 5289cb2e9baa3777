"""The demo takes an issue to a proved pull request, whatever the machine's own settings are."""

import re

from tests.support.shared import ROOT


def lines_of(markdown):
    """Without the marks of a quotation, and what differs from run to run."""
    steady = re.sub(r"commit \w+|\(\d+ s\)", "", markdown)
    return {line.strip("> ") for line in steady.splitlines()} - {""}


def test_the_demo_proves_a_fix_and_shows_its_pull_request(world, monkeypatch, tmp_path):
    (tmp_path / ".gitconfig").write_text("this is no git configuration")
    for name, value in (("HOME", tmp_path), ("GIT_DIR", tmp_path), ("http_proxy", "http://127.0.0.1:1")):
        monkeypatch.setenv(name, str(value))
    result = world.cli("demo", "--json")
    output, (pull,) = result.json["output"], result.json["pull_requests"]
    assert result.code == 0, output
    steps = ["python -m unittest", "+    def test_even_count", "proved: ", "Pull request: ", "Its checks pass."]
    assert sorted(steps, key=output.index) == steps
    assert "**Proved.**" in pull["body"] and "The new tests, without the fix | Failed" in pull["body"]
    quoted = re.findall(r"(?m)^>.*", (ROOT / "README.md").read_text(encoding="utf-8"))
    assert lines_of("\n".join(quoted)) - lines_of(pull["body"]) == {f"**{pull['title']}**"}
