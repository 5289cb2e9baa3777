"""Where a backup is kept: a file, or an object in an S3-compatible bucket."""

import re
import shutil
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.base.files import HEAD_BYTES, head_of, replacing
from agent_dispatch.base.settings import Settings
from agent_dispatch.operations.archive import begins_a_backup

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_SQLITE_MAGIC = b"SQLite format 3\0"


def _scheme(place: str) -> str | None:
    match = re.match(r"([a-z][a-z0-9+]+)://", place, re.IGNORECASE)
    return match[1].lower() if match else None


def is_store(place: str) -> bool:
    scheme = _scheme(place)
    if scheme not in (None, "s3", "sqlite", "firestore") or not place:
        raise ConfigError("Name a file, s3://BUCKET/KEY, sqlite:///PATH or firestore://PROJECT/DATABASE.")
    return scheme in ("sqlite", "firestore")


def writing(place: str, settings: Settings) -> AbstractContextManager[IO[bytes]]:
    """What was there is replaced in one step, and only if the block ends well."""
    return _writing_object(place, settings) if _scheme(place) else _writing_file(Path(place).expanduser().resolve())


def reading(place: str, settings: Settings) -> AbstractContextManager[IO[bytes]]:
    """The file can be read more than once."""
    return _reading_object(place, settings) if _scheme(place) else _reading_file(Path(place).expanduser())


@contextmanager
def _writing_file(path: Path) -> Iterator[IO[bytes]]:
    stack = ExitStack()
    try:
        if path.exists() and not path.is_file():
            raise ConfigError(f"{path} is not a file. Name one, such as backup.jsonl.")
        _refuse_to_replace(str(path), head_of(path))
        file = stack.enter_context(replacing(path))
    except OSError as error:
        raise ConfigError(f"Cannot write {path} ({error.strerror}). Check the path.") from None
    with stack:
        yield file


def _refuse_to_replace(name: str, head: bytes) -> None:
    if head.startswith(_SQLITE_MAGIC):
        raise ConfigError(f"{name} is a database, which a backup would destroy. Name another file.")
    if head and not begins_a_backup(head):
        raise ConfigError(f"{name} exists and is not a backup, so it was left as it is. Name another file.")


@contextmanager
def _reading_file(path: Path) -> Iterator[IO[bytes]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise ConfigError(f"Cannot read {path} ({error.strerror}). Check the path.") from None
    with file:
        if not file.seekable():
            raise ConfigError(f"{path} is a pipe. A backup is checked whole before it is used, so save it to a file.")
        if file.read(len(_SQLITE_MAGIC)) == _SQLITE_MAGIC:
            raise ConfigError(f"{path} is a database and not a backup. Name it as sqlite:///{path}")
        file.seek(0)
        yield file


@contextmanager
def _bucket(url: str, settings: Settings) -> Iterator[tuple["S3Client", str, str]]:
    bucket, _, key = url[len("s3://") :].partition("/")
    if not bucket or not key or key.endswith("/"):
        raise ConfigError("Name the object too, as in s3://BUCKET/backup.jsonl.")
    try:
        import boto3
        from botocore import exceptions
        from botocore.config import Config
    except ImportError:
        raise ConfigError("s3:// needs the extra `s3`. In the checkout, run: pip install '.[s3]'") from None
    endpoint = next((settings.url(n) for n in ("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL") if settings.get(n)), None)
    # Cloud Storage, among others, rejects the checksums that boto3 has sent by default since 1.36.
    config = Config(request_checksum_calculation="when_required", response_checksum_validation="when_required")
    try:
        session = boto3.Session(
            settings.secret("AWS_ACCESS_KEY_ID"),
            settings.secret("AWS_SECRET_ACCESS_KEY"),
            settings.secret("AWS_SESSION_TOKEN"),
            settings.get("AWS_REGION") or settings.get("AWS_DEFAULT_REGION"),
        )
        yield session.client("s3", endpoint_url=endpoint, config=config), bucket, key
    except exceptions.ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 500)
        if status == 412:
            fix = "Give the credentials the right to read it, or name another object."
            raise ConfigError(f"{url} exists and may not be a backup, so it was left as it is. {fix}") from None
        kind = ConfigError if status in (400, 401, 403, 404) else ServiceError
        raise kind(f"{url}: {error} Check the address, the AWS_* credentials and AWS_ENDPOINT_URL.") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.IncompleteReadError) as error:
        raise ServiceError(f"{url}: {error} Check the network and AWS_ENDPOINT_URL.") from None
    except exceptions.BotoCoreError as error:
        raise ConfigError(f"{url}: {error} Check the address and the AWS_* settings.") from None


@contextmanager
def _writing_object(url: str, settings: Settings) -> Iterator[IO[bytes]]:
    with _bucket(url, settings) as (client, bucket, key), TemporaryFile() as file:
        head = _head_of_object(client, bucket, key)
        _refuse_to_replace(url, head or b"")
        yield file
        file.seek(0)
        put = partial(client.put_object, Bucket=bucket, Key=key, Body=file, ContentType="application/x-ndjson")
        if head is None:
            put(IfNoneMatch="*")
        else:
            put()


def _head_of_object(client: "S3Client", bucket: str, key: str) -> bytes | None:
    """None if the credentials may not see it. Without the right to list, a missing object is answered so too."""
    try:
        with closing(client.get_object(Bucket=bucket, Key=key)["Body"]) as body:
            return body.read(HEAD_BYTES)
    except client.exceptions.ClientError as error:
        status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        if status not in (403, 404):
            raise
        return b"" if status == 404 else None


@contextmanager
def _reading_object(url: str, settings: Settings) -> Iterator[IO[bytes]]:
    with TemporaryFile() as file:
        with _bucket(url, settings) as (client, bucket, key):
            shutil.copyfileobj(client.get_object(Bucket=bucket, Key=key)["Body"], file)
        file.seek(0)
        yield file
