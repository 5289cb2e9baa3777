"""Histories that several of the views' tests look at."""

from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

from agent_dispatch.core.model.control_records import AttemptRecord, Pause
from agent_dispatch.core.spend.record import SpendRecord
from agent_dispatch.store.tables import ATTEMPTS, ISSUES, PAUSES, SPEND, TABLES
from agent_dispatch.views.coverage import coverage
from agent_dispatch.views.stats import measure
from tests.support.world import ACTIONS_LANE, JULES_LANE

MARKUP = '<img src="http://127.0.0.1:9/x" onerror="document.title=1"></style><script>document.title=1</script>{{ 7*7 }}'


def pause(world, scope, subject):
    PAUSES.save(world.store, Pause(scope, subject, "ada", world.clock.now(), "release day"))


def everything_stored(world):
    return {table.name: list(world.store.scan(table.name)) for table in TABLES}


def without_credentials(world):
    world.env = {name: value for name, value in world.env.items() if name.startswith("AGENT_DISPATCH_")}


def stats(runtime):
    return measure(coverage(runtime, runtime.clock.now() - timedelta(days=30)))


def merged(world, *, work_minutes, review_minutes=30, **how):
    issue, session = world.started(**how)
    session.work()
    world.reconcile(repo=issue.repo)
    world.wait(minutes=work_minutes)
    pull = session.deliver()
    world.reconcile(repo=issue.repo)
    world.wait(minutes=review_minutes)
    pull.merge()
    world.reconcile(repo=issue.repo)
    return issue


def busy_days(world):
    """Two repositories and two lanes, with something in every part of the page and markup in others' words."""
    lanes = [JULES_LANE | {"max_concurrent_tasks": 2, "max_daily_tasks": 15}, ACTIONS_LANE | {"tiers": ["T3"]}]
    world.configure(lanes=lanes, repositories={"acme/app": {}, "acme/docs": {"max_in_flight": 2}})
    docs = world.add_repository("acme/docs")
    for minutes in (20, 95, 240):
        merged(world, work_minutes=minutes, review_minutes=minutes * 3)
        world.wait(hours=9)
    _, failing = world.started("Rotate the signing key " + "x" * 150, "Replace the key in `auth/keys.py`.")
    world.wait(minutes=50)
    failing.fail(MARKUP)
    world.reconcile()
    _, delivering = world.started(repo=docs)
    delivering.deliver()
    world.reconcile(repo=docs)
    _, asking = world.started(f"Fix typo in README.md {MARKUP}")
    asking.ask(f"Which one?\n{MARKUP}")
    world.wait(hours=2)
    world.reconcile()
    for _ in range(3):
        world.approved()
    world.approved(labels=["blocked"])
    world.sweep()
    world.wait(minutes=45)


ARABIC = "إصلاح خطأ إملائي في ملف README.md عند تثبيت الحزمة على النظام (الإصدار 2)!"
HEBREW = "לתקן את הקישור השבור ב-docs/usage.md?"


def everyday(world):
    """One repository under the default policy, by polling. Gives its issues by what became of them."""
    lane = ACTIONS_LANE | {"max_concurrent_tasks": 2}
    world.configure(base="dispatch", lanes=[lane], max_in_flight=5)
    world.sweep()
    made = SimpleNamespace()

    def run(**duration):
        world.wait(**duration)
        world.reconcile()
        world.sweep()

    def delivered(title, cost):
        issue, session = world.started(title)
        session.work()
        run(minutes=20)
        session.charge(cost)
        pull = session.deliver()
        run(minutes=1)
        return issue, pull

    made.merged, made.merged_pull = delivered("Fix the date format in the export", 1)
    made.merged_pull.check("test", "success")
    run(hours=3)
    made.merged_pull.merge()
    made.failed, session = world.started("Add a unit test for parse_date")
    session.charge(0.5)
    session.fail()
    run(minutes=5)
    made.ready, made.ready_pull = delivered(HEBREW, 0.4)
    made.ready_pull.check("test", "failure", log="##[error]The link still gives 404")
    run(minutes=1)
    run(minutes=2)
    world.sessions(made.ready)[-1].charge(0.25)
    world.sessions(made.ready)[-1].revise()
    made.ready_pull.check("test", "success")
    run(minutes=5)
    run(hours=24)
    made.stuck, pull = delivered("Mention --quiet in the help text", 0.3)
    pull.check("test", "cancelled")
    run(minutes=1)
    run(hours=2)
    made.checking, pull = delivered("Remove the unused import in cli.py", 0.2)
    pull.check("test", None)
    made.running, session = world.started("Fix typo in CHANGELOG.md")
    session.work()
    made.unbegun, _ = world.started("Add a unit test for slugify")
    made.queued = world.approved(ARABIC)
    made.declined = world.issue("Rotate the API signing key", "Replace the key in `auth/keys.py`.")
    made.vetoed = world.approved("Drop support for Python 3.9", labels=["do-not-automate"])
    run(minutes=4)
    return made


def _moved(entry, attempt_id, back):
    charges = tuple(replace(charge, at=charge.at - back) for charge in entry.charges)
    began_at = entry.began_at - back
    return replace(entry, attempt_id=attempt_id, began_at=began_at, started_at=began_at, charges=charges)


def thousands(world, made, count=3000):
    """Copies of `everyday`'s merged attempt over the past 30 days, as issues 1000, 1002 and so on, newest first."""
    record, attempts, issues, ledger = world.record(made.merged), [], [], []
    for index in range(count):
        number, was = 1000 + 2 * index, record.attempt
        back = timedelta(days=30) * index / count / 1.01 - timedelta(hours=26)
        pull = was.pull_requests[0]
        url = f"{pull.url.rpartition('/')[0]}/{number + 1}"
        merged_at = pull.merged_at - back if index % 4 else None
        attempt = replace(
            was.with_followed_pull(number=number + 1, ready_at=was.followed_pull.ready_at - back),
            id=f"{index:010x}",
            **{name: getattr(was, name) - back for name in ("began_at", "started_at")},
            grounds=replace(
                was.grounds, queued_at=was.grounds.queued_at - back, opened_at=was.grounds.opened_at - back
            ),
            timeline=tuple(replace(step, at=step.at - back) for step in was.timeline),
            pull_requests=(replace(pull, url=url, merged_at=merged_at, state="merged" if merged_at else "closed"),),
        )
        title = ARABIC if index % 50 == 3 else f"Fix typo in docs/page-{index}.md"
        spend = tuple(_moved(entry, attempt.id, back) for entry in record.spend)
        ledger += (SpendRecord(record.repository_id, record.repository, number, entry) for entry in spend)
        issues.append(
            replace(record, spend=spend, number=number, title=title, attempt=attempt, grounds=attempt.grounds)
        )
        attempts.append(AttemptRecord(record.repository_id, record.repository, number, title, attempt, spend))
    for start in range(0, count, 400):
        ISSUES.save(world.store, *issues[start : start + 400])
        ATTEMPTS.save(world.store, *attempts[start : start + 400])
    SPEND.save(world.store, *ledger)
