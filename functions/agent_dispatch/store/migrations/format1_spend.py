"""Format 1 kept costs on the attempt, and counted a round as a made-up attempt. Both become entries of the ledger."""

import math
from datetime import datetime

from agent_dispatch.core.spend.record import month_of
from agent_dispatch.store.migrations.format1_values import moment
from agent_dispatch.store.port import Document

_OF_AN_ATTEMPT = ("spend", "spend_unit", "charges", "tokens", "last_figures")
_OF_ITS_PAST = ("earlier_spend", "first_unpriced", "earlier_months_spend")
_OF_A_ROUND = ("spend_before", "tokens_before", "spend", "tokens")
_NOT_ARRIVED = ("sending", "refused")
#: For a session that a round's own has replaced. Format 1 did not keep which one that was.
_EARLIER_SESSION = "earlier"
#: What is left of a difference of floats.
_NOISE = 1e-9
#: Of a document in `attempts`: what made it a round's, and what budgets were queried by.
_OF_HISTORY = ("round", "account", "started_at", "charged_at", "at_work_since", "unpriced_in", "carried_into")


def issue(old: Document) -> Document:
    if not old.get("attempt"):
        return old
    return old | {"attempt": _without_costs(old["attempt"]), "spend": entries(old["attempt"])}


def past_attempt(old: Document) -> Document:
    return issue(_without(old, *_OF_HISTORY, "priced_rank"))


def _without_costs(attempt: Document) -> Document:
    new = _without(attempt, *_OF_AN_ATTEMPT, *_OF_ITS_PAST)
    if rounds := _rounds(attempt):
        new["follow_up"] = attempt["follow_up"] | {"rounds": [_without(each, *_OF_A_ROUND) for each in rounds]}
    return new


def _without(document: Document, *names: str) -> Document:
    return {name: value for name, value in document.items() if name not in names}


def _rounds(attempt: Document) -> list[Document]:
    return list((attempt.get("follow_up") or {}).get("rounds") or ())


def entries_of_made_up(document: Document) -> list[Document]:
    """Its cost was counted with the real attempt, which also has a better entry for any round that it still lists."""
    attempt, name = document["attempt"], document["round"]
    if not attempt["started_at"]:
        return []
    entry = _entry(attempt | {"id": attempt["id"].removesuffix(f"-{name}")}, name, attempt["began_at"])
    return [entry | {"started_at": attempt["started_at"], "amount": attempt["spend"]}]


def entries(attempt: Document) -> list[Document]:
    """They add up to what the attempt had cost: in all, in the last day, and in its last month."""
    if not attempt.get("lane") or (not attempt.get("started_at") and attempt.get("spend") is None):
        return []
    start = _entry(attempt, None, attempt["began_at"]) | {"started_at": attempt.get("started_at")}
    later = [_of_round(attempt, each) for each in _rounds(attempt)]
    if attempt.get("earlier_spend") is not None or attempt.get("first_unpriced"):
        current = _share_among_sessions(attempt, start, later)
    else:
        current = _share_one_session(attempt, start, later)
    current["last_figures"] = attempt.get("last_figures")
    start["amount"] = _rest(attempt.get("spend"), [each["amount"] for each in later])
    start["tokens"] = _rest(attempt.get("tokens"), [each["tokens"] for each in later])
    if attempt.get("first_unpriced") and not start["amount"]:
        start["amount"] = None
    if _is_at_work(attempt) and not any(each["state"] == "at_work" for each in later):
        current["state"] = "at_work"
    _share_charges(_dated(attempt), [start, *later])
    return [start, *later]


def _entry(attempt: Document, round_: str | None, began_at: datetime | str) -> Document:
    named = {"attempt_id": attempt["id"], "round": round_, "lane": attempt["lane"], "unit": attempt.get("spend_unit")}
    return named | {"began_at": began_at, "started_at": began_at, "state": "ended", "amount": None, "tokens": None}


def _of_round(attempt: Document, round_: Document) -> Document:
    return _entry(attempt, round_["id"], round_["began_at"]) | {
        "started_at": None if round_["state"] == "refused" else round_["began_at"],
        "state": "at_work" if round_["state"] in (*_NOT_ARRIVED, "running") else "ended",
        "amount": round_["spend"],
        "tokens": round_["tokens"],
    }


def _arrived(attempt: Document, later: list[Document]) -> list[tuple[Document, Document]]:
    """Rounds that reached an agent, each with its entry."""
    pairs = zip(_rounds(attempt), later, strict=False)
    return [(round_, entry) for round_, entry in pairs if round_["state"] not in _NOT_ARRIVED]


def _share_one_session(attempt: Document, start: Document, later: list[Document]) -> Document:
    """Returns the entry to which the session's next figure belongs."""
    sharing = [start, *(entry for round_, entry in _arrived(attempt, later) if round_["state"] != "lost")]
    sharing = [entry for entry in (start, *later) if entry in sharing or entry["amount"] is not None]
    for entry in sharing:
        entry["session_id"] = attempt["session"]["id"] if attempt.get("session") else None
    return sharing[-1]


def _share_among_sessions(attempt: Document, start: Document, later: list[Document]) -> Document:
    """Returns the entry of the attempt's present session, which it adds if the attempt has forgotten that round."""
    arrived, earlier, session_id = _arrived(attempt, later), attempt.get("earlier_spend"), attempt["session"]["id"]
    for entry in (start, *(entry for _, entry in arrived)):
        entry["session_id"] = _EARLIER_SESSION
    if not arrived:
        later.append(_entry(attempt, session_id, attempt.get("resumed_at") or attempt["began_at"]))
    # A round that was lost may or may not have had a session. The present one began when `earlier` was all there was.
    fitting = [entry for round_, entry in arrived if round_["spend_before"] == earlier]
    current = (fitting or [entry for _, entry in arrived] or later)[-1]
    own = _rest(attempt.get("spend"), [earlier])
    current |= {"session_id": session_id, "amount": own or current["amount"]}
    return current


def _rest(total: float | None, parts: list[float | None]) -> float | None:
    return None if total is None else round(total - sum(part or 0 for part in parts), 9)


def _is_at_work(attempt: Document) -> bool:
    if not (session := attempt.get("session")):
        return attempt["state"] in ("reserved", "starting", "running")
    has_delivered = attempt.get("pull_requests") and attempt.get("spend") is not None
    is_working = session["state"] in ("QUEUED", "PLANNING", "IN_PROGRESS")
    return bool(session["alive"] and (is_working or not has_delivered))


def _dated(attempt: Document) -> list[tuple[datetime, float]]:
    """All of its spend, oldest first. Format 1 dated the last two days, and knew how much fell in the last month."""
    charges = [(moment(charge["at"]), charge["amount"]) for charge in attempt.get("charges") or ()]
    total, began_at = attempt.get("spend") or 0, moment(attempt["began_at"])
    began_at = min(began_at, moment(attempt.get("started_at") or began_at))
    last_month = month_of(charges[-1][0] if charges else began_at)
    undated = total - math.fsum(amount for _, amount in charges)
    dated_then = math.fsum(amount for at, amount in charges if at >= last_month)
    undated_then = min(total - (attempt.get("earlier_months_spend") or 0) - dated_then, undated)
    guessed = [(began_at, undated - undated_then), (max(began_at, last_month), undated_then)]
    return sorted([*(each for each in guessed if each[1] > _NOISE), *charges], key=lambda each: each[0])


def _share_charges(dated: list[tuple[datetime, float]], entries: list[Document]) -> None:
    """The newest entry gets the newest charges, up to its amount."""
    for entry in reversed(entries):
        owed, charges = entry["amount"] or 0, list[Document]()
        while dated and owed > _NOISE:
            at, amount = dated.pop()
            if amount - owed > _NOISE:
                dated.append((at, amount - owed))
            charges.insert(0, {"at": at, "amount": min(amount, owed)})
            owed -= amount
        entry["charges"] = charges
