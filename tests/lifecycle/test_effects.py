"""How the outcome of effects is stored, and what the outbox keeps."""

import pytest

from agent_dispatch.core.issue.effects import confirm
from tests.support.builders import NOW, ago, backoff, message, record, view


def test_what_the_effects_did_is_stored_whole_if_nobody_else_wrote():
    after = record(view=view(comment_id=5))
    assert confirm(record(), record(), after) == after


def test_after_another_runs_decision_only_what_was_sent_and_what_failed_is_carried_over():
    posted, failed, newer = (message("notice", text=text) for text in ("posted", "failed", "newer"))
    before = record(outbox=(posted, failed))
    after = record(outbox=(failed,), backoffs={"PostNotice": backoff()}, view=view(comment_id=5))
    stored = record(revision=1, title="New", outbox=(posted, failed, newer), view=view(flagged_at=NOW))
    assert confirm(stored, before, after) == record(
        revision=1,
        title="New",
        outbox=(failed, newer),
        backoffs={"PostNotice": backoff()},
        view=view(pending=True, flagged_at=NOW),
    )


def test_our_late_removal_of_a_newer_label_is_not_taken_for_a_request():
    ours, theirs = ago(minutes=2), ago(minutes=1)
    stored = record(revision=1, view=view(flagged_at=NOW, pending_label_removals=(ours, theirs)))
    confirmed = confirm(stored, record(view=view(pending_label_removals=(ours,))), record())
    assert confirmed.view == view(pending=True, flagged_at=None, pending_label_removals=(theirs,))


@pytest.mark.parametrize(("notices", "oldest_kept"), [(8, "0"), (9, "1")])
def test_the_outbox_holds_ten_and_loses_its_oldest_notice_but_never_a_reply(notices, oldest_kept):
    full = record(outbox=(message("reply"), *(message("notice", text=str(n)) for n in range(notices))))
    texts = [each.text for each in full.with_message(message("notice", text="new")).outbox]
    assert (len(texts), texts[:2], texts[-1]) == (10, ["Go on.", oldest_kept], "new")
