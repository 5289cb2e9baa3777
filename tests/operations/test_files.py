"""What a command writes is its owner's alone, and replaces only its own earlier output."""

import os
import stat
from contextlib import closing

import pytest

from agent_dispatch.store.sqlite import SqliteStore

WRITERS = {"backup": ["backup"], "report": ["report", "--out"]}


@pytest.fixture(autouse=True)
def open_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize("command", WRITERS.values(), ids=WRITERS)
def test_a_command_replaces_its_own_file_and_no_other(world, command):
    world.started()
    own, other, link = (world.folder / name for name in ("own", "mine.json", "link"))
    other.write_text('{"extends": "default"}')
    link.symlink_to(other)
    assert [world.cli(*command, own).code for _ in range(2)] == [0, 0] and mode(own) == 0o600
    for path in (other, link):
        refused = world.cli(*command, path)
        assert refused.code == 2 and "was left as it is" in " ".join(refused.err.split())
    assert other.read_text() == '{"extends": "default"}'


def test_a_new_store_its_folder_and_its_journal_are_private(tmp_path):
    folder = tmp_path / "data"
    with closing(SqliteStore(folder / "store.db")):
        modes = {path.name: mode(path) for path in (folder, *folder.iterdir())}
    assert modes == {"data": 0o700, "store.db": 0o600, "store.db-wal": 0o600, "store.db-shm": 0o600}


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o660, 0o660)])
def test_an_older_store_is_closed_to_others_unless_its_owner_shared_it_with_a_group(tmp_path, before, after):
    with closing(SqliteStore(tmp_path / "store.db")):
        for path in tmp_path.iterdir():
            path.chmod(before)
        SqliteStore(tmp_path / "store.db").close()
        assert [mode(path) for path in tmp_path.iterdir()] == [after] * 3
