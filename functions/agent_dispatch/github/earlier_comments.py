"""Finds the commands on an issue that a flood of later comments has pushed out of its read."""

from dataclasses import replace
from datetime import timedelta

from agent_dispatch.core.issue.commands import verb_of
from agent_dispatch.core.issue.observed import Comment, Issue
from agent_dispatch.github.api import GitHubApi
from agent_dispatch.github.auth import Repository
from agent_dispatch.github.issue_query import QueryResult
from agent_dispatch.github.pull_discussion import PAGES, Discussion, newest
from agent_dispatch.github.queries import ask
from agent_dispatch.transport.models import CamelWire

#: Every issue that has changed is read far more often than this.
_RECENT = timedelta(days=1)
_QUERY = f"""
query($owner: String!, $name: String!, $number: Int!, $before: String) {{
  repository(owner: $owner, name: $name) {{ issue(number: $number) {{ {newest("comments", ", before: $before")} }} }}
}}"""


class _Found(CamelWire):
    issue: Discussion | None = None


def with_earlier_commands(api: GitHubApi, repository: Repository, issue: Issue) -> Issue:
    """Costs no call unless all of the hundred comments that were read are recent."""
    since = issue.read_at - _RECENT
    if not issue.comments or issue.comment_count <= len(issue.comments) or issue.comments[0].at < since:
        return issue
    comments: list[Comment] = []
    before = None
    for _ in range(PAGES):
        variables = {"number": issue.number, "before": before}
        found = ask(api, repository, QueryResult[_Found], _QUERY, variables, "issue", lambda _: False).found.issue
        if found is None or found.comments is None or not found.comments.items:
            break
        comments = [each.to_comment() for each in found.comments.items] + comments
        if not found.comments.page_info.has_previous_page or comments[0].at < since:
            break
        before = found.comments.page_info.start_cursor
    earlier = (each for each in comments if each.id < issue.comments[0].id and each.at >= since)
    return replace(issue, earlier_commands=tuple(each for each in earlier if verb_of(each)))
