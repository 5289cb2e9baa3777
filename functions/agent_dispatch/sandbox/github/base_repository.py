"""A repository's name and its people's roles, on which its issues and its workflows both build."""

from agent_dispatch.sandbox.github.bare import BareRepository
from agent_dispatch.sandbox.github.host import Host
from agent_dispatch.sandbox.github.people import Person, check_role, usual_association
from agent_dispatch.sandbox.world import atomic


class BaseRepository:
    def __init__(self, github: Host, full_name: str, private: bool, default_branch: str) -> None:
        self.github = github
        self.world = github.world
        self.id = 500_000 + self.world.serial()
        self.owner, self.name = full_name.split("/")
        self.private = private
        self.archived = False
        self.has_issues = True
        self.default_branch = default_branch
        self.branches = {default_branch}
        self.created_at = self.world.second()
        self.open_count = 0  # of issues and pull requests
        self.bare: BareRepository | None = None  # see `HostedGit`
        self._roles: dict[Person, str] = {}

    def __repr__(self) -> str:
        return f"<repository {self.full_name}>"

    @property
    def full_name(self) -> str:
        return f"{self.owner}/{self.name}"

    @property
    def url(self) -> str:
        return f"https://github.com/{self.full_name}"

    @property
    def clone_url(self) -> str:
        return f"{self.github.url}/{self.full_name}.git" if self.bare else f"{self.url}.git"

    @atomic
    def grant(self, login: str, role: str) -> None:
        """Give someone another role in this repository alone."""
        self._roles[self.github.person(login)] = check_role(role)

    def role(self, person: Person) -> str:
        role = self._roles.get(person, person.role)
        return "read" if role == "none" and not self.private and not person.is_bot else role

    def association(self, person: Person | None) -> str:
        if person is None or person.deleted:
            return "NONE"
        if person in self._roles and person.association in ("NONE", "COLLABORATOR"):
            return "NONE" if usual_association(self._roles[person]) == "NONE" else "COLLABORATOR"
        return person.association
