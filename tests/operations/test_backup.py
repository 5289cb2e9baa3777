"""`backup` and `restore`: the places, the format, and failing well."""

import errno
import stat
import sys
from dataclasses import replace

import pytest

from agent_dispatch.base.errors import StoreError
from agent_dispatch.core.model.control_records import Action
from agent_dispatch.store.sqlite import SqliteStore
from agent_dispatch.store.tables import ACTIONS, ATTEMPTS, ISSUES, PAUSES, REPOSITORIES, SESSIONS, SPEND, TABLES
from tests.operations.stories import asking, failed, settle
from tests.support import jules

ENDPOINT = "http://127.0.0.1:9"


@pytest.fixture
def saved(world):
    """A backup of a store with some history, and the world on an empty one."""
    failed(world), asking(world, "Naïve ☃?\u2028\r\n"), world.started()
    path = world.folder / "backup.jsonl"
    assert world.cli("backup", path).code == 0
    world.lose_store()
    return path


def is_empty(world):
    return not any(list(table.scan(world.store)) for table in TABLES)


def substance(world):
    attempts = {record.number: (record.attempt, record.sessions.known) for record in ISSUES.scan(world.store)}
    return attempts, *(list(table.scan(world.store)) for table in (ATTEMPTS, SPEND, SESSIONS, PAUSES))


@jules.under_its_policy
def test_a_file_carries_the_store_and_work_goes_on(world):
    failed(world), asking(world, "Naïve ☃?\u2028\r\n")
    issue, session = world.started()
    world.cli("pause", "--by", "ada")
    before, path = substance(world), world.folder / "backup.jsonl"
    made = world.cli("backup", path, "--json")
    assert made.json["collections"]["issues"] == 3 and "leases" not in made.json["collections"]
    assert f"{made.json['records']}/{made.json['records']}" in made.err
    assert stat.S_IMODE(path.stat().st_mode) == 0o600

    world.lose_store()
    world.forget_calls()
    assert world.cli("restore", path, "--json").json == made.json
    assert (substance(world), world.calls()) == (before, [])
    session.deliver()
    settle(world)
    assert (world.starts, world.state(issue)[0]) == ([1, 2, 3], "in_review")
    assert [world.state(each)[1] for each in list(world.repo.issues.values())[:2]] == [
        "session_failed",
        "awaiting_reply",
    ]


@jules.under_its_policy
def test_from_one_machine_to_firestore_and_back(world, firestore_url):
    failed(world), world.started()
    before = substance(world)
    assert world.cli("backup", firestore_url).code == 0
    assert world.cli("backup", firestore_url).code == 2
    world.env["AGENT_DISPATCH_STORE"] = firestore_url
    world.restart()
    assert substance(world) == before
    settle(world, 1)
    assert world.starts == [1, 2]
    before = substance(world)
    world.lose_store()
    assert world.cli("restore", firestore_url).code == 0
    assert substance(world) == before


@pytest.fixture
def bucket(world, monkeypatch, tmp_path):
    """moto answers in this process. The list holds the requests that it was sent."""
    import boto3
    import moto
    from botocore.handlers import BUILTIN_HANDLERS

    monkeypatch.setenv("MOTO_S3_CUSTOM_ENDPOINTS", ENDPOINT)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "absent"))
    world.env |= {
        "AWS_ACCESS_KEY_ID": "test-id",
        "AWS_SECRET_ACCESS_KEY": "test-secret\n",
        "AWS_ENDPOINT_URL": ENDPOINT,
    }
    requests = []
    spy = ("request-created.s3", lambda request, **_: requests.append(request))
    with moto.mock_aws():
        boto3.Session("test-id", "test-secret", region_name="us-east-1").client(
            "s3", endpoint_url=ENDPOINT
        ).create_bucket(Bucket="safe")
        BUILTIN_HANDLERS.append(spy)
        yield requests
        BUILTIN_HANDLERS.remove(spy)


@jules.under_its_policy
def test_a_bucket_takes_one_put_without_the_checksums_that_cloud_storage_rejects(world, bucket):
    failed(world)
    before = substance(world)
    assert world.cli("backup", "s3://safe/a folder/backup.jsonl").code == 0
    world.lose_store()
    assert world.cli("restore", "S3://safe/a folder/backup.jsonl").code == 0
    assert substance(world) == before
    assert [request.method for request in bucket] == ["GET", "PUT", "GET"]
    assert [name for request in bucket for name in request.headers if "checksum" in name.lower()] == []


def test_in_a_bucket_only_a_backup_is_replaced(world, bucket):
    import boto3

    failed(world)
    client = boto3.Session("test-id", "test-secret", region_name="us-east-1").client("s3", endpoint_url=ENDPOINT)
    client.put_object(Bucket="safe", Key="policy.json", Body=b"{}")
    assert [world.cli("backup", f"s3://safe/{name}").code for name in ("copy", "copy", "policy.json")] == [0, 0, 2]
    assert client.get_object(Bucket="safe", Key="policy.json")["Body"].read() == b"{}"


def test_credentials_that_cannot_read_a_bucket_replace_nothing_in_it(world, bucket, monkeypatch):
    failed(world)
    monkeypatch.setattr("agent_dispatch.operations.backup_targets._head_of_object", lambda *_: None)
    first, second = (world.cli("backup", "s3://safe/copy") for _ in range(2))
    assert (first.code, second.code) == (0, 2) and "right to read" in " ".join(second.err.split())


def test_a_missing_bucket_or_object_is_named(world, bucket):
    missing = world.cli("restore", "s3://safe/none")
    assert missing.code == 2 and "NoSuchKey" in missing.err
    failed(world)
    missing = world.cli("backup", "s3://none/backup.jsonl")
    assert missing.code == 2 and "NoSuchBucket" in missing.err


def test_without_the_extra_it_says_what_to_install(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    assert "pip install '.[s3]'" in world.cli("restore", "s3://safe/backup.jsonl").err


def without_line(data, index):
    lines = data.splitlines(keepends=True)
    del lines[index]
    return b"".join(lines)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda data: data[: len(data) // 2], "cut short"),
        (lambda data: data[:-5], "cut short"),
        (lambda data: without_line(data, -1), "cut short: it has no end line"),
        (lambda data: without_line(data, 2), "checksum does not match"),
        (lambda data: data.replace(b"README", b"REDAME", 1), "checksum does not match"),
        (lambda data: data + data, "checksum does not match"),
        (lambda data: data.replace(b'"number":1', b'"number":[]', 1), "at line 3"),
        (lambda data: data.replace(b'backup":2', b'backup":3'), "backup format 3"),
        (lambda data: b"", "not a backup"),
        (lambda data: b"[" * 100_000, "not a backup"),
        (lambda data: b"\xff" * 9_000_000, "not a backup"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_written(world, saved, spoil, message):
    saved.write_bytes(spoil(saved.read_bytes()))
    result = world.cli("restore", saved)
    assert (result.code, is_empty(world)) == (2, True)
    assert message in result.err


def test_a_copy_with_other_line_ends_and_a_byte_order_mark_is_as_good(world, saved):
    saved.write_bytes(b"\xef\xbb\xbf" + saved.read_bytes().replace(b"\n", b"\r\n") + b"\r\n")
    assert (world.cli("restore", saved).code, len(list(ISSUES.scan(world.store)))) == (0, 3)


def test_a_store_that_is_not_empty_is_refused(world, saved):
    world.sweep()
    before = substance(world)
    result = world.cli("restore", saved)
    assert (result.code, substance(world)) == (2, before)
    assert "not empty" in result.err and "AGENT_DISPATCH_STORE" in result.err


@pytest.mark.parametrize("cause", ["store", "disk", "empty store"])
def test_a_failed_backup_leaves_the_earlier_one_and_no_litter(world, saved, monkeypatch, cause):
    def fail(error):
        raise error

    if cause != "empty store":
        world.sweep()
    if cause == "store":
        monkeypatch.setattr(SqliteStore, "scan", lambda *_: fail(StoreError("The store failed.")))
    if cause == "disk":
        monkeypatch.setattr("os.fsync", lambda _: fail(OSError(errno.ENOSPC, "No space left on device")))

    def files():
        # SQLite's own files beside a store go whenever its last connection is collected.
        return {path for path in world.folder.iterdir() if not path.name.endswith(("-wal", "-shm"))}

    earlier = saved.read_bytes(), files()
    assert world.cli("backup", saved).code == (2 if cause == "empty store" else 1)
    assert (saved.read_bytes(), files()) == earlier


@pytest.mark.parametrize(
    ("verb", "place", "message"),
    [
        ("backup", "{folder}", "is not a file"),
        ("backup", "{folder}/none/backup.jsonl", "Cannot write"),
        ("backup", "{folder}/store.db", "which a backup would destroy"),
        ("backup", "sqlite:///{folder}/store.db", "not empty"),
        ("backup", "gs://safe/backup.jsonl", "s3://BUCKET/KEY"),
        ("backup", "s3://safe/", "Name the object too"),
        ("restore", "{folder}/none.jsonl", "Cannot read"),
        ("restore", "{folder}/store.db", "Name it as sqlite:///"),
        ("restore", "sqlite:///{folder}/none.db", "is empty"),
    ],
)
def test_a_wrong_place_is_named(world, verb, place, message):
    world.started()
    if verb == "restore":
        world.lose_store()
    result = world.cli(verb, place.format(folder=world.folder))
    assert result.code == 2 and message in result.err
    assert not (world.folder / "none.db").exists()


@jules.under_its_policy
@pytest.mark.parametrize("commits", [1, 2, 3, 4])
def test_an_interrupted_restore_starts_nothing_and_is_finished_by_running_it_again(world, monkeypatch, commits):
    failed(world), world.started()
    action = Action("", world.clock.now(), "ada", "pause", "everything", "Paused.")
    ACTIONS.save(world.store, *(replace(action, id=str(number)) for number in range(500)))
    before, path = substance(world), world.folder / "backup.jsonl"
    world.cli("backup", path)
    world.lose_store()
    transaction, left = SqliteStore.transaction, iter(range(commits))

    def failing(store, work):
        if next(left, None) is None:
            raise StoreError("The store failed.")
        return transaction(store, work)

    with monkeypatch.context() as patch:
        patch.setattr(SqliteStore, "transaction", failing)
        assert world.cli("restore", path).code == 1

    world.approved()
    assert any("part of a restore" in event.message for event in world.sweep().events)
    for arguments in (["resume"], ["pause"], ["retry", "acme/app#1"], ["retire", "jules"], ["backup", path]):
        assert "Run `agent-dispatch restore` again" in world.cli(*arguments).err
    for arguments in (
        ["status"],
        ["explain", "acme/app#1"],
        ["explain", "acme/app#3"],
        ["report", "--out", "-"],
        ["doctor"],
    ):
        result = world.cli(*arguments)
        assert "holds part of a restore" in result.out and "agent-dispatch resume" not in result.out, arguments
        assert result.code == (1 if arguments == ["doctor"] else 0)
    assert world.starts == [1, 2]

    assert world.cli("restore", path).code == 0
    assert "part of a restore" not in world.cli("status").out
    assert (substance(world), len(list(ACTIONS.scan(world.store)))) == (before, 501)
    assert REPOSITORIES.get(world.store, world.repo.id).fingerprint is None
    settle(world)
    assert world.starts == [1, 2, 3]
