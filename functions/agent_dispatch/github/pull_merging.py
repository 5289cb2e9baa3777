"""How far a pull request is on its way from a review to a merge."""

from pydantic import Field

from agent_dispatch.core.pull_request.observed import Merging, QueueDrop
from agent_dispatch.github.issue_query import Connection
from agent_dispatch.transport.models import CamelWire, Time

#: A part of the summary, so that a poll sees it change.
MERGING_FRAGMENT = """
fragment Merging on PullRequest {
  reviewDecision isInMergeQueue
  latestOpinionatedReviews(last: 50) { nodes { state authorCanPushToRepository } }
  removals: timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) {
    nodes { ... on RemovedFromMergeQueueEvent { createdAt reason } }
  }
}"""
#: It was merged, or a person took it out. GitHub documents no list of these.
_NO_DROP = ("merged", "already_merged", "manual")


class _Verdict(CamelWire):
    state: str
    author_can_push_to_repository: bool


class _Removal(CamelWire):
    created_at: Time
    reason: str | None = None


class WireMerging(CamelWire):
    review_decision: str | None = None
    is_in_merge_queue: bool = False
    latest_opinionated_reviews: Connection[_Verdict] | None = None
    removals: Connection[_Removal] = Field(default_factory=Connection[_Removal])

    def to_merging(self) -> Merging:
        return Merging(self._is_approved, self.is_in_merge_queue, None if self.is_in_merge_queue else self._drop)

    @property
    def _is_approved(self) -> bool:
        """GitHub decides only where the branch requires a review."""
        if self.review_decision:
            return self.review_decision == "APPROVED"
        verdicts = self.latest_opinionated_reviews.items if self.latest_opinionated_reviews else []
        states = {each.state for each in verdicts if each.author_can_push_to_repository}
        return "APPROVED" in states and "CHANGES_REQUESTED" not in states

    @property
    def _drop(self) -> QueueDrop | None:
        for removal in self.removals.items:
            if (reason := (removal.reason or "").lower()) not in _NO_DROP:
                return QueueDrop(removal.created_at, reason.replace("_", " "))
        return None
