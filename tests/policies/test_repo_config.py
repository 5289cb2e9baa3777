"""A team narrows the operator's policy in its repository, and can never widen it."""

import json

import jsonschema
import pytest

from agent_dispatch.core.model.repository_record import RepoConfigFile
from agent_dispatch.core.model.settings_file import MAX_BYTES, PATH, InvalidFile, decode
from agent_dispatch.core.policy.overrides import narrow
from agent_dispatch.core.policy.repo_config import parse
from tests.app.helpers import OPTIONAL, WITHOUT_ACTIONS_LANE, use_app
from tests.rounds.story import Story
from tests.support import jules
from tests.support.world import ACTIONS_LANE, ELIG, JULES_LANE

VETO = "blocked_labels: [needs-design]\n"
BROKEN = "instructions: Be brief.\nmax_in_flight: many\n"


def write(world, text, repo=None):
    (repo or world.repo).files[PATH] = text


def sweep(world, **how):
    world.wait(minutes=1)
    return world.sweep(**how)


def problems(world):
    return [(each["reason"], each["message"]) for each in world.cli("status", "--json").json["problems"]]


def doctor(world):
    findings = world.cli("doctor", "--json").json["findings"]
    return [(each["status"], each["message"]) for each in findings if each["check"] == "file"]


def reads(world):
    return len(world.calls("github", path="/contents/"))


def test_its_instructions_follow_the_operators_in_its_own_prompts_alone(world):
    docs = world.add_repository("acme/docs")
    world.configure(instructions="Keep it small.", repositories={"acme/*": {}})
    write(world, "instructions: |\n  Run `make lint`.\n  Never touch: vendor/\n")
    assert "Keep it small.\n\nRun `make lint`.\nNever touch: vendor/" in world.started()[1].text
    assert "make lint" not in world.started(repo=docs)[1].text


def test_a_veto_holds_from_the_first_sweep_and_the_operators_still_hold(world):
    write(world, VETO)
    vetoed = [world.approved(labels=[label]) for label in ("Needs-Design", "do-not-automate")]
    free = world.approved()
    sweep(world)
    assert world.starts == [free.number] and [world.state(issue)[1] for issue in vetoed] == ["vetoed"] * 2


@jules.on_its_lane
@pytest.mark.parametrize("text", [VETO, BROKEN, "allowed_lanes: [claude]", "max_in_flight: 0", "max_daily_tasks: 0"])
def test_a_file_added_while_an_issue_is_queued_is_seen_before_the_start(world, text):
    world.configure(lanes=[JULES_LANE, ACTIONS_LANE])
    world.cli("pause", "--by", "ann")
    issue = world.approved(labels=["needs-design"])
    for _ in range(2):
        sweep(world)
    write(world, text)
    world.cli("resume", "--by", "ann")
    for _ in range(2):
        sweep(world)
    assert [session.provider for session in world.sessions(issue)] == ["actions"] * ("claude" in text)


def test_a_phrase_holds_an_issue_back_until_a_maintainer_approves_it(world):
    write(world, "hold_phrases: [install section]")
    issue = world.issue()
    sweep(world)
    assert world.starts == [] and ELIG not in issue.labels
    assert "install section" in world.cli("explain", f"acme/app#{issue.number}", "--json").json["message"]
    issue.label("agent-ready", by="maintainer")
    sweep(world)
    assert world.starts == [issue.number] and world.record(issue).grounds.tier == "T1"


def test_a_lower_limit_applies_until_it_is_raised_and_never_past_the_operators(world):
    world.configure(max_in_flight=2)
    write(world, "max_in_flight: 1")
    for _ in range(3):
        world.approved()
    for _ in range(2):
        sweep(world)
    assert len(world.starts) == 1
    assert world.cli("status", "--json").json["repositories"][0]["review"] == {"used": 1, "limit": 1}
    write(world, "# More, please.\nmax_in_flight: 50")
    for _ in range(2):
        sweep(world)
    assert len(world.starts) == 2
    assert ("warning", f"{PATH}, line 2: max_in_flight is above the operator's 2, which applies.") in doctor(world)


def test_nothing_in_it_can_widen_the_policy(world):
    lanes = [ACTIONS_LANE | {"follow_up": {"on": ["ci"], "max_rounds": 1}}]
    limits = {"max_daily_tasks": 3, "max_monthly_spend": {"USD": 20}, "follow_up": {"on": ["review"]}}
    world.configure(base="dispatch", lanes=lanes, **limits)
    greedy = """
        max_in_flight: 99
        max_dispatch_per_sweep: 99
        max_daily_tasks: 99
        max_changed_lines: 9999
        max_monthly_spend: {usd: 999}
        automatic_tiers: [T1, T2, T3]
        follow_up: {on: [ci, review, conflict], max_rounds: 99}
        blocked_labels: []
        protected_paths: []
    """
    policy = world.runtime.policies.dispatch
    narrowed = narrow(policy, RepoConfigFile("", greedy))
    assert narrowed.policy.model_dump() == policy.model_dump() and len(narrowed.overruled) == 8


@jules.on_its_lane
def test_choosing_a_lane_gives_it_no_unattended_work_of_other_tiers(world):
    world.configure(lanes=[JULES_LANE, ACTIONS_LANE | {"tiers": ["T4"]}])
    write(world, "allowed_lanes: [Claude]")
    world.issue()
    sweep(world)
    assert world.starts == []


def test_it_narrows_follow_up_on_a_lane_with_its_own(world):
    write(world, "follow_up:\n  on: [review]\n")
    story = Story(world, "devin")
    story.fail()
    assert story.rounds == []
    story.pull.review("CHANGES_REQUESTED", "Rename it.")
    story.settle()
    assert len(story.rounds) == 1


def test_a_path_protected_after_the_start_asks_for_a_close_review(world):
    story = Story(world)
    assert story.reason != "needs_close_review"
    write(story.world, "protected_paths: ['**']")
    story.fail()
    assert (story.reason, story.rounds) == ("needs_close_review", [])


@jules.on_its_lane
@pytest.mark.parametrize(
    ("text", "line"), [(BROKEN, 2), ("\nallowed_lanes:\n- jules\n- claude", 4), ("blocked_labels: [Agent-Ready]", 1)]
)
def test_an_invalid_file_stops_its_own_repository_alone_until_it_is_mended(world, text, line):
    docs = world.add_repository("acme/docs")
    world.configure(lanes=[JULES_LANE, ACTIONS_LANE], repositories={"acme/*": {"allowed_lanes": ["jules"]}})
    write(world, text)
    held, other = world.approved(), world.approved(repo=docs)
    world.cli("sweep")
    assert (world.sessions(held), len(world.sessions(other))) == ([], 1)
    explained = world.cli("explain", f"acme/app#{held.number}", "--json").json
    ((reason, message),) = problems(world)
    assert reason == explained["reason"] == "own_file_invalid" and f"{PATH}, line {line}:" in message
    assert ("failure", message) in doctor(world)
    for _ in range(2):
        sweep(world)
    write(world, "")
    sweep(world)
    assert len(world.sessions(held)) == 1 and problems(world) == []


def test_under_an_invalid_file_rounds_go_on_by_the_last_good_copy(world):
    write(world, "instructions: Run the linter.")
    story = Story(world)
    write(world, BROKEN)
    story.fail()
    (text,) = story.rounds
    assert "Run the linter." in text and problems(world)[0][0] == "own_file_invalid"


def test_a_failed_read_keeps_the_last_good_copy_across_a_restart(world):
    write(world, VETO)
    sweep(world, issue=world.approved(labels=["needs-design"]))
    write(world, "max_in_flight: 0")
    world.sandbox.fail("github", "GET", ".*/contents/.*", status=502, times=99)
    world.restart()
    free = world.approved()
    sweep(world)
    assert world.starts == [free.number]


def test_a_file_that_has_never_been_read_is_waited_for(world):
    write(world, VETO)
    world.sandbox.fail("github", "GET", ".*/contents/.*", status=422)
    _, free = world.approved(labels=["needs-design"]), world.approved()
    sweep(world)
    assert world.starts == []
    sweep(world)
    assert world.starts == [free.number]


@jules.on_its_lane
@pytest.mark.parametrize("private", [True, False])
def test_with_no_right_to_read_it_work_goes_on_and_doctor_says_so(world, private):
    world.repo.private = private
    use_app(world)
    write(world, BROKEN)
    world.started()
    assert reads(world) == 0
    ((status, message),) = doctor(world)
    assert status == "unverified" and "read access to Contents" in message


@jules.on_its_lane
def test_a_push_that_lifts_a_veto_starts_the_issue(world):
    use_app(world, WITHOUT_ACTIONS_LANE | OPTIONAL)
    write(world, VETO)
    issue = world.approved(labels=["needs-design"])
    world.serve()
    assert world.starts == []
    del world.repo.files[PATH]
    world.repo.push()
    world.serve()
    assert world.starts == [issue.number]


def test_with_no_webhook_a_lifted_veto_is_found_within_a_day(world):
    write(world, VETO)
    issue = world.approved(labels=["needs-design"])
    for _ in range(2):
        sweep(world)
    write(world, "")
    world.wait(days=1)
    for _ in range(2):
        sweep(world)
    assert world.starts == [issue.number]


def test_it_is_fetched_once_and_adds_no_call_to_an_idle_sweep(world):
    write(world, VETO + "max_in_flight: 3")
    world.started()
    world.started()
    assert reads(world) == 1
    for _ in range(2):
        sweep(world)
    world.forget_calls()
    sweep(world)
    assert len(world.calls()) == 1


def test_a_file_under_the_wrong_name_stops_work_until_it_is_renamed(world):
    world.repo.files[".github/agent-dispatch.yaml"] = VETO
    issue = world.approved()
    for _ in range(2):
        sweep(world)
    ((_, message),) = problems(world)
    assert world.starts == [] and f"Rename it to {PATH}" in message and doctor(world) == [("failure", message)]
    write(world, world.repo.files.pop(".github/agent-dispatch.yaml"))
    for _ in range(2):
        sweep(world)
    assert world.starts == [issue.number] and problems(world) == []


def read(content):
    content = content.encode() if isinstance(content, str) else content
    return parse(decode(content, len(content))).rules


CLEAN = "instructions: |\n  One.\n  Two.\nblocked_labels: [no, 2026, für später]\n"
CLEAN += "follow_up:\n  on: [ci]\nmax_in_flight: 2\n"


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        f"---\n# Ours\n{CLEAN}protected_paths:\n...\n",
        CLEAN.replace("[ci]", "[CI]").replace(": 2\n", ': "2"  '),
    ],
)
def test_it_reads_the_same_however_it_was_saved(saved):
    rules = read(saved)
    assert (rules.instructions, rules.blocked_labels) == ("One.\nTwo.", ("no", "2026", "für später"))
    assert (rules.follow_up.on, rules.max_in_flight, rules.protected_paths) == (("ci",), 2, ())


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("\n\nmax_inflight: 1", 'line 3: unknown key "max_inflight"; did you mean "max_in_flight"?'),
        ("\ntrusted_bots: [mine]", 'line 2: unknown key "trusted_bots"'),
        ("\napprovers: [me]", 'line 2: unknown key "approvers"'),
        ("lanes:\n- name: mine", 'line 1: unknown key "lanes"'),
        ("follow_up:\n  on: [ci]\n  review_bots: [x]", 'line 3: follow_up: unknown key "review_bots"'),
        ("protected_paths:\n- db/**\n- '!.github/**'", "line 3: protected_paths: a pattern that starts with !"),
        ("protected_paths:\n- *.sql", "line 2: it is not valid YAML"),
        ("blocked_labels: wip", "line 1: blocked_labels: write a list"),
        ("blocked_labels: [a\n\nmax_in_flight: 1\n", "line 1: it is not valid YAML"),
        ("follow_up:\n\ton: []", "line 2: it is not valid YAML"),
        ("\ninstructions: Run: make", "line 2: it is not valid YAML"),
        ("max_in_flight: 1\r\nmax_in_flight: 2", 'line 2: the key "max_in_flight" appears twice'),
        ("max_in_flight: true", "line 1: max_in_flight"),
        ("\nmax_monthly_spend: 200", "line 2: max_monthly_spend: name the unit"),
        ("hold_phrases:\n- '...'", "line 2: hold_phrases"),
        ("\ninstructions: !!python/name:os.getcwd ''", "line 2: tags are not supported"),
        ("blocked_labels: &a [*a]", "line 1: aliases"),
        ("- wip", "line 1: write keys and values"),
        ("[" * 5000, "nested too deeply"),
        ("\n\ninstructions: \x00", "line 3: it has a control character"),
        ("\ninstructions: für".encode("cp1252"), "line 2: it is not UTF-8"),
        (VETO.encode("utf-16"), "Save it as UTF-8"),
        ("#" * (MAX_BYTES + 1), "limit of 32 KiB"),
    ],
    ids=range(23),
)
def test_a_mistake_is_named_with_its_line(content, words):
    with pytest.raises(InvalidFile) as refusal:
        read(content)
    assert words in str(refusal.value)


def test_a_file_too_large_for_github_to_send_is_not_taken_for_an_empty_one(world):
    write(world, "#" * (2**20 + 1))
    world.approved()
    sweep(world)
    assert world.starts == [] and "limit of 32 KiB" in problems(world)[0][1]


def test_the_schema_is_printed_and_refuses_what_the_file_may_not_say(world):
    schema = jsonschema.Draft202012Validator(json.loads(world.cli("template", "repository.schema").out))
    assert schema.is_valid({"follow_up": {"on": ["ci"]}, "max_in_flight": 1}) and not schema.is_valid({"lanes": []})
