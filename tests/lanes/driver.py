"""One lane, opened as the dispatcher opens it, beside the fake of its provider."""

import re

from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.session.marker import Marker
from agent_dispatch.github.auth import Repository
from agent_dispatch.lanes.port import Work
from agent_dispatch.lanes.registry import adapter_of, open_lane
from tests.lanes.catalogue import LANES


def capabilities(provider):
    return adapter_of(LanePolicy(**LANES[provider])).capabilities


def having(capability, wanted=True):
    """The providers that declare a capability, or those that do not."""
    return [provider for provider in LANES if bool(getattr(capabilities(provider), capability)) is wanted]


class Driver:
    def __init__(self, world, provider, **keys):
        world.configure(lanes=[LANES[provider] | keys])
        self.world, self.sandbox, self.provider = world, world.sandbox, provider
        self.agent = world.sandbox.agents[provider]
        self.service = self.agent.create_call[0]
        self.can = capabilities(provider)

    @property
    def lane(self):
        runtime = self.world.runtime
        return open_lane(runtime.policies.dispatch.lanes[0], runtime.connections)

    @property
    def repository(self):
        repo = self.world.repo
        return Repository(repo.full_name, repo.id, repo.default_branch)

    def work(self, title="Fix a typo", model=None):
        issue = self.world.issue()
        marker = Marker(self.repository.name, issue.number, f"a{issue.number:09x}")
        return Work(self.repository, marker, f"{marker} {title}", f"{marker}\n\n{title}", model)

    def start(self, **how):
        """A minute ago. Returns the marker, and the session as the provider itself knows it."""
        work = self.work(**how)
        created = self.lane.create(work)
        self.world.wait(minutes=1)
        (session,) = [session for session in self.agent.sessions if session.id == created.id]
        return work.marker, session

    def get(self, session):
        return self.lane.get(self.repository, session.id)

    def pages(self):
        pages = [self.lane.page(self.repository, None)]
        while pages[-1].next_cursor:
            assert len(pages) < 20
            pages.append(self.lane.page(self.repository, pages[-1].next_cursor))
        return pages

    def listed(self):
        """As a scan reads them: by id where the listing cannot tell whose a session is."""
        rows = (session for page in self.pages() for session in page.sessions)
        return [self.get(row) if row.marker_unknown else row for row in rows]

    def fail_create(self, **how):
        return self.sandbox.fail(*self.agent.create_call, **how)

    def fail_reads(self, **how):
        return self.sandbox.fail(self.service, "GET", "", times=None, **how)

    @property
    def creates(self):
        """The create requests that were sent."""
        service, method, path = self.agent.create_call
        return [call for call in self.world.calls(service, method) if re.search(path, call.path)]
