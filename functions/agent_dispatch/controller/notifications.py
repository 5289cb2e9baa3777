"""The outbox for `AGENT_DISPATCH_NOTIFY_URLS`. Runs fill it. A task of its own empties it, and holds up nothing."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from agent_dispatch.base.errors import ConfigError, ServiceError
from agent_dispatch.base.logs import emit, printable
from agent_dispatch.bootstrap.runtime import RUN_TIME, Runtime
from agent_dispatch.controller.lease import RepositoryLease
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.model.control_records import Notification
from agent_dispatch.core.render import news
from agent_dispatch.github.addresses import site_url
from agent_dispatch.queue.port import task_for
from agent_dispatch.queue.request import Job, Request
from agent_dispatch.store import queries
from agent_dispatch.store.port import Transaction
from agent_dispatch.store.tables import NOTIFICATIONS
from agent_dispatch.transport.destinations import Chat

_DELIVER = Request(issue_number=None, fill_capacity=False, bootstrap_labels=False, job=Job.SEND_NOTIFICATIONS)
#: The lease of no repository, which keeps two runs from sending the same message.
_OUTBOX = 0
_BATCH = 20
_SHORTEST_WAIT, _LONGEST_WAIT = timedelta(minutes=1), timedelta(hours=1)
#: A day of tries. They are counted and not timed, because the machine may sleep between two.
_MOST_TRIES = 30


def destinations(runtime: Runtime) -> Sequence[Chat]:
    """A setting that cannot be read stops no work."""
    try:
        return runtime.outlets.chats(runtime.connections.settings)
    except ConfigError as error:
        emit("warning", f"No notification is sent. {error}", logging.WARNING)
        return []


def addressed(runtime: Runtime, to: Iterable[Chat], title: str, body: str) -> list[Notification]:
    now, title, body = runtime.clock.now(), news.for_chat(printable(title)), news.for_chat(printable(body))
    return [Notification(f"{now:%Y%m%dT%H%M%S}-{runtime.new_id()}", x.place, title, body, now, now) for x in to]


def about_issue(runtime: Runtime, before: IssueRecord, after: IssueRecord) -> list[Notification]:
    """For the news that a decision has just put in the issue's own outbox."""
    summaries = [message.summary for message in after.outbox if message.summary and message not in before.outbox]
    to = destinations(runtime) if summaries else []
    link = f"{site_url(runtime.github.rest.base_url)}/{after.repository}/issues/{after.number}"
    return [each for text in summaries for each in addressed(runtime, to, news.heading(after), f"{text}\n{link}")]


def put(transaction: Transaction, notifications: Iterable[Notification]) -> None:
    for notification in notifications:
        NOTIFICATIONS.put(transaction, notification)


def announce(runtime: Runtime, title: str, body: str) -> None:
    """For news that no record goes with."""
    if new := addressed(runtime, destinations(runtime), title, body):
        NOTIFICATIONS.save(runtime.store, *new)
        ask_for_delivery(runtime)


def ask_for_delivery(runtime: Runtime) -> None:
    with suppress(ServiceError):  # The schedule makes up for it.
        runtime.queue.add(task_for("reconcile", _DELIVER, runtime.clock.now()))


def due(runtime: Runtime, limit: int = 1) -> list[Notification]:
    waiting = NOTIFICATIONS.readable(runtime.store, queries.next_notifications(limit))
    return [notification for notification in waiting if notification.due_at <= runtime.clock.now()]


def deliver(runtime: Runtime) -> None:
    """A destination that fails is tried once in a run, and the others go on."""
    by_place = {destination.place: destination for destination in destinations(runtime)}
    if not (by_place and due(runtime)):
        return None
    lease, deadline = RepositoryLease(runtime, _OUTBOX), runtime.clock.now() + RUN_TIME
    failures: dict[int, str] = {}
    try:
        lease.hold()
        while batch := due(runtime, _BATCH):
            for notification in batch:
                if runtime.clock.now() >= deadline:
                    return ask_for_delivery(runtime)
                lease.hold()
                if (destination := by_place.get(notification.destination)) and destination.place not in failures:
                    try:
                        destination.send(notification.title, notification.body)
                    except (ServiceError, ConfigError) as error:
                        emit("warning", str(error), logging.WARNING)
                        failures[destination.place] = str(error)
                _settle(runtime, notification, failures.get(notification.destination))
    finally:
        lease.release()
    return None


def _settle(runtime: Runtime, notification: Notification, failure: str | None) -> None:
    tries = notification.failed_tries + 1
    if failure and tries < _MOST_TRIES:
        due_at = runtime.clock.now() + min(_SHORTEST_WAIT * 2**notification.failed_tries, _LONGEST_WAIT)
        again = replace(notification, due_at=due_at, failure=failure, failed_tries=tries)
        return NOTIFICATIONS.save(runtime.store, again)
    if failure:
        emit(
            "warning",
            f"A notification is dropped after {tries} tries: {notification.title}. {failure}",
            logging.WARNING,
        )
    return runtime.store.transaction(lambda transaction: NOTIFICATIONS.delete(transaction, notification))
