"""The words for a run's proof. Its own sentences may come from unreviewed code, so they are kept apart from ours."""

from dataclasses import dataclass

from agent_dispatch.core.attempt.record import Attempt
from agent_dispatch.core.model.result import Verdict

_MEANINGS: dict[Verdict, str] = {
    "proved": "The tests pass, and one of them fails without the change.",
    "passes": "The tests pass, and none shows that the change was needed.",
    "fails": "A test or a check fails with the change.",
    "unknown": "The tests gave no answer.",
}


@dataclass(frozen=True)
class ShownProof:
    #: None if the run reported no proof.
    verdict: Verdict | None
    #: Ours.
    message: str
    commit: str | None = None
    #: It judged another commit than the pull request's newest.
    outdated: bool = False
    #: The run's own words.
    summary: str | None = None
    weakened: tuple[str, ...] = ()

    @property
    def details(self) -> list[str]:
        return [*filter(None, [self.summary]), *(f"Weakened: {each}" for each in self.weakened)]


def shown_proof(attempt: Attempt) -> ShownProof | None:
    """None until there is a pull request, and on lanes that report no result."""
    proof = attempt.report.proof
    if proof is None or not attempt.pull_requests:
        return None
    if proof.verdict is None:
        return ShownProof(None, "none. The run reported no proof.")
    outdated = not proof.is_about(attempt.followed_pull.head)
    message = f"`{proof.verdict}`. {_MEANINGS[proof.verdict]}"
    if outdated:
        message = f"outdated. It was `{proof.verdict}` for the earlier commit {(proof.commit or '')[:7]}."
    cut = [f"and {proof.more_weakened:,} more, not shown here."] if proof.more_weakened else []
    return ShownProof(proof.verdict, message, proof.commit, outdated, proof.summary, (*proof.weakened, *cut))
