"""We never say ready where the real `gh pr checks` says failing or pending."""

from dataclasses import replace

import pytest

from agent_dispatch.github import check_reader, pull_checks
from tests.judge.comparing import FALSELY_READY, GH, UNEXPLAINED, compare

pytestmark = pytest.mark.skipif(not GH.exists(), reason="The GitHub CLI is not in .tools; .ci/run installs it.")


@pytest.mark.parametrize("first", range(0, 300, 100))
def test_every_disagreement_has_its_reason(first, tmp_path):
    outcomes = compare(range(first, first + 100), tmp_path)
    assert (outcomes.get(FALSELY_READY), outcomes.get(UNEXPLAINED)) == (None, None)
    assert len(outcomes["agree: ready"]) > 10 and len(outcomes["agree: not ready"]) > 10


def test_the_judge_catches_a_run_that_stands_for_its_twin(monkeypatch, tmp_path):
    def standing(reports, runs):
        return pull_checks.standing(reports, [replace(run, event="") for run in runs])

    monkeypatch.setattr(check_reader, "standing", standing)
    assert FALSELY_READY in compare(range(60), tmp_path)
