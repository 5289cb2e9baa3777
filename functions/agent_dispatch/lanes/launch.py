"""The only way for the dispatcher to create a session, or to send one a round."""

from datetime import datetime

from agent_dispatch.base.errors import DispatchError
from agent_dispatch.core.issue.screenshot import Screenshot
from agent_dispatch.core.session.observed import Session
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.errors import Broken
from agent_dispatch.lanes.port import Adapter, Lane, RoundWork, Work
from agent_dispatch.transport.client import NoReply


def prepare(lane: Lane, repository: Repository) -> None:
    assert isinstance(lane, Adapter)
    lane.prepare(repository)


def upload(lane: Lane, repository: Repository, screenshot: Screenshot) -> Screenshot:
    assert isinstance(lane, Adapter)
    return lane.upload(repository, screenshot)


def create(lane: Lane, work: Work, send_by: datetime) -> Session:
    """Sends create once, or twice where the provider de-duplicates on our id and there is still time."""
    assert isinstance(lane, Adapter)
    try:
        return lane.create(work)
    except (NoReply, Broken) as unknown:
        if not lane.capabilities.deduplicated_create or lane.connections.clock.now() > send_by:
            raise
        try:
            return lane.create(work)
        except DispatchError:
            raise unknown from None  # A refusal of the second request says nothing about the first.


def send_round(lane: Lane, round_: RoundWork) -> Session:
    """Sends it once on every lane: no provider de-duplicates a follow-up."""
    assert isinstance(lane, Adapter)
    return lane.send_round(round_)
