"""Reading a service's JSON into models that name only the fields we use."""

import json
import logging
from collections.abc import Callable
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, TypeAdapter, ValidationError
from pydantic.alias_generators import to_camel

from agent_dispatch.base.logs import emit
from agent_dispatch.transport.client import BadReply, Reply

T = TypeVar("T")


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


#: From RFC 3339 text with any number of fractional digits, or from seconds since the epoch.
Time = Annotated[datetime, AfterValidator(_in_utc)]


class Wire(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False, defer_build=True)


class CamelWire(Wire):
    model_config = ConfigDict(alias_generator=to_camel)


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind)


def parse(kind: type[T], reply: Reply) -> T:
    """Straight from text, so that fields we do not name never become objects."""
    try:
        parsed: T = _adapter(kind).validate_json(reply.json_text)  # type: ignore[arg-type]
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        where = ".".join(map(str, first["loc"]))
        problem = (
            "something that is not JSON" if first["type"] == "json_invalid" else f"an unexpected shape at '{where}'"
        )
        raise BadReply(f"{reply.service} answered {reply.status} with {problem}.") from None
    return parsed


def parse_listing(kind: type[T], reply: Reply, key: str | None = None, vital: Callable[[str], bool] | None = None) -> T:
    """A listing whose rows are the reply, or its `key`. A row that cannot be read is left out, with a warning.

    It fails whole if such a row's text is `vital`, as that of a session of ours is, which could be started again. So it
    does if no row of such a listing can be read, or none of several in any other, which is a change in the service.
    """
    try:
        return parse(kind, reply)
    except BadReply:
        whole = reply.json()
        rows = whole.get(key) if key and isinstance(whole, dict) else whole
        if not isinstance(rows, list) or (key and rows is whole):
            raise

        def holding(some: list[Any]) -> Reply:
            return replace(reply, content=json.dumps({**whole, key: some} if key else some).encode())

        good, bad = [], []
        for row in rows:
            try:
                parse(kind, holding([row]))
                good.append(row)
            except BadReply:
                bad.append(row)
        format_changed = not good and (vital or len(bad) > 1)
        if format_changed or (vital and vital(json.dumps(bad))):
            raise
    listing = parse(kind, holding(good))
    emit("warning", f"{reply.service} listed {len(bad)} row(s) that cannot be read, and are skipped.", logging.WARNING)
    return listing
