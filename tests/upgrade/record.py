"""Makes tests/data/format-1 with the real old releases: `python -m tests.upgrade.record`.

Run it again when the story changes, or when the sandbox numbers things differently.
"""

import json
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.world import World
from tests.upgrade import releases
from tests.upgrade.story import Story, totals


def _write_lines(path, rows):
    path.write_text("".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows), encoding="utf-8")


def record(release, folder):
    target = releases.RECORDINGS / release
    target.mkdir(parents=True, exist_ok=True)
    assert releases.unpack(release, folder), f"This checkout lacks commit {release}."
    with releases.running(release, folder) as old:
        world = World(folder)
        story = Story(world, old)
        _write_lines(target / "calls.jsonl", old.recording)
        stored = releases.documents(world).items()
        _write_lines(target / "store.jsonl", ({"collection": c, "key": k, "document": d} for (c, k), d in stored))
        assert old.run(world, "backup", target / "backup.jsonl").code == 0
        shown = totals(partial(old.run, world), has_rounds=story.has_rounds)
        (target / "shown.json").write_text(json.dumps(shown) + "\n", encoding="utf-8")


if __name__ == "__main__":
    for each in releases.RELEASES:
        with TemporaryDirectory() as temporary:
            record(each, Path(temporary))
