"""One change in many repositories: a parent, a sub-issue in each, and the approval last.

It keeps nothing of its own. A run that is repeated finds on GitHub what an earlier one made.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from hashlib import sha256

from agent_dispatch.base.errors import ConfigError
from agent_dispatch.bootstrap.runtime import Runtime
from agent_dispatch.controller.approvers import Approvers
from agent_dispatch.core.issue.observed import Issue
from agent_dispatch.core.model.patterns import is_pattern, owner_of
from agent_dispatch.core.parent import campaign
from agent_dispatch.core.parent.new_issue import CAMPAIGN, NewIssue
from agent_dispatch.core.policy.dispatch import Policy
from agent_dispatch.core.render.amounts import some_of
from agent_dispatch.github import own_issues
from agent_dispatch.github.client import GitHubReader
from agent_dispatch.github.reach import Listed, matching_repositories
from agent_dispatch.github.sub_issues import MAX_SUB_ISSUES, MadeIssue, Parent, read_parent
from agent_dispatch.github.writer import GitHubWriter
from agent_dispatch.store.tables import REPOSITORIES

#: GitHub's limits, in characters.
_LONGEST_TITLE, _LONGEST_BODY = 256, 65_536
_HEADING = re.compile(r"#{1,6}(?:\s+(.*?))?(?:\s+#+)?")
_UNDERLINE = re.compile(r"\A *(?:=+|-+) *(?:\n|\Z)")
_NAMED = 5
#: GitHub may stamp a link after its reply, and an approval covers only the links from before it.
_STAMPING_SECONDS = 2
_ANOTHER_RUN = "Another run is making this campaign, so this one stops. If that one does not finish, run this again."


def parent_issue(text: str, canaries: int, file: str) -> NewIssue:
    """From the campaign's file, whose first line is the title. The title is how a second run knows it."""
    first, _, rest = re.sub(r"\r\n?", "\n", text).strip().partition("\n")
    heading = _HEADING.fullmatch(first.strip())
    title = " ".join((heading[1] or "" if heading else first).split())
    change = _UNDERLINE.sub("", rest).lstrip("\n")
    if not any(map(str.isalnum, title)) or "\0" in text:
        raise ConfigError(f"{file} has no title. Put one on its first line, as UTF-8 text, and the change below it.")
    if len(title) > _LONGEST_TITLE:
        raise ConfigError(
            f"The first line of {file} is the title, and GitHub takes {_LONGEST_TITLE} characters at most."
        )
    key = f"{CAMPAIGN}{sha256(title.casefold().encode()).hexdigest()[:16]}"
    issue = NewIssue(key, title, f"{change}\n\n{campaign.line(canaries)}".lstrip("\n"))
    if len(issue.marked_body) > _LONGEST_BODY:
        raise ConfigError(f"{file} is too long for an issue, which holds {_LONGEST_BODY:,} characters. Shorten it.")
    if campaign.canaries_in(issue.marked_body) != canaries:
        raise ConfigError(f"The end of {file} hides what follows it. Close its last `<!--`, HTML tag or code block.")
    return issue


@dataclass(frozen=True)
class Campaign:
    issue: NewIssue
    home: Listed
    #: In the order of their steps, so the canaries come first.
    targets: tuple[Listed, ...]
    #: Why each other repository that a pattern matches gets no step.
    left_out: dict[str, str]
    #: Who runs the command, and so approves.
    login: str
    label: str


@dataclass(frozen=True)
class Made:
    """What GitHub holds of a campaign."""

    parent: MadeIssue | None
    #: By the repository's id, in the parent's order.
    steps: dict[int, MadeIssue]
    #: It has had the label, even if that was taken off again.
    was_approved: bool = False
    is_approved: bool = False

    def missing(self, of: Campaign) -> list[Listed]:
        return [target for target in of.targets if target.id not in self.steps]


def plan(runtime: Runtime, issue: NewIssue, home_name: str, patterns: Sequence[str], canaries: int) -> Campaign:
    """It only reads, and raises `ConfigError` for whatever would keep the campaign from running."""
    if is_pattern(home_name):
        raise ConfigError("--in takes the one repository that holds the parent issue.")
    if foreign := [pattern for pattern in patterns if owner_of(pattern) != owner_of(home_name)]:
        raise ConfigError(
            f"{foreign[0]} has another owner than {home_name}, and GitHub wants a parent and its sub-issues to have "
            "the same. Run one campaign for each owner."
        )
    (home,) = matching_repositories(runtime.github, home_name)
    checks = _Checks(runtime, own_issues.viewer(runtime.github, home.repository))
    if why := checks.obstacle(home):
        raise ConfigError(f"{home.full_name} cannot hold the parent issue. {why}")
    targets, left_out = _targets(runtime, patterns, checks.obstacle)
    if len(targets) > MAX_SUB_ISSUES:
        raise ConfigError(
            f"{len(targets)} repositories match, and GitHub allows a parent {MAX_SUB_ISSUES} sub-issues. "
            "Split the campaign with narrower patterns, and give each part its own title."
        )
    if home.private and (public := [target.full_name for target in targets if not target.private]):
        raise ConfigError(
            f"{home.full_name} is private, and its text would reach the public {some_of(public, _NAMED)}. "
            "Put the parent in a public repository with --in, or leave those out."
        )
    if canaries > len(targets):
        raise ConfigError(f"--canary {canaries} is more than the number of repositories, which is {len(targets)}.")
    return Campaign(issue, home, targets, left_out, checks.login, checks.policy_of(home).queue_label)


def _targets(
    runtime: Runtime, patterns: Sequence[str], obstacle: Callable[[Listed], str | None]
) -> tuple[tuple[Listed, ...], dict[str, str]]:
    targets, left_out = dict[int, Listed](), dict[str, str]()
    for pattern in patterns:
        found = matching_repositories(runtime.github, pattern)
        if not found:
            raise ConfigError(f"{pattern} matches no repository of yours. Check its spelling, and your token's reach.")
        obstacles = {each.full_name: why for each in found if (why := obstacle(each))}
        if len(obstacles) == len(found):
            reasons = (f"{name}: {why}" for name, why in obstacles.items())
            raise ConfigError("\n".join([f"No step can run in {pattern}.", *reasons]))
        targets |= {each.id: each for each in found if each.full_name not in obstacles}
        left_out |= obstacles
    return tuple(targets.values()), left_out


class _Checks:
    def __init__(self, runtime: Runtime, login: str) -> None:
        self._runtime, self.login = runtime, login
        self._approvers = Approvers(runtime.github)
        self._known = {record.id: record for record in REPOSITORIES.scan(runtime.store)}

    def policy_of(self, listed: Listed) -> Policy:
        policies, record = self._runtime.policies, self._known.get(listed.id)
        return policies.narrowed(record).policy if record else policies.for_repository(listed.full_name)

    def obstacle(self, listed: Listed) -> str | None:
        if listed.obstacle:
            return listed.obstacle
        if not self._is_served(listed):
            return "The dispatcher does not serve it. Name it in the policy, or pass the dispatcher's with --policy."
        objection = self._approvers.objection(self.login, listed.repository, self.policy_of(listed))
        return objection.message if objection else None

    def _is_served(self, listed: Listed) -> bool:
        """One that `serve --repo` names is in the store, and not in the policy."""
        record = self._known.get(listed.id)
        by_option = record and record.served_as and not (record.service.in_policy or record.service.unserved_since)
        return bool(by_option) or self._runtime.serves(listed.full_name)


def _step_key(target: Listed) -> str:
    """A repository keeps its id when it is renamed."""
    return f"repository:{target.id}"


def _first_parent(runtime: Runtime, planned: Campaign) -> tuple[MadeIssue, Issue] | None:
    """Of the open ones with its title. Every run agrees on which has the lowest number."""
    github, home = runtime.github, planned.home.repository
    listed = set(own_issues.open_with_key(github, home, planned.issue.key, planned.login))
    for found in sorted(listed, key=lambda each: each.number):
        issue = GitHubReader(github, home).read_issue(found.number).issue
        if issue and issue.open:
            return found, issue
    return None


def look(runtime: Runtime, planned: Campaign) -> Made:
    """Raises `ConfigError` rather than make a second parent, or approve words that were not shown."""
    first = _first_parent(runtime, planned)
    if first is None:
        return Made(None, {})
    found, issue = first
    _require_same(issue, found.url, planned)
    parent = read_parent(runtime.github, planned.home.repository, found.number)
    ids = {_step_key(target): target.id for target in planned.targets}
    steps = {ids[key]: step for key, step in parent.made.items() if key in ids}
    is_approved = planned.label in issue.labels
    made = Made(found, steps, is_approved or issue.last_event(planned.label) is not None, is_approved)
    _require_no_others(parent, made, found.url, planned)
    return made


def _require_same(issue: Issue, url: str, planned: Campaign) -> None:
    anew = "For a new campaign, close that or choose another title."
    if issue.author.login.lower() != planned.login.lower():
        raise ConfigError(f"{issue.author.login} has begun a campaign with this title: {url} {anew}")
    if (issue.title, issue.body.split()) != (planned.issue.title, planned.issue.marked_body.split()):
        raise ConfigError(
            f"A campaign with this title is open, with another text or number of canaries: {url} "
            f"To go on with it, make the file and --canary agree with it. {anew}"
        )


def _require_no_others(parent: Parent, made: Made, url: str, planned: Campaign) -> None:
    """A person who interrupts a pattern that was too wide must not approve its steps with the next."""
    keys = {_step_key(target) for target in planned.targets}
    shown = sum(each.key in keys for each in parent.sub_issues.items)
    if not made.was_approved and (others := parent.summary.total - shown):
        raise ConfigError(
            f"{url} has {others} sub-issue(s) that --repo does not cover, and its approval would start them too. "
            "Remove them from it, or widen --repo."
        )
    if parent.summary.total + len(made.missing(planned)) > MAX_SUB_ISSUES:
        raise ConfigError(f"{url} would have more than {MAX_SUB_ISSUES} sub-issues, which is GitHub's limit.")


def _writer(runtime: Runtime, listed: Listed) -> GitHubWriter:
    return GitHubWriter(runtime.github, listed.repository, lambda: None)


def begin(runtime: Runtime, planned: Campaign, shown: Made) -> MadeIssue:
    """Returns the parent. What has changed on GitHub since it was shown is the work of another run."""
    if look(runtime, planned) != shown:
        raise ConfigError(_ANOTHER_RUN)
    parent = shown.parent or _writer(runtime, planned.home).open_issue(planned.issue)
    assert parent is not None  # This writer does not pretend.
    return parent


def yield_to_an_earlier(runtime: Runtime, planned: Campaign, parent: MadeIssue) -> None:
    """Two runs at the same moment each make a parent. The later closes its own, before it has any step."""
    first = _first_parent(runtime, planned)
    if first and first[0].number < parent.number:
        _writer(runtime, planned.home).close_issue(parent.number, "not_planned")
        raise ConfigError(f"{_ANOTHER_RUN} Its parent is {first[0].url}, and the second one is closed.")


def _close_repeats(runtime: Runtime, planned: Campaign, parent: MadeIssue) -> dict[str, MadeIssue]:
    """Two runs at the same moment can each make a repository's step. Returns those that stand, by their keys."""
    read = read_parent(runtime.github, planned.home.repository, parent.number)
    targets = {target.full_name: target for target in planned.targets}
    for repeat in read.open_repeats:
        if target := targets.get(repeat.repository):
            _writer(runtime, target).close_issue(repeat.number, "not_planned")
    return read.made


def carry_out(runtime: Runtime, planned: Campaign, parent: MadeIssue, announce: Callable[[MadeIssue], None]) -> Made:
    """Makes the steps that are missing. An approval that was given or withdrawn earlier is not renewed."""
    made, writer = look(runtime, planned), _writer(runtime, planned.home)
    if made.parent and made.parent.number != parent.number:
        raise ConfigError(_ANOTHER_RUN)
    # The text stays on the parent, which every prompt carries. Copies would repeat its mentions and misread its `#12`.
    body = f"Make the change that {planned.home.full_name}#{parent.number} describes, in this repository."
    steps = dict(made.steps)
    for target in made.missing(planned):
        new = NewIssue(_step_key(target), planned.issue.title, body)
        step = writer.make_sub_issue(parent.number, new, target.repository)
        assert step is not None  # This writer does not pretend.
        if _close_repeats(runtime, planned, parent).get(new.key, step) != step:
            raise ConfigError(f"{_ANOTHER_RUN} Both made a step in {target.full_name}, and the second one is closed.")
        announce(step)
        steps[target.id] = step
    if not made.was_approved:
        runtime.clock.sleep(_STAMPING_SECONDS)
        _close_repeats(runtime, planned, parent)
        writer.add_labels(parent.number, [planned.label])
    return Made(parent, steps, was_approved=True, is_approved=made.is_approved or not made.was_approved)
