"""REST: replies and reactions in review threads."""

from agent_dispatch.sandbox.github import render_checks
from agent_dispatch.sandbox.github.errors import error, not_found
from agent_dispatch.sandbox.github.issues import PullRequest
from agent_dispatch.sandbox.github.rest import RestCall, endpoint
from agent_dispatch.sandbox.github.rest_issues import add_reaction, comment_text
from agent_dispatch.sandbox.github.reviews import Remark
from agent_dispatch.sandbox.wire import HttpReply, reply


def _remark(pulls: list[PullRequest], id: str) -> tuple[PullRequest, Remark]:
    every = ((pull, remark) for pull in pulls for thread in pull.threads for remark in thread.remarks)
    if found := next((pair for pair in every if pair[1].id == int(id)), None):
        return found
    raise not_found()


@endpoint("POST", "/pulls/{number}/comments/{id}/replies", "pull_requests")
def reply_in_thread(call: RestCall, number: str, id: str) -> HttpReply:
    pull, first = _remark([each for each in call.repo.pull_requests if each.number == int(number)], id)
    if pull.locked:
        raise error(403, "Unable to create comment because issue is locked.")
    if first is not first.thread.remarks[0]:
        raise error(422, "Replies to replies are not supported.")
    if any(review.state == "PENDING" and review.person is call.token.person for review in pull.reviews):
        raise error(422, "user_id can only have one pending review per pull request")
    return reply(render_checks.remark(pull, first.thread.reply(comment_text(call), by=call.login)), 201)


@endpoint("POST", "/pulls/comments/{id}/reactions", "pull_requests")
def react_in_thread(call: RestCall, id: str) -> HttpReply:
    return add_reaction(call, _remark(call.repo.pull_requests, id)[1])
