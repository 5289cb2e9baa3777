"""Which machine runs a local lane, where machines share a store. Cloud functions hold this, and not the lane."""

from socket import gethostname

from agent_dispatch.base.settings import Settings
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.session.observed import Capabilities, Session
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.errors import LaneError
from agent_dispatch.lanes.port import Adapter, RoundWork, SessionPage, Work
from agent_dispatch.store.opening import store_file, store_url
from agent_dispatch.transport.client import NotSent

VARIABLE = "AGENT_DISPATCH_MACHINE"
LOCAL_CAPABILITIES = Capabilities(
    cancel=True,
    deduplicated_create=True,
    progress=True,
    cost_unit="USD",
    model=True,
    lists_in_full=True,
    session_per_round=True,
    publishes_work=True,
    screenshots="ids",
)


def this_machine(settings: Settings) -> str:
    return (settings.get(VARIABLE) or gethostname()).lower()


def usual_machine(settings: Settings) -> str | None:
    """A store that is a file has the sessions beside it, whatever the machine is called."""
    return None if store_file(store_url(settings)) else this_machine(settings)


def is_elsewhere(lane: LanePolicy, settings: Settings) -> bool:
    return lane.machine not in (None, this_machine(settings))


class LaneElsewhere(Adapter):
    """Its sessions cannot be read from here, which is not to say that they are gone."""

    capabilities = LOCAL_CAPABILITIES

    @property
    def _where(self) -> str:
        return (
            f"Lane {self.policy.name} belongs to the machine {self.policy.machine}, and only a dispatcher there can "
            f"use it. If that is this machine's former name, set {VARIABLE} to it."
        )

    def check(self, repository: Repository) -> None:
        raise LaneError(self._where)

    def page(self, repository: Repository, cursor: str | None) -> SessionPage:
        raise LaneError(self._where)

    def get(self, repository: Repository, session_id: str) -> Session | None:
        raise LaneError(self._where)

    def cancel(self, repository: Repository, session_id: str) -> None:
        raise LaneError(self._where)

    def has_kept_work(self, repository: Repository, session_id: str) -> bool:
        raise LaneError(self._where)

    def publish_again(self, repository: Repository, session_id: str) -> None:
        raise LaneError(self._where)

    def prepare(self, repository: Repository) -> None:
        raise LaneError(self._where)

    def create(self, work: Work) -> Session:
        raise NotSent(self._where)

    def send_round(self, round_: RoundWork) -> Session:
        raise NotSent(self._where)
