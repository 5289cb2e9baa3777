"""Accounts, their roles, and the tokens that act for them."""

from dataclasses import dataclass
from datetime import datetime

ROLES = ("none", "read", "triage", "write", "maintain", "admin")
LEVELS = ("none", "read", "write", "admin")


@dataclass(eq=False, slots=True)
class Person:
    id: int
    login: str
    role: str  # in every repository that grants no other
    association: str
    deleted: bool = False  # GraphQL then shows null, and REST `ghost`

    @property
    def is_bot(self) -> bool:
        return self.login.endswith("[bot]")


def check_role(role: str) -> str:
    if role not in ROLES:
        raise ValueError(f"no role {role!r}; there are {', '.join(ROLES)}")
    return role


def usual_association(role: str) -> str:
    return {"none": "NONE", "read": "COLLABORATOR", "triage": "COLLABORATOR"}.get(role, "MEMBER")


@dataclass(eq=False, slots=True)
class Token:
    value: str
    person: Person
    permissions: dict[str, str] | None = None  # None: whatever the person's role allows
    repository_ids: frozenset[int] | None = None  # None: all
    installation_id: int | None = None
    usable_from: datetime | None = None
    expires_at: datetime | None = None
    revoked: bool = False
    workflow_scope: bool = True  # a classic token's; `gh auth login` does not always ask for it

    @property
    def account(self) -> str:
        """Whose rate limit it spends."""
        return f"installation ID {self.installation_id}" if self.installation_id else f"user ID {self.person.id}"

    def allows(self, scope: str, level: str) -> bool:
        if self.permissions is None or scope == "metadata":
            return True
        if scope == "checks" and not self.installation_id:  # no fine-grained token can have it
            return False
        return LEVELS.index(self.permissions.get(scope, "none")) >= LEVELS.index(level)
