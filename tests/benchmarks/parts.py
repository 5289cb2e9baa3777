"""Each part of the benchmark: what it runs, and the targets that its figures are held to."""

import logging
import statistics
import time
import uuid
from datetime import timedelta

from agent_dispatch.guard.wiring import checked_wiring
from tests.benchmarks import bill, counts, day, fairness, first_run, local, many, quarantine, reviews, runner, served
from tests.benchmarks.counts import LANES, LARGE, SMALL
from tests.benchmarks.deployment import MEMORY
from tests.benchmarks.figures import Figure

IDLE_CALLS, START_CALLS, BURST_CALLS, ROUND_CALLS = 1, 10, 40, 14
DAY_READS = 45_000
_WEBHOOK_RATIO, _OVERHEAD_SECONDS, _MEMORY_MIB = 1.3, 0.5, 256
#: Every slot is offered again within one reconciliation.
LONGEST_GAP = timedelta(minutes=5)
#: An approved issue does not wait for the first run, which takes more than a day.
LONGEST_WAIT = timedelta(minutes=30)
_COUNTS = {
    "idle": ("idle sweep", IDLE_CALLS),
    "manual": ("approval to a started, labelled, commented issue", START_CALLS),
    "automatic": ("new issue to a started, labelled, commented issue", START_CALLS),
    "manual echo": ("then the webhook for our own label", None),
    "automatic echo": ("then the webhooks for our own two labels", None),
    "parent idle": ("idle sweep beside a parent of 3 or of 100 steps", IDLE_CALLS),
    "parent poll": ("reconciliation of that parent, and of its step in review", None),
}


def _database():
    return f"firestore://bench-{uuid.uuid4().hex[:12]}/(default)"


def count_figures(lane, runs):
    """`runs` are results of `counts.measure`, which must all agree."""
    for key, first in runs[0].items():
        results = [run[key] for run in runs]
        if key == "burst":
            yield _burst_figure(lane, results)
            continue
        name, most = _COUNTS.get(key, (f"sweep with work waiting behind {key}", None))
        target = "the same in every run" + (f", at most {most} calls" if most else "")
        met = len(set(results)) == 1 and (most is None or first.calls <= most)
        yield Figure(f"{lane}: {name}", " / ".join(dict.fromkeys(map(str, results))), target, met)


def _burst_figure(lane, bursts):
    said = (f"{b.statuses.count(202):,} answered 202, {b.starts} start, {b.cost}" for b in bursts)
    met = all(b.statuses == [202] * 1000 and b.starts == 1 and b.cost.calls <= BURST_CALLS for b in bursts)
    target = f"all 202, one start, at most {BURST_CALLS} calls"
    return Figure(f"{lane}: 1,000 events in 5 s", " / ".join(dict.fromkeys(said)), target, met)


def _counts():
    """Both sizes on both stores."""
    for lane in LANES:
        runs = [counts.measure(lane, size, store) for size in (SMALL, LARGE) for store in (MEMORY, _database())]
        yield from count_figures(lane, runs)
    runs = [counts.parent_waiting(steps, store) for steps in counts.STEPS for store in (MEMORY, _database())]
    yield from count_figures("actions", runs)


def review_figures(runs):
    """`runs` are results of `reviews.measure`, which must all agree."""
    first = runs[0]
    one, several = first["poll of one"], first["poll of many"]
    quiet = several.calls == one.calls and not (several.writes or several.deletes)
    for key, name, target, met in (
        ("poll of one", "a poll with one unchanged pull request", None, True),
        ("poll of many", f"a poll with {reviews.POLLED}", "the same calls, and no write", quiet),
        ("round", "a failed check to its round", f"at most {ROUND_CALLS} calls", first["round"].calls <= ROUND_CALLS),
        ("after the round", "then the status comment", None, True),
        ("many checks", f"{reviews.CHECKS} checks on one commit", "one round", first["many checks"].rounds == 1),
        (
            "many comments",
            f"a review of {reviews.COMMENTS} inline comments",
            "one round",
            first["many comments"].rounds == 1,
        ),
        ("passing", "a single check that passes", "no task", not first["passing"].tasks),
        ("default branch", "a check on the default branch", "no task", not first["default branch"].tasks),
        ("other branch", "a check on another branch", "no call to GitHub", not first["other branch"].github_calls),
    ):
        results = list(dict.fromkeys(str(run[key]) for run in runs))
        target = ", ".join(filter(None, ("the same in every run", target)))
        yield Figure(name, " / ".join(results), target, met and len(results) == 1)


def _reviews():
    yield from review_figures(
        [reviews.measure(size, store) for size in (SMALL, LARGE) for store in (MEMORY, _database())]
    )


def quarantine_figures(runs):
    """`runs` are results of `quarantine.measure`, by size."""
    name = f"{' / '.join(f'{size:,}' for size in runs)} quarantined issues"
    plain = [hour for run in runs.values() for hour in run.hours[:2]]
    measured = " / ".join(dict.fromkeys(map(str, plain)))
    yield Figure(f"an idle hour with {name}", measured, "the same", len(set(plain)) == 1)
    none, *some = (run.hours[2] for run in runs.values())
    met = len(set(some)) == 1 and some[0].calls <= none.calls + 1 and some[0].writes == none.writes
    target = "one task more with any than with none"
    yield Figure("the hour that asks whether a daily pass is due", " / ".join(map(str, (none, *some))), target, met)
    yield Figure(f"an idle day with {name}", " / ".join(str(run.day) for run in runs.values()))
    afresh = [run.read_afresh for run in runs.values()]
    yield Figure("issues that it reads afresh", " / ".join(map(str, afresh)), "at most 100", max(afresh) <= 100)


def _quarantine():
    yield from quarantine_figures({size: quarantine.measure(size) for size in quarantine.SIZES})


def _ratio(name, ours, bare):
    measured = f"{ours / bare:.2f}x ({ours * 1000:.2f} ms against {bare * 1000:.2f} ms)"
    return Figure(name, measured, f"at most {_WEBHOOK_RATIO}x", ours / bare <= _WEBHOOK_RATIO)


def _webhook():
    warm, cold = served.latencies(), served.cold_starts()
    yield _ratio("median latency", warm["webhook"][0], warm["bare"][0])
    yield _ratio("99th percentile", warm["webhook"][1], warm["bare"][1])
    yield _ratio("cold start", cold["webhook"], cold["bare"])


def _latency():
    for name, store in (("SQLite", None), ("the emulator", _database())):
        yield _latency_figure(f"label to create on {name}, median", served.label_to_create(store))


def _latency_figure(name, times):
    delays, beyond = zip(*times, strict=True)
    median = statistics.median(beyond)
    measured = (
        f"{median:.2f} s (at most {max(beyond):.2f} s) beyond a delay of {min(delays):.1f} to {max(delays):.1f} s"
    )
    return Figure(name, measured, f"at most {_OVERHEAD_SECONDS} s", median <= _OVERHEAD_SECONDS)


def first_run_figures(result):
    timeout = timedelta(seconds=checked_wiring()["functions"]["sweep"]["timeout_seconds"])
    took = f"{result.runs} sweeps over {result.took / timedelta(hours=1):.1f} hours"
    yield Figure("routes and labels every issue", took, "finishes", result.finished)
    longest = result.longest_run
    yield Figure("longest run", f"{longest.seconds} s", f"under {timeout.seconds} s", longest < timeout)
    minute, hour = result.most_writes_a_minute, result.most_writes_an_hour
    measured = f"{minute} a minute, {hour} an hour, {result.refusals} refused"
    yield Figure("most writes", measured, "80 and 500", minute <= 80 and hour <= 500 and not result.refusals)
    for when, wait in zip(("before it", "an hour into it"), result.waits, strict=True):
        name = f"an issue approved {when} starts after"
        yield Figure(name, f"{wait.total_seconds():.0f} s", "at most 30 minutes", wait <= LONGEST_WAIT)


def _first_run():
    large, tenths = first_run.beside_a_tenth(*LARGE)
    yield from first_run_figures(large)
    small = statistics.mean(tenth.cpu_seconds for tenth in tenths)
    for name, ratio, detail in (
        ("time to finish", large.took / tenths[0].took, ""),
        ("processor time", large.cpu_seconds / small, f" ({large.cpu_seconds:.0f} s against {small:.1f} s)"),
    ):
        yield Figure(f"{name} for ten times the input", f"{ratio:.1f}x{detail}", "10x, with 20% for noise", ratio <= 12)


def _memory():
    runs, peak = served.first_run_memory(_database(), *LARGE)
    measured = f"{peak:.0f} MiB, over the {runs} runs that list everything"
    yield Figure("peak memory of the sweep function", measured, f"under {_MEMORY_MIB} MiB", peak < _MEMORY_MIB)


def fairness_figures(lane, result, slots):
    measured = f"{result.starts:,} of {result.issues:,} issues started, at most {result.most_at_once} at once"
    met = result.starts == result.issues and result.most_at_once <= slots
    yield Figure(f"{lane}: none starves", measured, f"all, on {slots} slots", met)
    yield Figure(f"{lane}: most turns of one while another had none", str(result.lead), "1", result.lead == 1)
    gap = result.longest_gap
    measured = f"{gap.total_seconds():.0f} s; {result.used:.1%} of slot time used"
    yield Figure(f"{lane}: longest with a slot free", measured, "at most 5 minutes", gap <= LONGEST_GAP)
    yield Figure(f"{lane}: cost", f"{result.cost}; {result.refusals} calls met a rate limit")


def _fairness():
    yield from fairness_figures("actions", fairness.measure("actions", 1000, 50), 50)


def _bill(name, counted, scale=1):
    dollars = bill.monthly(counted, scale)
    items = ", ".join(f"{service} ${amount:.2f}" for service, amount in dollars.items())
    return Figure(f"a month of {name}", f"${sum(dollars.values()):.2f} ({items})")


def _carried(name, counted):
    limits = bill.carried(counted).items()
    measured = "; ".join(f"{limit}: {most:,} ({used:.1f} an hour each)" for limit, (used, most) in limits)
    return Figure(f"repositories that one installation carries {name}", measured)


def _quota():
    one, hundred = day.measure("actions", 1), day.measure("actions", 100)
    yield Figure(
        "a day of 100 repositories",
        f"{hundred.starts} starts, {hundred.rounds} rounds, {hundred.invocations.total():,} requests",
    )
    yield Figure("outside calls", ", ".join(f"{count:,} {kind}" for kind, count in hundred.calls.most_common()))
    for kind, free in (bill.FREE_A_DAY | {"reads": DAY_READS}).items():
        used = getattr(hundred.cost, kind)
        yield Figure(f"Firestore {kind}", f"{used:,}", f"at most {free:,}", used <= free)
    yield Figure("a day of 1 repository", f"{one.starts} starts, {one.cost}")
    yield _bill("1 repository", one)
    yield _bill("100 repositories", hundred)
    yield _bill("1,000 repositories, as ten times the 100", hundred, 10)
    yield _carried("with webhooks", hundred)
    polled = day.measure("actions", 5, webhooks=False)
    yield Figure("a day of 5 repositories with polling", f"{polled.starts} starts, {polled.cost}")
    yield _carried("with polling", polled)
    yield _bill("100 repositories with polling, as twenty times the 5", polled, 20)


#: The longest first.
PARTS = {
    "counts": _counts,
    "first-run": _first_run,
    "fairness": _fairness,
    "quota": _quota,
    "reviews": _reviews,
    "quarantine": _quarantine,
    "many": many.figures,
    "memory": _memory,
    "webhook": _webhook,
    "latency": _latency,
    "runner": runner.figures,
    "local": local.figures,
}
ON_THE_EMULATOR = {"counts", "reviews", "memory", "latency"}
#: These read the real clock, so nothing else runs beside them.
TIMED = {"webhook", "latency", "runner", "local"}


def run_part(name):
    logging.disable()
    began = time.monotonic()
    return name, list(PARTS[name]()), time.monotonic() - began
