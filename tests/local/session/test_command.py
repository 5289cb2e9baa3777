"""Any program as the agent."""

import pytest

from tests.local.session.sessions import FIX


@pytest.mark.parametrize("sandbox", [True, False])
def test_a_command_gets_the_task_and_its_work_is_proved(sessions, sandbox):
    result = sessions.command(f"grep -q 'Say two.' && {FIX}; echo It says two.; echo noise >&2", sandbox=sandbox)
    assert result == {"outcome": "changed", "summary": "It says two."}
    assert sessions.work["proof"]["verdict"] == "proved" and sessions.changed == ["app.txt", "tests/test_two.sh"]
    off = ["The sandbox was turned off, so the agent could reach all that the user can."]
    assert sessions.work["notes"] == ([] if sandbox else off)
    assert not sessions.scratch.exists()
