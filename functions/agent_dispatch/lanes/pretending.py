"""A lane for a dry run. It reads what the real one reads, and sends nothing."""

from functools import cache

from agent_dispatch.core.issue.screenshot import Screenshot
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.session.observed import Session, SessionState
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.port import Adapter, Connections, Lane, RoundWork, Work
from agent_dispatch.lanes.registry import adapter_here, provider_of


class _SendsNothing(Adapter):
    """Overrides each method of the port that changes anything at the provider."""

    def prepare(self, repository: Repository) -> None:
        pass

    def upload(self, repository: Repository, screenshot: Screenshot) -> Screenshot:
        return screenshot

    def create(self, work: Work) -> Session:
        return Session(f"dry-run-{work.marker.attempt_id}", SessionState.QUEUED, alive=True)

    def send_round(self, round_: RoundWork) -> Session:
        return self.create(round_.work)

    def cancel(self, repository: Repository, session_id: str) -> None:
        pass

    def message(self, repository: Repository, session_id: str, text: str) -> None:
        pass

    def approve(self, repository: Repository, session_id: str) -> None:
        pass

    def publish_again(self, repository: Repository, session_id: str) -> None:
        pass

    def recover(self, repository: Repository, session_id: str) -> None:
        pass

    def tidy(self) -> None:
        pass


@cache
def _pretending(adapter: type[Lane]) -> type[Lane]:
    return type(f"Pretending{adapter.__name__}", (_SendsNothing, adapter), {})


def open_pretending_lane(lane: LanePolicy, connections: Connections) -> Lane:
    return _pretending(adapter_here(lane, connections.settings))(lane, provider_of(lane), connections)
