"""What is stored of why work waits."""

import pytest

from agent_dispatch.core.admission.result import AdmissionResult, with_waits
from agent_dispatch.core.model.repository_record import AdmissionStatus
from tests.support.builders import NOW, ago, why

OLD, NEW, EARLIER = why("paused"), why("lane_full"), ago(hours=1)
KNOWN = {"all": OLD, "rounds": OLD, "T1": OLD}


@pytest.mark.parametrize(
    ("before", "result", "whole_queue", "waits", "since"),
    [
        (KNOWN, {}, True, {}, None),
        (KNOWN, {"waits": {"T2": NEW}}, True, {"T2": NEW}, EARLIER),
        (KNOWN, {}, False, {"all": OLD, "T1": OLD}, EARLIER),
        (KNOWN, {"starts": 1}, False, {"T1": OLD}, EARLIER),
        (KNOWN, {"sent": 1}, False, {"all": OLD, "T1": OLD}, EARLIER),
        (KNOWN, {"waits": {"rounds": NEW}}, False, KNOWN | {"rounds": NEW}, EARLIER),
        (KNOWN, {"starts": 1, "started": frozenset(["jules"])}, False, {"T1": OLD}, NOW),
        (KNOWN, {"waits": {"T2": NEW}}, False, {"T1": OLD, "T2": NEW}, EARLIER),
        (KNOWN, {"waits": {"T1": NEW}}, False, {"T1": NEW}, EARLIER),
        ({}, {"waits": {"all": NEW}}, False, {"all": NEW}, NOW),
    ],
)
def test_a_run_replaces_only_what_it_has_seen(before, result, whole_queue, waits, since):
    status = AdmissionStatus(before, EARLIER if before else None)
    after = with_waits(status, AdmissionResult(**result), NOW, whole_queue=whole_queue)
    assert after == AdmissionStatus(waits, since)
