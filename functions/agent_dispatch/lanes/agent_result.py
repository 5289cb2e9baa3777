"""The artifact `agent-result`. The agent can write it, so it is bounded, and whatever is wrong with it is left out."""

import io
import json
import zipfile
import zlib
from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, ValidatorFunctionWrapHandler, field_validator

from agent_dispatch.core.model.result import AgentResult, Fault, Outcome, ReportedProof, Verdict

NAME = "agent-result"
#: Packed, and unpacked.
MAX_BYTES = 256 * 1024
#: `zipfile` bounds its work only for these two.
_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)
_DAMAGED = (zipfile.BadZipFile, zlib.error, KeyError, ValueError, EOFError, OverflowError, RuntimeError)


class _Tolerant(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_unknown(cls, value: Any, validate: ValidatorFunctionWrapHandler) -> Any:
        try:
            return validate(value)
        except ValidationError:
            return None


class _Proof(_Tolerant):
    verdict: Verdict | None = None
    commit: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{7,64}$")] | None = None
    summary: str | None = None
    weakened: list[Any] | None = None

    def reported(self) -> ReportedProof | None:
        weakened = tuple(each for each in self.weakened or () if isinstance(each, str) and each.strip())
        commit = self.commit and self.commit.lower()
        return ReportedProof(self.verdict, commit, self.summary, weakened) if self.verdict else None


class _Fields(_Tolerant):
    outcome: Outcome | None = None
    summary: str | None = None
    cost_usd: Annotated[float, Field(ge=0, le=1_000_000)] | None = None
    tokens: Annotated[int, Field(ge=0, le=10**12)] | None = None
    fault: Fault | None = None
    resets_at: str | None = None
    proof: _Proof | None = None


def _time(text: str | None) -> datetime | None:
    """One with no zone is in UTC, as a runner's clock is."""
    try:
        time = datetime.fromisoformat((text or "").strip())
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        return None


def unpack(packed: bytes) -> AgentResult:
    try:
        with zipfile.ZipFile(io.BytesIO(packed)) as archive:
            entry = archive.getinfo("result.json")
            if entry.file_size > MAX_BYTES or entry.compress_type not in _METHODS:
                return AgentResult()
            with archive.open(entry) as file:
                return read(file.read(MAX_BYTES))
    except _DAMAGED:
        return AgentResult()


def read(content: bytes) -> AgentResult:
    """Of `result.json`. Raises `ValueError` unless that is a JSON object."""
    found = _Fields.model_validate(json.loads(content))
    summary, proof = (found.summary or "").strip() or None, found.proof.reported() if found.proof else None
    return AgentResult(found.outcome, summary, found.cost_usd, found.tokens, found.fault, _time(found.resets_at), proof)
