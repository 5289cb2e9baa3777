"""Runs a plan against given answers, and writes down each step that it takes as one line."""

from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from agent_dispatch.core.admission import steps
from agent_dispatch.core.admission.gates import CiLoad, LaneUsage
from agent_dispatch.core.admission.result import AdmissionResult
from agent_dispatch.core.admission.steps import LaneProbe, StepFailed
from agent_dispatch.core.issue.record import IssueRecord
from agent_dispatch.core.issue.snapshots import IssueSnapshot
from agent_dispatch.core.lane.record import AccountRecord, Health, LaneQueueEntry
from agent_dispatch.core.model.control_records import Pause
from agent_dispatch.core.policy.dispatch import LanePolicy
from agent_dispatch.core.reasons import Condition
from agent_dispatch.core.spend.record import LaunchKind
from tests.support.builders import NOW, having, issue, record


def queued(number=7, **facts):
    return having(record(), **{"number": number, "rank": number, "queue": "T1"} | facts)


def snapshot(stored, **facts):
    return replace(IssueSnapshot(stored, issue(number=stored.number), NOW, stored), **facts)


def pause(scope="all", **facts):
    return Pause(scope=scope, subject="it", by="operator", at=NOW, **facts)


def line_of(*repository_ids):
    return [LaneQueueEntry("jules", each, "acme/other", NOW) for each in repository_ids]


def failure(kind=StepFailed):
    return kind(Exception("It broke."))


def taken(step):
    """The lane takes the start or the round."""
    account = frozenset([step.lane.account])
    return None, AdmissionResult(sent=1, used=account, started=account)


def in_turn(*answers):
    """Each is given once, and the last from then on."""
    return _InTurn(answers)


def by_lane(usual, **answers):
    return lambda step: answers.get(step.lane.name, usual)


@dataclass(frozen=True)
class _InTurn:
    answers: tuple


#: Every gate is open. An action that is not named has no answer.
_USUAL = {
    "ReadQueue": [],
    "ReadPauses": [],
    "CountReviewSlots": 0,
    "ReadCi": CiLoad(0, 0),
    "ReadHealth": lambda step: (AccountRecord(step.lane.account), Health(checked_at=NOW)),
    "ProbeLane": LaneProbe(NOW),
    "ReadUsage": LaneUsage(0),
    "IsWatcher": True,
    "RecheckSessions": False,
    "ReadLine": [],
    "HasUnknownSession": False,
    "Sync": lambda step: snapshot(queued(step.number)),
    "TrySync": lambda step: snapshot(step.record),
    "StartIssue": taken,
    "SendRound": taken,
    "FlagUnstartable": AdmissionResult(),
}
_MOST_STEPS = 2000


@dataclass
class Run:
    steps: list
    result: object

    def lines(self, *names):
        """Of the steps with these names, or of all."""
        return [_line(step) for step in self.steps if not names or type(step).__name__ in names]


def carry_out(planning, answers):
    """An answer, by the step's name, is a value, a function of the step, `in_turn(...)`, or a failure to throw."""
    assert all(hasattr(steps, name) for name in answers)
    answers, done, answer = _USUAL | answers, [], None
    try:
        for _ in range(_MOST_STEPS):
            step = planning.throw(answer) if isinstance(answer, StepFailed) else planning.send(answer)
            if isinstance(step, steps.ReadClock):
                answer = NOW
                continue
            answer = answers.get(type(step).__name__)
            if isinstance(answer, _InTurn):
                asked_before = sum(type(each) is type(step) for each in done)
                answer = answer.answers[min(asked_before, len(answer.answers) - 1)]
            while callable(answer):
                answer = answer(step)
            done.append(step)
    except StopIteration as finished:
        return Run(done, finished.value)
    raise AssertionError("The plan does not end.")


def _line(step):
    given = (value for value in vars(step).values() if value is not LaunchKind.START)
    return " ".join([type(step).__name__, *map(_word, given)])


def _word(value):
    match value:
        case IssueSnapshot():
            return _word(value.record)
        case IssueRecord():
            return f"#{value.number}"
        case LanePolicy():
            return value.name
        case AccountRecord():
            return value.account
        case Condition():
            return value.reason.value
        case LaneProbe():
            return _word(value.fault) if value.fault else "well"
        case datetime():
            return f"+{_word(value - NOW)}"
        case timedelta():
            return f"{value.total_seconds():g}s"
        case tuple():
            return ",".join(value)
    return str(value)
