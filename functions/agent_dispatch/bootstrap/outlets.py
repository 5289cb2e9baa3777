"""Every way in which a run changes something outside its store. A dry run is given outlets that change nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from agent_dispatch.base.settings import Settings
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.github.writer import GitHubWriter, PretendingWriter
from agent_dispatch.lanes.port import Connections, Lane
from agent_dispatch.lanes.pretending import open_pretending_lane
from agent_dispatch.lanes.registry import open_lane
from agent_dispatch.transport.destinations import Chat, read_destinations


@dataclass(frozen=True)
class Outlets:
    lane: Callable[[LanePolicy, Connections], Lane]
    writer: type[GitHubWriter]
    chats: Callable[[Settings], Sequence[Chat]]


def _no_chats(settings: Settings) -> list[Chat]:
    read_destinations(settings)  # So that a dry run still warns of a setting that cannot be read.
    return []


REAL = Outlets(open_lane, GitHubWriter, read_destinations)
PRETENDED = Outlets(open_pretending_lane, PretendingWriter, _no_chats)
