"""The documents that cannot be read."""

from datetime import datetime

from agent_dispatch.core.admission.gates import DAY
from agent_dispatch.core.model.repository_record import RepositoryRecord
from agent_dispatch.store import queries
from agent_dispatch.store.port import Query, Reader
from agent_dispatch.store.queries import WATCH_LEVELS
from agent_dispatch.store.tables import ACTIONS, ATTEMPTS, ISSUES, SESSIONS, SPEND, TABLES, Unreadable


def all_unreadable(reader: Reader) -> list[Unreadable]:
    """It reads the whole store."""
    return [error for table in TABLES for error in table.decode_valid(reader.query(Query(table.name)))[1]]


def unreadable(reader: Reader, repositories: list[RepositoryRecord], now: datetime) -> list[Unreadable]:
    """Of the collections that grow, only what is in use is read, and what a run has stumbled on."""
    in_use = {
        ISSUES: [
            Query(ISSUES.name, (("watch", "in", WATCH_LEVELS),)),
            Query(ISSUES.name, (("outstanding", "==", True),)),
        ],
        SESSIONS: [Query(SESSIONS.name, (("live", "==", True),))],
        ATTEMPTS: [queries.attempts_begun(now - DAY)],
        SPEND: [],
        ACTIONS: [queries.actions_taken(now - DAY)],
    }
    met = [name.partition("/") for repository in repositories for name in repository.unreadable]
    found = []
    for table in TABLES:
        documents = reader.get(table.name, [name for collection, _, name in met if collection == table.name])
        for query in in_use.get(table, [Query(table.name)]):
            documents |= reader.query(query)
        found += table.decode_valid(documents)[1]
    return found
