"""The runner fetches the screenshots that it is told of, from the fake GitHub on loopback."""

import re

from agent_dispatch.sandbox import Sandbox
from agent_dispatch.sandbox.github.attachments import PNG


def test_the_agent_gets_the_named_pictures_as_files_and_is_told_of_the_rest(run):
    with Sandbox().serve() as box:
        contents = (PNG + b"issue", b"GIF89a comment", PNG + bytes(5_000_000), b"<svg/>", PNG + b"elsewhere", PNG)
        addresses = [box.github.attachments.add(content) for content in contents]
        ids = [address[-36:] for address in addresses]

        def page(*places, site=box.github.url):
            return box.github.attachments.render(" ".join(f"![a]({addresses[at]})" for at in places), site)

        issue = page(0, 2, 3, 5) + page(4, site=box.github.storage.url)
        rendered = {"repos/acme/app/issues/12": issue, "repos/acme/app/issues/comments/77": page(1)}
        run.github(rendered=rendered)
        run.variables["GITHUB_SERVER_URL"] = box.github.url
        named = (f"{77 if at == 1 else 'issue'}:{ids[at]}" for at in range(5))
        run.screenshots = " ".join(named)
        job = run.agent("""cp $(grep -o '^- /.*' "$AGENT_DISPATCH_PROMPT" | cut -c3-) .""")
    [heard] = run.heard
    run.shell(f"git apply {run.patch}")
    files = [run.clone / name for name in re.findall(r"(?m)^- /.*/(.*)", heard)]
    assert job.ok and [(file.suffix, file.read_bytes()) for file in files] == [
        (".png", contents[0]),
        (".gif", contents[1]),
    ]
    assert re.findall(r"- (\S+) could not be fetched", heard) == ids[2:5] and job.log.count("is left out") == 3
    assert [call.service for call in box.calls] == ["github"] * 4
