"""Screenshots reach the agents that take them, from GitHub alone."""

import pytest

from agent_dispatch.core.text.pictures import picture_addresses
from agent_dispatch.github.screenshots import attachment_id
from agent_dispatch.sandbox.github.attachments import PATH, PNG
from agent_dispatch.sandbox.github.runs import AGENT_INPUTS
from tests.lanes.catalogue import LANES
from tests.prompts.story import approve, say, strangers

UUID = "0f1e2d3c-4b5a-6978-8796-a5b4c3d2e1f0"
JPEG = b"\xff\xd8\xff\xe0\r\n\x00"


def shot(world, content=PNG):
    return f"![Screenshot]({world.github.attachments.add(content)})"


@pytest.fixture
def cursor(site):
    site.configure(lanes=[LANES["cursor"]])
    return site


def test_those_of_a_private_issue_and_its_sent_comments_reach_each_lane_that_takes_them(on_each_lane):
    world = on_each_lane
    world.repo.private = True
    issue = strangers(world, f"{shot(world)}\n<!-- {shot(world, PNG + b'hidden')} -->")
    issue.comment(f'<img width="600" alt="Image" src="{world.github.attachments.add(JPEG)}" />')
    issue.comment(shot(world, PNG + b"unapproved"), by="stranger")
    session = approve(world, issue)
    if session.provider in ("copilot", "jules"):
        assert session.screenshots == [] and world.calls(path=PATH) == []
        assert "Not sent: 2 picture(s): lane" in world.status_comment(issue)
        assert "2 picture(s) named above are left out" in session.text
    else:
        assert session.screenshots == [PNG, JPEG] and "Not sent" not in world.status_comment(issue)
        assert "2 screenshot(s) come with this task" in session.text


def test_the_type_is_taken_from_the_bytes_and_an_instructions_picture_comes_first(cursor):
    issue = strangers(cursor, shot(cursor))
    say(cursor, issue, f"/agent start Like this: {shot(cursor, JPEG)}")
    (session,) = cursor.sessions(issue)
    assert [image["mimeType"] for image in session.given["prompt"]["images"]] == ["image/jpeg", "image/png"]


def test_no_more_than_five_are_fetched(cursor):
    issue = strangers(cursor, "\n".join(shot(cursor) for _ in range(8)))
    assert len(approve(cursor, issue).screenshots) == len(cursor.calls(path=PATH)) == 5
    assert "3 picture(s): a start takes 5 at most." in cursor.status_comment(issue)


@pytest.mark.parametrize(
    ("content", "note"), [(PNG + bytes(5_000_000), "larger than 5 MB"), (b"<svg/>", "no PNG, JPEG")], ids=["big", "svg"]
)
def test_one_that_is_unfit_is_dropped_with_a_note(cursor, content, note):
    issue = strangers(cursor, f"{shot(cursor, content)} {shot(cursor)}")
    assert approve(cursor, issue).screenshots == [PNG] and note in cursor.status_comment(issue)


def test_no_other_host_is_called_by_address_or_by_redirect(cursor):
    elsewhere = cursor.github.storage.url
    cursor.sandbox.fail("github", "GET", PATH, status=302, headers={"location": f"{elsewhere}/moved"})
    issue = strangers(cursor, f"![a]({elsewhere}/a.png) ![b]({elsewhere}/assets/{UUID}) {shot(cursor)}")
    assert approve(cursor, issue).screenshots == [] and cursor.calls("storage") == []
    assert "GitHub answered 302" in cursor.status_comment(issue)


def test_an_upload_that_fails_stops_nothing(site):
    site.configure(lanes=[LANES["devin"]])
    site.sandbox.fail("devin", "POST", "/attachments$", status=403)
    issue = strangers(site, shot(site))
    assert approve(site, issue).screenshots == [] and "Not sent: 1 picture(s): Devin" in site.status_comment(issue)
    assert "UseDevinSessions" in site.status_comment(issue) and "UseDevinSessions" in site.cli("doctor").out


def test_an_old_workflow_starts_at_once_without_them_and_says_how_to_update(site):
    site.repo.add_workflow("agent.yml", inputs=AGENT_INPUTS)
    issue = strangers(site, shot(site))
    session = approve(site, issue)
    assert (site.starts, session.screenshots, site.state(issue)[0]) == ([issue.number], [], "running")
    assert "come with this task" not in session.text
    assert "too old for screenshots; `agent-dispatch init` updates it" in site.status_comment(issue)


def test_the_new_run_that_gets_an_answer_has_them_too(site):
    issue = strangers(site, shot(site))
    approve(site, issue).ask("Which button?")
    site.reconcile()
    say(site, issue, "/agent reply The red one.")
    site.wait(minutes=2)
    site.sweep()
    assert [session.screenshots for session in site.sessions(issue)] == [[PNG], [PNG]]
    assert site.sessions(issue)[1].text.count("The red one.") == 1


@pytest.mark.parametrize(
    ("address", "ours"),
    [
        (f"https://github.com/user-attachments/assets/{UUID}", True),
        (f"https://github.com/acme/app/assets/123/{UUID}", True),
        (f"https://user-images.githubusercontent.com/123/456-{UUID}.png", True),
        (f"https://private-user-images.githubusercontent.com/123/456-{UUID}.png?jwt=a.b", True),
        (f"https://github.com.example.com/user-attachments/assets/{UUID}", False),
        (f"https://github.com@example.com/user-attachments/assets/{UUID}", False),
        (f"https://raw.githubusercontent.com/acme/app/main/{UUID}.png", False),
    ],
)
def test_an_attachment_is_known_by_its_host(address, ours):
    assert attachment_id(address, "https://api.github.com") == (UUID if ours else None)
    assert attachment_id(address, "https://git.example.com/api/v3") is None


@pytest.mark.parametrize(
    ("markdown", "seen"),
    [
        ("![a]({})", True),
        ("![a][b]\n\n[b]: {}", True),
        ('<IMG height="30" src="{}">', True),
        ('<img width="50%" src="{}">', True),
        ('<img width="1" src="{}">', False),
        ("`![a]({})`", False),
        ("[a]({})", False),
    ],
)
def test_only_a_picture_that_a_reader_sees_counts(markdown, seen):
    address = f"https://github.com/user-attachments/assets/{UUID}"
    assert picture_addresses(markdown.format(address)) == [address] * seen
